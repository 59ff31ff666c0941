//! When each interpolated set is drawn, and which of those times the player has seen.
//!
//! The network's delay is the same for all sets. A set whose values come more rarely, because of `hz` or because the
//! budget holds them back, is drawn a further *lag* behind, which makes no difference to the others.

use super::Moment;
use crate::client::Currency;
use lync_codec::__private::SetNumber;
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// How much slower or faster a set is drawn while its lag changes. It is in more of a hurry to grow, since values are
/// late until it has.
const GROWTH: f64 = 0.1;
const SHRINKAGE: f64 = 0.05;

/// Each set that is drawn later than others, and by how many parts of a [`Moment`].
pub(in crate::motion) type Lags = SmallVec<[(SetNumber, u32); 2]>;

/// The times at which a client drew its sets in one frame.
#[derive(Clone, Debug, Default)]
pub(in crate::motion) struct Seen {
    /// That of the sets with the least lag.
    pub at: Moment,
    pub lags: Lags,
}

impl Seen {
    pub fn at(at: Moment) -> Self {
        Self { at, lags: Lags::new() }
    }

    pub fn in_set(&self, set: SetNumber) -> Moment {
        let lag = self.lags.iter().find(|(other, _)| *other == set).map_or(0, |&(_, lag)| lag);
        Moment(self.at.0.saturating_sub(lag.into()))
    }
}

/// Set when the game reads an interpolated record. The frame in which it last did is what the player has seen,
/// whether the game draws before it reads the controls or after.
#[derive(Clone, Default)]
pub(in crate::motion) struct ReadFlag(Arc<AtomicBool>);

impl ReadFlag {
    #[inline]
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(super) fn take(&self) -> bool {
        self.0.swap(false, Ordering::Relaxed)
    }
}

/// Tells, at any time during a frame, what the player has seen.
pub(in crate::motion) struct Watched {
    pub(super) flag: ReadFlag,
    pub(super) this_frame: Seen,
    /// The last frame before in which the game drew, if that was recent.
    pub(super) earlier: Option<Seen>,
}

impl Watched {
    pub fn seen(&self) -> &Seen {
        self.earlier.as_ref().filter(|_| !self.flag.0.load(Ordering::Relaxed)).unwrap_or(&self.this_frame)
    }
}

/// One set's lag, in ticks.
pub(super) struct Timeline {
    pub set: SetNumber,
    /// The most ticks, less one, from one value of an interpolated field to the next.
    pub slack: u64,
    pub lag: f64,
    /// The most flushes in a row that have left values waiting lately, and for how many more ticks that counts.
    overload: (f64, f64),
}

/// What a frame tells every timeline.
pub(super) struct Conditions {
    /// The ticks by which the frame has moved the render time on.
    pub advance: f64,
    pub is_fixed: bool,
    pub is_lossy: bool,
    /// The most that an overload may add, and for how long one is remembered.
    pub longest_overload: f64,
    pub memory: f64,
}

impl Timeline {
    pub fn new(set: SetNumber, slack: u64, is_fixed: bool) -> Self {
        Self { set, slack, lag: if is_fixed { 0.0 } else { slack as f64 }, overload: (0.0, 0.0) }
    }

    pub fn follow(&mut self, currency: Currency, conditions: &Conditions) {
        let behind_for = f64::from(currency.behind_for).min(conditions.longest_overload);
        self.overload.1 -= conditions.advance;
        if behind_for >= self.overload.0 || self.overload.1 < 0.0 {
            self.overload = (behind_for, conditions.memory);
        }
        // On a lossy link there is time for the value after one that is lost.
        let waits = if conditions.is_lossy { 2 * self.slack } else { self.slack };
        let target = if conditions.is_fixed { 0.0 } else { waits as f64 + self.overload.0 };
        self.lag += (target - self.lag).clamp(-SHRINKAGE * conditions.advance, GROWTH * conditions.advance);
    }
}
