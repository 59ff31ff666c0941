//! The client's half of [`Objects`](super::Objects): the calls that the game makes. [`outbox`] sends them, and
//! [`receive`] takes in the server's word.
//!
//! While the client owns an object, its view shows the client's own values and none of the replicated ones. What the
//! server writes to such an object comes as a correction, so the two never have to be told apart.

mod outbox;
mod receive;

use super::split::{self, OwnedView};
use super::stamps::{Stamp, Stamps};
use super::wire::{self, Calls, Wish};
use super::{Attempt, Call, Callee, Events, Refusal, Terms};
use lync_codec::{ClientId, Codec, Fields, Patch, Record};
use lync_runtime::{Cause, ClientPipe, Entry, Error, Pipe, Sample, SampleKind, Tick, View};
use outbox::Outbox;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut, Range};

/// News of what this client owns, or asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OwnerEvent {
    /// The client owns the object, which is in its view with its owner-only fields. After a spawn it means that the
    /// server has agreed.
    Gained {
        /// The object's id.
        id: i64,
    },
    /// The client no longer owns the object: it changed hands, the server destroyed it, or the connection ended.
    Lost {
        /// The object's id.
        id: i64,
    },
    /// The server refused something, and whatever the client had done ahead of its word is undone.
    Refused {
        /// The object's id.
        id: i64,
        /// What was refused.
        attempt: Attempt,
        /// Why.
        refusal: Refusal,
    },
}

/// An object that this client owns.
struct Holding<T> {
    /// Whether the server has said so. Until then a datagram could overtake the spawn.
    confirmed: bool,
    /// The fields that are written and not sent, and whether a jump is among the writes.
    unsent: Fields,
    jump: bool,
    /// The batch of its last jump. Until that has landed, a datagram could overtake it and pass for a move.
    jumped_in: Stamp,
    /// The datagrams that carry the latest values of newest fields, until their fate is known.
    in_flight: Stamps,
    /// How many of those have been lost in a row.
    losses: u8,
    /// The object, if the client has destroyed it and the server could still refuse.
    destroyed: Option<Box<T>>,
}

impl<T> Holding<T> {
    fn new(confirmed: bool) -> Self {
        let (jump, jumped_in, in_flight, losses, destroyed) = Default::default();
        Self { confirmed, unsent: Fields::NONE, jump, jumped_in, in_flight, losses, destroyed }
    }
}

/// A client's objects of one kind. It dereferences to a [`View`] of all that it sees, in which its own spawns, writes
/// and destroys show at once. [`View::known_through`] has no tick for an object of its own until the server is proven
/// to have the same values.
///
/// A call that returns an error changes nothing. What the server refuses comes back among the [`events`](Self::events).
pub struct ClientObjects<T: Record, C = ()> {
    view: OwnedView<T>,
    pipe: ClientPipe,
    outbox: Outbox,
    me: Option<ClientId>,
    tick: Tick,
    serials: Range<u32>,
    holdings: BTreeMap<i64, Holding<T>>,
    /// The holdings that may have unsent fields.
    written: BTreeSet<i64>,
    events: Events<OwnerEvent>,
    calls: Calls<C>,
}

impl<T: Record, C: Codec> ClientObjects<T, C> {
    pub(super) fn new() -> Self {
        let (outbox, me, tick, serials, holdings, written, events, calls) = Default::default();
        Self {
            view: OwnedView::new(),
            pipe: Pipe::client(),
            outbox,
            me,
            tick,
            serials,
            holdings,
            written,
            events,
            calls,
        }
    }

    /// Makes an object that this client owns and can use at once, and returns its id. The client has ids from the
    /// time that it is synced.
    pub fn spawn(&mut self, record: T) -> Result<i64, Error> {
        self.spawn_with(record, Terms::default())
    }

    /// As [`spawn`](Self::spawn), on other [`Terms`].
    pub fn spawn_with(&mut self, record: T, terms: impl Into<Terms>) -> Result<i64, Error> {
        let id = self.next_id().ok_or(Error::OutOfIds)?;
        self.request(id, Wish::Spawn(record.clone(), terms.into()))?;
        self.serials.start += 1;
        self.holdings.insert(id, Holding::new(false));
        self.show(id, SampleKind::Added(record));
        Ok(id)
    }

    /// Whether the client has an id for one more object.
    pub fn can_spawn(&self) -> bool {
        self.next_id().is_some()
    }

    fn next_id(&self) -> Option<i64> {
        wire::client_id(self.me?, self.serials.clone().next()?)
    }

    /// Registers an object of the level under its fixed id, unless someone has before. Every client can do so for all
    /// that it loads. The object comes from the server like any other, and the first to place it owns it.
    pub fn place(&mut self, id: u32, record: T, terms: impl Into<Terms>) -> Result<(), Error> {
        self.request(id.into(), Wish::Place(record, terms.into()))
    }

    /// Changes the fields that `fields` names, of an object that this client owns.
    pub fn update(&mut self, id: i64, fields: impl FnOnce(T::Patch) -> T::Patch) -> Result<(), Error> {
        self.write(id, |record| fields(T::Patch::default()).apply(record), false)
    }

