//! What a QUIC library's congestion controller learns of a path, and from that, what a flush is offered.
//!
//! The driver here and the relay of `lync-rooms` use different QUIC libraries. Each wraps its library's CUBIC, and has
//! it report to a [`PathGauge`].

use lync_runtime::SendLimit;
use parking_lot::Mutex;
use std::time::{Duration, Instant};

/// CUBIC's first window, of 32 packets. An acknowledgement waits for the peer's next tick, so even a fast link has
/// several flushes in flight.
pub const INITIAL_WINDOW: u64 = 32 * 1200;
/// A packet counts as lost only by its age, and not by how many have overtaken it, since radios reorder packets.
pub const PACKET_THRESHOLD: u32 = 1 << 16;
/// That age, in round trips.
pub const TIME_THRESHOLD: f32 = 1.5;
/// The most that one flush is offered, and so the most datagram bytes that can wait to be sent.
pub const MAX_OFFER: usize = 512 << 10;

/// The largest packet. QUIC starts one only while the congestion window has room for all of it.
const PACKET: usize = 1500;
/// A smaller congestion window counts as this one, which leaves room for the largest datagram once nothing is in
/// flight. QUIC then holds a second packet back until the first is acknowledged.
const MIN_WINDOW: usize = PACKET + 1800;
/// About what QUIC adds to the last packet of a flush. To full ones it adds a twentieth.
const HEADERS: usize = 64;
/// Less than this is not offered, since a sender with a backlog would fill the path with headers.
const MIN_OFFER: usize = 200;
/// A stream that is behind leaves one part in this many of a burst to datagrams.
const DATAGRAM_SHARE: usize = 4;

/// What a congestion controller is to do about lost packets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// Nothing: they are few, and no queue has built up.
    Random,
    /// Slow down.
    Congestion,
    /// Start again as on a new connection.
    Outage,
}

/// What a connection may send at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    /// The bytes that may be handed to QUIC, to leave at once.
    pub bytes: usize,
    /// The part of them that a stream which is behind leaves to datagrams.
    pub reserve: usize,
    /// Whether it grows with time alone.
    pub is_refilling: bool,
}

impl Allowance {
    /// What a flush is offered, while QUIC holds `queued` bytes that have not left, and the stream has a `backlog` of
    /// which `overdraft` was added beyond what was free.
    pub fn offer(self, queued: usize, backlog: usize, overdraft: usize) -> usize {
        let free = self.bytes.saturating_sub(queued);
        let offer = free.saturating_sub(backlog).max(free.min(self.reserve.saturating_sub(overdraft)));
        if offer < MIN_OFFER { 0 } else { offer }
    }
}

/// One path's [`SendLimit`], shared between its congestion controller and its connection.
#[derive(Debug)]
pub struct PathGauge(Mutex<State>);

#[derive(Debug)]
struct State {
    epoch: Instant,
    limit: SendLimit,
    /// The bytes in flight just after the last send.
    peak: usize,
}

impl State {
    fn time(&self, instant: Instant) -> Duration {
        instant.saturating_duration_since(self.epoch)
    }
}

impl PathGauge {
    /// A gauge for a path that is first used at `now`.
    pub fn new(now: Instant) -> Self {
        Self(Mutex::new(State { epoch: now, limit: SendLimit::default(), peak: 0 }))
    }

    /// Forgets the rate, for a path that may be a new one.
    pub fn restart(&self) {
        self.0.lock().limit.restart();
    }

    /// Whether the library's `smoothed` round trip is far too long for the path as it is now. An acknowledgement that
    /// waited through an outage leaves it so.
    pub fn is_outdated(&self, smoothed: Duration) -> bool {
        smoothed > Duration::from_millis(400)
            && self.0.lock().limit.latest_round_trip().is_some_and(|latest| smoothed > 4 * latest)
    }

    /// Notes packets that have left, and that the peer must acknowledge.
    pub fn on_sent(&self, now: Instant, bytes: usize) {
        let state = &mut *self.0.lock();
        state.limit.on_sent(state.time(now), bytes);
        state.peak = state.limit.in_flight();
    }

