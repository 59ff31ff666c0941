//! Finding a record's row from its id.

use crate::ids::Row;
use crate::shrink::{Shrink, is_oversized};
use foldhash::HashMap;

/// Marks a free place in the table of small ids.
const FREE: Row = Row(u32::MAX);

/// Most games count their ids up from zero. Those index a table directly, which saves a write its hash and a cache
/// miss, and the table is never more than a few times as long as the set has lately been.
#[derive(Default)]
pub(super) struct RowsById {
    small: Vec<Row>,
    others: HashMap<i64, Row>,
    len: usize,
}

impl RowsById {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, id: i64) -> Option<Row> {
        match usize::try_from(id).ok().and_then(|id| self.small.get(id)) {
            Some(&row) if row != FREE => Some(row),
            _ => self.others.get(&id).copied(),
        }
    }

    /// Adds an id that is not there yet.
    pub fn insert(&mut self, id: i64, row: Row) {
        self.len += 1;
        match usize::try_from(id) {
            Ok(id) if id < self.small.len().max(4 * self.len + 16) => {
                self.small.resize(self.small.len().max(id + 1), FREE);
                self.small[id] = row;
            }
            _ => _ = self.others.insert(id, row),
        }
    }

    pub fn shrink(&mut self) {
        if is_oversized(self.small.len(), 4 * self.len) {
            let cut_off = (self.len as i64..).zip(self.small.drain(self.len..));
            self.others.extend(cut_off.filter(|&(_, row)| row != FREE));
            self.small.shrink_to_fit();
        }
        self.others.shrink(0);
    }

    /// Removes an id that is there.
    pub fn remove(&mut self, id: i64) {
        self.len -= 1;
        match usize::try_from(id).ok().and_then(|id| self.small.get_mut(id)) {
            Some(row) if *row != FREE => *row = FREE,
            _ => _ = self.others.remove(&id),
        }
    }
}
