//! A set's records, by row and by id.

use super::layout::Lanes;
use super::rows_by_id::RowsById;
use crate::ids::Row;
use crate::shrink::Shrink;
use crate::slab::{Index, Slab};
use lync_codec::__private::{Life, Target};
use lync_codec::Record;

/// Why a record that is in a set cannot fail to encode.
pub(super) const CHECKED: &str = "a record is checked against its codec before it is stored";

pub(crate) struct Table<T> {
    pub(super) rows: Slab<Row, (i64, T)>,
    pub(super) ids: RowsById,
    /// By row, how many records have left it. It is only as long as removals have made it.
    vacated: Vec<u32>,
    /// The count for the rows past its end. It is at least that of every row which has been cut off.
    vacated_beyond: u32,
}

impl<T: Record> Table<T> {
    pub(super) fn new() -> Self {
        Self { rows: Slab::default(), ids: RowsById::default(), vacated: Vec::new(), vacated_beyond: 0 }
    }

    #[inline]
    pub fn get(&self, id: i64) -> Option<&T> {
        Some(&self.rows[self.ids.get(id)?].1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        self.rows.iter().map(|(_, (id, record))| (*id, record))
    }

    /// Which of the records that have had this id has it now.
    pub fn life(&self, id: i64) -> Option<Life> {
        let row = self.ids.get(id)?;
        Some(Life::in_row(row.0, self.vacated.get(row.get()).copied().unwrap_or(self.vacated_beyond)))
    }

    /// The row of the very record that a reference into this set names, unless that is gone.
    pub(super) fn locate(&self, target: Target) -> Option<Row> {
        self.ids.get(target.id).filter(|_| self.life(target.id) == Some(target.life))
    }

    /// The row of a record that is still there, or that was the last to leave a row which nothing has taken since.
    pub(super) fn last_row(&self, life: Life) -> Option<Row> {
        let row = Row(life.row());
        let vacated = self.vacated.get(row.get()).copied().unwrap_or(self.vacated_beyond);
        let before_it = if self.rows.get(row).is_some() { vacated } else { vacated.wrapping_sub(1) };
        (Life::in_row(row.0, before_it) == life).then_some(row)
    }

    /// Makes the record in a row a new one to references, without moving it.
    pub(super) fn renew(&mut self, row: Row) {
        if self.vacated.len() <= row.get() {
            self.vacated.resize(row.get() + 1, self.vacated_beyond);
        }
        self.vacated[row.get()] = self.vacated[row.get()].wrapping_add(1);
    }

    pub(super) fn insert(&mut self, id: i64, record: T) -> Row {
        let row = self.rows.insert((id, record));
        self.ids.insert(id, row);
        row
    }

    /// Takes a record out. Its row is not used again until it is released.
    pub(super) fn take(&mut self, row: Row) -> (i64, T) {
        let (id, record) = self.rows.take(row);
        self.ids.remove(id);
        self.renew(row);
        (id, record)
    }

    pub(super) fn shrink(&mut self) {
        self.rows.shrink();
        self.ids.shrink();
        if crate::shrink::is_oversized(self.vacated.len(), self.rows.places()) {
            let end = self.rows.end().min(self.vacated.len());
            self.vacated_beyond = self.vacated.drain(end..).fold(self.vacated_beyond, u32::max);
            self.vacated.shrink(0);
        }
    }

    #[inline]
    pub(super) fn lanes(&self, row: Row, field: usize, lanes: &mut Lanes) {
        // Only a user's codec that decodes what it cannot encode could fail, and bytes from a peer must not panic.
        let encoded = self.rows[row].1.encode_field(field, lanes.rewind());
        debug_assert!(encoded.is_ok(), "{CHECKED}");
    }
}
