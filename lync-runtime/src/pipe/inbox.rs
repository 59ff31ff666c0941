//! The messages that a pipe has received and nobody has read.

use super::Received;
use crate::{Limits, Reason, Tick};
use foldhash::HashMap;
use std::hash::Hash;
use std::ops::Range;

/// Messages from senders of type `S`, in the order of arrival.
pub(super) struct Inbox<S> {
    bytes: Vec<u8>,
    messages: Vec<(S, Tick, bool, Range<usize>)>,
    /// The count and the bytes from each sender.
    unread: HashMap<S, (usize, usize)>,
}

impl<S: Copy + Eq + Hash> Inbox<S> {
    pub fn new() -> Self {
        Self { bytes: Vec::new(), messages: Vec::new(), unread: HashMap::default() }
    }

    pub fn push(&mut self, from: S, message: Received, limits: &Limits) -> Result<(), Reason> {
        let (count, size) = self.unread.entry(from).or_default();
        if *count >= limits.unread_messages || *size + message.bytes.len() > limits.queued_bytes {
            return Err(Reason::Limit(format!("{count} messages of {size} bytes in all have not been read")));
        }
        (*count, *size) = (*count + 1, *size + message.bytes.len());
        if self.messages.is_empty() {
            self.bytes.clear();
            self.bytes.shrink_to(1 << 16);
        }
        let start = self.bytes.len();
        self.bytes.extend_from_slice(message.bytes);
        self.messages.push((from, message.tick, message.reliable, start..self.bytes.len()));
        Ok(())
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (S, Received<'_>)> {
        self.unread.clear();
        let bytes = &self.bytes;
        self.messages
            .drain(..)
            .map(|(from, tick, reliable, range)| (from, Received { tick, reliable, bytes: &bytes[range] }))
    }
}
