//! A game's schema with one more entry after its own, which tells the guests who is in the room.

use crate::{Setup, setup::MAX_LABEL};
use lync_codec::Describer;
use lync_derive::{Codec, replicate};
use lync_runtime::{Client, ClientEntry, ClientId, Entry, PlayerId, Reason, Rejection, Schema, SchemaClient};
use lync_runtime::{SchemaServer, Server, ServerEntry, ServerValue, Value, ValueView};
use smallvec::SmallVec;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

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
pub(crate) struct Roll {
    #[lync(len(0..=MAX_LABEL))]
    pub title: String,
    #[lync(int(0..=Setup::MAX_CAPACITY))]
    pub capacity: usize,
    pub started: bool,
    #[lync(len(0..=Setup::MAX_CAPACITY))]
    pub guests: Vec<Member>,
}

pub(crate) struct InRoom<S>(PhantomData<S>);

impl<S: Schema> Schema for InRoom<S> {
    type Server = RoomServer<S>;
    type Client = RoomClient<S>;

    const ENTRIES: &'static [&'static str] = S::ENTRIES;

    fn describe(describer: &mut Describer) {
        S::describe(describer);
        describer.field("(the room)", Value::<Roll>::describe);
    }
}

/// Writes one side of [`InRoom`]. The two differ only in their names.
macro_rules! side {
    ($name:ident, $side:ident, $core:ident, $entry:ident, $roll:ident, $make_roll:expr) => {
        pub(crate) struct $name<S: Schema> {
            pub game: S::$core,
            pub roll: $roll<Roll>,
        }

        impl<S: Schema> Deref for $name<S> {
            type Target = $core;

            fn deref(&self) -> &$core {
                &self.game
            }
        }

        impl<S: Schema> DerefMut for $name<S> {
            fn deref_mut(&mut self) -> &mut $core {
                &mut self.game
            }
        }

        impl<S: Schema> $side for $name<S> {
            type Schema = InRoom<S>;

            fn assemble(core: $core) -> Self {
                Self { roll: $make_roll(&core), game: S::$core::assemble(core) }
            }

            fn split<R>(&mut self, run: impl FnOnce(&mut $core, &mut [&mut dyn $entry]) -> R) -> R {
                self.game.split(|core, entries| {
                    let mut all: SmallVec<[&mut dyn $entry; 32]> = SmallVec::new();
                    entries.iter_mut().for_each(|entry| all.push(&mut **entry));
                    all.push(&mut self.roll);
                    run(core, &mut all)
                })
            }
        }
    };
}

side!(RoomServer, SchemaServer, Server, ServerEntry, ServerValue, |core: &Server| Value::<Roll>::server(core.config()));
side!(RoomClient, SchemaClient, Client, ClientEntry, ValueView, |_| Value::<Roll>::client());

/// The schema's own `receive` and `flush` know nothing of the room's entry, so a game that calls them would fail in
/// ways that are hard to trace.
pub(crate) const BYPASSED: &str = "`receive` or `flush` was called on the server or client inside a room; call it on \
                                   the `Host` or `Guest` instead";
