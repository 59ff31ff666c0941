//! Telling an entry what a flush published.

use super::fanout::Event;
use super::{Cause, ServerSet};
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
    /// Some of its fields went out. A newest field with `hz` is among them only when its turn came.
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

impl<T: Record, K> ServerSet<T, K> {
    /// What the last flush published, removals first. Read it before the next write, as in
    /// [`ServerEntry::flushed`](crate::ServerEntry::flushed). It costs nothing unless it is called.
    pub fn published(&self) -> impl Iterator<Item = Published<'_, T>> {
        self.fanout.events().filter_map(|event| {
            let held = |row| self.store.table.rows.get(row).map(|(id, record)| (*id, record));
            match event {
                Event::Added(row) => held(row).map(|(id, record)| Published::Added { id, record }),
                Event::Changed(row, fields, jump) => {
                    held(row).map(|(id, record)| Published::Changed { id, record, fields, jump })
                }
                Event::Removed(id, cause) => Some(Published::Removed { id, cause }),
            }
        })
    }
}
