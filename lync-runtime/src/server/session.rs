//! One client's connection, and its part of a flush.

use super::Roster;
use super::events::EventReads;
use super::meter::Meter;
use super::scheduler::SetScheduler;
use super::vouching::ReferenceHolds;
use super::watchdog::{Allowance, Watchdog};
use crate::ids::{PageNumber, Seat};
use crate::invariant::{Checked, ensure};
use crate::parts::Section;
use crate::set::AckState;
use crate::wire::{Buffers, Control, Message, Packer, Peer, Token, Waiting};
use crate::{Config, ConnectionId, Fate, PlayerId, Reason, SendCapacity, ServerParts, Tick, Transport, Way};
use lync_codec::ClientId;
use std::time::Duration;

/// The size of the frame that ends a catch-up, which comes after the state that fills the budget.
const SYNCED_BYTES: usize = 3;

/// How far a connection has come in joining.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum JoinState {
    AwaitingHello,
    AwaitingApproval,
    Joined,
    /// The client has gone, and is sent nothing more. The game hears of that once its last messages have been read.
    Leaving,
}

impl JoinState {
    /// Whether the game has been told that the client joined.
    pub fn is_in_game(self) -> bool {
        matches!(self, Self::Joined | Self::Leaving)
    }
}

/// How far a client has come in being sent all that it may see, after which it is told that it is synced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum CatchUp {
    /// The client joined when the game had called `events()` this many times. The catch-up waits until it has called
    /// that again, and so has had the chance to put the client in its audiences. For a game that has given up reading
    /// its events, it waits one more tick.
    Unannounced {
        reads: u64,
    },
    /// It starts at the next flush.
    Starting,
    /// It ends when all state through this tick is sent.
    Through(Tick),
    Done,
}

impl CatchUp {
    /// Starts again at the next flush, or as soon after it as the game has heard of the client.
    pub fn restart(&mut self) {
        if !matches!(self, Self::Unannounced { .. }) {
            *self = Self::Starting;
        }
    }
}

/// What every session's part of one flush has in common.
pub(super) struct Flush<'a> {
    pub config: &'a Config,
    pub roster: &'a Roster,
    pub tick: Tick,
    pub now: Duration,
    pub period: Duration,
    pub reads: EventReads,
    pub buffers: &'a mut Buffers,
    pub meter: &'a mut Meter,
}

pub(super) struct Session {
    pub client: ClientId,
    pub player: Option<PlayerId>,
    pub transport: usize,
    pub join_state: JoinState,
    pub peer: Peer,
    pub held: bool,
    pub catch_up: CatchUp,
    pub scheduler: SetScheduler,
    pub allowance: Allowance,
    /// Whether the session is in the server's list of active ones.
    pub active: bool,
    /// The oldest tick of which reliable state is unsent.
    oldest_unsent: Tick,
    reference_holds: ReferenceHolds,
    /// Whether state crowded messages out of the last flush, so that they come first in this one.
    messages_first: bool,
    /// Whether the last flush had an acknowledgement or the time, and no room for the next piece of state. This flush
    /// then keeps no room for those, since having them in every flush could keep that piece out for ever.
    state_first: bool,
    watchdog: Watchdog,
}

impl Session {
    pub fn new(client: ClientId, transport: usize, connection: ConnectionId, now: Duration, config: &Config) -> Self {
        Self {
            client,
            player: None,
            transport,
            join_state: JoinState::AwaitingHello,
            peer: Peer::new(connection),
            held: false,
            catch_up: CatchUp::Starting,
            scheduler: SetScheduler::default(),
            allowance: Allowance::new(now, config),
            active: false,
            oldest_unsent: Tick::NEVER,
            reference_holds: ReferenceHolds::default(),
            messages_first: false,
            state_first: false,
            watchdog: Watchdog::default(),
        }
    }

    #[inline]
    pub fn wake(&mut self, seat: Seat, active: &mut Vec<Seat>) {
        if !std::mem::replace(&mut self.active, true) {
            active.push(seat);
        }
    }

    /// The tick through which all reliable state has been sent.
    pub fn sent_through(&self, last_flush: Tick) -> Tick {
        last_flush.min(self.oldest_unshown() - 1)
    }

    /// The oldest tick of which reliable state is unsent, or waits on the client for some that is.
    #[inline]
    fn oldest_unshown(&self) -> Tick {
        self.reference_holds.oldest_unshown(self.oldest_unsent)
    }

