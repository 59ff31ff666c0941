//! A plain set whose records can have an owner.

use super::split::{self, OwnedView, Records};
use lync_codec::{ClientId, Describer, Keying, Patch, Record};
use lync_runtime::{Config, Entry, Error, Priority, Server, ServerEntry, ServerParts, To};
use std::any::Any;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// A `Set` with `#[lync(owner_only)]` fields. Only the server writes it, and keys and audiences work as in any set.
///
/// The server gets an [`OwnedSet`], and each client an [`OwnedView`].
pub struct Owned<T>(PhantomData<T>);

impl<T: Record> Entry for Owned<T> {
    type Server = OwnedSet<T>;
    type Client = OwnedView<T>;

    fn describe(describer: &mut Describer) {
        describer.note("owned set");
        split::describe::<T>(describer);
    }

    fn server(config: &Config) -> OwnedSet<T> {
        let mut set = OwnedSet(Records::new(config));
        if let (Keying::Public, Some(key)) = (T::KEYING, <dyn Any>::downcast_ref::<T::Key>(&())) {
            set.audience(key.clone(), To::All);
        }
        set
    }

    fn client() -> OwnedView<T> {
        OwnedView::new()
    }
}

/// The server's half of [`Owned`]. Its calls are those of a [`ServerSet`](lync_runtime::ServerSet), and it
/// dereferences to [`Records`] for reading.
pub struct OwnedSet<T: Record>(Records<T, T::Key>);

impl<T: Record> OwnedSet<T> {
    /// Stores a record that no client owns.
    pub fn add(&mut self, id: i64, record: T) -> Result<(), Error> {
        self.0.insert(id, record.key(id), record)
    }

    /// Picks who gets a record's owner-only fields: a client, or `None`. Nobody else is told.
    pub fn give(&mut self, id: i64, owner: impl Into<Option<ClientId>>) -> Result<(), Error> {
        self.0.assign(id, owner.into()).map(drop)
    }

    /// Changes the fields that `fields` names.
    pub fn update(&mut self, id: i64, fields: impl FnOnce(T::Patch) -> T::Patch) -> Result<(), Error> {
        self.write(id, fields(T::Patch::default()), false)
    }

    /// As [`update`](Self::update), for a respawn or teleport.
    pub fn jump(&mut self, id: i64, fields: impl FnOnce(T::Patch) -> T::Patch) -> Result<(), Error> {
        self.write(id, fields(T::Patch::default()), true)
    }

    /// Lets `change` work on a copy of the record, and keeps the result if every field fits.
    pub fn edit<R>(&mut self, id: i64, change: impl FnOnce(&mut T) -> R) -> Result<(), Error> {
        self.write(id, split::difference(self.0.record(id)?, change), false)
    }

    fn write(&mut self, id: i64, patch: T::Patch, jump: bool) -> Result<(), Error> {
        let moves = matches!(T::KEYING, Keying::Field(field) if patch.fields().contains(field));
        self.0.write(id, patch, jump)?;
        if moves {
            let key = self.0.record(id)?.key(id);
            self.0.shared.route(id, key)?;
        }
        Ok(())
    }

    /// Removes a record and returns it.
    pub fn remove(&mut self, id: i64) -> Result<T, Error> {
        self.0.take(id)
    }

    /// Removes every record. Audiences stay.
    pub fn clear(&mut self) {
        self.0.take_all();
    }

    /// Picks the viewers of the records under `key`. An owner that is not among them does not see its record.
    pub fn audience(&mut self, key: T::Key, to: impl Into<To>) {
        self.0.shared.audience(key, to);
    }

    /// Adds one client to a key's audience.
    pub fn show(&mut self, key: T::Key, client: ClientId) {
        self.0.shared.show(key, client);
    }

    /// Takes one client out of a key's audience, whichever groups it is in.
    pub fn hide(&mut self, key: T::Key, client: ClientId) {
        self.0.shared.hide(key, client);
    }

    /// A key's audience as it stands.
    pub fn audience_of(&self, key: &T::Key) -> &To {
        self.0.shared.audience_of(key)
    }

    /// Sets a key's share of what this set gets, beside its other keys.
    pub fn key_priority(&mut self, key: T::Key, priority: Priority) {
        self.0.shared.key_priority(key, priority);
    }

    /// Sets a key's share for one client.
    pub fn key_priority_for(&mut self, key: T::Key, client: ClientId, priority: Priority) {
        self.0.shared.key_priority_for(key, client, priority);
    }
}

impl<T: Record> ServerEntry for OwnedSet<T> {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        self.0.list(parts);
    }

    fn flushed(&mut self, server: &mut Server) {
        self.0.shared.flushed(server);
        self.0.tick = server.tick() + 1;
    }
}

impl<T: Record> Deref for OwnedSet<T> {
    type Target = Records<T, T::Key>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T: Record> DerefMut for OwnedSet<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
