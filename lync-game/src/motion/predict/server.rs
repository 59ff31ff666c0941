//! The server's side of prediction: who drives which record, stepping them, and reporting the results.

use super::report::Reporter;
use super::{Predict, advance};
use crate::motion::{HoldsSet, Input, PlayerInputs, Rewound, SmoothSet};
use lync_codec::ClientId;
use lync_runtime::{Config, Entry, Error, Fate, Pipe, Receipt, Tick, Way};
use lync_runtime::{Server, ServerEntry, ServerParts, ServerPipe, ServerSet};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::{Deref, DerefMut};

/// A key that is held against a bound fails in every tick, which must not fill the log.
const QUIET_SECONDS: u64 = 10;

struct Driver<T> {
    id: Option<i64>,
    reporter: Reporter<T>,
    in_flight: VecDeque<(Receipt, Tick)>,
}

fn spawn_id(client: ClientId) -> i64 {
    client.raw() as i64
}

/// The server's half of [`Predicted`](super::Predicted). It dereferences to the set, and the game may write to any
/// record at any time: the player's prediction is corrected.
pub struct PredictedSet<T: Predict<W>, W = (), S = ServerSet<T>> {
    /// The server's copy of the world, which each step gets.
    pub world: W,
    set: SmoothSet<T, S>,
    inputs: PlayerInputs<T::Input>,
    reports: ServerPipe,
    drivers: BTreeMap<ClientId, Driver<T>>,
    driven: BTreeMap<i64, ClientId>,
    /// The records that go when their client does, whatever it is driving then.
    spawned: BTreeSet<i64>,
    hz: u32,
    /// The first tick in which a step that is undone is logged again.
    quiet_until: Tick,
}

impl<T: Predict<W>, W> PredictedSet<T, W> {
    /// Adds a record for a client to drive. It is removed when the client leaves, even if that is driving another by then,
    /// unless it has been [released](Self::release) or given to another client. Its id, which is returned, is the client's
    /// number. It fails as [`ServerSet::add`] does.
    pub fn spawn(&mut self, client: ClientId, record: T) -> Result<i64, Error> {
        let id = spawn_id(client);
        self.set.add(id, record)?;
        self.control(client, id)?;
        self.spawned.insert(id);
        Ok(id)
    }
}

impl<T: Predict<W>, W, S: HoldsSet<T>> PredictedSet<T, W, S> {
    pub(super) fn new(set: SmoothSet<T, S>, config: &Config) -> Self
    where
        W: Default,
    {
        let (inputs, reports, hz) = (PlayerInputs::new(config), Pipe::server(config), config.tick_hz);
        let (world, drivers, driven, spawned) = Default::default();
        Self { world, set, inputs, reports, drivers, driven, spawned, hz, quiet_until: Tick::ZERO }
    }

    /// Lets a client drive a record, in place of any other, and takes the record from whoever drove it. The record
    /// stays when the client leaves, unless it was spawned for it. It fails if the id is absent.
    pub fn control(&mut self, client: ClientId, id: i64) -> Result<(), Error> {
        if !self.set.as_set().contains(id) {
            return Err(Error::IdAbsent { record: T::NAME, id });
        }
        self.stop_driving(client);
        self.controller(id).inspect(|&other| _ = self.stop_driving(other));
        if id != spawn_id(client) {
            self.spawned.remove(&id);
        }
        self.driven.insert(id, client);
        let blank = || Driver { id: None, reporter: Reporter::new(), in_flight: VecDeque::new() };
        self.drivers.entry(client).or_insert_with(blank).id = Some(id);
        self.note_jump(id);
        Ok(())
    }

    /// Leaves a client with no record to drive. The record stays, and its inputs still come.
    pub fn release(&mut self, client: ClientId) {
        self.stop_driving(client).inspect(|id| _ = self.spawned.remove(id));
    }

    fn stop_driving(&mut self, client: ClientId) -> Option<i64> {
        self.drivers.get_mut(&client)?.id.take().inspect(|id| _ = self.driven.remove(id))
    }

    /// The id of the record that a client drives. Removing the record does not end that, so it can be added again.
    pub fn controlled_by(&self, client: ClientId) -> Option<i64> {
        self.drivers.get(&client)?.id
    }

    /// The client that drives a record.
    pub fn controller(&self, id: i64) -> Option<ClientId> {
        self.driven.get(&id).copied()
    }

