//! What a connection has yet to send, and from that, how much more it can take.

use super::{
    congestion::InFlight,
    framing::{Framing, StreamError},
    settings::MAX_ROOM,
};
use crate::policy::{self, BACKLOG_FULL, MAX_BACKLOG};
use quinn_proto::Connection;
use std::collections::VecDeque;

const KEPT_CAPACITY: usize = 16 << 10;
/// The stream leaves one part in this many of the congestion window to datagrams.
const DATAGRAM_SHARE: usize = 4;
/// What pacing always lets out at once.
const BURST: usize = 10 * 1200;

pub(super) struct SendQueue {
    in_flight: InFlight,
    /// Stream bytes that QUIC has not taken yet.
    backlog: VecDeque<u8>,
    /// Whether QUIC refused some of the backlog when it was last offered.
    behind: bool,
    /// About how many bytes QUIC has taken and not sent.
    queued: usize,
    /// Stream bytes that were added while behind, and so came out of the datagrams' share. Sending pays it back at an
    /// eighth of the rate, so a sender that keeps within its room always catches up.
    overdraft: usize,
}

impl SendQueue {
    pub(super) fn new(in_flight: InFlight) -> Self {
        Self { in_flight, backlog: VecDeque::new(), behind: false, queued: 0, overdraft: 0 }
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<(), StreamError> {
        if self.backlog.len() + bytes.len() > MAX_BACKLOG {
            self.backlog = VecDeque::new();
            return Err(StreamError(BACKLOG_FULL));
        }
        self.overdraft += if self.behind { bytes.len() } else { 0 };
        self.backlog.extend(bytes);
        Ok(())
    }

    /// Moves as much of the backlog into QUIC as the stream's share of the window allows.
    pub(super) fn feed(&mut self, quic: &mut Connection, framing: &mut dyn Framing) -> Result<(), StreamError> {
        if self.backlog.is_empty() {
            return Ok(());
        }
        let window = window(quic);
        quic.set_send_window((window - window / DATAGRAM_SHARE) as u64);
        while !self.backlog.is_empty()
            && let taken @ 1.. = framing.write(quic, self.backlog.as_slices().0)?
        {
            self.backlog.drain(..taken);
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

    pub(super) fn on_datagram_queued(&mut self, bytes: usize) {
        self.queued += bytes;
    }

    pub(super) fn on_sent(&mut self, bytes: usize) {
        self.queued = self.queued.saturating_sub(bytes);
    }

    /// QUIC has nothing in flight and sent nothing, so whatever seems to be queued was dropped.
    pub(super) fn on_nothing_sent(&mut self) {
        if self.in_flight.get() == 0 {
            self.queued = 0;
        }
    }

    pub(super) fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    pub(super) fn has_unsent(&self) -> bool {
        self.has_backlog() || self.queued > 0
    }

    pub(super) fn room(&self, quic: &Connection) -> usize {
        let window = window(quic);
        // QUIC starts a packet only while a full one would fit, and its headers take about a twentieth.
        let unused = window.saturating_sub(self.in_flight.get() as usize + usize::from(quic.current_mtu()));
        let paced = policy::paced(window, quic.rtt());
        let free = (unused - unused / 20).min(paced.clamp(BURST, MAX_ROOM)).saturating_sub(self.queued);
        let reserve = (window / DATAGRAM_SHARE).min(MAX_ROOM).saturating_sub(self.overdraft);
        free.saturating_sub(self.backlog.len()).max(free.min(reserve))
    }
}

fn window(quic: &Connection) -> usize {
    quic.congestion_state().window().try_into().unwrap_or(usize::MAX)
}
