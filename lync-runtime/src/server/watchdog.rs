//! Telling when a client costs more than it may: it sends too much, or has stopped taking in what it is sent.

use crate::rate::{Bucket, Rate};
use crate::wire::Peer;
use crate::{Config, Limits, Reason, Tick};
use std::time::Duration;

/// A client may always send at once what its rates allow in this time.
const BURST: Duration = Duration::from_secs(10);
/// The longest outage that a client can save up for, however long the timeout is.
const LONGEST_OUTAGE: Duration = Duration::from_secs(20);
/// A client acknowledges at least every sixteenth state frame, so far fewer than this prove nothing.
const MIN_UNCONFIRMED_FRAMES: u64 = 256;

/// A client's use of its rates, for messages and for their bytes, and the count of its open queries.
///
/// Beside its burst a client can save up as much as it may send during an outage or a stall of the server's game loop,
/// since all of that then arrives at once.
pub(super) struct Allowance {
    messages: Bucket,
    bytes: Bucket,
    open_queries: usize,
}

impl Allowance {
    /// A newcomer has saved nothing yet.
    pub fn new(now: Duration, config: &Config) -> Self {
        let [messages, bytes] = rates(config).map(|rate| {
            let mut bucket = Bucket::default();
            bucket.spend(Rate::per_second(rate.amount, savings(config)).burst, now, rate);
            bucket
        });
        Self { messages, bytes, open_queries: 0 }
    }

    pub fn spend(&mut self, bytes: usize, now: Duration, config: &Config) -> Result<(), Reason> {
        let [message_rate, byte_rate] = rates(config);
        if !self.messages.try_spend(1, now, message_rate) {
            Err(Reason::Limit(format!("more than {} messages a second", message_rate.amount)))
        } else if !self.bytes.try_spend(bytes as u64, now, byte_rate) {
            Err(Reason::Limit(format!("more than {} bytes of messages a second", byte_rate.amount)))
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

fn savings(config: &Config) -> Duration {
    config.timeout.min(LONGEST_OUTAGE)
}

/// The rates of messages and of bytes. The largest message always fits in a burst.
#[inline]
fn rates(config: &Config) -> [Rate; 2] {
    let Limits { messages_per_second, bytes_per_second, message_bytes, .. } = config.limits;
    [(messages_per_second, 0), (bytes_per_second, message_bytes as u64)].map(|(amount, least)| {
        let [always, saved] = [BURST, savings(config)].map(|time| Rate::per_second(amount.into(), time));
        Rate { burst: always.burst.max(least).saturating_add(saved.burst), ..always }
    })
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
