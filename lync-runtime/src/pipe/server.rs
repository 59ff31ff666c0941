//! The server's end of a pipe.

use super::inbox::Inbox;
use super::{Fate, Latest, QueueLedger, Receipt, Received, Recipients, Way, check_size, prepare};
use crate::wire::Message;
use crate::{Error, Limits, Reason, Server, ServerEntry, ServerParts};
use lync_codec::{ClientId, ValueError};
use std::collections::BTreeMap;
use std::num::NonZeroU32;

/// What a pipe keeps when only its latest message to each client counts.
pub(crate) struct Newest {
    pub hz: Option<NonZeroU32>,
    pub latest: BTreeMap<ClientId, Latest>,
}

/// The server's half of a [`Pipe`](super::Pipe).
pub struct ServerPipe {
    limits: Limits,
    pub(crate) queues: QueueLedger,
    next: Receipt,
    /// The index of the schema's entry that holds it.
    entry: usize,
    inbox: Inbox<ClientId>,
    pub(crate) outbox: Vec<(Recipients, Message)>,
    pub(crate) newest: Option<Newest>,
    pub(crate) fates: Vec<(ClientId, Fate)>,
}

impl ServerPipe {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            limits,
            queues: QueueLedger::new(limits, None),
            next: Receipt::default(),
            entry: 0,
            inbox: Inbox::new(),
            outbox: Vec::new(),
            newest: None,
            fates: Vec::new(),
        }
    }

    /// From now on a message replaces the one before, for each of its recipients.
    pub(crate) fn keep_newest(&mut self, hz: Option<NonZeroU32>) {
        self.newest = Some(Newest { hz, latest: BTreeMap::new() });
    }

    /// Sends `bytes` in the next flush, to those who are in `to` then. The bytes are copied once for all of them.
    ///
    /// A reliable message is refused with [`Error::QueueFull`] if none of them has room for it.
    pub fn send(&mut self, to: impl Into<Recipients>, way: Way, bytes: &[u8]) -> Result<Receipt, Error> {
        self.post(to.into(), way, bytes, true)
    }

    /// As [`send`](Self::send), for what it is too late to refuse. Only a message that is too large fails. A client
    /// for which twice [`Limits::queued_bytes`] then wait is disconnected.
    pub fn send_anyway(&mut self, to: impl Into<Recipients>, way: Way, bytes: &[u8]) -> Result<Receipt, Error> {
        self.post(to.into(), way, bytes, false)
    }

    /// What [`send`](Self::send) would say now to a reliable message of `size` bytes.
    pub fn check_room(&self, to: &Recipients, size: usize) -> Result<(), Error> {
        check_size(&self.limits, Way::Reliable, size)?;
        self.queues.lock().check(&to.to, size)
    }

    #[inline]
    fn post(&mut self, to: Recipients, way: Way, bytes: &[u8], may_refuse: bool) -> Result<Receipt, Error> {
        if way.is_reliable() {
            check_size(&self.limits, way, bytes.len())?;
            let mut queues = self.queues.lock();
            if may_refuse {
                queues.check(&to.to, bytes.len())?;
            }
            queues.count(&to.to, bytes.len());
        }
        let message = prepare(&mut self.next, &self.limits, way, bytes)?;
        let receipt = message.receipt;
        self.outbox.push((to, message));
        Ok(receipt)
    }

    /// Takes the messages that have arrived, each with the client whose connection it came on.
    pub fn messages(&mut self) -> impl Iterator<Item = (ClientId, Received<'_>)> {
        self.inbox.drain()
    }

    /// Takes the fates of [`Way::Tracked`] messages. They pile up unless whoever sends such messages reads them.
    pub fn fates(&mut self) -> impl Iterator<Item = (ClientId, Fate)> {
        self.fates.drain(..)
    }

    /// Tells the game, with a [`ServerEvent::Rejected`](crate::ServerEvent::Rejected), that a client's message was
    /// dropped as invalid. The client stays, and cannot raise the rate of such reports.
    pub fn reject(&self, server: &mut Server, client: ClientId, error: &ValueError) {
        server.reject(client, self.entry, error.path(), error.reason());
    }

    /// Drops what clients who have left sent, if the pipe is never read.
    pub(crate) fn sweep(&mut self, server: &Server) {
        self.inbox.sweep(server.now(), server.config().timeout, |client| !server.is_connected(client));
    }

    pub(crate) fn deliver(&mut self, from: ClientId, message: Received) -> Result<(), Reason> {
        self.inbox.push(from, message, &self.limits)
    }
}

impl ServerEntry for ServerPipe {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        self.entry = parts.entry;
        parts.pipes.push(self);
    }
}
