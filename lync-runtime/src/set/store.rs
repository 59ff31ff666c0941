//! The records and keys of a server's set, and all that the untyped fanout may ask about them.

use super::fanout::RecordStore;
use super::layout::Lanes;
use super::table::{CHECKED, Table};
use crate::ids::{KeyIndex, Row};
use crate::slab::Slab;
use foldhash::HashMap;
use lync_codec::{BitCounter, BitWriter, Describer, FieldInfo, Fields, Keying, Numbers, Record};
use std::hash::Hash;

/// The typed half of a server's set.
pub(super) struct Store<T, K> {
    pub table: Table<T>,
    pub key_indices: HashMap<K, KeyIndex>,
    pub keys: Slab<KeyIndex, K>,
    is_routed: bool,
}

impl<T: Record, K> Store<T, K> {
    pub fn new(is_routed: bool) -> Self {
        Self { table: Table::new(), key_indices: HashMap::default(), keys: Slab::default(), is_routed }
    }
}

impl<T: Record, K: Eq + Hash + 'static> RecordStore for Store<T, K> {
    fn find_row(&self, id: i64) -> Option<Row> {
        self.table.ids.get(id)
    }

    fn find_key(&self, key: &dyn std::any::Any) -> Option<KeyIndex> {
        self.key_indices.get(key.downcast_ref::<K>()?).copied()
    }

    fn id(&self, row: Row) -> i64 {
        self.table.rows[row].0
    }

    fn encode(&self, row: Row, out: &mut BitWriter) {
        self.table.rows[row].1.encode(out).expect(CHECKED);
    }

    fn encode_fields(&self, row: Row, fields: Fields, out: &mut BitWriter) {
        let record = &self.table.rows[row].1;
        fields.iter().for_each(|field| record.encode_field(field, out).expect(CHECKED));
    }

    fn lanes(&self, row: Row, field: usize, lanes: &mut Lanes) {
        self.table.lanes(row, field, lanes);
    }

    fn release(&mut self, row: Row) {
        self.table.rows.release(row);
    }

    fn forget(&mut self, key: KeyIndex) {
        self.key_indices.remove(&self.keys.take(key));
    }

    fn kind(&self) -> (&'static str, fn(&mut Describer), &'static [FieldInfo]) {
        (T::NAME, T::describe, T::FIELDS)
    }

    fn keying(&self) -> Keying {
        if self.is_routed { Keying::Public } else { T::KEYING }
    }

    fn field_bits(&self, row: Row, field: usize) -> usize {
        let mut counter = BitCounter(0);
        self.table.rows[row].1.encode_field(field, &mut counter).expect(CHECKED);
        counter.0
    }

    fn numbers(&self, row: Row, field: usize) -> Option<&dyn Numbers> {
        self.table.rows[row].1.numbers(field)
    }
}
