//! A flush: each set publishes its changes once, then each client that has something coming is served.

use super::session::{Flush, JoinState, Session};
use super::{Probe, Server};
use crate::invariant::{Checked, ensure};

use crate::slab::prefetch;
use crate::{ServerEntry, ServerParts};

impl Server {
    /// The phases of a flush.
    pub(crate) fn flush_from(&mut self, entries: &mut [&mut dyn ServerEntry]) {
        // Entries make their last writes and sends, which belong to this tick.
        for entry in entries.iter_mut() {
            entry.flushing(self);
        }
        let mut parts = ServerParts::of(entries);
        // A message to the viewers of a record that this tick removed needs that record's key, which publishing frees.
        self.route_messages(&mut parts);
        self.publish(&mut parts);
        // Every set has now seen the roster's changes, so the seats of those who left can be given out again.
        self.roster.settle();
        // All sets publish before any client is served, because they share its budget.
        self.serve(&mut parts);
        // Statistics count the copies that serving made.
        if let Some(recorder) = &mut self.recorder {
            recorder.survey(&mut parts, self.tick);
        }
        drop(parts);
        // Routing and serving can dismiss clients, whose goodbyes leave with the rest.
        self.say_goodbyes();
        self.transports.flush();
        // Entries read `published()` here: the game has not written again, and the tick is still the flushed one.
        for entry in entries.iter_mut() {
            entry.flushed(self);
        }
        self.advance_tick();
        // Watchers see the server as the game will.
        if self.recorder.is_some() {
            Probe::new(self, entries).run_watchers();
        }
    }

    fn advance_tick(&mut self) {
        self.tick = self.tick + 1;
        self.meter.flushed(self.config.tick_hz);
        if self.transports.len() > 0 {
            self.missing_call.flushed(self.config.tick_period());
        }
        if !self.transports.has_clock() {
            self.now += self.config.tick_period();
        }
    }

    pub(crate) fn shut_down_with(&mut self, entries: &mut [&mut dyn ServerEntry]) {
        self.closed = true;
        self.flush_from(entries);
        self.dismiss_all();
        for (.., mailbox) in &mut ServerParts::of(entries).mailboxes {
            mailbox.shut_down();
        }
    }

    fn publish(&mut self, parts: &mut ServerParts) {
        for (set, (fanout, store)) in parts.sets.iter_mut().enumerate() {
            if self.closed {
                fanout.lift_rates();
            }
            fanout.publish(&mut **store, &self.roster, self.tick);
            for seat in fanout.woken() {
                let session = &mut self.sessions[seat];
                session.scheduler.wake(set as u16);
                session.wake(seat, &mut self.active);
            }
        }
    }

    fn serve(&mut self, parts: &mut ServerParts) {
        if self.closed {
            for seat in self.roster.joined() {
                self.sessions[seat].wake(seat, &mut self.active);
            }
        }
        self.buffers.sections = parts.sections();
        let Self { config, tick, now, events, buffers, meter, .. } = self;
        let period = config.tick_period();
        let mut flush = Flush { config, tick: *tick, now: *now, period, polls: events.polls(), buffers, meter };
        let mut failed = Vec::new();
        // In the order of seats, the tables of sessions and viewers are read from front to back.
        self.active.sort_unstable();
        prefetch(self.active.iter().filter_map(|&seat| self.sessions.get(seat)).map(Session::prefetch_word));
        self.active.retain(|&seat| {
            // The client may have left. Its seat cannot be another's yet, since it was freed only earlier in this
            // flush.
            let Some(session) = self.sessions.get_mut(seat) else { return false };
            let transport = self.transports.get_mut(session.transport);
            let bytes_before = session.peer.bytes_sent;
            flush.buffers.note(|ledger| ledger.turn_to(seat));
            let outcome = session.flush(seat, &mut flush, transport, parts);
            if self.closed {
                session.drain(seat, &mut flush, transport, parts);
            }
            flush.meter.bytes_sent += session.peer.bytes_sent - bytes_before;
            if session.scheduler.is_busy() {
                flush.meter.deferrals += 1;
                flush.buffers.note(|ledger| ledger.fall_behind(session.wait(seat, parts, flush.tick)));
            }
            session.active = outcome.unwrap_or_else(|reason| {
                failed.push((seat, reason));
                false
            });
            session.active
        });
        for (seat, reason) in failed {
            self.dismiss(seat, reason);
        }
    }

    pub(crate) fn check_with(&mut self, entries: &mut [&mut dyn ServerEntry]) -> Result<(), String> {
        let parts = ServerParts::of(entries);
        for (fanout, store) in &parts.sets {
            fanout.check(&self.roster).map_err(|broken| format!("in a set of `{}`: {broken}", store.kind().0))?;
        }
        Ok(self.check_sessions(&parts)?)
    }

    fn check_sessions(&self, parts: &ServerParts) -> Checked {
        let mut active = 0;
        for (seat, session) in self.sessions.iter() {
            ensure(self.roster.seat(session.client) == Some(seat), "a session is in its client's seat")?;
            let joined = session.join_state == JoinState::Joined;
            ensure(joined == self.roster.has_joined(seat), "a session and the roster agree on who has joined")?;
            session.check(seat, parts)?;
            active += usize::from(session.active);
        }
        ensure(self.sessions.iter().count() == self.roster.len(), "every client has a session")?;
        let listed = || self.active.iter().filter_map(|&seat| self.sessions.get(seat));
        ensure(listed().all(|session| session.active) && listed().count() == active, "the active sessions are listed")
    }
}
