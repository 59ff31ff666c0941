//! A set's records, by row and by id.

use super::layout::Lanes;
use super::rows_by_id::RowsById;
use crate::ids::Row;
use crate::slab::Slab;
use lync_codec::Record;

/// Why a record that is in a set cannot fail to encode.
pub(super) const CHECKED: &str = "a record is checked against its codec before it is stored";

pub(super) struct Table<T> {
    pub rows: Slab<Row, (i64, T)>,
    pub ids: RowsById,
}

impl<T: Record> Table<T> {
    pub fn new() -> Self {
        Self { rows: Slab::default(), ids: RowsById::default() }
    }

    #[inline]
    pub fn get(&self, id: i64) -> Option<&T> {
        Some(&self.rows[self.ids.get(id)?].1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        self.rows.iter().map(|(_, (id, record))| (*id, record))
    }

    pub fn insert(&mut self, id: i64, record: T) -> Row {
        let row = self.rows.insert((id, record));
        self.ids.insert(id, row);
        row
    }

    /// Takes a record out. Its row is not used again until it is released.
    pub fn take(&mut self, row: Row) -> (i64, T) {
        let (id, record) = self.rows.take(row);
        self.ids.remove(id);
        (id, record)
    }

    #[inline]
    pub fn lanes(&self, row: Row, field: usize, lanes: &mut Lanes) {
        // Only a user's codec that decodes what it cannot encode could fail, and bytes from a peer must not panic.
        let encoded = self.rows[row].1.encode_field(field, lanes.rewind());
        debug_assert!(encoded.is_ok(), "{CHECKED}");
    }
}
