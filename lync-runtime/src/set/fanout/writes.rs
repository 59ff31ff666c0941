//! Noting the writes between two flushes. Pages hear of them only at the flush, so writes that cancel cost nothing.

use super::RecordStore;
use super::arena::recycle;
use super::cache::{Departure, Destination};
use super::page::Pages;
use crate::ids::{KeyIndex, PageIndex, Row};
use crate::invariant::{Checked, ensure};
use crate::set::Cause;
use crate::set::layout::Layout;
use crate::set::slots::Slot;
use crate::shrink::{Shrink, is_oversized};
use crate::slab::{Index, Slab};
use lync_codec::{BitWriter, Fields};
use std::ops::Range;

/// Where a record is, and what has been written to it since the last flush.
pub(super) struct RecordState {
    /// The key that it will be under after the next flush.
    pub key: KeyIndex,
    /// Where the last flush left it; `None` if it is new.
    pub address: Option<(PageIndex, Slot)>,
    pub fields: Fields,
    pub jump: bool,
    /// The index of its latest entry in [`Writes::arrivals`]. Any earlier entries are void.
    arrival: u32,
}

impl RecordState {
    /// Takes the fields that were written, and whether one of the writes was a jump.
    #[inline]
    pub fn take_writes(&mut self) -> (Fields, bool) {
        (std::mem::take(&mut self.fields), std::mem::take(&mut self.jump))
    }
}

#[derive(Default)]
pub(super) struct Writes {
    records: Slab<Row, RecordState>,
    /// The records that have `fields` or `jump` set.
    written: Vec<Row>,
    /// The records that were added or given another key, in the order of those calls, which decides their slots.
    arrivals: Vec<Row>,
    /// The removed records that had a slot.
    departures: Vec<(PageIndex, Departure)>,
    removed: Vec<Row>,
    /// By row, the key that each of `removed` was last under.
    last_keys: Vec<Option<KeyIndex>>,
    /// For each written field, the bytes of `old_values` that hold its encoding at the last flush. A field with lanes
    /// is not saved, since its column has the old value.
    saved: Vec<(Row, usize, Range<usize>)>,
    old_values: BitWriter,
    scratch: BitWriter,
}

impl Writes {
    pub fn is_empty(&self) -> bool {
        self.written.is_empty() && self.arrivals.is_empty() && self.removed.is_empty()
    }

    pub fn contains(&self, row: Row) -> bool {
        self.records.get(row).is_some()
    }

    pub fn rows(&self) -> impl Iterator<Item = Row> {
        self.records.iter().map(|(row, _)| row)
    }

    /// The key of each record.
    pub fn keys(&self) -> impl Iterator<Item = KeyIndex> {
        self.records.iter().map(|(_, record)| record.key)
    }

    #[inline]
    pub fn key(&self, row: Row) -> KeyIndex {
        self.records[row].key
    }

    /// The key of a record that may have been removed since the last flush.
    pub fn last_key(&self, row: Row) -> Option<KeyIndex> {
        let removed = || self.last_keys.get(row.get()).copied().flatten();
        self.records.get(row).map(|record| record.key).or_else(removed)
    }

    /// Where the last flush left a record, unless it is new or gone.
    pub fn address(&self, row: Row) -> Option<(PageIndex, Slot)> {
        self.records.get(row)?.address
    }

    pub fn record_mut(&mut self, row: Row) -> &mut RecordState {
        &mut self.records[row]
    }

    pub fn add(&mut self, row: Row, key: KeyIndex) {
        let arrival = self.arrivals.len() as u32;
        self.records.put(row, RecordState { key, address: None, fields: Fields::NONE, jump: false, arrival });
        self.arrivals.push(row);
    }

    /// Notes that `fields` are about to be written. A new record needs no note, since it will be sent whole.
    #[inline]
    pub fn write(&mut self, row: Row, fields: Fields, jump: bool, layout: &Layout, store: &dyn RecordStore) {
        let record = &mut self.records[row];
        if record.address.is_none() || fields.is_empty() && !jump {
            return;
        }
        if record.fields.is_empty() && !record.jump {
            self.written.push(row);
        }
        let unsaved = fields.without(record.fields | layout.laned);
        (record.fields, record.jump) = (record.fields | fields, record.jump | jump);
        if !unsaved.is_empty() {
            self.save(row, unsaved, store);
        }
    }