    /// Reads a word from each cache line of the session that a flush uses.
    #[inline]
    pub fn prefetch_word(&self) -> u64 {
        let Peer { flight, state_sent, bytes_sent, .. } = &self.peer;
        let flags =
            u64::from(self.peer.has_unsent()) ^ u64::from(self.held) ^ u64::from(self.catch_up == CatchUp::Done);
        let others = u64::from(self.scheduler.is_busy()) ^ self.watchdog.prefetch_word() ^ self.peer.prefetch_word();
        flags ^ others ^ flight.resolved(self.oldest_unsent).0 ^ state_sent.0 ^ bytes_sent
    }

    fn ack_state(&self, seat: Seat, tick: Tick) -> AckState {
        AckState { seat, tick, resolved: self.peer.flight.resolved(tick), applied: self.peer.state_applied }
    }

    /// Sends this client its part of a flush. Returns whether the next flush must look at it again.
    #[inline(always)]
    pub fn flush(
        &mut self,
        seat: Seat,
        flush: &mut Flush,
        transport: &mut dyn Transport,
        parts: &mut ServerParts,
    ) -> Result<bool, Reason> {
        if self.join_state != JoinState::Joined {
            self.oldest_unsent = self.scheduler.end_flush(self.ack_state(seat, flush.tick), parts);
            return Ok(false);
        }
        let connection = self.peer.connection;
        if !self.peer.flight.is_empty() {
            let report = report_fate(self.client, seat, &mut self.scheduler, parts);
            let lost = self.peer.flight.settle(flush.now, flush.period, || transport.round_trip(connection), report);
            flush.meter.datagrams_lost += lost;
            flush.buffers.note(|ledger| ledger.account().lost += lost);
        }
        let mut blocked = false;
        if self.has_unsent(parts) {
            let capacity = transport.send_capacity(connection);
            if self.owes_state(parts) || !Packer::messages_alone(&mut self.peer, transport, flush.buffers, capacity) {
                let sent = self.write(seat, flush, transport, parts, capacity, flush.config.budget);
                blocked = sent == 0 && capacity.bytes < *Config::BUDGETS.start();
            } else if self.peer.flight.is_empty() {
                self.watchdog.note_idle(&mut self.peer);
                return Ok(false);
            }
        }
        if !self.watchdog.check(&mut self.peer, blocked, flush.tick, flush.now, flush.config) {
            return Err(Reason::TimedOut);
        }
        Ok(self.has_unsent(parts) || !self.peer.flight.is_empty())
    }

    #[inline]
    fn has_unsent(&self, parts: &ServerParts) -> bool {
        self.owes_state(parts) || self.peer.has_unsent()
    }

    #[inline]
    fn owes_state(&self, parts: &ServerParts) -> bool {
        self.scheduler.is_busy() || self.catch_up != CatchUp::Done || parts.timed
    }

    /// Sends all that is owed, on the stream and whatever the budget, since no later flush could repair a loss.
    pub fn drain(&mut self, seat: Seat, flush: &mut Flush, transport: &mut dyn Transport, parts: &mut ServerParts) {
        self.peer.flight.abandon(report_fate(self.client, seat, &mut self.scheduler, parts));
        let capacity = SendCapacity { bytes: *Config::BUDGETS.end(), datagram: 0 };
        while self.join_state == JoinState::Joined
            && self.write(seat, flush, transport, parts, capacity, capacity.bytes) > 0
        {}
    }

