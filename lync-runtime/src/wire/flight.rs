//! Loss detection for the datagrams in flight. No content is kept to be sent again, only a token for each part that
//! must hear of a loss, and that part then sends whatever is current.

use crate::Tick;
use crate::parts::Section;
use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

/// The most datagrams in flight, which keeps their 16-bit numbers unambiguous. Past it the oldest counts as lost.
const MAX_IN_FLIGHT: usize = 1 << 13;
/// The most that repeated silence adds to the wait before a datagram counts as lost, in microseconds.
const MAX_BACKOFF: u64 = 1_000_000;
/// If the next `receive` comes later than this after a flush, in microseconds, this end has stalled. The
/// acknowledgements that it then reads say nothing of the peer's delay, and are not sampled.
const MAX_GAP: u64 = 2_000_000;
/// The longest frame of a peer's that is waited for, in microseconds. A longer one is a stall.
const MAX_SPAN: u64 = 250_000;

/// Names something that a datagram carried, for the part that wrote it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub section: Section,
    pub value: u32,
}

/// One datagram in flight. The next `tokens` entries of [`Flight::tokens`] are its own.
struct SentDatagram {
    tick: Tick,
    /// In microseconds, as are the delays below.
    at: u64,
    tokens: u32,
    /// Whether a pipe wants to hear that it arrived. Sets care only about losses.
    notify: bool,
    acked: bool,
}

#[derive(Default)]
pub(crate) struct Flight {
    /// The number of the front of `sent`.
    first: u64,
    sent: VecDeque<SentDatagram>,
    tokens: VecDeque<Token>,
    /// The number after the highest that was acknowledged, and that datagram's tick.
    acked: (u64, Tick),
    /// The smoothed time to an acknowledgement, and its mean deviation. It includes the peer's wait for its flush.
    delay: Option<(u64, u64)>,
    /// The most time lately from the first to the last of the datagrams that one acknowledgement was news of. A peer
    /// answers once a frame, so the first waits for that much longer than `delay`, which is measured on the last.
    span: u64,
    backoff: u64,
    /// The time of the last flush that left a datagram in flight.
    flushed_at: u64,
    /// The time of the first flush that found a datagram unanswered, if no acknowledgement has come since. Silence is
    /// counted from here and not from the datagram's own time, which is that of the `receive` before it was sent: the
    /// game may have stalled between the two.
    unanswered_since: Option<Duration>,
}

#[inline]
fn micros(time: Duration) -> u64 {
    time.as_secs().saturating_mul(1_000_000).saturating_add(time.subsec_micros().into())
}

impl Flight {
    pub fn starting_at(tick: Tick) -> Self {
        Self { first: tick.0, acked: (tick.0, tick), ..Self::default() }
    }

    #[inline]
    pub fn next(&self) -> u64 {
        self.first + self.sent.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.sent.is_empty()
    }

    /// Whether 16 bits each are enough for the next datagram's number and for `tick`. They are if both are near those
    /// of a datagram that the peer has acknowledged.
    #[inline]
    pub fn has_short_header(&self, tick: Tick) -> bool {
        (self.next() - self.acked.0).max(tick.since(self.acked.1)) < 1 << 14
    }

    #[inline]
    pub fn open(&mut self, tick: Tick, now: Duration) {
        self.flushed_at = micros(now);
        self.sent.push_back(SentDatagram { tick, at: self.flushed_at, tokens: 0, notify: false, acked: false });
    }

    /// Adds a token to the datagram that was opened last.
    #[inline]
    pub fn carry(&mut self, token: Token) {
        let sent = self.sent.back_mut().expect("a datagram is open");
        sent.tokens += 1;
        sent.notify |= matches!(token.section, Section::Pipe(_));
        self.tokens.push_back(token);
    }

