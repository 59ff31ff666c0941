//! Keeps a record's `owner_only` fields out of every entry that would send them to others.
//!
//! Each entry describes all that it sends, so the description shows such a field wherever it has been put.

use crate::facts::unless;
use crate::{Describer, Description};

const UNPROTECTED: &str = "owner_only (unprotected)";

impl Describer {
    /// Describes a record on behalf of an entry that sends its `owner_only` fields to the owner alone.
    pub fn protecting_owner_only(&mut self, describe: impl FnOnce(&mut Describer)) {
        let before = std::mem::replace(&mut self.protects_owner_only, true);
        describe(self);
        self.protects_owner_only = before;
    }
}

impl Description {
    /// The path of an `owner_only` field whose entry would send it to anyone. No server starts with one.
    pub fn unprotected_field(&self) -> Option<&str> {
        self.lines().iter().find(|line| line.codec.contains(UNPROTECTED)).map(|line| &*line.path)
    }
}

/// Says, ahead of its codec, that a field is for the owner.
pub fn describe_owner_only(describer: &mut Describer, name: &str) {
    let note = if describer.protects_owner_only { "owner_only" } else { UNPROTECTED };
    describer.field(name, |describer| describer.note(note));
}

/// Tells an `Option` under any alias: the inherent constant hides the one of [`NotAnOption`].
pub struct Shape<T>(std::marker::PhantomData<T>);

impl<T> Shape<Option<T>> {
    pub const OWNER_ONLY_MISTAKE: Option<&'static str> = None;
}

pub trait NotAnOption {
    const OWNER_ONLY_MISTAKE: Option<&'static str> =
        unless(false, "an `owner_only` field reads as `None` for everyone else: make its type an `Option`");
}

impl<T> NotAnOption for Shape<T> {}
