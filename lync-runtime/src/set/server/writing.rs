//! Adding, changing and removing records. Every option's writes come through here.

use super::ServerSet;
use crate::Error;
use crate::ids::Row;
use crate::set::journal::Write;
use crate::set::options::{Keys, OwnerRole, RecordKeys, Rewind, RouteKeys};
use crate::set::{Cause, Owner, Place, record_ids};
use lync_codec::__private::Target;
use lync_codec::{BitCounter, Fields, Keying, Patch, Record};
use std::hash::Hash;

impl<T: Record, C: OwnerRole<T>, H: Rewind<T>> ServerSet<T, RecordKeys, C, H> {
    /// Stores a record. It fails if the id is taken, or has a magnitude of 2^53 or more, or if a field does not fit.
    pub fn add(&mut self, id: i64, record: T) -> Result<(), Error> {
        self.store_record(id, record.key(id), record)?;
        if self.placement.places_by_default() {
            self.relocate(id, &Place::Usual, None)?;
        }
        Ok(())
    }

    /// Stores a record under a [new id](Self::new_id), and returns that.
    pub fn insert(&mut self, record: T) -> Result<i64, Error> {
        let id = self.new_id();
        self.add(id, record).map(|()| id)
    }
}

impl<T, K, C, H> ServerSet<T, RouteKeys<K>, C, H>
where
    T: Record,
    K: Clone + Eq + Hash + Send + 'static,
    C: OwnerRole<T>,
    H: Rewind<T>,
{
    /// Stores a record under a key. It fails if the id is taken or too large, or if a field does not fit.
    pub fn add(&mut self, id: i64, key: K, record: T) -> Result<(), Error> {
        self.store_record(id, key, record)
    }

    /// Stores a record under a key and a [new id](Self::new_id), and returns that.
    pub fn insert(&mut self, key: K, record: T) -> Result<i64, Error> {
        let id = self.new_id();
        self.add(id, key, record).map(|()| id)
    }

    /// Moves a record to another key, as writing a key field would.
    pub fn route(&mut self, id: i64, key: K) -> Result<(), Error> {
        let (row, key) = (self.row(id)?, self.intern(key));
        self.interest.set_own_key(row, key);
        Ok(())
    }
}

impl<T: Record, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>> ServerSet<T, K, C, H> {
    /// An id that no record has, and that this set will never hand out again. They count up from 2^32, so the game can
    /// go on choosing smaller ones itself.
    pub fn new_id(&mut self) -> i64 {
        self.ids.allocate(|id| self.store.records.contains(id))
    }

    /// Keeps the ids below 2^32 for the server, for a game or an engine that numbers records by itself. No client can
    /// then place an object of the level in this set.
    pub fn reserve_small_ids(&mut self) {
        C::reserve_small_ids(&mut self.control);
    }

    /// Has the [new ids](Self::new_id) start from `first`, for an engine in which those of several sets must differ.
    #[doc(hidden)]
    pub fn skip_ids_below(&mut self, first: i64) {
        self.ids.skip_below(first);
    }

    pub(crate) fn store_record(&mut self, id: i64, key: K::Key, record: T) -> Result<(), Error> {
        record_ids::check(id)?;
        if self.contains(id) {
            return Err(Error::IdTaken { record: T::NAME, id });
        }
        record.encode(&mut BitCounter(0))?;
        let (key, row) = (self.intern(key), self.store.records.table.insert(id, record));
        self.interest.fanout.add(row, key);
        if let Some(journal) = &mut self.journal {
            journal.added(row, self.interest.fanout.tick());
        }
        if self.store.records.table.rows[row].1.ridden().is_some() {
            self.parent_changed(row, id);
        }
        C::added(self, id);
        if !T::REFERENCES.is_empty() {
            self.references_written(row, id);
        }
        Ok(())
    }

    /// Changes the fields that `fields` names, at the cost of those alone: `set.update(id, |f| f.hp(90))`.
    ///
    /// An owner that writes or drives the record gets these values too, in place of its own.
    #[inline]
    pub fn update(&mut self, id: i64, fields: impl FnOnce(T::Patch) -> T::Patch) -> Result<(), Error> {
        let fields = self.apply(id, fields(T::Patch::default()), false)?;
        C::written(self, id, fields, false);
        Ok(())
    }

    /// As [`update`](Self::update), for a respawn or teleport: the record's newest fields arrive with its ordinary
    /// ones, reliably and as one change. It covers all that is written to the record before the next flush.
    ///
    /// If it names only `owner_only` fields and references it is an update, since others would see the mark of a jump.
    pub fn jump(&mut self, id: i64, fields: impl FnOnce(T::Patch) -> T::Patch) -> Result<(), Error> {
        let fields = self.apply(id, fields(T::Patch::default()), true)?;
        C::written(self, id, fields, true);
        Ok(())
    }

    /// Lets `change` work on a copy of the record, and keeps the copy if every field fits. Returns what `change` did.
    #[inline]
    pub fn edit<R>(&mut self, id: i64, change: impl FnOnce(&mut T) -> R) -> Result<R, Error> {
        let row = self.row(id)?;
        let record = &self.store.records.table.rows[row].1;
        let draft = self.draft.get_or_insert_with(|| record.clone());
        for field in 0..T::FIELDS.len() {
            draft.copy_field(record, field);
        }
        let result = change(draft);
        let mut fields = Fields::NONE;
        for field in 0..T::FIELDS.len() {
            if !draft.same_field(record, field) {
                draft.encode_field(field, &mut BitCounter(0))?;
                fields |= Fields::one(field);
            }
        }
        // An owner's own writes are not overruled by a change that is too small for it to be told of.
        let noticeable =
            fields.filter(|field| C::OWNERS_WRITE && draft.field_bytes(field) != record.field_bytes(field));
        let parent = record.ridden();
        self.before_write(row, fields, false);
        std::mem::swap(&mut self.store.records.table.rows[row].1, self.draft.as_mut().expect("it was just made"));
        self.after_write(row, id, fields, parent);
        C::written(self, id, if C::OWNERS_WRITE { noticeable } else { fields }, false);
        Ok(result)
    }

