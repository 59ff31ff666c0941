//! The server's half of [`Objects`](super::Objects): the calls that the game makes. [`referee`] has those of clients,
//! and [`flush`] deals with orphans and sends the notices.

mod flush;
mod referee;

pub use referee::{Action, Request};

use super::split::{self, Records};
use super::stamps::{Stamp, Stamps};
use super::wire::{self, FIRST_SPAWNED};
use super::{Area, Attempt, Call, Callee, Events, Grid, Located, LocatedSet, Orphan, Place, Refusal, Terms};
use foldhash::{HashMap, HashSet};
use lync_codec::{ClientId, Codec, Fields, Patch, Record};
use lync_runtime::{Config, Entry, Error, Pipe, Reason, ServerPipe};
use std::ops::{Deref, DerefMut};

/// How many objects of one kind clients can have the server hold. Past one, a spawn is refused with
/// [`Refusal::Quota`].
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

/// One client's time as the owner of one object.
struct Tenure {
    owner: ClientId,
    /// The notice that began it. What the client sent before it heard that belongs to an earlier tenure.
    since: Stamp,
    /// The notices that gave fields the server's values.
    corrected: Stamps,
    /// The batches that the fields' values came in.
    written: Stamps,
}

/// What is kept for each client.
#[derive(Default)]
struct Peer {
    /// The serials from `used` up to `granted` are its to spawn with.
    used: u32,
    granted: u32,
    /// How many of the objects that it spawned exist.
    spawned: usize,
    /// The last notice that was queued for it, and the last that was flushed.
    queued: Stamp,
    flushed: Stamp,
}

/// What waits for the flush. Values and recipients are looked up only then, so that nothing reaches a client that
/// loses sight of the object in that very flush.
enum Pending<C> {
    Ids(ClientId),
    Own(ClientId, Stamp, i64, Topic),
    Refused(ClientId, i64, Attempt, Refusal),
    Call(Callee, Call<C>),
}

enum Topic {
    Spawned,
    Gained,
    Corrected(Fields, bool),
}

/// All but the pipe, whose messages are read while this changes.
struct World<T: Record, C> {
    set: LocatedSet<T>,
    tenures: HashMap<i64, Tenure>,
    /// Each object's policy, and the client whose quota it counts against.
    origins: HashMap<i64, (Orphan, Option<ClientId>)>,
    peers: HashMap<ClientId, Peer>,
    /// The server's turnover when `peers` last matched its clients.
    checked: Option<u64>,
    /// The level's ids that have been placed, even if since destroyed.
    placed: HashSet<i64>,
    next_id: i64,
    spawned: usize,
    quotas: Quotas,
    pending: Vec<Pending<C>>,
    offenders: HashMap<ClientId, Reason>,
    events: Events<ObjectEvent<T>>,
    calls: Vec<Call<C>>,
}

/// The server's objects of one kind. It dereferences to [`Records`] for reading.
///
/// The server can write, move, give away or destroy any object. A call that returns an error changes nothing.
pub struct ServerObjects<T: Record, C = ()> {
    world: World<T, C>,
    pipe: ServerPipe,
    refereed: bool,
    max_message: usize,
}

impl<T: Record, C: Codec> ServerObjects<T, C> {
    pub(super) fn new(config: &Config) -> Self {
        let mut set = Located::<T>::server(config);
        set.moved = Some(Default::default());
        let (tenures, origins, peers, placed, quotas, pending, offenders, events, calls) = Default::default();
        let (checked, next_id, spawned) = (None, FIRST_SPAWNED, 0);
        #[rustfmt::skip]
        let world = World {
            set, tenures, origins, peers, checked, placed, next_id, spawned, quotas, pending, offenders, events, calls,
        };
        Self { world, pipe: Pipe::server(config), refereed: false, max_message: config.limits.message_bytes }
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
        wire::check_call(&call, self.max_message)?;
        self.world.dispatch(to, Call { id, from: None, call });
        Ok(())
    }

    /// Takes the calls for the server since the last time. The object of one may since have been destroyed.
    pub fn calls(&mut self) -> impl Iterator<Item = Call<C>> + use<T, C> {
        std::mem::take(&mut self.world.calls).into_iter()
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

impl<T: Record, C> World<T, C> {
    fn peer(&mut self, client: ClientId) -> &mut Peer {
        self.peers.entry(client).or_insert_with(|| {
            self.checked = None;
            Peer::default()
        })
    }

    /// Stores an object that has no owner yet. `origin` is the client whose areas are the usual place.
    fn create(
        &mut self,
        id: i64,
        record: T,
        terms: &Terms,
        origin: Option<ClientId>,
        usual: Orphan,
    ) -> Result<(), Error> {
        self.set.insert(id, &terms.place, origin, record)?;
        self.origins.insert(id, (terms.orphan.unwrap_or(usual), None));
        self.placed.extend(wire::is_level(id).then_some(id));
        Ok(())
    }

    fn destroy(&mut self, id: i64) -> Result<T, Error> {
        let record = self.set.remove(id)?;
        self.tenures.remove(&id);
        if let Some((_, Some(spawner))) = self.origins.remove(&id) {
            // A late request of a client that has left gives it a new, empty peer until the flush.
            self.peers.entry(spawner).and_modify(|peer| peer.spawned = peer.spawned.saturating_sub(1));
            self.spawned -= 1;
        }
        Ok(record)
    }

    fn transfer(&mut self, id: i64, owner: Option<ClientId>, topic: Topic) -> Result<(), Error> {
        if self.set.owner(id) == owner {
            return Ok(());
        }
        self.set.give(id, owner)?;
        self.tenures.remove(&id);
        if let Some(owner) = owner {
            // A spawner writes before it hears anything, and no tenure came before its own.
            let is_spawn = matches!(topic, Topic::Spawned);
            let stamp = self.notify(owner, id, topic);
            let (since, (corrected, written)) = (if is_spawn { 0 } else { stamp }, Default::default());
            self.tenures.insert(id, Tenure { owner, since, corrected, written });
        }
        self.set.announce_owner(id)
    }

    fn notify(&mut self, client: ClientId, id: i64, topic: Topic) -> Stamp {
        let peer = self.peer(client);
        peer.queued += 1;
        let stamp = peer.queued;
        self.pending.push(Pending::Own(client, stamp, id, topic));
        stamp
    }

    fn overrule(&mut self, id: i64, patch: T::Patch, jump: bool) -> Result<(), Error> {
        let fields = patch.fields();
        self.set.write(id, patch, jump)?;
        self.correct(id, fields, jump);
        Ok(())
    }

    /// Has the owner, if it is a client, take the server's values of some fields.
    fn correct(&mut self, id: i64, fields: Fields, jump: bool) {
        let Some(Tenure { owner, corrected, .. }) = self.tenures.get(&id) else { return };
        let (owner, flushed) = (*owner, self.peers.get(owner).map_or(0, |peer| peer.flushed));
        if jump || !fields.without(corrected.fields(|stamp| stamp > flushed)).is_empty() {
            let stamp = self.notify(owner, id, Topic::Corrected(fields, jump));
            self.tenures.entry(id).and_modify(|tenure| tenure.corrected.mark(fields, stamp));
        }
    }

    fn is_for_server(&self, id: i64, to: Callee) -> bool {
        to == Callee::Server || to == Callee::Owner && self.set.owner(id).is_none()
    }

    fn dispatch(&mut self, to: Callee, call: Call<C>) {
        if self.is_for_server(call.id, to) { self.calls.push(call) } else { self.pending.push(Pending::Call(to, call)) }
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
