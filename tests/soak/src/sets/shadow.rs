//! A copy of a set that a game would keep from `changes()` alone.

use super::Subject;
use crate::failure::Outcome;
use foldhash::HashMap;
use lync::Change;

pub struct Shadow<T>(HashMap<i64, T>);

impl<T> Default for Shadow<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T: Subject> Shadow<T> {
    pub fn follow<'a>(&mut self, changes: impl Iterator<Item = Change<'a, T>>) -> Outcome {
        for change in changes {
            match change {
                Change::Added { id, record, .. } => {
                    demand!(self.0.insert(id, record.clone()).is_none(), Changes, "record {id} is added twice");
                }
                Change::Changed { id, record, old, fields, .. } => {
                    let before = self.0.insert(id, record.clone());
                    demand!(before.as_ref() == Some(old), Changes, "record {id} was {before:?}, not {old:?}");
                    let exact =
                        (0..T::FIELDS.len()).all(|field| fields.contains(field) != record.same_field(old, field));
                    demand!(exact && !fields.is_empty(), Changes, "record {id} does not differ in {fields:?}");
                }
                Change::Removed { id, .. } => {
                    demand!(self.0.remove(&id).is_some(), Changes, "record {id} is removed, but was never added");
                }
            }
        }
        Ok(())
    }

    pub fn compare<'a>(&self, records: impl Iterator<Item = (i64, &'a T)>) -> Outcome {
        let mut count = 0;
        for (id, record) in records {
            demand!(self.0.get(&id) == Some(record), Changes, "changes() has not told of record {id} as {record:?}");
            count += 1;
        }
        demand!(count == self.0.len(), Changes, "changes() has told of {} records, not {count}", self.0.len());
        Ok(())
    }
}
