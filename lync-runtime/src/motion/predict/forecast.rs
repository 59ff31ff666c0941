//! The states that a client expects its own record to go through, and how it is drawn among them.

use crate::Tick;
use crate::motion::Moment;
use crate::motion::numbers::{self, Values, blended};
use lync_codec::Record;
use std::collections::VecDeque;
use std::time::Duration;

/// How long the visible error of a correction takes to fade.
const EASING: Duration = Duration::from_millis(200);

/// What the server's state for a tick showed of the prediction.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Comparison {
    Right,
    /// It was off by less than the codecs can tell, as when two machines round a sine differently.
    Close,
    Wrong,
}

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
    pub drawn: T,
}

impl<T: Record> Forecast<T> {
    pub fn new(id: i64, tick: Tick, record: T) -> Self {
        let (drawn, states) = (record.clone(), [State { record, jumped: false }].into());
        Self { id, states, confirmed: tick, error: None, drawn }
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

    /// Predicts through `tick`. `step` gives the state of a tick from the one before, and whether it is a jump.
    pub fn extend(&mut self, tick: Tick, mut step: impl FnMut(&T, Tick) -> (T, bool)) {
        while self.end() < tick {
            let (record, jumped) = step(self.latest(), self.end() + 1);
            self.states.push_back(State { record, jumped });
        }
    }

    /// Gives every state the references of the set's record. Reports leave them out, and they are not predicted.
    pub fn take_references(&mut self, record: &T) {
        for field in T::REFERENCES.iter() {
            for state in &mut self.states {
                state.record.copy_field(record, field);
            }
        }
    }

    /// Compares the server's state for a tick that has been predicted.
    pub fn check(&self, tick: Tick, truth: &T) -> Comparison {
        let predicted = &self.states[tick.since(self.confirmed) as usize].record;
        let mut verdict = Comparison::Right;
        for field in (0..T::FIELDS.len()).filter(|&field| !predicted.same_field(truth, field)) {
            if predicted.field_bytes(field) != truth.field_bytes(field) {
                return Comparison::Wrong;
            }
            verdict = Comparison::Close;
        }
        verdict
    }

    /// Forgets the states before a tick that was predicted rightly.
    pub fn confirm(&mut self, tick: Tick) {
        self.states.drain(..tick.since(self.confirmed) as usize);
        self.confirmed = tick;
    }

    /// Takes over from a forecast that was wrong, so that what is drawn does not leap, unless either has a jump.
    pub fn ease_from(&mut self, mut wrong: Self, at: Moment, now: Duration) {
        if !self.states.iter().chain(&wrong.states).any(|state| state.jumped) {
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
        (0..T::FIELDS.len()).for_each(|field| self.drawn.copy_field(&to.record, field));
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
