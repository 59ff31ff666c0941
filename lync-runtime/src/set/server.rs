//! The server's set: the calls that a game makes, each checked before it changes anything.

use super::fanout::Fanout;
use super::journal::{Journal, Write};
use super::layout::Layout;
use super::ops::is_valid_id;
use super::store::Store;
use super::{Cause, Change};
use crate::ids::{KeyIndex, Row};
use crate::{Config, Error, Priority, Recipients, Server, ServerEntry, ServerParts, To};
use lync_codec::{BitCounter, ClientId, Fields, Keying, Patch, Record};
use std::hash::Hash;

/// How long a keyed set may go without any audience before that is taken for an oversight.
const UNADDRESSED_SECONDS: u32 = 3;

/// The server's half of a [`Set`](super::Set): records of type `T` by id, grouped by keys of type `K`.
///
/// Writes between two flushes merge, and a call that returns an error changes nothing.
pub struct ServerSet<T: Record, K = <T as Record>::Key> {
    pub(super) store: Store<T, K>,
    pub(super) fanout: Fanout,
    /// How to find the key of a record whose key field was written; `None` if keys are not fields.
    key_of: Option<fn(&T, i64) -> K>,
    journal: Option<Journal<T>>,
    /// The copy that `edit` works on.
    draft: Option<T>,
    /// The flushes left until a warning that the set has never had an audience; `None` once none can be due.
    unaddressed: Option<u32>,
}

impl<T: Record> ServerSet<T> {
    pub(super) fn keyed_by_record(config: &Config) -> Self {
        let mut set = Self::new(config, Some(T::key));
        if T::KEYING == Keying::Public {
            set.fanout.make_public();
            set.unaddressed = None;
        }
        set
    }

    /// Stores a record. It fails if the id is taken, or has a magnitude of 2^53 or more, or if a field does not fit.
    pub fn add(&mut self, id: i64, record: T) -> Result<(), Error> {
        self.add_under(id, record.key(id), record)
    }
}

