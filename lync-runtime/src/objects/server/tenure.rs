//! Keeping each object's writer in step with its owner, and finding a home for orphans.

use super::ObjectEvent;
use super::authority::TenureChange;
use crate::objects::{ByOwner, Orphan};
use crate::options::{Keys, Rewind};
use crate::set::record_ids::of_clients;
use crate::{Error, Owner, Server, ServerSet};
use lync_codec::{ClientId, Codec, Record};

/// Owning an object can cost a client its sight of it, as when its audience leaves out a cell that it sees from. After
/// this many new owners in one flush it returns to the server, so that the flush ends.
const MAX_PASSES: u8 = 8;

impl<T: Record, C: Codec + Send + 'static, K: Keys<T>, H: Rewind<T>> ServerSet<T, K, ByOwner<C>, H> {
    /// Refuses a connected client as the owner of an object unless it `would_see` that. A client that has left is let
    /// through, as in every call, and the object is an orphan at the flush.
    pub(in crate::objects) fn check_sight_of_owner(
        &self,
        id: i64,
        owner: Owner,
        would_see: impl FnOnce(ClientId) -> bool,
    ) -> Result<(), Error> {
        let Owner::Client(client) = owner else { return Ok(()) };
        let has_joined = self.groups().lock().has_joined(client);
        if has_joined && !would_see(client) { Err(Error::OutOfSight { client, id }) } else { Ok(()) }
    }

    /// Whether an object keeps an owner that is away or does not see it.
    fn waits_for_owner(&self, id: i64) -> bool {
        matches!(self.given_to(id), Owner::Player(_)) || self.follows_an_owner(id)
    }

    /// Ends an object's tenure and begins another, if a different client should now write it.
    pub(in crate::objects) fn update_tenure(&mut self, id: i64) {
        let can_write = |&client: &ClientId| {
            // One that has left or lost sight goes on until the flush finds the orphan, so that its last writes count.
            let goes_on = self.control.writer(id) == Some(client) && !self.waits_for_owner(id);
            let has_joined = self.groups().lock().has_joined(client);
            goes_on || has_joined && self.is_seen_by(id, client)
        };
        let writer = self.owner(id).filter(can_write);
        if writer != self.control.writer(id) {
            self.control.tenures.remove(&id);
            if let Some(writer) = writer {
                self.control.begin_tenure(id, writer, TenureChange::Gained);
            }
            self.announce_owner(id, writer);
        }
    }

    pub(in crate::objects) fn rehome_if_orphaned(&mut self, id: i64, server: &Server) {
        if self.waits_for_owner(id) {
            return self.update_tenure(id);
        }
        let is_lost = |&owner: &ClientId| !server.is_connected(owner) || !self.is_seen_by(id, owner);
        let Some(owner) = self.owner(id).filter(is_lost) else { return self.update_tenure(id) };
        let passes = self.control.passes.entry(id).or_default();
        *passes += 1;
        let can_pass = *passes <= MAX_PASSES;
        match self.control.origin(id).orphan {
            Orphan::Pass if can_pass => {
                let viewers = server.clients_in(self.audience_of_record(id).expect("an object with an owner exists"));
                self.pass(id, viewers.min_by_key(|&client| (self.records().owners.count(client.into()), client)));
            }
            Orphan::Destroy if !of_clients::is_level(id) => {
                let record = self.remove(id).expect("an object with an owner exists");
                self.control.raise(ObjectEvent::Destroyed { id, record, owner });
            }
            Orphan::Pass | Orphan::Return | Orphan::Destroy => self.pass(id, None),
        }
    }

    /// Changes an object's owner, and tells the game.
    pub(super) fn pass(&mut self, id: i64, to: Option<ClientId>) {
        let from = self.owner(id);
        self.transfer(id, to.into());
        self.control.raise(ObjectEvent::OwnerChanged { id, from, to });
    }
}
