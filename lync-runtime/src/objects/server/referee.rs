//! What clients ask for: checked, put to the game, and carried out. None of it is trusted.

use super::authority::{Pending, Tenure, TenureChange};
use super::playout::Playout;
use super::{Action, ObjectEvent, Request};
use crate::objects::wire::{self, BLOCK, Command, Header, Item, MAX_REQUESTS};
use crate::objects::{Area, Attempt, ByOwner, Call, Callee, Orphan, Place, Refusal, Terms, Verdict};
use crate::objects::{newest_fields, timed_fields};
use crate::options::{Keys, Rewind};
use crate::set::record_ids::of_clients;
use crate::slab::prefetch;
use crate::{Error, Reason, Server, ServerPipe, ServerSet};
use lync_codec::{BitReader, ClientId, Codec, Fields, Keying, Patch, Record, Source};

/// So many of a batch's commands are decoded before any is carried out, so that their objects are fetched together.
const READ_AHEAD: usize = 32;

/// A command, with the id of its object.
type Addressed<T, C> = (i64, Command<T, <T as Record>::Patch, C>);

impl<T: Record, C: Codec + Send + 'static, K: Keys<T>, H: Rewind<T>> ServerSet<T, K, ByOwner<C>, H> {
    /// Asks `rule` about each request that has arrived, in order, and carries out those that it allows. Call it after
    /// `receive`.
    ///
    /// Once a game has called this, requests wait for its next call. Until then each flush gives them the
    /// [usual](Verdict::Usual) verdict.
    pub fn referee(&mut self, rule: impl FnMut(Request<T, C>) -> Verdict) {
        self.control.refereeing.note_referee();
        self.judge(rule);
    }

    pub(in crate::objects) fn finish_refereeing(&mut self, server: &mut Server) {
        // Events give way only if the game has had a whole tick in which to read them.
        if !std::mem::take(&mut self.control.has_read_events) {
            self.control.events.trim();
        }
        if self.control.refereeing.falls_to_flush(server, T::NAME) {
            self.judge(|_| Verdict::Usual);
        }
        while let Some((client, reason)) = self.control.offenders.pop_first() {
            server.disconnect(client, reason);
        }
    }

    fn judge(&mut self, mut rule: impl FnMut(Request<T, C>) -> Verdict) {
        let tick = self.tick();
        self.control.clock.advance(tick, self.control.now);
        // The pipe is taken out, since its messages are read while the set changes.
        let mut pipe = std::mem::replace(&mut self.control.pipe, ServerPipe::new(self.control.limits));
        for (client, message) in pipe.messages() {
            self.judge_client(client, &mut rule, |judge| judge.batch(message.bytes, message.reliable));
        }
        self.control.pipe = pipe;
        for client in Vec::from_iter(self.control.playouts.keys().copied()) {
            // The flush ends the tenures of a client that has left, and its last writes count.
            let has_left = !self.groups().lock().has_joined(client);
            self.judge_client(client, &mut rule, |judge| judge.play(has_left));
        }
    }

    #[inline]
    fn judge_client<R>(
        &mut self,
        client: ClientId,
        rule: &mut R,
        work: impl FnOnce(&mut Judge<T, C, K, H, R>) -> Result<(), Reason>,
    ) {
        let playout = self.control.playouts.remove(&client).unwrap_or_default();
        if self.control.offenders.contains_key(&client) {
            return;
        }
        let mut judge = Judge { set: &mut *self, rule, client, playout };
        let (outcome, playout) = (work(&mut judge), judge.playout);
        if let Err(reason) = outcome {
            self.control.offenders.insert(client, reason);
        } else if !playout.is_empty() {
            self.control.playouts.insert(client, playout);
        }
    }
}

/// Judges what one client has sent.
pub(super) struct Judge<'a, T: Record, C: Codec + Send + 'static, K: Keys<T>, H: Rewind<T>, R> {
    pub set: &'a mut ServerSet<T, K, ByOwner<C>, H>,
    rule: &'a mut R,
    pub client: ClientId,
    pub playout: Playout<T, C>,
}

