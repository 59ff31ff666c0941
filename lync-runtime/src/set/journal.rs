//! What has happened to a set since somebody last asked, merged per record.

use super::table::Table;
use crate::Tick;
use crate::ids::{Row, ShadowIndex};
use crate::shrink::{Shrink, is_oversized};
use crate::slab::{Index, Slab};
use lync_codec::{Fields, Record};

/// What has happened to one record. Its `tick` is the server tick of the last thing that happened to it.
#[derive(Debug, PartialEq)]
pub enum Change<'a, T> {
    /// The record is new, or newly in sight.
    #[non_exhaustive]
    Added {
        /// Its id.
        id: i64,
        /// Its present value.
        record: &'a T,
        /// When.
        tick: Tick,
    },
    /// Some of the record's fields have changed.
    #[non_exhaustive]
    Changed {
        /// Its id.
        id: i64,
        /// Its present value.
        record: &'a T,
        /// Its value at the last call of `changes()`.
        old: &'a T,
        /// The fields that differ.
        fields: Fields,
        /// Whether one of the writes was a jump, which should not be drawn as a movement.
        jump: bool,
        /// When.
        tick: Tick,
    },
    /// The record is gone, or out of sight.
    #[non_exhaustive]
    Removed {
        /// Its id.
        id: i64,
        /// The last value that was held.
        record: &'a T,
        /// Why.
        cause: Cause,
        /// When.
        tick: Tick,
    },
}

impl<T> Change<'_, T> {
    /// The id of the record.
    pub fn id(&self) -> i64 {
        let (Self::Added { id, .. } | Self::Changed { id, .. } | Self::Removed { id, .. }) = self;
        *id
    }
}

/// Why a record is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It was removed, or the client lost sight of it. A client cannot tell which.
    Removed,
    /// The whole set was cleared.
    Cleared,
}

/// Some fields getting values.
#[derive(Clone, Copy)]
pub(super) struct Write {
    pub fields: Fields,
    /// Whether each is known to differ from what it replaces, which saves comparing them.
    pub differs: bool,
    pub jump: bool,
    pub tick: Tick,
}

/// How a row stands in the journal's list.
#[derive(Clone, Copy, PartialEq)]
enum RowStatus {
    Unlisted,
    Added,
    Changed,
    /// Listed, but its record is gone.
    Vacant,
}

/// A record has no shadow until it changes after the report of its add.
const NO_SHADOW: ShadowIndex = ShadowIndex(u32::MAX);

/// A record as it was last reported. It is cloned at the record's first change and from then on mended field by
/// field, so that a move allocates nothing. Shadows are packed together, which keeps those of the busy records close.
struct Shadow<T> {
    old: T,
    /// All the writes since the last report, or if there are none, those that it told of. Either way, `old` differs
    /// from the record in no other fields.
    write: Write,
}

type Gone<T> = (i64, T, Cause, Tick);

pub(super) struct Journal<T> {
    /// By row. These two are read for every change, so they are kept small and apart from the rest.
    statuses: Vec<RowStatus>,
    shadow_indices: Vec<ShadowIndex>,
    /// By row, the tick of the last thing that happened to a record that has no shadow.
    ticks: Vec<Tick>,
    shadows: Slab<ShadowIndex, Shadow<T>>,
    listed: Vec<Row>,
    gone: Vec<Gone<T>>,
    /// What the last call reported, which its iterator borrows.
    reported: (Vec<Gone<T>>, Vec<Row>),
}

impl<T: Record> Journal<T> {
    pub fn new() -> Self {
        Self {
            statuses: Vec::new(),
            shadow_indices: Vec::new(),
            ticks: Vec::new(),
            shadows: Slab::default(),
            listed: Vec::new(),
            gone: Vec::new(),
            reported: (Vec::new(), Vec::new()),
        }
    }

    /// Gives a row a new status, and returns the one before.
    #[inline(always)]
    fn list(&mut self, row: Row, status: RowStatus) -> RowStatus {
        if self.statuses.len() <= row.get() {
            self.set_rows(row.get() + 1);
        }
        let before = std::mem::replace(&mut self.statuses[row.get()], status);
        if before == RowStatus::Unlisted {
            self.listed.push(row);
        }
        before
    }

    #[cold]
    fn set_rows(&mut self, rows: usize) {
        self.statuses.resize(rows, RowStatus::Unlisted);
        self.shadow_indices.resize(rows, NO_SHADOW);
        self.ticks.resize(rows, Tick::ZERO);
    }

    #[inline(always)]
    fn shadow(&self, row: Row) -> Option<&Shadow<T>> {
        self.shadows.get(self.shadow_indices[row.get()])
    }

    pub fn added(&mut self, row: Row, tick: Tick) {
        self.list(row, RowStatus::Added);
        self.ticks[row.get()] = tick;
    }

