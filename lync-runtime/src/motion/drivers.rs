//! Who drives which record, in any set whose owners send inputs.

use crate::options::{Keys, OwnerRole, RecordKeys, Rewind};
use crate::{Error, Owner, Server, ServerSet};
use foldhash::{HashMap, HashSet};
use lync_codec::{ClientId, Record};
use std::collections::BTreeMap;

/// A record is driven by its owner. An owner can have several, and drives one of them.
#[derive(Default)]
pub struct Drivers {
    driven: BTreeMap<Owner, i64>,
    /// The reverse of `driven`.
    drivers: HashMap<i64, Owner>,
    /// The records that were spawned for their present owner, and go when that client does.
    spawned: HashSet<(i64, Owner)>,
}

impl Drivers {
    /// Leaves a record with no driver.
    fn stop(&mut self, id: i64) {
        if let Some(owner) = self.drivers.remove(&id) {
            self.driven.remove(&owner);
        }
    }

    /// Forgets what an owner had of a record that is gone, or is no longer its.
    pub(crate) fn disown(&mut self, id: i64, before: Owner) {
        self.stop(id);
        self.spawned.remove(&(id, before));
    }
}

/// The [option](crate::options) of a set whose records players drive with inputs.
#[diagnostic::on_unimplemented(
    message = "nobody drives the records of this set of `{T}`",
    note = "declare it as `Predicted<{T}>`, or as `Bodies<{T}>` in a predicted world"
)]
pub trait Driving<T: Record>: OwnerRole<T> {
    #[doc(hidden)]
    fn drivers(control: &Self::Server) -> &Drivers;

    #[doc(hidden)]
    fn drivers_mut(control: &mut Self::Server) -> &mut Drivers;

    /// A record's owner has begun to drive it.
    #[doc(hidden)]
    fn driver_changed<K: Keys<T>, H: Rewind<T>>(_set: &mut ServerSet<T, K, Self, H>, _id: i64) {}
}

/// Tells the compiler that no other crate can make objects [`Driving`], since they have a `spawn` of their own.
pub trait IsDriving {}

impl<T: Record, C: Driving<T> + IsDriving, H: Rewind<T>> ServerSet<T, RecordKeys, C, H> {
    /// Adds a record under a [new id](Self::new_id), for a client or a player to own and drive, and returns the id.
    ///
    /// A client's record is removed when the client leaves, even if that is driving another by then, unless it has been
    /// [released](Self::release) or given away. A player's waits for the player to come back.
    pub fn spawn(&mut self, owner: impl Into<Owner>, record: T) -> Result<i64, Error> {
        let (owner, id) = (owner.into(), self.insert(record)?);
        if let Err(error) = self.control(owner, id) {
            self.remove(id)?;
            return Err(error);
        }
        C::drivers_mut(&mut self.control).spawned.insert((id, owner));
        Ok(id)
    }
}

impl<T: Record, K: Keys<T>, C: Driving<T>, H: Rewind<T>> ServerSet<T, K, C, H> {
    /// Gives a record to a client or a player, which drives it in place of any other. That other goes back to the
    /// server, unless it was [spawned](Self::spawn) for this owner.
    ///
    /// Whoever was driving the record then drives nothing; [`control_if_free`](Self::control_if_free) leaves them be.
    /// The call fails as [`give`](Self::give) does.
    pub fn control(&mut self, owner: impl Into<Owner>, id: i64) -> Result<(), Error> {
        let owner = owner.into();
        self.record(id)?;
        let before = self.controlled_by(owner);
        let owns_it = self.records().owners.aliases(owner).any(|name| name == self.given_to(id));
        if !owns_it {
            self.give(id, owner)?;
        }
        if let Some(before) = before.filter(|&before| before != id) {
            C::drivers_mut(&mut self.control).stop(before);
            if !C::drivers(&self.control).spawned.contains(&(before, self.given_to(before)))
                && !self.follows_an_owner(before)
            {
                self.transfer(before, Owner::Server);
            }
        }
        self.drive_if_idle(id);
        Ok(())
    }

    /// As [`control`](Self::control), unless someone else is driving the record. Returns whether the owner now does.
    pub fn control_if_free(&mut self, owner: impl Into<Owner>, id: i64) -> Result<bool, Error> {
        let owner = owner.into();
        if C::drivers(&self.control).drivers.contains_key(&id) && self.controlled_by(owner) != Some(id) {
            return Ok(false);
        }
        self.control(owner, id).map(|()| true)
    }

    /// Leaves a client or a player with no record to drive. That record goes to the server, and the inputs still come.
    pub fn release(&mut self, owner: impl Into<Owner>) {
        if let Some(id) = self.controlled_by(owner) {
            C::drivers_mut(&mut self.control).stop(id);
            if !self.follows_an_owner(id) {
                self.transfer(id, Owner::Server);
            }
        }
    }

    /// The id of the record that a client or a player drives.
    pub fn controlled_by(&self, owner: impl Into<Owner>) -> Option<i64> {
        self.records()
            .owners
            .aliases(owner.into())
            .find_map(|name| C::drivers(&self.control).driven.get(&name).copied())
    }

    /// The client that drives a record.
    pub fn controller(&self, id: i64) -> Option<ClientId> {
        self.records().owners.client(*C::drivers(&self.control).drivers.get(&id)?)
    }

    /// Each connected client that drives a record, and that record's id.
    pub(crate) fn driven(&self) -> impl Iterator<Item = (ClientId, i64)> {
        let driven = C::drivers(&self.control).driven.iter();
        let driven = driven.filter_map(|(&owner, &id)| Some((self.records().owners.client(owner)?, id)));
        // A client that was given a record before it became a player that has one drives only its own.
        driven.filter(|&(client, id)| self.controlled_by(client) == Some(id))
    }

    /// Has a record's owner drive it, unless that drives one already.
    pub(crate) fn drive_if_idle(&mut self, id: i64) {
        let owner = self.given_to(id);
        if owner != Owner::Server && self.controlled_by(owner).is_none() {
            C::drivers_mut(&mut self.control).driven.insert(owner, id);
            C::drivers_mut(&mut self.control).drivers.insert(id, owner);
            C::driver_changed(self, id);
        }
    }

    /// Takes a record from a client that has left.
    pub(crate) fn forget_leaver(&mut self, id: i64, server: &Server) {
        let owner = self.given_to(id);
        if !matches!(owner, Owner::Client(client) if !server.has_seat(client)) {
            return;
        }
        if C::drivers(&self.control).spawned.contains(&(id, owner)) {
            self.remove(id).expect("a record that has an owner is there");
        } else if self.follows_an_owner(id) {
            C::drivers_mut(&mut self.control).stop(id);
        } else {
            self.transfer(id, Owner::Server);
        }
    }
}
