//! Keeps what a client sends below the server's rates, and leaves room for its lossy messages on a busy connection.

use crate::Limits;
use crate::pipe::OVERHEAD;
use crate::rate::{Bucket, Rate};
use std::time::Duration;

/// The client spreads a second's allowance over this time, since its clock may run faster than the server's.
const PERIOD: Duration = Duration::from_millis(1050);
/// How many seconds' worth of the rates a client can save up while its reliable messages wait for the connection, so
/// that it catches up after an outage. A server allows twenty.
const SAVINGS: u64 = 16;
/// A pipe's lossy messages are light while they take less than this part of the rates.
const LIGHT_SHARE: u64 = 8;
/// How long room is kept for lossy messages after the last, and the most bytes of it.
const RESERVE_TIME: Duration = Duration::from_secs(1);
const MAX_RESERVE: usize = 1100;
/// The longest that reliable messages give way to lossy ones.
const MAX_YIELD: Duration = Duration::from_millis(100);
/// While more waits than the server would have let a client queue, half of that limit leaves in this time.
const EXCESS_PERIOD: Duration = Duration::from_millis(250);

/// How many seconds' worth of the rates may be spent when a message of each kind leaves. A server always allows ten.
///
/// A kind that is held at its own level leaves room for those with a higher one. So inputs pass a backlog of reliable
/// messages, and those pass a flood of lossy ones.
#[derive(Clone, Copy)]
enum Burst {
    None = 0,
    HeavyLossy = 4,
    Reliable = 6,
    LightLossy = 8,
}

/// What has been spent of both rates.
#[derive(Clone, Copy, Default)]
struct Spent {
    messages: Bucket,
    bytes: Bucket,
}

impl Spent {
    #[inline(always)]
    fn try_spend(&mut self, size: usize, now: Duration, [messages, bytes]: [Rate; 2]) -> bool {
        let has_room = self.messages.has_room(1, now, messages) && self.bytes.try_spend(size as u64, now, bytes);
        if has_room {
            self.messages.spend(1, now, messages);
        }
        has_room
    }
}

/// Messages that were accepted before the welcome told of a lower `queued_bytes`. The server's game may leave no more
/// than that limit unread, so they must not arrive in one burst.
struct Excess {
    /// The most of them that can still be waiting.
    bytes: usize,
    sent: Bucket,
    rate: Rate,
}

impl Excess {
    fn admit(&mut self, size: usize, now: Duration) -> bool {
        self.sent.try_spend(((size + OVERHEAD) as u64).min(self.rate.burst), now, self.rate)
    }
}

#[derive(Default)]
pub(super) struct Pacer {
    /// The server's rates, of messages and of bytes.
    per_second: [u64; 2],
    spent: Spent,
    /// Whether the last flush left reliable messages waiting.
    has_backlog: bool,
    /// What has been spent by each pipe in light messages.
    light: Vec<Spent>,
    /// The most bytes of lossy messages in a recent flush, and when that was.
    lossy_peak: (usize, Duration),
    /// Since when reliable messages have waited and none of their bytes has left.
    stalled_since: Option<Duration>,
    excess: Option<Box<Excess>>,
}

impl Pacer {
    /// A pacer for a client that has been welcomed while this many bytes of messages were `waiting`.
    pub fn new(limits: &Limits, waiting: usize) -> Self {
        let amount = (limits.queued_bytes as u64).div_ceil(2);
        let rate = Rate { amount, period: EXCESS_PERIOD, burst: amount };
        let excess = || Box::new(Excess { bytes: waiting, sent: Bucket::default(), rate });
        Self {
            per_second: [limits.messages_per_second, limits.bytes_per_second].map(u64::from),
            excess: (waiting > limits.queued_bytes).then(excess),
            ..Self::default()
        }
    }

    /// The waiting bytes that do not count against the server's `queued_bytes`, since they were accepted before it was
    /// known.
    pub fn excess(&self) -> usize {
        self.excess.as_ref().map_or(0, |excess| excess.bytes)
    }

    #[inline(always)]
    fn rates(&self, burst: Burst) -> [Rate; 2] {
        self.per_second.map(|amount| Rate { amount, period: PERIOD, burst: amount * (SAVINGS + burst as u64) })
    }

    /// Gives up the savings, unless messages have been waiting. It comes before the other calls of a flush.
    pub fn start_flush(&mut self, now: Duration) {
        if !self.has_backlog {
            let rates = self.rates(Burst::None);
            for (bucket, rate) in [&mut self.spent.messages, &mut self.spent.bytes].into_iter().zip(rates) {
                bucket.exhaust(now, rate);
            }
        }
    }

    /// Whether a reliable message may leave now. If so, it is counted.
    pub fn admit_reliable(&mut self, size: usize, now: Duration) -> bool {
        // One that is larger than a burst leaves when a whole burst is free, and the rest is paid off later.
        let [messages, bytes] = self.rates(Burst::Reliable);
        let needed = (size as u64).min(bytes.amount * Burst::Reliable as u64).max(1);
        let is_admitted = self.spent.messages.has_room(1, now, messages)
            && self.spent.bytes.has_room(needed, now, bytes)
            && self.excess.as_mut().is_none_or(|excess| excess.admit(size, now));
        if is_admitted {
            self.spent.messages.spend(1, now, messages);
            self.spent.bytes.spend(size as u64, now, bytes);
        }
        is_admitted
    }

    /// The same for a lossy one.
    pub fn admit_lossy(&mut self, pipe: u16, size: usize, now: Duration) -> bool {
        let share = self.per_second.map(|rate| rate.div_ceil(LIGHT_SHARE));
        let share = share.map(|amount| Rate { amount, period: PERIOD, burst: amount });
        if self.light.len() <= usize::from(pipe) {
            self.light.resize(usize::from(pipe) + 1, Spent::default());
        }
        let is_light = self.light[usize::from(pipe)].try_spend(size, now, share);
        self.spent.try_spend(size, now, self.rates(if is_light { Burst::LightLossy } else { Burst::HeavyLossy }))
    }

    /// How many bytes of reliable messages the rates allow now.
    pub fn room(&self, now: Duration) -> usize {
        let [messages, bytes] = self.rates(Burst::Reliable);
        let room = if self.spent.messages.has_room(1, now, messages) { self.spent.bytes.room(now, bytes) } else { 0 };
        usize::try_from(room).unwrap_or(usize::MAX)
    }

    /// How many bytes a backlog of reliable messages must leave free, given the `lossy` bytes of this flush. Frames
    /// can be so short that the connection frees less between two of them than one lossy message takes.
    pub fn reserve(&mut self, lossy: usize, now: Duration) -> usize {
        if lossy >= self.lossy_peak.0 || now > self.lossy_peak.1.saturating_add(RESERVE_TIME) {
            self.lossy_peak = (lossy, now);
        }
        self.lossy_peak.0.min(MAX_RESERVE)
    }

    /// Whether reliable messages have given way for so long that they go first.
    pub fn is_reliable_overdue(&self, now: Duration) -> bool {
        self.stalled_since.is_some_and(|since| now >= since.saturating_add(MAX_YIELD))
    }

    /// Takes the bytes of reliable messages that were unsent before and after a flush.
    pub fn end_flush(&mut self, before: usize, after: usize, now: Duration) {
        self.has_backlog = after > 0;
        self.excess.take_if(|excess| {
            excess.bytes = excess.bytes.min(after);
            after == 0
        });
        self.stalled_since = (self.has_backlog && after >= before).then(|| self.stalled_since.unwrap_or(now));
    }
}
