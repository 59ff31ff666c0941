//! Who is in a room, and the record that tells the guests.

use crate::{Setup, setup::MAX_LABEL};
use lync_codec::{Describer, Description};
use lync_derive::{Codec, replicate};
use lync_runtime::entry::Events;
use lync_runtime::{ClientId, Entry, PlayerId, Reason, Rejection, Schema, Server, Value};

/// The host's number. Guests count from 1, in the order in which they first joined.
pub const HOST: PlayerId = PlayerId(0);

/// A guest of a room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Peer {
    /// Its connection, as the schema's entries name it.
    pub client: ClientId,
    /// Its number in the room, which it keeps when it [rejoins](crate::Guest::rejoin).
    pub player: PlayerId,
}

/// Something that happened in a room. No player hears of its own joining, or of the host's.
///
/// The server and client inside keep their own events as well, and reading one kind does not use up the other.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum RoomEvent {
    /// A guest is in. A new guest gets this for each one that was there before it.
    Joined(Peer),
    /// A guest is gone.
    Left {
        /// Who.
        peer: Peer,
        /// Why. Only the host is told.
        reason: Option<Reason>,
    },
    /// The room is over for this guest.
    Ended {
        /// Why: [`Reason::ShutDown`] if the host left.
        reason: Reason,
    },
    /// The host dropped a guest's message as invalid.
    Rejected(Rejection),
}

#[derive(Codec, Clone, Copy, Debug, PartialEq)]
#[lync(crate = crate::api)]
pub(crate) struct Member {
    client: ClientId,
    #[lync(varint)]
    player: u64,
}

impl From<Peer> for Member {
    fn from(Peer { client, player }: Peer) -> Self {
        Self { client, player: player.0 }
    }
}

impl From<&Member> for Peer {
    fn from(member: &Member) -> Self {
        Self { client: member.client, player: PlayerId(member.player) }
    }
}

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
#[lync(crate = crate::api)]
pub(crate) struct RoomInfo {
    #[lync(len(0..=MAX_LABEL))]
    pub title: String,
    #[lync(int(0..=Setup::MAX_CAPACITY))]
    pub capacity: usize,
    pub started: bool,
    #[lync(len(0..=Setup::MAX_CAPACITY))]
    pub guests: Vec<Member>,
}

/// What the handshake compares in a room: the game's schema, then the [`RoomInfo`] that the extensions add.
pub(crate) fn description<S: Schema>() -> Description {
    Describer::run(|describer| {
        S::describe(describer);
        describer.field("(the room)", Value::<RoomInfo>::describe);
    })
}

/// The events that wait for the game.
pub(crate) type RoomEvents = Events<RoomEvent, { Server::MAX_EVENTS }>;
