//! Drawing a predicted record: between two of its ticks, and off them by an error that fades.

use super::Timeline;
use crate::motion::Moment;
use crate::motion::attach::changes_parent;
use crate::motion::numbers::{self, blended};
use lync_codec::{Numbers, Record};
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
        for field in (0..T::FIELDS.len()).filter(|&field| const { blended::<T>() }.contains(field)) {
            numbers::each_difference(T::BLENDS[field], right, drawn, field, |step| error.push(step));
        }
        let is_visible = error.iter().any(|&error| error != 0.0) && error.iter().all(|error| error.is_finite());
        is_visible.then_some(Self { error, found: now })
    }

    #[inline]
    pub fn is_over(&self, now: Duration) -> bool {
        now >= self.found + FADING
    }

    /// Adds what is left of the error.
    #[inline]
    pub fn apply<T: Record>(&self, record: &mut T, now: Duration) {
        let left = 1.0 - now.saturating_sub(self.found).as_secs_f64() / FADING.as_secs_f64();
        let mut errors = &self.error[..];
        for field in (0..T::FIELDS.len()).filter(|&field| const { blended::<T>() }.contains(field)) {
            let error = errors.split_off(..record.numbers(field).map_or(0, Numbers::count)).unwrap_or_default();
            numbers::shift_field(record, field, error, left.max(0.0));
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
        let is_blended = const { blended::<T>() }.contains(field);
        drawn.copy_field(if is_blended { to } else { latest }, field);
        if is_blended && share != 1.0 && !from.same_field(to, field) {
            numbers::blend_field(drawn, from, field, share);
        }
    }
}
