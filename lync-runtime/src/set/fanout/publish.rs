//! Moving a tick's writes into the pages and their deltas. This is done once, however many clients see them.

use super::cache::{Departure, Destination, FrameCache};
use super::keys::Keys;
use super::page::Pages;
use super::viewer::Viewers;
use super::writes::{RecordState, Writes};
use super::{RecordStore, Settings};
use crate::Tick;
use crate::ids::{KeyIndex, PageIndex, Row};
use crate::set::layout::Lanes;
use crate::set::slots::{Slot, Slots};
use crate::slab::prefetch;

/// The parts of a set that writes change. [`Fanout::publish`](super::Fanout::publish) gives the order of its steps.
pub(super) struct Publisher<'a> {
    pub settings: &'a Settings,
    pub store: &'a dyn RecordStore,
    pub tick: Tick,
    pub keys: &'a mut Keys,
    pub pages: &'a mut Pages,
    pub cache: &'a mut FrameCache,
    pub viewers: &'a mut Viewers,
}

impl Publisher<'_> {
    /// Empties the slots of the records that were removed or have changed key.
    pub fn vacate_slots(&mut self, writes: &mut Writes) {
        for (index, departure) in writes.drain_departures() {
            self.vacate(index, departure.slot);
            self.cache.delta_of(index, &mut self.pages[index]).departures.push(departure);
        }
        writes.retain_arrivals(|record| match record.address {
            // It has been moved away and back again, and keeps its slot.
            Some((index, _)) if self.pages[index].key == record.key => false,
            Some((index, slot)) => {
                self.vacate(index, slot);
                true
            }
            None => true,
        });
    }

    pub(super) fn vacate(&mut self, index: PageIndex, slot: Slot) {
        let page = &mut self.pages[index];
        if page.is_full(&self.settings.layout) {
            self.keys.page_has_space(index, page);
        }
        page.vacate(slot);
    }

    /// Finds a slot for each record that is new or has changed key.
    pub fn place_arrivals(&mut self, writes: &mut Writes) {
        writes.drain_arrivals(|row, record| self.place(row, record));
    }

    pub(super) fn place(&mut self, row: Row, record: &mut RecordState) {
        let layout = &self.settings.layout;
        let index = self.keys[record.key].page_to_fill().unwrap_or_else(|| self.new_page(record.key));
        let page = &mut self.pages[index];
        let slot = page.place(row, self.tick, layout, self.store);
        if page.is_full(layout) {
            self.keys.page_filled(record.key);
        }
        let delta = self.cache.delta_of(index, page);
        delta.reliable.add(Slots::one(slot));
        if let Some((from, old_slot)) = record.address.replace((index, slot)) {
            // A client that sees both pages keeps the record, and so must be told which fields have changed.
            let (fields, jump) = record.take_writes();
            delta.moved_in |= Slots::one(slot);
            delta.reliable.change(slot, fields.without(layout.newest | layout.owner_only), jump);
            self.cache.note_owner_only(row, fields & layout.owner_only);
            let departure =
                Departure { slot: old_slot, row, id: self.store.id(row), to: Destination::Slot(index, slot) };
            self.cache.delta_of(from, &mut self.pages[from]).departures.push(departure);
        }
    }

    /// Makes a page, and subscribes the key's viewers as of the last flush. Changes of audience are applied later.
    fn new_page(&mut self, key: KeyIndex) -> PageIndex {
        let index = self.keys.add_page(key, self.pages, &self.settings.layout);
        for &seat in self.keys[key].viewers() {
            self.viewers.subscribe(seat, index, &mut self.pages[index], self.tick);
        }
        index
    }

    /// Records each write in its page: a newest field in its column, and any other field or a jump in the delta.
    pub fn apply_writes(&mut self, writes: &mut Writes) {
        let (layout, store, mut lanes) = (&self.settings.layout, self.store, Lanes::default());
        prefetch(writes.written().filter_map(|record| {
            let (index, slot) = record.address?;
            let page = &self.pages[index];
            let Some(field) = (record.fields & layout.laned).iter().next() else {
                return Some(
                    u64::from(page.delta.is_some()) ^ page.subscribers.len() as u64 ^ u64::from(page.row(slot).0),
                );
            };
            let column = layout.column(field);
            Some(page.columns[column].lanes(slot, layout.columns[column].widths.len())[0].into())
        }));
        writes.drain_written(|row, record| {
            let (fields, jump) = record.take_writes();
            let (index, slot) = record.address.expect("every record has been placed");
            let page = &mut self.pages[index];
            let delta = self.cache.index_of(index, page);
            for field in (fields & layout.newest).iter() {
                if layout.laned.contains(field) {
                    store.lanes(row, field, &mut lanes);
                }
                let column = layout.column(field);
                page.columns[column].write(slot, &lanes, &layout.columns[column]);
            }
            if fields.without(layout.newest).is_empty() && !jump {
                return;
            }
            let reliable = fields.without(layout.newest | layout.owner_only);
            let mut for_owner = fields.without(layout.newest) & layout.owner_only;
            let mut shared = page.columns.iter().zip(&layout.columns).filter(|(_, layout)| !layout.is_owner_only);
            if !reliable.is_empty() || jump && shared.any(|(column, _)| column.pending().contains(slot)) {
                self.cache.delta_mut(delta).reliable.change(slot, reliable, jump);
                if jump {
                    page.reset(slot, self.tick, layout, store);
                    for_owner |= layout.newest & layout.owner_only;
                }
            }
            self.cache.note_owner_only(row, for_owner);
        });
    }

    /// Publishes the changed newest values, except those that their field's `hz` holds back.
    pub fn publish_columns(&mut self) {
        let Settings { layout, tick_hz, .. } = self.settings;
        for delta in self.cache.deltas_mut() {
            for (column, layout) in self.pages[delta.page].columns.iter_mut().zip(&layout.columns) {
                let is_published = column.has_unpublished() && column.publish(self.tick, *tick_hz, layout);
                delta.newest |= is_published && !layout.is_owner_only;
            }
        }
    }
}
