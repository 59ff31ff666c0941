//! Noting the writes between two flushes. Pages hear of them only at the flush, so writes that cancel cost nothing.

use super::news::{Departure, Destination};
use super::{Fanout, Source};
use crate::ids::{KeyIndex, PageIndex, Row};
use crate::set::Cause;
use crate::set::slots::Slot;
use crate::slab::{Index, Slab};
use lync_codec::{BitWriter, Fields};
use std::ops::Range;

/// Where a record is, and what has been written to it since the last flush.
pub(super) struct Place {
    /// The key that it will be under after the next flush.
    pub key: KeyIndex,
    /// Where the last flush left it; `None` if it is new.
    pub address: Option<(PageIndex, Slot)>,
    pub fields: Fields,
    pub jump: bool,
    /// Its latest entry in [`Writes::arrivals`].
    pub arrival: u32,
}

#[derive(Default)]
pub(super) struct Writes {
    pub places: Slab<Row, Place>,
    /// The records that have `fields` or `jump` set.
    pub written: Vec<Row>,
    /// The records that were added or given another key, in that order, which decides their slots.
    pub arrivals: Vec<Row>,
    pub departures: Vec<(PageIndex, Departure)>,
    pub removed: Vec<Row>,
    /// By row, the key that each of `removed` was last under.
    pub last_keys: Vec<KeyIndex>,
    /// Where `old_values` has the encoding that a field had at the last flush. Fields with lanes have it in their page.
    saved: Vec<(Row, usize, Range<usize>)>,
    old_values: BitWriter,
    scratch: BitWriter,
}

impl Writes {
    pub fn is_empty(&self) -> bool {
        self.written.is_empty() && self.arrivals.is_empty() && self.removed.is_empty()
    }

    fn save(&mut self, row: Row, fields: Fields, source: &dyn Source) {
        for field in fields.iter() {
            let start = self.old_values.finish().len();
            source.encode_fields(row, Fields::one(field), &mut self.old_values);
            self.saved.push((row, field, start..self.old_values.finish().len()));
        }
    }

    /// Unmarks the saved fields that encode as they did.
    pub fn drop_unchanged(&mut self, source: &dyn Source) {
        for (row, field, range) in self.saved.drain(..) {
            let Some(place) = self.places.get_mut(row) else { continue };
            self.scratch.clear();
            source.encode_fields(row, Fields::one(field), &mut self.scratch);
            if self.scratch.finish() == &self.old_values.finish()[range] {
                place.fields = place.fields.without(Fields::one(field));
            }
        }
        super::news::recycle(&mut self.old_values);
        super::news::recycle(&mut self.scratch);
    }
}

impl Fanout {
    pub(in crate::set) fn add(&mut self, row: Row, key: KeyIndex) {
        let arrival = self.writes.arrivals.len() as u32;
        self.writes.places.put(row, Place { key, address: None, fields: Fields::NONE, jump: false, arrival });
        self.writes.arrivals.push(row);
        self.keys.count_in(key);
    }

    /// Notes that `fields` are about to be written.
    #[inline]
    pub(in crate::set) fn write(&mut self, row: Row, fields: Fields, jump: bool, source: &dyn Source) {
        let place = &mut self.writes.places[row];
        if place.address.is_none() || fields.is_empty() && !jump {
            return;
        }
        if place.fields.is_empty() && !place.jump {
            self.writes.written.push(row);
        }
        let unsaved = fields.without(place.fields | self.layout.laned);
        (place.fields, place.jump) = (place.fields | fields, place.jump | jump);
        if !unsaved.is_empty() {
            self.writes.save(row, unsaved, source);
        }
    }

    pub(in crate::set) fn route(&mut self, row: Row, key: KeyIndex) {
        let place = &mut self.writes.places[row];
        if place.key != key {
            self.keys.count_out(std::mem::replace(&mut place.key, key));
            self.keys.count_in(key);
            place.arrival = self.writes.arrivals.len() as u32;
            self.writes.arrivals.push(row);
        }
    }

    pub(in crate::set) fn remove(&mut self, row: Row, id: i64, cause: Cause) {
        let place = self.writes.places.take(row);
        self.keys.count_out(place.key);
        self.writes.removed.push(row);
        self.writes.last_keys.resize(self.writes.last_keys.len().max(row.get() + 1), place.key);
        self.writes.last_keys[row.get()] = place.key;
        if let Some((page, slot)) = place.address {
            self.writes.departures.push((page, Departure { slot, row, id, to: Destination::Gone(cause) }));
        }
    }

    pub(in crate::set) fn key(&self, row: Row) -> KeyIndex {
        self.writes.places[row].key
    }
}
