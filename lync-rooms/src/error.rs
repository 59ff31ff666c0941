//! Why a room could not be hosted, found or joined.

use crate::{Code, CodeError};
use lync_net::NetError;
use lync_runtime::Reason;
use std::time::Duration;

/// Why a room could not be hosted, found or joined. Its text is fit to show to a player.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RoomError {
    /// The text cannot be a code.
    #[error(transparent)]
    NotACode(#[from] CodeError),
    /// No room of this game has the code.
    #[error("no room has the code {0}; check it, and that the host is still there")]
    WrongCode(Code),
    /// Every place in the room is taken.
    #[error("the room is full")]
    Full,
    /// The host has [stopped letting players in](crate::Host::set_open).
    #[error("the room is closed to new players")]
    Closed,
    /// The host runs another version of the game.
    #[error("the host has version {host} of the game, and you have version {guest}")]
    Version {
        /// The host's version.
        host: String,
        /// This player's version.
        guest: String,
    },
    /// The host gives the same version, but its schema or its Lync differs.
    #[error("the host runs a different build of the game: {0}")]
    Build(Reason),
    /// This address has tried too many wrong codes, or opened too many rooms, of late.
    #[error("too many attempts; try again in {} s", .wait.as_millis().div_ceil(1000))]
    TooManyAttempts {
        /// How long until the next is allowed.
        wait: Duration,
    },
    /// The directory could not be reached, or would not take the room. The text names the cause.
    #[error("cannot use the directory: {0}")]
    Directory(String),
    /// The room exists, but no connection to its host could be made.
    #[error("cannot reach the host: {0}")]
    Unreachable(Reason),
    /// The host left, or put this player out, before play began.
    #[error("the room ended before play began: {0}")]
    Ended(Reason),
    /// A name, title or number is outside its limits.
    #[error("{0}")]
    Setting(String),
    /// A socket could not be opened, or a ticket could not be read.
    #[error(transparent)]
    Net(#[from] NetError),
}
