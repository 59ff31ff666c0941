//! The states that a client expects its own record to go through, and how it is drawn among them.

use crate::Tick;
use crate::motion::Moment;
use crate::motion::attach::changes_parent;
use crate::motion::numbers::blended;
use crate::rollback::{Agreement, Correction, Fade, Judge, Scorecard, Timeline, frame_within, pose};
use lync_codec::{Fields, Record};
use std::time::Duration;

#[derive(Clone)]
struct State<T> {
    record: T,
    jumped: bool,
}

pub(super) struct Forecast<T> {
    pub id: i64,
    timeline: Timeline<State<T>>,
    fade: Option<Fade>,
    /// The fields that are predicted: those that are interpolated, and any that a step has changed, in this forecast or
    /// in those that it has replaced.
    pub predicted_fields: Fields,
    pub drawn: T,
}

impl<T: Record> Forecast<T> {
    pub fn new(id: i64, tick: Tick, record: T) -> Self {
        let (drawn, timeline) = (record.clone(), Timeline::new(tick, State { record, jumped: false }));
        Self { id, timeline, fade: None, predicted_fields: blended::<T>(), drawn }
    }

    pub fn confirmed(&self) -> Tick {
        self.timeline.confirmed()
    }

    pub fn depth(&self) -> u64 {
        self.timeline.depth()
    }

    pub fn latest(&self) -> &T {
        &self.timeline.latest().record
    }

    /// Predicts through `tick`, or for as long as `step` has a result: the state of a tick from the one before, and
    /// whether it is a jump.
    pub fn extend(&mut self, tick: Tick, mut step: impl FnMut(&T, Tick) -> Option<(T, bool)>) {
        while self.timeline.end() < tick
            && let Some((record, jumped)) = step(self.latest(), self.timeline.end() + 1)
        {
            let unchanged = Fields::all::<T>().without(self.predicted_fields);
            self.predicted_fields |= unchanged.filter(|field| !record.same_field(self.latest(), field));
            *self.timeline.advance() = State { record, jumped };
        }
    }

    /// Gives every state the references of the set's record. Reports leave them out, and they are not predicted. A
    /// rider's parent is left alone, since it goes with the pose.
    pub fn take_references(&mut self, record: &T) {
        for field in T::REFERENCES.iter().filter(|&field| T::RIDES.is_none_or(|riding| riding.field != field)) {
            for state in self.timeline.states_mut() {
                state.record.copy_field(record, field);
            }
        }
    }

    /// Whether a tick that has been predicted was as the server says: exactly, but for the fields that have asked for a
    /// tolerance. A report has every bit, so the codec's rounding excuses nothing.
    pub fn is_right(&self, tick: Tick, truth: &T) -> bool {
        let Some(predicted) = self.state(tick) else { return false };
        (0..T::FIELDS.len()).all(|field| {
            let is_tolerant = T::TOLERANCES.get(field).is_some_and(|it| it.allowed > 2.0 * it.rounding);
            predicted.same_field(truth, field)
                || is_tolerant && !matches!(Judge::default().compare(predicted, truth, field), Agreement::Wrong(_))
        })
    }

    /// Whether what the steps work out was wrong here, given the forecast that was replayed in its place. A field that
    /// no step changes is not predicted, and an error that is less than the codecs can tell, as when two machines round
    /// a sine differently, does not count.
    pub fn is_corrected_by(&self, replayed: &Self) -> bool {
        let differing = |tick| match (self.state(tick), replayed.state(tick)) {
            (Some(old), Some(new)) => Fields::all::<T>()
                .filter(|field| !old.same_field(new, field) && old.field_bytes(field) != new.field_bytes(field)),
            _ => Fields::NONE,
        };
        let (at_first, end) = (differing(replayed.confirmed()), self.timeline.end().min(replayed.timeline.end()));
        !at_first.is_empty() && !((at_first | differing(end)) & replayed.predicted_fields).is_empty()
    }

    /// Notes each field that was wrong here at the tick that `replayed` starts from.
    pub fn list_errors(&self, replayed: &Self, score: &mut Scorecard) {
        let (tick, mut judge) = (replayed.confirmed(), Judge::default());
        let Some(predicted) = self.state(tick) else { return };
        for (field, info) in T::FIELDS.iter().enumerate() {
            if let Agreement::Near(size) | Agreement::Wrong(size) =
                judge.compare(predicted, &replayed.timeline.first().record, field)
            {
                score.note(Correction { tick, set: T::NAME, id: self.id, field: info.name, size });
            }
        }
    }

    fn state(&self, tick: Tick) -> Option<&T> {
        Some(&self.timeline.get(tick)?.record)
    }

    /// Forgets the states before a tick that was predicted rightly.
    pub fn confirm(&mut self, tick: Tick) {
        self.timeline.confirm(tick);
    }

    /// Takes over from a forecast that was wrong, so that what is drawn does not leap, unless either has a jump.
    pub fn ease_from(&mut self, mut wrong: Self, at: Moment, now: Duration) {
        let has_jump = self.timeline.states().chain(wrong.timeline.states()).any(|state| state.jumped);
        if !has_jump && !changes_parent(wrong.latest(), self.latest()) {
            wrong.draw(at, now);
            self.draw(at, now);
            self.fade = Fade::between(&self.drawn, &wrong.drawn, now);
        }
    }

    /// Sets `drawn` for the input time `at`.
    pub fn draw(&mut self, at: Moment, now: Duration) {
        let (from, to, share) = frame_within(&self.timeline, at);
        self.fade.take_if(|fade| to.jumped || fade.is_over(now));
        let share = if to.jumped { 1.0 } else { share };
        pose(&mut self.drawn, &self.timeline.latest().record, &from.record, &to.record, share);
        if let Some(fade) = &self.fade {
            fade.apply(&mut self.drawn, now);
        }
    }
}
