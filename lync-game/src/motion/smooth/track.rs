//! One record over a stretch of time, from its add to its removal.

use super::curve::Curve;
use crate::motion::Moment;
use crate::motion::numbers::{self, blended};
use lync_codec::{Fields, Patch, Record};
use lync_runtime::Cause;
use smallvec::SmallVec;
use std::collections::VecDeque;

/// The records that have had one id, the earliest first. An id can be taken again while its last record is still drawn.
pub(super) type Lives<T> = SmallVec<[Track<T>; 1]>;
/// In an order that is the same in every run.
pub(super) type ById<V> = indexmap::IndexMap<i64, V, foldhash::fast::RandomState>;

pub(super) struct Track<T: Record> {
    pub born: Moment,
    pub died: Option<(Moment, Cause)>,
    /// The stepped fields as they were before `steps`.
    pub record: T,
    steps: VecDeque<(Moment, T::Patch)>,
    /// One for each interpolated field.
    curves: SmallVec<[Curve; 1]>,
}

impl<T: Record> Track<T> {
    pub fn new(born: Moment, record: T) -> Self {
        let curves = blended::<T>().iter().map(|field| Curve::new(born, numbers::read(&record, field))).collect();
        Self { born, died: None, record, steps: VecDeque::new(), curves }
    }

    pub fn has_died_by(&self, at: Moment) -> bool {
        self.died.is_some_and(|(died, _)| died <= at)
    }

    /// The interpolated fields, each with its curve.
    pub fn curves(&self) -> impl Iterator<Item = (usize, &Curve)> {
        const { blended::<T>() }.iter().zip(&self.curves)
    }

    /// As [`curves`](Self::curves), with the record beside them.
    #[inline]
    pub fn split(&mut self) -> (&mut T, impl Iterator<Item = (usize, &mut Curve)>) {
        (&mut self.record, const { blended::<T>() }.iter().zip(&mut self.curves))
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

    /// Applies the steps up to `at`, and forgets all that is earlier.
    #[inline]
    pub fn advance(&mut self, at: Moment) {
        while let Some((_, patch)) = self.steps.pop_front_if(|(step, _)| *step <= at) {
            patch.apply(&mut self.record);
        }
        self.curves.iter_mut().for_each(|curve| curve.forget_before(at));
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
