//! Why a call was refused.

use lync_codec::{ClientId, DecodeError, ValueError};
use std::ops::RangeInclusive;

/// Why a call was refused. A refused call changes nothing.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A value does not fit its codec.
    #[error(transparent)]
    Value(#[from] ValueError),
    /// Bytes are not the encoding of a value.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// The set already has a record with this id.
    #[error("the set already has a {record} with id {id}")]
    IdTaken {
        /// The type of the set's records.
        record: &'static str,
        /// The id.
        id: i64,
    },
    /// The set has no record with this id.
    #[error("the set has no {record} with id {id}")]
    IdAbsent {
        /// The type of the set's records.
        record: &'static str,
        /// The id.
        id: i64,
    },
    /// An id would not be exact in JavaScript or JSON.
    #[error("id {0} is too large: its magnitude must be below 2^53")]
    IdTooLarge(i64),
    /// Something is larger than its limit.
    #[error("{what} of {size} bytes is over the limit of {limit}")]
    TooLarge {
        /// What it is.
        what: &'static str,
        /// Its size in bytes.
        size: usize,
        /// The most that is allowed.
        limit: usize,
    },
    /// So much waits for the peer that a reliable message cannot be queued. Try again in a later tick.
    #[error("a message of {size} bytes cannot be queued: {waiting} bytes wait already, and the limit is {limit}")]
    QueueFull {
        /// The message's size in bytes.
        size: usize,
        /// The bytes that wait.
        waiting: usize,
        /// [`Limits::queued_bytes`](crate::Limits::queued_bytes).
        limit: usize,
    },
    /// The server has as many of this client's queries to answer as it allows.
    #[error("{0} queries are open, which is the most that the server allows")]
    TooManyQueries(usize),
    /// Something is done more often than the server would accept.
    #[error("{what} are made faster than the server allows")]
    TooFast {
        /// What it is.
        what: &'static str,
    },
    /// The client's connection has ended, so a reliable packet could not arrive.
    #[error("the client's connection has ended")]
    Disconnected,
    /// The client is not waiting for approval: it has left, or is already in.
    #[error("client {0} is not waiting for approval")]
    NotWaiting(ClientId),
    /// The server has as many clients as [`Config::max_clients`](crate::Config::max_clients) allows.
    #[error("the server is full")]
    Full,
    /// The call is not possible at this stage. The text says why.
    #[error("{0}")]
    NotNow(&'static str),
    /// Only an object's owner may do that.
    #[error("this client does not own the {record} with id {id}")]
    NotOwner {
        /// The type of the objects.
        record: &'static str,
        /// The id.
        id: i64,
    },
    /// A client cannot own an object that it does not see.
    #[error("client {client} would not see object {id}, and so cannot own it")]
    OutOfSight {
        /// The client.
        client: ClientId,
        /// The object's id.
        id: i64,
    },
    /// The record has the owner of the one that it follows.
    #[error("the {record} with id {id} follows another record's owner: give that one, or clear the reference first")]
    FollowsOwner {
        /// The type of the set's records.
        record: &'static str,
        /// The id.
        id: i64,
    },
    /// A client tried to write a reference.
    #[error("`{record}.{field}` is a reference, which only the server can write: ask for it with a call")]
    ServerWrites {
        /// The type of the objects.
        record: &'static str,
        /// The field.
        field: &'static str,
    },
    /// A client tried to destroy an object of the level.
    #[error("object {0} is part of the level, so only the server can destroy it")]
    LevelObject(i64),
    /// A client has no id for a new object.
    #[error(
        "the client has no id for a new object: it is not synced yet, or has spawned a whole block since it last heard from the server"
    )]
    OutOfIds,
    /// A setting is outside its limits.
    #[error("the setting `{name}` is {value}, but must be in {allowed:?}")]
    Setting {
        /// The setting.
        name: &'static str,
        /// What it was given.
        value: u64,
        /// What it can be.
        allowed: RangeInclusive<u64>,
    },
}

impl Error {
    /// Refuses a `size` that is over `limit`.
    #[doc(hidden)]
    #[inline]
    pub fn check_size(what: &'static str, size: usize, limit: usize) -> Result<(), Self> {
        if size <= limit { Ok(()) } else { Err(Self::TooLarge { what, size, limit }) }
    }

    /// Refuses a setting whose `value` is not `allowed`.
    #[doc(hidden)]
    pub fn check_setting(name: &'static str, value: u64, allowed: RangeInclusive<u64>) -> Result<(), Self> {
        if allowed.contains(&value) { Ok(()) } else { Err(Self::Setting { name, value, allowed }) }
    }
}
