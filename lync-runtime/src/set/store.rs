//! The records and keys of a server's set, and all that the untyped fanout may ask about them.

use super::Records;
use super::fanout::RecordStore;
use super::key_table::KeyTable;
use super::layout::Lanes;
use super::owners::Owners;
use super::table::{CHECKED, Table};
use crate::ids::{KeyIndex, Row};
use crate::shrink::Shrink;
use foldhash::HashMap;
use lync_codec::__private::{Life, Target};
use lync_codec::{BitCounter, BitWriter, ClientId, Codec, Describer, FieldInfo, Fields, Keying, Numbers, Record};
use lync_codec::{Reference, Sink};
use std::hash::Hash;

/// The typed half of a server's set.
pub(super) struct Store<T, K> {
    pub records: Records<T>,
    pub keys: KeyTable<K>,
    /// The keys that the last flush dropped and that are not in `keys`, since Lync made them.
    pub forgotten_scopes: Vec<KeyIndex>,
    /// The client that writes each object. It travels as one more field, after the record's own.
    pub announced_owners: HashMap<Row, ClientId>,
    announces_owners: bool,
    /// `None` in a routed set.
    keying: Option<Keying>,
}

impl<T: Record, K: Clone + Eq + Hash> Store<T, K> {
    pub fn new(keying: Option<Keying>, announces_owners: bool) -> Self {
        Self {
            records: Records { table: Table::new(), owners: Owners::default() },
            keys: KeyTable::new(),
            forgotten_scopes: Vec::new(),
            announced_owners: HashMap::default(),
            announces_owners,
            keying,
        }
    }

    pub fn shrink(&mut self) {
        self.records.table.shrink();
        self.records.owners.shrink();
        self.keys.shrink();
        self.forgotten_scopes.shrink(self.records.len());
        self.announced_owners.shrink(0);
    }

    /// Encodes a field as one viewer gets it.
    #[inline]
    fn encode_field(&self, row: Row, field: usize, revealed: Fields, sink: &mut impl Sink) {
        let record = &self.records.table.rows[row].1;
        let encoded = if field == T::FIELDS.len() {
            self.announced_owners.get(&row).copied().encode(sink)
        } else if (T::OWNER_ONLY | T::REFERENCES).without(revealed).contains(field) {
            false.encode(sink)
        } else if T::REFERENCES.contains(field) {
            Reference::<T>::to(record.target(field).map(|target| Target { life: Life::UNBOUND, ..target })).encode(sink)
        } else {
            record.encode_field(field, sink)
        };
        encoded.expect(CHECKED);
    }
}

impl<T: Record, K: Clone + Eq + Hash + 'static> RecordStore for Store<T, K> {
    fn len(&self) -> usize {
        self.records.len()
    }

    fn find_row(&self, id: i64) -> Option<Row> {
        self.records.table.ids.get(id)
    }

    fn find_key(&self, key: &dyn std::any::Any) -> Option<KeyIndex> {
        self.keys.get(key.downcast_ref::<K>()?)
    }

    fn find_last_key(&self, key: &dyn std::any::Any) -> Option<KeyIndex> {
        self.keys.get_or_retired(key.downcast_ref::<K>()?)
    }

    fn locate(&self, target: Target) -> Option<Row> {
        self.records.table.locate(target)
    }

    fn last_row(&self, target: Target) -> Option<Row> {
        self.records.table.last_row(target.life)
    }

    fn target(&self, row: Row, field: usize) -> Option<Target> {
        self.records.table.rows[row].1.target(field)
    }

    fn id(&self, row: Row) -> i64 {
        self.records.table.rows[row].0
    }

    fn encode(&self, row: Row, revealed: Fields, out: &mut BitWriter) {
        if (T::OWNER_ONLY | T::REFERENCES).is_empty() {
            self.records.table.rows[row].1.encode(out).expect(CHECKED);
        } else {
            self.encode_fields(row, Fields::all::<T>(), revealed, out);
        }
        if self.announces_owners {
            self.encode_fields(row, Fields::one(T::FIELDS.len()), revealed, out);
        }
    }

    fn encode_fields(&self, row: Row, fields: Fields, revealed: Fields, out: &mut BitWriter) {
        for field in fields.iter() {
            self.encode_field(row, field, revealed, out);
        }
    }

    fn lanes(&self, row: Row, field: usize, lanes: &mut Lanes) {
        self.records.table.lanes(row, field, lanes);
    }

    fn release(&mut self, row: Row) {
        self.records.table.rows.release(row);
    }

    fn forget(&mut self, key: KeyIndex) {
        if !self.keys.forget(key) {
            self.forgotten_scopes.push(key);
        }
    }

    fn kind(&self) -> (&'static str, fn(&mut Describer), &'static [FieldInfo]) {
        (T::NAME, T::describe, T::FIELDS)
    }

    fn keying(&self) -> Keying {
        self.keying.unwrap_or(Keying::Public)
    }

    fn field_bits(&self, row: Row, field: usize, revealed: Fields) -> usize {
        let mut counter = BitCounter(0);
        self.encode_field(row, field, revealed, &mut counter);
        counter.0
    }

    fn numbers(&self, row: Row, field: usize) -> Option<&dyn Numbers> {
        self.records.table.rows[row].1.numbers(field)
    }
}
