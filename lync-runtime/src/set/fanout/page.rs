//! A page: up to 128 records of one key, and the clients that see them.

use super::Source;
use super::column::Column;
use crate::Tick;
use crate::ids::{KeyIndex, PageNumber, Row, Seat};
use crate::set::layout::{Lanes, Layout};
use crate::set::slots::{Slot, Slots};
use smallvec::SmallVec;

pub(super) struct Page {
    pub key: KeyIndex,
    /// Its place in the order in which pages were made, which hidden pages cannot affect.
    pub serial: u64,
    /// Its index among its key's pages, and while it has a free slot, among the roomy ones.
    pub position: u32,
    pub roomy_position: u32,
    /// Its entry in this flush's bulletin.
    pub news: Option<u32>,
    pub viewers: SmallVec<[(Seat, PageNumber); 8]>,
    pub occupied: Slots,
    rows: SmallVec<[Row; 12]>,
    /// When each slot's record arrived or last jumped, if there are newest fields. A client must have heard of that
    /// on the stream before it may apply a datagram to the slot.
    births: SmallVec<[Tick; 1]>,
    pub last_birth: Tick,
    pub columns: SmallVec<[Column; 1]>,
}

impl Page {
    pub fn new(key: KeyIndex, serial: u64, layout: &Layout) -> Self {
        Self {
            key,
            serial,
            position: 0,
            roomy_position: 0,
            news: None,
            viewers: SmallVec::new(),
            occupied: Slots::NONE,
            rows: SmallVec::new(),
            births: SmallVec::new(),
            last_birth: Tick::ZERO,
            columns: layout.columns.iter().map(|_| Column::default()).collect(),
        }
    }

    #[inline]
    pub fn row(&self, slot: Slot) -> Row {
        self.rows[usize::from(slot)]
    }

    pub fn birth(&self, slot: Slot) -> Tick {
        self.births[usize::from(slot)]
    }

    /// Whether a slot's record may have arrived or jumped after `tick`. Without newest fields that is not recorded.
    pub fn was_born_after(&self, slot: Slot, tick: Tick) -> bool {
        self.births.get(usize::from(slot)).is_none_or(|&birth| birth > tick)
    }

    pub fn is_full(&self, layout: &Layout) -> bool {
        self.occupied.len() == layout.page_slots
    }

    /// Gives a record the first free slot.
    pub fn place(&mut self, row: Row, tick: Tick, layout: &Layout, source: &dyn Source) -> Slot {
        let slot = self.occupied.first_free();
        self.occupied |= Slots::one(slot);
        if usize::from(slot) == self.rows.len() {
            self.rows.push(row);
            self.births.extend((!self.columns.is_empty()).then_some(tick));
            self.columns.iter_mut().zip(&layout.columns).for_each(|(column, layout)| column.grow(layout));
        }
        self.rows[usize::from(slot)] = row;
        self.restart(slot, tick, layout, source);
        slot
    }

    /// Takes a record's newest values as they are, since the stream is about to carry them.
    pub fn restart(&mut self, slot: Slot, tick: Tick, layout: &Layout, source: &dyn Source) {
        let (row, mut lanes) = (self.row(slot), Lanes::default());
        for (column, layout) in self.columns.iter_mut().zip(&layout.columns) {
            if !layout.widths.is_empty() {
                source.lanes(row, layout.field, &mut lanes);
            }
            column.restart(slot, &lanes, layout);
            (self.births[usize::from(slot)], self.last_birth) = (tick, tick);
        }
    }

    pub fn vacate(&mut self, slot: Slot) {
        self.occupied -= Slots::one(slot);
        self.columns.iter_mut().for_each(|column| column.vacate(slot));
    }
}
