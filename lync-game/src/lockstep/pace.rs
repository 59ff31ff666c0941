//! When ticks are due.

use std::time::Duration;

/// A frame's first tick comes this early, and its later ones only when they are due in full. A loop that runs at the
/// tick rate thus plays one tick in each frame, however its frames jitter.
const FIRST_DUE: f64 = 0.5;
const NEXT_DUE: f64 = 0.99;
/// The most time that one frame makes up for, in seconds. The rest of a longer freeze is let go.
const MAX_DEBT: f64 = 0.25;
/// A lead of up to this many ticks is left alone, since frames cannot line up better.
const TOLERATED_LEAD: f64 = 0.6;
const SLOWING_PER_TICK: f64 = 0.05;
const MAX_SLOWING: f64 = 0.1;
const HASTE: f64 = 0.1;

#[derive(Default)]
pub(super) struct Pace {
    /// The time that has not been played, in ticks.
    credit: f64,
    /// How many ticks this machine is ahead of its slowest peer.
    pub lead: f64,
    /// How many ticks a spectator is to make up, by playing a little faster.
    pub lag: f64,
}

impl Pace {
    #[inline]
    pub fn earn(&mut self, elapsed: Duration, hz: u32) {
        let slowing = ((self.lead - TOLERATED_LEAD) * SLOWING_PER_TICK).clamp(0.0, MAX_SLOWING);
        let ticks = elapsed.as_secs_f64() * f64::from(hz);
        let made_up = self.lag.min(ticks * HASTE);
        self.lag -= made_up;
        self.credit += ticks * (1.0 - slowing) + made_up;
    }

    #[inline]
    pub fn forgive_freeze(&mut self, hz: u32) {
        self.credit = self.credit.min((MAX_DEBT * f64::from(hz)).max(2.0));
    }

    #[inline]
    pub fn is_due(&self, first: bool) -> bool {
        self.credit >= if first { FIRST_DUE } else { NEXT_DUE }
    }

    #[inline]
    pub fn spend(&mut self) {
        self.credit -= 1.0;
    }

    /// Time spent waiting is not made up for: falling behind is what gives the late inputs room to arrive.
    pub fn wait(&mut self) {
        self.credit = self.credit.min(FIRST_DUE);
    }

    /// How far the time has come from the last tick to the next.
    pub fn phase(&self) -> f32 {
        (self.credit + 1.0 - FIRST_DUE).clamp(0.0, 1.0) as f32
    }
}
