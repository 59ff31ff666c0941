//! Telling when a client costs more than it may: it sends too much, or has stopped taking in what it is sent.

use crate::wire::Peer;
use crate::{Config, Limits, Reason, Tick};
use std::time::Duration;

/// How many seconds' worth of its rates a client may always send at once.
const BURST_SECONDS: f64 = 10.0;
/// The longest outage that a client can save up for, however long the timeout is.
const LONGEST_OUTAGE: Duration = Duration::from_secs(20);
/// A client acknowledges at least every sixteenth state frame, so far fewer than this prove nothing.
const MIN_UNCONFIRMED_FRAMES: u64 = 256;

/// Two leaky buckets, for a client's messages and their bytes, and the count of its open queries.
///
/// The buckets drain below empty, by as much as a client may send during an outage or a stall of the server's game
/// loop, since all of that then arrives at once.
pub(super) struct Allowance {
    messages: f64,
    bytes: f64,
    at: Duration,
    open_queries: usize,
}

impl Allowance {
    pub fn new(now: Duration) -> Self {
        Self { messages: 0.0, bytes: 0.0, at: now, open_queries: 0 }
    }

    pub fn spend(&mut self, bytes: usize, now: Duration, config: &Config) -> Result<(), Reason> {
        let limits = &config.limits;
        let (message_rate, byte_rate) = (f64::from(limits.messages_per_second), f64::from(limits.bytes_per_second));
        if now != self.at {
            let elapsed = (now - std::mem::replace(&mut self.at, now)).as_secs_f64();
            let saved = config.timeout.min(LONGEST_OUTAGE).as_secs_f64();
            self.messages = (self.messages - elapsed * message_rate).max(-saved * message_rate);
            self.bytes = (self.bytes - elapsed * byte_rate).max(-saved * byte_rate);
        }
        (self.messages, self.bytes) = (self.messages + 1.0, self.bytes + bytes as f64);
        if self.messages > BURST_SECONDS * message_rate {
            Err(Reason::Limit(format!("more than {message_rate} messages a second")))
        } else if self.bytes > (BURST_SECONDS * byte_rate).max(limits.message_bytes as f64) {
            Err(Reason::Limit(format!("more than {byte_rate} bytes of messages a second")))
        } else {
            Ok(())
        }
    }

    pub fn open_query(&mut self, limits: &Limits) -> Result<(), Reason> {
        self.open_queries += 1;
        if self.open_queries > limits.open_queries {
            return Err(Reason::Limit(format!("more than {} queries are open", limits.open_queries)));
        }
        Ok(())
    }

    pub fn close_query(&mut self) {
        self.open_queries -= 1;
    }
}

#[derive(Default)]
pub(super) struct Watchdog {
    /// When the connection last began to take nothing of what waits.
    blocked_since: Option<Duration>,
    /// A state frame that the client has not confirmed: its tick and time, and how many have followed it.
    unconfirmed: Option<(Tick, Duration, u64)>,
}

impl Watchdog {
    /// Looks at a connection after the flush of `tick`.
    #[inline]
    pub fn check(&mut self, peer: &mut Peer, blocked: bool, tick: Tick, now: Duration, config: &Config) -> bool {
        self.blocked_since = blocked.then(|| self.blocked_since.unwrap_or(now));
        if peer.flight.is_empty() {
            peer.flight.rest();
        }
        let overdue = |since: Duration| now > since.saturating_add(config.timeout);
        let mut deaf = false;
        if peer.state_sent == tick {
            self.unconfirmed.take_if(|(frame, ..)| *frame <= peer.state_applied);
            let (_, since, frames) = self.unconfirmed.get_or_insert((tick, now, 0));
            *frames += 1;
            deaf = *frames > MIN_UNCONFIRMED_FRAMES && overdue(*since);
        }
        !(deaf || self.blocked_since.is_some_and(overdue) || peer.flight.silent_since().is_some_and(overdue))
    }
}
