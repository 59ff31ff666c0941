//! The states that a client expects its own record to go through, and how it is drawn among them.

use crate::Tick;
use crate::motion::Moment;
use crate::motion::attach::changes_parent;
use crate::motion::numbers::{self, Values, blended};
use lync_codec::{Fields, Record};
use std::collections::VecDeque;
use std::time::Duration;

/// How long the visible error of a correction takes to fade.
const EASING: Duration = Duration::from_millis(200);

struct State<T> {
    record: T,
    jumped: bool,
}

pub(super) struct Forecast<T> {
    pub id: i64,
    /// The server's state at `confirmed`, then one for each later tick.
    states: VecDeque<State<T>>,
    confirmed: Tick,
    /// For each interpolated field, what was drawn less what should have been, and when that was found.
    error: Option<(Vec<Values>, Duration)>,
    /// The fields that are predicted: those that are interpolated, and any that a step has changed, in this forecast or
    /// in those that it has replaced.
    pub predicted_fields: Fields,
    pub drawn: T,
}

impl<T: Record> Forecast<T> {
    pub fn new(id: i64, tick: Tick, record: T) -> Self {
        let (drawn, states) = (record.clone(), [State { record, jumped: false }].into());
        Self { id, states, confirmed: tick, error: None, predicted_fields: blended::<T>(), drawn }
    }

    pub fn confirmed(&self) -> Tick {
        self.confirmed
    }

    pub fn latest(&self) -> &T {
        &self.states[self.states.len() - 1].record
    }

    fn end(&self) -> Tick {
        self.confirmed + (self.states.len() as u64 - 1)
    }

    /// Predicts through `tick`, or for as long as `step` has a result: the state of a tick from the one before, and
    /// whether it is a jump.
    pub fn extend(&mut self, tick: Tick, mut step: impl FnMut(&T, Tick) -> Option<(T, bool)>) {
        while self.end() < tick
            && let Some((record, jumped)) = step(self.latest(), self.end() + 1)
        {
            let unchanged = Fields::all::<T>().without(self.predicted_fields);
            self.predicted_fields |= unchanged.filter(|field| !record.same_field(self.latest(), field));
            self.states.push_back(State { record, jumped });
        }
    }

    /// Gives every state the references of the set's record. Reports leave them out, and they are not predicted. A
    /// rider's parent is left alone, since it goes with the pose.
    pub fn take_references(&mut self, record: &T) {
        for field in T::REFERENCES.iter().filter(|&field| T::RIDES.is_none_or(|riding| riding.field != field)) {
            for state in &mut self.states {
                state.record.copy_field(record, field);
            }
        }
    }

    /// Whether a tick that has been predicted was exactly as the server says.
    pub fn is_right(&self, tick: Tick, truth: &T) -> bool {
        let predicted = self.state(tick);
        predicted.is_some_and(|predicted| (0..T::FIELDS.len()).all(|field| predicted.same_field(truth, field)))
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
        let at_first = differing(replayed.confirmed);
        !at_first.is_empty()
            && !((at_first | differing(self.end().min(replayed.end()))) & replayed.predicted_fields).is_empty()
    }

    fn state(&self, tick: Tick) -> Option<&T> {
        Some(&self.states.get(usize::try_from(tick.0.checked_sub(self.confirmed.0)?).ok()?)?.record)
    }

    /// Forgets the states before a tick that was predicted rightly.
    pub fn confirm(&mut self, tick: Tick) {
        self.states.drain(..tick.since(self.confirmed) as usize);
        self.confirmed = tick;
    }

    /// Takes over from a forecast that was wrong, so that what is drawn does not leap, unless either has a jump.
    pub fn ease_from(&mut self, mut wrong: Self, at: Moment, now: Duration) {
        let has_jump = self.states.iter().chain(&wrong.states).any(|state| state.jumped);
        if !has_jump && !changes_parent(wrong.latest(), self.latest()) {
            wrong.draw(at, now);
            self.draw(at, now);
            let error = blended::<T>().iter().map(|field| {
                let [right, drawn] = [&self.drawn, &wrong.drawn].map(|record| numbers::read(record, field));
                numbers::difference(T::BLENDS[field], &right, &drawn)
            });
            self.error = Some((error.collect(), now));
        }
    }

    /// Sets `drawn` for the input time `at`. The step of a tick is spread over the frames until the next is due.
    pub fn draw(&mut self, at: Moment, now: Duration) {
        let last = self.states.len() - 1;
        let index = at.tick().since(self.confirmed).min(last as u64) as usize;
        let (from, to) = (&self.states[index.saturating_sub(1)], &self.states[index]);
        let share = if to.jumped || at.tick() > self.end() { 1.0 } else { at.fraction() };
        self.error.take_if(|(_, found)| to.jumped || now.saturating_sub(*found) >= EASING);
        // The last state is a later one than `to` while late presses are being worked off, and it has them all.
        for field in 0..T::FIELDS.len() {
            self.drawn.copy_field(&self.states[last].record, field);
        }
        for (index, field) in blended::<T>().iter().enumerate() {
            let [from, to] = [from, to].map(|state| numbers::read(&state.record, field));
            let mut values = numbers::between(T::BLENDS[field], &from, &to, share);
            if let Some((error, found)) = &self.error {
                let left = 1.0 - now.saturating_sub(*found).div_duration_f64(EASING);
                numbers::shift(T::BLENDS[field], &mut values, &error[index], left);
            }
            numbers::write(&mut self.drawn, field, &values);
        }
    }
}
