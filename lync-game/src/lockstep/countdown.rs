//! The time before a match's first tick. The host's clock decides it, and each guest follows the host's packets.

use std::time::Duration;

#[derive(Default)]
pub(super) struct Countdown {
    left: Duration,
    /// The least that has been reported since the last frame. That frame's time passed before the report was read, so
    /// it must not be taken off the report.
    reported: Option<Duration>,
    /// On a guest, how long a report takes to come from the host.
    pub latency: Duration,
}

impl Countdown {
    /// A countdown that had so long left when it was reported.
    pub fn new(left: Duration, latency: Duration) -> Self {
        if left.is_zero() {
            return Self::default();
        }
        Self { left: Duration::MAX, reported: Some(left.saturating_sub(latency)), latency }
    }

    #[inline]
    pub fn is_running(&self) -> bool {
        !self.left.is_zero()
    }

    pub fn left(&self) -> Duration {
        self.reported.map_or(self.left, |reported| reported.min(self.left))
    }

    /// Takes in what the host had left when it sent a packet. A packet that was held up says too much, so the least
    /// counts.
    #[inline]
    pub fn report(&mut self, left: Duration) {
        if self.is_running() {
            self.reported = Some(left.saturating_sub(self.latency).min(self.left()));
        }
    }

    /// Lets a frame's time pass, and returns the part of it that lies after the countdown.
    #[inline]
    pub fn pass(&mut self, elapsed: Duration) -> Duration {
        if !self.is_running() {
            return elapsed;
        }
        let after = elapsed.saturating_sub(self.left);
        self.left = self.left.saturating_sub(elapsed);
        self.end_frame();
        after
    }

    /// Time that passes from now on counts against the reports so far.
    #[inline]
    pub fn end_frame(&mut self) {
        self.left = self.left();
        self.reported = None;
    }
}
