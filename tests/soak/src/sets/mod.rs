//! The model of a set. [`writer`] makes the random calls, [`ledger`] remembers all that the server ever held and who
//! could see it, and [`holder`], [`shadow`] and [`publisher`] hold what Lync reports against that.

mod holder;
mod ledger;
mod publisher;
mod shadow;
mod writer;

use crate::failure::Outcome;
use crate::game::{Game, GameClient, GameServer};
use crate::planted::Plant;
use crate::run::{Evidence, Model};
use crate::scenario::chance;
use crate::world::World;
use fastrand::Rng;
use holder::Holder;
use ledger::{Ledger, Present};
use lync::codec::Record;
use lync::{ClientId, Error, Sample, SampleKind, ServerSet, Tick, View, options};
use publisher::Publisher;
use shadow::Shadow;
use std::collections::BTreeMap;
use std::fmt::Debug;
use writer::Writer;

#[derive(Clone, Copy, PartialEq)]
pub enum Keys {
    Public,
    Field,
    Id,
    Routed,
}

/// How far a write moves a number.
#[derive(Clone, Copy, PartialEq)]
pub enum Stride {
    /// Often too little to change its encoding.
    Creep,
    Walk,
    /// Always the same way, so that the steps add up to the most that a window must cover.
    March,
    Run,
    Teleport,
}

impl Stride {
    /// In steps of the codec.
    pub fn step(self, random: &mut Rng) -> f64 {
        let most = match self {
            Self::March => return 4.0,
            Self::Creep => 0.6,
            Self::Walk => 4.0,
            Self::Run => 60.0,
            Self::Teleport => 6000.0,
        };
        most * (2.0 * random.f64() - 1.0)
    }
}

/// A record of the soaked schema. The model numbers its keys, and gives each record that it adds a *life* of its own,
/// in the first field, to tell it from others with the same id.
pub trait Subject: Record + PartialEq + Debug {
    type Keying: options::Keys<Self>;
    const KEYS: Keys;
    /// Whether it can be too large for one flush, so that its ordinary fields are older than their arrival.
    const LARGE: bool = false;

    fn set(server: &mut GameServer) -> &mut ServerSet<Self, Self::Keying>;
    fn view(client: &mut GameClient) -> &mut View<Self>;
    fn route(key: i64) -> <Self::Keying as options::Keys<Self>>::Key;
    fn add(server: &mut GameServer, id: i64, key: i64, record: Self) -> Result<(), Error>;
    fn blank(life: u32) -> Self;
    fn life(&self) -> u32;
    /// Changes one field, unless it is the life or the key.
    fn mutate(&mut self, field: usize, stride: Stride, random: &mut Rng);
    /// Puts a field outside its codec.
    fn spoil(&mut self);

    fn set_key(&mut self, _key: i64) {}

    fn reroute(_server: &mut GameServer, _id: i64, _key: i64) -> Result<(), Error> {
        Ok(())
    }
}

pub struct SetModel<T: Subject> {
    present: Present<T>,
    ledger: Ledger,
    writer: Writer<T>,
    publisher: Publisher,
    /// What the server's own `changes()` has told.
    watched: Option<Shadow<T>>,
    clients: BTreeMap<ClientId, (Holder<T>, Shadow<T>)>,
    /// Decides when to look, apart from the game, which must not depend on how many clients there are to look at.
    glances: Rng,
}

impl<T: Subject> SetModel<T> {
    pub fn new(world: &mut World<Game>) -> Self {
        let watched = world.random.bool().then(Shadow::default);
        if watched.is_some() {
            T::set(world.sim.server()).watch();
        }
        let mut present = Present::default();
        Self {
            writer: Writer::new(world, &mut present),
            present,
            ledger: Ledger::default(),
            publisher: Publisher::new(world.scenario.config.tick_hz),
            watched,
            clients: BTreeMap::new(),
            glances: world.random.fork(),
        }
    }

    fn meet_clients(&mut self, world: &mut World<Game>) {
        for (&id, player) in &world.players {
            if !self.clients.contains_key(&id) {
                let (holder, shadow) = player.heir_of.and_then(|old| self.clients.remove(&old)).unwrap_or_default();
                self.clients.insert(id, (holder.reconnected(), shadow));
                T::view(world.sim.client(id)).keep_samples();
            }
        }
        self.clients.retain(|id, _| world.players.contains_key(id));
    }

    fn check_client(&mut self, world: &mut World<Game>, client: ClientId) -> Outcome<Evidence> {
        let (holder, shadow) = self.clients.get_mut(&client).expect("it was met at the flush");
        let (view, plant) = (T::view(world.sim.client(client)), world.scenario.plant);
        let mut samples: Vec<Sample<T>> = view.samples().collect();
        if plant == Some(Plant::RepeatedSample)
            && let Some(&Sample { id, tick, kind: SampleKind::Changed { ref patch, .. } }) = samples.first()
        {
            let kind = SampleKind::Changed { patch: patch.clone(), jump: false, rested_through: None };
            samples.push(Sample { id, tick, kind });
        }
        let removals_through = holder.take_in(samples, &self.ledger, client)?;
        holder.compare(view, &self.ledger, client, u64::from(plant == Some(Plant::BoldKnownThrough)))?;
        if plant == Some(Plant::SwallowedChanges) {
            view.changes().for_each(drop);
        }
        if chance(&mut self.glances, world.players[&client].attention) {
            shadow.follow(view.changes())?;
            shadow.compare(view.iter())?;
        }
        Ok(Evidence { removals_through, ..Evidence::default() })
    }
}

impl<T: Subject> Model<Game> for SetModel<T> {
    fn act(&mut self, world: &mut World<Game>) -> Outcome {
        self.writer.act(world, &mut self.present).map_err(|failure| failure.within(T::NAME))
    }

    fn flushed(&mut self, world: &mut World<Game>, tick: Tick) -> Outcome {
        self.meet_clients(world);
        self.ledger.flush(&mut self.present, world, tick);
        let set = T::set(world.sim.server());
        if let Some(shadow) = self.watched.as_mut().filter(|_| chance(&mut self.glances, 0.3)) {
            let outcome = shadow.follow(set.changes()).and_then(|()| shadow.compare(set.iter()));
            outcome.map_err(|failure| failure.within(format_args!("the server's {}", T::NAME)))?;
        }
        self.publisher.follow(set, &self.present, &self.ledger, tick).map_err(|failure| failure.within(T::NAME))
    }

    fn observe(&mut self, world: &mut World<Game>, client: ClientId) -> Outcome<Evidence> {
        self.check_client(world, client).map_err(|failure| failure.within(T::NAME))
    }

    fn confirm(&mut self, client: ClientId, evidence: Evidence) -> Outcome {
        self.clients[&client].0.confirm(evidence, &self.ledger, client).map_err(|failure| failure.within(T::NAME))
    }

    fn converged(&mut self, _: &mut World<Game>, client: ClientId) -> Outcome {
        self.clients[&client].0.converged(&self.ledger, client).map_err(|failure| failure.within(T::NAME))
    }
}