impl<T: Record, K: Clone + Eq + Hash + Send + 'static> ServerSet<T, K> {
    pub(super) fn new(config: &Config, key_of: Option<fn(&T, i64) -> K>) -> Self {
        const { lync_codec::__private::refuse(<super::Set<T> as crate::Entry>::MISTAKE) };
        let store = Store::new(key_of.is_none());
        let unaddressed = Some(UNADDRESSED_SECONDS * config.tick_hz);
        Self { store, fanout: Fanout::new(Layout::of::<T>(), config), key_of, journal: None, draft: None, unaddressed }
    }

    pub(super) fn add_under(&mut self, id: i64, key: K, record: T) -> Result<(), Error> {
        if !is_valid_id(id) {
            return Err(Error::IdTooLarge(id));
        }
        if self.contains(id) {
            return Err(Error::IdTaken { record: T::NAME, id });
        }
        record.encode(&mut BitCounter(0))?;
        let (key, row) = (self.intern(key), self.store.table.insert(id, record));
        self.fanout.add(row, key);
        if let Some(journal) = &mut self.journal {
            journal.added(row, self.fanout.tick());
        }
        Ok(())
    }

    /// Changes the fields that `fields` names, at the cost of those alone: `set.update(id, |f| f.hp(90))`.
    #[inline]
    pub fn update(&mut self, id: i64, fields: impl FnOnce(T::Patch) -> T::Patch) -> Result<(), Error> {
        self.write(id, fields(T::Patch::default()), false)
    }

    /// As [`update`](Self::update), for a respawn or teleport: the record's newest fields arrive with its ordinary
    /// ones, reliably and as one change. It covers all that is written to the record before the next flush.
    pub fn jump(&mut self, id: i64, fields: impl FnOnce(T::Patch) -> T::Patch) -> Result<(), Error> {
        self.write(id, fields(T::Patch::default()), true)
    }

    #[inline(always)]
    fn write(&mut self, id: i64, patch: T::Patch, jump: bool) -> Result<(), Error> {
        let (row, fields) = (self.row(id)?, patch.fields());
        patch.check()?;
        self.before_write(row, fields, jump);
        patch.apply(&mut self.store.table.rows[row].1);
        self.after_write(row, fields);
        Ok(())
    }

    /// Lets `change` work on a copy of the record, and keeps the result if every field fits.
    #[inline]
    pub fn edit<R>(&mut self, id: i64, change: impl FnOnce(&mut T) -> R) -> Result<(), Error> {
        let row = self.row(id)?;
        let record = &self.store.table.rows[row].1;
        let draft = self.draft.get_or_insert_with(|| record.clone());
        (0..T::FIELDS.len()).for_each(|field| draft.copy_field(record, field));
        change(draft);
        let mut fields = Fields::NONE;
        for field in 0..T::FIELDS.len() {
            if !draft.same_field(record, field) {
                draft.encode_field(field, &mut BitCounter(0))?;
                fields |= Fields::one(field);
            }
        }
        self.before_write(row, fields, false);
        std::mem::swap(&mut self.store.table.rows[row].1, self.draft.as_mut().expect("it was just made"));
        self.after_write(row, fields);
        Ok(())
    }

    #[inline(always)]
    fn before_write(&mut self, row: Row, fields: Fields, jump: bool) {
        self.fanout.write(row, fields, jump, &self.store);
        if let Some(journal) = &mut self.journal {
            journal.changing(
                row,
                &self.store.table.rows[row].1,
                Write { fields, differs: false, jump, tick: self.fanout.tick() },
            );
        }
    }

    #[inline]
    fn after_write(&mut self, row: Row, fields: Fields) {
        if let (Keying::Field(field), Some(key_of)) = (T::KEYING, self.key_of)
            && fields.contains(field)
        {
            let (id, record) = &self.store.table.rows[row];
            self.move_row(row, key_of(record, *id));
        }
    }

    pub(super) fn move_row(&mut self, row: Row, key: K) {
        let key = self.intern(key);
        self.fanout.route(row, key);
    }

    /// Removes a record and returns it.
    pub fn remove(&mut self, id: i64) -> Result<T, Error> {
        Ok(self.take(self.row(id)?, Cause::Removed))
    }

    /// Removes every record; clients see [`Cause::Cleared`]. Audiences stay.
    pub fn clear(&mut self) {
        // The order decides which pages are filled first, so it cannot be that of the rows, which hidden records affect.
        let mut rows: Vec<(i64, Row)> = self.store.table.rows.iter().map(|(row, (id, _))| (*id, row)).collect();
        rows.sort_unstable();
        rows.into_iter().for_each(|(_, row)| drop(self.take(row, Cause::Cleared)));
    }

    fn take(&mut self, row: Row, cause: Cause) -> T {
        let (id, record) = self.store.table.take(row);
        self.fanout.remove(row, id, cause);
        if let Some(journal) = &mut self.journal {
            journal.removed(row, id, record.clone(), cause, self.fanout.tick());
        }
        record
    }

    /// Picks the viewers of the records under `key`, from the next flush on. Until then a key has none, unless the
    /// set is unkeyed: its one key, `()`, starts with [`To::All`].
    pub fn audience(&mut self, key: K, to: impl Into<To>) {
        let key = self.intern(key);
        self.fanout.keys().set_audience(key, to.into());
        self.unaddressed = None;
    }

    /// Adds one client to a key's audience.
    pub fn show(&mut self, key: K, client: ClientId) {
        let key = self.intern(key);
        self.fanout.keys().name(key, client, true);
        self.unaddressed = None;
    }

    /// Takes one client out of a key's audience, whichever groups it is in.
    pub fn hide(&mut self, key: K, client: ClientId) {
        let key = self.intern(key);
        self.fanout.keys().name(key, client, false);
    }

    /// Those who see a key at the next flush, to send a message to.
    pub fn viewers_of(&self, key: K) -> Recipients
    where
        K: Sync,
    {
        Recipients::seeing(self.fanout.sighting_of_key(key))
    }

    /// Those who see a record at the next flush, under whichever key it has by then, to send a message to. If it is
    /// removed before that flush, they are the viewers of the key that it was last under.
    pub fn viewers_of_record(&self, id: i64) -> Result<Recipients, Error> {
        Ok(Recipients::seeing(self.fanout.sighting_of_record(id, self.row(id)?)))
    }

    /// A key's audience as it stands. It can change before the flush, so a message goes to
    /// [`viewers_of`](Self::viewers_of) instead.
    pub fn audience_of(&self, key: &K) -> &To {
        self.fanout.audience(self.store.key_indices.get(key).copied())
    }

    /// The audience of a record's key as it stands. A message goes to [`viewers_of_record`](Self::viewers_of_record).
    pub fn audience_of_record(&self, id: i64) -> Result<&To, Error> {
        Ok(self.fanout.audience(Some(self.fanout.key(self.row(id)?))))
    }

    /// The key that a record is under.
    pub fn key(&self, id: i64) -> Option<&K> {
        Some(&self.store.keys[self.fanout.key(self.row(id).ok()?)])
    }

    /// How many keys the set remembers. One is forgotten, with its priorities, at the first flush where it has no
    /// records and nobody is or can come to be in its audience.
    pub fn key_count(&self) -> usize {
        self.store.key_indices.len()
    }

    /// Sets this set's share of a budget that binds, beside the other sets.
    pub fn priority(&mut self, priority: Priority) {
        self.fanout.priorities.set(None, priority);
    }

    /// Sets this set's share of one client's budget.
    pub fn priority_for(&mut self, client: ClientId, priority: Priority) {
        self.fanout.priorities.set(Some(client), priority);
    }

    /// Sets a key's share of what this set gets, beside its other keys.
    pub fn key_priority(&mut self, key: K, priority: Priority) {
        let key = self.intern(key);
        self.fanout.keys().priorities(key).set(None, priority);
    }

    /// Sets a key's share for one client.
    pub fn key_priority_for(&mut self, key: K, client: ClientId, priority: Priority) {
        let key = self.intern(key);
        self.fanout.keys().priorities(key).set(Some(client), priority);
    }

    /// The record with this id, exactly as it was written.
    #[inline]
    pub fn get(&self, id: i64) -> Option<&T> {
        self.store.table.get(id)
    }

    /// Whether there is a record with this id.
    #[inline]
    pub fn contains(&self, id: i64) -> bool {
        self.store.table.ids.get(id).is_some()
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.store.table.ids.len()
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every id and record. The order is arbitrary, but the same in every run that makes the same calls.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        self.store.table.iter()
    }

    /// Starts to keep the writes from now on, for [`changes`](Self::changes).
    pub fn watch(&mut self) {
        self.journal.get_or_insert_with(Journal::new);
    }

    /// The server's own writes since the last call, merged as a client's are. It is empty before [`watch`](Self::watch).
    pub fn changes(&mut self) -> impl Iterator<Item = Change<'_, T>> {
        self.journal.as_mut().map(|journal| journal.changes(&self.store.table)).into_iter().flatten()
    }

    #[inline]
    pub(super) fn row(&self, id: i64) -> Result<Row, Error> {
        match self.store.table.ids.get(id) {
            Some(row) => Ok(row),
            None => Err(Error::IdAbsent { record: T::NAME, id }),
        }
    }

    fn intern(&mut self, key: K) -> KeyIndex {
        *self.store.key_indices.entry(key).or_insert_with_key(|key| {
            let index = self.fanout.new_key();
            self.store.keys.put(index, key.clone());
            index
        })
    }
}

impl<T: Record, K: Eq + Hash + Send + 'static> ServerEntry for ServerSet<T, K> {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        parts.sets.push((&mut self.fanout, &mut self.store));
    }

    fn flushed(&mut self, server: &mut Server) {
        let Some(left) = self.unaddressed else { return };
        if self.store.table.ids.len() > 0 && server.clients().next().is_some() {
            self.unaddressed = left.checked_sub(1);
            if left == 0 {
                tracing::warn!(record = T::NAME, "no client sees this keyed set: call `audience(key, to)` on it");
            }
        }
    }
}
