//! What clients ask for: checked, put to the game, and carried out. None of it is trusted.

use super::world::{Pending, Topic, World};
use super::{ObjectEvent, ServerObjects};
use crate::objects::split::{self, Records};
use crate::objects::stamps::Stamp;
use crate::objects::wire::{self, BLOCK, Header, Item, MAX_REQUESTS, Wish};
use crate::objects::{Attempt, Call, Callee, Orphan, Refusal, Terms, Verdict};
use lync_codec::{BitReader, ClientId, Codec, Fields, Patch, Record, Source};
use lync_runtime::{Error, Reason};

/// Something that a client asks for, which has passed all of Lync's own checks.
#[non_exhaustive]
pub struct Request<'a, T: Record, C = ()> {
    /// Who asks.
    pub client: ClientId,
    /// The object's id.
    pub id: i64,
    /// The object as it is now, or, in a spawn, as it would be.
    pub record: &'a T,
    /// What the client asks for.
    pub action: Action<'a, T, C>,
    /// All the objects of this kind and their owners, with every earlier request carried out.
    pub objects: &'a Records<T>,
}

/// What a [`Request`] asks for.
#[non_exhaustive]
pub enum Action<'a, T: Record, C = ()> {
    /// To spawn the object.
    Spawn(&'a Terms),
    /// To place it in the level, which nobody has done yet.
    Place(&'a Terms),
    /// Its owner writes the fields that are `Some` in the patch.
    #[non_exhaustive]
    Write {
        /// The new values.
        patch: &'a T::Patch,
        /// Whether it is marked as a jump.
        jump: bool,
    },
    /// Its owner destroys it.
    Destroy,
    /// A client that sees it wants to own it. This is the one action that is usually refused.
    Claim,
    /// Its owner hands it to a client that sees it, or with `None` to the server.
    HandOver(Option<ClientId>),
    /// A client that sees it makes a call on it.
    Call(Callee, &'a C),
}

impl<T: Record, C: Codec> ServerObjects<T, C> {
    /// Asks `rule` about each request that has arrived, in order, and carries out those that it allows. Call it after
    /// `receive`.
    ///
    /// Once a game has called this, requests wait for its next call. Until then each flush gives them the
    /// [usual](Verdict::Usual) verdict.
    pub fn referee(&mut self, rule: impl FnMut(Request<T, C>) -> Verdict) {
        self.duty.take();
        self.judge(rule);
    }

    pub(super) fn judge(&mut self, mut rule: impl FnMut(Request<T, C>) -> Verdict) {
        for (client, message) in self.pipe.messages() {
            if !self.world.offenders.contains_key(&client) {
                let mut hearing = Hearing { world: &mut self.world, rule: &mut rule, client };
                if let Err(reason) = hearing.batch(message.bytes, message.reliable) {
                    self.world.offenders.insert(client, reason);
                }
            }
        }
    }
}

/// One client's batch before the referee.
struct Hearing<'a, T: Record, C, R> {
    world: &'a mut World<T, C>,
    rule: &'a mut R,
    client: ClientId,
}

impl<T: Record, C: Codec, R: FnMut(Request<T, C>) -> Verdict> Hearing<'_, T, C, R> {
    fn batch(&mut self, bytes: &[u8], reliable: bool) -> Result<(), Reason> {
        let mut input = BitReader::new(bytes);
        let (header, mut id, mut requests, mut jumped) = (Header::decode(&mut input)?, 0_i64, 0, false);
        while input.take_bool()? {
            let Item::<T, T::Patch, C> { step, wish } = Item::decode(&mut input)?;
            id = id.wrapping_add(step);
            jumped |= matches!(wish, Wish::Write { jump: true, .. });
            let (attempt, outcome) = match wish {
                Wish::Write { patch, jump } => (Attempt::Write, self.write(id, header, patch, jump)),
                _ if !reliable || requests == MAX_REQUESTS => return Err(broken("a batch has too many requests")),
                Wish::Spawn(record, terms) => {
                    self.use_id(id)?;
                    (Attempt::Spawn, self.spawn(id, record, &terms))
                }
                Wish::Place(..) if !wire::is_level(id) => return Err(broken("an id is not one of the level's")),
                Wish::Place(record, terms) => (Attempt::Place, self.place(id, record, &terms)),
                Wish::Destroy => (Attempt::Destroy, self.destroy(id, header.heard)),
                Wish::Claim => (Attempt::Claim, self.claim(id)),
                Wish::HandOver(to) => (Attempt::HandOver, self.hand_over(id, header.heard, to)),
                Wish::Call(to, call) => (Attempt::Call, self.call(id, to, call)),
            };
            requests += usize::from(attempt != Attempt::Write);
            if let Err(refusal) = outcome {
                self.world.pending.push(Pending::Refused(self.client, id, attempt, refusal));
            }
        }
        self.world.pending.extend(jumped.then_some(Pending::Landed(self.client, header.batch)));
        Ok(input.finish()?)
    }

    /// Puts an action on an object to the game. `new` is the object if it does not exist yet.
    #[inline]
    fn ask(&mut self, id: i64, new: Option<&T>, action: Action<T, C>) -> Result<(), Refusal> {
        let (objects, usually_allowed) = (&*self.world.set, !matches!(action, Action::Claim));
        let record = new.or_else(|| objects.get(id)).ok_or(Refusal::OutOfSight)?;
        (self.rule)(Request { client: self.client, id, record, action, objects }).decide(usually_allowed)
    }

    /// A write that is late or not the owner's is dropped in silence: its sender has news coming, or is cheating.
    #[inline]
    fn write(&mut self, id: i64, header: Header, mut patch: T::Patch, jump: bool) -> Result<(), Refusal> {
        let Some(tenure) = self.world.tenures.get_mut(&id) else { return Ok(()) };
        if tenure.owner != self.client || header.heard < tenure.since {
            return Ok(());
        }
        let late =
            tenure.corrected.fields(|stamp| stamp > header.heard) | tenure.written.fields(|stamp| stamp > header.batch);
        let fields = patch.fields().without(late);
        if fields.is_empty() {
            return Ok(());
        }
        tenure.written.mark(fields, header.batch);
        if fields != patch.fields() {
            patch = only(patch, fields, self.world.set.record(id).map_err(invalid)?);
        }
        self.ask(id, None, Action::Write { patch: &patch, jump })
            .and_then(|()| self.world.set.write(id, patch, jump).map_err(invalid))
            .inspect_err(|_| self.world.correct(id, fields, !(fields & split::newest::<T>()).is_empty()))
    }

    /// Checks that an id is the next of the client's block, and tops that up.
    fn use_id(&mut self, id: i64) -> Result<(), Reason> {
        let peer = self.world.peer(self.client);
        if peer.used == peer.granted || wire::client_id(self.client, peer.used) != Some(id) {
            return Err(broken("an id is not the next of those that were granted"));
        }
        peer.used += 1;
        if peer.granted - peer.used == BLOCK / 2 {
            self.world.pending.push(Pending::Ids(self.client));
        }
        Ok(())
    }

    fn spawn(&mut self, id: i64, record: T, terms: &Terms) -> Result<(), Refusal> {
        let (client, quotas) = (self.client, self.world.quotas);
        if self.world.peer(client).spawned >= quotas.per_client || self.world.spawned >= quotas.all_clients {
            return Err(Refusal::Quota);
        }
        let set = &self.world.set;
        if !set.may_name(&terms.place, client) || !set.could_own_new(&terms.place, client, &record) {
            return Err(Refusal::OutOfSight);
        }
        self.ask(id, Some(&record), Action::Spawn(terms))?;
        self.world.create(id, record, terms, Some(client), Orphan::Destroy).map_err(invalid)?;
        self.world.origins.entry(id).and_modify(|origin| origin.1 = Some(client));
        self.world.peer(client).spawned += 1;
        self.world.spawned += 1;
        self.world.events.push(ObjectEvent::Spawned { id, by: client });
        self.world.transfer(id, Some(client), Topic::Spawned).map_err(invalid)
    }

    fn place(&mut self, id: i64, record: T, terms: &Terms) -> Result<(), Refusal> {
        let (client, world) = (self.client, &self.world);
        if world.placed.contains(&id) {
            return Ok(());
        }
        if world.placed.len() >= world.quotas.level {
            return Err(Refusal::Quota);
        }
        // The id would be used up by an object that nobody could ever see.
        if !world.set.may_name(&terms.place, client) || world.set.is_nowhere(&terms.place, client, &record) {
            return Err(Refusal::OutOfSight);
        }
        self.ask(id, Some(&record), Action::Place(terms))?;
        self.world.create(id, record, terms, Some(client), Orphan::Pass).map_err(invalid)?;
        self.world.events.push(ObjectEvent::Spawned { id, by: client });
        self.world.transfer(id, Some(client), Topic::Gained).map_err(invalid)
    }

    fn check_owner(&self, id: i64, heard: Stamp) -> Result<(), Refusal> {
        let tenure = self.world.tenures.get(&id).filter(|tenure| tenure.owner == self.client && heard >= tenure.since);
        tenure.map(drop).ok_or(Refusal::NotOwner)
    }

    fn check_sight(&self, id: i64) -> Result<(), Refusal> {
        if self.world.set.is_seen_by(id, self.client) { Ok(()) } else { Err(Refusal::OutOfSight) }
    }

    fn destroy(&mut self, id: i64, heard: Stamp) -> Result<(), Refusal> {
        self.check_owner(id, heard)?;
        if wire::is_level(id) {
            return Err(Refusal::NotAllowed);
        }
        self.ask(id, None, Action::Destroy)?;
        let record = self.world.destroy(id).map_err(invalid)?;
        self.world.events.push(ObjectEvent::Destroyed { id, record, owner: self.client });
        Ok(())
    }

    fn claim(&mut self, id: i64) -> Result<(), Refusal> {
        self.check_sight(id)?;
        if self.world.set.owner(id) != Some(self.client) {
            self.ask(id, None, Action::Claim)?;
            self.world.pass(id, Some(self.client));
        }
        Ok(())
    }

    fn hand_over(&mut self, id: i64, heard: Stamp, to: Option<ClientId>) -> Result<(), Refusal> {
        self.check_owner(id, heard)?;
        if to.is_some_and(|to| !self.world.peers.contains_key(&to) || !self.world.set.is_seen_by(id, to)) {
            return Err(Refusal::OutOfSight);
        }
        if to != Some(self.client) {
            self.ask(id, None, Action::HandOver(to))?;
            self.world.pass(id, to);
        }
        Ok(())
    }

    fn call(&mut self, id: i64, to: Callee, call: C) -> Result<(), Refusal> {
        self.check_sight(id)?;
        call.validate(self.client).map_err(|error| invalid(error.into()))?;
        let (limits, now, is_for_server) = (self.world.limits, self.world.now, self.world.is_for_server(id, to));
        let size = wire::measure_call(&call, limits.message_bytes).map_err(invalid)?;
        // The bytes of a call for the server reach nobody else, but it takes a place among everyone's unread calls.
        let relayed = if is_for_server { 0 } else { size };
        if is_for_server && self.world.calls.is_full()
            || !self.world.peer(self.client).calls.admits(relayed, now, limits.bytes_per_second.into())
        {
            return Err(Refusal::Quota);
        }
        self.ask(id, None, Action::Call(to, &call))?;
        self.world.dispatch(to, Call { id, from: Some(self.client), call }, size);
        Ok(())
    }
}

/// The part of `patch` that names `fields`.
#[cold]
fn only<T: Record>(patch: T::Patch, fields: Fields, record: &T) -> T::Patch {
    let mut draft = record.clone();
    patch.apply(&mut draft);
    Patch::of(&draft, fields)
}

fn invalid(error: Error) -> Refusal {
    Refusal::veto(error.to_string())
}

fn broken(rule: &str) -> Reason {
    Reason::Protocol(rule.into())
}
