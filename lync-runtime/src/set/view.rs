//! A client's read-only copy of a set.

use super::journal::{Journal, Write};
use super::layout::{LaneReader, Lanes, Layout, with_newest};
use super::mirror::{LaneValues, Mirror, Replica};
use super::table::Table;
use super::{Cause, Change};
use crate::ids::Row;
use crate::slab::prefetch;
use crate::{ClientEntry, ClientParts, Tick};
use lync_codec::{BitReader, DecodeError, Fields, Patch, Record};

/// One thing that happened to a record, as it was applied. See [`View::keep_samples`].
pub struct Sample<T: Record> {
    /// The record's id.
    pub id: i64,
    /// The server tick at which the values held.
    pub tick: Tick,
    /// What happened.
    pub kind: SampleKind<T>,
}

/// What a [`Sample`] says.
pub enum SampleKind<T: Record> {
    /// The record came into sight. After a reconnection this comes again for each record that stayed.
    Added(T),
    /// Some fields got values. Each newest field of a datagram is a sample of its own.
    Changed {
        /// The fields and their values.
        patch: T::Patch,
        /// Whether the write was a jump.
        jump: bool,
        /// What [`View::known_through`] said just before: a tick through which all the old values are proven to have held.
        rested_through: Option<Tick>,
    },
    /// The record is gone.
    Removed(Cause),
}

/// The typed half of a view.
struct Contents<T: Record> {
    table: Table<T>,
    journal: Journal<T>,
    samples: Option<Vec<Sample<T>>>,
    /// The tick through which everything that the server published has arrived, or zero.
    complete: Tick,
    /// The most ticks that a change of a field with `hz` waits to be published.
    slack: u64,
    /// In a [`LocalView`](super::LocalView), the records whose values may not be the server's.
    doubted: foldhash::HashSet<i64>,
}

/// A client's copy of the records that it may see.
pub struct View<T: Record> {
    mirror: Mirror,
    contents: Contents<T>,
}

impl<T: Record> View<T> {
    pub(super) fn new() -> Self {
        let (samples, complete, slack, doubted) = (None, Tick::ZERO, 0, Default::default());
        let contents = Contents { table: Table::new(), journal: Journal::new(), samples, complete, slack, doubted };
        Self { mirror: Mirror::new(Layout::of::<T>()), contents }
    }

    /// The record with this id.
    #[inline]
    pub fn get(&self, id: i64) -> Option<&T> {
        self.contents.table.get(id)
    }

    /// Whether there is a record with this id.
    pub fn contains(&self, id: i64) -> bool {
        self.contents.table.ids.get(id).is_some()
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.contents.table.ids.len()
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every id and record. The order is arbitrary, but the same in every run that receives the same bytes.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        self.contents.table.iter()
    }

    /// What has happened since the last call, merged per record, with the removals first. The call takes it all,
    /// however much of the iterator is read. A client that never calls this uses no more memory for it.
    pub fn changes(&mut self) -> impl Iterator<Item = Change<'_, T>> {
        self.contents.journal.changes(&self.contents.table)
    }

    /// Starts to keep every add, value and removal as it is applied, unmerged. Whoever asks for this must take the
    /// [`samples`](Self::samples) regularly, as in [`ClientEntry::received`].
    pub fn keep_samples(&mut self) {
        self.contents.samples.get_or_insert_default();
    }

    /// Takes the samples since the last call, in the order in which they were applied.
    pub fn samples(&mut self) -> impl Iterator<Item = Sample<T>> {
        self.contents.samples.iter_mut().flat_map(|samples| samples.drain(..))
    }

    /// The latest tick at which the server's record is proven to have been as it is here, in every field.
    ///
    /// It is `None` if there is no such record, or no proof: news of one field says nothing of another, whose datagram
    /// may be lost. Proof needs an entry that calls [`ServerParts::keep_time`](crate::ServerParts::keep_time), and a
    /// budget that does not bind.
    pub fn known_through(&self, id: i64) -> Option<Tick> {
        self.contents.known_through(self.contents.table.ids.get(id)?).filter(|_| !self.contents.doubted.contains(&id))
    }
}

