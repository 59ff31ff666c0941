//! QUIC's CUBIC controller, which reports to the path's gauge.

use crate::gauge::{INITIAL_WINDOW, Loss, PathGauge};
use quinn_proto::{
    RttEstimator,
    congestion::{Controller, ControllerFactory, CubicConfig},
};
use std::{
    any::Any,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

/// What a connection shares with its controller, which `quinn-proto` keeps to itself.
pub(super) struct Congestion {
    pub(super) gauge: PathGauge,
    /// While it is set, the window holds nothing back.
    probing: AtomicBool,
    /// Packets have been lost since the last send, so the next one may repeat what they held.
    repairing: AtomicBool,
}

impl Congestion {
    pub(super) fn new(now: Instant) -> Arc<Self> {
        Arc::new(Self { gauge: PathGauge::new(now), probing: false.into(), repairing: false.into() })
    }

    pub(super) fn set_probing(&self, probing: bool) {
        self.probing.store(probing, Relaxed);
    }

    pub(super) fn take_repairing(&self) -> bool {
        self.repairing.load(Relaxed) && self.repairing.swap(false, Relaxed)
    }
}

pub(super) struct GaugedCubicFactory(pub(super) Arc<Congestion>);

impl ControllerFactory for GaugedCubicFactory {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        self.0.gauge.restart();
        Box::new(GaugedCubic { cubic: cubic(now, mtu), shared: self.0.clone(), mtu })
    }
}

fn cubic(now: Instant, mtu: u16) -> Box<dyn Controller> {
    let mut config = CubicConfig::default();
    config.initial_window(INITIAL_WINDOW);
    Arc::new(config).build(now, mtu)
}

/// It does not report what is sent, since `quinn-proto` does not tell it which packets hold only acknowledgements. The
/// connection's send queue does that.
struct GaugedCubic {
    cubic: Box<dyn Controller>,
    shared: Arc<Congestion>,
    mtu: u16,
}

impl Controller for GaugedCubic {
    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, _app_limited: bool, rtt: &RttEstimator) {
        let is_used = self.shared.gauge.on_acked(sent, bytes, self.cubic.window());
        self.cubic.on_ack(now, sent, bytes, !is_used, rtt);
    }

    fn on_end_acks(&mut self, now: Instant, in_flight: u64, _app_limited: bool, _largest_acked: Option<u64>) {
        self.shared.gauge.on_acks_end(now, in_flight);
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, persistent: bool, lost_bytes: u64) {
        self.shared.repairing.store(true, Relaxed);
        match self.shared.gauge.on_lost(lost_bytes, persistent) {
            Loss::Random => {}
            Loss::Congestion => self.cubic.on_congestion_event(now, sent, false, lost_bytes),
            Loss::Outage => self.cubic = cubic(now, self.mtu),
        }
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.mtu = mtu;
        self.cubic.on_mtu_update(mtu);
    }

    fn window(&self) -> u64 {
        if self.shared.probing.load(Relaxed) { u32::MAX.into() } else { self.cubic.window() }
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self { cubic: self.cubic.clone_box(), shared: self.shared.clone(), mtu: self.mtu })
    }

    fn initial_window(&self) -> u64 {
        INITIAL_WINDOW
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}
