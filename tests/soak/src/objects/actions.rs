//! The random moves of the server and its clients, and the referee that keeps the ledger.

use super::{Entry, Game, GameServer, ObjectModel, Plant, Signature, Thing, ThingPatch};
use crate::failure::Outcome;
use crate::scenario::{Mix, chance, pick};
use crate::world::World;
use lync::Patch;
use lync::objects::{Action, Area, Callee, ObjectEvent, Orphan, Place, Request, Terms, Verdict};
use lync::prelude::*;

const AREAS: [Area; 3] = [Area(0), Area(1), Area(2)];

#[derive(Clone, Copy)]
pub enum Move {
    Spawn,
    Enter,
    Leave,
    Write,
    Level,
    Destroy,
    Claim,
    HandOver,
    Call,
    AddToArea,
    RemoveFromArea,
    ServerSpawn,
    ServerWrite,
    ServerDestroy,
    Give,
    Relocate,
}

impl ObjectModel {
    pub fn new(world: &mut World<Game>, plant: Option<Plant>) -> Self {
        use Move::*;
        let clients = [(Spawn, 2), (Write, 20), (Level, 1), (Destroy, 2), (Claim, 2), (HandOver, 2), (Call, 2)];
        let server = [(Leave, 1), (ServerSpawn, 1), (ServerWrite, 3), (ServerDestroy, 1), (Give, 3), (Relocate, 1)];
        let mix = Mix::new(
            &mut world.random,
            &[&[(Enter, 2), (AddToArea, 2), (RemoveFromArea, 1)][..], &clients, &server].concat(),
        );
        let strictness = pick(&mut world.random, &[0.0, 0.05, 0.3]);
        world.sim.server().things.quotas().per_client = 6;
        world.players.values_mut().for_each(|player| player.message_bytes = u64::MAX / 2);
        let (ledger, ids, owners, areas, sightings, told, writes) = Default::default();
        Self { ledger, ids, owners, areas, sightings, told, writes, mix, strictness, plant, verdict: Ok(()) }
    }

    fn create(&mut self, id: i64, record: Thing, owner: Option<ClientId>, since: Tick) -> Outcome {
        self.ids.extend((self.plant == Some(Plant::SameId)).then_some(id));
        demand!(self.ids.insert(id), Id, "the id {id} is used a second time");
        self.ledger.insert(id, Entry { record, owner, since });
        self.owners.extend(owner.map(|owner| (id, owner)));
        Ok(())
    }

    fn transfer(&mut self, id: i64, owner: Option<ClientId>, tick: Tick) {
        if let Some(entry) = self.ledger.get_mut(&id).filter(|entry| entry.owner != owner) {
            (entry.owner, entry.since) = (owner, tick);
            self.owners.extend(owner.map(|owner| (id, owner)));
        }
    }

    /// Notes what became of orphans in a flush.
    pub(super) fn follow_events(&mut self, server: &mut GameServer, tick: Tick) -> Outcome {
        for event in server.things.events() {
            match event {
                ObjectEvent::OwnerChanged { id, from, to } => {
                    demand!(self.ledger[&id].owner == from, Owner, "object {id} was not {from:?}'s to lose");
                    self.transfer(id, to, tick);
                }
                ObjectEvent::Destroyed { id, .. } if (0..8).contains(&id) => fail!(Value, "{id} is part of the level"),
                ObjectEvent::Destroyed { id, .. } => _ = self.ledger.remove(&id),
                _ => fail!(Value, "{event:?} happened in a flush"),
            }
        }
        Ok(())
    }

    pub(super) fn referee(&mut self, world: &mut World<Game>) -> Outcome {
        let (tick, World { sim, random, players, .. }) = (world.tick(), world);
        players.values_mut().for_each(|player| player.message_bytes = u64::MAX / 2);
        let things = &mut sim.server().things;
        things.referee(|request| {
            let allowed = !chance(random, self.strictness);
            let outcome = self.hear(request, allowed, tick);
            self.verdict = std::mem::replace(&mut self.verdict, Ok(())).and(outcome);
            Verdict::allow_if(allowed, "no")
        });
        things.events().for_each(drop);
        things.calls().for_each(drop);
        std::mem::replace(&mut self.verdict, Ok(()))
    }