impl<T, C, K, H, R> Judge<'_, T, C, K, H, R>
where
    T: Record,
    C: Codec + Send + 'static,
    K: Keys<T>,
    H: Rewind<T>,
    R: FnMut(Request<T, C>) -> Verdict,
{
    fn batch(&mut self, bytes: &[u8], reliable: bool) -> Result<(), Reason> {
        let mut input = BitReader::new(bytes);
        let header = Header::decode(&mut input)?;
        let (mut id, mut time, mut requests, mut jumped) = (0_i64, 0_i64, 0, false);
        let mut commands = Vec::with_capacity(READ_AHEAD);
        while input.take_bool()? {
            let Item::<T, T::Patch, C> { step, mut command } = Item::decode(&mut input)?;
            id = id.wrapping_add(step);
            match &mut command {
                Command::Write { timing: Some(timing), jump: false, .. } => {
                    time = time.wrapping_add(timing.at);
                    timing.at = time;
                }
                Command::Write { jump, .. } => jumped |= *jump,
                _ if !reliable || requests == MAX_REQUESTS => return Err(broken("a batch has too many requests")),
                _ => requests += 1,
            }
            commands.push((id, command));
            if commands.len() == READ_AHEAD {
                self.take_in(header, &mut commands, reliable)?;
            }
        }
        self.take_in(header, &mut commands, reliable)?;
        if jumped {
            self.land(header.batch);
        }
        Ok(input.finish()?)
    }

    /// Takes some commands of one batch.
    fn take_in(&mut self, header: Header, commands: &mut Vec<Addressed<T, C>>, reliable: bool) -> Result<(), Reason> {
        let tenures = commands.iter().filter_map(|(id, _)| self.set.control.tenures.get(id));
        prefetch(tenures.map(|tenure| tenure.since ^ tenure.open_to(header).0));
        self.set.prefetch_records(commands.iter().map(|&(id, _)| id));
        let is_smooth = !timed_fields::<T>(self.set.is_interpolated).is_empty();
        for (id, command) in commands.drain(..) {
            if is_smooth {
                self.admit(header, id, command, reliable)?;
            } else {
                self.carry_out(header, id, command)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn carry_out(&mut self, header: Header, id: i64, command: Command<T, T::Patch, C>) -> Result<(), Reason> {
        let (attempt, outcome) = match command {
            Command::Write { patch, jump, .. } => (Attempt::Write, self.write(id, header, patch, Fields::ANY, jump)),
            Command::Spawn(record, terms) => {
                self.use_id(id)?;
                (Attempt::Spawn, self.spawn(id, record, &terms))
            }
            Command::Place(..) if !of_clients::is_level(id) => return Err(broken("an id is not one of the level's")),
            Command::Place(record, terms) => (Attempt::Place, self.place(id, record, &terms)),
            Command::Destroy => (Attempt::Destroy, self.destroy(id, header)),
            Command::Claim { heard_at } => (Attempt::Claim, self.claim(id, heard_at)),
            Command::HandOver(to) => (Attempt::HandOver, self.hand_over(id, header, to)),
            Command::Call { heard_at, to, call } => (Attempt::Call, self.call(id, heard_at, to, call)),
            Command::SetArea { area, is_in } => {
                let attempt = if is_in { Attempt::AddToArea } else { Attempt::RemoveFromArea };
                (attempt, self.set_area(id, header, area, is_in))
            }
        };
        self.report(id, attempt, outcome);
        Ok(())
    }

    #[inline]
    pub fn report(&mut self, id: i64, attempt: Attempt, outcome: Result<(), Refusal>) {
        if let Err(refusal) = outcome {
            self.set.control.pending.push(Pending::Refused(self.client, id, attempt, refusal));
        }
    }

    /// The client's tenure of an object, if the batch was made in it.
    #[inline]
    pub fn tenure(&mut self, id: i64, header: Header) -> Option<&mut Tenure<T>> {
        let tenure = self.set.control.tenures.get_mut(&id)?;
        (tenure.owner == self.client && header.heard >= tenure.since).then_some(tenure)
    }

    /// Puts an action on an object to the game. `new` is the object if it does not exist yet.
    #[inline]
    fn ask(&mut self, id: i64, new: Option<&T>, action: Action<T, C>) -> Result<Verdict, Refusal> {
        let objects = self.set.records();
        let record = new.or_else(|| objects.get(id)).ok_or(Refusal::OutOfSight)?;
        Ok((self.rule)(Request { client: self.client, id, record, action, objects }))
    }

    /// Writes those of a patch's fields that are `among` some. A write that is late or not the owner's is dropped in
    /// silence: its sender has a notice coming, or is cheating.
    #[inline]
    pub fn write(
        &mut self,
        id: i64,
        header: Header,
        patch: T::Patch,
        among: Fields,
        jump: bool,
    ) -> Result<(), Refusal> {
        let Some(tenure) = self.tenure(id, header) else { return Ok(()) };
        let fields = patch.fields() & among & tenure.open_to(header);
        tenure.written.mark(fields, header.batch);
        self.judge_write(id, patch, fields, jump)
    }

    #[inline]
    pub fn judge_write(&mut self, id: i64, mut patch: T::Patch, fields: Fields, jump: bool) -> Result<(), Refusal> {
        if fields.is_empty() {
            return Ok(());
        }
        if fields != patch.fields() {
            patch = only(patch, fields, self.set.record(id).map_err(invalid)?);
        }
        self.ask(id, None, Action::Write { patch: &patch, jump })?
            .decide(true)
            .and_then(|()| self.set.apply(id, patch, jump).map(drop).map_err(invalid))
            .inspect_err(|_| self.set.control.correct(id, fields, !(fields & newest_fields::<T>()).is_empty()))
    }

    /// Checks that an id is the next of the client's block, and tops that up.
    fn use_id(&mut self, id: i64) -> Result<(), Reason> {
        let account = self.set.control.account(self.client);
        if account.used == account.granted || of_clients::spawned(self.client, account.used) != Some(id) {
            return Err(broken("an id is not the next of those that were granted"));
        }
        account.used += 1;
        if account.granted - account.used == BLOCK / 2 {
            self.set.control.pending.push(Pending::Ids(self.client));
        }
        Ok(())
    }

    fn spawn(&mut self, id: i64, record: T, terms: &Terms) -> Result<(), Refusal> {
        let (client, quotas) = (self.client, self.set.control.quotas);
        if self.set.control.account(client).spawned >= quotas.per_client
            || self.set.control.spawned >= quotas.all_clients
        {
            return Err(Refusal::Quota);
        }
        self.check_place(&terms.place)?;
        let is_in_sight = self.set.would_see(client, id, &terms.place, &record);
        if !is_in_sight && !self.set.would_be_viewpoint(&terms.place) {
            return Err(Refusal::OutOfSight);
        }
        self.create(id, record, terms, Attempt::Spawn, is_in_sight)?;
        let authority = &mut self.set.control;
        authority.origin(id).spawner = Some(client);
        authority.account(client).spawned += 1;
        authority.spawned += 1;
        authority.begin_tenure(id, client, TenureChange::Spawned);
        self.set.announce_owner(id, Some(client));
        self.set.transfer(id, client.into());
        Ok(())
    }

    fn place(&mut self, id: i64, record: T, terms: &Terms) -> Result<(), Refusal> {
        if self.set.is_placed(id) {
            return Ok(());
        }
        if self.set.control.placed.len() >= self.set.control.quotas.level {
            return Err(Refusal::Quota);
        }
        self.check_place(&terms.place)?;
        // The id would be used up by an object that nobody could ever see.
        if self.set.would_be_nowhere(self.client, &terms.place, &record) {
            return Err(Refusal::OutOfSight);
        }
        self.create(id, record, terms, Attempt::Place, true)?;
        self.set.control.placed.insert(id);
        self.set.transfer(id, self.client.into());
        Ok(())
    }

    /// Asks the game about a new object, and stores it with no owner.
    fn create(
        &mut self,
        id: i64,
        mut record: T,
        terms: &Terms,
        attempt: Attempt,
        is_usual: bool,
    ) -> Result<(), Refusal> {
        for field in T::REFERENCES.iter() {
            record.set_target(field, None);
        }
        let (action, orphan) = match attempt {
            Attempt::Spawn => (Action::Spawn(terms), Orphan::Destroy),
            _ => (Action::Place(terms), Orphan::Pass),
        };
        let verdict = self.ask(id, Some(&record), action)?;
        // A client that could see from wherever it spawned could see the whole world.
        let is_blind = verdict == Verdict::Usual && self.set.would_be_viewpoint(&terms.place);
        if is_blind && !std::mem::replace(&mut self.set.control.has_warned_of_viewpoints, true) {
            tracing::warn!(
                of = T::NAME,
                "a client sees from what it spawns only if `referee` answers `Verdict::Allow`"
            );
        }
        verdict.decide(is_usual)?;
        self.set.create(id, record, terms, Some(self.client), orphan).map_err(invalid)?;
        if is_blind {
            self.set.make_blind(id);
        }
        self.set.control.raise(ObjectEvent::Spawned { id, by: self.client });
        Ok(())
    }

    fn is_in(&self, area: Area) -> bool {
        self.set.groups().lock().is_member(area.into(), self.client)
    }

    /// A client can put an object in no area that it is outside of, and cannot give it a routing key.
    fn check_place(&self, place: &Place) -> Result<(), Refusal> {
        match (K::KEYING, place) {
            (Some(Keying::Public), Place::Within(areas)) if !areas.iter().all(|&area| self.is_in(area)) => {
                Err(Refusal::OutOfSight)
            }
            (Some(Keying::Public), _) | (Some(_), Place::Usual) => Ok(()),
            _ => Err(Refusal::NotAllowed),
        }
    }

    fn check_owner(&mut self, id: i64, header: Header) -> Result<(), Refusal> {
        self.tenure(id, header).map(drop).ok_or(Refusal::NotOwner)
    }

    /// Checks that the client sees the object, and means this one and not an earlier one with its id.
    fn check_sight(&self, id: i64, heard_at: u64) -> Result<(), Refusal> {
        let origin = self.set.control.origins.get(&id).ok_or(Refusal::OutOfSight)?;
        let is_meant = heard_at >= origin.added_at.0 || origin.spawner == Some(self.client);
        if is_meant && self.set.is_seen_by(id, self.client) { Ok(()) } else { Err(Refusal::OutOfSight) }
    }

    fn check_can_change_hands(&self, id: i64) -> Result<(), Refusal> {
        if self.set.follows_an_owner(id) { Err(Refusal::NotAllowed) } else { Ok(()) }
    }

    fn destroy(&mut self, id: i64, header: Header) -> Result<(), Refusal> {
        self.check_owner(id, header)?;
        if of_clients::is_level(id) {
            return Err(Refusal::NotAllowed);
        }
        self.ask(id, None, Action::Destroy)?.decide(true)?;
        let record = self.set.remove(id).map_err(invalid)?;
        self.set.control.raise(ObjectEvent::Destroyed { id, record, owner: self.client });
        Ok(())
    }

    fn claim(&mut self, id: i64, heard_at: u64) -> Result<(), Refusal> {
        self.check_sight(id, heard_at)?;
        if self.set.owner(id) != Some(self.client) {
            self.check_can_change_hands(id)?;
            self.ask(id, None, Action::Claim)?.decide(false)?;
            self.set.pass(id, Some(self.client));
        }
        Ok(())
    }

    fn hand_over(&mut self, id: i64, header: Header, to: Option<ClientId>) -> Result<(), Refusal> {
        self.check_owner(id, header)?;
        let has_joined = |client| self.set.groups().lock().has_joined(client);
        if to.is_some_and(|to| !has_joined(to) || !self.set.is_seen_by(id, to)) {
            return Err(Refusal::OutOfSight);
        }
        if to != Some(self.client) {
            self.check_can_change_hands(id)?;
            self.ask(id, None, Action::HandOver(to))?.decide(true)?;
            self.set.pass(id, to);
        }
        Ok(())
    }

    fn set_area(&mut self, id: i64, header: Header, area: Area, is_in: bool) -> Result<(), Refusal> {
        self.check_owner(id, header)?;
        if K::KEYING != Some(Keying::Public) {
            return Err(Refusal::NotAllowed);
        }
        if is_in && self.set.areas(id).filter(|&other| other != area).count() >= Place::MAX_AREAS {
            return Err(Refusal::Quota);
        }
        let action = if is_in { Action::AddToArea(area) } else { Action::RemoveFromArea(area) };
        self.ask(id, None, action)?.decide(false)?;
        self.set.set_area(id, area, is_in).map_err(invalid)
    }

    fn call(&mut self, id: i64, heard_at: u64, to: Callee, call: C) -> Result<(), Refusal> {
        self.check_sight(id, heard_at)?;
        call.validate(self.client).map_err(|error| invalid(error.into()))?;
        let (on, authority) = (self.set.target(id).map_err(invalid)?, &mut self.set.control);
        let (limits, now, is_for_server) = (authority.limits, authority.now, authority.is_for_server(id, to));
        let size = wire::measure_call(&call, limits.message_bytes).map_err(invalid)?;
        // The bytes of a call for the server reach nobody else, but it takes a place among everyone's unread calls.
        let relayed = if is_for_server { 0 } else { size };
        // The client keeps to the rate by its own clock, but what it made during an outage arrives all at once.
        let (rate, delay) = (limits.bytes_per_second.into(), authority.timeout);
        if is_for_server && authority.calls.is_full()
            || !authority.account(self.client).calls.admits_delayed(relayed, now, rate, delay)
        {
            return Err(Refusal::Quota);
        }
        self.ask(id, None, Action::Call(to, &call))?.decide(true)?;
        let call = Call { id, from: Some(self.client), tick: self.set.tick(), call };
        self.set.control.dispatch(to, call, on, size);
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
