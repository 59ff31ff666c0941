//! Drawing a predicted record: between two of its ticks, and off them by an error that fades.

use super::Timeline;
use crate::motion::Moment;
use crate::motion::attach::changes_parent;
use crate::motion::numbers::{self, blended};
use lync_codec::Record;
use smallvec::SmallVec;
use std::time::Duration;

/// How long the visible error of a correction takes to fade.
const FADING: Duration = Duration::from_millis(200);

/// What was drawn of a record less what should have been.
pub(crate) struct Fade {
    /// The numbers of each interpolated field in turn.
    error: SmallVec<[f64; 8]>,
    found: Duration,
}

impl Fade {
    /// The error of `drawn`, unless it has none.
    pub fn between<T: Record>(right: &T, drawn: &T, now: Duration) -> Option<Self> {
        let mut error = SmallVec::<[f64; 8]>::new();
        for field in const { blended::<T>() }.iter() {
            let (right, drawn) = (numbers::read(right, field), numbers::read(drawn, field));
            error.extend_from_slice(&numbers::difference(T::BLENDS[field], &right, &drawn));
        }
        let is_visible = error.iter().any(|&error| error != 0.0) && error.iter().all(|error| error.is_finite());
        is_visible.then_some(Self { error, found: now })
    }

    pub fn is_over(&self, now: Duration) -> bool {
        now.saturating_sub(self.found) >= FADING
    }

    /// Adds what is left of the error.
    pub fn apply<T: Record>(&self, record: &mut T, now: Duration) {
        let (left, mut errors) = (1.0 - now.saturating_sub(self.found).div_duration_f64(FADING), &self.error[..]);
        for field in const { blended::<T>() }.iter() {
            let mut values = numbers::read(record, field);
            let error = errors.split_off(..values.len()).unwrap_or_default();
            numbers::shift(T::BLENDS[field], &mut values, error, left.max(0.0));
            numbers::write(record, field, &values);
        }
    }
}

/// The two states that the input time `at` is drawn between, and its share of the way. The step of a tick is spread
/// over the frames until the next is due.
pub(crate) fn frame_within<S: Clone>(timeline: &Timeline<S>, at: Moment) -> (&S, &S, f64) {
    let tick = at.tick().clamp(timeline.confirmed(), timeline.end());
    let to = timeline.get(tick).unwrap_or(timeline.latest());
    let share = if at.tick() > timeline.end() { 1.0 } else { at.fraction() };
    (timeline.get(tick - 1).unwrap_or(to), to, share)
}

/// Sets `drawn` to a share of the way between two states. Its stepped fields are those of the `latest` state, which is
/// a later one than `to` while late presses are being worked off, and has them all.
#[inline]
pub(crate) fn pose<T: Record>(drawn: &mut T, latest: &T, from: &T, to: &T, share: f64) {
    // A rider's parent must be the one that its pose is relative to.
    let latest = if changes_parent(to, latest) { to } else { latest };
    for field in 0..T::FIELDS.len() {
        drawn.copy_field(if const { blended::<T>() }.contains(field) { to } else { latest }, field);
    }
    for field in const { blended::<T>() }.iter() {
        if share != 1.0 && !from.same_field(to, field) {
            let (from, to) = (numbers::read(from, field), numbers::read(to, field));
            numbers::write(drawn, field, &numbers::between(T::BLENDS[field], &from, &to, share));
        }
    }
}
