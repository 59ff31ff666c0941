//! The server's half of [`Objects`](super::Objects): the calls that the game makes. [`referee`] has those of clients,
//! both act on the [`world`], and [`flush`] deals with orphans and sends the notices.

mod flush;
mod referee;
mod world;

pub use referee::{Action, Request};

use super::duty::Duty;
use super::split::{self, Records};
use super::{Area, Call, Callee, Grid, Orphan, Place, Terms, wire};
use lync_codec::{ClientId, Codec, Record};
use lync_runtime::{Config, Entry, Error, Pipe, ServerPipe};
use std::ops::{Deref, DerefMut};
use world::{Topic, World};

/// How many objects of one kind clients can have the server hold. Past one, a spawn is refused with
/// [`Refusal::Quota`](super::Refusal::Quota).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quotas {
    /// The objects that one client has spawned and that still exist, whoever owns them now: 1,024 by default.
    pub per_client: usize,
    /// The same for all clients together, those that have left included: 262,144 by default.
    pub all_clients: usize,
    /// The ids of the level that have been placed: 65,536 by default.
    pub level: usize,
}

impl Default for Quotas {
    fn default() -> Self {
        Self { per_client: 1 << 10, all_clients: 1 << 18, level: 1 << 16 }
    }
}

/// Something that happened to an object through a client's request or its [`Orphan`] policy.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ObjectEvent<T> {
    /// A client spawned it, or placed it in the level.
    Spawned {
        /// Its id.
        id: i64,
        /// The client.
        by: ClientId,
    },
    /// It has another owner. `None` is the server.
    OwnerChanged {
        /// Its id.
        id: i64,
        /// The owner before.
        from: Option<ClientId>,
        /// The owner now.
        to: Option<ClientId>,
    },
    /// It is gone.
    Destroyed {
        /// Its id.
        id: i64,
        /// Its last value.
        record: T,
        /// Its last owner.
        owner: ClientId,
    },
}

/// The server's objects of one kind. It dereferences to [`Records`] for reading.
///
/// The server can write, move, give away or destroy any object. A call that returns an error changes nothing.
pub struct ServerObjects<T: Record, C = ()> {
    world: World<T, C>,
    pipe: ServerPipe,
    duty: Duty,
}

impl<T: Record, C: Codec> ServerObjects<T, C> {
    pub(super) fn new(config: &Config) -> Self {
        Self { world: World::new(config), pipe: Pipe::server(config), duty: Duty::default() }
    }

    /// The quotas, to read or change.
    pub fn quotas(&mut self) -> &mut Quotas {
        &mut self.world.quotas
    }

    /// Puts every object, now and later, in the cell of its `position`, and keeps it there through every write.
    pub fn on_grid(&mut self, grid: Grid, position: fn(&T) -> [f32; 2]) {
        self.world.set.on_grid(grid, position);
    }

    /// As [`on_grid`](Self::on_grid), for the likes of avatars: each object is also a viewpoint of its owner. A client
    /// can then look wherever the [`referee`](Self::referee) lets it spawn or walk.
    pub fn on_grid_as_viewers(&mut self, grid: Grid, position: fn(&T) -> [f32; 2]) {
        self.world.set.on_grid_as_viewers(grid, position);
    }

    /// Makes an object that the server owns, and returns its id. In a world of areas and no grid, nobody sees it until
    /// it is [moved](Self::move_to) to one.
    pub fn spawn(&mut self, record: T) -> Result<i64, Error> {
        self.spawn_with(record, Terms::default())
    }

    /// As [`spawn`](Self::spawn), on other [`Terms`].
    pub fn spawn_with(&mut self, record: T, terms: impl Into<Terms>) -> Result<i64, Error> {
        self.world.create(self.world.next_id, record, &terms.into(), None, Orphan::Return)?;
        self.world.next_id += 1;
        Ok(self.world.next_id - 1)
    }

    /// Makes an object that `client` owns, as if it had spawned it but outside its quota. It fails if the client would
    /// not see it.
    pub fn spawn_for(&mut self, client: ClientId, record: T, terms: impl Into<Terms>) -> Result<i64, Error> {
        let (world, terms) = (&mut self.world, terms.into());
        let id = world.next_id;
        if !world.set.could_own_new(&terms.place, client, &record) {
            return Err(Error::OutOfSight { client, id });
        }
        world.create(id, record, &terms, Some(client), Orphan::Destroy)?;
        world.next_id += 1;
        world.transfer(id, Some(client), Topic::Gained).map(|()| id)
    }

