//! The server's side of prediction: who drives which record, stepping them, and reporting the results.

use super::report::Reporter;
use super::{ByInput, Predict, advance};
use crate::motion::{Input, PlayerInputs};
use crate::options::{Keys, RecordKeys, Rewind};
use crate::shrink::Shrink;
use crate::{Config, Entry, Error, Fate, Owner, Pipe, Reason, Receipt, Tick, Way};
use crate::{Server, ServerEntry, ServerParts, ServerPipe, ServerSet};
use foldhash::{HashMap, HashSet};
use lync_codec::ClientId;
use std::collections::{BTreeMap, VecDeque};

/// A key that is held against a bound fails in every tick, which must not fill the log.
const QUIET_SECONDS: u64 = 10;

/// The reports to one client.
struct Reports<T> {
    reporter: Reporter<T>,
    in_flight: VecDeque<(Receipt, Tick)>,
}

/// A record is driven by its owner. An owner can have several, and drives one of them.
pub struct Drivers<T, I> {
    inputs: PlayerInputs<I>,
    pipe: ServerPipe,
    driven: BTreeMap<Owner, i64>,
    /// The reverse of `driven`.
    drivers: HashMap<i64, Owner>,
    /// The records that were spawned for their present owner, and go when that client does.
    spawned: HashSet<(i64, Owner)>,
    /// The tick in which each record was added.
    pub(super) added_at: HashMap<i64, Tick>,
    reports: BTreeMap<ClientId, Reports<T>>,
    hz: u32,
    /// The first tick in which a step that is undone is logged again.
    quiet_until: Tick,
}

impl<T, I: lync_codec::Codec + Clone + Default + Send + 'static> Drivers<T, I> {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            inputs: PlayerInputs::new(config),
            pipe: Pipe::server(config),
            driven: BTreeMap::new(),
            drivers: HashMap::default(),
            spawned: HashSet::default(),
            added_at: HashMap::default(),
            reports: BTreeMap::new(),
            hz: config.tick_hz,
            quiet_until: Tick::ZERO,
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
    }

    /// Leaves a record with no driver.
    pub(super) fn stop(&mut self, id: i64) {
        if let Some(owner) = self.drivers.remove(&id) {
            self.driven.remove(&owner);
        }
    }

    /// Forgets what an owner had of a record that is gone, or is no longer its.
    pub(super) fn disown(&mut self, id: i64, before: Owner) {
        self.stop(id);
        self.spawned.remove(&(id, before));
    }
}

impl<T: Predict<W>, W: Default + Send + 'static, H: Rewind<T>> ServerSet<T, RecordKeys, ByInput<W>, H> {
    /// Adds a record under a [new id](Self::new_id), for a client or a player to own and drive, and returns the id.
    ///
    /// A client's record is removed when the client leaves, even if that is driving another by then, unless it has been
    /// [released](Self::release) or given away. A player's waits for the player to come back.
    pub fn spawn(&mut self, owner: impl Into<Owner>, record: T) -> Result<i64, Error> {
        let (owner, id) = (owner.into(), self.insert(record)?);
        if let Err(error) = self.control(owner, id) {
            self.remove(id)?;
            return Err(error);
        }
        self.control.spawned.insert((id, owner));
        Ok(id)
    }
}

