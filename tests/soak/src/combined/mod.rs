//! References, followers, owners and places, in a set of every spelling at once.
//!
//! A [`hand`] picks random calls, which [`turn`], [`arranging`] and [`clients`] make. [`truth`] says who then sees and
//! owns what, [`history`] remembers that, and an [`observer`] holds each frame of each client against it.

#[macro_use]
mod game;
mod arranging;
mod clients;
mod grid;
mod hand;
mod history;
mod observer;
mod post;
mod seeds;
mod truth;
mod turn;

use crate::failure::Outcome;
use crate::run::{Evidence, Model};
use crate::world::World;
use game::{Game, GameServer, Kind, Node, Shape, retype};
use grid::Layout;
use hand::Hand;
use history::History;
use lync::{ClientId, Reference, Tick};
use observer::{Facts, Observer};
use post::Post;
use std::collections::BTreeMap;
use truth::{Life, Truth};
use turn::Turn;

/// Ways to make the game differ from the model on purpose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plant {
    /// The server is not told of a reference.
    LostReference,
    /// A reference passes to the next holder of its id.
    ReferenceById,
    /// The server is not told whose viewers a record follows, or whose owner.
    Unseated,
    Masterless,
    /// A record goes to another client than the model has.
    OtherOwner,
    /// The referee takes every request for the first client's.
    Forgery,
    /// A player's record is given to its present connection.
    OwnerByConnection,
    /// The server's grid has twice the radius, or no hysteresis.
    FarSight,
    NoMargin,
    /// Every message goes to everyone.
    Broadcast,
    /// A message skips the state that it should wait for.
    HastyMessage,
    /// The secret hand writes an open field with each secret.
    StampedSecret,
    /// Its references in open records name open records.
    OpenFriend,
    /// Its disguised records follow nothing.
    BareDisguise,
}

pub struct CombinedModel {
    truth: Truth,
    history: History,
    hands: Vec<Hand>,
    post: Post,
    observers: BTreeMap<ClientId, Observer>,
    references: BTreeMap<Life, Reference<Node>>,
    /// Whether the game has played in this tick.
    is_playing: bool,
    plant: Option<Plant>,
}

impl CombinedModel {
    pub fn new(world: &mut World<Game>, plant: Option<Plant>) -> Self {
        let grid = Layout::new(&mut world.random, plant);
        trace!("{:?}\n{grid:?}", world.scenario);
        grid.install(world.sim.server());
        let mut hands = vec![Hand::new(world.random.fork(), &grid, None, &[])];
        let random = world.random.fork();
        if world.scenario.secrets == Some(true) {
            hands.push(Hand::new(random, &grid, world.spy, &hands[0].names));
        }
        Self {
            truth: Truth::new(grid),
            history: History::default(),
            hands,
            post: Post::default(),
            observers: BTreeMap::new(),
            references: BTreeMap::new(),
            is_playing: false,
            plant,
        }
    }

    fn meet_clients(&mut self, world: &World<Game>, tick: Tick) {
        for (&id, player) in &world.players {
            if !self.observers.contains_key(&id) {
                let mut observer = player.heir_of.and_then(|old| self.observers.remove(&old)).unwrap_or_default();
                observer.joined = tick;
                self.observers.insert(id, observer);
                let access = player.heir_of.and_then(|old| self.history.access.remove(&old));
                self.history.access.insert(id, access.unwrap_or_default());
            }
        }
        self.observers.retain(|id, _| world.players.contains_key(id));
        self.history.access.retain(|id, _| world.players.contains_key(id));
    }

    fn check_owners(&self, server: &mut GameServer) -> Outcome {
        for &life in self.truth.items.keys() {
            let (name @ (kind, id), owner) = (self.truth.names[&life], self.truth.owner(life));
            let held = on_set!(server, kind, |set| (set.given_to(id), set.owner(id)));
            demand!(held == (owner, self.truth.owning_client(life)), Owner, "{name:?} is {held:?}'s, not {owner:?}'s");
            let driver = server.heroes.controller(id).filter(|_| kind == Kind::Heroes);
            demand!(driver.is_none() || driver == held.1, Owner, "{driver:?} drives {name:?}, which is {owner:?}'s");
        }
        Ok(())
    }

