//! The records of a set that something else depends on: those that are referred to or followed, and owned objects.

use crate::ids::{KeyIndex, Row};
use foldhash::HashSet;
use lync_codec::__private::Target;
use std::collections::BTreeMap;

/// The watched records that something has happened to. One can be listed more than once.
#[derive(Default)]
pub(crate) struct Touched {
    /// Those that have another key, or are gone.
    pub moved: Vec<Target>,
    /// Those that have another owner, or whose key has another audience.
    pub changed: Vec<Target>,
    /// Whether any key has another audience, if that is being watched.
    pub any_key: bool,
}

impl Touched {
    pub fn all(&self) -> impl Iterator<Item = Target> {
        self.moved.iter().chain(&self.changed).copied()
    }
}

/// A record stays on the list until it is removed. With an empty list every call here is a single test.
#[derive(Default)]
pub(crate) struct Watchlist {
    records: BTreeMap<(KeyIndex, Row), Target>,
    /// Whether some audience is the viewers of one of this set's keys.
    pub watches_keys: bool,
    changed_keys: HashSet<KeyIndex>,
    touched: Touched,
}

impl Watchlist {
    pub(super) fn insert(&mut self, row: Row, key: KeyIndex, target: Target) {
        self.records.insert((key, row), target);
    }

    /// The watched records under a key.
    pub fn under(&self, key: KeyIndex) -> impl Iterator<Item = Target> {
        self.records.range((key, Row(0))..=(key, Row(u32::MAX))).map(|(_, &target)| target)
    }

    #[inline]
    pub(super) fn moved(&mut self, row: Row, from: KeyIndex, to: KeyIndex) {
        if !self.records.is_empty()
            && from != to
            && let Some(target) = self.records.remove(&(from, row))
        {
            self.records.insert((to, row), target);
            self.touched.moved.push(target);
        }
    }

    #[inline]
    pub(super) fn removed(&mut self, row: Row, key: KeyIndex) {
        if let Some(target) = self.records.remove(&(key, row)) {
            self.touched.moved.push(target);
        }
    }

    pub fn owner_changed(&mut self, row: Row, key: KeyIndex) {
        if let Some(&target) = self.records.get(&(key, row)) {
            self.touched.changed.push(target);
        }
    }

    #[inline]
    pub(super) fn audience_changed(&mut self, key: KeyIndex) {
        self.touched.any_key |= self.watches_keys;
        if !self.records.is_empty() {
            self.changed_keys.insert(key);
        }
    }

    /// Takes what has happened since the last call, in an order that must not reach the wire.
    pub fn take_touched(&mut self) -> Touched {
        let mut touched = std::mem::take(&mut self.touched);
        for key in std::mem::take(&mut self.changed_keys) {
            touched.changed.extend(self.under(key));
        }
        touched
    }
}
