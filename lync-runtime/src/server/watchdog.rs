//! Telling when a client costs more than it may: it sends too much, or has stopped taking in what it is sent.

use crate::rate::{Bucket, Rate};
use crate::wire::{FRAMES_PER_ACK, Peer};
use crate::{Config, Limits, Reason, Tick};
use std::time::Duration;

/// A client may always send at once what its rates allow in this time.
const BURST: Duration = Duration::from_secs(10);
/// The longest outage that a client can save up for. Its pacer counts on this and on `BURST`.
const LONGEST_OUTAGE: Duration = Duration::from_secs(20);
/// A client acknowledges at least every sixteenth state frame, so far fewer than this prove nothing.
const MIN_UNCONFIRMED_FRAMES: u64 = 256;

/// A client's use of its rates, for messages and for their bytes, and the count of its open queries.
///
/// Beside its burst a client can save up as much as it may send during an outage or a stall of the server's game loop,
/// since all of that then arrives at once.
pub(super) struct Allowance {
    messages: RateLimit,
    bytes: RateLimit,
    open_queries: usize,
}

/// A token bucket with its burst, which is kept because it is too slow to work out for every message.
struct RateLimit {
    bucket: Bucket,
    burst: u64,
}

impl RateLimit {
    /// The limit for a new client, which has saved nothing up yet. An amount of `largest` always fits in a burst.
    fn new(per_second: u32, largest: u64, now: Duration) -> Self {
        let [always, saved] = [BURST, LONGEST_OUTAGE].map(|time| Rate::per_second(per_second.into(), time));
        let mut bucket = Bucket::default();
        bucket.spend(saved.burst, now, saved);
        Self { bucket, burst: always.burst.max(largest).saturating_add(saved.burst) }
    }

    #[inline]
    fn rate(&self, per_second: u32) -> Rate {
        Rate { amount: per_second.into(), period: Duration::from_secs(1), burst: self.burst }
    }

    #[inline]
    fn try_spend(&mut self, amount: u64, now: Duration, per_second: u32) -> bool {
        self.bucket.try_spend(amount, now, self.rate(per_second))
    }
}

impl Allowance {
    pub fn new(now: Duration, config: &Config) -> Self {
        let Limits { messages_per_second, bytes_per_second, message_bytes, .. } = config.limits;
        let messages = RateLimit::new(messages_per_second, 0, now);
        Self { messages, bytes: RateLimit::new(bytes_per_second, message_bytes as u64, now), open_queries: 0 }
    }

    pub fn spend(&mut self, bytes: usize, now: Duration, config: &Config) -> Result<(), Reason> {
        let Limits { messages_per_second, bytes_per_second, .. } = config.limits;
        if !self.messages.try_spend(1, now, messages_per_second) {
            Err(Reason::Limit(format!("more than {messages_per_second} messages a second")))
        } else if !self.bytes.try_spend(bytes as u64, now, bytes_per_second) {
            Err(Reason::Limit(format!("more than {bytes_per_second} bytes of messages a second")))
        } else {
            Ok(())
        }
    }

    /// Whether both rates have any room, so that a leaving client's next message may be read.
    pub fn has_room(&self, now: Duration, config: &Config) -> bool {
        let has_room = |limit: &RateLimit, per_second| limit.bucket.has_room(1, now, limit.rate(per_second));
        has_room(&self.messages, config.limits.messages_per_second)
            && has_room(&self.bytes, config.limits.bytes_per_second)
    }

    /// Counts a leaving client's message, which may take it past its burst.
    pub fn overdraw(&mut self, bytes: usize, now: Duration, config: &Config) {
        self.messages.bucket.spend(1, now, self.messages.rate(config.limits.messages_per_second));
        self.bytes.bucket.spend(bytes as u64, now, self.bytes.rate(config.limits.bytes_per_second));
    }

    pub fn open_query(&mut self, limits: &Limits) -> Result<(), Reason> {
        self.open_queries += 1;
        if self.open_queries > limits.open_queries {
            return Err(Reason::Limit(format!("more than {} queries are open", limits.open_queries)));
        }
        Ok(())
    }

    pub fn close_query(&mut self) {
        self.open_queries -= 1;
    }
}

#[derive(Default)]
pub(super) struct Watchdog {
    /// Since when the connection has had no capacity for anything that waits.
    blocked_since: Option<Duration>,
    /// A state frame that the client has not confirmed: its tick, since when an answer has been due, and how many
    /// frames have followed it.
    unconfirmed: Option<(Tick, Duration, u64)>,
}

impl Watchdog {
    #[inline]
    pub fn prefetch_word(&self) -> u64 {
        u64::from(self.unconfirmed.is_some())
    }

    /// Stands for [`check`](Self::check) after a flush that sent no state, and left nothing unsent or in flight.
    #[inline]
    pub fn note_idle(&mut self, peer: &mut Peer) {
        self.blocked_since = None;
        peer.flight.forget_silence();
    }

    /// Looks at a connection after the flush of `tick`. Returns false if it has timed out: it has taken no bytes, or
    /// has acknowledged no datagram or no state frame, for too long.
    #[inline]
    pub fn check(&mut self, peer: &mut Peer, blocked: bool, tick: Tick, now: Duration, config: &Config) -> bool {
        self.blocked_since = blocked.then(|| self.blocked_since.unwrap_or(now));
        if peer.flight.is_empty() {
            peer.flight.forget_silence();
        }
        let overdue = |since: Duration| now > since.saturating_add(config.timeout);
        let mut unresponsive = false;
        if peer.state_sent == tick {
            self.unconfirmed.take_if(|(frame, ..)| *frame <= peer.state_applied);
            let (_, since, frames) = self.unconfirmed.get_or_insert((tick, now, 0));
            if *frames <= FRAMES_PER_ACK.into() {
                *since = now;
            }
            *frames += 1;
            unresponsive = *frames > MIN_UNCONFIRMED_FRAMES && overdue(*since);
        }
        !(unresponsive || self.blocked_since.is_some_and(overdue) || peer.flight.silent_since().is_some_and(overdue))
    }
}