/// The bodies of a [`LocalView`](super::LocalView).
impl<T: Record> View<T> {
    pub(super) fn apply(&mut self, sample: Sample<T>) {
        let (Contents { table, journal, samples, .. }, Sample { id, tick, kind }) = (&mut self.contents, sample);
        let row = table.ids.get(id);
        let mut keep = |kind: &dyn Fn() -> SampleKind<T>| {
            samples.iter_mut().for_each(|samples| samples.push(Sample { id, tick, kind: kind() }));
        };
        match (kind, row) {
            (SampleKind::Added(record), row) => {
                keep(&|| SampleKind::Added(record.clone()));
                let Some(row) = row else { return journal.added(table.insert(id, record), tick) };
                journal.changing(
                    row,
                    &table.rows[row].1,
                    Write { fields: Fields::all::<T>(), differs: false, jump: true, tick },
                );
                journal.set_tick(row, tick);
                table.rows[row].1 = record;
            }
            (SampleKind::Changed { patch, jump, rested_through }, Some(row)) => {
                keep(&|| SampleKind::Changed { patch: patch.clone(), jump, rested_through });
                journal.changing(row, &table.rows[row].1, Write { fields: patch.fields(), differs: false, jump, tick });
                patch.apply(&mut table.rows[row].1);
            }
            (SampleKind::Removed(cause), Some(row)) => self.contents.remove(row, cause, tick),
            (_, None) => {}
        }
    }

    pub(super) fn doubted(&mut self) -> &mut foldhash::HashSet<i64> {
        &mut self.contents.doubted
    }

    pub(super) fn keep_time_with<S: Record>(&mut self, source: &View<S>) {
        (self.contents.complete, self.contents.slack) = (source.contents.complete, source.contents.slack);
    }

    pub(super) fn wait_for<S: Record>(&mut self, source: &View<S>) {
        self.contents.complete = self.contents.complete.min(source.contents.complete);
        self.contents.slack = self.contents.slack.max(source.contents.slack);
    }
}

impl<T: Record> ClientEntry for View<T> {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        parts.sets.push((&mut self.mirror, &mut self.contents));
    }
}

impl<T: Record> Contents<T> {
    fn known_through(&self, row: Row) -> Option<Tick> {
        (self.complete > Tick::ZERO && self.complete >= self.journal.tick(row) + self.slack).then_some(self.complete)
    }

    /// Changes `fields` of a record through `apply`, and tells the journal and the samples.
    #[inline(always)]
    fn change(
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
}

impl<T: Record> Replica for Contents<T> {
    fn add(
        &mut self,
        id: i64,
        stale: Option<Row>,
        input: &mut BitReader,
        later: Option<(Fields, &mut BitReader)>,
        tick: Tick,
    ) -> Result<Row, DecodeError> {
        if stale.is_none() && self.table.ids.get(id).is_some() {
            return Err(DecodeError::invalid(format_args!("record {id} is added twice")));
        }
        let mut record = T::decode(input)?;
        if let Some((fields, input)) = later {
            fields.iter().try_for_each(|field| record.decode_field(field, input))?;
        }
        if let Some(samples) = &mut self.samples {
            samples.push(Sample { id, tick, kind: SampleKind::Added(record.clone()) });
        }
        let Some(row) = stale else {
            let row = self.table.insert(id, record);
            self.journal.added(row, tick);
            return Ok(row);
        };
        let held = &mut self.table.rows[row].1;
        let fields = Fields::all::<T>().filter(|field| held.field_bytes(field) != record.field_bytes(field));
        self.journal.changing(row, held, Write { fields, differs: true, jump: true, tick });
        self.journal.set_tick(row, tick);
        *held = record;
        Ok(row)
    }

    fn read(
        &mut self,
        row: Row,
        values: &mut [(Fields, &mut BitReader)],
        outdated: Fields,
        jump: bool,
        tick: Tick,
    ) -> Result<(), DecodeError> {
        let fields = values.iter().fold(Fields::NONE, |all, (fields, _)| all | *fields).without(outdated);
        self.change(row, Write { fields, differs: false, jump, tick }, |record| {
            values.iter_mut().try_for_each(|(fields, input)| {
                fields.iter().try_for_each(|field| match outdated.contains(field) {
                    true => record.clone().decode_field(field, *input),
                    false => record.decode_field(field, *input),
                })
            })
        })
    }

    fn set_lanes(&mut self, field: usize, values: LaneValues, tick: Tick) -> Result<(), DecodeError> {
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

    fn lanes(&self, row: Row, field: usize, lanes: &mut Lanes) {
        self.table.lanes(row, field, lanes);
    }

    fn remove(&mut self, row: Row, cause: Cause, tick: Tick) {
        let (id, record) = self.table.take(row);
        self.table.rows.release(row);
        self.journal.removed(row, id, record, cause, tick);
        if let Some(samples) = &mut self.samples {
            samples.push(Sample { id, tick, kind: SampleKind::Removed(cause) });
        }
    }

    fn id(&self, row: Row) -> i64 {
        self.table.rows[row].0
    }

    fn restart(&mut self, slack: u64) -> Vec<(i64, Row)> {
        (self.complete, self.slack) = (Tick::ZERO, slack);
        self.table.rows.iter().map(|(row, (id, _))| (*id, row)).collect()
    }

    fn complete_through(&mut self, tick: Tick) {
        self.complete = self.complete.max(tick);
    }
}
