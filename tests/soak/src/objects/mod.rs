//! Objects: clients and the server spawn, write, claim, hand over and destroy them at random, and change areas.
//!
//! Who wins a race is Lync's to decide, so the model is a ledger of what the server agreed to, kept from the requests
//! that its referee saw. Each write is signed with its author and the tenure that the author believed it was in.

mod actions;
mod seeds;

use crate::failure::Outcome;
use crate::run::{Evidence, Model};
use crate::scenario::Mix;
use crate::world::World;
use actions::Move;
use lync::objects::{Area, Areas, Objects, OwnerEvent};
use lync::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

/// Who wrote a value, and when.
#[derive(Codec, Clone, Copy, Debug, Default, PartialEq)]
pub struct Signature {
    author: Option<ClientId>,
    /// The last tick of the server that the author had heard of.
    heard: u64,
    /// Counts all the writes of a run.
    serial: u32,
}

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thing {
    slow: Signature,
    #[lync(newest)]
    fast: Signature,
    #[lync(newest(hz = 5))]
    lazy: Signature,
    #[lync(owner_only)]
    secret: Option<Signature>,
    #[lync(owner_only, newest)]
    fast_secret: Option<Signature>,
}

#[schema]
pub struct Game {
    things: Objects<Thing, i64>,
    areas: Areas,
}

/// What the server has agreed to about one object.
struct Entry {
    record: Thing,
    owner: Option<ClientId>,
    /// The flush in which the owner was told; zero for a spawner.
    since: Tick,
}

/// Ways to make the game differ from the model on purpose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plant {
    /// A client signs with another's name.
    Forgery,
    /// A client acts as if it had not heard of its tenure.
    OldTenure,
    /// The server gives an object away behind the model's back.
    SecondOwner,
    /// A client stays in an area that the model has taken it out of.
    Orphan,
    /// The model is told of one id twice.
    SameId,
}

pub struct ObjectModel {
    ledger: BTreeMap<i64, Entry>,
    /// Every id that there has ever been, and each client that has ever owned it.
    ids: BTreeSet<i64>,
    owners: BTreeSet<(i64, ClientId)>,
    areas: BTreeSet<(ClientId, Area)>,
    /// Who has seen what at any flush.
    sightings: BTreeSet<(i64, ClientId)>,
    /// What each client has been told that it owns.
    told: BTreeMap<ClientId, BTreeSet<i64>>,
    writes: u32,
    mix: Mix<Move>,
    /// The share of requests that the referee refuses.
    strictness: f64,
    plant: Option<Plant>,
    /// What the referee found, which cannot return it.
    verdict: Outcome,
}

impl ObjectModel {
    fn sees(&self, server: &GameServer, client: ClientId, id: i64) -> bool {
        server.is_connected(client) && server.things.areas(id).any(|area| self.areas.contains(&(client, area)))
    }
}

impl Model<Game> for ObjectModel {
    fn act(&mut self, world: &mut World<Game>) -> Outcome {
        self.referee(world)?;
        for _ in 0..world.random.u8(..4) {
            self.make_move(world)?;
        }
        Ok(())
    }

    fn flushed(&mut self, world: &mut World<Game>, tick: Tick) -> Outcome {
        let server = world.sim.server();
        self.follow_events(server, tick)?;
        demand!(server.things.len() == self.ledger.len(), Value, "the server has objects that it never agreed to");
        for (&id, Entry { record, owner, .. }) in &self.ledger {
            let held = server.things.get(id);
            demand!(held == Some(record), Value, "object {id} is {held:?}, where the referee allowed {record:?}");
            let claimants = world.players.keys().filter(|&&client| server.things.owned_by(client).any(|it| it == id));
            let claimants = Vec::from_iter(claimants.copied());
            demand!(
                claimants.iter().eq(owner) && server.things.owner(id) == *owner,
                Owner,
                "object {id} is owned by {claimants:?}, and should be by {owner:?}"
            );
            demand!(owner.is_none_or(|it| self.sees(server, it, id)), Orphan, "{owner:?} does not see its object {id}");
            let viewers = Vec::from_iter(world.players.keys().filter(|&&client| self.sees(server, client, id)));
            self.sightings.extend(viewers.into_iter().map(|&client| (id, client)));
        }
        // The calms have no `act`, and requests wait for the referee.
        self.referee(world)
    }

    fn observe(&mut self, world: &mut World<Game>, client: ClientId) -> Outcome<Evidence> {
        // Notices and calls are messages, which the budget does not cover.
        world.players.entry(client).and_modify(|player| player.message_bytes = u64::MAX / 2);
        let is_heir = world.players[&client].heir_of.is_some();
        let (things, told) = (&mut world.sim.client(client).things, self.told.entry(client).or_default());
        for event in things.events() {
            match event {
                OwnerEvent::Gained { id } => {
                    demand!(told.insert(id), Owner, "it gained {id} twice");
                    demand!(self.owners.contains(&(id, client)), Owner, "it gained {id}, which it never owned");
                }
                OwnerEvent::Lost { id } => _ = told.remove(&id),
                _ => {}
            }
        }
        for call in things.calls() {
            // A last call also reaches those who would have begun to see its object in the flush that removed it.
            let may_hear = self.sightings.contains(&(call.id, client)) || !self.ledger.contains_key(&call.id);
            demand!(call.call == call.id && may_hear, Leak, "it heard {call:?}");
        }
        // An heir has the records of its earlier connection until it is synced.
        for (id, thing) in things.iter().filter(|&(id, _)| !is_heir && !things.owns(id)) {
            let has_owned = self.owners.contains(&(id, client));
            demand!(has_owned || self.sightings.contains(&(id, client)), Leak, "it holds {id}, which it never saw");
            demand!(has_owned || thing.secret.or(thing.fast_secret).is_none(), Leak, "it has the secrets of {id}");
        }
        Ok(Evidence::default())
    }

    fn converged(&mut self, world: &mut World<Game>, client: ClientId) -> Outcome {
        let (server, copy) = world.sim.both(client);
        let as_seen = |Entry { record, owner, .. }: &Entry| match *owner == Some(client) {
            true => (record.clone(), *owner),
            false => (Thing { secret: None, fast_secret: None, ..record.clone() }, *owner),
        };
        let visible = self.ledger.iter().filter(|&(&id, _)| self.sees(server, client, id));
        let expected = BTreeMap::from_iter(visible.map(|(&id, entry)| (id, as_seen(entry))));
        let held = BTreeMap::from_iter(copy.things.iter().map(|(id, it)| (id, (it.clone(), copy.things.owner(id)))));
        let wrong = expected.keys().chain(held.keys()).find(|id| expected.get(id) != held.get(id));
        if let Some(id) = wrong {
            fail!(Convergence, "object {id} is {:?}, and should be {:?}", held.get(id), expected.get(id));
        }
        let areas = self.areas.iter().filter(|(member, _)| *member == client).map(|&(_, area)| area);
        demand!(copy.areas.iter().eq(areas), Convergence, "it is wrong about its areas");
        Ok(())
    }
}