    /// Registers an object of the level under its fixed id, with the server as its owner. Returns `false`, and does
    /// nothing, if anyone has placed that id since the last [`clear`](Self::clear).
    pub fn place(&mut self, id: u32, record: T, terms: impl Into<Terms>) -> Result<bool, Error> {
        if self.world.placed.contains(&id.into()) {
            return Ok(false);
        }
        self.world.create(id.into(), record, &terms.into(), None, Orphan::Return).map(|()| true)
    }

    /// Changes the fields that `fields` names. An owner gets the values too, and what it wrote to those fields before
    /// they arrive is dropped.
    pub fn update(&mut self, id: i64, fields: impl FnOnce(T::Patch) -> T::Patch) -> Result<(), Error> {
        self.world.overrule(id, fields(T::Patch::default()), false)
    }

    /// As [`update`](Self::update), for a respawn or teleport.
    pub fn jump(&mut self, id: i64, fields: impl FnOnce(T::Patch) -> T::Patch) -> Result<(), Error> {
        self.world.overrule(id, fields(T::Patch::default()), true)
    }

    /// Lets `change` work on a copy of the object, and writes the fields that differ afterwards.
    pub fn edit<R>(&mut self, id: i64, change: impl FnOnce(&mut T) -> R) -> Result<(), Error> {
        let (patch, news) = split::compare(self.record(id)?, change);
        self.world.set.write(id, patch, false)?;
        self.world.correct(id, news, false);
        Ok(())
    }

    /// Makes a client the owner, or with `None` the server. It fails if the client would not see the object.
    pub fn give(&mut self, id: i64, owner: impl Into<Option<ClientId>>) -> Result<(), Error> {
        let owner = owner.into();
        self.record(id)?;
        match owner {
            Some(client) if !self.world.set.could_own(id, client) => Err(Error::OutOfSight { client, id }),
            _ => self.world.transfer(id, owner, Topic::Gained),
        }
    }

    /// Moves an object to another place, such as an [`Area`]. If its owner is not there by the flush, it is an orphan.
    pub fn move_to(&mut self, id: i64, place: impl Into<Place>) -> Result<(), Error> {
        self.world.set.move_to(id, place)
    }

    /// Changes what becomes of an object without its owner.
    pub fn set_orphan(&mut self, id: i64, orphan: Orphan) -> Result<(), Error> {
        self.record(id)?;
        self.world.origins.entry(id).and_modify(|origin| origin.0 = orphan);
        Ok(())
    }

    /// Destroys an object and returns it.
    pub fn destroy(&mut self, id: i64) -> Result<T, Error> {
        self.world.destroy(id)
    }

    /// Destroys every object, and lets the level's ids be placed again.
    pub fn clear(&mut self) {
        let world = &mut self.world;
        world.set.clear();
        world.peers.values_mut().for_each(|peer| peer.spawned = 0);
        (world.tenures, world.origins, world.placed, world.spawned) = Default::default();
    }

    /// Makes a call on an object in the next flush, unless the object is gone by then.
    pub fn call(&mut self, id: i64, to: Callee, call: C) -> Result<(), Error> {
        self.record(id)?;
        let size = wire::measure_call(&call, self.world.limits.message_bytes)?;
        self.world.dispatch(to, Call { id, from: None, call }, size);
        Ok(())
    }

    /// Takes the calls for the server since the last time. The object of one may since have been destroyed.
    pub fn calls(&mut self) -> impl Iterator<Item = Call<C>> + use<T, C> {
        self.world.calls.take()
    }

    /// Takes the events since the last call. The game's own calls make none.
    pub fn events(&mut self) -> impl Iterator<Item = ObjectEvent<T>> + use<T, C> {
        self.world.events.take()
    }

    /// The ids of a client's objects, sorted.
    pub fn owned_by(&self, client: ClientId) -> impl Iterator<Item = i64> {
        self.world.set.owned_by(client)
    }

    /// The areas that an object is in, sorted. The cells of grids are not among them.
    pub fn areas(&self, id: i64) -> impl Iterator<Item = Area> {
        self.world.set.areas(id)
    }

    /// Whether a client shares an area with an object at present.
    pub fn is_seen_by(&self, id: i64, client: ClientId) -> bool {
        self.world.set.is_seen_by(id, client)
    }
}

impl<T: Record, C> Deref for ServerObjects<T, C> {
    type Target = Records<T>;

    fn deref(&self) -> &Records<T> {
        &self.world.set
    }
}

impl<T: Record, C> DerefMut for ServerObjects<T, C> {
    fn deref_mut(&mut self) -> &mut Records<T> {
        &mut self.world.set
    }
}
