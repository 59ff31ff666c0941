//! The priority of a set or a key, which can differ between clients.

use crate::Priority;
use crate::server::Roster;
use lync_codec::ClientId;
use std::collections::BTreeMap;

/// A general priority, and the exceptions for single clients.
#[derive(Default)]
pub(super) struct Priorities {
    general: Priority,
    clients: BTreeMap<ClientId, Priority>,
}

impl Priorities {
    /// Returns whether that changes anything.
    pub fn set(&mut self, client: Option<ClientId>, priority: Priority) -> bool {
        let before = match client {
            Some(client) => self.clients.insert(client, priority).unwrap_or(self.general),
            None => std::mem::replace(&mut self.general, priority),
        };
        before != priority
    }

    #[inline]
    pub fn get(&self, client: ClientId) -> Priority {
        self.clients.get(&client).copied().unwrap_or(self.general)
    }

    /// Gives a client the general priority again.
    pub fn reset(&mut self, client: ClientId) {
        self.clients.remove(&client);
    }

    /// Whether all clients have the normal priority, and none has been given its own.
    pub fn is_default(&self) -> bool {
        self.general == Priority::default() && self.clients.is_empty()
    }

    /// Drops the clients that have left, once they are the majority.
    pub fn prune(&mut self, roster: &Roster) {
        if self.clients.len() > 2 * roster.len() {
            self.clients.retain(|&client, _| roster.seat(client).is_some());
        }
    }
}
