//! The bytes that a pipe has received and nobody has read.

use super::Received;
use super::unread::{Sender, Unread};
use crate::{Limits, Reason, Tick};
use std::ops::Range;
use std::time::Duration;

/// Messages from senders of type `S`, with their bytes side by side in one buffer.
pub(super) struct Inbox<S> {
    bytes: Vec<u8>,
    messages: Unread<S, (Tick, bool, Range<usize>)>,
}

impl<S: Sender> Inbox<S> {
    pub fn new() -> Self {
        Self { bytes: Vec::new(), messages: Unread::default() }
    }

    pub fn push(&mut self, from: S, message: Received, limits: &Limits) -> Result<(), Reason> {
        let (before, size) = (self.messages.len(), message.bytes.len());
        if before == 0 {
            self.bytes.clear();
            self.bytes.shrink_to(1 << 16);
        }
        let start = self.bytes.len();
        self.messages.push(from, size, (message.tick, message.reliable, start..start + size), limits)?;
        self.bytes.extend_from_slice(message.bytes);
        if self.messages.len() <= before {
            self.compact();
        }
        Ok(())
    }

    /// See [`Unread::weight`].
    pub fn weight(&self, from: S) -> usize {
        self.messages.weight(from)
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (S, Received<'_>)> {
        let bytes = &self.bytes;
        self.messages
            .drain()
            .map(|(from, (tick, reliable, range))| (from, Received { tick, reliable, bytes: &bytes[range] }))
    }

    /// See [`Unread::sweep`].
    pub fn sweep(&mut self, now: Duration, patience: Duration, gone: impl Fn(S) -> bool) {
        let before = self.messages.len();
        self.messages.sweep(now, patience, gone);
        if self.messages.len() < before {
            self.compact();
        }
    }

    /// Frees the bytes of messages that were dropped.
    fn compact(&mut self) {
        let mut end = 0;
        for (_, _, range) in self.messages.iter_mut() {
            self.bytes.copy_within(range.clone(), end);
            *range = end..end + range.len();
            end = range.end;
        }
        self.bytes.truncate(end);
    }
}
