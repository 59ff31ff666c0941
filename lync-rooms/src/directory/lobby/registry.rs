//! The rooms that a lobby knows of.

use super::Relay;
use super::sharing::LobbyId;
use crate::directory::protocol::{Invitation, List, Publish, Row, Rows};
use crate::{Code, Page, secret::Fingerprint};
use foldhash::HashMap;
use lync_derive::Codec;
use lync_runtime::ClientId;
use std::collections::BTreeSet;
use std::ops::Bound;
use std::time::Duration;

#[derive(Codec, Clone, Debug)]
#[lync(crate = crate::api)]
pub(super) struct RoomEntry {
    owner: Fingerprint,
    #[lync(varint)]
    revision: u64,
    pub invitation: Invitation,
}

impl RoomEntry {
    pub fn new(Publish { secret, revision, advert, endpoint }: Publish, relay: Option<&Relay>) -> Self {
        let relayed = endpoint.zip(relay.cloned());
        Self { owner: secret.fingerprint(), revision, invitation: Invitation { advert, relayed } }
    }

    pub fn code(&self) -> Code {
        self.owner.code()
    }

    fn listing_key(&self) -> (String, Code) {
        (self.invitation.advert.game.name.clone(), self.code())
    }
}

/// Who vouches that a room is still there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Holder {
    /// The host that this lobby runs in.
    Embedded,
    /// A host's connection to this lobby.
    Client(ClientId),
    Other {
        lobby: LobbyId,
        until: Duration,
    },
}

#[derive(Default)]
pub(super) struct Registry {
    rooms: HashMap<Code, (RoomEntry, Holder)>,
    /// The public, open rooms, by game.
    listed: BTreeSet<(String, Code)>,
    deadlines: BTreeSet<(Duration, Code)>,
}

impl Registry {
    pub fn len(&self) -> usize {
        self.rooms.len()
    }

    pub fn get(&self, code: Code) -> Option<&(RoomEntry, Holder)> {
        self.rooms.get(&code)
    }

    /// Keeps the entry unless a later revision is here. Returns false if the code is another owner's.
    pub fn put(&mut self, entry: RoomEntry, holder: Holder) -> bool {
        let code = entry.code();
        match self.get(code) {
            Some((present, _)) if present.owner != entry.owner => return false,
            Some((present, _)) if present.revision > entry.revision => return true,
            _ => _ = self.remove(code, |_| true),
        }
        if entry.invitation.advert.public && entry.invitation.advert.open {
            self.listed.insert(entry.listing_key());
        }
        if let Holder::Other { until, .. } = holder {
            self.deadlines.insert((until, code));
        }
        self.rooms.insert(code, (entry, holder));
        true
    }

    /// Removes a room if its holder is the one meant, which it is not once the host has moved. Says whether it did.
    pub fn remove(&mut self, code: Code, is_meant: impl FnOnce(Holder) -> bool) -> bool {
        let is_there = self.get(code).is_some_and(|&(_, holder)| is_meant(holder));
        let Some((entry, holder)) = is_there.then(|| self.rooms.remove(&code)).flatten() else { return false };
        self.listed.remove(&entry.listing_key());
        if let Holder::Other { until, .. } = holder {
            self.deadlines.remove(&(until, code));
        }
        true
    }

    pub fn expire(&mut self, now: Duration) {
        while let Some(&(_, code)) = self.deadlines.first().filter(|&&(until, _)| until <= now) {
            self.remove(code, |_| true);
        }
    }

    pub fn list(&self, List { game, after }: List) -> Rows {
        let start = match after {
            Some(code) => Bound::Excluded((game.clone(), code)),
            None => Bound::Included((game.clone(), Code::FIRST)),
        };
        let mut rows = self.listed.range((start, Bound::Included((game, Code::LAST)))).map(|&(_, code)| {
            let advert = &self.rooms[&code].0.invitation.advert;
            let (title, version) = (advert.title.clone(), advert.game.version.clone());
            Row { code, title, version, players: advert.players, capacity: advert.capacity }
        });
        Rows { rows: rows.by_ref().take(Page::SIZE).collect(), more: rows.next().is_some() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::directory::protocol::{Advert, Game};
    use crate::secret::Secret;

    fn entry(secret: Secret, revision: u64, title: &str) -> RoomEntry {
        let (game, pass) = (Game { name: "a".into(), version: "1".into() }, Secret::new());
        let (title, ticket) = (title.into(), "a".into());
        let advert = Advert { game, title, public: true, open: true, players: 1, capacity: 2, pass, ticket };
        RoomEntry::new(Publish { secret, revision, advert, endpoint: None }, None)
    }

    #[test]
    fn another_secret_with_the_same_code_cannot_change_or_remove_a_room() {
        let (mut registry, secret) = (Registry::default(), Secret::new());
        let [host, other] = [1, 2].map(|raw| Holder::Client(ClientId::from_raw(raw)));
        let title = |registry: &Registry| registry.list(List { game: "a".into(), after: None }).rows[0].title.clone();
        assert!(registry.put(entry(secret, 1, "first"), host));

        let mut twin = entry(secret, 9, "stolen");
        let mut hash = lync_runtime::encode(&twin.owner).unwrap();
        hash[31] ^= 1;
        twin.owner = lync_runtime::decode(&hash).unwrap();
        assert_eq!(twin.code(), secret.fingerprint().code());
        assert!(!registry.remove(twin.code(), |holder| holder == other) && !registry.put(twin, other));
        assert_eq!(title(&registry), "first");

        assert!(registry.put(entry(secret, 2, "second"), host));
        assert_eq!(title(&registry), "second");
    }
}
