//! A flush: each set publishes its changes once, then each client that has something coming is served.

use super::Server;
use super::session::{Flush, Session};
use crate::slab::prefetch;
use crate::{ServerEntry, ServerParts};

impl Server {
    pub(crate) fn flush_from(&mut self, entries: &mut [&mut dyn ServerEntry]) {
        entries.iter_mut().for_each(|entry| entry.flushing(self));
        let mut parts = ServerParts::of(entries);
        self.post(&mut parts);
        self.publish(&mut parts);
        self.serve(&mut parts);
        if let Some(recorder) = &mut self.recorder {
            recorder.survey(&mut parts, self.tick);
        }
        drop(parts);
        self.say_goodbyes();
        self.transports.iter_mut().for_each(|port| port.attached.transport.flush());
        entries.iter_mut().for_each(|entry| entry.flushed(self));
        self.tick = self.tick + 1;
        self.meter.flushed(self.config.tick_hz);
        if !self.transports.iter().any(|port| port.attached.has_clock()) {
            self.now += self.config.tick_period();
        }
        if self.recorder.is_some() {
            self.run_watchers(entries);
        }
    }

    pub(crate) fn shut_down_with(&mut self, entries: &mut [&mut dyn ServerEntry]) {
        self.closed = true;
        self.flush_from(entries);
        self.dismiss_all();
        ServerParts::of(entries).mailboxes.iter_mut().for_each(|(.., mailbox)| mailbox.shut_down());
    }

    fn publish(&mut self, parts: &mut ServerParts) {
        for (set, (fanout, source)) in parts.sets.iter_mut().enumerate() {
            if self.closed {
                fanout.lift_rates();
            }
            fanout.publish(&mut **source, &self.roster, self.tick);
            for seat in fanout.woken() {
                let session = &mut self.sessions[seat];
                session.shares.wake(set as u16);
                session.wake(seat, &mut self.active);
            }
        }
        self.roster.settle();
    }

    fn serve(&mut self, parts: &mut ServerParts) {
        if self.closed {
            self.roster.joined().for_each(|seat| self.sessions[seat].wake(seat, &mut self.active));
        }
        self.buffers.sections = parts.sections();
        let Self { config, tick, now, polls, buffers, meter, .. } = self;
        let period = config.tick_period();
        let mut flush = Flush { config, tick: *tick, now: *now, period, polls: *polls, buffers, meter };
        let mut failed = Vec::new();
        // In this order the tables are read from front to back.
        self.active.sort_unstable();
        prefetch(self.active.iter().filter_map(|&seat| self.sessions.get(seat)).map(Session::scattered_words));
        self.active.retain(|&seat| {
            // A seat is not given out again before the flush after its client left, which drops it from this list.
            let Some(session) = self.sessions.get_mut(seat) else { return false };
            let transport = &mut *self.transports[session.transport].attached.transport;
            let bytes_before = session.peer.bytes_sent;
            flush.buffers.note(|ledger| ledger.turn_to(seat));
            let outcome = session.flush(seat, &mut flush, transport, parts);
            if self.closed {
                session.drain(seat, &mut flush, transport, parts);
            }
            flush.meter.bytes_sent += session.peer.bytes_sent - bytes_before;
            if session.shares.is_busy() {
                flush.meter.deferrals += 1;
                flush.buffers.note(|ledger| ledger.fall_behind(session.wait(seat, parts, flush.tick)));
            }
            session.active = outcome.unwrap_or_else(|reason| {
                failed.push((seat, reason));
                false
            });
            session.active
        });
        failed.into_iter().for_each(|(seat, reason)| self.dismiss(seat, reason));
    }
}