    /// Fills and sends this flush's packets. Returns their bytes.
    #[inline(never)]
    fn write(
        &mut self,
        seat: Seat,
        flush: &mut Flush,
        transport: &mut dyn Transport,
        parts: &mut ServerParts,
        capacity: SendCapacity,
        budget: usize,
    ) -> usize {
        let (acks, tick) = (self.ack_state(seat, flush.tick), flush.tick);
        // State is written first, so room for whatever must follow it is taken off its limit beforehand.
        let mut limit = budget.min(capacity.bytes);
        if self.messages_first {
            limit = limit
                .min(capacity.bytes.saturating_sub(self.peer.messages.claim(self.sent_through(tick), capacity.bytes)));
        }
        let holds_ack = self.state_first && std::mem::take(&mut self.peer.owes_ack);
        let ack_may_crowd = (self.peer.owes_ack || parts.timed) && limit >= *Config::BUDGETS.start();
        let mut is_held = self.held;
        if self.catch_up != CatchUp::Done {
            // This counts the records to come, so it precedes the sending of any.
            self.start_catch_up(seat, flush, parts);
            limit = limit.saturating_sub(SYNCED_BYTES);
            // A game that reads its events in every tick is about to hear of this client, and may then hold it or hide
            // something from it.
            is_held |= matches!(self.catch_up, CatchUp::Unannounced { .. }) && flush.reads.last == Some(tick);
        }

        // The packer starts with the control frames and any acknowledgement. One that was held back stays owed.
        let mut out = Packer::new(&mut self.peer, transport, flush.buffers, capacity, tick, flush.now);
        out.peer.owes_ack |= holds_ack;
        out.limit(if parts.timed && !self.state_first { limit.saturating_sub(Waiting::RESERVED_BYTES) } else { limit });
        let state_fits = is_held || self.scheduler.serve(self.client, acks, parts, &mut out);
        self.state_first = ack_may_crowd && !state_fits;
        let oldest_before = std::mem::replace(&mut self.oldest_unsent, self.scheduler.end_flush(acks, parts));
        if parts.needs_settling && self.scheduler.promise_named(seat, parts) {
            self.reference_holds.add(oldest_before, tick);
        }
        self.reference_holds.release(self.oldest_unsent);
        let oldest_unshown = self.reference_holds.oldest_unshown(self.oldest_unsent);
        out.end_state();

        // The time, `Synced` and reliable messages each vouch for state, so they follow the state frame.
        if parts.timed {
            out.limit(limit);
            out.time(&self.scheduler.waiting(seat, parts, is_held));
        }
        if matches!(self.catch_up, CatchUp::Through(target) if target < oldest_unshown) && !self.held {
            out.control(&Control::Synced);
            tracing::debug!(client = %self.client, %tick, "client has been sent its catch-up");
            self.catch_up = CatchUp::Done;
        }

        let (state_bytes, through) = (out.used(), tick.min(oldest_unshown - 1));
        out.note(|ledger| ledger.spend_budget(state_bytes));
        let had_first_turn = std::mem::take(&mut self.messages_first);
        if !out.peer.messages.is_empty() {
            // On a slow connection, state may be waiting for capacity to build up, which messages must not use up.
            let saves_capacity = !state_fits && !had_first_turn && capacity.bytes < *Config::BUDGETS.start();
            out.limit(if saves_capacity { 0 } else { capacity.bytes });
            let mut crowded = false;
            let note_dropped = |message: &Message| {
                crowded = true;
                if message.way == Way::Tracked {
                    parts.pipes[usize::from(message.pipe)].fates.push((self.client, Fate::Lost(message.receipt)));
                }
            };
            out.lossy_messages(|_| true, note_dropped);
            out.reliable_messages(through, |_| true);
            self.messages_first =
                state_bytes > capacity.bytes / 2 && (crowded || out.peer.messages.ready_bytes(through) > 0);
        }
        out.finish()
    }

    pub fn check(&self, seat: Seat, parts: &ServerParts) -> Checked {
        self.scheduler.check()?;
        let mut oldest = Tick::NEVER;
        for (set, (fanout, _)) in (0..).zip(&parts.sets) {
            if let Some(tick) = fanout.inspect().oldest_unsent_reliable(seat) {
                ensure(self.scheduler.is_waiting(set), "a set with unsent changes is scheduled")?;
                oldest = oldest.min(tick);
            }
        }
        ensure(self.oldest_unsent == oldest, "a session knows the oldest tick of which state is unsent")?;
        let has_work = self.scheduler.is_busy() || self.peer.has_unsent() || !self.peer.flight.is_empty();
        ensure(self.active || !has_work || self.join_state != JoinState::Joined, "a session with work to do is active")
    }

    fn start_catch_up(&mut self, seat: Seat, flush: &Flush, parts: &ServerParts) {
        match self.catch_up {
            CatchUp::Unannounced { reads } if reads == flush.reads.count => {
                if !flush.reads.are_regular(flush.tick, flush.config.tick_hz) {
                    self.catch_up = CatchUp::Starting;
                }
            }
            CatchUp::Unannounced { .. } | CatchUp::Starting => {
                self.peer.say(&Control::CatchUp(self.scheduler.records_owed(seat, parts, flush.roster)).to_bytes());
                self.catch_up = CatchUp::Through(flush.tick);
            }
            CatchUp::Through(_) | CatchUp::Done => {}
        }
    }
}

/// Tells the part that wrote something into a datagram what became of it.
fn report_fate(
    client: ClientId,
    seat: Seat,
    scheduler: &mut SetScheduler,
    parts: &mut ServerParts,
) -> impl FnMut(Token, Tick, bool) {
    move |token, tick, delivered| match token.section {
        Section::Set(set) if !delivered => {
            parts.sets[usize::from(set)].0.lost(seat, PageNumber(token.value), tick);
            scheduler.wake(set);
        }
        Section::Pipe(pipe) => parts.pipes[usize::from(pipe)].fates.push((client, Fate::new(token.value, delivered))),
        Section::Set(_) | Section::Time => {}
    }
}