    #[inline]
    pub fn ack(&mut self, numbers: Range<u64>, now: Duration) {
        self.unanswered_since = None;
        let (start, end) = (numbers.start.max(self.first), numbers.end.min(self.next()));
        if start >= end {
            return;
        }
        let indices = (start - self.first) as usize..(end - self.first) as usize;
        for sent in self.sent.range_mut(indices.clone()) {
            sent.acked = true;
        }
        if end > self.acked.0 {
            let newest = &self.sent[indices.end - 1];
            if micros(now).saturating_sub(self.flushed_at) <= MAX_GAP {
                let oldest = &self.sent[(start.max(self.acked.0) - self.first) as usize];
                self.span = newest.at.saturating_sub(oldest.at).min(MAX_SPAN).max(self.span - self.span / 8);
                let sample = micros(now).saturating_sub(newest.at);
                self.delay = Some(self.delay.map_or((sample, sample / 4), |(mean, deviation)| {
                    ((7 * mean + sample) / 8, (3 * deviation + mean.abs_diff(sample)) / 4)
                }));
            }
            (self.acked, self.backoff) = ((end, newest.tick), 0);
        }
    }

    /// Decides the fate of the oldest datagrams, in order, and returns how many were lost. `report` gets a token, its
    /// tick and whether it arrived.
    ///
    /// A datagram is lost if a later one has been acknowledged and it is older than the usual delay, or else once a
    /// timeout has passed, which doubles while the peer stays silent.
    pub fn settle(
        &mut self,
        now: Duration,
        period: Duration,
        round_trip: impl Fn() -> Duration,
        mut report: impl FnMut(Token, Tick, bool),
    ) -> u64 {
        if self.sent.back().is_some_and(|sent| !sent.acked) {
            self.flushed_at = micros(now);
            self.unanswered_since.get_or_insert(now);
        }
        let (mean, deviation) = self.delay.unwrap_or_default();
        let (mut timed_out, mut lost) = (false, 0);
        while let Some(sent) = self.sent.front() {
            if !sent.acked && self.sent.len() < MAX_IN_FLIGHT {
                let age = micros(now).saturating_sub(sent.at);
                let overtaken = self.acked.0 > self.first && age > mean + 2 * deviation;
                let slack = 3 * micros(period) + self.span + self.backoff;
                if !overtaken {
                    if age <= mean + 4 * deviation + slack || age <= micros(round_trip()) * 3 / 2 + slack {
                        break;
                    }
                    timed_out = true;
                }
            }
            for token in self.tokens.drain(..sent.tokens as usize).take_while(|_| sent.notify || !sent.acked) {
                report(token, sent.tick, sent.acked);
            }
            lost += u64::from(!sent.acked);
            self.sent.pop_front();
            self.first += 1;
        }
        if timed_out {
            self.backoff = (2 * self.backoff + micros(period)).min(MAX_BACKOFF);
        }
        lost
    }

    pub fn answer_time(&self) -> Option<Duration> {
        self.delay.map(|(mean, _)| Duration::from_micros(mean))
    }

    /// Counts everything that is not acknowledged as lost.
    pub fn abandon(&mut self, report: impl FnMut(Token, Tick, bool)) {
        self.settle(Duration::MAX, Duration::ZERO, || Duration::ZERO, report);
    }

    /// The tick through which every datagram's fate is known, before the flush of `tick`.
    #[inline]
    pub fn resolved(&self, tick: Tick) -> Tick {
        self.sent.front().map_or(tick, |sent| sent.tick) - 1
    }

    /// The number of the oldest datagram in flight that carries anything.
    pub fn oldest_unacked_with_tokens(&self) -> Option<u64> {
        self.sent.iter().position(|sent| sent.tokens > 0 && !sent.acked).map(|at| self.first + at as u64)
    }

    /// Since when datagrams have been going out with no acknowledgement at all.
    #[inline]
    pub fn silent_since(&self) -> Option<Duration> {
        self.unanswered_since
    }

    /// Stops counting silence, once no datagram is waiting for an answer.
    pub fn forget_silence(&mut self) {
        self.unanswered_since = None;
    }
}
