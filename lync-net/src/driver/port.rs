//! The driver's only contact with the outside: packets in, packets out, and the time.

use super::socket::{Packet, Socket};
use quinn_proto::Transmit;
use std::{sync::Arc, time::Instant};

/// A UDP port and its clock: a real [`Socket`], or one of the simulator's in virtual time.
pub(super) trait Port: Send + Sync {
    fn now(&self) -> Instant;

    /// Hands over the packets that have come since the drain at `previous`, stopping soon after `limit`.
    fn drain(&self, previous: Instant, limit: usize, handle: &mut dyn FnMut(Packet));

    /// Says `false` if there is no room for it now.
    fn send(&self, transmit: &Transmit, bytes: &[u8]) -> bool;

    /// About how many small packets it holds between two drains.
    fn capacity(&self) -> usize;

    /// How many packets one send can hold.
    fn max_segments(&self) -> usize;

    fn may_fragment(&self) -> bool;

    /// The seed of QUIC's random choices, where a run must be repeatable.
    fn seed(&self) -> Option<[u8; 32]> {
        None
    }

    fn close(&self);
}

impl Port for Socket {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn drain(&self, previous: Instant, limit: usize, handle: &mut dyn FnMut(Packet)) {
        Socket::drain(self, previous, limit, handle);
    }

    fn send(&self, transmit: &Transmit, bytes: &[u8]) -> bool {
        Socket::send(self, transmit, bytes)
    }

    fn capacity(&self) -> usize {
        Socket::capacity(self)
    }

    fn max_segments(&self) -> usize {
        Socket::max_segments(self)
    }

    fn may_fragment(&self) -> bool {
        Socket::may_fragment(self)
    }

    fn close(&self) {
        Socket::close(self);
    }
}

/// A shard's way out: the buffer in which packets are built, and the one send that the kernel had no room for.
pub(super) struct PacketSender {
    pub(super) port: Arc<dyn Port>,
    pub(super) buffer: Vec<u8>,
    held: Option<(Transmit, Vec<u8>)>,
    /// Packets and bytes since the last report.
    sent: (u64, u64),
}

impl PacketSender {
    pub(super) fn new(port: Arc<dyn Port>) -> Self {
        Self { port, buffer: Vec::new(), held: None, sent: (0, 0) }
    }

    /// Sends what `buffer` holds, and empties it.
    pub(super) fn send(&mut self, transmit: Transmit) {
        self.sent.0 += transmit.segment_size.map_or(1, |size| transmit.size.div_ceil(size)) as u64;
        self.sent.1 += transmit.size as u64;
        if !self.port.send(&transmit, &self.buffer) && self.held.is_none() {
            self.held = Some((transmit, self.buffer.clone()));
        }
        self.buffer.clear();
    }

    /// Sends what `buffer` holds this many times, as far as there is room, and keeps it.
    pub(super) fn send_copies(&mut self, transmit: &Transmit, copies: usize) {
        for _ in 0..copies {
            if self.port.send(transmit, &self.buffer) {
                self.sent = (self.sent.0 + 1, self.sent.1 + transmit.size as u64);
            }
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.held.is_some()
    }

    pub(super) fn retry(&mut self) {
        self.held.take_if(|(transmit, bytes)| self.port.send(transmit, bytes));
    }

    pub(super) fn report(&mut self) {
        if let (packets @ 1.., bytes) = std::mem::take(&mut self.sent) {
            metrics::counter!("lync_net_packets_sent").increment(packets);
            metrics::counter!("lync_net_bytes_sent").increment(bytes);
        }
    }
}
