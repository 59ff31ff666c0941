//! What a page learns from its side stream: how much it may send, and why the server is ending the connection.
//!
//! A browser takes all that a page writes and never says what has arrived. So the page writes a mark after every
//! packet's worth, and takes the server's echo of it as the acknowledgement of all that came before.

use crate::policy::{GOODBYE, MARK, MAX_GOODBYE, MAX_MARKS};
use lync_runtime::{Reason, SendLimit};
use std::{collections::VecDeque, time::Duration};

/// The bytes after which a mark is due. The least window has room for these and the largest datagram.
const MARK_EVERY: usize = 1000;
/// About what QUIC and WebTransport add to each write.
const HEADERS: usize = 40;

#[derive(Default)]
pub(super) struct SideStream {
    limit: SendLimit,
    /// The time of the last write, and the bytes since the last mark.
    unmarked: (Duration, usize),
    /// The same, for each mark that has not been echoed.
    marks: VecDeque<(Duration, usize)>,
    /// What has come of the server's goodbye, once that has begun.
    goodbye: Option<Vec<u8>>,
}

impl SideStream {
    pub(super) fn available(&self, now: Duration) -> usize {
        self.limit.available(now).saturating_sub(2 * HEADERS)
    }

    pub(super) fn on_sent(&mut self, now: Duration, bytes: usize) {
        self.limit.on_sent(now, bytes + HEADERS);
        self.unmarked = (now, self.unmarked.1 + bytes + HEADERS);
    }

    /// Whether a mark must be written now. If so, it counts as written.
    pub(super) fn take_mark(&mut self) -> bool {
        let is_due = self.unmarked.1 >= MARK_EVERY && self.marks.len() < MAX_MARKS;
        if is_due {
            self.marks.push_back(std::mem::take(&mut self.unmarked));
        }
        is_due
    }

    /// Takes in the stream's next bytes.
    pub(super) fn read(&mut self, now: Duration, bytes: &[u8]) {
        let mut in_flight = self.limit.in_flight();
        for &byte in bytes {
            match &mut self.goodbye {
                Some(goodbye) if goodbye.len() < MAX_GOODBYE => goodbye.push(byte),
                None if byte == GOODBYE => self.goodbye = Some(Vec::new()),
                None if byte == MARK => {
                    let (sent, bytes) = self.marks.pop_front().unwrap_or_default();
                    self.limit.on_acked(sent, bytes);
                    in_flight -= bytes;
                }
                _ => {}
            }
        }
        self.limit.on_acks_end(now, in_flight);
    }

    pub(super) fn goodbye(&self) -> Option<Reason> {
        Reason::from_bytes(self.goodbye.as_ref()?)
    }
}
