//! A server's [statistics](crate::stats): switching them on, and gathering them from its parts.

use super::Server;
use super::session::{JoinState, Session};
use crate::ids::Seat;
use crate::set::{Fanout, RecordStore};
use crate::sim::Link;
use crate::slab::Index;
use crate::stats::{
    ClientStats, EntryStats, FieldRanges, Holdings, Ledger, Possession, ShownRecord, Sight, Stats, StatsError,
};
use crate::{ServerEntry, ServerParts, Tick};
use lync_codec::{ClientId, Keying};
use std::time::Duration;

type Watcher = Box<dyn FnMut(&mut Probe) -> bool + Send>;

/// What a server keeps for its statistics, besides the [`Ledger`].
pub(super) struct Recorder {
    since: Tick,
    started: Duration,
    /// By section, the index of its entry.
    owners: Vec<usize>,
    /// By set.
    seen: Vec<FieldRanges>,
    watchers: Vec<Watcher>,
}

/// A server with its entries, whatever their types. [`Inspect`](crate::stats::Inspect) hands it out.
pub struct Probe<'a, 'b> {
    server: &'a mut Server,
    entries: &'a mut [&'b mut dyn ServerEntry],
}

impl<'a, 'b> Probe<'a, 'b> {
    pub(crate) fn new(server: &'a mut Server, entries: &'a mut [&'b mut dyn ServerEntry]) -> Self {
        Self { server, entries }
    }

    /// The server's calls that no entry owns.
    pub fn server(&self) -> &Server {
        self.server
    }

    /// As [`Inspect::keep_stats`](crate::stats::Inspect::keep_stats).
    pub fn keep_stats(&mut self) {
        let server = &mut *self.server;
        let (mut owners, mut pipe_owners, mut seen) = (Vec::new(), Vec::new(), Vec::new());
        for (index, entry) in self.entries.iter_mut().enumerate() {
            let (mut parts, name) = (ServerParts::default(), server.entries.get(index).copied().unwrap_or("entry"));
            entry.parts(&mut parts);
            pipe_owners.extend(parts.pipes.iter().map(|_| index));
            for (number, (fanout, store)) in (1..).zip(parts.sets) {
                let mut set =
                    FieldRanges::new(if number == 1 { name.into() } else { format!("{name}#{number}") }, store);
                fanout.start_tally();
                fanout.inspect().observe_all(store, &mut set);
                seen.push(set);
                owners.push(index);
            }
        }
        owners.extend(pipe_owners);
        let impairments = server.buffers.ledger.take().map(|ledger| ledger.impairments).unwrap_or_default();
        let mut ledger = Ledger::new(ServerParts::of(self.entries).sections(), impairments);
        for (seat, session) in server.sessions.iter() {
            ledger.open(seat, server.tick, session.peer.bytes_sent);
        }
        server.buffers.ledger = Some(Box::new(ledger));
        let watchers = server.recorder.take().map(|recorder| recorder.watchers).unwrap_or_default();
        server.recorder = Some(Box::new(Recorder { since: server.tick, started: server.now, owners, seen, watchers }));
    }

    pub(crate) fn add_watcher(&mut self, watcher: Watcher) {
        if self.server.recorder.is_none() {
            self.keep_stats();
        }
        self.server.recorder.as_mut().expect("it was just made").watchers.push(watcher);
    }

    pub(super) fn run_watchers(&mut self) {
        let Some(recorder) = &mut self.server.recorder else { return };
        let mut watchers = std::mem::take(&mut recorder.watchers);
        watchers.retain_mut(|watcher| watcher(self));
        self.server.recorder.as_mut().expect("nothing switches it off").watchers = watchers;
    }

    /// As [`Inspect::stats`](crate::stats::Inspect::stats).
    pub fn stats(&mut self) -> Result<Stats, StatsError> {
        let (server, count) = (&*self.server, self.entries.len());
        let (recorder, ledger) = server.recorder.as_ref().zip(server.buffers.ledger.as_ref()).ok_or(StatsError::Off)?;
        let parts = ServerParts::of(self.entries);
        let by_entry = |by_section: &[u64]| {
            let mut sums = vec![0; count];
            for (&entry, figure) in recorder.owners.iter().zip(by_section) {
                sums[entry] += figure;
            }
            sums
        };
        let time = |ticks: u64| Duration::from_secs(ticks) / server.config.tick_hz;

        let (mut bytes_sent, mut bits) = (ledger.bytes_to_departed, by_entry(&ledger.bits_of_departed));
        let mut clients = Vec::with_capacity(server.client_count());
        for (seat, session) in server.sessions.iter() {
            let (account, by_section) = ledger.of(seat);
            let (sent, entry_bits) = (session.peer.bytes_sent - account.sent_before, by_entry(by_section));
            bytes_sent += sent;
            for (sum, bits) in bits.iter_mut().zip(&entry_bits) {
                *sum += bits;
            }
            let (transport, connection) = (server.transports.get(session.transport), session.peer.connection);
            if session.join_state != JoinState::Joined {
                continue;
            }
            clients.push(ClientStats {
                client: session.client,
                player: session.player,
                address: transport.address(connection),
                bytes_sent: sent,
                bytes_received: account.received,
                entry_bits,
                flushes: server.tick.since(account.since),
                budget_bytes: account.budget_bytes,
                peak_budget_bytes: account.peak_budget_bytes.into(),
                flushes_behind: account.flushes_behind,
                waiting: time(session.wait(seat, &parts, server.tick - 1)),
                longest_wait: time(account.longest_wait.into()),
                round_trip: transport.round_trip(connection),
                datagrams_sent: account.datagrams,
                datagrams_lost: account.lost,
                impairment: ledger.impairments[seat.get()],
            });
        }
        clients.sort_unstable_by_key(|stats| stats.client);

        let message_bytes = by_entry(&ledger.message_bytes);
        let entries = (0..count).map(|index| {
            let name = server.entries.get(index).copied().unwrap_or("entry");
            let sets =
                recorder.seen.iter().zip(&parts.sets).zip(&recorder.owners).filter(|(_, owner)| **owner == index);
            let lines =
                server.handshakes.description().lines().iter().filter(|line| line.path.split('.').next() == Some(name));
            EntryStats {
                name,
                bits_sent: bits[index],
                bytes_received: message_bytes[index],
                sets: sets.map(|((seen, (fanout, _)), _)| seen.figures(fanout.inspect().field_bits())).collect(),
                lines: lines.cloned().collect(),
            }
        });
        Ok(Stats {
            since: recorder.since,
            until: server.tick,
            elapsed: server.now - recorder.started,
            budget: server.config.budget,
            bytes_sent,
            bytes_received: ledger.received,
            framing_bits: 8 * bytes_sent - bits.iter().sum::<u64>(),
            entries: entries.collect(),
            clients,
        })
    }

    /// As [`Inspect::holdings`](crate::stats::Inspect::holdings).
    pub fn holdings(&mut self, client: ClientId, set: &str, from: i64, limit: usize) -> Result<Holdings, StatsError> {
        let seat = self.seat(client)?;
        self.with_set(set, |_, fanout, store, seen| {
            let (mut held, mut coming, mut rows) = (0, 0, Vec::new());
            for (row, possession) in fanout.inspect().visible(seat) {
                if possession == Possession::Coming {
                    coming += 1;
                } else {
                    held += 1;
                    if store.id(row) >= from {
                        rows.push((store.id(row), row, possession));
                    }
                }
            }
            let next = (rows.len() > limit).then(|| rows.select_nth_unstable_by_key(limit, |&(id, ..)| id).1.0);
            rows.truncate(limit);
            rows.sort_unstable_by_key(|&(id, ..)| id);
            let shown = |(id, row, possession)| ShownRecord {
                id,
                possession,
                fields: seen.show(store, row, fanout.inspect().revealed(seat, row)),
            };
            let records = rows.into_iter().map(shown).collect();
            Ok(Holdings { in_set: fanout.inspect().record_count(), held, coming, records, next })
        })
    }

    /// As [`Inspect::sight`](crate::stats::Inspect::sight).
    pub fn sight(&mut self, client: ClientId, set: &str, id: i64) -> Result<Sight, StatsError> {
        let seat = self.seat(client)?;
        let on_hold = self.server.sessions[seat].held;
        self.with_set(set, |roster, fanout, store, seen| {
            let row = store.find_row(id).ok_or(StatsError::NoSuchRecord(id))?;
            let found = fanout.inspect().visible(seat).find(|&(visible, _)| visible == row);
            let possession = found.map_or(Possession::Hidden, |(_, possession)| possession);
            let record =
                ShownRecord { id, possession, fields: seen.show(store, row, fanout.inspect().revealed(seat, row)) };
            let key = match store.keying() {
                Keying::Public => None,
                Keying::Id => Some(id.to_string()),
                Keying::Field(field) => record.fields.get(field).cloned(),
            };
            Ok(Sight { record, rule: fanout.inspect().audience_of_row(row).rule(seat, roster), key, on_hold })
        })
    }

    /// Adds a link's latency, jitter and loss to a client's connection, in both directions and in place of what an
    /// earlier call added. `None` ends that. Each delay is rounded up to the server's next `receive` or `flush`.
    pub fn impair(&mut self, client: ClientId, link: Option<Link>) -> Result<(), StatsError> {
        let seat = self.seat(client)?;
        let Server { sessions, transports, buffers, .. } = &mut *self.server;
        let ledger = buffers.ledger.as_mut().ok_or(StatsError::Off)?;
        let added = link.unwrap_or(Link { mtu: usize::MAX, ..Link::default() });
        if !transports.impair(sessions[seat].transport, sessions[seat].peer.connection, added) {
            return Err(StatsError::NoClock(client));
        }
        ledger.impairments[seat.get()] = link;
        Ok(())
    }

    fn seat(&self, client: ClientId) -> Result<Seat, StatsError> {
        let roster = &self.server.roster;
        roster.seat(client).filter(|&seat| roster.has_joined(seat)).ok_or(StatsError::NoSuchClient(client))
    }

    fn with_set<R>(
        &mut self,
        name: &str,
        look: impl FnOnce(&super::Roster, &Fanout, &dyn RecordStore, &mut FieldRanges) -> Result<R, StatsError>,
    ) -> Result<R, StatsError> {
        let recorder = self.server.recorder.as_mut().ok_or(StatsError::Off)?;
        let mut sets = recorder.seen.iter_mut().zip(ServerParts::of(self.entries).sets);
        let found = sets.find(|(seen, _)| seen.name == name);
        let (seen, (fanout, store)) = found.ok_or_else(|| StatsError::NoSuchSet(name.into()))?;
        look(&self.server.roster, fanout, store, seen)
    }
}

impl Recorder {
    /// Takes in what the sets published and sent in the flush of `tick`.
    pub fn survey(&mut self, parts: &mut ServerParts, tick: Tick) {
        for ((fanout, store), seen) in parts.sets.iter_mut().zip(&mut self.seen) {
            fanout.settle_tally();
            fanout.inspect().observe_published(&**store, seen, tick);
        }
    }
}

impl Session {
    /// The ticks that the oldest unsent change will have waited at the flush after `last_flush`.
    pub(super) fn wait(&self, seat: Seat, parts: &ServerParts, last_flush: Tick) -> u64 {
        if !self.scheduler.is_busy() {
            return 0;
        }
        let newest = parts.sets.iter().filter_map(|(fanout, _)| fanout.inspect().oldest_unsent_newest(seat));
        (last_flush + 1).since(newest.fold(self.sent_through(last_flush) + 1, Tick::min))
    }
}
