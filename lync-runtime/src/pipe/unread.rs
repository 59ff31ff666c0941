//! The messages that have arrived and that nobody has read, counted for each sender.

use crate::{Limits, Reason};
use foldhash::HashMap;
use std::collections::VecDeque;
use std::hash::Hash;
use std::time::Duration;

/// What a waiting message costs besides its bytes, so that empty ones are bounded too.
pub(crate) const OVERHEAD: usize = 64;

/// Whose messages are counted together.
pub(crate) trait Sender: Copy + Eq + Hash {
    /// Whether there is room for one more message of `size` bytes, after `count` of them with `bytes` in all.
    fn has_room(self, count: usize, bytes: usize, size: usize, limits: &Limits) -> bool;

    /// Whether its oldest messages are dropped when there is no room. If not, the connection is ended.
    fn drops_oldest(self) -> bool;
}

impl Sender for lync_codec::ClientId {
    fn has_room(self, count: usize, bytes: usize, size: usize, limits: &Limits) -> bool {
        count < limits.unread_messages && bytes + size <= limits.queued_bytes
    }

    fn drops_oldest(self) -> bool {
        false
    }
}

/// The server as a sender. Its lossy messages are counted apart, so that they never crowd out a reliable one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ServerAsSender {
    pub reliable: bool,
}

impl ServerAsSender {
    pub const RELIABLE: Self = Self { reliable: true };
}

impl Sender for ServerAsSender {
    /// A server counts the reliable messages that are unread here among those that wait, and gives up on a client when
    /// they come to twice the limit. So only a server that breaks its own rules finds no room for one.
    fn has_room(self, count: usize, bytes: usize, size: usize, limits: &Limits) -> bool {
        bytes + size + count * OVERHEAD <= limits.queued_bytes.saturating_mul(if self.reliable { 3 } else { 1 })
    }

    fn drops_oldest(self) -> bool {
        !self.reliable
    }
}

/// Messages of type `M` from senders of type `S`, in the order of arrival.
pub(crate) struct Unread<S, M> {
    messages: VecDeque<(S, usize, M)>,
    /// The count and the bytes from each sender.
    totals: HashMap<S, (usize, usize)>,
    /// Since when nothing has been read or swept.
    unread_since: Option<Duration>,
}

impl<S, M> Default for Unread<S, M> {
    fn default() -> Self {
        Self { messages: VecDeque::new(), totals: HashMap::default(), unread_since: None }
    }
}

impl<S: Sender, M> Unread<S, M> {
    pub fn len(&self) -> usize {
        self.messages.len()
    }

    /// The bytes of one sender's messages, with `OVERHEAD` for each.
    pub fn weight(&self, from: S) -> usize {
        self.totals.get(&from).map_or(0, |(count, bytes)| bytes + count * OVERHEAD)
    }

    /// Adds a message that took `size` bytes on the wire.
    pub fn push(&mut self, from: S, size: usize, message: M, limits: &Limits) -> Result<(), Reason> {
        let (count, bytes) = self.totals.entry(from).or_default();
        if !from.has_room(*count, *bytes, size, limits) {
            if !from.drops_oldest() {
                return Err(Reason::Limit(format!("{count} messages of {bytes} bytes in all have not been read")));
            }
            // Half of the sender's messages are dropped at once, so that the search takes constant time for each
            // message.
            let (most, most_bytes) = (*count / 2, *bytes / 2);
            self.messages.retain(|&(sender, size, _)| {
                let goes = sender == from && (*count > most || *bytes > most_bytes);
                if goes {
                    (*count, *bytes) = (*count - 1, *bytes - size);
                }
                !goes
            });
        }
        (*count, *bytes) = (*count + 1, *bytes + size);
        self.messages.push_back((from, size, message));
        Ok(())
    }

    /// Takes the oldest message.
    pub fn pop(&mut self) -> Option<M> {
        let (from, size, message) = self.messages.pop_front()?;
        self.unread_since = None;
        match self.totals.get_mut(&from) {
            Some((count, bytes)) if *count > 1 => (*count, *bytes) = (*count - 1, *bytes - size),
            _ => {
                self.totals.remove(&from);
            }
        }
        Some(message)
    }

    /// Takes the messages that are due, in their order, and leaves the others.
    pub fn take_if(&mut self, is_due: impl Fn(&M) -> bool) -> Vec<M> {
        let mut due = Vec::new();
        for _ in 0..self.messages.len() {
            if self.messages.front().is_some_and(|(_, _, message)| is_due(message)) {
                due.extend(self.pop());
            } else {
                self.messages.rotate_left(1);
            }
        }
        due
    }

    /// Takes every message, and keeps the memory.
    pub fn drain(&mut self) -> impl Iterator<Item = (S, M)> {
        self.totals.clear();
        self.unread_since = None;
        self.messages.drain(..).map(|(from, _, message)| (from, message))
    }

    /// Takes every message, with an iterator that borrows nothing.
    pub fn take(&mut self) -> impl Iterator<Item = M> + use<S, M> {
        self.totals.clear();
        self.unread_since = None;
        std::mem::take(&mut self.messages).into_iter().map(|(_, _, message)| message)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut M> {
        self.messages.iter_mut().map(|(_, _, message)| message)
    }

    /// Drops the messages of senders who are `gone`, once nothing has been read for as long as `patience`. Without this
    /// the limit for each sender would not bound memory, since a client can reconnect under a new id again and again.
    pub fn sweep(&mut self, now: Duration, patience: Duration, gone: impl Fn(S) -> bool) {
        if self.messages.is_empty() || now < self.unread_since.get_or_insert(now).saturating_add(patience) {
            return;
        }
        self.unread_since = Some(now);
        let (before, senders) = (self.messages.len(), self.totals.len());
        self.totals.retain(|&sender, _| !gone(sender));
        if self.totals.len() < senders {
            self.messages.retain(|(sender, ..)| self.totals.contains_key(sender));
            tracing::warn!(count = before - self.messages.len(), "the game never read messages from clients who left");
        }
    }
}
