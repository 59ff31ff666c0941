//! How much a connection is offered, so that the queue which Lync builds on its path stays short.
//!
//! A congestion controller such as CUBIC sends until packets are lost, which behind a deep buffer is seconds too late
//! for a game. So the transports keep their controller, and offer a flush no more than this limit allows as well.
//!
//! The limit keeps two estimates. The *base* is the round trip with none of our own bytes queued. The *rate* is what
//! acknowledgements have proved that the path carries. Sending is paced a little above the rate, and what is in flight
//! is kept to the rate times the base and [`TARGET`]. While round trips are shorter than that sum, each proves a higher
//! rate; once they have reached it, the rate stays. The fractions and margins here were chosen on the paths in
//! `tests/paths`.
//!
//! A long round trip does not tell whose queue it waited in: ours, another program's, or the acknowledgements'. To find
//! out, the limit *drains*: it holds back until too little is in flight to make a queue, takes the next round trip as
//! the base, and goes on at the rate at which the path delivered meanwhile. It drains at once when round trips are
//! [`LATE`], as when the bandwidth has dropped, and now and then while it holds the sender back.
//!
//! If the peer fills its direction too, each side's queue grows into the room that the other's drain makes. So a path
//! that has lately needed a drain counts as *crowded* while its round trips are well above the shortest, whatever the
//! base is. The rate is then held close to [what the path has sustained](super::sustained).

use super::sustained::{Progress, SustainedRate};
use smallvec::SmallVec;
use std::time::Duration;

/// A packet's worth of bytes.
const PACKET: f64 = 1200.0;
/// The rate that is assumed of a new path, in bytes a second: 256 kbit/s.
const FIRST_RATE: f64 = 32_000.0;
/// The queue that is aimed at, in seconds. It is just over a frame at 30 Hz, which an acknowledgement may wait for.
const TARGET: f64 = 0.04;
/// What may be in flight beyond that, since a sender with whole packets to send cannot use the last of its window.
const SPARE_WINDOW: f64 = PACKET / 2.0;
/// A queue of more seconds than this is drained. It is just over two frames at 30 Hz.
const LATE: f64 = 0.07;
/// How many seconds' worth may leave at once.
const BURST: f64 = 0.06;
/// How far above the rate the sender is paced, and until the path is saturated, how far the rate runs ahead of
/// what has been proved.
const GAIN: f64 = 1.25;
/// For how long after a drain of a queue a path can be crowded, and how many seconds above the shortest its round trips
/// then are.
const CROWDED_FOR: Duration = Duration::from_secs(10);
const CROWDED_DELAY: f64 = 0.055;
/// On a crowded path, how far the rate may be above the sustained one, and the pace above the rate.
const CROWDED_GAIN: f64 = 1.15;
/// However slow the path, this much may be in flight, and this much may leave at once: the largest datagram, with room
/// for headers and an acknowledgement.
const MIN_WINDOW: f64 = 2400.0;
const MIN_BURST: f64 = 1800.0;
/// What may leave at once until the path has been found to be slow. It takes 94 ms at 256 kbit/s.
const FIRST_BURST: f64 = 3000.0;
/// What may be in flight until then, so that a backlog moves beside the room that is kept for lossy messages.
const FIRST_WINDOW: f64 = 4000.0;
/// What may leave now and then while a drain holds all else back, so that inputs and acknowledgements keep coming.
const TRICKLE: usize = 300;
/// It then stops, since on a long path it could by itself keep too much in flight for the drain to end.
const TRICKLE_FOR: Duration = Duration::from_millis(300);
/// Round trips must be late for this long, since single ones are lengthened by jitter.
const LATE_FOR: Duration = Duration::from_millis(50);
/// A round trip that is this close to the base, in seconds, confirms it.
const CONFIRMS: f64 = 0.015;
/// How long a base that limits the sender may go unconfirmed, in seconds. It is three times as long once the queue has
/// been found to be our own.
const BASE_LIFE: f64 = 1.0;
/// A drain that shortens the round trip by this many seconds has removed a queue of ours.
const OWN_QUEUE: f64 = 0.02;
/// The most seconds by which one drain tries to lower the base. A path can have become longer for good.
const DEEPEST_DRAIN: f64 = 0.1;
/// What is kept of the rate after a drain that made no difference.
const FOREIGN_DISCOUNT: f64 = 0.72;
/// Packets that leave this close together are one burst.
const SAME_BURST: Duration = Duration::from_millis(2);
/// Losses up to this share are taken for a radio's and not for congestion, as long as round trips are not late.
const RANDOM_LOSS: f64 = 0.09;
/// About how many of the latest bytes that share is measured over.
const LOSS_MEMORY: f64 = 150.0 * PACKET;
/// A silence of this many seconds beyond the base is an outage.
const OUTAGE: f64 = 0.5;
/// How often a peer that has stopped acknowledging is asked again.
const PROBE_INTERVAL: Duration = Duration::from_millis(200);

