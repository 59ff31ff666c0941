//! Pipes carry bytes between the two halves of an entry. Messages and the game layers are built on them.

mod client;
mod inbox;
mod latest;
mod queue_ledger;
mod recipients;
mod server;
mod unread;

pub use client::ClientPipe;
pub(crate) use latest::{Latest, SendWindow, Stamp};
pub(crate) use queue_ledger::{QueueLedger, SERVER};
pub use recipients::Recipients;
pub(crate) use recipients::Subject;
pub(crate) use server::Newest;
pub use server::ServerPipe;
pub(crate) use unread::{OVERHEAD, ServerAsSender, Unread};

use crate::wire::Message;
use crate::{Config, Entry, Error, Limits, Tick};
use lync_codec::Describer;

/// The most bytes in a lossy message.
pub const MAX_LOSSY: usize = 1000;
/// The most bytes in a lossy message together with its stamp.
pub(crate) const MAX_LOSSY_STAMPED: usize = MAX_LOSSY + latest::MAX_STAMP;

/// An entry that carries plain bytes both ways, reliably or not.
pub enum Pipe {}

impl Entry for Pipe {
    type Server = ServerPipe;
    type Client = ClientPipe;

    fn describe(describer: &mut Describer) {
        describer.note("pipe");
    }

    fn server(config: &Config) -> ServerPipe {
        ServerPipe::new(config.limits)
    }

    fn client() -> ClientPipe {
        ClientPipe::new()
    }
}

/// How a message travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// Reliably and in order. From a server, it arrives after all the reliable state of its flush.
    Reliable,
    /// Reliably and in order with other urgent messages, without waiting for state.
    Urgent,
    /// In a datagram: at most once, and in any order.
    Lossy,
    /// As `Lossy`, and the sender is told its [`Fate`].
    Tracked,
}

impl Way {
    /// Whether the message is sure to arrive, unless the connection ends.
    pub const fn is_reliable(self) -> bool {
        matches!(self, Self::Reliable | Self::Urgent)
    }
}

/// Names a message that a pipe has sent, in its [`Fate`]. The number wraps after 2^32 messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Receipt(pub(crate) u32);

/// What became of a [`Way::Tracked`] message. Each gets one, for each recipient that stays connected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The peer acknowledged it.
    Delivered(Receipt),
    /// No acknowledgement came in time, though the message itself may have arrived.
    Lost(Receipt),
}

impl Fate {
    pub(crate) fn new(receipt: u32, delivered: bool) -> Self {
        if delivered { Self::Delivered(Receipt(receipt)) } else { Self::Lost(Receipt(receipt)) }
    }
}

/// A message that arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Received<'a> {
    /// From a server, the tick of the flush that it was sent in. From a client, that client's `tick()` when it
    /// flushed, as it claims, though never later than the server's own.
    pub tick: Tick,
    /// Whether it came on the reliable stream.
    pub reliable: bool,
    /// Its content.
    pub bytes: &'a [u8],
}

#[inline]
fn check_size(limits: &Limits, way: Way, size: usize) -> Result<(), Error> {
    if way.is_reliable() {
        Error::check_size("a reliable message", size, limits.message_bytes)
    } else {
        Error::check_size("a lossy message", size, MAX_LOSSY)
    }
}

/// Checks a message's size and gives it the next receipt. The flush fills in its pipe and tick.
fn prepare(next: &mut Receipt, limits: &Limits, way: Way, bytes: &[u8]) -> Result<Message, Error> {
    check_size(limits, way, bytes.len())?;
    let receipt = std::mem::replace(next, Receipt(next.0.wrapping_add(1)));
    Ok(Message { pipe: 0, way, receipt, tick: Tick::ZERO, bytes: bytes.into() })
}
