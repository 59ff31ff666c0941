//! Making a client a viewer of very many keys over several flushes, since it can be sent only so many in each.
//!
//! Until a key's turn the client is in its audience and not among its viewers. A key that gets a record, or a higher
//! priority, is taken in at once: a record that moves there from a key which the client views must not be removed.

use super::keys::KeySerial;
use crate::ids::{KeyIndex, Seat};
use crate::{Priority, Tick};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The fewest keys that a flush takes in, so that no other load can keep them out.
const MIN_BATCH: usize = 8;

/// A key that a client is yet to view. The greatest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct AwaitedKey {
    pub priority: Priority,
    pub order: Reverse<u64>,
    pub serial: KeySerial,
    pub index: KeyIndex,
}

#[derive(Default)]
pub(super) struct Intakes {
    /// How many of a client's keys are taken in ahead of being sent. With `None` it takes in all at once.
    pub batch: Option<usize>,
    /// Each client's keys, with the next at the end. A list is dropped in the flush after it has run out.
    by_seat: BTreeMap<Seat, Vec<AwaitedKey>>,
}

impl Intakes {
    pub fn is_empty(&self) -> bool {
        self.by_seat.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Seat, &[AwaitedKey])> {
        self.by_seat.iter().map(|(&seat, keys)| (seat, &keys[..]))
    }

    pub fn of(&self, seat: Seat) -> &[AwaitedKey] {
        self.by_seat.get(&seat).map_or(&[], |keys| keys)
    }

    pub fn add(&mut self, seat: Seat, keys: Vec<AwaitedKey>) {
        let all = self.by_seat.entry(seat).or_default();
        all.extend(keys);
        all.sort_unstable();
        // A client that keeps leaving and rejoining a group gains the same keys each time.
        all.dedup();
    }

    pub fn remove(&mut self, seat: Seat) {
        self.by_seat.remove(&seat);
    }

    /// Takes each client's keys for this flush. `loading` tells how many of its keys wait to be sent already.
    pub fn take_due(&mut self, loading: impl Fn(Seat) -> usize) -> Vec<(Seat, Vec<AwaitedKey>)> {
        self.by_seat.retain(|_, keys| !keys.is_empty());
        let due = |(&seat, keys): (&Seat, &mut Vec<AwaitedKey>)| {
            let count = self.batch.map_or(usize::MAX, |batch| batch.saturating_sub(loading(seat)).max(MIN_BATCH));
            (seat, keys.split_off(keys.len().saturating_sub(count)))
        };
        self.by_seat.iter_mut().map(due).collect()
    }
}

/// What a viewer is owed for an intake. Its backlogs have the ticks at which their keys were taken in, so they do not
/// tell how long their records have been visible.
pub(super) struct IntakeSpan {
    /// The flush at which the keys came into sight.
    pub since: Tick,
    /// The flush that took in the last of them, or `NEVER`.
    pub until: Tick,
}
