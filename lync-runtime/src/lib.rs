//! Lync's sets, audiences, flush and simulator. It has no sockets, clock or threads: bytes and time come in through
//! a [`Transport`].
//!
//! Depend on `lync`, which re-exports all of this.

mod attached;
mod audience;
mod client;
mod config;
mod error;
mod extension;
mod ids;
mod invariant;
mod message;
mod missing_call;
mod parts;
mod pipe;
mod rate;
mod reason;
mod schema;
mod server;
mod set;
mod shared;
pub mod sim;
mod slab;
pub mod stats;
mod transport;
mod wire;

pub use audience::{Party, To};
pub use client::{Client, ClientEvent, Progress, WholeTicks};
pub use config::{Config, Limits};
pub use error::Error;
pub use ids::{GroupId, PlayerId, Priority, Tick};
pub use lync_codec::ClientId;
pub use message::{
    AskClient, AskServer, ClientAnswerer, ClientAsker, ClientQuery, ClientReceiver, ClientSender, FromClient,
    FromServer, Newest, Pending, QUERY_TIMEOUT, QueryError, Reliable, Responder, ServerAnswerer, ServerAsker,
    ServerQuery, ServerReceiver, ServerSender, ToClients, ToServer, Travel, Unreliable, Urgent,
};
pub use parts::{ClientParts, ServerParts};
pub use pipe::{ClientPipe, Fate, MAX_LOSSY, Pipe, Receipt, Received, Recipients, ServerPipe, Way};
pub use reason::{Printable, Reason};
pub use schema::{ClientEntry, Entry, Schema, SchemaClient, SchemaServer, ServerEntry};
pub use server::{Rejection, Server, ServerEvent};
pub use set::{
    Cause, Change, LocalView, Published, Routed, RoutedSet, Sample, SampleKind, ServerSet, ServerValue, Set, Value,
    ValueView, View,
};
pub use transport::{Closure, ConnectionId, Incoming, SendCapacity, Stopwatch, Transport};

/// What Lync's other crates share with this one. It can change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::extension::{ClientExtension, ServerExtension};
    pub use crate::rate::{Bucket, Rate};
    pub use crate::slab::prefetch;
    pub use crate::wire::numbers::{ReadNumbers, WriteNumbers, unzigzag, widen, zigzag};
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
