//! A server's settings and limits.

use crate::{Error, Tick};
use std::ops::RangeInclusive;
use std::time::Duration;

/// A server's settings. Its clients learn those that concern them in the handshake.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// How many times a second the game calls `flush`: 30 by default, from 1 to 1,000.
    pub tick_hz: u32,
    /// The most bytes of set state that one flush sends to one client, with Lync's own headers, acknowledgements and
    /// control frames: 8,192 by default, from 1,024 to 1 MiB.
    pub budget: usize,
    /// The most clients at once: 10,000 by default. As many again may be waiting for approval.
    pub max_clients: usize,
    /// Whether each client waits for the game to [approve](crate::Server::approve) it. Off by default.
    pub approval: bool,
    /// How long a client may stay silent, take no data, or wait to be let in, before it is dropped: 20 s by default.
    pub timeout: Duration,
    /// The number of the first flush: 1 by default. A server that resumes a saved world can go on counting.
    pub first_tick: Tick,
    /// What one client may cost in messages.
    pub limits: Limits,
}

/// Limits on messages, for each client. Lync's own client keeps to them: it paces what it sends, and refuses a call
/// that would pass one. Any other that passes one is disconnected with [`Reason::Limit`](crate::Reason::Limit).
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Limits {
    /// The size of one reliable message, either way: 1 MiB by default. Sending a larger one is an error.
    pub message_bytes: usize,
    /// The messages that a client may send in a second: 2,000 by default. Ten seconds' worth may come at once, and up
    /// to thirty from a client that has been below the rate, as after an outage.
    pub messages_per_second: u32,
    /// The bytes of messages that a client may send in a second, with the same bursts: 1 MiB by default.
    pub bytes_per_second: u32,
    /// The messages from one client that the game has not read, in one entry: 65,536 by default.
    pub unread_messages: usize,
    /// The bytes of reliable messages that wait for one peer, past which `send` is refused: 16 MiB by default. It also
    /// limits the bytes from one client that the game has not read, in one entry.
    pub queued_bytes: usize,
    /// The queries from one client that the game has neither answered nor dropped, in all entries: 1,024 by default.
    pub open_queries: usize,
}

impl Config {
    /// The values that [`budget`](Self::budget) can have.
    pub const BUDGETS: RangeInclusive<usize> = 1024..=1 << 20;

    /// Checks each setting against its limits.
    pub fn check(&self) -> Result<(), Error> {
        let within = Error::check_setting;
        within("tick_hz", self.tick_hz.into(), 1..=1000)?;
        within("budget", self.budget as u64, *Self::BUDGETS.start() as u64..=*Self::BUDGETS.end() as u64)?;
        within("first_tick", self.first_tick.0, 1..=Tick::LAST.0 / 2)?;
        within("limits.message_bytes", self.limits.message_bytes as u64, 1..=self.limits.queued_bytes as u64)
    }

    /// The time from one flush to the next.
    pub fn tick_period(&self) -> Duration {
        Duration::from_secs(1) / self.tick_hz
    }
}

impl Limits {
    /// A client tells the server each time that its game has read this many more bytes of reliable messages.
    #[inline]
    pub(crate) fn read_report_bytes(&self) -> u64 {
        (self.queued_bytes as u64 / 16).max(1)
    }

    /// The same as a client is told them, which in a browser has a `usize` of 32 bits.
    pub(crate) fn for_clients(mut self) -> Self {
        for size in [&mut self.message_bytes, &mut self.unread_messages, &mut self.queued_bytes, &mut self.open_queries]
        {
            *size = (*size).min(u32::MAX as usize);
        }
        self
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            tick_hz: 30,
            budget: 8192,
            max_clients: 10_000,
            approval: false,
            timeout: Duration::from_secs(20),
            first_tick: Tick(1),
            limits: Limits::default(),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes: 1 << 20,
            messages_per_second: 2000,
            bytes_per_second: 1 << 20,
            unread_messages: 1 << 16,
            queued_bytes: 16 << 20,
            open_queries: 1024,
        }
    }
}
