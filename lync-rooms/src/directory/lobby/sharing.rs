//! How lobbies tell each other of their rooms, through any key-value store that can be watched.
//!
//! A key is a lobby's id and a code, so no two lobbies ever write the same one. When a host moves, its room is under
//! two keys for a while, and the later revision counts.

use super::registry::{Holder, RoomEntry};
use super::{Lobby, LobbyOptions};
use crate::Code;
use foldhash::HashSet;
use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

const FORMAT: u8 = 1;

/// Names one run of one lobby.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LobbyId(u64);

/// A change to the store that lobbies share. Whoever can read it can join every room.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Share {
    /// ASCII letters, digits, `-` and one `.`.
    pub key: String,
    /// What to put there, or `None` to delete the key.
    pub value: Option<Vec<u8>>,
}

/// Why a lobby did not take a [`Share`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ShareError {
    /// A later Lync wrote it.
    #[error("a shared room has format version {0}, and this lobby reads version {FORMAT}; update the lobby")]
    Newer(u8),
    /// Something else wrote it.
    #[error("the store has a key or value that is not a room's; give the lobbies a store of their own")]
    Foreign,
}

/// The rooms of this lobby's own hosts that the store is yet to hear of.
pub(super) struct Outbox {
    id: LobbyId,
    /// How often a room is written again, if rooms are shared at all.
    period: Option<Duration>,
    due: BTreeSet<Code>,
    renewals: VecDeque<(Duration, Code)>,
    /// The codes that are in `renewals`, each once.
    renewing: HashSet<Code>,
}

impl Outbox {
    pub fn new(options: &LobbyOptions) -> Self {
        let (id, (due, renewals, renewing)) =
            (LobbyId(u64::from_le_bytes(crate::secret::random())), Default::default());
        Self { id, period: options.sharing.then_some(options.timeout), due, renewals, renewing }
    }

    pub fn changed(&mut self, code: Code) {
        if self.period.is_some() {
            self.due.insert(code);
        }
    }

    pub fn renew(&mut self, now: Duration) {
        while let Some((_, code)) = self.renewals.pop_front_if(|(at, _)| *at <= now) {
            self.renewing.remove(&code);
            self.due.insert(code);
        }
    }
}

impl LobbyOptions {
    /// How long the store must keep a value. A room outlives its lobby by two thirds of this at least, which gives its
    /// host time to notice and move.
    pub fn share_lifetime(&self) -> Duration {
        self.timeout.saturating_mul(3)
    }
}

impl Lobby {
    /// The next change to write to the shared store. Changes to one room merge until they are taken, and each room
    /// comes again well within [`share_lifetime`](LobbyOptions::share_lifetime), so a failed write heals.
    pub fn next_share(&mut self) -> Option<Share> {
        let (code, period) = self.outbox.due.pop_first().zip(self.outbox.period)?;
        let own = self.registry.get(code).filter(|(_, holder)| matches!(holder, Holder::Client(_)));
        let value = own.and_then(|(entry, _)| lync_runtime::encode(&(FORMAT, entry.clone())).ok());
        if value.is_some() && self.outbox.renewing.insert(code) {
            self.outbox.renewals.push_back((self.server.now().saturating_add(period), code));
        }
        Some(Share { key: format!("{:016x}.{code}", self.outbox.id.0), value })
    }

    /// Takes in a change that has just been made to the shared store. This lobby's own are ignored.
    pub fn apply_share(&mut self, share: &Share) -> Result<(), ShareError> {
        self.apply_aged_share(share, Duration::ZERO)
    }

    /// Takes in what was written to the store `age` ago, such as the values that a new watch begins with. The room
    /// lasts for what is left of its [lifetime](LobbyOptions::share_lifetime).
    pub fn apply_aged_share(&mut self, share: &Share, age: Duration) -> Result<(), ShareError> {
        let (lobby, code) = share.key.split_once('.').ok_or(ShareError::Foreign)?;
        let lobby = LobbyId(u64::from_str_radix(lobby, 16).map_err(|_| ShareError::Foreign)?);
        let code: Code = code.parse().map_err(|_| ShareError::Foreign)?;
        match share.value.as_deref() {
            _ if lobby == self.outbox.id => {}
            None => _ = self.registry.remove(code, |by| matches!(by, Holder::Other { lobby: by, .. } if by == lobby)),
            Some(&[format, ..]) if format > FORMAT => return Err(ShareError::Newer(format)),
            Some(bytes) => {
                let entry =
                    lync_runtime::decode::<(u8, RoomEntry)>(bytes).ok().filter(|(_, entry)| entry.code() == code);
                let until = self.server.now().saturating_add(self.options.share_lifetime().saturating_sub(age));
                self.registry.put(entry.ok_or(ShareError::Foreign)?.1, Holder::Other { lobby, until });
            }
        }
        Ok(())
    }
}
