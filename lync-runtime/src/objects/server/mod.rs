//! The calls that a server's set has only if it holds objects. [`referee`] judges those of clients, [`playout`] paces
//! their moves, [`tenure`] follows each change of owner, and [`notices`] tells them of it all.

mod authority;
mod jitter;
mod notices;
mod playout;
mod queued;
mod referee;
mod request;
mod tenure;
mod track;

pub use authority::Authority;
pub use request::{Action, Request};

use super::{ByOwner, Call, Callee, Orphan, Terms, follows_viewers, wire};
use crate::options::{Keys, RecordKeys, Rewind};
use crate::{Error, Owner, ServerSet, To};
use lync_codec::{ClientId, Codec, Record};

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

impl<T: Record, C: Codec + Send + 'static, H: Rewind<T>> ServerSet<T, RecordKeys, ByOwner<C>, H> {
    /// Makes an object that the server owns, and returns its id. In a world of areas and no grid, nobody sees it until
    /// it is [moved](Self::move_to) to one.
    pub fn spawn(&mut self, record: T) -> Result<i64, Error> {
        self.spawn_with(record, Terms::default())
    }

    /// As [`spawn`](Self::spawn), on other [`Terms`].
    pub fn spawn_with(&mut self, record: T, terms: impl Into<Terms>) -> Result<i64, Error> {
        let id = self.new_id();
        self.create(id, record, &terms.into(), None, Orphan::Return).map(|()| id)
    }

    /// Makes an object that a client or a player owns, as if that had spawned it but outside its quota. It fails if the
    /// owner is a client that would not see it.
    pub fn spawn_for(&mut self, owner: impl Into<Owner>, record: T, terms: impl Into<Terms>) -> Result<i64, Error> {
        let (id, owner, terms) = (self.new_id(), owner.into(), terms.into());
        let would_see = |client| {
            follows_viewers(&record)
                || self.would_be_viewpoint(&terms.place)
                || self.would_see(client, id, &terms.place, &record)
        };
        self.check_sight_of_owner(id, owner, would_see)?;
        self.create(id, record, &terms, self.records().owners.client(owner), Orphan::Destroy)?;
        if !self.follows_an_owner(id) {
            self.transfer(id, owner);
        }
        Ok(id)
    }

    /// Registers an object of the level under its fixed id, with the server as its owner. Returns `false`, and does
    /// nothing, if anyone has placed that id since the last [`clear`](Self::clear).
    pub fn place(&mut self, id: u32, record: T, terms: impl Into<Terms>) -> Result<bool, Error> {
        if self.is_placed(id.into()) {
            return Ok(false);
        }
        self.create(id.into(), record, &terms.into(), None, Orphan::Return)?;
        Ok(self.control.placed.insert(id.into()))
    }
}

impl<T: Record, C: Codec + Send + 'static, K: Keys<T>, H: Rewind<T>> ServerSet<T, K, ByOwner<C>, H> {
    /// The quotas of objects, to read or change.
    pub fn quotas(&mut self) -> &mut Quotas {
        &mut self.control.quotas
    }

    /// Changes what becomes of an object without its owner.
    pub fn set_orphan(&mut self, id: i64, orphan: Orphan) -> Result<(), Error> {
        self.record(id)?;
        self.control.origin(id).orphan = orphan;
        Ok(())
    }

    /// Destroys an object and returns it, as [`remove`](Self::remove) does.
    pub fn destroy(&mut self, id: i64) -> Result<T, Error> {
        self.remove(id)
    }

    /// Makes a call on an object in the next flush. If the object is destroyed before then, those who would have seen
    /// it get the call. It fails with [`Error::QueueFull`] if none of its recipients has room for it.
    pub fn call(&mut self, id: i64, to: Callee, call: C) -> Result<(), Error> {
        let (on, size) = (self.target(id)?, wire::measure_call(&call, self.control.limits.message_bytes)?);
        if !self.control.is_for_server(id, to) {
            let recipients = match (to, self.control.writer(id)) {
                (Callee::Owner, Some(client)) | (Callee::Client(client), _) => To::from(client),
                _ => To::All,
            };
            self.control.pipe.queues.lock().check(&recipients, self.control.relayed_bytes + size)?;
        }
        let call = Call { id, from: None, tick: self.tick(), call };
        self.control.dispatch(to, call, on, size);
        Ok(())
    }

    /// Takes the calls for the server since the last time. The object of one may since have been destroyed, but if
    /// another has taken its id, the call is dropped.
    pub fn calls(&mut self) -> impl Iterator<Item = Call<C>> + use<T, C, K, H> {
        let calls =
            self.control.calls.take().filter(|(call, on)| self.target(call.id).ok().is_none_or(|now| now == *on));
        Vec::from_iter(calls.map(|(call, _)| call)).into_iter()
    }

    /// Takes the events of objects since the last call. The game's own calls make none.
    pub fn events(&mut self) -> impl Iterator<Item = ObjectEvent<T>> + use<T, C, K, H> {
        self.control.has_read_events = true;
        self.control.events.take()
    }

    fn is_placed(&self, id: i64) -> bool {
        self.control.placed.contains(&id) || self.contains(id)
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
        self.add_at(id, &terms.place, origin, record)?;
        self.control.origin(id).orphan = terms.orphan.unwrap_or(usual);
        Ok(())
    }
}
