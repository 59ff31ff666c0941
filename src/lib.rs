#![doc = include_str!("../docs/overview.md")]

#[cfg(doctest)]
mod guide;

pub use lync_codec as codec;
pub use lync_codec::{Codec, Description, Fields, Patch, Record};
pub use lync_derive::{Codec, replicate, schema};
#[cfg(feature = "game")]
pub use lync_game::lockstep;
#[cfg(all(feature = "inspect", not(target_family = "wasm")))]
pub use lync_inspect as inspect;
#[cfg(feature = "net")]
pub use lync_net as net;
pub use lync_runtime::*;

/// Rooms that a player hosts and friends join with a code (feature `rooms`), and shared state for games that want no
/// schema (feature `game`).
#[cfg(any(feature = "game", feature = "rooms"))]
pub mod rooms {
    #[cfg(feature = "game")]
    pub use lync_game::shared::*;
    #[cfg(all(feature = "rooms", not(target_family = "wasm")))]
    pub use lync_rooms::*;
}

/// The names that nearly every game uses: `use lync::prelude::*`.
///
/// Others are named one by one, as in `use lync::{Grid, motion::Smooth}`, since games and engines have their own
/// `Input`, `Button`, `Grid` and `Area`.
pub mod prelude {
    #[cfg(feature = "game")]
    pub use crate::motion::{Clocked as _, Rewinding as _};
    #[cfg(feature = "net")]
    pub use crate::net::Connect;
    #[cfg(all(feature = "net", not(target_family = "wasm")))]
    pub use crate::net::Listen;
    pub use crate::{AskClient, AskServer, ClientQuery, Pending, QueryError, Responder, ServerQuery};
    pub use crate::{Cause, Change, Owner, Reference, Routed, Set, Value};
    pub use crate::{ClientEvent, ClientId, Config, GroupId, PlayerId, Priority, Reason, ServerEvent, Tick, To};
    pub use crate::{Codec, Schema, SchemaClient, SchemaServer, replicate, schema};
    pub use crate::{FromClient, FromServer, Newest, Reliable, ToClients, ToServer, Unreliable, Urgent};
}
