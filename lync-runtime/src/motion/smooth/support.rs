//! What the client's interpolation and the server's history have in common.

use super::curve::Span;
use crate::motion::numbers;
use lync_codec::{Blend, Numbers, Record};

/// In an order that is the same in every run.
pub(super) type ById<V> = indexmap::IndexMap<i64, V, foldhash::fast::RandomState>;

#[inline]
pub(super) fn numbers_of<T: Record>(record: &T, field: usize) -> &dyn Numbers {
    record.numbers(field).expect("only a field of numbers can be marked for interpolation")
}

/// Gives a field its value within a span.
#[inline(always)]
pub(super) fn write_between<T: Record>(record: &mut T, field: usize, &Span { from, to, share }: &Span) {
    match record.numbers_mut(field) {
        // Nearly every call is for this, which needs no list in between.
        Some(value) if T::BLENDS[field] == Blend::Linear && share != 1.0 => {
            (0..value.count()).for_each(|at| value.set_number(at, from[at] + (to[at] - from[at]) * share));
        }
        _ => numbers::write(record, field, &numbers::between(T::BLENDS[field], from, to, share)),
    }
}
