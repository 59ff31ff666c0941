//! The calls that a view has only if it holds objects. [`sending`] sends them, and [`receive`] takes in the server's
//! notices.
//!
//! While the client owns an object, its own values are laid over the replicated ones. What the server writes to such an
//! object comes as a correction, so the two never have to be told apart.

mod outbox;
mod receive;
mod round;
mod sending;

use super::stamps::{Stamp, Stamps};
use super::timing::{Motion, OwnerTime};
use super::wire::{self, Calls, Command};
use super::{Area, Attempt, ByOwner, Call, Callee, Events, Refusal, Terms, timed_fields};
use crate::options::Draw;
use crate::relayed::Relayed;
use crate::set::record_ids::of_clients;
use crate::{Cause, ClientPipe, Entry, Error, Pipe, Sample, SampleKind, Tick, View};
use foldhash::HashMap;
use lync_codec::{BitWriter, ClientId, Codec, Fields, Patch, Record};
use outbox::Outbox;
use sending::Schedule;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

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
struct OwnedObject<T> {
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
    motion: Motion,
    /// The object, if the client has destroyed it and the server could still refuse.
    destroyed: Option<Box<T>>,
}

impl<T> OwnedObject<T> {
    fn new(confirmed: bool) -> Self {
        Self {
            confirmed,
            unsent: Fields::NONE,
            jump: false,
            jumped_in: 0,
            in_flight: Stamps::default(),
            losses: 0,
            motion: Motion::default(),
            destroyed: None,
        }
    }
}

/// A client's state for the objects of one kind.
pub struct Ownership<T, C> {
    pub(super) pipe: ClientPipe,
    outbox: Outbox,
    me: Option<ClientId>,
    tick: Tick,
    tick_hz: u32,
    /// The client's time in this frame.
    now: Duration,
    serials: Range<u32>,
    owned: BTreeMap<i64, OwnedObject<T>>,
    /// In an interpolated set, the own objects that were written, gained or lost in this frame, and in the last.
    changed: [BTreeSet<i64>; 2],
    /// By id, the ticks before which notices are about an earlier tenure, and calls are on an earlier object.
    outdated_notices: HashMap<i64, Tick>,
    outdated_calls: HashMap<i64, Tick>,
    schedule: Schedule,
    /// Its own calls, which it holds to the server's rate so that it can refuse them itself.
    call_rate: Relayed,
    /// Memory for comparing the bytes of a field before and after a write.
    scratch: [BitWriter; 2],
    events: Events<OwnerEvent>,
    /// Each with whether its object is known to have been removed.
    calls: Calls<C, bool>,
}

impl<T, C> Ownership<T, C> {
    pub(super) fn new() -> Self {
        Self {
            pipe: Pipe::client(),
            outbox: Outbox::default(),
            me: None,
            tick: Tick::ZERO,
            tick_hz: 1,
            now: Duration::ZERO,
            serials: 0..0,
            owned: BTreeMap::new(),
            changed: Default::default(),
            outdated_notices: HashMap::default(),
            outdated_calls: HashMap::default(),
            schedule: Schedule::default(),
            call_rate: Relayed::default(),
            scratch: Default::default(),
            events: Events::default(),
            calls: Calls::default(),
        }
    }

    /// Whether the client owns an object, or has destroyed it and awaits the server's word.
    pub(super) fn holds(&self, id: i64) -> bool {
        self.owned.contains_key(&id)
    }

    pub(super) fn held(&self) -> impl Iterator<Item = i64> {
        self.owned.keys().copied()
    }

    pub(super) fn changed_lately(&self) -> impl Iterator<Item = i64> {
        self.changed[0].union(&self.changed[1]).copied()
    }
}

