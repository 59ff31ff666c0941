//! The records of a server's set and their owners, for reading.

use super::Owner;
use super::owners::Owners;
use super::table::Table;
use lync_codec::{ClientId, Record};

/// The records of a [`ServerSet`](super::ServerSet) and their owners, whatever options it has. A referee is given
/// these.
pub struct Records<T> {
    pub(crate) table: Table<T>,
    pub(crate) owners: Owners,
}

impl<T: Record> Records<T> {
    /// The record with this id, exactly as it was written.
    #[inline]
    pub fn get(&self, id: i64) -> Option<&T> {
        self.table.get(id)
    }

    /// Whether there is a record with this id.
    #[inline]
    pub fn contains(&self, id: i64) -> bool {
        self.table.ids.get(id).is_some()
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.table.ids.len()
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every id and record. The order is arbitrary, but the same in every run that makes the same calls.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        self.table.iter()
    }

    /// The client that owns a record. `None` if the server does, or a player who is away, or there is no such record.
    #[inline]
    pub fn owner(&self, id: i64) -> Option<ClientId> {
        self.owners.client(self.owners.get(id))
    }

    /// The owner that a record was given, which tells a client from a player. It is the server if there is no such
    /// record.
    pub fn given_to(&self, id: i64) -> Owner {
        self.owners.get(id)
    }

    /// The ids of a client's or a player's records, sorted. A client's include those of the player that it is.
    pub fn owned_by(&self, owner: impl Into<Owner>) -> impl Iterator<Item = i64> {
        self.owners.ids(owner.into())
    }
}
