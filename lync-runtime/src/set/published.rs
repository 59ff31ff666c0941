//! Telling an entry what a flush published.

use super::fanout::{Event, Fanout};
use super::{Cause, Records};
use lync_codec::{Fields, Record};

/// What a flush published about one record, whoever could see it.
#[derive(Debug, PartialEq)]
pub enum Published<'a, T> {
    /// The record is new.
    Added {
        /// Its id.
        id: i64,
        /// Its value.
        record: &'a T,
    },
    /// Some of its fields went out. A newest field with `hz` is among them only when its turn came. References and
    /// `owner_only` fields can be told of apart from the others.
    Changed {
        /// Its id.
        id: i64,
        /// Its value.
        record: &'a T,
        /// The fields that went out.
        fields: Fields,
        /// Whether one of the writes was a jump.
        jump: bool,
    },
    /// The record is gone.
    Removed {
        /// Its id.
        id: i64,
        /// Why.
        cause: Cause,
    },
}

/// A set just after a flush.
pub struct Publication<'a, T> {
    pub(crate) fanout: &'a Fanout,
    pub(crate) records: &'a Records<T>,
}

impl<'a, T: Record> Publication<'a, T> {
    pub(crate) fn new(fanout: &'a Fanout, records: &'a Records<T>) -> Self {
        Self { fanout, records }
    }

    /// What was published about each record, removals first.
    pub(crate) fn events(&self) -> impl Iterator<Item = Published<'a, T>> + use<'a, T> {
        let table = &self.records.table;
        self.fanout.events().filter_map(move |event| {
            let held = |row| table.rows.get(row).map(|(id, record)| (*id, record));
            match event {
                Event::Added(row) => held(row).map(|(id, record)| Published::Added { id, record }),
                Event::Changed(row, fields, jump) => {
                    // An object's owner travels as one more field, which is not the record's.
                    let fields = fields & Fields::all::<T>();
                    held(row).map(|(id, record)| Published::Changed { id, record, fields, jump })
                }
                Event::Removed(id, cause) => Some(Published::Removed { id, cause }),
            }
        })
    }
}

/// Who could see what, for a history.
#[cfg(feature = "game")]
impl<T: Record> Publication<'_, T> {
    pub(crate) fn key_of(&self, id: i64) -> Option<super::KeySerial> {
        Some(self.fanout.key_serial(self.records.table.ids.get(id)?))
    }

    /// The records that changed key, each with its new one.
    pub(crate) fn rekeyed(&self) -> impl Iterator<Item = (i64, super::KeySerial)> {
        let rows = self.fanout.moved_rows();
        rows.filter_map(|row| Some((self.records.table.rows.get(row)?.0, self.fanout.key_serial(row))))
    }
}
