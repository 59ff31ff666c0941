//! The comings and goings of a world's records, as they are drawn on either timeline.

use crate::Cause;
use crate::motion::Appearance;
use foldhash::HashSet;
use std::collections::BTreeSet;

/// What the game has not been told. A record that came and went meanwhile is left out, so a game that never asks uses
/// no more memory for it.
pub(super) struct Appearances<T> {
    /// The records that the game takes to be there.
    told: HashSet<i64>,
    added: BTreeSet<i64>,
    removed: Vec<Appearance<T>>,
}

impl<T> Default for Appearances<T> {
    fn default() -> Self {
        Self { told: HashSet::default(), added: BTreeSet::new(), removed: Vec::new() }
    }
}

impl<T: Clone> Appearances<T> {
    /// Notes that a record is drawn, which it may have been already.
    pub fn show(&mut self, id: i64) {
        if !self.told.contains(&id) {
            self.added.insert(id);
        }
    }

    /// Notes that a record is not drawn, which it may not have been before.
    pub fn hide(&mut self, id: i64, record: &T, cause: Cause) {
        self.added.remove(&id);
        if self.told.remove(&id) {
            self.removed.push(Appearance::Removed { id, record: record.clone(), cause });
        }
    }

    /// The removals, and the ids that were added.
    pub fn take(&mut self) -> (Vec<Appearance<T>>, impl Iterator<Item = i64> + use<T>) {
        self.told.extend(&self.added);
        (std::mem::take(&mut self.removed), std::mem::take(&mut self.added).into_iter())
    }
}
