//! Whether a connection may send several packets in one call to the kernel.
//!
//! Some drivers and tunnels accept such a segmented send and then drop it. Only the peer's acknowledgements can show
//! that, so each connection's first one is a trial. A failed trial is repeated later, as the loss may have been chance.

use crate::policy;
use quinn_proto::{Connection, Transmit};
use std::time::{Duration, Instant};

/// The pause after the first failed trial, and the longest. Each is four times the one before.
const PAUSE: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(256));

pub(super) struct Offload {
    state: OffloadState,
    next_pause: Duration,
}

enum OffloadState {
    /// The next segmented send, from this time on, begins a trial.
    Unproven(Instant),
    OnTrial {
        /// By then the first send has been acknowledged or declared lost.
        ends: Instant,
        /// What the count of lost packets reaches if the whole of that send is lost.
        lost_if_dropped: u64,
        acks_before: u64,
    },
    Proven,
}

impl Offload {
    pub(super) fn new(now: Instant) -> Self {
        Self { state: OffloadState::Unproven(now), next_pause: PAUSE.0 }
    }

    /// How many packets the next send may hold, of the `offered` that the socket can take.
    pub(super) fn max_segments(&mut self, offered: usize, quic: &Connection, now: Instant) -> usize {
        if let OffloadState::OnTrial { ends, lost_if_dropped, acks_before } = self.state {
            let stats = quic.stats();
            let is_unanswered = now >= ends && stats.frame_rx.acks == acks_before;
            if stats.path.lost_packets >= lost_if_dropped || is_unanswered {
                self.state = OffloadState::Unproven(now + self.next_pause);
                self.next_pause = (4 * self.next_pause).min(PAUSE.1);
            } else if now >= ends {
                self.state = OffloadState::Proven;
            }
        }
        match self.state {
            // QUIC forgets a handshake's packets without counting them as lost.
            OffloadState::Unproven(from) if now < from || quic.is_handshaking() => 1,
            _ => offered,
        }
    }

    pub(super) fn on_sent(&mut self, transmit: &Transmit, quic: &Connection, now: Instant) {
        if let (OffloadState::Unproven(_), Some(segment_size)) = (&self.state, transmit.segment_size) {
            let stats = quic.stats();
            self.state = OffloadState::OnTrial {
                ends: now + policy::patience(quic.rtt()),
                lost_if_dropped: stats.path.lost_packets + transmit.size.div_ceil(segment_size) as u64,
                acks_before: stats.frame_rx.acks,
            };
        }
    }
}
