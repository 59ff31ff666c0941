//! Why a connection ended.

use crate::Closure;
use lync_codec::DecodeError;
use serde::{Deserialize, Serialize};
use std::fmt::{self, Write};

/// Why a connection ended, or never began. Its `Display` shows control characters in a peer's text as escapes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    // The order is part of the wire format, and `Version` must stay readable by every release.
    /// The two sides speak different versions of Lync's protocol.
    #[error("the server speaks version {server} of Lync's protocol and the client version {client}")]
    Version {
        /// The server's version.
        server: u32,
        /// The client's version.
        client: u32,
    },
    /// The schemas differ. The text names the first entry and field that do.
    #[error("{}", Printable(.0))]
    Schema(String),
    /// The server has all the clients that it allows.
    #[error("the server is full")]
    Full,
    /// The game refused the client.
    #[error("refused: {}", Printable(.0))]
    Refused(String),
    /// The game put the client out.
    #[error("kicked: {}", Printable(.0))]
    Kicked(String),
    /// The same player connected again.
    #[error("the same player connected again")]
    Replaced,
    /// The client chose to leave.
    #[error("the client left")]
    Quit,
    /// The server shut down.
    #[error("the server shut down")]
    ShutDown,
    /// The peer stayed silent, took no data, or was not let in, for the whole timeout.
    #[error("timed out")]
    TimedOut,
    /// The peer sent bytes that make no sense.
    #[error("bad data: {}", Printable(.0))]
    Protocol(String),
    /// One of the [`Limits`](crate::Limits) was passed.
    #[error("over a limit: {}", Printable(.0))]
    Limit(String),
    /// The connection could not be made or kept.
    #[error("{}", Printable(.0))]
    Transport(String),
}

impl Reason {
    /// The most bytes of text that a reason carries to the peer.
    pub const MAX_TEXT: usize = 1000;

    /// The bytes in which a transport tells the reason apart from its stream: at most 3 more than the text's limit.
    #[doc(hidden)]
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_allocvec(&self.clone().shortened()).expect("a reason holds only what postcard can encode")
    }

    /// The reason that [`to_bytes`](Self::to_bytes) made these bytes from, if they are whole.
    #[doc(hidden)]
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok().map(Self::shortened)
    }

    /// The same reason with its text cut to what the wire carries.
    pub(crate) fn shortened(mut self) -> Self {
        use Reason::*;
        if let Schema(text) | Refused(text) | Kicked(text) | Protocol(text) | Limit(text) | Transport(text) = &mut self
        {
            text.truncate(text.floor_char_boundary(Self::MAX_TEXT));
        }
        self
    }
}

impl From<DecodeError> for Reason {
    fn from(error: DecodeError) -> Self {
        Self::Protocol(error.to_string())
    }
}

impl From<Closure> for Reason {
    fn from(closure: Closure) -> Self {
        match closure {
            Closure::ByPeer => Self::Transport("the peer closed the connection".into()),
            Closure::Goodbye(reason) => reason,
            Closure::TimedOut => Self::TimedOut,
            Closure::Failed(cause) => Self::Transport(cause),
        }
    }
}

/// Shows a player's text so that it stays text in a terminal or a log: control characters, and those that reverse
/// the direction of writing, appear as escapes.
#[derive(Clone, Copy, Debug)]
pub struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
                write!(f, "{}", c.escape_default())
            } else {
                f.write_char(c)
            }
        })
    }
}
