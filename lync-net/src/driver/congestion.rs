//! QUIC's CUBIC controller, with a gauge on it.

use quinn_proto::{
    RttEstimator,
    congestion::{Controller, ControllerFactory, CubicConfig},
};
use std::{
    any::Any,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

/// 32 packets. An acknowledgement waits for the peer's next tick, so even a fast link has several flushes in flight.
const INITIAL_WINDOW: u64 = 32 * 1200;

/// A connection's bytes that are sent and not yet acknowledged, which `quinn-proto` tells only to its controller.
/// Between acknowledgements it errs on the high side.
#[derive(Clone, Default)]
pub(super) struct InFlight(Arc<AtomicU64>);

impl InFlight {
    pub(super) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    fn set(&self, bytes: u64) {
        self.0.store(bytes, Relaxed);
    }
}

impl ControllerFactory for InFlight {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        let mut cubic = CubicConfig::default();
        cubic.initial_window(INITIAL_WINDOW);
        self.set(0);
        Box::new(MeasuredCubic {
            cubic: Arc::new(cubic).build(now, mtu),
            in_flight: (*self).clone(),
            last_filled: None,
        })
    }
}

struct MeasuredCubic {
    cubic: Box<dyn Controller>,
    in_flight: InFlight,
    /// When half of the window was last in use.
    last_filled: Option<Instant>,
}

impl Controller for MeasuredCubic {
    fn on_sent(&mut self, now: Instant, bytes: u64, last_packet: u64) {
        self.in_flight.set(self.in_flight.get() + bytes);
        if 2 * self.in_flight.get() >= self.cubic.window() {
            self.last_filled = Some(now);
        }
        self.cubic.on_sent(now, bytes, last_packet);
    }

    /// `quinn-proto` grows the window only for a sender that runs into it, which one that keeps within its room never
    /// does. So a window that was half used counts as used, as in RFC 7661.
    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, _app_limited: bool, rtt: &RttEstimator) {
        self.cubic.on_ack(now, sent, bytes, self.last_filled.is_none_or(|filled| filled < sent), rtt);
    }

    fn on_end_acks(&mut self, now: Instant, in_flight: u64, app_limited: bool, largest_acked: Option<u64>) {
        self.in_flight.set(in_flight);
        self.cubic.on_end_acks(now, in_flight, app_limited, largest_acked);
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, persistent: bool, lost_bytes: u64) {
        self.in_flight.set(self.in_flight.get().saturating_sub(lost_bytes));
        self.cubic.on_congestion_event(now, sent, persistent, lost_bytes);
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.cubic.on_mtu_update(mtu);
    }

    fn window(&self) -> u64 {
        self.cubic.window()
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self { cubic: self.cubic.clone_box(), in_flight: self.in_flight.clone(), ..*self })
    }

    fn initial_window(&self) -> u64 {
        self.cubic.initial_window()
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}
