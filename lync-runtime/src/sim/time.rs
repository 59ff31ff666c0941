//! Clocks that disagree, and loops that each run at their own rate.

use std::time::Duration;

/// A machine's clock, as a function of the simulator's time.
pub(super) struct Drift {
    rate: f64,
    /// The simulator's time when the rate was set, and what the clock then read.
    since: Duration,
    origin: Duration,
}

impl Drift {
    pub fn new(origin: Duration) -> Self {
        Self { rate: 1.0, since: Duration::ZERO, origin }
    }

    pub fn read(&self, now: Duration) -> Duration {
        let elapsed = now.saturating_sub(self.since);
        self.origin + if self.rate == 1.0 { elapsed } else { elapsed.mul_f64(self.rate) }
    }

    /// Changes the rate with no jump in the reading.
    pub fn set_rate(&mut self, now: Duration, rate: f64) {
        *self = Self { rate: positive(rate), since: now, origin: self.read(now) };
    }
}

/// When a game's loop next runs.
pub(super) struct Schedule {
    period: Duration,
    /// How much of a stall the loop makes up for, by running several times at once.
    catch_up: Duration,
    /// When the next run should have been, and the time before which there is none.
    next: Duration,
    stalled_until: Duration,
}

impl Schedule {
    pub fn new(hz: f64, catch_up: Duration, now: Duration) -> Self {
        let period = period(hz);
        Self { period, catch_up, next: now + period, stalled_until: now }
    }

    pub fn due(&self) -> Duration {
        self.next.max(self.stalled_until)
    }

    pub fn set_rate(&mut self, hz: f64) {
        let last = self.next.saturating_sub(self.period);
        self.period = period(hz);
        self.next = last + self.period;
    }

    pub fn stall_until(&mut self, end: Duration) {
        self.stalled_until = self.stalled_until.max(end);
    }

    /// Notes the run that was due.
    pub fn ran_when_due(&mut self, now: Duration) {
        self.next = self.next.max(now.saturating_sub(self.catch_up)) + self.period;
    }

    /// Notes a run that the test made itself. The next is a whole period later.
    pub fn ran(&mut self, now: Duration) {
        self.next = now + self.period;
    }
}

fn period(hz: f64) -> Duration {
    Duration::from_secs_f64(1.0 / positive(hz)).max(Duration::from_nanos(1))
}

fn positive(rate: f64) -> f64 {
    assert!(rate > 0.0 && rate.is_finite(), "a rate must be a positive number, and {rate} is not");
    rate
}
