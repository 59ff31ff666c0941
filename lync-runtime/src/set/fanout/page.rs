//! A page: up to 128 records of one key, and the clients that see them.

use super::RecordStore;
use super::column::Column;
use crate::Tick;
use crate::ids::{KeyIndex, PageIndex, PageNumber, Row, Seat};
use crate::invariant::{Checked, ensure};
use crate::set::layout::{Lanes, Layout};
use crate::set::slots::{Slot, Slots};
use crate::slab::Slab;
use smallvec::SmallVec;

pub(super) type Pages = Slab<PageIndex, Page>;

/// A slot is *reset* when a record arrives in it or jumps. The stream then carries the record's newest values, and a
/// client must have applied that frame before it may apply a later datagram to the slot.
pub(super) struct Page {
    pub key: KeyIndex,
    /// Rises in the order in which pages are made. Unlike the order of their indices, hidden pages cannot affect it.
    pub serial: u64,
    /// Its index among its key's pages and, while it has a free slot, among those that have one. `Keys` keeps both.
    pub position: u32,
    pub space_position: u32,
    /// The index of its delta in this flush, which the `FrameCache` keeps.
    pub delta: Option<u32>,
    /// The subscriptions to it, in no particular order, which `Viewers` keeps.
    pub subscribers: SmallVec<[(Seat, PageNumber); 8]>,
    occupied: Slots,
    rows: SmallVec<[Row; 12]>,
    /// When each slot was last reset. It is empty if the record has no newest fields.
    resets: SmallVec<[Tick; 1]>,
    last_reset: Tick,
    pub columns: SmallVec<[Column; 1]>,
}

impl Page {
    pub fn new(key: KeyIndex, serial: u64, layout: &Layout) -> Self {
        Self {
            key,
            serial,
            position: 0,
            space_position: 0,
            delta: None,
            subscribers: SmallVec::new(),
            occupied: Slots::NONE,
            rows: SmallVec::new(),
            resets: SmallVec::new(),
            last_reset: Tick::ZERO,
            columns: layout.columns.iter().map(|_| Column::default()).collect(),
        }
    }

    #[inline]
    pub fn occupied(&self) -> Slots {
        self.occupied
    }

    #[inline]
    pub fn row(&self, slot: Slot) -> Row {
        self.rows[usize::from(slot)]
    }

    pub fn reset_at(&self, slot: Slot) -> Tick {
        self.resets[usize::from(slot)]
    }

    /// The latest tick at which any slot was reset.
    #[inline]
    pub fn last_reset(&self) -> Tick {
        self.last_reset
    }

    /// Whether a slot may have been reset after `tick`. Without newest fields that is not recorded, so it may have
    /// been.
    pub fn was_reset_after(&self, slot: Slot, tick: Tick) -> bool {
        self.resets.get(usize::from(slot)).is_none_or(|&reset| reset > tick)
    }

    pub fn is_full(&self, layout: &Layout) -> bool {
        self.occupied.len() == layout.page_slots
    }

    /// Gives a record the first free slot.
    pub fn place(&mut self, row: Row, tick: Tick, layout: &Layout, store: &dyn RecordStore) -> Slot {
        let slot = self.occupied.first_free();
        self.occupied |= Slots::one(slot);
        if usize::from(slot) == self.rows.len() {
            self.rows.push(row);
            if !self.columns.is_empty() {
                self.resets.push(tick);
            }
            for (column, layout) in self.columns.iter_mut().zip(&layout.columns) {
                column.grow(layout);
            }
        }
        self.rows[usize::from(slot)] = row;
        self.reset(slot, tick, layout, store);
        slot
    }

    /// Copies a record's newest values into the columns without publishing them, since the stream will carry them.
    pub fn reset(&mut self, slot: Slot, tick: Tick, layout: &Layout, store: &dyn RecordStore) {
        let (row, mut lanes) = (self.row(slot), Lanes::default());
        for (column, layout) in self.columns.iter_mut().zip(&layout.columns) {
            if !layout.widths.is_empty() {
                store.lanes(row, layout.field, &mut lanes);
            }
            column.reset(slot, &lanes, layout);
            (self.resets[usize::from(slot)], self.last_reset) = (tick, tick);
        }
    }

    pub fn vacate(&mut self, slot: Slot) {
        self.occupied -= Slots::one(slot);
        for column in &mut self.columns {
            column.vacate(slot);
        }
    }

    pub fn check(&self, layout: &Layout) -> Checked {
        let slots = self.rows.len();
        ensure(slots <= layout.page_slots, "a page has no more slots than its layout allows")?;
        ensure(self.occupied.iter().all(|slot| usize::from(slot) < slots), "an occupied slot has a row")?;
        ensure(self.columns.is_empty() || self.resets.len() == slots, "each slot has the tick of its reset")?;
        ensure(self.resets.iter().all(|&reset| reset <= self.last_reset), "no slot was reset after `last_reset`")?;
        self.columns.iter().zip(&layout.columns).try_for_each(|(column, layout)| column.check(self.occupied, layout))
    }
}
