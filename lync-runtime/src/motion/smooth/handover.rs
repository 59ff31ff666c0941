//! Drawing a record that passes between being moved by this client, in the present, and being drawn in the past.
//!
//! It is in different places on the two timelines. So it is drawn off its new one by an *error*, which starts as that
//! difference and is worked off gradually.

use crate::Tick;
use crate::motion::Moment;
use crate::motion::numbers::{self, Values, blended};
use lync_codec::Record;

/// The share of its own movement that a record gives up while the past catches up with it.
const SLOWING: f64 = 0.5;

pub(super) struct Handover<T> {
    pub drawn: T,
    /// Whether the client has begun to move the record, or has ceased to.
    pub is_gained: bool,
    /// The latest tick when that happened.
    pub since: Tick,
    /// When the record teleports, if it is about to.
    pub jumps_at: Option<Moment>,
    /// Whether its removal had arrived by the last frame.
    pub is_dying: bool,
    /// For each interpolated field. It is empty until the record has been drawn on its new timeline.
    fields: Vec<FieldError>,
    /// The ticks until the error starts to fade, and those that fading then takes.
    patience: f64,
    fading: f64,
}

struct FieldError {
    /// The field on its new timeline, and what is added to that.
    value: Values,
    error: Values,
}

impl<T: Record> Handover<T> {
    /// `gap` is the ticks between the timelines, and `shortest` the least time that an error takes to fade.
    pub fn new(drawn: T, is_gained: bool, since: Tick, gap: f64, shortest: f64) -> Self {
        // A record that is lost is ahead of its new timeline, where fading would move it backwards. It waits for the
        // past to catch up, and only what is left then was a wrong guess.
        let (patience, fading) = if is_gained { (0.0, (2.0 * gap).max(shortest)) } else { (gap, shortest) };
        Self { drawn, is_gained, since, jumps_at: None, is_dying: false, fields: Vec::new(), patience, fading }
    }

    pub fn is_over(&self) -> bool {
        self.fading <= 0.0
    }

    /// Lets `elapsed` ticks pass. Catching up with a record that `is_moving` takes longer, since it goes on meanwhile.
    pub fn wait(&mut self, elapsed: f64, is_moving: bool) {
        // The past has a teleport still to draw, and fading towards it would sweep back across that.
        if self.jumps_at.is_some() {
            return;
        }
        if self.patience > 0.0 {
            self.patience -= if is_moving { elapsed * SLOWING * 0.8 } else { elapsed };
            return;
        }
        let left = (1.0 - elapsed / self.fading).max(0.0);
        self.fading -= elapsed;
        for error in self.fields.iter_mut().flat_map(|field| &mut field.error) {
            *error *= left;
        }
    }

    /// Draws the record, which is `record` on its new timeline.
    pub fn draw(&mut self, record: &T, is_moving: bool) {
        let is_first = self.fields.is_empty();
        for (index, field) in blended::<T>().iter().enumerate() {
            let (blend, value) = (T::BLENDS[field], numbers::read(record, field));
            if is_first {
                let error = numbers::difference(blend, &value, &numbers::read(&self.drawn, field));
                self.fields.push(FieldError { value, error });
                continue;
            }
            let state = &mut self.fields[index];
            let moved = numbers::difference(blend, &std::mem::replace(&mut state.value, value), &state.value);
            if self.is_gained {
                state.notice_restart(&moved);
            } else {
                state.give_up(&moved, if is_moving { SLOWING } else { 1.0 });
            }
        }
        for field in 0..T::FIELDS.len() {
            self.drawn.copy_field(record, field);
        }
        for (field, state) in blended::<T>().iter().zip(&self.fields) {
            let mut value = state.value.clone();
            numbers::shift(T::BLENDS[field], &mut value, &state.error, 1.0);
            numbers::write(&mut self.drawn, field, &value);
        }
    }
}

impl FieldError {
    /// Takes a `share` of a movement towards what is drawn off the error.
    fn give_up(&mut self, moved: &[f64], share: f64) {
        for (error, moved) in self.error.iter_mut().zip(moved) {
            *error -= (moved * share).clamp(error.min(0.0), error.max(0.0));
        }
    }

    /// Drops the error if the owner has gone on from where the record is drawn, and not from its own value. Adding the
    /// error to that again in every frame would drive the record away.
    fn notice_restart(&mut self, moved: &[f64]) {
        let from_value: f64 = moved.iter().map(|moved| moved.powi(2)).sum();
        let from_drawn: f64 = moved.iter().zip(&self.error).map(|(moved, error)| (moved - error).powi(2)).sum();
        if from_drawn < from_value {
            self.error.fill(0.0);
        }
    }
}
