//! Gathering the few records that a mass removal has left in each of many pages, since every page costs bytes in
//! every flush that changes it.
//!
//! A record moves to a fuller page of its own key, as it would to another key. Only that key's records decide when,
//! and all who are sent the move see those, so hidden records make no difference.

use super::keys::{Key, Keys};
use super::publish::Publisher;
use super::writes::Writes;
use crate::Tick;
use crate::ids::{KeyIndex, PageIndex};
use crate::set::layout::{Lanes, Layout};
use crate::set::slots::Slot;
use lync_codec::Fields;
use std::collections::BTreeMap;

/// A key is sparse when its pages have this many slots for each record, with a page to spare.
const SPARSENESS: usize = 3;
/// One key's flush moves about one record for each this many bytes of the budget, and at least one page's.
const BUDGET_PER_MOVE: usize = 128;

/// The keys that have become sparse, each with the tick at which it is to be repacked if it still is. The wait spares
/// a key whose records come and go in waves. It is `None` once the work has begun.
#[derive(Default)]
pub(super) struct SparseKeys(BTreeMap<KeyIndex, Option<Tick>>);

impl SparseKeys {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn forget(&mut self, key: KeyIndex) {
        self.0.remove(&key);
    }

    /// Looks at a key that has lost records.
    #[inline]
    pub fn review(&mut self, key: KeyIndex, keys: &Keys, layout: &Layout, due: Tick) {
        if is_sparse(&keys[key], layout) {
            self.0.entry(key).or_insert(Some(due));
        }
    }
}

#[inline]
fn is_sparse(key: &Key, layout: &Layout) -> bool {
    key.pages().len() > 1 && SPARSENESS * key.records() <= (key.pages().len() - 1) * layout.page_slots
}

impl Publisher<'_> {
    /// Lists the keys that this flush's departures have made sparse, and moves some records of those that are due.
    pub fn repack(&mut self, sparse: &mut SparseKeys, writes: &mut Writes) {
        let (layout, due) = (&self.settings.layout, self.tick + self.settings.tick_hz.into());
        for delta in self.cache.deltas().iter().filter(|delta| !delta.departures.is_empty()) {
            sparse.review(self.pages[delta.page].key, self.keys, layout, due);
        }
        sparse.0.retain(|&key, due| match *due {
            Some(tick) if tick > self.tick => true,
            Some(_) if !is_sparse(&self.keys[key], layout) => false,
            _ => {
                *due = None;
                self.empty_pages(key, writes)
            }
        });
    }

    /// Empties the emptiest of a key's pages into the fullest. Returns whether there may be more to do.
    fn empty_pages(&mut self, key: KeyIndex, writes: &mut Writes) -> bool {
        let (slots, cache) = (self.settings.layout.page_slots, &*self.cache);
        // A record that has arrived in this flush cannot move again in it, so its page counts as full.
        let by_fullness = self.keys.sort_by_fullness(key, self.pages, |page| {
            let has_arrivals = page.delta.is_some_and(|delta| !cache.delta(delta).reliable.added.is_empty());
            if has_arrivals { slots } else { page.occupied().len() }
        });
        let mut free: usize = by_fullness.iter().map(|&(_, index)| slots - self.pages[index].occupied().len()).sum();
        let mut moved = 0;
        for (records, index) in by_fullness {
            // The pages that are being filled have been reached.
            if self.pages[index].occupied().len() != records {
                return false;
            }
            // The page's own free slots go with it, and its records take as many of the others.
            if 2 * records > slots || free < slots {
                return false;
            }
            if moved > 0 && moved + records > self.settings.budget / BUDGET_PER_MOVE {
                return true;
            }
            (free, moved) = (free - slots, moved + records);
            for slot in self.pages[index].occupied().iter() {
                self.move_out(index, slot, writes);
            }
        }
        false
    }

    fn move_out(&mut self, index: PageIndex, slot: Slot, writes: &mut Writes) {
        let (page, mut lanes) = (&self.pages[index], Lanes::default());
        let (row, mut changed) = (page.row(slot), Fields::NONE);
        let record = writes.record_mut(row);
        // The move carries every newest field, but the game is told only of those that have changed.
        for (column, layout) in page.columns.iter().zip(&self.settings.layout.columns) {
            let (count, mut differs) = (layout.widths.len(), record.fields.contains(layout.field));
            if differs && count > 0 {
                self.store.lanes(row, layout.field, &mut lanes);
                differs = lanes.values[..count] != *column.lanes(slot, count);
            }
            if differs || column.pending().contains(slot) {
                changed |= Fields::one(layout.field);
            }
        }
        self.cache.repacked.insert(row, changed);
        self.vacate(index, slot);
        self.place(row, record);
    }
}