    /// Notes a write that `record` is about to get.
    #[inline(always)]
    pub fn changing(&mut self, row: Row, record: &T, write: Write) {
        let before = self.list(row, RowStatus::Changed);
        let Some(shadow) = self.shadows.get_mut(self.shadow_indices[row.get()]) else {
            return self.first_change(row, before, record, write);
        };
        let (earlier, tick) = (shadow.write, write.tick.max(shadow.write.tick));
        shadow.write = if before == RowStatus::Changed {
            Write { fields: earlier.fields | write.fields, differs: false, jump: earlier.jump | write.jump, tick }
        } else {
            // The usual case is a move after a move, where the field is a constant.
            if earlier.fields == write.fields {
                for field in write.fields.iter() {
                    shadow.old.copy_field(record, field);
                }
            } else {
                update_shadow(&mut shadow.old, record, earlier.fields);
            }
            Write { tick, ..write }
        };
    }

    #[cold]
    fn first_change(&mut self, row: Row, before: RowStatus, record: &T, write: Write) {
        let tick = write.tick.max(self.ticks[row.get()]);
        if before == RowStatus::Added {
            (self.statuses[row.get()], self.ticks[row.get()]) = (RowStatus::Added, tick);
        } else {
            let shadow = Shadow { old: record.clone(), write: Write { tick, ..write } };
            self.shadow_indices[row.get()] = self.shadows.insert(shadow);
        }
    }

    pub fn removed(&mut self, row: Row, id: i64, record: T, cause: Cause, tick: Tick) {
        if self.list(row, RowStatus::Vacant) != RowStatus::Added {
            self.gone.push((id, record, cause, tick));
        }
        let shadow = std::mem::replace(&mut self.shadow_indices[row.get()], NO_SHADOW);
        if shadow != NO_SHADOW {
            self.shadows.remove(shadow);
        }
    }

    /// The tick of the last thing that happened to a record.
    #[inline]
    pub fn tick(&self, row: Row) -> Tick {
        self.shadow(row).map_or_else(|| self.ticks[row.get()], |shadow| shadow.write.tick)
    }

    /// Overrides that tick, since a new connection's can be earlier.
    pub fn set_tick(&mut self, row: Row, tick: Tick) {
        self.ticks[row.get()] = tick;
        if let Some(shadow) = self.shadows.get_mut(self.shadow_indices[row.get()]) {
            shadow.write.tick = tick;
        }
    }

    /// Follows a table that has just been shrunk.
    pub fn shrink(&mut self, table: &Table<T>) {
        if is_oversized(self.statuses.len(), table.rows.places()) {
            self.listed.retain(|row| {
                let status = &mut self.statuses[row.get()];
                if *status == RowStatus::Vacant {
                    *status = RowStatus::Unlisted;
                }
                *status != RowStatus::Unlisted
            });
            self.set_rows(table.rows.end().min(self.statuses.len()));
            self.statuses.shrink(0);
            self.shadow_indices.shrink(0);
            self.ticks.shrink(0);
        }
        self.shadows.shrink();
        self.reported.0.clear();
        self.reported.1.clear();
        let records = table.ids.len();
        self.listed.shrink(records);
        self.gone.shrink(records);
        self.reported.0.shrink(records);
        self.reported.1.shrink(records);
    }

    /// Reports the removals, then the rest in the order in which each record first changed.
    #[inline]
    pub fn changes<'a>(&'a mut self, table: &'a Table<T>) -> impl Iterator<Item = Change<'a, T>> {
        self.reported.0.clear();
        self.reported.1.clear();
        std::mem::swap(&mut self.gone, &mut self.reported.0);
        std::mem::swap(&mut self.listed, &mut self.reported.1);
        self.reported.1.iter().for_each(|row| self.statuses[row.get()] = RowStatus::Unlisted);
        Changes { journal: self, table, gone: self.reported.0.iter(), rows: self.reported.1.iter() }
    }
}

#[inline(never)]
fn update_shadow<T: Record>(old: &mut T, record: &T, fields: Fields) {
    fields.iter().for_each(|field| old.copy_field(record, field));
}

#[inline(never)]
fn differing<T: Record>(record: &T, old: &T, fields: Fields) -> Fields {
    fields.filter(|field| !record.same_field(old, field))
}

struct Changes<'a, T> {
    journal: &'a Journal<T>,
    table: &'a Table<T>,
    gone: std::slice::Iter<'a, Gone<T>>,
    rows: std::slice::Iter<'a, Row>,
}

impl<'a, T: Record> Iterator for Changes<'a, T> {
    type Item = Change<'a, T>;

    #[inline(always)]
    fn next(&mut self) -> Option<Change<'a, T>> {
        if let Some(&(id, ref record, cause, tick)) = self.gone.next() {
            return Some(Change::Removed { id, record, cause, tick });
        }
        loop {
            let row = *self.rows.next()?;
            let Some(&(id, ref record)) = self.table.rows.get(row) else { continue };
            let Some(shadow) = self.journal.shadow(row) else {
                return Some(Change::Added { id, record, tick: self.journal.ticks[row.get()] });
            };
            let Shadow { ref old, write: Write { fields, differs, jump, tick } } = *shadow;
            let fields = if differs { fields } else { differing(record, old, fields) };
            if !fields.is_empty() {
                return Some(Change::Changed { id, record, old, fields, jump, tick });
            }
        }
    }
}
