//! CUBIC, under a ceiling that keeps queues short.
//!
//! The way to a relay is TCP, which loses nothing, so CUBIC alone would fill its buffers. A host has one such way for
//! all its guests, and a transfer to one of them would then make every packet to every guest late.

use noq_proto::RttEstimator;
use noq_proto::congestion::{Controller, ControllerFactory, CubicConfig};
use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Enough for the default budget, at a round trip of 130 ms.
const LEAST_CEILING: u64 = 32 << 10;
/// The wait in queues that is put up with, beside half of the shortest round trip.
const QUEUEING: Duration = Duration::from_millis(30);

pub(super) struct ShortQueues;

impl ControllerFactory for ShortQueues {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        let cubic = Arc::new(CubicConfig::default()).build(now, mtu);
        Box::new(Capped { cubic, ceiling: LEAST_CEILING, since: now, delivered: 0 })
    }
}

#[derive(Debug)]
struct Capped {
    cubic: Box<dyn Controller>,
    /// What the path lately delivered in the longest round trip that is put up with. With this much in flight, the
    /// round trip settles there; while it is shorter, the ceiling rises.
    ceiling: u64,
    since: Instant,
    delivered: u64,
}

impl Controller for Capped {
    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, number: u64, app_limited: bool, rtt: &RttEstimator) {
        // A window that is not in use must not grow, or a loss would no longer slow the sender.
        self.cubic.on_ack(now, sent, bytes, number, app_limited || self.cubic.window() > self.ceiling, rtt);
        self.delivered += bytes;
        let (elapsed, longest) = (now.saturating_duration_since(self.since), rtt.min() * 3 / 2 + QUEUEING);
        if elapsed >= longest {
            self.ceiling = LEAST_CEILING.max((self.delivered as f64 * longest.div_duration_f64(elapsed)) as u64);
            (self.since, self.delivered) = (now, 0);
        }
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, lasting: bool, ecn: bool, bytes: u64, number: u64) {
        self.cubic.on_congestion_event(now, sent, lasting, ecn, bytes, number);
    }

    fn on_spurious_congestion_event(&mut self) {
        self.cubic.on_spurious_congestion_event();
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.cubic.on_mtu_update(mtu);
    }

    fn window(&self) -> u64 {
        self.cubic.window().min(self.ceiling)
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self { cubic: self.cubic.clone_box(), ..*self })
    }

    fn initial_window(&self) -> u64 {
        self.cubic.initial_window()
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}