impl<T: Record, C: Codec + Send + 'static, D: Draw<T>> View<T, ByOwner<C>, D> {
    /// Makes an object that this client owns and can use at once, and returns its id. The client has ids from the
    /// time that it is synced.
    pub fn spawn(&mut self, record: T) -> Result<i64, Error> {
        self.spawn_with(record, Terms::default())
    }

    /// As [`spawn`](Self::spawn), on other [`Terms`].
    pub fn spawn_with(&mut self, record: T, terms: impl Into<Terms>) -> Result<i64, Error> {
        let id = self.next_id().ok_or(Error::OutOfIds)?;
        check_no_references(&record)?;
        self.request(id, Command::Spawn(record.clone(), terms.into()))?;
        self.control.serials.start += 1;
        self.control.owned.insert(id, OwnedObject::new(false));
        self.begin_overlay(id);
        self.show(id, SampleKind::Added(record));
        Ok(id)
    }

    /// Whether the client has an id for one more object.
    pub fn can_spawn(&self) -> bool {
        self.next_id().is_some()
    }

    fn next_id(&self) -> Option<i64> {
        of_clients::spawned(self.control.me?, self.control.serials.clone().next()?)
    }

    /// Registers an object of the level under its fixed id, unless someone has before. Every client can do so for all
    /// that it loads. The object comes from the server like any other, and the first to place it owns it.
    pub fn place(&mut self, id: u32, record: T, terms: impl Into<Terms>) -> Result<(), Error> {
        check_no_references(&record)?;
        self.request(id.into(), Command::Place(record, terms.into()))
    }

    /// Changes the fields that `fields` names, of an object that this client owns.
    pub fn update(&mut self, id: i64, fields: impl FnOnce(T::Patch) -> T::Patch) -> Result<(), Error> {
        self.write(id, |record| fields(T::Patch::default()).apply(record), false)
    }

    /// As [`update`](Self::update), for a respawn or teleport: the fields travel reliably, as one change. It covers
    /// all that is written to the object before the next flush, so with no fields it makes a teleport of an `edit`.
    pub fn jump(&mut self, id: i64, fields: impl FnOnce(T::Patch) -> T::Patch) -> Result<(), Error> {
        self.write(id, |record| fields(T::Patch::default()).apply(record), true)
    }

    /// Lets `change` work on a copy of an object that this client owns, and keeps the copy if every field fits. Returns
    /// what `change` did.
    pub fn edit<R>(&mut self, id: i64, change: impl FnOnce(&mut T) -> R) -> Result<R, Error> {
        self.write(id, change, false)
    }

    fn write<R>(&mut self, id: i64, change: impl FnOnce(&mut T) -> R, jump: bool) -> Result<R, Error> {
        let record = self.own(id)?;
        let mut draft = record.clone();
        let result = change(&mut draft);
        let changed = Fields::all::<T>().filter(|field| !draft.same_field(record, field));
        refuse_references::<T>(changed)?;
        let patch = T::Patch::of(&draft, changed);
        self.measure_message(&patch)?;
        // The server need not hear of a change that is too small for its codec to show.
        let (record, [new, old]) = (self.replica.get(id).expect("the client owns it"), &mut self.control.scratch);
        let unsent = changed.filter(|field| encoded(&draft, field, new) != encoded(record, field, old));
        let Ownership { owned, now, tick_hz, .. } = &mut self.control;
        let (object, timed) = (owned.get_mut(&id).expect("the client owns it"), timed_fields::<T>(D::INTERPOLATES));
        if !(unsent & timed).is_empty() {
            object.motion.moved(OwnerTime::of(*now, *tick_hz), *tick_hz);
        } else if !(changed & timed).is_empty() {
            object.motion.crept();
        }
        object.unsent |= unsent;
        object.jump |= jump;
        let marks_earlier_writes = jump && !object.unsent.is_empty();
        if jump || !unsent.is_empty() {
            self.control.schedule_writes(id);
        }
        if marks_earlier_writes || !changed.is_empty() {
            self.show(id, SampleKind::Changed { patch, jump, rested_through: None });
        }
        Ok(result)
    }

    /// Destroys an object that this client owns, and returns it. Those of the level are the server's to destroy.
    pub fn destroy(&mut self, id: i64) -> Result<T, Error> {
        let record = self.own(id)?.clone();
        if of_clients::is_level(id) {
            return Err(Error::LevelObject(id));
        }
        self.request(id, Command::Destroy)?;
        self.control.owned.entry(id).and_modify(|object| object.destroyed = Some(Box::new(record.clone())));
        self.show(id, SampleKind::Removed(Cause::Removed));
        self.drawing.withdraw(id);
        Ok(record)
    }

    /// Asks to own an object. The answer is [`OwnerEvent::Gained`] or a refusal, unless the client owns it already.
    pub fn claim(&mut self, id: i64) -> Result<(), Error> {
        self.request(id, Command::Claim { heard_at: self.heard_at(id)? })
    }

    /// Asks that an object of this client's go to another, or with `None` to the server, with all that it has written
    /// so far. It is still the client's until [`OwnerEvent::Lost`].
    pub fn hand_over(&mut self, id: i64, to: impl Into<Option<ClientId>>) -> Result<(), Error> {
        self.own(id)?;
        self.request(id, Command::HandOver(to.into()))
    }

    /// Asks that an object of this client's be in one more area. It takes a referee to allow that.
    pub fn add_to_area(&mut self, id: i64, area: Area) -> Result<(), Error> {
        self.own(id)?;
        self.request(id, Command::SetArea { area, is_in: true })
    }

    /// Asks that an object of this client's leave an area. If the client then cannot see it, it is an orphan.
    pub fn remove_from_area(&mut self, id: i64, area: Area) -> Result<(), Error> {
        self.own(id)?;
        self.request(id, Command::SetArea { area, is_in: false })
    }

    /// Makes a call on any object that this client sees. The server gets it after the client's writes to that object.
    ///
    /// It fails if the client has no connection, or makes calls faster than the server's limits allow.
    pub fn call(&mut self, id: i64, to: Callee, call: C) -> Result<(), Error> {
        let (heard_at, limits) = (self.heard_at(id)?, self.control.pipe.limits);
        let size = wire::measure_call(&call, limits.message_bytes)?;
        let mut rate = self.control.call_rate;
        if !rate.admits(if to == Callee::Server { 0 } else { size }, self.control.now, limits.bytes_per_second.into()) {
            return Err(Error::TooFast { what: "calls" });
        }
        self.request(id, Command::Call { heard_at, to, call })?;
        self.control.call_rate = rate;
        Ok(())
    }

    /// Takes the calls since the last time. The object of one may since have been destroyed or gone out of sight, but
    /// if another has taken its id, the call is dropped.
    pub fn calls(&mut self) -> impl Iterator<Item = Call<C>> + use<T, C, D> {
        let calls = self.control.calls.take().filter(|(call, is_last)| self.is_for_holder(call, *is_last));
        Vec::from_iter(calls.map(|(call, _)| call)).into_iter()
    }

    /// As [`calls`](Self::calls), for those of `tick` or before; the others wait. With the tick of the view's render
    /// time, each is read when the drawing reaches it, and is for the object that is then drawn under its id.
    pub fn calls_through(&mut self, tick: Tick) -> impl Iterator<Item = Call<C>> + use<T, C, D> {
        // A later tick than the connection has come to is another server's, which the drawing will never reach.
        let (latest, mut calls) = (self.control.tick, Vec::new());
        while let Some((call, is_last)) = self.control.calls.pop_if(|(call, _)| call.tick <= tick || call.tick > latest)
        {
            if self.drawing.is_leaving(call.id) || self.is_for_holder(&call, is_last) {
                calls.push(call);
            }
        }
        calls.into_iter()
    }

    /// Whether no other object has taken the id of a call's. A call `is_last` if it came with its object's removal.
    fn is_for_holder(&self, call: &Call<C>, is_last: bool) -> bool {
        !self.replica.contains(call.id) || !is_last && self.replica.has_held_since(call.id, call.tick)
    }

    /// Takes the events since the last call. The iterator does not borrow the client.
    pub fn events(&mut self) -> impl Iterator<Item = OwnerEvent> + use<T, C, D> {
        self.control.events.take()
    }

    /// Whether this client owns an object, as far as it has heard.
    pub fn owns(&self, id: i64) -> bool {
        self.control.owned.get(&id).is_some_and(|object| object.destroyed.is_none())
    }

    /// The ids of the objects that this client owns, sorted.
    pub fn owned(&self) -> impl Iterator<Item = i64> {
        self.control.owned.iter().filter(|(_, object)| object.destroyed.is_none()).map(|(&id, _)| id)
    }

    /// The client that owns an object. `None` if the server does, or if the object is not in sight. It names this
    /// client exactly when it [`owns`](Self::owns) the object.
    pub fn owner(&self, id: i64) -> Option<ClientId> {
        let me = self.control.me;
        if self.owns(id) { me } else { self.replica.announced_owner(id).filter(|&owner| Some(owner) != me) }
    }

    fn seen(&self, id: i64) -> Result<&T, Error> {
        self.replica.get(id).ok_or(Error::IdAbsent { record: T::NAME, id })
    }

    /// The tick that tells an object from a later one with its id. It means nothing to the server of a later
    /// connection.
    fn heard_at(&self, id: i64) -> Result<u64, Error> {
        self.seen(id)?;
        self.control.me.ok_or(Error::Disconnected)?;
        Ok(self.replica.heard_of(id).unwrap_or(Tick::ZERO).0)
    }

    fn own(&self, id: i64) -> Result<&T, Error> {
        let record = self.seen(id)?;
        if self.owns(id) { Ok(record) } else { Err(Error::NotOwner { record: T::NAME, id }) }
    }

    fn show(&mut self, id: i64, kind: SampleKind<T>) {
        self.show_overlaid(Sample { id, tick: self.control.tick, kind });
        self.note_changed(id);
    }

    fn note_changed(&mut self, id: i64) {
        if D::INTERPOLATES {
            self.control.changed[0].insert(id);
        }
    }
}

/// As [`Record::field_bytes`], with no allocation.
fn encoded<'a>(record: &impl Record, field: usize, out: &'a mut BitWriter) -> Option<&'a [u8]> {
    out.clear();
    record.encode_field(field, out).ok().map(|()| out.finish())
}

fn check_no_references<T: Record>(record: &T) -> Result<(), Error> {
    refuse_references::<T>(T::REFERENCES.filter(|field| record.target(field).is_some()))
}

fn refuse_references<T: Record>(written: Fields) -> Result<(), Error> {
    match (written & T::REFERENCES).iter().next() {
        Some(field) => Err(Error::ServerWrites { record: T::NAME, field: T::FIELDS[field].name }),
        None => Ok(()),
    }
}
