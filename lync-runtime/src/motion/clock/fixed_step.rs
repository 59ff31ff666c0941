//! Running a game's ticks at a fixed rate, whatever its frames do.

use std::ops::Range;
use std::time::Duration;

const NANOS: u128 = 1_000_000_000;

/// Tells a loop how many ticks are due. It has no clock: give it the time since any fixed moment.
///
/// The rate is exact over any length of time. After a stall it catches up a quarter of a second and lets the rest go,
/// so a slow machine never falls ever further behind.
#[derive(Clone, Debug)]
pub struct FixedStep {
    hz: u32,
    start: Option<Duration>,
    /// The ticks since the start that have been run or let go.
    passed: u64,
    run: u64,
}

impl FixedStep {
    /// A rate of `hz` ticks a second. The first is due at once.
    ///
    /// # Panics
    /// If `hz` is zero.
    pub fn new(hz: u32) -> Self {
        assert!(hz > 0, "a fixed step needs a rate of at least one tick a second");
        Self { hz, start: None, passed: 0, run: 0 }
    }

    /// The numbers of the ticks to run now, counted from zero.
    pub fn due(&mut self, now: Duration) -> Range<u64> {
        self.start.get_or_insert(now);
        let owed = ((self.scaled(now) / NANOS) as u64 + 1).saturating_sub(self.passed);
        let first = self.run;
        self.passed += owed;
        self.run += owed.min(u64::from(self.hz / 4).max(2));
        first..self.run
    }

    /// How long a loop with nothing else to do can sleep.
    pub fn until_next(&self, now: Duration) -> Duration {
        let left = (u128::from(self.passed) * NANOS).saturating_sub(self.scaled(now));
        Duration::from_nanos(left.div_ceil(self.hz.into()) as u64)
    }

    /// How far `now` is from the last tick to the next, from 0 to 1.
    pub fn fraction(&self, now: Duration) -> f32 {
        (1.0 - self.until_next(now).as_secs_f32() * self.hz as f32).clamp(0.0, 1.0)
    }

    /// The seconds in one tick.
    pub fn dt(&self) -> f32 {
        1.0 / self.hz as f32
    }

    /// The billionths of a tick since the start.
    fn scaled(&self, now: Duration) -> u128 {
        now.saturating_sub(self.start.unwrap_or(now)).as_nanos() * u128::from(self.hz)
    }
}