    /// Steps each driven record with its player's input for this tick, and yields those inputs: exactly one for each
    /// client. The flush does it if the game has not, and a second call in a tick yields nothing. The iterator does not
    /// borrow the server.
    pub fn step(&mut self) -> impl Iterator<Item = Input<T::Input>> + use<T, W, S> {
        let inputs: Vec<_> = self.inputs.take().collect();
        for input in &inputs {
            if let Err(error) = self.step_one(input)
                && input.tick() >= self.quiet_until
            {
                self.quiet_until = input.tick() + QUIET_SECONDS * u64::from(self.hz);
                let (record, client) = (T::NAME, input.client());
                tracing::warn!(record, %client, %error, "a step was undone: keep the field within its codec in `step`");
            }
        }
        inputs.into_iter()
    }

    fn step_one(&mut self, input: &Input<T::Input>) -> Result<(), Error> {
        let Some((id, record)) = self.own(input.client()) else { return Ok(()) };
        let (next, jumped) = advance(record, input, &self.world, self.hz)?;
        self.set.as_set_mut().edit(id, |record| *record = next)?;
        if jumped { self.jump(id, |fields| fields) } else { Ok(()) }
    }

    /// As [`ServerSet::jump`]. The record's own player does not see it eased either.
    pub fn jump(&mut self, id: i64, fields: impl FnOnce(T::Patch) -> T::Patch) -> Result<(), Error> {
        self.set.as_set_mut().jump(id, fields).map(|()| self.note_jump(id))
    }

    /// The records as this input's player was drawing them: the others in the past, and its own as it is now.
    pub fn seen_by<I>(&self, input: &Input<I>) -> Rewound<'_, T> {
        self.set.seen_by(input).with_own(self.own(input.client()))
    }

    fn own(&self, client: ClientId) -> Option<(i64, &T)> {
        self.controlled_by(client).and_then(|id| Some((id, self.set.as_set().get(id)?)))
    }

    fn note_jump(&mut self, id: i64) {
        if let Some(driver) = self.driven.get(&id).and_then(|client| self.drivers.get_mut(client)) {
            driver.reporter.jumps = driver.reporter.jumps.wrapping_add(1);
        }
    }

    fn forget_leavers(&mut self, server: &Server) {
        for (client, driver) in self.drivers.extract_if(.., |&client, _| !server.is_connected(client)) {
            driver.id.and_then(|id| self.driven.remove(&id));
            if self.spawned.remove(&spawn_id(client)) {
                // The game may have removed it already.
                _ = self.set.as_set_mut().remove(spawn_id(client));
            }
        }
    }

    fn report(&mut self, server: &Server) {
        for (client, fate) in self.reports.fates() {
            let Some(Driver { in_flight, reporter, .. }) = self.drivers.get_mut(&client) else { continue };
            let (Fate::Delivered(receipt) | Fate::Lost(receipt)) = fate;
            let sent = in_flight.iter().position(|(sent, _)| *sent == receipt).and_then(|at| in_flight.remove(at));
            if let (Fate::Delivered(_), Some((_, tick))) = (fate, sent) {
                reporter.acked = reporter.acked.max(tick);
            }
        }
        let set = self.set.as_set();
        for (&client, driver) in &mut self.drivers {
            // A record that is hidden from its own player stays hidden.
            let seen = driver.id.filter(|&id| set.audience_of_record(id).is_ok_and(|to| server.reaches(to, client)));
            if let Some(report) = driver.reporter.write(seen.and_then(|id| Some((id, set.get(id)?))), server.tick()) {
                let receipt = self.reports.send(client, Way::Tracked, &report).expect("a report is cut to fit");
                driver.in_flight.push_back((receipt, server.tick()));
            }
        }
    }
}

impl<T: Predict<W>, W, S> Deref for PredictedSet<T, W, S> {
    type Target = SmoothSet<T, S>;

    fn deref(&self) -> &Self::Target {
        &self.set
    }
}

impl<T: Predict<W>, W, S> DerefMut for PredictedSet<T, W, S> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.set
    }
}

impl<T: Predict<W>, W: Send + 'static, S: HoldsSet<T>> ServerEntry for PredictedSet<T, W, S> {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        self.set.parts(parts);
        self.inputs.parts(parts);
        self.reports.parts(parts);
    }

    fn received(&mut self, server: &mut Server) {
        self.set.received(server);
        self.inputs.received(server);
        for (client, _) in self.reports.messages() {
            server.disconnect(client, lync_runtime::Reason::Protocol("only a server reports on a record".into()));
        }
    }

    fn flushing(&mut self, server: &mut Server) {
        drop(self.step());
        self.forget_leavers(server);
        self.set.flushing(server);
        self.report(server);
    }

    fn flushed(&mut self, server: &mut Server) {
        self.set.flushed(server);
        self.inputs.flushed(server);
    }
}
