//! The changes of a record's stepped fields that have not been applied to it yet.

use crate::motion::Moment;
use lync_codec::{Fields, Patch, Record};
use std::collections::VecDeque;

/// In the order of time.
pub(super) struct Steps<T: Record>(VecDeque<(Moment, T::Patch)>);

impl<T: Record> Default for Steps<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T: Record> Steps<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Notes the values that `fields` have in `record` from `at` on.
    pub fn add(&mut self, at: Moment, record: &T, fields: Fields) {
        // A change that was withheld can bear a later tick than the next one to the same field, which must still win.
        let mut earlier = self.0.iter().rev().filter(|(_, patch)| !(patch.fields() & fields).is_empty());
        let at = earlier.next().map(|&(other, _)| other).filter(|&other| other > at).unwrap_or(at);
        // A reliable field can arrive after a newest one of a later tick.
        let place = self.0.partition_point(|(other, _)| *other <= at);
        self.0.insert(place, (at, Patch::of(record, fields)));
    }

    /// Applies the steps up to `at`, and forgets them.
    pub fn advance(&mut self, record: &mut T, at: Moment) {
        while let Some((_, patch)) = self.0.pop_front_if(|(step, _)| *step <= at) {
            patch.apply(record);
        }
    }

    /// Applies the steps up to `at`, and keeps them.
    pub fn preview(&self, record: &mut T, at: Moment) {
        self.0.iter().take_while(|(step, _)| *step <= at).for_each(|(_, patch)| patch.clone().apply(record));
    }
}
