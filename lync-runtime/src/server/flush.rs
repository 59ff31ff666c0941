//! A flush: each set publishes its changes once, then each client that has something coming is served.

use super::session::{Flush, Session};
use super::{Probe, Server, passengers, reveal};
use crate::invariant::{Checked, ensure};
use crate::schema::Hook;
use crate::slab::prefetch;
use crate::{ServerEntry, ServerParts};
use lync_codec::__private::SetNumber;

/// So few sessions stay in the processor's cache from one tick to the next.
const CACHED_SESSIONS: usize = 128;

impl Server {
    /// Numbers the sets of a new server, and gives its entries the groups and the counts that they share.
    pub(crate) fn adopt(&mut self, entries: &mut [&mut dyn ServerEntry]) {
        let mut parts = ServerParts::of(entries);
        for pipe in &mut parts.pipes {
            pipe.queues = self.queues.clone();
        }
        // Whether a reference is revealed depends on who views its target, which cannot be left for a later flush.
        if parts.sets.iter().all(|(fanout, _)| fanout.layout().references.is_empty()) {
            for (fanout, _) in &mut parts.sets {
                fanout.stage_joins();
            }
        }
        drop(parts);
        let groups = self.roster.groups();
        let mut sets = ServerParts::whole_sets(entries, Some(groups.clone()));
        let has_areas = groups.lock().untold_areas.is_some();
        for (number, set) in (0..).zip(&mut sets) {
            set.attach(SetNumber(number), groups, has_areas);
        }
        #[cfg(feature = "game")]
        crate::motion::attach::settle::introduce(&mut sets);
    }

    /// The phases of a flush.
    pub(crate) fn flush_from(&mut self, entries: &mut [&mut dyn ServerEntry]) {
        // Entries make their last writes and sends, which belong to this tick.
        for entry in entries.iter_mut() {
            entry.run(Hook::Flushing, self);
        }
        let mut parts = ServerParts::of(entries);
        // Only sets with owners, places or references depend on each other. A schema with none skips both phases for
        // that.
        let needs_settling = parts.needs_settling;
        if needs_settling {
            let is_awaited = parts.awaits_settling;
            drop(parts);
            self.settle(entries);
            if is_awaited {
                for entry in entries.iter_mut() {
                    entry.run(Hook::Settled, self);
                }
            }
            parts = ServerParts::of(entries);
        } else if self.roster.has_moves() {
            self.roster.take_moves();
        }
        // A message to the viewers of a record that this tick removed needs that record's key, which publishing frees.
        self.route_messages(&mut parts);
        self.publish(&mut parts);
        if needs_settling {
            drop(parts);
            self.reveal(entries);
            parts = ServerParts::of(entries);
            self.wake_viewers(&mut parts);
        }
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
            entry.run(Hook::Flushed, self);
        }
        if self.tick.0.is_multiple_of(crate::shrink::PERIOD) {
            for set in ServerParts::whole_sets(entries, None) {
                set.shrink();
            }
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
            self.missing_call.flushed(self.tick_period);
        }
        if !self.transports.has_clock() {
            self.now += self.tick_period;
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

    /// Makes every audience and owner final. Each can change another: a player who moves loses sight of an object,
    /// which passes to another player with all that follows it, and shows that player its surroundings.
    fn settle(&mut self, entries: &mut [&mut dyn ServerEntry]) {
        let mut sets = ServerParts::whole_sets(entries, None);
        #[cfg(feature = "game")]
        let mut rider_passes = crate::motion::attach::settle::RiderPasses::default();
        loop {
            #[cfg(feature = "game")]
            crate::motion::attach::settle::place_riders(&mut sets);
            passengers::carry_passengers(&mut sets);
            let moves = self.roster.take_moves();
            let mut has_changed = !moves.is_empty();
            for set in &mut sets {
                set.follow_clients(&moves);
            }
            has_changed |= self.relations.update(&mut sets);
            #[cfg(feature = "game")]
            if !has_changed {
                has_changed = crate::motion::attach::settle::show_riders(&mut sets, &self.roster, &mut rider_passes);
            }
            // An owner is judged only by audiences that are final, or it could lose what it is about to see.
            if !has_changed {
                for set in &mut sets {
                    has_changed |= set.review_owners(self);
                }
            }
            if !has_changed {
                break;
            }
        }
        for set in &mut sets {
            set.settled(self);
        }
    }

    fn publish(&mut self, parts: &mut ServerParts) {
        for (fanout, store) in &mut parts.sets {
            if self.closed {
                fanout.lift_limits();
            }
            fanout.publish(&mut **store, &self.roster, self.tick);
        }
        self.wake_viewers(parts);
    }

    fn reveal(&mut self, entries: &mut [&mut dyn ServerEntry]) {
        let mut sets = ServerParts::whole_sets(entries, None);
        reveal::reveal(&mut self.relations, &mut sets, &self.roster);
        for set in sets {
            set.published();
        }
    }

    #[inline]
    fn wake_viewers(&mut self, parts: &mut ServerParts) {
        for (set, (fanout, _)) in parts.sets.iter_mut().enumerate() {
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
        if self.active.is_empty() {
            return self.queues.restart([]);
        }
        self.buffers.sections = parts.sections();
        let period = self.tick_period;
        let Self { config, roster, tick, now, events, buffers, meter, .. } = self;
        let mut flush = Flush { config, roster, tick: *tick, now: *now, period, reads: events.reads, buffers, meter };
        let (mut failed, mut queued) = (Vec::new(), Vec::new());
        // In the order of seats, the tables of sessions and viewers are read from front to back.
        self.active.sort_unstable();
        if self.sessions.places() > CACHED_SESSIONS {
            prefetch(self.active.iter().filter_map(|&seat| self.sessions.get(seat)).map(Session::prefetch_word));
        }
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
            // The ledger is made afresh from the active sessions, so one stays active while any message waits.
            let waiting = session.peer.messages.unsent_or_unread(&flush.config.limits);
            if waiting > 0 {
                queued.push((session.client, waiting));
                session.active = true;
            }
            session.active
        });
        self.queues.restart(queued);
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
            let joined = session.join_state.is_in_game();
            ensure(joined == self.roster.has_joined(seat), "a session and the roster agree on who has joined")?;
            session.check(seat, parts)?;
            active += usize::from(session.active);
        }
        ensure(self.sessions.iter().count() == self.roster.len(), "every client has a session")?;
        let listed = || self.active.iter().filter_map(|&seat| self.sessions.get(seat));
        ensure(listed().all(|session| session.active) && listed().count() == active, "the active sessions are listed")
    }
}
