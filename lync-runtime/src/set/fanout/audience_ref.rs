//! Naming the viewers of a key or record now, and finding them at the flush.

use super::RecordStore;
use super::writes::Writes;
use crate::Tick;
use crate::ids::{KeyIndex, Row};
use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Tells a set from every other in the process, since a set does not know its index in the schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SetId(u64);

impl SetId {
    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Stands for whichever audience a key or record has at the flush that resolves it.
#[derive(Clone, Debug)]
pub(crate) struct AudienceRef {
    set: SetId,
    subject: Subject,
}

#[derive(Clone, Debug)]
enum Subject {
    Key(Arc<dyn Any + Send + Sync>),
    /// Until the flush of `tick` the row identifies the record, even if it is removed and its id is used again.
    /// After that flush the row may be another record's, so the id is looked up instead.
    Record {
        id: i64,
        row: Row,
        tick: Tick,
    },
}

impl AudienceRef {
    pub(super) fn of_key(set: SetId, key: impl Any + Send + Sync) -> Self {
        Self { set, subject: Subject::Key(Arc::new(key)) }
    }

    pub(super) fn of_record(set: SetId, id: i64, row: Row, tick: Tick) -> Self {
        Self { set, subject: Subject::Record { id, row, tick } }
    }

    /// The key whose audience this is at the flush of `now`. It is `None` if the subject is not in this set, and
    /// `Some(None)` for a key that the set has not made.
    pub(super) fn key(
        &self,
        set: SetId,
        now: Tick,
        writes: &Writes,
        store: &dyn RecordStore,
    ) -> Option<Option<KeyIndex>> {
        if self.set != set {
            return None;
        }
        Some(match &self.subject {
            Subject::Key(key) => store.find_key(&**key),
            Subject::Record { row, tick, .. } if *tick == now => Some(writes.last_key(*row)),
            Subject::Record { id, .. } => Some(writes.key(store.find_row(*id)?)),
        })
    }
}