impl<T: Predict<W>, W: Default + Send + 'static, K: Keys<T>, H: Rewind<T>> ServerSet<T, K, ByInput<W>, H> {
    /// Gives a record to a client or a player, which drives it in place of any other. That other goes back to the
    /// server, unless it was [spawned](Self::spawn) for this owner.
    ///
    /// Whoever was driving the record then drives nothing; [`control_if_free`](Self::control_if_free) leaves them be.
    /// The call fails as [`give`](Self::give) does.
    pub fn control(&mut self, owner: impl Into<Owner>, id: i64) -> Result<(), Error> {
        let owner = owner.into();
        self.record(id)?;
        let before = self.controlled_by(owner);
        let owns_it = self.records().owners.aliases(owner).any(|name| name == self.given_to(id));
        if !owns_it {
            self.give(id, owner)?;
        }
        if let Some(before) = before.filter(|&before| before != id) {
            self.control.stop(before);
            if !self.control.spawned.contains(&(before, self.given_to(before))) && !self.follows_an_owner(before) {
                self.transfer(before, Owner::Server);
            }
        }
        self.drive_if_idle(id);
        Ok(())
    }

    /// As [`control`](Self::control), unless someone else is driving the record. Returns whether the owner now does.
    pub fn control_if_free(&mut self, owner: impl Into<Owner>, id: i64) -> Result<bool, Error> {
        let owner = owner.into();
        if self.control.drivers.contains_key(&id) && self.controlled_by(owner) != Some(id) {
            return Ok(false);
        }
        self.control(owner, id).map(|()| true)
    }

    /// Leaves a client or a player with no record to drive. That record goes to the server, and the inputs still come.
    pub fn release(&mut self, owner: impl Into<Owner>) {
        if let Some(id) = self.controlled_by(owner) {
            self.control.stop(id);
            if !self.follows_an_owner(id) {
                self.transfer(id, Owner::Server);
            }
        }
    }

    /// The id of the record that a client or a player drives.
    pub fn controlled_by(&self, owner: impl Into<Owner>) -> Option<i64> {
        self.records().owners.aliases(owner.into()).find_map(|name| self.control.driven.get(&name).copied())
    }

    /// The client that drives a record.
    pub fn controller(&self, id: i64) -> Option<ClientId> {
        self.records().owners.client(*self.control.drivers.get(&id)?)
    }

    /// Steps each driven record with its player's input for this tick, and yields those inputs: exactly one for each
    /// client. The flush does it if the game has not, and a second call in a tick yields nothing. The iterator does not
    /// borrow the server.
    pub fn step(&mut self) -> impl Iterator<Item = Input<T::Input>> + use<T, W, K, H> {
        let inputs: Vec<_> = self.control.inputs.take().collect();
        for input in &inputs {
            if let Err(error) = self.step_one(input)
                && input.tick() >= self.control.quiet_until
            {
                self.control.quiet_until = input.tick() + QUIET_SECONDS * u64::from(self.control.hz);
                let (record, client) = (T::NAME, input.client());
                tracing::warn!(record, %client, %error, "a step was undone: keep the field within its codec in `step`");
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

    /// Has a record's owner drive it, unless that drives one already.
    pub(super) fn drive_if_idle(&mut self, id: i64) {
        let owner = self.given_to(id);
        if owner != Owner::Server && self.controlled_by(owner).is_none() {
            self.control.driven.insert(owner, id);
            self.control.drivers.insert(id, owner);
            self.note_jump(id);
        }
    }

    /// Keeps the record's driver from easing into its next state.
    pub(super) fn note_jump(&mut self, id: i64) {
        if let Some(reports) = self.controller(id).and_then(|client| self.control.reports.get_mut(&client)) {
            reports.reporter.jumps = reports.reporter.jumps.wrapping_add(1);
        }
    }

    /// Takes a record from a client that has left.
    pub(super) fn forget_leaver(&mut self, id: i64, server: &Server) {
        let owner = self.given_to(id);
        if !matches!(owner, Owner::Client(client) if !server.has_seat(client)) {
            return;
        }
        if self.control.spawned.contains(&(id, owner)) {
            self.remove(id).expect("a record that has an owner is there");
        } else if self.follows_an_owner(id) {
            self.control.stop(id);
        } else {
            self.transfer(id, Owner::Server);
        }
    }

    /// Tells each player the state of the record that it drives.
    pub(super) fn report(&mut self, server: &Server) {
        let mut all = std::mem::take(&mut self.control.reports);
        all.retain(|&client, _| server.is_connected(client));
        let drivers = self.control.driven.keys().filter_map(|&owner| self.records().owners.client(owner));
        for client in drivers.filter(|&client| server.is_connected(client)) {
            all.entry(client).or_insert_with(|| Reports { reporter: Reporter::new(), in_flight: VecDeque::new() });
        }
        for (client, fate) in self.control.pipe.fates() {
            let Some(Reports { in_flight, reporter }) = all.get_mut(&client) else { continue };
            let (Fate::Delivered(receipt) | Fate::Lost(receipt)) = fate;
            let sent = in_flight.iter().position(|(sent, _)| *sent == receipt).and_then(|at| in_flight.remove(at));
            if let (Fate::Delivered(_), Some((_, tick))) = (fate, sent) {
                reporter.acked = reporter.acked.max(tick);
            }
        }
        for (&client, reports) in &mut all {
            // A record that is hidden from its own player stays hidden.
            let seen = self.controlled_by(client).filter(|&id| self.is_seen_by(id, client));
            let subject = seen.and_then(|id| Some((self.target(id).ok()?, self.get(id)?)));
            let added_at = seen.map_or(Tick::ZERO, |id| self.control.added_at[&id]);
            if let Some(report) = reports.reporter.write(subject, added_at, server.tick()) {
                let receipt = self.control.pipe.send(client, Way::Tracked, &report).expect("a report is cut to fit");
                reports.in_flight.push_back((receipt, server.tick()));
            }
        }
        self.control.reports = all;
    }
}
