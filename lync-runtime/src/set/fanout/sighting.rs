//! Naming the viewers of a key or record now, and finding them at the flush.

use super::{Fanout, Source};
use crate::ids::Row;
use crate::slab::Index;
use crate::{Tick, To};
use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Tells a set from every other in the process, since a set does not know its place in the schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SetId(u64);

impl SetId {
    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Something in a set that clients may see.
#[derive(Clone, Debug)]
pub(crate) struct Sighting {
    set: SetId,
    subject: Subject,
}

#[derive(Clone, Debug)]
enum Subject {
    Key(Arc<dyn Any + Send + Sync>),
    /// Until the flush of `tick` the row is this record's alone, even if it is removed and its id is used again.
    Record {
        id: i64,
        row: Row,
        tick: Tick,
    },
}

impl Fanout {
    pub(in crate::set) fn sighting_of_key(&self, key: impl Any + Send + Sync) -> Sighting {
        Sighting { set: self.id, subject: Subject::Key(Arc::new(key)) }
    }

    pub(in crate::set) fn sighting_of_record(&self, id: i64, row: Row) -> Sighting {
        Sighting { set: self.id, subject: Subject::Record { id, row, tick: self.tick } }
    }

    /// The audience that the coming `publish` will give it, or `None` if it is not in this set.
    pub fn viewers_of(&self, sighting: &Sighting, source: &dyn Source) -> Option<&To> {
        let row = match &sighting.subject {
            _ if sighting.set != self.id => return None,
            Subject::Key(key) => return Some(self.audience(source.find_key(&**key))),
            Subject::Record { row, tick, .. } if *tick == self.tick => *row,
            Subject::Record { id, .. } => source.find_row(*id)?,
        };
        let key = self.writes.places.get(row).map_or_else(|| self.writes.last_keys[row.get()], |place| place.key);
        Some(self.audience(Some(key)))
    }
}
