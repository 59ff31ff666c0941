//! How far back a player may claim to have been looking.

use crate::Server;
use std::time::Duration;

/// How far back a player may claim to have been looking. A claim of more is cut to the limit.
///
/// The limit is the time that the server measures the client to take to answer, plus `allowance`, and at most `cap`. A
/// set that is drawn later than that because it has fields with `hz` can be rewound further by as much.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RewindLimits {
    /// The limit for everyone, and so the length of each set's history: 1 s by default. Zero turns rewinding off.
    pub cap: Duration,
    /// Room for the client's delay, and for sending inputs early against jitter and loss. The default of 700 ms covers
    /// the most that Lync chooses for the two on any link. Raise it if clients fix a longer delay.
    pub allowance: Duration,
    /// The most ticks, less one, from one value of an interpolated field to the next.
    pub(super) slack: u64,
}

impl Default for RewindLimits {
    fn default() -> Self {
        Self { cap: Duration::from_secs(1), allowance: Duration::from_millis(700), slack: 0 }
    }
}

impl RewindLimits {
    /// The limit in ticks for a client that takes `answer` to answer.
    pub(super) fn reach(&self, answer: Duration, hz: u32) -> f64 {
        // Two ticks are added at any tick rate: an input waits for its tick, and drawing a value needs the next one.
        (answer.as_secs_f64() * f64::from(hz) + Self::ticks(self.allowance, hz) + 2.0).min(Self::ticks(self.cap, hz))
    }

    /// One of the limits in ticks. A client's delay is a few ticks however long they are, so below 12 ticks a second a
    /// limit is as many ticks as it is at that rate.
    pub(super) fn ticks(limit: Duration, hz: u32) -> f64 {
        limit.as_secs_f64() * f64::from(hz.max(12))
    }

    /// The `slack` of a set's fields, for as much of it as counts.
    pub(super) fn allow_for(&self, slack: u64) -> u64 {
        if self.cap.is_zero() { 0 } else { slack }
    }
}

/// Gives a server its [`RewindLimits`].
pub trait Rewinding {
    /// The limits that all of the server's motion entries share.
    fn rewind_limits(&mut self) -> &mut RewindLimits;
}

impl Rewinding for Server {
    fn rewind_limits(&mut self) -> &mut RewindLimits {
        self.shared()
    }
}
