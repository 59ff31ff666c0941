//! The server's side of prediction: stepping the records that players drive, and reporting the results.

use super::report::Reporter;
use super::{ByInput, Predict, advance};
use crate::motion::drivers::Drivers;
use crate::motion::{Input, PlayerInputs};
use crate::options::{Keys, Rewind};
use crate::rollback::{SentReports, UndoneSteps};
use crate::shrink::Shrink;
use crate::{Config, Entry, Error, Pipe, Reason, Tick, Way};
use crate::{Server, ServerEntry, ServerParts, ServerPipe, ServerSet};
use foldhash::HashMap;
use lync_codec::__private::Target;
use lync_codec::ClientId;
use std::collections::BTreeMap;

/// The reports to one client.
struct Reports<T> {
    reporter: Reporter<T>,
    sent: SentReports,
}

/// What the server keeps to step the records that players drive.
pub struct Stepping<T, I> {
    inputs: PlayerInputs<I>,
    pipe: ServerPipe,
    pub(super) drivers: Drivers,
    /// The tick in which each record was added.
    pub(super) added_at: HashMap<i64, Tick>,
    /// The tick of the last jump of each record that has had one.
    pub(super) jumped_at: HashMap<i64, Tick>,
    /// In a set of riders, each record's parent as of the last flush, and the flush in which that changed.
    pub(super) parents: HashMap<i64, (Option<Target>, Tick)>,
    reports: BTreeMap<ClientId, Reports<T>>,
    hz: u32,
    undone: UndoneSteps,
}

impl<T, I: lync_codec::Codec + Clone + Default + Send + 'static> Stepping<T, I> {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            inputs: PlayerInputs::new(config),
            pipe: Pipe::server(config),
            drivers: Drivers::default(),
            added_at: HashMap::default(),
            jumped_at: HashMap::default(),
            parents: HashMap::default(),
            reports: BTreeMap::new(),
            hz: config.tick_hz,
            undone: UndoneSteps::new(config),
        }
    }

    pub(super) fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        self.inputs.parts(parts);
        self.pipe.parts(parts);
    }

    pub(super) fn received(&mut self, server: &mut Server) {
        self.inputs.received(server);
        for (client, _) in self.pipe.messages() {
            server.disconnect(client, Reason::Protocol("only a server reports on a record".into()));
        }
    }

    pub(super) fn flushed(&mut self, server: &mut Server) {
        self.inputs.flushed(server);
        self.added_at.shrink(0);
        self.jumped_at.shrink(0);
        self.parents.shrink(0);
    }
}

impl<T: Predict<W>, W: Default + Send + 'static, K: Keys<T>, H: Rewind<T>> ServerSet<T, K, ByInput<W>, H> {
    /// Steps each driven record with its player's input for this tick, and yields those inputs: exactly one for each
    /// client. The flush does it if the game has not, and a second call in a tick yields nothing. The iterator does not
    /// borrow the server.
    pub fn step(&mut self) -> impl Iterator<Item = Input<T::Input>> + use<T, W, K, H> {
        let inputs: Vec<_> = self.control.inputs.take().collect();
        for input in &inputs {
            if let Err(error) = self.step_one(input) {
                self.control.undone.log(T::NAME, input.tick(), &error);
            }
        }
        inputs.into_iter()
    }

    fn step_one(&mut self, input: &Input<T::Input>) -> Result<(), Error> {
        let Some(id) = self.controlled_by(input.client()) else { return Ok(()) };
        let (next, jumped) = advance(self.record(id)?, input, &self.world, self.control.hz)?;
        self.edit(id, |record| *record = next)?;
        if jumped { self.jump(id, |fields| fields) } else { Ok(()) }
    }

    /// Keeps the record's driver from easing into its next state.
    pub(super) fn note_jump(&mut self, id: i64) {
        if let Some(reports) = self.controller(id).and_then(|client| self.control.reports.get_mut(&client)) {
            reports.reporter.jumps = reports.reporter.jumps.wrapping_add(1);
        }
    }

    fn follow_parents(&mut self, tick: Tick) {
        let mut parents = std::mem::take(&mut self.control.parents);
        for (&id, last) in &mut parents {
            let parent = self.get(id).and_then(T::ridden);
            if parent != last.0 {
                *last = (parent, tick);
            }
        }
        self.control.parents = parents;
    }

    /// Tells each player the state of the record that it drives.
    pub(super) fn report(&mut self, server: &Server) {
        self.follow_parents(server.tick());
        let mut all = std::mem::take(&mut self.control.reports);
        all.retain(|&client, _| server.is_connected(client));
        for (client, _) in self.driven().filter(|&(client, _)| server.is_connected(client)) {
            all.entry(client).or_insert_with(|| Reports { reporter: Reporter::new(), sent: SentReports::default() });
        }
        for (client, fate) in self.control.pipe.fates() {
            if let Some(reports) = all.get_mut(&client) {
                reports.sent.learn(fate);
            }
        }
        for (&client, reports) in &mut all {
            // A record that is hidden from its own player stays hidden.
            let seen = self.controlled_by(client).filter(|&id| self.is_seen_by(id, client));
            let subject = seen.and_then(|id| Some((self.target(id).ok()?, self.get(id)?)));
            let added_at = seen.map_or(Tick::ZERO, |id| self.control.added_at[&id]);
            let jumped_at = seen.and_then(|id| self.control.jumped_at.get(&id));
            reports.reporter.jumped_at = jumped_at.copied().unwrap_or_default();
            let parent = seen.and_then(|id| self.control.parents.get(&id));
            reports.reporter.reseated_at = parent.map_or(Tick::ZERO, |&(_, since)| since);
            if let Some(report) = reports.reporter.write(subject, added_at, server.tick(), reports.sent.acked()) {
                let receipt = self.control.pipe.send(client, Way::Tracked, &report).expect("a report is cut to fit");
                reports.sent.add(receipt, server.tick());
            }
        }
        self.control.reports = all;
    }
}
