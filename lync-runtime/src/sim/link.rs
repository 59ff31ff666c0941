//! The model of a bad network: what a link is like, and one direction of it.

use crate::Incoming;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

/// The datagrams that can be on their way or unread; more are lost.
const MAX_DATAGRAMS: usize = 1 << 12;
/// The bytes that even the shallowest buffer holds.
const MIN_BUFFER: u64 = 3000;
/// The least time before a lost piece of the stream is sent again.
const MIN_RESEND: Duration = Duration::from_millis(20);

/// What a connection is like, in one direction or in both. The default is perfect.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Link {
    /// The least time from one end to the other: half the round trip.
    pub latency: Duration,
    /// The most that is added to the latency, at random for each packet. It reorders datagrams.
    pub jitter: Duration,
    /// The share of packets that are lost. At 1 the link is down, and if it stays so the connection times out.
    pub loss: f64,
    /// The mean number of packets that are lost in a row. At 1 or less, the default, losses are independent.
    pub burst: f64,
    /// The share of datagrams that arrive twice.
    pub duplicate: f64,
    /// The bytes that the link carries in a second, if there is a limit.
    pub bandwidth: Option<u32>,
    /// How long a queue the bandwidth's bottleneck holds: a second by default, and never under 3,000 bytes. A datagram
    /// that finds it full is lost, and the stream waits.
    pub buffer: Duration,
    /// The size of the largest datagram: 1,200 by default. Larger ones that are on their way are lost.
    pub mtu: usize,
}

impl Default for Link {
    fn default() -> Self {
        let (latency, jitter, buffer) = (Duration::ZERO, Duration::ZERO, Duration::from_secs(1));
        Self { latency, jitter, loss: 0.0, burst: 1.0, duplicate: 0.0, bandwidth: None, buffer, mtu: 1200 }
    }
}

impl Link {
    /// The mean time there and back.
    pub fn round_trip(&self) -> Duration {
        2 * self.latency + self.jitter
    }

    /// The latency, with this `share` of the jitter.
    #[inline]
    pub(super) fn delay(&self, share: f64) -> Duration {
        if self.jitter.is_zero() { self.latency } else { self.latency + self.jitter.mul_f64(share) }
    }

    /// Whether nothing gets through.
    pub fn is_down(&self) -> bool {
        self.loss >= 1.0
    }
}

/// What becomes of one packet.
#[derive(Clone, Copy)]
pub(super) struct Passage {
    /// When it arrives, or if it is lost, when its sender notices.
    pub at: Duration,
    pub lost: bool,
}

/// A packet's worth of the stream.
struct Segment {
    bytes: Vec<u8>,
    passage: Passage,
}

/// One direction of a connection over a [`Link`]: bytes go in, and come out later, or never.
pub struct Lane {
    /// What the link is like from now on.
    pub link: Link,
    random: fastrand::Rng,
    segments: VecDeque<Segment>,
    stream_bytes: usize,
    lost_segments: usize,
    /// By their time of arrival, then the order of sending.
    datagrams: BTreeMap<(Duration, u64), Vec<u8>>,
    sent_datagrams: u64,
    in_burst: bool,
    /// When all that has been sent will have left, at the link's bandwidth.
    busy_until: Duration,
}

impl Lane {
    /// An empty lane, whose random losses and delays follow from `seed`.
    pub fn new(link: Link, seed: u64) -> Self {
        Self {
            link,
            random: fastrand::Rng::with_seed(seed),
            segments: VecDeque::new(),
            stream_bytes: 0,
            lost_segments: 0,
            datagrams: BTreeMap::new(),
            sent_datagrams: 0,
            in_burst: false,
            busy_until: Duration::ZERO,
        }
    }

    /// Appends to the stream, which is late by a round trip for each loss.
    pub fn send_stream(&mut self, now: Duration, bytes: &[u8]) {
        for bytes in bytes.chunks(self.segment_size()) {
            self.send_segment(now, bytes);
        }
    }

    /// Sends a datagram, which may be lost, overtaken or doubled.
    pub fn send_datagram(&mut self, now: Duration, bytes: &[u8]) {
        self.carry_datagram(now, bytes);
    }

    pub(super) fn segment_size(&self) -> usize {
        self.link.mtu.max(256)
    }

    /// The bytes of the stream that have been sent and not handed over.
    pub(super) fn stream_bytes(&self) -> usize {
        self.stream_bytes
    }

    /// Returns how the first attempt goes.
    pub(super) fn send_segment(&mut self, now: Duration, bytes: &[u8]) -> Passage {
        let passage = self.carry_segment(now, bytes.len());
        self.stream_bytes += bytes.len();
        self.segments.push_back(Segment { bytes: bytes.to_vec(), passage });
        passage
    }

