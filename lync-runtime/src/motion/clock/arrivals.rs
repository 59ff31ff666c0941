//! Which tick is arriving at any instant, from the times at which the recent ones did. Every time here is in ticks.

use std::collections::VecDeque;

/// A straight line fitted to the recent arrivals by least squares. Its slope is the server's rate, so a server that
/// runs slow is followed as closely as one that keeps time.
#[derive(Default)]
pub(super) struct Arrivals {
    /// The client's own time, and the tick that had come by then.
    samples: VecDeque<(f64, f64)>,
    strays: u32,
    /// A point of the line, and its slope.
    centre: (f64, f64),
    pub rate: f64,
}

impl Arrivals {
    /// The seconds of arrivals that count, and how many count at least.
    const WINDOW: f64 = 2.0;
    const FEWEST: usize = 16;
    /// This many strays in a row are a lasting change.
    const STRAYS: u32 = 4;
    /// The weight of the belief that the server keeps its rate, which is that of some eight arrivals. Without it the
    /// jitter of the first few would pass for a rate.
    const PRIOR: f64 = 40.0;

    /// A line through one point at the nominal rate, which the first arrival that is no stray replaces.
    pub fn through(now: f64, tick: f64) -> Self {
        Self { centre: (now, tick), rate: 1.0, ..Self::default() }
    }

    pub fn tick_at(&self, now: f64) -> f64 {
        self.centre.1 + self.rate * (now - self.centre.0)
    }

    /// Returns whether the line has started again. An arrival is a stray if it is further off than `far`. One that
    /// `may_be_resent` can be late by a whole outage, which says nothing of the server's time.
    pub fn push(&mut self, now: f64, tick: f64, may_be_resent: bool, far: f64, hz: f64) -> bool {
        let early_by = tick - self.tick_at(now);
        if may_be_resent && early_by < -far {
            return false;
        }
        self.strays = if early_by.abs() > far { self.strays + 1 } else { 0 };
        // Chance can make a tick late but not early, so one that is shows at once that those before it were late.
        let has_changed = self.strays == Self::STRAYS || early_by > far;
        if has_changed {
            *self = Self::default();
        }
        if self.strays == 0 {
            self.samples.push_back((now, tick));
            // The count bounds the samples too, since a transport's clock can stand still.
            while self.samples.len() > Self::FEWEST
                && (now - self.samples[0].0).max(self.samples.len() as f64) > Self::WINDOW * hz
            {
                self.samples.pop_front();
            }
            self.fit();
        }
        has_changed
    }

    fn fit(&mut self) {
        let count = self.samples.len() as f64;
        let sums = self.samples.iter().fold((0.0, 0.0), |sums, (now, tick)| (sums.0 + now, sums.1 + tick));
        self.centre = (sums.0 / count, sums.1 / count);
        let (mut spread, mut shared) = (Self::PRIOR, Self::PRIOR);
        for (now, tick) in &self.samples {
            spread += (now - self.centre.0).powi(2);
            shared += (now - self.centre.0) * (tick - self.centre.1);
        }
        self.rate = (shared / spread).clamp(0.05, 20.0);
    }
}
