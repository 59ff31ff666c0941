//! Owner-only fields. A record travels in two sets: what every viewer gets, and what its owner gets, keyed by that
//! owner. The client merges them again. Since hidden keys affect no bytes, neither do the fields.

mod halves;
mod records;
mod view;

pub use records::Records;
pub use view::OwnedView;

use lync_codec::{Describer, Fields, Patch, Record};

pub(super) fn describe<T: Record>(describer: &mut Describer) {
    describer.protecting_owner_only(T::describe);
}

/// What `change` does to a copy of `record`, as a patch of the fields that differ afterwards.
pub(super) fn difference<T: Record, R>(record: &T, change: impl FnOnce(&mut T) -> R) -> T::Patch {
    let (draft, fields) = draft(record, change);
    Patch::of(&draft, fields)
}

/// The same, and those of its fields that also encode differently, which alone the other side needs to hear of.
pub(super) fn compare<T: Record, R>(record: &T, change: impl FnOnce(&mut T) -> R) -> (T::Patch, Fields) {
    let (draft, fields) = draft(record, change);
    (Patch::of(&draft, fields), fields.filter(|field| draft.field_bytes(field) != record.field_bytes(field)))
}

fn draft<T: Record, R>(record: &T, change: impl FnOnce(&mut T) -> R) -> (T, Fields) {
    let mut draft = record.clone();
    change(&mut draft);
    let fields = Fields::all::<T>().filter(|field| !draft.same_field(record, field));
    (draft, fields)
}

pub(super) const fn newest<T: Record>() -> Fields {
    const { Fields::newest(T::FIELDS) }
}
