//! Changing whose a record is.

use super::ServerSet;
use crate::Error;
use crate::set::Owner;
use crate::set::options::{Keys, OwnerRole, Rewind};
use lync_codec::Record;

impl<T: Record, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>> ServerSet<T, K, C, H> {
    /// Picks a record's owner: a client, a player, or with `None` the server. While the owner sees the record it gets
    /// the `owner_only` fields, and what else it can do depends on the set: it writes an object, and drives a predicted
    /// record if it drives no other.
    ///
    /// It fails if the record follows another's owner, or is an object that this client would not see.
    pub fn give(&mut self, id: i64, owner: impl Into<Owner>) -> Result<(), Error> {
        let owner = owner.into();
        self.row(id)?;
        if self.follows_an_owner(id) {
            return Err(Error::FollowsOwner { record: T::NAME, id });
        }
        C::check_owner(self, id, owner)?;
        self.transfer(id, owner);
        Ok(())
    }

    /// Whether a record's owner is that of another record.
    pub(crate) fn follows_an_owner(&self, id: i64) -> bool {
        T::FOLLOWS_OWNER.is_some_and(|field| self.get(id).is_some_and(|record| record.target(field).is_some()))
    }

    /// Changes the owner of a record that is there.
    pub(crate) fn transfer(&mut self, id: i64, owner: Owner) {
        let before = self.store.records.owners.set(id, owner);
        if before != owner {
            self.follow_owner(id, before);
        }
    }

    /// Brings all that depends on a record's owner up to date, after it has changed or has connected or left.
    pub(super) fn follow_owner(&mut self, id: i64, before: Owner) {
        let (Ok(row), Ok(target)) = (self.row(id), self.target(id)) else { return };
        self.interest.needs_settling = true;
        self.interest.touch(row);
        self.interest.fanout.review_owner(row);
        self.update_viewpoint(row, id);
        if let Some(client) = self.owner(id) {
            self.placement.follow_owner(row, client, &mut self.interest);
        }
        if C::HAS_ACTIVE_OWNERS {
            self.interest.watch(row, target);
            self.owners_to_review.insert(id);
        }
        C::owner_changed(self, id, before);
    }

    /// Tells the viewers of an object which client writes it.
    #[cfg(feature = "game")]
    pub(crate) fn announce_owner(&mut self, id: i64, client: Option<lync_codec::ClientId>) {
        let Ok(row) = self.row(id) else { return };
        self.interest.fanout.write(row, lync_codec::Fields::one(T::FIELDS.len()), false, &self.store);
        match client {
            Some(client) => self.store.announced_owners.insert(row, client),
            None => self.store.announced_owners.remove(&row),
        };
    }
}
