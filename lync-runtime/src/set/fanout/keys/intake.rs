//! Making a client a viewer of very many keys over several flushes, since it can be sent only so many in each.
//!
//! Until a key's turn the client is in its audience and not among its viewers. A key that gets a record, or a higher
//! priority, is taken in at once: a record that moves there from a key which the client views must not be removed.

use super::{Key, KeySerial, Keys, VisibilityChange};
use crate::ids::{KeyIndex, Seat};
use crate::server::Roster;
use crate::{Priority, Tick};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The fewest keys that a flush takes in, so that no other load can keep them out.
const MIN_BATCH: usize = 8;

/// A key that a client is yet to view. The greatest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::set::fanout) struct AwaitedKey {
    pub priority: Priority,
    pub order: Reverse<u64>,
    pub serial: KeySerial,
    pub index: KeyIndex,
}

#[derive(Default)]
pub(in crate::set::fanout) struct Intakes {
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

impl Keys {
    /// If a client gains more of the `affected` keys than one flush takes in, moves those to its intake. Only keys with
    /// records that it may see are counted, so hidden ones make no difference.
    pub(super) fn start_intake(&mut self, seat: Seat, affected: &mut Vec<KeyIndex>, roster: &Roster) {
        let Some(batch) = self.intakes.batch.filter(|&batch| affected.len() > batch && roster.is_taken(seat)) else {
            return;
        };
        // In this order the keys are read from front to back, and come out nearly sorted.
        affected.sort_unstable();
        let (client, mut gained) = (roster.client(seat), Vec::new());
        affected.retain(|&index| {
            let key @ &Key { order, serial, .. } = &self.keys[index];
            let is_gained =
                key.records > 0 && key.viewers.binary_search(&seat).is_err() && key.audience.includes(seat, roster);
            if is_gained {
                gained.push(AwaitedKey { priority: key.priority(client), order: Reverse(order), serial, index });
            }
            !is_gained
        });
        if gained.len() > batch {
            self.intakes.add(seat, gained);
        } else {
            affected.extend(gained.iter().map(|key| key.index));
        }
    }

    /// Takes in the keys whose turn has come, and those that cannot wait for it.
    #[cold]
    pub(super) fn take_in(
        &mut self,
        roster: &Roster,
        filled: impl Iterator<Item = KeyIndex>,
        loading: impl Fn(Seat) -> usize,
        changes: &mut Vec<VisibilityChange>,
    ) {
        let pressing = Vec::from_iter(filled.map(|index| (index, None)).chain(self.reranked.iter().copied()));
        for (seat, due) in self.intakes.take_due(loading) {
            for awaited in due {
                if self.find(awaited).is_some() {
                    self.update_viewer(awaited.index, seat, roster, changes);
                }
            }
            for &(index, client) in &pressing {
                if client.is_none_or(|client| roster.seat(client) == Some(seat)) {
                    self.update_viewer(index, seat, roster, changes);
                }
            }
        }
    }

    fn find(&self, awaited: AwaitedKey) -> Option<&Key> {
        self.keys.get(awaited.index).filter(|key| key.serial == awaited.serial)
    }

    /// How many records are under the keys that a client is yet to take in. Some of those may have been hidden
    /// from it since they were listed, and must not count.
    pub(in crate::set::fanout) fn records_awaited(&self, seat: Seat, roster: &Roster) -> usize {
        let keys = self.intakes.of(seat).iter().filter_map(|&awaited| self.find(awaited));
        let to_come =
            keys.filter(|key| key.viewers.binary_search(&seat).is_err() && key.audience.includes(seat, roster));
        to_come.map(|key| key.records).sum()
    }
}

/// What a viewer is owed for an intake. Its backlogs have the ticks at which their keys were taken in, so they do not
/// tell how long their records have been visible.
pub(in crate::set::fanout) struct IntakeSpan {
    /// The flush at which the keys came into sight.
    pub since: Tick,
    /// The flush that took in the last of them, or `NEVER`.
    pub until: Tick,
}