/// Packets that left together, and how things stood then.
#[derive(Clone, Copy, Debug)]
struct Burst {
    at: Duration,
    /// The bytes that had been acknowledged before it left.
    delivered: u64,
    /// When the last of those left, or if none was in flight, when this burst did.
    sending_since: Duration,
    /// The bytes in flight once it had left.
    in_flight: usize,
}

#[derive(Clone, Copy, Debug)]
struct Drain {
    since: Duration,
    /// What may be in flight: no more than the path holds with no queue.
    window: f64,
    /// The rate and the usual round trip before it began.
    rate: f64,
    round_trip: f64,
}

/// Whether we fill the path. A drain that shortens the round trip shows that the queue was our own.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Saturation {
    Found,
    /// One drain has made no difference since. The peer's own queue may just have grown as ours shrank.
    Doubted,
    None,
}

/// The limit of one direction of one connection. Times are since any fixed moment.
///
/// Tell it only of packets that the peer must acknowledge.
#[derive(Clone, Debug)]
pub struct SendLimit {
    /// In bytes a second.
    rate: f64,
    /// In seconds: the base, and the shortest round trip ever. Both are infinite until one has been measured.
    base: f64,
    shortest: f64,
    in_flight: usize,
    delivered: u64,
    /// From the newest one with an acknowledged packet.
    bursts: SmallVec<[Burst; 3]>,
    /// When the newest acknowledged packet left, and how many bytes of its burst are acknowledged.
    newest_acked: (Duration, usize),
    has_sample: bool,
    /// The bytes that pacing allowed just after the last send, and the time of that send.
    credit: f64,
    last_sent: Duration,
    /// Since when bytes have been in flight and none has been acknowledged.
    waiting_since: Duration,
    late_since: Option<Duration>,
    confirmed_at: Duration,
    /// When the sender last came close to the limit.
    bound_at: Duration,
    drain: Option<Drain>,
    has_drained: bool,
    saturation: Saturation,
    sustained: SustainedRate,
    /// Until when the path can be crowded, and whether it is.
    wary_until: Duration,
    is_crowded: bool,
    /// In seconds: the latest round trip, and the mean of the last few.
    latest: f64,
    smoothed: f64,
    /// The share of recent bytes that were lost.
    loss: f64,
}

impl Default for SendLimit {
    fn default() -> Self {
        Self {
            rate: FIRST_RATE,
            base: f64::INFINITY,
            shortest: f64::INFINITY,
            in_flight: 0,
            delivered: 0,
            bursts: SmallVec::new(),
            newest_acked: (Duration::ZERO, 0),
            has_sample: false,
            credit: FIRST_BURST,
            last_sent: Duration::ZERO,
            waiting_since: Duration::ZERO,
            late_since: None,
            confirmed_at: Duration::ZERO,
            bound_at: Duration::ZERO,
            drain: None,
            has_drained: false,
            saturation: Saturation::None,
            sustained: SustainedRate::new(FIRST_RATE, Progress::default()),
            wary_until: Duration::ZERO,
            is_crowded: false,
            latest: f64::INFINITY,
            smoothed: 0.0,
            loss: 0.0,
        }
    }
}