    /// Notes one packet of an acknowledgement. Returns whether the controller's `window` is in use, and so may grow.
    ///
    /// The libraries grow it only for a sender that runs into it, which one that keeps within its offers never does. So
    /// a window that is half used counts as used, as in RFC 7661. The packet's worth that offers leave free counts too,
    /// or a window of two packets could never be half used.
    pub fn on_acked(&self, sent: Instant, bytes: u64, window: u64) -> bool {
        let state = &mut *self.0.lock();
        state.limit.on_acked(state.time(sent), bytes as usize);
        2 * (state.peak + PACKET) as u64 >= window
    }

    /// Ends an acknowledgement, which left this many bytes in flight.
    pub fn on_acks_end(&self, now: Instant, in_flight: u64) {
        let state = &mut *self.0.lock();
        state.limit.on_acks_end(state.time(now), in_flight as usize);
    }

    /// Notes lost packets, or with no `bytes` a router's mark of congestion. They are `persistent` if nothing got
    /// through for several round trips.
    pub fn on_lost(&self, bytes: u64, persistent: bool) -> Loss {
        let limit = &mut self.0.lock().limit;
        let is_congested = limit.on_lost(bytes as usize) || bytes == 0;
        if persistent {
            limit.restart();
            Loss::Outage
        } else if is_congested {
            Loss::Congestion
        } else {
            Loss::Random
        }
    }

    /// The bytes that are sent, and neither acknowledged nor lost.
    pub fn in_flight(&self) -> usize {
        self.0.lock().limit.in_flight()
    }

    /// A congestion window that no sender which keeps within its offers reaches, and that holds back any other.
    pub fn ceiling(&self) -> u64 {
        let limit = &self.0.lock().limit;
        (limit.window() + limit.burst() + 2 * PACKET) as u64
    }

    /// When to ask a silent peer for an acknowledgement, if anything is in flight.
    pub fn next_probe(&self) -> Option<Instant> {
        let state = self.0.lock();
        state.limit.next_probe().map(|time| state.epoch + time)
    }

    /// What may be sent at `now`, within both the limit and the controller's `window`.
    pub fn allowance(&self, now: Instant, window: u64) -> Allowance {
        let state = self.0.lock();
        let (limit, now) = (&state.limit, state.time(now));
        let window = usize::try_from(window).unwrap_or(usize::MAX).max(MIN_WINDOW);
        let bytes = limit.available(now).min(window.saturating_sub(limit.in_flight() + PACKET));
        let bytes = (bytes - bytes / 20).saturating_sub(HEADERS).min(MAX_OFFER);
        let is_refilling = limit.is_refilling(now);
        // A drain shrinks the limit's window and not its burst. A stream that had to leave all of that window to
        // datagrams would send nothing, and so never get the acknowledgement that ends the drain.
        let reserve = limit.burst().min(limit.window()).min(window).min(MAX_OFFER) / DATAGRAM_SHARE;
        Allowance { bytes, reserve, is_refilling }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_congestion_window_has_room_for_the_largest_datagram() {
        let now = Instant::now();
        assert!(PathGauge::new(now).allowance(now, 2 * 1200).offer(0, 0, 0) >= PACKET);
    }

    #[test]
    fn a_drain_of_a_fast_path_leaves_a_stream_something_to_send() {
        let mut now = Instant::now();
        let gauge = PathGauge::new(now);
        // One short round trip, and then those of a peer that has become busy.
        for round_trip in [100, 100_000, 100_000].map(Duration::from_micros) {
            gauge.on_sent(now, 200_000);
            gauge.on_acked(now, 200_000, u64::MAX);
            now += round_trip;
            gauge.on_acks_end(now, 0);
            now += Duration::from_millis(5);
        }
        let allowance = gauge.allowance(now + Duration::from_secs(1), u64::MAX);
        assert!(allowance.bytes < 3000, "it should be draining: {allowance:?}");
        assert!(allowance.reserve < allowance.bytes, "{allowance:?}");
    }
}
