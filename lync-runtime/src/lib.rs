//! Lync's sets, audiences, flush and simulator, and the options of a set for motion and objects. It has no sockets,
//! clock or threads: bytes and time come in through a [`Transport`].
//!
//! Depend on `lync`, which re-exports all of this.

mod attached;
mod audience;
mod backlog;
mod client;
mod config;
mod error;
mod events;
mod extension;
mod groups;
mod ids;
mod invariant;
mod message;
mod missing_call;
#[cfg(feature = "game")]
pub mod motion;
#[cfg(feature = "game")]
pub mod objects;
mod parts;
mod pasted;
mod pipe;
mod rate;
mod reason;
mod relayed;
#[cfg(feature = "game")]
pub mod rollback;
mod schema;
mod server;
mod set;
mod shared;
mod shrink;
pub mod sim;
mod slab;
pub mod stats;
pub mod transport;
mod wire;

pub use audience::{Party, To};
pub use client::{Client, ClientEvent, Progress};
pub use config::{Config, Limits};
pub use error::Error;
pub use groups::{Area, Grid, GroupId};
pub use ids::{PlayerId, Priority, Tick};
pub use lync_codec::{ClientId, Reference};
pub use message::{AskClient, AskServer, ClientQuery, Pending, QUERY_TIMEOUT, QueryError, Responder, ServerQuery};
pub use message::{FromClient, FromServer, Newest, Reliable, ToClients, ToServer, Unreliable, Urgent};
pub use pipe::Recipients;
pub use reason::{Printable, Reason};
pub use schema::{Schema, SchemaClient, SchemaServer};
pub use server::{MAX_FOLLOW_DEPTH, Rejection, Server, ServerEvent};
pub use set::{Cause, Change, Located, Owned, Owner, Place, Routed, ServerSet, Set, Value, View, options};

// The macros' output and the crate itself find every name at the root. Its documentation lists only those for games.
#[doc(hidden)]
pub use {entry::*, halves::*, transport::*};

/// The types of a generated server's and client's fields, for a function that takes one as a parameter.
pub mod halves {
    pub use crate::message::{ClientAnswerer, ClientAsker, ClientReceiver, ClientSender, Travel};
    pub use crate::message::{ServerAnswerer, ServerAsker, ServerReceiver, ServerSender};
    pub use crate::set::{Records, Replica, RoutedSet, ServerValue, ValueView};
}

/// What it takes to write an entry of your own.
pub mod entry {
    pub use crate::backlog::Backlog;
    pub use crate::client::WholeTicks;
    pub use crate::events::Events;
    pub use crate::parts::{ClientParts, ServerParts};
    pub use crate::pipe::{ClientPipe, Fate, MAX_LOSSY, Pipe, Receipt, Received, ServerPipe, Way};
    pub use crate::rate::{Bucket, Rate};
    pub use crate::relayed::Relayed;
    pub use crate::schema::{ClientEntry, Entry, ServerEntry};
    pub use crate::set::{LocalView, Published, Sample, SampleKind, SetEntry};
    pub use crate::wire::numbers::{ReadNumbers, WriteNumbers, unzigzag, zigzag};
}

/// What Lync's other crates share with this one. It can change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::extension::{ClientExtension, ServerExtension};
    pub use crate::pasted::clean as clean_pasted;
    pub use crate::schema::AnyClient;
}

/// What the derive macros' output needs of the `lync` crate, which depends on this one.
mod api {
    pub use lync_codec as codec;
}

/// The bytes of any [`Codec`](lync_codec::Codec) or record, with no connection.
#[inline]
pub fn encode<T: lync_codec::Codec>(value: &T) -> Result<Vec<u8>, Error> {
    Ok(lync_codec::encode(value)?)
}

/// The value that [`encode`] made these bytes from. Bytes that are left over are an error.
#[inline]
pub fn decode<T: lync_codec::Codec>(bytes: &[u8]) -> Result<T, Error> {
    Ok(lync_codec::decode(bytes)?)
}
