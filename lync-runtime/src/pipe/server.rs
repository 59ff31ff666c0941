//! The server's end of a pipe.

use super::inbox::Inbox;
use super::{Fate, Receipt, Received, Way, prepare};
use crate::wire::Message;
use crate::{Error, Limits, Reason, ServerEntry, ServerParts, To};
use lync_codec::ClientId;

/// The server's half of a [`Pipe`](super::Pipe).
pub struct ServerPipe {
    limits: Limits,
    next: Receipt,
    inbox: Inbox<ClientId>,
    pub(crate) outbox: Vec<(To, Message)>,
    pub(crate) fates: Vec<(ClientId, Fate)>,
}

impl ServerPipe {
    pub(super) fn new(limits: Limits) -> Self {
        Self { limits, next: Receipt::default(), inbox: Inbox::new(), outbox: Vec::new(), fates: Vec::new() }
    }

    /// Sends `bytes` in the next flush, to those who are in `to` then. The bytes are copied once for all of them.
    pub fn send(&mut self, to: impl Into<To>, way: Way, bytes: &[u8]) -> Result<Receipt, Error> {
        let message = prepare(&mut self.next, &self.limits, way, bytes)?;
        let receipt = message.receipt;
        self.outbox.push((to.into(), message));
        Ok(receipt)
    }

    /// Takes the messages that have arrived, each with the client whose connection it came on.
    pub fn messages(&mut self) -> impl Iterator<Item = (ClientId, Received<'_>)> {
        self.inbox.drain()
    }

    /// Takes the news of [`Way::Tracked`] messages. Whoever sends such messages must read it.
    pub fn fates(&mut self) -> impl Iterator<Item = (ClientId, Fate)> {
        self.fates.drain(..)
    }

    pub(crate) fn deliver(&mut self, from: ClientId, message: Received) -> Result<(), Reason> {
        self.inbox.push(from, message, &self.limits)
    }
}

impl ServerEntry for ServerPipe {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        parts.pipes.push(self);
    }
}
