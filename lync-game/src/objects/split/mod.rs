//! Owner-only fields. A record travels in two sets: what every viewer gets, and what its owner gets, keyed by that
//! owner. The client merges them again. Since hidden keys affect no bytes, neither do the fields.

mod halves;
mod records;
mod view;

pub use records::Records;
pub use view::OwnedView;

use lync_codec::{BitWriter, Describer, Fields, Patch, Record};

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
    let encoded = |record: &T, field| {
        let mut out = BitWriter::default();
        record.encode_field(field, &mut out).ok().map(|()| out.into_bytes())
    };
    (Patch::of(&draft, fields), select(fields, |field| encoded(&draft, field) != encoded(record, field)))
}

fn draft<T: Record, R>(record: &T, change: impl FnOnce(&mut T) -> R) -> (T, Fields) {
    let mut draft = record.clone();
    change(&mut draft);
    let fields = select(Fields::all::<T>(), |field| !draft.same_field(record, field));
    (draft, fields)
}

fn select(fields: Fields, keep: impl Fn(usize) -> bool) -> Fields {
    fields.iter().filter(|&field| keep(field)).fold(Fields::NONE, |kept, field| kept | Fields::one(field))
}

pub(super) const fn newest<T: Record>() -> Fields {
    const { Fields::newest(T::FIELDS) }
}
