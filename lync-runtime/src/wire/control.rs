//! What the two ends say to each other about the connection itself.

use crate::{Limits, PlayerId, Reason, Tick};
use lync_codec::{ClientId, Description};
use serde::{Deserialize, Serialize};

/// The version of the wire format. Both ends must have the same.
const PROTOCOL: u32 = 3;

/// A client's first frame. The protocol's version comes before it, so that any release can refuse any other by name.
#[derive(Serialize, Deserialize)]
pub(crate) struct Hello {
    pub description: Description,
    pub token: Vec<u8>,
}

impl Hello {
    pub const MAX_TOKEN: usize = 16 << 10;

    pub fn to_bytes(&self) -> Vec<u8> {
        encode(&(PROTOCOL, self))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Reason> {
        match postcard::take_from_bytes(bytes).map_err(malformed)? {
            (PROTOCOL, rest) => postcard::from_bytes(rest).map_err(malformed),
            // No protocol has version 0. That byte is the tag of a goodbye, from a client that gave up before it sent
            // its hello.
            (0, _) => Err(Reason::Quit),
            (client, _) => Err(Reason::Version { server: PROTOCOL, client }),
        }
    }
}

/// Every other control frame.
#[derive(Serialize, Deserialize)]
pub(crate) enum Control {
    Goodbye(Reason),
    Welcome(Welcome),
    /// A catch-up begins, and about this many records are on their way.
    CatchUp(u64),
    Synced,
    /// The client's game has read this many bytes of reliable messages on this connection, counted as queues do.
    Read(u64),
    /// The client has stopped pacing: what follows is the rest of its messages, and its goodbye.
    Leaving,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Welcome {
    pub client: ClientId,
    pub player: Option<PlayerId>,
    /// The last flush before the client was let in. Both ends count ticks and datagrams from here.
    pub tick: Tick,
    pub tick_hz: u32,
    pub limits: Limits,
}

impl Control {
    pub fn to_bytes(&self) -> Vec<u8> {
        encode(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Reason> {
        postcard::from_bytes(bytes).map_err(malformed)
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("control frames hold only what postcard can encode")
}

fn malformed(error: postcard::Error) -> Reason {
    Reason::Protocol(format!("a control frame is malformed ({error})"))
}
