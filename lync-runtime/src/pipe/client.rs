//! The client's end of a pipe.

use super::inbox::Inbox;
use super::{Fate, Receipt, Received, Way, prepare};
use crate::wire::Message;
use crate::{ClientEntry, ClientParts, Error, Limits, Reason};

/// The client's half of a [`Pipe`](super::Pipe).
pub struct ClientPipe {
    /// The server's limits, or the defaults until it has told them.
    pub(crate) limits: Limits,
    next: Receipt,
    inbox: Inbox<()>,
    pub(crate) outbox: Vec<Message>,
    pub(crate) fates: Vec<Fate>,
}

impl ClientPipe {
    pub(super) fn new() -> Self {
        let limits = Limits::default();
        Self { limits, next: Receipt::default(), inbox: Inbox::new(), outbox: Vec::new(), fates: Vec::new() }
    }

    /// Sends `bytes` to the server in the next flush. While the client is connecting, a reliable message waits.
    pub fn send(&mut self, way: Way, bytes: &[u8]) -> Result<Receipt, Error> {
        let message = prepare(&mut self.next, &self.limits, way, bytes)?;
        let receipt = message.receipt;
        self.outbox.push(message);
        Ok(receipt)
    }

    /// Takes the messages that have arrived.
    pub fn messages(&mut self) -> impl Iterator<Item = Received<'_>> {
        self.inbox.drain().map(|((), message)| message)
    }

    /// Takes the news of [`Way::Tracked`] messages. Whoever sends such messages must read it.
    pub fn fates(&mut self) -> impl Iterator<Item = Fate> {
        self.fates.drain(..)
    }

    pub(crate) fn deliver(&mut self, message: Received) -> Result<(), Reason> {
        self.inbox.push((), message, &self.limits)
    }
}

impl ClientEntry for ClientPipe {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        parts.pipes.push(self);
    }
}
