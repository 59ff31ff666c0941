//! Rooms that a player hosts and friends join with a code, for any schema.
//!
//! A game starts [`Idle`]. Hosting or joining gives a [`Waiting`], which becomes a [`Host`] or a [`Guest`], and those
//! dereference to the schema's server and client. A [`Directory`] says where rooms are looked up.
//!
//! Depend on `lync` with its feature `rooms`, which re-exports all of this as `lync::rooms`.

mod admission;
mod code;
mod directory;
mod error;
mod guest;
mod host;
mod idle;
mod members;
#[cfg(feature = "relay")]
mod relay;
mod secret;
mod setup;
mod waiting;

pub use code::{Code, CodeError};
pub use directory::{Browsing, Cursor, Directory, Listing, Page, lobby};
pub use error::RoomError;
pub use guest::Guest;
pub use host::Host;
pub use idle::Idle;
pub use members::{HOST, Peer, RoomEvent};
pub use setup::Setup;
pub use waiting::{Side, Stage, Waiting};

/// What the macros' output names in `lync`, which depends on this crate.
mod api {
    pub use lync_codec as codec;
    pub use lync_runtime::*;
}
