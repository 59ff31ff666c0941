//! One table of a client's records, with the journal and the samples that tell what has happened to it.

use super::{Sample, SampleKind};
use crate::Tick;
use crate::ids::Row;
use crate::set::Cause;
use crate::set::journal::{Journal, Write};
use crate::set::layout::{LaneReader, with_newest};
use crate::set::mirror::LaneValues;
use crate::set::table::Table;
use crate::shrink::Shrink;
use crate::slab::prefetch;
use lync_codec::{DecodeError, Fields, Patch, Record};

pub(super) struct RecordCopy<T: Record> {
    pub table: Table<T>,
    pub journal: Journal<T>,
    pub samples: Option<Vec<Sample<T>>>,
    /// The tick through which everything that the server published has arrived, or zero.
    pub complete: Tick,
    /// The most ticks that a change of a field with `hz` waits to be published.
    pub slack: u64,
}

impl<T: Record> RecordCopy<T> {
    pub fn new() -> Self {
        Self { table: Table::new(), journal: Journal::new(), samples: None, complete: Tick::ZERO, slack: 0 }
    }

    pub fn shrink(&mut self) {
        self.table.shrink();
        self.journal.shrink(&self.table);
        if let Some(samples) = &mut self.samples {
            samples.shrink(4 * self.table.ids.len());
        }
    }

    pub fn known_through(&self, row: Row) -> Option<Tick> {
        (self.complete > Tick::ZERO && self.complete >= self.journal.tick(row) + self.slack).then_some(self.complete)
    }

    #[inline]
    fn keep_sample(&mut self, id: i64, tick: Tick, kind: impl FnOnce() -> SampleKind<T>) {
        if let Some(samples) = &mut self.samples {
            samples.push(Sample { id, tick, kind: kind() });
        }
    }

    /// Adds a record, or replaces the one in `held`, as a jump.
    #[inline]
    pub fn add(&mut self, id: i64, held: Option<Row>, record: T, tick: Tick) -> Row {
        self.keep_sample(id, tick, || SampleKind::Added(record.clone()));
        let Some(row) = held else {
            let row = self.table.insert(id, record);
            self.journal.added(row, tick);
            return row;
        };
        let old = &mut self.table.rows[row].1;
        let fields = Fields::all::<T>().filter(|field| old.field_bytes(field) != record.field_bytes(field));
        self.journal.changing(row, old, Write { fields, differs: true, jump: true, tick });
        self.journal.set_tick(row, tick);
        *old = record;
        row
    }

    /// Changes some fields of a record through `apply`.
    #[inline(always)]
    pub fn change(
        &mut self,
        row: Row,
        write @ Write { fields, jump, tick, .. }: Write,
        apply: impl FnOnce(&mut T) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        let rested_through = if self.samples.is_some() { self.known_through(row) } else { None };
        let (id, record) = &mut self.table.rows[row];
        self.journal.changing(row, record, write);
        apply(record)?;
        if let Some(samples) = &mut self.samples {
            let kind = SampleKind::Changed { patch: Patch::of(record, fields), jump, rested_through };
            samples.push(Sample { id: *id, tick, kind });
        }
        Ok(())
    }

    pub fn set_lanes(&mut self, field: usize, values: LaneValues, tick: Tick) -> Result<(), DecodeError> {
        prefetch(values.rows().map(|row| self.table.rows[row].0 as u64 ^ self.journal.tick(row).0));
        with_newest::<T, _>(
            field,
            #[inline(always)]
            |field| {
                let write = Write { fields: Fields::one(field), differs: values.all_moved, jump: false, tick };
                for (row, lanes) in values.iter() {
                    self.change(row, write, |record| record.decode_field(field, &mut LaneReader(lanes)))?;
                }
                Ok(())
            },
        )
    }

    /// Returns the record's id.
    pub fn remove(&mut self, row: Row, cause: Cause, tick: Tick) -> i64 {
        let (id, record) = self.table.take(row);
        self.table.rows.release(row);
        self.journal.removed(row, id, record, cause, tick);
        self.keep_sample(id, tick, || SampleKind::Removed(cause));
        id
    }

    /// Makes something happen to a record. Adding one that is there replaces it, as a jump. Changing or removing one
    /// that is not there does nothing.
    pub fn apply(&mut self, Sample { id, tick, kind }: Sample<T>) {
        match (kind, self.table.ids.get(id)) {
            (SampleKind::Added(record), held) => {
                self.add(id, held, record, tick);
            }
            (SampleKind::Changed { patch, jump, rested_through }, Some(row)) => {
                self.keep_sample(id, tick, || SampleKind::Changed { patch: patch.clone(), jump, rested_through });
                let record = &mut self.table.rows[row].1;
                self.journal.changing(row, record, Write { fields: patch.fields(), differs: false, jump, tick });
                patch.apply(record);
            }
            (SampleKind::Removed(cause), Some(row)) => {
                self.remove(row, cause, tick);
            }
            (_, None) => {}
        }
    }
}