    fn save(&mut self, row: Row, fields: Fields, store: &dyn RecordStore) {
        for field in fields.iter() {
            let start = self.old_values.finish().len();
            store.encode_fields(row, Fields::one(field), Fields::ANY, &mut self.old_values);
            self.saved.push((row, field, start..self.old_values.finish().len()));
        }
    }

    /// Puts a record under `key`. Returns its old key, if that was another.
    pub fn route(&mut self, row: Row, key: KeyIndex) -> Option<KeyIndex> {
        let record = &mut self.records[row];
        if record.key == key {
            return None;
        }
        record.arrival = self.arrivals.len() as u32;
        self.arrivals.push(row);
        Some(std::mem::replace(&mut record.key, key))
    }

    /// Returns the key that the record was under.
    pub fn remove(&mut self, row: Row, id: i64, cause: Cause) -> KeyIndex {
        let RecordState { key, address, .. } = self.records.vacate(row).expect("the record is there");
        self.removed.push(row);
        self.last_keys.resize(self.last_keys.len().max(row.get() + 1), None);
        self.last_keys[row.get()] = Some(key);
        if let Some((page, slot)) = address {
            self.departures.push((page, Departure { slot, row, id, to: Destination::Gone(cause) }));
        }
        key
    }

    /// Unmarks the saved fields that encode as they did at the last flush.
    pub fn drop_unchanged(&mut self, store: &dyn RecordStore) {
        for (row, field, range) in self.saved.drain(..) {
            let Some(record) = self.records.get_mut(row) else { continue };
            self.scratch.clear();
            store.encode_fields(row, Fields::one(field), Fields::ANY, &mut self.scratch);
            if self.scratch.finish() == &self.old_values.finish()[range] {
                record.fields = record.fields.without(Fields::one(field));
            }
        }
        recycle(&mut self.old_values);
        recycle(&mut self.scratch);
    }

    pub fn drain_departures(&mut self) -> impl Iterator<Item = (PageIndex, Departure)> {
        self.departures.drain(..)
    }

    /// Drops the arrivals that a later move or removal has made void, and those for which `keep` is false.
    pub fn retain_arrivals(&mut self, mut keep: impl FnMut(&RecordState) -> bool) {
        let mut seen = 0;
        self.arrivals.retain(|&row| {
            seen += 1;
            self.records.get(row).is_some_and(|record| record.arrival + 1 == seen && keep(record))
        });
    }

    /// Takes the arrivals that [`retain_arrivals`](Self::retain_arrivals) kept.
    pub fn drain_arrivals(&mut self, mut place: impl FnMut(Row, &mut RecordState)) {
        for row in self.arrivals.drain(..) {
            place(row, &mut self.records[row]);
        }
    }

    #[inline]
    pub fn written(&self) -> impl Iterator<Item = &RecordState> {
        self.written.iter().filter_map(|&row| self.records.get(row))
    }

    #[inline]
    pub fn drain_written(&mut self, mut apply: impl FnMut(Row, &mut RecordState)) {
        for row in self.written.drain(..) {
            if let Some(record) = self.records.get_mut(row) {
                apply(row, record);
            }
        }
    }

    pub fn release_removed(&mut self, store: &mut dyn RecordStore) {
        for row in self.removed.drain(..) {
            self.last_keys[row.get()] = None;
            store.release(row);
        }
    }

    pub fn shrink(&mut self, records: usize) {
        self.records.shrink_for(records);
        self.written.shrink(records);
        self.arrivals.shrink(records);
        self.departures.shrink(records);
        self.removed.shrink(records);
        self.saved.shrink(4 * records);
        if self.removed.is_empty() && is_oversized(self.last_keys.len(), self.records.places()) {
            self.last_keys = Vec::new();
        }
    }

    pub fn check(&self, pages: &Pages) -> Checked {
        let (mut placed, mut marked) = (self.departures.len(), 0);
        for (row, record) in self.records.iter() {
            let mut settled = false;
            if let Some((index, slot)) = record.address {
                let page = pages.get(index).filter(|page| page.occupied().contains(slot) && page.row(slot) == row);
                settled = page.ok_or("a record is in the slot that its address names")?.key == record.key;
                placed += 1;
            }
            let arrives = self.arrivals.get(record.arrival as usize) == Some(&row);
            ensure(settled || arrives, "a record is in a page of its key, or is listed to arrive in one")?;
            marked += usize::from(!record.fields.is_empty() || record.jump);
        }
        ensure(marked == self.written().count(), "the records with writes are listed once each")?;
        ensure(placed == pages.iter().map(|(_, page)| page.occupied().len()).sum(), "every occupied slot has a record")
    }
}