    /// As [`update`](Self::update), for a respawn or teleport: the fields travel reliably, as one change.
    pub fn jump(&mut self, id: i64, fields: impl FnOnce(T::Patch) -> T::Patch) -> Result<(), Error> {
        self.write(id, |record| fields(T::Patch::default()).apply(record), true)
    }

    /// Lets `change` work on a copy of an object that this client owns, and keeps the result if every field fits.
    pub fn edit<R>(&mut self, id: i64, change: impl FnOnce(&mut T) -> R) -> Result<(), Error> {
        self.write(id, change, false)
    }

    fn write<R>(&mut self, id: i64, change: impl FnOnce(&mut T) -> R, jump: bool) -> Result<(), Error> {
        let (patch, news) = split::compare(self.own(id)?, change);
        self.measure_message(&patch)?;
        if let Some(holding) = self.holdings.get_mut(&id).filter(|_| !news.is_empty()) {
            (holding.unsent, holding.jump) = (holding.unsent | news, holding.jump | jump);
            self.written.insert(id);
        }
        if !patch.fields().is_empty() {
            self.show(id, SampleKind::Changed { patch, jump, rested_through: None });
        }
        Ok(())
    }

    /// Destroys an object that this client owns, and returns it. Those of the level are the server's to destroy.
    pub fn destroy(&mut self, id: i64) -> Result<T, Error> {
        let record = self.own(id)?.clone();
        if wire::is_level(id) {
            return Err(Error::LevelObject(id));
        }
        self.request(id, Wish::Destroy)?;
        self.holdings.entry(id).and_modify(|holding| holding.destroyed = Some(Box::new(record.clone())));
        self.show(id, SampleKind::Removed(Cause::Removed));
        Ok(record)
    }

    /// Asks to own an object. The answer is [`OwnerEvent::Gained`] or a refusal, unless the client owns it already.
    pub fn claim(&mut self, id: i64) -> Result<(), Error> {
        self.seen(id)?;
        self.request(id, Wish::Claim)
    }

    /// Asks that an object of this client's go to another, or with `None` to the server, with all that it has written
    /// so far. It is still the client's until [`OwnerEvent::Lost`].
    pub fn hand_over(&mut self, id: i64, to: impl Into<Option<ClientId>>) -> Result<(), Error> {
        self.own(id)?;
        self.request(id, Wish::HandOver(to.into()))
    }

    /// Makes a call on any object that this client sees. The server gets it after the client's writes to that object.
    /// With no connection at the next flush it goes nowhere, as a message would.
    pub fn call(&mut self, id: i64, to: Callee, call: C) -> Result<(), Error> {
        self.seen(id)?;
        self.request(id, Wish::Call(to, call))
    }

    /// Takes the calls since the last time, but for those on objects that have since gone out of sight.
    pub fn calls(&mut self) -> impl Iterator<Item = Call<C>> + use<T, C> {
        Vec::from_iter(self.calls.take().filter(|call| self.view.contains(call.id))).into_iter()
    }

    /// Takes the events since the last call. The iterator does not borrow the client.
    pub fn events(&mut self) -> impl Iterator<Item = OwnerEvent> + use<T, C> {
        self.events.take()
    }

    /// Whether this client owns an object, as far as it has heard.
    pub fn owns(&self, id: i64) -> bool {
        self.holdings.get(&id).is_some_and(|holding| holding.destroyed.is_none())
    }

    /// The ids of the objects that this client owns, sorted.
    pub fn owned(&self) -> impl Iterator<Item = i64> {
        self.holdings.iter().filter(|(_, holding)| holding.destroyed.is_none()).map(|(&id, _)| id)
    }

    /// The client that owns an object. `None` if the server does, or if the object is not in sight. It names this
    /// client exactly when it [`owns`](Self::owns) the object.
    pub fn owner(&self, id: i64) -> Option<ClientId> {
        if self.owns(id) { self.me } else { self.view.announced_owner(id).filter(|&owner| Some(owner) != self.me) }
    }

    fn seen(&self, id: i64) -> Result<&T, Error> {
        self.view.get(id).ok_or(Error::IdAbsent { record: T::NAME, id })
    }

    fn own(&self, id: i64) -> Result<&T, Error> {
        let record = self.seen(id)?;
        if self.owns(id) { Ok(record) } else { Err(Error::NotOwner { record: T::NAME, id }) }
    }

    fn show(&mut self, id: i64, kind: SampleKind<T>) {
        self.view.merged.doubt(id);
        self.view.merged.apply(Sample { id, tick: self.tick, kind });
    }
}

impl<T: Record, C> Deref for ClientObjects<T, C> {
    type Target = View<T>;

    fn deref(&self) -> &View<T> {
        &self.view
    }
}

impl<T: Record, C> DerefMut for ClientObjects<T, C> {
    fn deref_mut(&mut self) -> &mut View<T> {
        &mut self.view
    }
}
