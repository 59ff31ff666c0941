//! One set's records, as a world's step reads and writes them.

use super::body::Body;
use super::member::Member;
use super::table::{AnyTable, Table};
use crate::motion::Input;
use crate::options::{RecordKeys, Unkeyed};
use crate::{Place, Set, SetEntry};
use lync_codec::__private::{Life, Target};
use lync_codec::{ClientId, Record, Reference};
use std::fmt;
use std::marker::PhantomData;

/// One set of a [`World`](super::World): a field of its struct, and what its step works on.
///
/// The server steps every record. A client steps those that it predicts, and has the others that it sees at the values
/// of its last confirmed tick. Records come in the order of their ids on every machine. `E` is the set underneath, as
/// for [`Smooth`](crate::motion::Smooth).
pub struct Bodies<T, E = Set<T>> {
    pub(super) table: Table<T>,
    spelling: PhantomData<fn() -> E>,
}

impl<T: Record, E> Bodies<T, E> {
    /// The record with this id.
    #[inline]
    pub fn get(&self, id: i64) -> Option<&T> {
        Some(&self.table.get(id)?.record)
    }

    /// Whether there is a record with this id.
    pub fn contains(&self, id: i64) -> bool {
        self.get(id).is_some()
    }

    /// Every id and record that this machine has.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        let (mut stepped, mut confirmed) =
            (self.table.stepped.iter().peekable(), self.table.confirmed.iter().peekable());
        let merged = std::iter::from_fn(move || {
            let Some(next) = stepped.peek().map(|body| body.id) else { return confirmed.next() };
            confirmed.next_if(|body| body.id < next).or_else(|| {
                confirmed.next_if(|body| body.id == next);
                stepped.next()
            })
        });
        merged.filter(|body| !body.is_removed).map(|body| (body.id, &body.record))
    }

    /// Whether this machine steps the record. The server steps all.
    pub fn is_predicted(&self, id: i64) -> bool {
        self.table.stepped.place(id).is_ok_and(|index| !self.table.stepped[index].is_removed)
    }

    /// Every id and record that this machine steps, to move them on.
    #[inline]
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (i64, &mut T)> {
        self.table.writes.may_be_all = true;
        self.table.stepped.iter_mut().filter(|body| !body.is_removed).map(|body| (body.id, &mut body.record))
    }

    /// A record that something has run into, to change it. That is a *touch*: a client predicts the record from now on,
    /// until a second passes with no touch and it is not picked.
    #[inline]
    pub fn get_mut(&mut self, id: i64) -> Option<&mut T> {
        Some(&mut self.table.touch(id)?.record)
    }

    /// As [`get_mut`](Self::get_mut) for a record that this machine steps already, and with no touch.
    #[inline]
    pub fn predicted_mut(&mut self, id: i64) -> Option<&mut T> {
        let index = self.table.stepped.place(id).ok().filter(|&index| !self.table.stepped[index].is_removed)?;
        self.table.writes.ids.push(id);
        Some(&mut self.table.stepped[index].record)
    }

    /// The id and the record that this input's player drives, if this machine steps it.
    pub fn driven_mut<I>(&mut self, input: &Input<I>) -> Option<(i64, &mut T)> {
        let id = self.driven_by(input.client())?;
        Some((id, self.predicted_mut(id)?))
    }

    /// The id of the record that a client drives. A client knows that only of the players whose inputs it is told.
    pub fn driven_by(&self, client: ClientId) -> Option<i64> {
        let index = self.table.drivers.binary_search_by_key(&client, |&(driver, _)| driver).ok()?;
        Some(self.table.drivers[index].1).filter(|&id| self.contains(id))
    }

    /// The reverse of [`driven_by`](Self::driven_by).
    pub fn driver(&self, id: i64) -> Option<ClientId> {
        self.table.drivers.iter().find(|(_, driven)| *driven == id).map(|&(client, _)| client)
    }

    /// Removes a record and returns it. A client stops drawing it at once, and brings it back if the server keeps it.
    pub fn remove(&mut self, id: i64) -> Option<T> {
        let tick = self.table.tick;
        let body = self.table.touch(id)?;
        (body.is_removed, body.came_or_went_at) = (true, tick);
        Some(body.record.clone())
    }

    /// Marks this step's change of a record as a teleport, which nobody draws as a movement. It is a touch.
    pub fn jump(&mut self, id: i64) {
        let tick = self.table.tick;
        if let Some(body) = self.table.touch(id) {
            body.jumped_at = tick;
        }
    }

    /// A reference to the record that has this id now, to put in a field of any record.
    pub fn reference(&self, id: i64) -> Option<Reference<T>> {
        let &Body { life, .. } = self.table.get(id)?;
        Some(Reference::to(Some(Target { set: self.table.set, id, life })))
    }

    /// The id and the record that a reference names, unless that is gone, hidden or in another set.
    pub fn resolve(&self, reference: Reference<T>) -> Option<(i64, &T)> {
        let Target { id, life, .. } = reference.target().filter(|target| target.set == self.table.set)?;
        let body = self.table.get(id)?;
        (life == body.life || life == Life::SPAWNING || body.life == Life::SPAWNING).then_some((id, &body.record))
    }

    /// In [`pick`](super::Simulate::pick), has the client predict the records that `is_wanted` accepts. It goes on
    /// predicting one for a quarter of a second after the last such call.
    pub fn predict_where(&mut self, mut is_wanted: impl FnMut(&T) -> bool) {
        self.table.want_where(|_, record| is_wanted(record));
    }

    /// As [`predict_where`](Self::predict_where), for every record.
    pub fn predict_all(&mut self) {
        self.table.want_all();
    }
}

impl<T: Record, E: SetEntry<Keys = RecordKeys>> Bodies<T, E> {
    /// Adds a record of the server's under a new id, and returns that. A client cannot know that id. So there the record
    /// takes part in the steps under another, and is drawn only once the server's has arrived. For a record that a
    /// player should see at once, use [`spawn`](super::WorldStep::spawn).
    pub fn insert(&mut self, record: T) -> i64 {
        let mut ids = self.table.ids;
        let id = ids.allocate(|id| self.table.is_taken(id));
        self.table.ids = ids;
        self.table.add(id, record, None);
        id
    }
}

impl<T: Record, E: SetEntry<Keys: Unkeyed<T>>> Bodies<T, E> {
    /// As the server's [`move_to`](crate::ServerSet::move_to): says which areas a record is seen in. Call it in the step
    /// that adds the record, and nobody else ever sees that. On a client it does nothing.
    pub fn move_to(&mut self, id: i64, place: impl Into<Place>) {
        self.table.writes.moved.push((id, place.into()));
    }
}

impl<T: Record + fmt::Debug, E> fmt::Debug for Bodies<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// A field of a world.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a world",
    note = "write `Bodies<T>` for a set of records `T`; any other state that the step needs is its `External`"
)]
pub trait WorldField {
    /// What replicates its records.
    type Entry;

    /// One with no records.
    fn empty(name: &'static str) -> Self;
    /// Its records, whatever their type.
    fn table(&self) -> &dyn AnyTable;
    /// The same, to change them.
    fn table_mut(&mut self) -> &mut dyn AnyTable;
}

impl<T: Record, E: SetEntry<Record = T>> WorldField for Bodies<T, E> {
    type Entry = Member<E>;

    fn empty(name: &'static str) -> Self {
        Self { table: Table::new(name), spelling: PhantomData }
    }

    fn table(&self) -> &dyn AnyTable {
        &self.table
    }

    fn table_mut(&mut self) -> &mut dyn AnyTable {
        &mut self.table
    }
}
