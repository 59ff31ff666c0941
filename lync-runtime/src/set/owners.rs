//! Who owns each record of a set.

use crate::PlayerId;
use crate::groups::Groups;
use crate::shrink::Shrink;
use foldhash::{HashMap, HashSet};
use lync_codec::ClientId;
use std::collections::BTreeSet;

/// The owner of a record. Wherever one is asked for, a [`ClientId`], a [`PlayerId`] or `None` will do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Owner {
    /// No client, which is how every record starts.
    #[default]
    Server,
    /// One connection.
    Client(ClientId),
    /// Whichever connection was [approved](crate::Server::approve) as this player. The record waits while there is
    /// none.
    Player(PlayerId),
}

impl From<ClientId> for Owner {
    fn from(client: ClientId) -> Self {
        Self::Client(client)
    }
}

impl From<PlayerId> for Owner {
    fn from(player: PlayerId) -> Self {
        Self::Player(player)
    }
}

impl From<Option<ClientId>> for Owner {
    fn from(client: Option<ClientId>) -> Self {
        client.map_or(Self::Server, Self::Client)
    }
}

/// Holds nothing for the server's own records.
#[derive(Default)]
pub(crate) struct Owners {
    pub groups: Groups,
    by_id: HashMap<i64, Owner>,
    by_owner: HashMap<Owner, BTreeSet<i64>>,
    /// The records whose owner is that of another record.
    inherited: HashSet<i64>,
    /// Whether a player has ever owned one, without which no client's player need be looked up.
    knows_players: bool,
}

impl Owners {
    pub(super) fn shrink(&mut self) {
        self.by_id.shrink(0);
        self.by_owner.shrink(0);
        self.inherited.shrink(0);
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    #[inline]
    pub fn get(&self, id: i64) -> Owner {
        self.by_id.get(&id).copied().unwrap_or_default()
    }

    /// The client that an owner is, or that a player is connected as.
    #[inline]
    pub fn client(&self, owner: Owner) -> Option<ClientId> {
        match owner {
            Owner::Server => None,
            Owner::Client(client) => Some(client),
            Owner::Player(player) => self.groups.lock().client_of(player),
        }
    }

    /// An owner under each of its names: a client is also the player that it was approved as, and the reverse.
    pub fn aliases(&self, owner: Owner) -> impl Iterator<Item = Owner> + use<> {
        let alias = match owner {
            Owner::Client(client) if self.knows_players => self.groups.lock().player_of(client).map(Owner::Player),
            Owner::Player(_) => self.client(owner).map(Owner::Client),
            Owner::Client(_) | Owner::Server => None,
        };
        std::iter::once(owner).chain(alias)
    }

    /// A client's player, or the client itself if it has none.
    #[cfg(feature = "game")]
    pub fn player_or(&self, client: ClientId) -> Owner {
        self.groups.lock().player_of(client).map_or(Owner::Client(client), Owner::Player)
    }

    /// Returns the owner before.
    pub fn set(&mut self, id: i64, owner: Owner) -> Owner {
        let before = self.by_id.remove(&id).unwrap_or_default();
        if self.by_owner.get_mut(&before).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
            self.by_owner.remove(&before);
        }
        if owner != Owner::Server {
            self.by_id.insert(id, owner);
            self.by_owner.entry(owner).or_default().insert(id);
            self.knows_players |= matches!(owner, Owner::Player(_));
        }
        before
    }

    /// Notes whether a record's owner is another's. Returns whether it was.
    pub fn set_inherited(&mut self, id: i64, is_inherited: bool) -> bool {
        if is_inherited { !self.inherited.insert(id) } else { self.inherited.remove(&id) }
    }

    /// Forgets a record, and returns its owner.
    pub fn remove(&mut self, id: i64) -> Owner {
        self.inherited.remove(&id);
        self.set(id, Owner::Server)
    }

    /// The ids of what an owner has under any of its names, sorted.
    pub fn ids(&self, owner: Owner) -> impl Iterator<Item = i64> {
        static NONE: BTreeSet<i64> = BTreeSet::new();
        let mut lists = self.aliases(owner).map(|name| self.by_owner.get(&name).unwrap_or(&NONE));
        let (first, second) = (lists.next().unwrap_or(&NONE), lists.next().unwrap_or(&NONE));
        first.union(second).copied()
    }

    #[cfg(feature = "game")]
    pub fn count(&self, owner: Owner) -> usize {
        self.aliases(owner).filter_map(|name| self.by_owner.get(&name)).map(BTreeSet::len).sum()
    }
}
