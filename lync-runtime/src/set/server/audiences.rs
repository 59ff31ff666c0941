//! Who sees the records under each key, and which keys go first when the budget binds.

use super::ServerSet;
use crate::ids::KeyIndex;
use crate::pipe::Subject;
use crate::set::options::{Keys, OwnerRole, Rewind};
use crate::{Error, Priority, Recipients, To};
use lync_codec::{ClientId, Record};
use std::sync::Arc;

impl<T: Record, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>> ServerSet<T, K, C, H> {
    /// Picks the viewers of the records under `key`, from the next flush on. Until then a key has none, unless the
    /// set is unkeyed: its one key, `()`, starts with [`To::All`]. A record in an area or on a grid is under no key.
    ///
    /// They can be the [viewers of a record](Self::viewers_of_record) or [of a key](Self::viewers_of) in any set, and
    /// then change as those do. Once that record is gone, they are nobody.
    pub fn audience(&mut self, key: K::Key, to: impl Into<Recipients>) {
        let key = self.intern(key);
        self.interest.set_audience(key, to.into());
        self.interest.fanout.note_addressed();
    }

    /// Adds one client to a key's audience.
    pub fn show(&mut self, key: K::Key, client: ClientId) {
        let key = self.intern(key);
        self.interest.name(key, client, true);
        self.interest.fanout.note_addressed();
    }

    /// Takes one client out of a key's audience, whichever groups it is in.
    pub fn hide(&mut self, key: K::Key, client: ClientId) {
        let key = self.intern(key);
        self.interest.name(key, client, false);
    }

    /// Those who see a key at the next flush, to send a message to or as another key's audience.
    pub fn viewers_of(&self, key: K::Key) -> Recipients
    where
        K::Key: Sync,
    {
        Recipients::seeing(Subject::Key(self.interest.fanout.number(), Arc::new(key)))
    }

    /// Those who see a record at the next flush, wherever it is by then, to send a message to or as a key's audience.
    /// If it is removed before that flush, a message goes to those who would have seen it.
    pub fn viewers_of_record(&self, id: i64) -> Result<Recipients, Error> {
        Ok(Recipients::seeing(Subject::Record(self.target(id)?)))
    }

    /// A key's audience as it stands. It can change before the flush, so a message goes to
    /// [`viewers_of`](Self::viewers_of) instead.
    pub fn audience_of(&self, key: &K::Key) -> &To {
        self.interest.fanout.audience(self.store.keys.get(key))
    }

    /// A record's audience as it stands. A message goes to [`viewers_of_record`](Self::viewers_of_record).
    pub fn audience_of_record(&self, id: i64) -> Result<&To, Error> {
        Ok(self.interest.fanout.audience(Some(self.interest.fanout.key(self.row(id)?))))
    }

    /// Whether a client may see a record at present. One that follows another, or whose key has the viewers of
    /// something else, is judged as of the last flush.
    pub fn is_seen_by(&self, id: i64, client: ClientId) -> bool {
        self.row(id).is_ok_and(|row| self.placement.is_seen_by(row, client, &self.interest))
    }

    /// Whether a record has been added since the last flush.
    #[cfg(feature = "game")]
    pub(crate) fn is_unpublished(&self, id: i64) -> bool {
        self.row(id).is_ok_and(|row| !self.interest.fanout.is_published(row))
    }

    /// The clients that see a record now and did at the last flush.
    #[cfg(feature = "game")]
    pub(crate) fn lasting_viewers(&self, id: i64) -> impl Iterator<Item = ClientId> {
        let fanout = &self.interest.fanout;
        let seats = self.row(id).map_or(&[][..], |row| fanout.last_viewers(row));
        seats.iter().map(|&seat| fanout.client_in(seat)).filter(move |&client| self.is_seen_by(id, client))
    }

    /// The key that a record is under, unless it is in an area or on a grid.
    pub fn key(&self, id: i64) -> Option<&K::Key> {
        self.store.keys.name(self.interest.own_key(self.row(id).ok()?)?)
    }

    /// How many keys the set remembers. One is forgotten, with its priorities, at the first flush where it has no
    /// records and nobody is or can come to be in its audience.
    pub fn key_count(&self) -> usize {
        self.store.keys.len()
    }

    /// Sets this set's share of a budget that binds, beside the other sets.
    pub fn priority(&mut self, priority: Priority) {
        self.interest.fanout.set_priority(None, priority);
    }

    /// Sets this set's share of one client's budget.
    pub fn priority_for(&mut self, client: ClientId, priority: Priority) {
        self.interest.fanout.set_priority(Some(client), priority);
    }

    /// Sets a key's share of what this set gets, beside its other keys.
    pub fn key_priority(&mut self, key: K::Key, priority: Priority) {
        let key = self.intern(key);
        self.interest.fanout.keys().set_priority(key, None, priority);
    }

    /// Sets a key's share for one client.
    pub fn key_priority_for(&mut self, key: K::Key, client: ClientId, priority: Priority) {
        let key = self.intern(key);
        self.interest.fanout.keys().set_priority(key, Some(client), priority);
    }

    #[inline]
    pub(super) fn intern(&mut self, key: K::Key) -> KeyIndex {
        self.store.keys.intern(key, || self.interest.fanout.new_key())
    }
}
