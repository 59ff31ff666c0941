//! The client's end of a pipe.

use super::inbox::Inbox;
use super::{Fate, Latest, QueueLedger, Receipt, Received, SERVER, SendWindow, ServerAsSender, Stamp, Way};
use super::{check_size, prepare};
use crate::client::Attachment;
use crate::wire::Message;
use crate::{Client, ClientEntry, ClientParts, Error, Limits, Reason};
use std::num::NonZeroU32;
use std::time::Duration;

/// However fast a client draws, it sends at most this many newest messages in one of the server's ticks.
const NEWEST_PER_TICK: u32 = 4;

/// What a pipe keeps when only its latest message counts.
#[derive(Default)]
struct NewestState {
    hz: Option<NonZeroU32>,
    latest: Option<Latest>,
    /// The connection that `latest` is for.
    attachment: Attachment,
    /// How many messages there have been.
    serial: u64,
    last_flush: Duration,
}

/// The client's half of a [`Pipe`](super::Pipe).
pub struct ClientPipe {
    /// The server's limits, or the defaults until it has told them.
    pub(crate) limits: Limits,
    pub(crate) queues: QueueLedger,
    next: Receipt,
    inbox: Inbox<ServerAsSender>,
    newest: Option<NewestState>,
    pub(crate) outbox: Vec<Message>,
    pub(crate) fates: Vec<Fate>,
}

impl ClientPipe {
    pub(crate) fn new() -> Self {
        Self {
            limits: Limits::default(),
            queues: QueueLedger::default(),
            next: Receipt::default(),
            inbox: Inbox::new(),
            newest: None,
            outbox: Vec::new(),
            fates: Vec::new(),
        }
    }

    /// From now on a message replaces the one before.
    pub(crate) fn keep_newest(&mut self, hz: Option<NonZeroU32>) {
        self.newest = Some(NewestState { hz, ..NewestState::default() });
    }

    /// In a pipe where only the latest message counts, empties the outbox, and puts that message back if it is due to
    /// be sent or sent again.
    pub(crate) fn select_newest(&mut self, client: &Client) {
        let Some(newest) = &mut self.newest else { return };
        if std::mem::replace(&mut newest.attachment, client.attachment()) != client.attachment() {
            newest.latest = None;
        }
        if let Some(message) = self.outbox.drain(..).next_back() {
            let message = Message { tick: client.tick(), ..message };
            newest.serial += 1;
            match &mut newest.latest {
                Some(latest) => latest.replace(message),
                None => newest.latest = Some(Latest::new(message)),
            }
        }
        let (fates, before) = (self.fates.drain(..), std::mem::replace(&mut newest.last_flush, client.now()));
        let Some(latest) = newest.latest.as_mut().filter(|_| client.is_connected()) else { return };
        for fate in fates {
            latest.learn(fate);
        }
        let hz = newest.hz.map_or(u32::MAX, NonZeroU32::get).min(NEWEST_PER_TICK * client.tick_hz());
        // The period is a nanosecond short. The clock rounds down, so a message would otherwise miss the flush that it
        // is due in.
        let period = (Duration::from_secs(1) / hz).as_nanos() - 1;
        let due =
            latest.due(SendWindow { now: client.now().as_nanos(), before: before.as_nanos(), period }, &self.limits);
        if let Some(message) = due {
            self.outbox.push(Stamp::put_on(message, newest.serial, client.tick()));
        }
    }

    /// Notes that a flush had no room for a tracked message that a datagram could hold.
    pub(crate) fn crowded_out(&mut self, receipt: Receipt) {
        match self.newest.as_mut().and_then(|newest| newest.latest.as_mut()) {
            Some(latest) => latest.postpone(receipt),
            None => self.fates.push(Fate::Lost(receipt)),
        }
    }

    /// Sends `bytes` to the server in the next flush. While the client is connecting, a reliable message waits.
    ///
    /// A reliable message is refused with [`Error::QueueFull`] if too much waits already.
    pub fn send(&mut self, way: Way, bytes: &[u8]) -> Result<Receipt, Error> {
        if way.is_reliable() {
            self.check_room(bytes.len())?;
        }
        self.send_anyway(way, bytes)
    }

    /// What [`send`](Self::send) would say now to a reliable message of `size` bytes.
    pub fn check_room(&self, size: usize) -> Result<(), Error> {
        check_size(&self.limits, Way::Reliable, size)?;
        self.queues.lock().check_peer(SERVER, size)
    }

    /// As [`send`](Self::send), for what it is too late to refuse. Only a message that is too large fails. The client
    /// disconnects if twice [`Limits::queued_bytes`] then wait.
    pub fn send_anyway(&mut self, way: Way, bytes: &[u8]) -> Result<Receipt, Error> {
        let message = prepare(&mut self.next, &self.limits, way, bytes)?;
        if way.is_reliable() {
            self.queues.lock().count_peer(SERVER, bytes.len());
        }
        let receipt = message.receipt;
        self.outbox.push(message);
        Ok(receipt)
    }

    /// The most bytes in a reliable message: the server's limit, or the default until it has told.
    pub fn max_reliable(&self) -> usize {
        self.limits.message_bytes
    }

    /// Takes the messages that have arrived. If too many wait, the oldest lossy ones are dropped.
    pub fn messages(&mut self) -> impl Iterator<Item = Received<'_>> {
        self.inbox.drain().map(|(_, message)| message)
    }

    /// Takes the fates of [`Way::Tracked`] messages. They pile up unless whoever sends such messages reads them.
    pub fn fates(&mut self) -> impl Iterator<Item = Fate> {
        self.fates.drain(..)
    }

    pub(crate) fn unread_reliable(&self) -> usize {
        self.inbox.weight(ServerAsSender::RELIABLE)
    }

    pub(crate) fn deliver(&mut self, message: Received) -> Result<(), Reason> {
        self.inbox.push(ServerAsSender { reliable: message.reliable }, message, &self.limits)
    }
}

impl ClientEntry for ClientPipe {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        parts.pipes.push(self);
    }
}
