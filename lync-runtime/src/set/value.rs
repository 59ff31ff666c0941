//! An entry with exactly one record: a set that hides its id.

use super::entry::describe_record;
use super::{Change, Owner, ServerSet, Set, View};
use crate::{ClientEntry, Config, Entry, Error, Priority, Recipients, ServerEntry};
use lync_codec::{ClientId, Describer, Record};
use std::marker::PhantomData;

const ID: i64 = 0;

/// An entry with exactly one record and no id, such as the phase of a round. It starts as `T::default()`.
///
/// # Panics
/// Making the server panics if the default does not fit the record's own codecs.
pub struct Value<T>(PhantomData<T>);

impl<T: Record + Default> Entry for Value<T> {
    type Server = ServerValue<T>;
    type Client = ValueView<T>;

    fn describe(describer: &mut Describer) {
        describe_record::<T>("value", describer);
    }

    fn server(config: &Config) -> ServerValue<T> {
        let mut set = Set::<T>::server(config);
        if let Err(error) = set.add(ID, T::default()) {
            panic!("a `Value<{0}>` starts as `{0}::default()`, which must fit its codecs: {error}", T::NAME);
        }
        ServerValue(set)
    }

    fn client() -> ValueView<T> {
        ValueView(View::new())
    }
}

/// The server's half of a [`Value`].
pub struct ServerValue<T: Record>(ServerSet<T>);

impl<T: Record> ServerValue<T> {
    /// The record, exactly as it was written.
    pub fn get(&self) -> &T {
        self.0.get(ID).expect("a value's record is never removed")
    }

    /// Replaces the record. Only the fields that differ are sent.
    pub fn set(&mut self, record: T) -> Result<(), Error> {
        self.edit(|old| *old = record)
    }

    /// As [`ServerSet::update`].
    pub fn update(&mut self, fields: impl FnOnce(T::Patch) -> T::Patch) -> Result<(), Error> {
        self.0.update(ID, fields)
    }

    /// As [`ServerSet::jump`].
    pub fn jump(&mut self, fields: impl FnOnce(T::Patch) -> T::Patch) -> Result<(), Error> {
        self.0.jump(ID, fields)
    }

    /// As [`ServerSet::edit`].
    pub fn edit<R>(&mut self, change: impl FnOnce(&mut T) -> R) -> Result<R, Error> {
        self.0.edit(ID, change)
    }

    /// As [`ServerSet::audience`]. The key of an unkeyed record is `()`.
    pub fn audience(&mut self, key: T::Key, to: impl Into<Recipients>) {
        self.0.audience(key, to);
    }

    /// Those who see the record at the next flush, to send a message to.
    pub fn viewers(&self) -> Recipients {
        self.0.viewers_of_record(ID).expect("a value's record is never removed")
    }

    /// As [`ServerSet::give`]: picks who gets the `owner_only` fields.
    pub fn give(&mut self, owner: impl Into<Owner>) -> Result<(), Error> {
        self.0.give(ID, owner)
    }

    /// As [`ServerSet::owner`].
    pub fn owner(&self) -> Option<ClientId> {
        self.0.owner(ID)
    }

    /// As [`ServerSet::priority`].
    pub fn priority(&mut self, priority: Priority) {
        self.0.priority(priority);
    }

    /// As [`ServerSet::watch`].
    pub fn watch(&mut self) {
        self.0.watch();
    }

    /// As [`ServerSet::changes`].
    pub fn changes(&mut self) -> impl Iterator<Item = Change<'_, T>> {
        self.0.changes()
    }
}

impl<T: Record> ServerEntry for ServerValue<T> {
    fn visit_children<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut dyn ServerEntry)) {
        visit(&mut self.0);
    }
}

/// A client's copy of a [`Value`].
pub struct ValueView<T: Record>(View<T>);

impl<T: Record> ValueView<T> {
    /// The record, once it has arrived.
    pub fn get(&self) -> Option<&T> {
        self.0.get(ID)
    }

    /// As [`View::changes`]: `Added` when the record arrives, and `Changed` from then on.
    pub fn changes(&mut self) -> impl Iterator<Item = Change<'_, T>> {
        self.0.changes()
    }
}

impl<T: Record> ClientEntry for ValueView<T> {
    fn visit_children<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut dyn ClientEntry)) {
        visit(&mut self.0);
    }
}
