//! Keeps `owner_only` fields and references out of every entry that would send them alike to all its recipients.
//!
//! Only a set encodes a field for each viewer. Each entry describes all that it sends, so the description shows such a
//! field wherever else it has been put.

use crate::facts::{Marks, unless};
use crate::reference::{Reference, Target};
use crate::{Describer, Description};

const UNPROTECTED: &str = " (unprotected)";

impl Describer {
    /// Describes a record on behalf of a set, which sends each viewer only the `owner_only` fields and the references
    /// that it may have.
    pub fn protecting_owner_only(&mut self, describe: impl FnOnce(&mut Describer)) {
        let before = std::mem::replace(&mut self.is_in_set, true);
        describe(self);
        self.is_in_set = before;
    }

    /// Notes a kind of field that only a set can send.
    pub(crate) fn per_viewer(&mut self, kind: &str) {
        self.note(format_args!("{kind}{}", if self.is_in_set { "" } else { UNPROTECTED }));
    }
}

impl Description {
    /// What is wrong, if an entry other than a set has an `owner_only` field or a reference. No server starts then.
    pub fn leak(&self) -> Option<String> {
        let line = self.lines().iter().find(|line| line.codec.contains(UNPROTECTED))?;
        Some(if line.codec.contains("owner_only") {
            format!("`{}` is `owner_only`, but its entry would send it to others: keep the record in a set", line.path)
        } else {
            format!("`{}` is a `Reference`, which only a set's record can carry: send the record's id", line.path)
        })
    }
}

/// Says, ahead of its codec, that a field is for the owner.
pub fn describe_owner_only(describer: &mut Describer, name: &str) {
    describer.field(name, |describer| describer.per_viewer("owner_only"));
}

/// Tells a type under any alias: the inherent items hide those of [`OtherShape`].
pub struct Shape<T>(std::marker::PhantomData<T>);

impl<T> Shape<Option<T>> {
    pub const OWNER_ONLY_MISTAKE: Option<&'static str> = None;
}

impl<T> Shape<Reference<T>> {
    pub const OWNER_ONLY_MISTAKE: Option<&'static str> = None;
    pub const IS_REFERENCE: bool = true;

    pub fn target(field: &Reference<T>) -> Option<Target> {
        field.target()
    }

    pub fn set_target(field: &mut Reference<T>, target: Option<Target>) {
        *field = Reference::to(target);
    }
}

pub trait OtherShape<T> {
    const OWNER_ONLY_MISTAKE: Option<&'static str> =
        unless(false, "an `owner_only` field reads as `None` for everyone else: make its type an `Option`");
    const IS_REFERENCE: bool = false;

    fn target(_: &T) -> Option<Target> {
        None
    }

    fn set_target(_: &mut T, _: Option<Target>) {}
}

impl<T> OtherShape<T> for Shape<T> {}

/// What is wrong with a field of a record, which has these `marks` inside its type.
pub const fn record_field_mistake(
    marks: Marks,
    is_reference: bool,
    follows: bool,
    newest: bool,
) -> Option<&'static str> {
    if let Some(mistake) = marks.mistake_in_record() {
        Some(mistake)
    } else if is_reference {
        unless(!newest, "a reference arrives in order with the record that it names: drop `newest`")
    } else if follows {
        Some("`follows` needs a record to follow: make this field a `Reference<T>`")
    } else {
        unless(
            !marks.has(Marks::REFERENCE),
            "an `Option`, a list or a struct around a reference would tell of a record that is hidden: write the \
             field's type as `Reference<T>`, which can be `Reference::NONE`; for many, let each of them refer to this \
             record",
        )
    }
}