    fn check_records(&self, server: &mut GameServer) -> Outcome {
        for (&life, item) in &self.truth.items {
            let (name @ (kind, id), viewers) = (self.truth.names[&life], self.truth.viewers(life));
            let held = on_set!(server, kind, |set| set.get(id).map(Shape::values));
            demand!(held == Some(item.values), Value, "the server's {name:?} is {held:?}, not {:?}", item.values);
            for &client in self.observers.keys() {
                let is_seen = on_set!(server, kind, |set| set.is_seen_by(id, client));
                demand!(
                    is_seen == viewers.contains(&client),
                    Call,
                    "{name:?} is seen by {client}: {is_seen}; {item:?}"
                );
            }
            for (reference, target) in item.values.references.into_iter().zip(item.targets) {
                let Some(target) = target else { continue };
                let kind = self.truth.names[&target].0;
                let found = on_set!(server, kind, |set| set.resolve(retype(reference)).map(|it| it.1.values().life));
                let due = Some(target).filter(|target| self.truth.items.contains_key(target));
                demand!(found == due, Reference, "on the server, {name:?} refers to life {found:?}, not {due:?}");
            }
        }
        Ok(())
    }

    fn observer(&mut self, client: ClientId) -> (&mut Observer, Facts<'_>) {
        let History { pasts, access, .. } = &self.history;
        let facts = Facts { client, truth: &self.truth, pasts, access: &access[&client] };
        (self.observers.get_mut(&client).expect("it was met at the flush"), facts)
    }
}

impl Model<Game> for CombinedModel {
    fn act(&mut self, world: &mut World<Game>) -> Outcome {
        // Notices and reports are messages, which the budget does not cover.
        for player in world.players.values_mut() {
            player.message_bytes = u64::MAX / 2;
        }
        self.is_playing = true;
        // The secret hand plays on both sides of the open one, so that what it takes and frees lies in between.
        for index in [1, 0, 1] {
            if let Self { hands, truth, post, observers, references, plant, .. } = self
                && let Some(hand) = hands.get_mut(index)
            {
                Turn { hand, world, truth, post, observers, references, plant: *plant }.play()?;
            }
        }
        Ok(())
    }

    fn flushed(&mut self, world: &mut World<Game>, tick: Tick) -> Outcome {
        self.meet_clients(world, tick);
        self.truth.settle(world);
        self.history.flush(&self.truth, tick);
        self.post.flush(&self.truth, &world.players.keys().copied().collect(), tick);
        self.truth.retired.clear();
        // A planted fault must get past the server, to show that the check of a client can fail.
        if matches!(self.plant, None | Some(Plant::Masterless | Plant::OwnerByConnection)) {
            self.check_owners(world.sim.server())?;
        }
        if self.plant.is_none() {
            self.check_records(world.sim.server())?;
        }
        if !std::mem::take(&mut self.is_playing) {
            for (&id, player) in &mut world.players {
                player.message_bytes = u64::MAX / 2;
                world.sim.client(id).heroes.input(&0).expect("it fits");
            }
        }
        self.referee(world.sim.server())
    }

    fn observe(&mut self, world: &mut World<Game>, id: ClientId) -> Outcome<Evidence> {
        let (client, (observer, facts)) = (world.sim.client(id), self.observer(id));
        observer.check_frame(client, facts)?;
        Ok(Evidence { state_through: self.post.receive(id, client)?, ..Evidence::default() })
    }

    fn confirm(&mut self, client: ClientId, evidence: Evidence) -> Outcome {
        let (observer, facts) = self.observer(client);
        evidence.state_through.map_or(Ok(()), |tick| observer.confirm(tick, evidence.synced, facts))
    }

    fn converged(&mut self, world: &mut World<Game>, id: ClientId) -> Outcome {
        let (server, client) = world.sim.both(id);
        let driven = server.heroes.controlled_by(id).filter(|&hero| server.heroes.is_seen_by(hero, id));
        let predicted = client.heroes.own_id();
        demand!(predicted == driven, Convergence, "it predicts hero {predicted:?}, not {driven:?}");
        self.post.check_rest(id)?;
        observer::check_rest(client, self.observer(id).1)
    }
}
