//! What hosts and guests ask of a directory.

use super::lobby::Relay;
use super::pake::{Confirmation, KeyShare};
use crate::{Code, Page, Setup, secret::Secret, setup::MAX_LABEL};
use lync_derive::{Codec, schema};
use lync_runtime::AskServer;

/// Enough for eight addresses with the longest names.
const MAX_TICKET: usize = 4096;

#[derive(Codec, Clone, Debug, PartialEq)]
#[lync(crate = crate::api)]
pub(crate) struct Game {
    #[lync(len(1..=MAX_LABEL))]
    pub name: String,
    #[lync(len(1..=MAX_LABEL))]
    pub version: String,
}

/// All that a host says of its room.
#[derive(Codec, Clone, Debug, PartialEq)]
#[lync(crate = crate::api)]
pub(crate) struct Advert {
    pub game: Game,
    #[lync(len(1..=MAX_LABEL))]
    pub title: String,
    pub public: bool,
    pub open: bool,
    #[lync(int(1..=Setup::MAX_CAPACITY))]
    pub players: usize,
    #[lync(int(2..=Setup::MAX_CAPACITY))]
    pub capacity: usize,
    pub pass: Secret,
    #[lync(len(1..=MAX_TICKET))]
    pub ticket: String,
}

/// Announces a room, or changes it. It lasts as long as the connection.
#[derive(Codec, Clone, Debug)]
#[lync(crate = crate::api)]
pub(crate) struct Publish {
    pub secret: Secret,
    /// Rises with each one that a host sends, so that lobbies agree on which is the latest.
    #[lync(varint)]
    pub revision: u64,
    pub advert: Advert,
    /// The key by which the host can be dialled through a relay, if it can.
    pub endpoint: Option<[u8; 32]>,
}

#[derive(Codec, Clone, Debug, PartialEq)]
#[lync(crate = crate::api)]
pub(crate) enum Published {
    /// Guests will look for the host at this relay.
    Taken(Option<Relay>),
    /// Another host's room has the same code.
    Clash,
    NoSpace,
    /// The directory is inside a host, and has only that host's room.
    NotALobby,
    Wait(Millis),
}

#[derive(Codec, Clone, Copy, Debug, PartialEq)]
#[lync(crate = crate::api)]
pub(crate) struct Millis(pub u32);

#[derive(Codec, Clone, Debug)]
#[lync(crate = crate::api)]
pub(crate) struct Find {
    #[lync(len(1..=MAX_LABEL))]
    pub game: String,
    pub code: Code,
}

/// What the holder of a code learns.
#[derive(Codec, Clone, Debug, PartialEq)]
#[lync(crate = crate::api)]
pub(crate) struct Invitation {
    pub advert: Advert,
    pub relayed: Option<([u8; 32], Relay)>,
}

#[derive(Codec, Clone, Debug, Default)]
#[lync(crate = crate::api)]
pub(crate) struct Found {
    pub room: Option<Invitation>,
    /// The directory did not look, and will not until then.
    pub wait: Option<Millis>,
}

#[derive(Codec, Clone, Debug)]
#[lync(crate = crate::api)]
pub(crate) struct List {
    #[lync(len(1..=MAX_LABEL))]
    pub game: String,
    pub after: Option<Code>,
}

#[derive(Codec, Clone, Debug)]
#[lync(crate = crate::api)]
pub(crate) struct Row {
    pub code: Code,
    #[lync(len(1..=MAX_LABEL))]
    pub title: String,
    #[lync(len(1..=MAX_LABEL))]
    pub version: String,
    #[lync(int(1..=Setup::MAX_CAPACITY))]
    pub players: usize,
    #[lync(int(2..=Setup::MAX_CAPACITY))]
    pub capacity: usize,
}

/// In the order of their codes.
#[derive(Codec, Clone, Debug)]
#[lync(crate = crate::api)]
pub(crate) struct Rows {
    #[lync(len(0..=Page::SIZE))]
    pub rows: Vec<Row>,
    pub more: bool,
}

#[schema]
#[lync(crate = crate::api)]
pub(crate) struct Protocol {
    pub publish: AskServer<Publish, Published>,
    pub find: AskServer<Find, Found>,
    pub list: AskServer<List, Rows>,
    /// These two take the place of `find` on a LAN. The host confirms its own key only if the guest's was right.
    pub exchange: AskServer<KeyShare, Option<KeyShare>>,
    pub confirm: AskServer<Confirmation, (Found, Option<Confirmation>)>,
}

impl From<std::time::Duration> for Millis {
    fn from(time: std::time::Duration) -> Self {
        Self(time.as_micros().div_ceil(1000).try_into().unwrap_or(u32::MAX))
    }
}

impl From<Millis> for crate::RoomError {
    fn from(wait: Millis) -> Self {
        Self::TooManyAttempts { wait: std::time::Duration::from_millis(wait.0.into()) }
    }
}