    pub(super) fn carry_datagram(&mut self, now: Duration, bytes: &[u8]) -> Passage {
        if self.is_full(now) {
            return self.loss(self.busy_until);
        }
        let departure = self.depart(now, bytes.len());
        let copies = if self.loses() { 0 } else { 1 + usize::from(self.chance(self.link.duplicate)) };
        let mut passage = self.loss(departure);
        for _ in 0..copies.min(MAX_DATAGRAMS - self.datagrams.len()) {
            passage = Passage { at: departure + self.delay(), lost: false };
            self.sent_datagrams += 1;
            self.datagrams.insert((passage.at, self.sent_datagrams), bytes.to_vec());
        }
        passage
    }

    /// Hands over all that has arrived by the time `now`, in the order of arrival.
    pub fn receive(&mut self, now: Duration, mut handle: impl FnMut(Incoming<'_>)) {
        if self.lost_segments > 0 {
            self.resend(now);
        }
        loop {
            let segment = self
                .segments
                .front()
                .map(|next| next.passage)
                .filter(|next| !next.lost && next.at <= now)
                .map(|next| next.at);
            let datagram = self.datagrams.first_entry().filter(|next| next.key().0 <= now);
            if let Some(datagram) = datagram.filter(|datagram| segment.is_none_or(|at| datagram.key().0 < at)) {
                let bytes = datagram.remove();
                if bytes.len() <= self.link.mtu {
                    handle(Incoming::Datagram(&bytes));
                }
            } else if let Some(segment) = self.segments.pop_front_if(|_| segment.is_some()) {
                self.stream_bytes -= segment.bytes.len();
                handle(Incoming::Stream(&segment.bytes));
            } else {
                return;
            }
        }
    }

    /// Whether all of the stream has been handed over.
    pub fn is_drained(&self) -> bool {
        self.segments.is_empty()
    }

    /// When [`receive`](Self::receive) next has something to do, if anything is on its way.
    pub fn next_arrival(&self) -> Option<Duration> {
        let datagram = self.datagrams.first_key_value().map(|(&(at, _), _)| at);
        datagram.into_iter().chain(self.segments.front().map(|next| next.passage.at)).min()
    }

    /// How long a packet that is sent at the time `now` waits at the bottleneck.
    pub fn queue(&self, now: Duration) -> Duration {
        self.busy_until.saturating_sub(now)
    }

    fn is_full(&self, now: Duration) -> bool {
        let Some(bandwidth) = self.link.bandwidth else { return false };
        self.queue(now) > self.link.buffer.max(Duration::from_secs(MIN_BUFFER) / bandwidth.max(1))
    }

    fn resend(&mut self, now: Duration) {
        for index in 0..self.segments.len() {
            while let Segment { passage: Passage { lost: true, at }, ref bytes } = self.segments[index]
                && at <= now
            {
                self.lost_segments -= 1;
                self.segments[index].passage = self.carry_segment(at, bytes.len());
            }
        }
    }

    fn carry_segment(&mut self, now: Duration, size: usize) -> Passage {
        let departure = if self.link.is_down() { now } else { self.depart(now, size) };
        if self.loses() {
            self.lost_segments += 1;
            self.loss(departure)
        } else {
            Passage { at: departure + self.delay(), lost: false }
        }
    }

    fn loss(&self, departure: Duration) -> Passage {
        Passage { at: departure + (self.link.round_trip() * 9 / 8).max(MIN_RESEND), lost: true }
    }

    fn depart(&mut self, now: Duration, size: usize) -> Duration {
        let Some(bandwidth) = self.link.bandwidth else { return now };
        self.busy_until = self.busy_until.max(now) + Duration::from_secs(size as u64) / bandwidth.max(1);
        self.busy_until
    }

    fn delay(&mut self) -> Duration {
        self.link.delay(self.random.f64())
    }

    /// Whether the next packet is lost, by a two-state Markov chain (the Gilbert model). Its share of losses is `loss`,
    /// and its runs of losses have the mean length `burst`.
    fn loses(&mut self) -> bool {
        let Link { loss, burst, .. } = self.link;
        self.in_burst = self.chance(match self.in_burst {
            _ if burst <= 1.0 || loss <= 0.0 || loss >= 1.0 => loss,
            true => 1.0 - 1.0 / burst,
            false => loss / (1.0 - loss) / burst,
        });
        self.in_burst
    }

    fn chance(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.random.f64() < probability
    }
}