impl SendLimit {
    /// The bytes that may leave at the time `now`.
    pub fn available(&self, now: Duration) -> usize {
        let trickle = if self.may_trickle(now) { TRICKLE } else { 0 };
        (self.credit_at(now) as usize).min(self.window().saturating_sub(self.in_flight).max(trickle))
    }

    /// Whether more may be available later even if nothing is acknowledged.
    pub fn is_refilling(&self, now: Duration) -> bool {
        self.drain.is_some() || self.credit_at(now) < self.burst() as f64
    }

    /// The most bytes that may be in flight.
    pub fn window(&self) -> usize {
        let usual = self.rate * (self.known_base() + TARGET) + SPARE_WINDOW;
        let window = self.drain.map_or(usual, |drain| drain.window);
        window.max(self.least_window()) as usize
    }

    /// The most bytes that may leave at once.
    pub fn burst(&self) -> usize {
        (self.rate * BURST).max(if self.has_drained { MIN_BURST } else { FIRST_BURST }) as usize
    }

    /// The latest round trip, with the time that the peer held its acknowledgement, once there has been one.
    pub fn latest_round_trip(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.latest).ok()
    }

    /// The bytes that are sent, and neither acknowledged nor lost.
    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    /// When to send a packet that asks for an acknowledgement, whatever the limit, if none comes before.
    ///
    /// QUIC doubles the wait between its own probes, so it would notice the end of an outage only after as long again.
    /// These slow down only in a silence of over twenty seconds.
    pub fn next_probe(&self) -> Option<Duration> {
        if self.in_flight == 0 {
            return None;
        }
        let first = self.waiting_since + Duration::from_micros((self.known_base() * 1e6) as u64) + PROBE_INTERVAL;
        let silence = self.last_sent.saturating_sub(self.waiting_since);
        let interval = if silence > 100 * PROBE_INTERVAL { silence / 100 } else { PROBE_INTERVAL };
        Some(first.max(self.last_sent + interval))
    }

    /// Notes packets that have left.
    pub fn on_sent(&mut self, now: Duration, bytes: usize) {
        if self.in_flight == 0 {
            self.waiting_since = now;
        }
        let sending_since = if self.in_flight == 0 { now } else { self.newest_acked.0 };
        let burst = self.burst() as f64;
        self.credit = (self.credit_at(now) - bytes as f64).max(-burst);
        self.last_sent = now;
        self.in_flight += bytes;
        if self.credit < burst / 2.0 || self.in_flight > self.window() / 4 * 3 {
            self.bound_at = now;
        }
        let Self { delivered, in_flight, .. } = *self;
        match self.bursts.last_mut() {
            Some(last) if now <= last.at + SAME_BURST => last.in_flight = in_flight,
            _ => self.bursts.push(Burst { at: now, delivered, sending_since, in_flight }),
        }
    }

    /// Notes one packet of an acknowledgement, which left at the time `sent`.
    pub fn on_acked(&mut self, sent: Duration, bytes: usize) {
        self.delivered += bytes as u64;
        self.loss -= self.loss * (bytes as f64 / LOSS_MEMORY).min(1.0);
        let (newest, acked) = self.newest_acked;
        if sent >= newest {
            self.newest_acked = (sent, bytes + if sent <= newest + SAME_BURST / 8 { acked } else { 0 });
            self.has_sample = true;
        }
    }

    /// Ends an acknowledgement that arrived at the time `now`, and left this many bytes in flight.
    pub fn on_acks_end(&mut self, now: Duration, in_flight: usize) {
        let silence = now.saturating_sub(self.waiting_since);
        // A peer also acknowledges lone acknowledgements, which does not show that anything else is getting through.
        if self.has_sample || self.in_flight == 0 {
            self.waiting_since = now;
        }
        self.in_flight = in_flight;
        if !std::mem::take(&mut self.has_sample) {
            return;
        }
        let (sent, acked) = self.newest_acked;
        // A clock's grain can make a round trip zero.
        let round_trip = now.saturating_sub(sent).as_secs_f64().max(1e-4);
        self.shortest = self.shortest.min(round_trip);
        self.latest = round_trip;
        self.smoothed += (round_trip - self.smoothed) / 4.0;
        self.base = self.base.min(round_trip);
        let older = self.bursts.iter().skip(1).take_while(|next| next.at <= sent).count();
        self.bursts.drain(..older);
        let Some(&burst) = self.bursts.first().filter(|burst| (burst.at..=burst.at + SAME_BURST).contains(&sent))
        else {
            return;
        };
        // What waited through an outage says nothing of the path as it is now.
        if silence.as_secs_f64() > self.base + OUTAGE {
            return;
        }
        self.sustained.note(Progress { acked_at: now, sent_at: sent, delivered: self.delivered }, self.bound_at);
        // Bytes that took longer to send than to be acknowledged met a queue that was shrinking, or their
        // acknowledgements did. Only the first proves a higher rate, so the difference counts for half.
        let sending = sent.saturating_sub(burst.sending_since).as_secs_f64().max(round_trip);
        let delivery = (self.delivered - burst.delivered) as f64 / round_trip.midpoint(sending);
        match self.drain {
            Some(drain) if burst.at <= drain.since => self.drain_at(drain, delivery),
            Some(drain) if burst.in_flight <= self.window() / 4 * 5 => self.end_drain(drain, now, round_trip, acked),
            // A trickle or a probe, which left behind our own queue.
            Some(_) => {}
            None => self.measure(now, round_trip, delivery, acked as f64),
        }
    }

    /// Notes packets that are lost. Returns whether that is a sign of congestion, for the controller to act on.
    pub fn on_lost(&mut self, bytes: usize) -> bool {
        self.in_flight = self.in_flight.saturating_sub(bytes);
        self.loss += (1.0 - self.loss) * (bytes as f64 / LOSS_MEMORY).min(1.0);
        self.loss > RANDOM_LOSS || self.late_since.is_some()
    }

    /// Forgets the rate after an outage, since the path may be another one now.
    pub fn restart(&mut self) {
        self.rate = self.rate.min(FIRST_RATE);
        (self.drain, self.has_drained, self.late_since, self.loss) = (None, false, None, 0.0);
        (self.saturation, self.confirmed_at) = (Saturation::None, self.waiting_since);
        (self.wary_until, self.is_crowded) = (Duration::ZERO, false);
        let start = Progress { acked_at: self.waiting_since, sent_at: self.last_sent, delivered: self.delivered };
        self.sustained = SustainedRate::new(FIRST_RATE, start);
    }

    /// Takes in a round trip, in which bytes were delivered at the rate `delivery`, and `acked` of its own burst.
    fn measure(&mut self, now: Duration, round_trip: f64, delivery: f64, acked: f64) {
        let queue = round_trip - self.base;
        // All of a burst but its first packet passed the bottleneck while the last one queued, which may be longer than
        // it seems: a raised base hides some queue, and even the shortest round trip may have held some.
        let hidden = self.base - self.shortest;
        self.rate = self.rate.max(delivery).max((acked - PACKET) / (queue + hidden + 0.02));
        if self.saturation == Saturation::None && queue < TARGET {
            // A sender with long ticks is held back by the size of its bursts, and not by its window. Before the first
            // drain the base can hide the time of a whole packet, so a burst proves nothing yet.
            let burst_rate = if self.has_drained && hidden < TARGET { acked / BURST } else { 0.0 };
            self.rate = self.rate.max(GAIN * delivery.max(burst_rate));
        }
        self.is_crowded = now < self.wary_until && self.smoothed > self.shortest + CROWDED_DELAY;
        if self.is_crowded {
            self.rate = self.rate.min(CROWDED_GAIN * self.sustained.get().max(2.0 * MIN_WINDOW));
        }

        if queue < CONFIRMS {
            self.confirmed_at = now;
        }
        self.late_since = (queue > LATE).then(|| self.late_since.unwrap_or(now));
        // A sender with next to nothing in flight has no queue to drain.
        let is_late =
            self.late_since.is_some_and(|since| now >= since + LATE_FOR) && delivery * round_trip > MIN_WINDOW;
        let life = BASE_LIFE.max(4.0 * self.base) * if self.saturation == Saturation::Found { 3.0 } else { 1.0 };
        let is_due = self.bound_at >= self.newest_acked.0 && now.saturating_sub(self.confirmed_at).as_secs_f64() > life;
        if is_late {
            self.wary_until = now + CROWDED_FOR;
        }
        if is_late || is_due {
            let drain = Drain { since: now, window: f64::INFINITY, rate: self.rate, round_trip: self.smoothed };
            self.drain_at(drain, delivery);
        }
    }

    /// The bytes that were in flight when the bandwidth dropped were delivered partly at the old rate. So the rate and
    /// the window follow each later acknowledgement too.
    fn drain_at(&mut self, drain: Drain, delivery: f64) {
        self.rate = delivery.max(MIN_WINDOW / (self.base + PROBE_INTERVAL.as_secs_f64()));
        let window = drain.window.min(delivery * self.shortest.max(self.base - DEEPEST_DRAIN));
        (self.drain, self.has_drained) = (Some(Drain { window, ..drain }), true);
    }

    /// Takes in the first round trip that had none of our own bytes ahead of it.
    fn end_drain(&mut self, drain: Drain, now: Duration, round_trip: f64, acked: usize) {
        self.saturation = match self.saturation {
            _ if round_trip < drain.round_trip - OWN_QUEUE => Saturation::Found,
            Saturation::Found => Saturation::Doubted,
            Saturation::Doubted | Saturation::None => Saturation::None,
        };
        // On a slow path, the time that the packet itself took is a large part of its round trip.
        let mut own_time = PACKET.min(acked as f64) / self.rate;
        if self.saturation == Saturation::Found {
            self.wary_until = now + CROWDED_FOR;
        } else {
            // The path is probably faster than it delivered, since the window was too small for the foreign delay.
            own_time *= FOREIGN_DISCOUNT;
            if self.late_since.is_none() || self.rate > drain.rate / 2.0 {
                self.rate = self.rate.max(FOREIGN_DISCOUNT * drain.rate);
            }
        }
        self.base = (round_trip - own_time).max(self.shortest);
        (self.drain, self.late_since, self.confirmed_at) = (None, None, now);
    }

    fn may_trickle(&self, now: Duration) -> bool {
        let is_answered = now.saturating_sub(self.waiting_since).as_secs_f64() < self.known_base() + LATE;
        self.drain.is_some_and(|drain| now < drain.since + TRICKLE_FOR)
            && is_answered
            && now >= self.last_sent + self.trickle_interval()
    }

    /// The trickle takes at most a third of the rate, so the queue still drains.
    fn trickle_interval(&self) -> Duration {
        Duration::from_secs_f64(3.0 * TRICKLE as f64 / self.rate)
    }

    fn credit_at(&self, now: Duration) -> f64 {
        let gain = if self.is_crowded { CROWDED_GAIN } else { GAIN };
        let earned = gain * self.rate * now.saturating_sub(self.last_sent).as_secs_f64();
        (self.credit + earned).min(self.burst() as f64)
    }

    fn least_window(&self) -> f64 {
        if self.has_drained { MIN_WINDOW } else { FIRST_WINDOW }
    }

    fn known_base(&self) -> f64 {
        if self.base.is_finite() { self.base } else { 0.0 }
    }
}
