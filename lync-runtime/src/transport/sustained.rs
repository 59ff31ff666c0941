//! The rate that a path has kept up, as a bound on what single round trips seem to prove.
//!
//! When the way back has a queue too, acknowledgements come in bunches as it empties, and a round trip can show twice
//! the path's rate. Half a second cannot.

use std::time::Duration;

/// The least time that a mean is taken over.
const SPAN: Duration = Duration::from_millis(500);
/// What is kept of the best mean after each span in which the sender wanted to send more.
const DECAY: f64 = 0.97;

#[derive(Clone, Debug)]
pub(super) struct SustainedRate {
    /// The best recent mean, in bytes a second.
    best: f64,
    start: Progress,
}

/// How things stood at one acknowledgement.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Progress {
    pub acked_at: Duration,
    /// When the newest packet that it covers left.
    pub sent_at: Duration,
    /// All the bytes that had been acknowledged.
    pub delivered: u64,
}

impl SustainedRate {
    pub fn new(assumed: f64, start: Progress) -> Self {
        Self { best: assumed, start }
    }

    pub fn get(&self) -> f64 {
        self.best
    }

    /// Takes in an acknowledgement. The sender last came close to its limit at the time `bound_at`.
    #[inline]
    pub fn note(&mut self, end: Progress, bound_at: Duration) {
        let start = self.start;
        // Bytes are delivered no faster than they left, however their acknowledgements come.
        let span = end.acked_at.saturating_sub(start.acked_at).max(end.sent_at.saturating_sub(start.sent_at));
        if span > SPAN {
            let mean = (end.delivered - start.delivered) as f64 / span.as_secs_f64();
            // A sender with little to send learns nothing of what the path could carry.
            let kept = if bound_at >= start.sent_at { DECAY } else { 1.0 };
            (self.best, self.start) = (mean.max(kept * self.best), end);
        }
    }
}
