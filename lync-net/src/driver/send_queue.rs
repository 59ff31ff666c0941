//! What a connection has yet to send, and from that, how much more it can take.

use super::{
    congestion::Congestion,
    framing::{Framing, StreamError},
};
use crate::{
    gauge::Allowance,
    policy::{BACKLOG_FULL, MAX_BACKLOG},
};
use quinn_proto::Connection;
use std::{collections::VecDeque, sync::Arc, time::Instant};

const KEPT_CAPACITY: usize = 16 << 10;
/// A stream that is behind waits until it can fill most of a packet.
const MIN_PIECE: usize = 1000;
/// A packet that holds only an acknowledgement is smaller than this, however many gaps it tells of.
const MAX_LONE_ACK: usize = 400;

pub(super) struct SendQueue {
    pub(super) congestion: Arc<Congestion>,
    /// Stream bytes that QUIC has not taken yet.
    backlog: VecDeque<u8>,
    /// Whether some of the backlog had to wait when it was last offered.
    behind: bool,
    /// About how many bytes QUIC has taken and not sent.
    queued: usize,
    /// Stream bytes that were added while behind, and so came out of the datagrams' share. Sending pays it back at an
    /// eighth of the rate, so a sender that keeps within its offers always catches up.
    overdraft: usize,
}

impl SendQueue {
    pub(super) fn new(congestion: Arc<Congestion>) -> Self {
        Self { congestion, backlog: VecDeque::new(), behind: false, queued: 0, overdraft: 0 }
    }

    /// Takes what fits, and fails if that is not all.
    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<(), StreamError> {
        let taken = &bytes[..bytes.len().min(MAX_BACKLOG - self.backlog.len())];
        self.overdraft += if self.behind { taken.len() } else { 0 };
        self.backlog.extend(taken);
        if taken.len() < bytes.len() { Err(StreamError(BACKLOG_FULL)) } else { Ok(()) }
    }

    pub(super) fn discard_backlog(&mut self) {
        self.backlog = VecDeque::new();
    }

    /// Moves as much of the backlog into QUIC as may leave at `now`. While it is behind, it leaves room for datagrams
    /// if more of those `may_come`.
    pub(super) fn feed(
        &mut self,
        quic: &mut Connection,
        framing: &mut dyn Framing,
        now: Instant,
        may_come: bool,
    ) -> Result<(), StreamError> {
        if self.backlog.is_empty() {
            return Ok(());
        }
        let allowance = self.allowance(quic, now);
        let mut free = allowance.bytes.saturating_sub(self.queued);
        if free < self.backlog.len() {
            free = free.saturating_sub(if may_come && self.behind { allowance.reserve } else { 0 });
            if free < MIN_PIECE && self.congestion.gauge.in_flight() > 0 {
                free = 0;
            }
        }
        while let (piece @ [_, ..], _) = self.backlog.as_slices()
            && free > 0
            && let taken @ 1.. = framing.write(quic, &piece[..free.min(piece.len())])?
        {
            self.backlog.drain(..taken);
            free -= taken;
            self.queued += taken;
            self.overdraft = self.overdraft.saturating_sub(taken / 8);
        }
        self.behind = !self.backlog.is_empty();
        if !self.behind {
            self.overdraft = 0;
            self.backlog.shrink_to(KEPT_CAPACITY);
        }
        Ok(())
    }

    /// Notes bytes that were handed to QUIC past the backlog: a datagram, a ping or a goodbye.
    pub(super) fn on_queued(&mut self, bytes: usize) {
        self.queued += bytes;
    }

    /// Notes packets that have left. Lone acknowledgements are never acknowledged, and so are not in flight. A mistake
    /// about that is put right by the next acknowledgement.
    pub(super) fn on_sent(&mut self, now: Instant, bytes: usize) {
        if self.congestion.take_repairing() || self.queued > 0 || bytes > MAX_LONE_ACK {
            self.congestion.gauge.on_sent(now, bytes);
        }
        self.queued = self.queued.saturating_sub(bytes);
    }

    /// QUIC has nothing in flight and sent nothing, so whatever seems to be queued was dropped.
    pub(super) fn on_nothing_sent(&mut self) {
        if self.queued > 0 && self.congestion.gauge.in_flight() == 0 {
            self.queued = 0;
        }
    }

    pub(super) fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    pub(super) fn has_unsent(&self) -> bool {
        self.has_backlog() || self.queued > 0
    }

    /// What a flush is offered at `now`, and whether that grows with time alone.
    pub(super) fn offer(&self, quic: &Connection, now: Instant) -> (usize, bool) {
        let allowance = self.allowance(quic, now);
        (allowance.offer(self.queued, self.backlog.len(), self.overdraft), allowance.is_refilling)
    }

    fn allowance(&self, quic: &Connection, now: Instant) -> Allowance {
        self.congestion.gauge.allowance(now, quic.congestion_state().window())
    }
}
