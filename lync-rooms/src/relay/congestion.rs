//! CUBIC, which reports to the gauge of its path as the driver's in `lync-net` does.
//!
//! The way to a relay is TCP, which loses nothing, so CUBIC alone would fill its buffers. A host has one such way for
//! all its guests, and a transfer to one of them would then make every packet to every guest late.

use lync_net::gauge::{Allowance, INITIAL_WINDOW, Loss, PathGauge};
use noq_proto::RttEstimator;
use noq_proto::congestion::{Controller, ControllerFactory, CubicConfig};
use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

pub(super) struct GaugedCubicFactory;

impl ControllerFactory for GaugedCubicFactory {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        Box::new(GaugedCubic {
            cubic: cubic(now, mtu),
            gauge: Arc::new(PathGauge::new(now)),
            probing: Arc::default(),
            mtu,
        })
    }
}

fn cubic(now: Instant, mtu: u16) -> Box<dyn Controller> {
    let mut config = CubicConfig::default();
    config.initial_window(INITIAL_WINDOW);
    Arc::new(config).build(now, mtu)
}

/// A clone, which is what iroh hands out, shares the gauge with the controller in use.
#[derive(Debug)]
pub(super) struct GaugedCubic {
    cubic: Box<dyn Controller>,
    gauge: Arc<PathGauge>,
    /// While it is set, the window holds nothing back. The next packet clears it.
    probing: Arc<AtomicBool>,
    mtu: u16,
}

impl GaugedCubic {
    pub fn allowance(&self, now: Instant) -> Allowance {
        self.gauge.allowance(now, self.cubic.window())
    }

    /// Whether a probe must be sent at `now`. If so, the window lets the next packet out.
    pub fn start_probe(&self, now: Instant) -> bool {
        self.gauge.next_probe().is_some_and(|due| due <= now) && !self.probing.swap(true, Relaxed)
    }
}

impl Controller for GaugedCubic {
    fn on_packet_sent(&mut self, now: Instant, bytes: u16, _number: u64) {
        self.probing.store(false, Relaxed);
        self.gauge.on_sent(now, bytes.into());
    }

    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, number: u64, _app_limited: bool, rtt: &RttEstimator) {
        let is_used = self.gauge.on_acked(sent, bytes, self.cubic.window());
        self.cubic.on_ack(now, sent, bytes, number, !is_used, rtt);
    }

    fn on_end_acks(&mut self, now: Instant, in_flight: u64, _app_limited: bool, _largest_acked: Option<u64>) {
        self.gauge.on_acks_end(now, in_flight);
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, lasting: bool, ecn: bool, bytes: u64, number: u64) {
        match self.gauge.on_lost(bytes, lasting) {
            Loss::Random => {}
            Loss::Congestion => self.cubic.on_congestion_event(now, sent, false, ecn, bytes, number),
            Loss::Outage => self.cubic = cubic(now, self.mtu),
        }
    }

    fn on_spurious_congestion_event(&mut self) {
        self.cubic.on_spurious_congestion_event();
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.mtu = mtu;
        self.cubic.on_mtu_update(mtu);
    }

    /// The rest of a closed connection's stream is handed to QUIC all at once, so only the window can hold it back.
    fn window(&self) -> u64 {
        if self.probing.load(Relaxed) { u32::MAX.into() } else { self.cubic.window().min(self.gauge.ceiling()) }
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        let (gauge, probing) = (self.gauge.clone(), self.probing.clone());
        Box::new(Self { cubic: self.cubic.clone_box(), gauge, probing, mtu: self.mtu })
    }

    fn initial_window(&self) -> u64 {
        INITIAL_WINDOW
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}