    fn hear(&mut self, request: Request<Thing, i64>, allowed: bool, tick: Tick) -> Outcome {
        let Request { client, id, record, action, .. } = request;
        if !matches!(action, Action::Spawn(_) | Action::Place(_) | Action::Claim | Action::Call(..)) {
            let owner = self.ledger.get(&id).and_then(|entry| entry.owner);
            demand!(owner == Some(client), Author, "client {client} acts on {id}, which is {owner:?}'s");
        }
        match action {
            Action::Write { patch, .. } => {
                let Entry { record, since, .. } = self.ledger.get_mut(&id).expect("it has an owner");
                let before = signatures(&Patch::of(record, lync::Fields::all::<Thing>()));
                for (new, old) in signatures(patch).into_iter().zip(before) {
                    let (Some(new), Some(old)) = (new, old) else { continue };
                    demand!(new.author == Some(client), Author, "{new:?} comes from client {client}");
                    demand!(new.heard >= since.0, Tenure, "{new:?} is from before the tenure of tick {since}");
                    demand!(new.author != old.author || new.serial >= old.serial, Backwards, "{new:?} after {old:?}");
                }
                allowed.then(|| patch.clone().apply(record));
            }
            _ if !allowed => {}
            Action::Spawn(_) => self.create(id, record.clone(), Some(client), Tick::ZERO)?,
            Action::Place(_) => self.create(id, record.clone(), Some(client), tick)?,
            Action::Destroy => _ = self.ledger.remove(&id),
            Action::Claim => self.transfer(id, Some(client), tick),
            Action::HandOver(to) => self.transfer(id, to, tick),
            _ => {}
        }
        Ok(())
    }

    fn sign(&mut self, world: &mut World<Game>, author: Option<ClientId>) -> ThingPatch {
        self.writes += 1;
        let heard = author.map_or(0, |author| world.sim.client(author).tick().0);
        let signature = Signature {
            author: author.filter(|_| self.plant != Some(Plant::Forgery)),
            heard: if self.plant == Some(Plant::OldTenure) { 0 } else { heard },
            serial: self.writes,
        };
        let mut some = || chance(&mut world.random, 0.4).then_some(signature);
        ThingPatch { slow: some(), fast: some(), lazy: some(), secret: some().map(Some), fast_secret: some().map(Some) }
    }

    /// Many moves are refused, by the call or later by the server, as when the client is behind the times.
    pub(super) fn make_move(&mut self, world: &mut World<Game>) -> Outcome {
        let (client, other, tick) = (world.any_player(), world.any_client(), world.tick());
        let (action, thing) = (self.mix.pick(&mut world.random), Thing::default());
        let patch = self.sign(world, matches!(action, Move::Write).then_some(client));
        let ((server, copy), random) = (world.sim.both(client), &mut world.random);
        let (area, heir, jump) = (pick(random, &AREAS), (random.u8(..4) > 0).then_some(other), random.u8(..8) == 0);
        let place = pick(random, &[Place::Usual, Place::WithOwner, area.into(), [area, AREAS[0]].into()]);
        let terms = Terms::from((place.clone(), pick(random, &[Orphan::Pass, Orphan::Return, Orphan::Destroy])));
        let mut any = |ids: Vec<i64>| random.choice(ids).unwrap_or(99);
        let (mine, seen) = (any(copy.things.owned().collect()), any(copy.things.iter().map(|it| it.0).collect()));
        let id = any(self.ledger.keys().copied().collect());
        match action {
            Move::Spawn => _ = copy.things.spawn_with(thing, terms),
            Move::Level => _ = copy.things.place(random.u32(..8), thing, terms),
            Move::Write if jump => _ = copy.things.jump(mine, |_| patch),
            Move::Write => _ = copy.things.update(mine, |_| patch),
            Move::Destroy if copy.things.destroy(mine).is_ok() => {
                self.told.entry(client).and_modify(|told| _ = told.remove(&mine));
            }
            Move::AddToArea => _ = copy.things.add_to_area(mine, area),
            Move::RemoveFromArea => _ = copy.things.remove_from_area(mine, area),
            Move::Claim => _ = copy.things.claim(seen),
            Move::HandOver => _ = copy.things.hand_over(mine, heir),
            Move::Call => {
                let to = pick(random, &[Callee::Owner, Callee::Everyone, Callee::Neighbours, Callee::Client(other)]);
                _ = copy.things.call(seen, to, seen);
            }
            Move::Enter => {
                server.areas.enter(client, area);
                self.areas.insert((client, area));
            }
            Move::Leave => {
                (self.plant != Some(Plant::Orphan)).then(|| server.areas.leave(client, area));
                self.areas.remove(&(client, area));
            }
            Move::ServerSpawn if self.ledger.len() < 20 => {
                let id = server.things.spawn_with(thing.clone(), terms).expect("it fits");
                self.create(id, thing, None, tick)?;
            }
            Move::ServerWrite => {
                self.ledger.entry(id).and_modify(|entry| patch.clone().apply(&mut entry.record));
                _ = if jump { server.things.jump(id, |_| patch) } else { server.things.update(id, |_| patch) };
            }
            Move::ServerDestroy if server.things.destroy(id).is_ok() => _ = self.ledger.remove(&id),
            Move::Give if server.things.give(id, heir).is_ok() && self.plant != Some(Plant::SecondOwner) => {
                self.transfer(id, heir, tick);
            }
            Move::Relocate => _ = server.things.move_to(id, place),
            _ => {}
        }
        Ok(())
    }
}

fn signatures(patch: &ThingPatch) -> [Option<Signature>; 5] {
    [patch.slow, patch.fast, patch.lazy, patch.secret.flatten(), patch.fast_secret.flatten()]
}