    /// Starts to load what a write to each of these records will read.
    #[cfg(feature = "game")]
    #[inline]
    pub(crate) fn prefetch_records(&self, ids: impl Iterator<Item = i64>) {
        let table = &self.store.records.table;
        let rows = ids.filter_map(|id| table.ids.get(id));
        crate::slab::prefetch(rows.map(|row| table.rows[row].0 as u64 ^ u64::from(self.interest.fanout.key(row).0)));
    }

    /// Writes a patch on anyone's behalf, and returns its fields.
    #[inline(always)]
    pub(crate) fn apply(&mut self, id: i64, patch: T::Patch, jump: bool) -> Result<Fields, Error> {
        let (row, fields) = (self.row(id)?, patch.fields());
        patch.check()?;
        let parent = T::RIDES.and_then(|_| self.store.records.table.rows[row].1.ridden());
        self.before_write(row, fields, jump);
        patch.apply(&mut self.store.records.table.rows[row].1);
        self.after_write(row, id, fields, parent);
        Ok(fields)
    }

    #[inline(always)]
    fn before_write(&mut self, row: Row, fields: Fields, jump: bool) {
        // The mark of a jump shows on all that is written to the record in this tick, so one of fields that a viewer
        // may not see would give them away.
        let is_hidden = !fields.is_empty() && fields.without(T::OWNER_ONLY | T::REFERENCES).is_empty();
        self.interest.fanout.write(row, fields.without(T::REFERENCES), jump && !is_hidden, &self.store);
        if let Some(journal) = &mut self.journal {
            let write = Write { fields, differs: false, jump, tick: self.interest.fanout.tick() };
            journal.changing(row, &self.store.records.table.rows[row].1, write);
        }
    }

    /// `parent` is what the record rode on before.
    #[inline(always)]
    fn after_write(&mut self, row: Row, id: i64, fields: Fields, parent: Option<Target>) {
        if T::RIDES.is_some() && self.store.records.table.rows[row].1.ridden() != parent {
            // The pose is in another frame now, so it must arrive with the reference, and is no movement.
            self.before_write(row, Fields::NONE, true);
            C::written(self, id, Fields::NONE, true);
            self.parent_changed(row, id);
        }
        if let Some(Keying::Field(field)) = K::KEYING
            && fields.contains(field)
        {
            self.file_under_own_key(row);
        }
        if self.locator.is_some() {
            self.move_on_grid(row, id);
        }
        if !(fields & T::REFERENCES).is_empty() {
            self.references_written(row, id);
        }
    }

    /// Moves a record to the key that its fields or its id give it.
    pub(super) fn file_under_own_key(&mut self, row: Row) {
        let (id, record) = &self.store.records.table.rows[row];
        if let Some(key) = K::key_of(record, *id) {
            let key = self.intern(key);
            self.interest.set_own_key(row, key);
        }
    }

    fn references_written(&mut self, row: Row, id: i64) {
        self.repointed.push(id);
        let record = &self.store.records.table.rows[row].1;
        if let Some(field) = T::FOLLOWS_AUDIENCE {
            self.interest.follow(row, record.target(field));
        }
        if T::FOLLOWS_OWNER.is_some() {
            // A record that has been put down no longer belongs to the owner of what held it.
            let follows = self.follows_an_owner(id);
            if self.store.records.owners.set_inherited(id, follows) && !follows {
                self.transfer(id, Owner::Server);
            }
        }
    }

    /// Removes a record and returns it. With `key = id`, its audience goes with it.
    pub fn remove(&mut self, id: i64) -> Result<T, Error> {
        Ok(self.take(self.row(id)?, Cause::Removed))
    }

    /// Removes every record; clients see [`Cause::Cleared`]. Audiences stay, unless the key is the id.
    pub fn clear(&mut self) {
        // The order decides which pages are filled first, so it cannot be that of the rows, which hidden records
        // affect.
        let mut rows = Vec::from_iter(self.store.records.table.rows.iter().map(|(row, (id, _))| (*id, row)));
        rows.sort_unstable();
        for (_, row) in rows {
            self.take(row, Cause::Cleared);
        }
        C::cleared(&mut self.control);
    }

    fn take(&mut self, row: Row, cause: Cause) -> T {
        if self.riders.removed_parents.is_some() {
            let (id, record) = self.store.records.table.rows[row].clone();
            let target = self.target(id).expect("the record is still there");
            self.riders.removed_parents.get_or_insert_default().insert(target, record);
        }
        let (id, record) = self.store.records.table.take(row);
        if T::RIDES.is_some() {
            self.riders.positions.remove(&id);
        }
        if self.interest.needs_settling {
            C::removed(&mut self.control, id, self.store.records.owners.remove(id));
            self.placement.remove(row, id, &self.interest);
            self.store.announced_owners.remove(&row);
        }
        self.interest.remove(row, id, cause);
        if K::KEYING == Some(Keying::Id)
            && let Some(key) = K::key_of(&record, id).and_then(|key| self.store.keys.retire(key))
        {
            self.interest.retire(key);
        }
        if !T::REFERENCES.is_empty() {
            self.repointed.push(id);
        }
        if let Some(journal) = &mut self.journal {
            journal.removed(row, id, record.clone(), cause, self.interest.fanout.tick());
        }
        record
    }
}
