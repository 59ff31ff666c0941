//! Steady figures from noisy samples. Every time here is in ticks.

use std::collections::VecDeque;

/// The level that 99 in 100 of the recent samples stay within.
#[derive(Default)]
pub(super) struct Percentile {
    samples: VecDeque<f64>,
    sorted: Vec<f64>,
    level: f64,
}

impl Percentile {
    const SAMPLES: usize = 256;

    /// Starts again from a guess, which counts for the first hundred samples.
    pub fn restart(&mut self, guess: f64) {
        self.samples.clear();
        self.push(guess);
    }

    pub fn push(&mut self, sample: f64) {
        if self.samples.len() == Self::SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(sample);
        self.sorted.clear();
        self.sorted.extend(&self.samples);
        self.level = *self.sorted.select_nth_unstable_by(self.samples.len() / 100, |a, b| b.total_cmp(a)).1;
    }

    pub fn level(&self) -> f64 {
        self.level
    }
}

/// How much faster or slower a clock usually runs at most, to mend an error.
pub(super) const SLEW: f64 = 0.1;

/// Moves a clock on by `elapsed`, and towards `target` by running up to `slew` faster or slower.
///
/// It never goes back. Further than `far` from its target, it skips ahead or waits.
pub(super) fn follow(time: f64, elapsed: f64, target: f64, far: f64, slew: f64) -> f64 {
    /// The share of a small error that one tick removes.
    const GAIN: f64 = 0.25;
    let error = target - (time + elapsed);
    if error.abs() > far {
        return time.max(target);
    }
    time + elapsed + (error * (GAIN * elapsed).min(1.0)).clamp(-slew * elapsed, slew * elapsed)
}
