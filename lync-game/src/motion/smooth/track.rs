//! One record over a stretch of time, from its add to its removal.

use crate::motion::Moment;
use crate::motion::numbers::blended;
use lync_codec::{Fields, Patch, Record};
use lync_runtime::Cause;
use smallvec::SmallVec;
use std::collections::VecDeque;

/// The records that have had one id, the earliest first. An id can be taken again while its last record is still drawn.
pub(super) type Lives<T, C> = SmallVec<[Track<T, C>; 1]>;
/// In an order that is the same in every run.
pub(super) type ById<V> = indexmap::IndexMap<i64, V, foldhash::fast::RandomState>;

pub(super) struct Track<T: Record, C> {
    pub born: Moment,
    pub died: Option<(Moment, Cause)>,
    /// The stepped fields as they were before `steps`.
    pub record: T,
    steps: VecDeque<(Moment, T::Patch)>,
    /// The interpolated fields, or where they are kept.
    pub curves: C,
}

impl<T: Record, C> Track<T, C> {
    pub fn new(born: Moment, record: T, curves: C) -> Self {
        Self { born, died: None, record, steps: VecDeque::new(), curves }
    }

    pub fn has_died_by(&self, at: Moment) -> bool {
        self.died.is_some_and(|(died, _)| died <= at)
    }

    /// Notes the values that the stepped ones among `fields` have in `record` from `at` on.
    #[inline]
    pub fn step(&mut self, at: Moment, record: &T, fields: Fields) {
        let stepped = fields.without(const { blended::<T>() });
        if !stepped.is_empty() {
            // A reliable field can arrive after a newest one of a later tick.
            let place = self.steps.partition_point(|(other, _)| *other <= at);
            self.steps.insert(place, (at, Patch::of(record, stepped)));
        }
    }

    /// Applies the steps up to `at`.
    #[inline]
    pub fn advance(&mut self, at: Moment) {
        while let Some((_, patch)) = self.steps.pop_front_if(|(step, _)| *step <= at) {
            patch.apply(&mut self.record);
        }
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    /// A copy of the record with its stepped fields as they were at `at`.
    pub fn stepped_to(&self, at: Moment) -> T {
        let mut record = self.record.clone();
        self.steps.iter().take_while(|(step, _)| *step <= at).for_each(|(_, patch)| patch.clone().apply(&mut record));
        record
    }
}
