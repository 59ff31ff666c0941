//! Noticing a game loop that calls only one of `receive` and `flush`, which would otherwise just time out.

use std::time::Duration;

/// How long one call may go on without the other.
const PATIENCE: Duration = Duration::from_secs(3);
/// The most that one call counts for, so that a game which stalls is not taken for one which forgets.
const LONGEST_STEP: Duration = Duration::from_millis(250);
/// What a `receive` counts for if no transport has a clock.
const UNTIMED_STEP: Duration = Duration::from_millis(10);

/// Logs at most one warning in its life.
pub(crate) struct MissingCall {
    /// "server" or "client".
    side: &'static str,
    without_flush: Duration,
    without_receive: Duration,
    warned: bool,
}

impl MissingCall {
    pub fn new(side: &'static str) -> Self {
        Self { side, without_flush: Duration::ZERO, without_receive: Duration::ZERO, warned: false }
    }

    /// Notes a `receive`, which came `elapsed` after the one before.
    pub fn received(&mut self, elapsed: Option<Duration>) {
        self.without_receive = Duration::ZERO;
        self.without_flush += elapsed.unwrap_or(UNTIMED_STEP).min(LONGEST_STEP);
        if self.without_flush > PATIENCE {
            self.warn("sends nothing: call `flush()` at the end of each tick");
        }
    }

    /// Notes a `flush`. Only `receive` reads the clock, so each counts for one tick's `period`.
    pub fn flushed(&mut self, period: Duration) {
        self.without_flush = Duration::ZERO;
        self.without_receive += period.min(LONGEST_STEP);
        if self.without_receive > PATIENCE {
            self.warn("takes nothing in: call `receive()` at the start of each tick");
        }
    }

    #[cold]
    fn warn(&mut self, advice: &str) {
        if !std::mem::replace(&mut self.warned, true) {
            tracing::warn!("the {} {advice}", self.side);
        }
    }
}
