//! The sending end of a simulated connection. Like a real transport, it knows of its link only what acknowledgements
//! have told it.

use super::link::Passage;
use super::{Lane, Link};
use crate::transport::{SendCapacity, SendLimit};
use std::collections::VecDeque;
use std::time::Duration;

/// The bytes of a stream that can be sent and not yet read.
const WINDOW: usize = 4 << 20;
/// What a sender gets out during an outage before its congestion window closes.
const OUTAGE_WINDOW: usize = 16 << 10;
/// The mean time from an outage's end to the probe that finds it out.
const PROBE_WAIT: Duration = Duration::from_millis(100);

/// A packet whose fate the sender has not heard yet.
struct InFlight {
    sent: Duration,
    bytes: usize,
    /// When its acknowledgement arrives, or it is taken for lost.
    known: Duration,
    is_lost: bool,
}

/// The way that acknowledgements come back.
#[derive(Clone, Copy)]
pub(super) struct WayBack {
    pub link: Link,
    pub queue: Duration,
}

pub(super) struct Sender {
    pub lane: Lane,
    random: fastrand::Rng,
    /// In the order in which their fates become known.
    in_flight: VecDeque<InFlight>,
    bytes_in_flight: usize,
    limit: SendLimit,
    /// Whether the link has a bandwidth, and so the limit applies.
    is_limited: bool,
    /// When the newest acknowledged packet left.
    newest_acked: Duration,
    /// The smoothed round trip, once one has been measured.
    round_trip: Option<Duration>,
    /// When the latest outage began, and when the sender learns that it is over.
    silence: Option<(Duration, Duration)>,
}

impl Sender {
    pub fn new(link: Link, seed: u64) -> Self {
        Self {
            lane: Lane::new(link, seed),
            random: fastrand::Rng::with_seed(!seed),
            in_flight: VecDeque::new(),
            bytes_in_flight: 0,
            limit: SendLimit::default(),
            is_limited: link.bandwidth.is_some(),
            newest_acked: Duration::ZERO,
            round_trip: None,
            silence: None,
        }
    }

    /// Forgets all that it has measured and sent.
    pub fn forget(&mut self) {
        self.in_flight.clear();
        (self.bytes_in_flight, self.limit, self.round_trip) = (0, SendLimit::default(), None);
    }

    /// Follows a change of links, after which packets or their acknowledgements may all be lost.
    pub fn relink(&mut self, now: Duration, is_down: bool, back: WayBack) {
        self.listen(now);
        // The limit is told nothing while it holds nothing back, so it starts as on a new connection.
        if !std::mem::replace(&mut self.is_limited, self.lane.link.bandwidth.is_some()) && self.is_limited {
            self.forget();
        }
        let heard_again = now + PROBE_WAIT + self.nominal_round_trip(back);
        self.silence = match (self.silence, is_down) {
            (silence, true) => Some((silence.map_or(now, |(start, _)| start), Duration::MAX)),
            (Some((start, end)), false) => Some((start, end.min(heard_again))),
            (None, false) => None,
        };
    }

    /// Takes in the acknowledgements that have arrived by the time `now`.
    #[inline]
    pub fn listen(&mut self, now: Duration) {
        if self.silence.is_some() || self.in_flight.front().is_some_and(|next| next.known <= now) {
            self.take_news(now);
        }
    }

    fn take_news(&mut self, now: Duration) {
        if let Some((start, end)) = self.silence {
            self.listen_until(start);
            if now < end {
                return;
            }
            // Whatever became of the packets meanwhile, their round trips say nothing of the link.
            while let Some(packet) = self.in_flight.pop_front_if(|packet| packet.known < end) {
                self.bytes_in_flight -= packet.bytes;
            }
            self.limit.on_acks_end(end, self.bytes_in_flight);
            self.limit.restart();
            self.silence = None;
        }
        self.listen_until(now);
    }

    fn listen_until(&mut self, now: Duration) {
        while let Some(InFlight { sent, bytes, known, is_lost }) = self.in_flight.pop_front_if(|next| next.known <= now)
        {
            self.bytes_in_flight -= bytes;
            if self.is_limited && is_lost {
                self.limit.on_lost(bytes);
            } else if self.is_limited {
                self.limit.on_acked(sent, bytes);
                self.limit.on_acks_end(known, self.bytes_in_flight);
            }
            // As in RFC 9002, section 5, only the newest packet gives a sample, which counts for an eighth.
            if !is_lost && sent >= self.newest_acked {
                let sample = known - sent;
                let smoothed = self.round_trip.filter(|&smoothed| smoothed != sample);
                self.round_trip = Some(smoothed.map_or(sample, |smoothed| (7 * smoothed + sample) / 8));
                self.newest_acked = sent;
            }
        }
    }

    /// The smoothed round trip. Until it has a sample, it is what the transport's handshake would have measured.
    pub fn round_trip(&self, back: WayBack) -> Duration {
        self.round_trip.unwrap_or_else(|| self.nominal_round_trip(back))
    }

    /// Only a link with a bandwidth can queue, so only there is the sender held to its limit. On any other a test sees
    /// the game's own pace, with no slow start.
    pub fn send_capacity(&mut self, now: Duration) -> SendCapacity {
        self.listen(now);
        let is_unanswered = self.silence.is_some() && self.in_flight.front().is_some_and(|next| next.known < now);
        let window = if is_unanswered { OUTAGE_WINDOW } else { WINDOW };
        let mut bytes = window.saturating_sub(self.lane.stream_bytes());
        if self.is_limited {
            bytes = bytes.min(self.limit.available(now));
        }
        SendCapacity { bytes, datagram: self.lane.link.mtu }
    }

    pub fn send_stream(&mut self, now: Duration, bytes: &[u8], back: WayBack) {
        for bytes in bytes.chunks(self.lane.segment_size()) {
            let passage = self.lane.send_segment(now, bytes);
            self.track(now, bytes.len(), passage, back);
        }
    }

    pub fn send_datagram(&mut self, now: Duration, bytes: &[u8], back: WayBack) {
        let passage = self.lane.carry_datagram(now, bytes);
        self.track(now, bytes.len(), passage, back);
    }

    fn track(&mut self, now: Duration, bytes: usize, Passage { at, lost }: Passage, back: WayBack) {
        self.listen(now);
        let way_back = back.queue + back.link.delay(self.random.f64());
        let known = if lost { at } else { at + way_back };
        if self.is_limited {
            self.limit.on_sent(now, bytes);
        }
        self.bytes_in_flight += bytes;
        // Through a long outage a sender with no limit goes on sending, and all that counts then is how much.
        if let Some(last) = self.in_flight.back_mut().filter(|last| last.known < now) {
            last.bytes += bytes;
            return;
        }
        let packet = InFlight { sent: now, bytes, known, is_lost: lost };
        if self.in_flight.back().is_none_or(|last| last.known <= known) {
            self.in_flight.push_back(packet);
        } else {
            self.in_flight.insert(self.in_flight.partition_point(|other| other.known <= known), packet);
        }
    }

    fn nominal_round_trip(&self, back: WayBack) -> Duration {
        (self.lane.link.round_trip() + back.link.round_trip()) / 2
    }
}
