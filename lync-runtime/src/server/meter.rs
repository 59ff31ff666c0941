//! The server's figures, exported through `metrics`.
//!
//! What every flush adds to is summed here in plain numbers, and handed to the recorder once a second.

use crate::Reason;
use metrics::{counter, gauge};

#[derive(Default)]
pub(super) struct Meter {
    flushes: u32,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub datagrams_lost: u64,
    /// How many times a flush left a client with state still waiting.
    pub deferrals: u64,
    pub messages_rejected: u64,
    events_dropped: u64,
}

impl Meter {
    #[inline]
    pub fn flushed(&mut self, tick_hz: u32) {
        self.flushes += 1;
        if self.flushes >= tick_hz {
            self.export();
        }
    }

    #[cold]
    pub fn export(&mut self) {
        let sums = std::mem::take(self);
        counter!("lync_flushes").increment(sums.flushes.into());
        counter!("lync_bytes_sent").increment(sums.bytes_sent);
        counter!("lync_bytes_received").increment(sums.bytes_received);
        counter!("lync_datagrams_lost").increment(sums.datagrams_lost);
        counter!("lync_deferrals").increment(sums.deferrals);
        counter!("lync_messages_rejected").increment(sums.messages_rejected);
        counter!("lync_events_dropped").increment(sums.events_dropped);
    }

    pub fn event_dropped(&mut self) {
        self.events_dropped += 1;
    }

    /// The gauge rises and falls, instead of being set, so that the servers of one process add up.
    pub fn joined(&self) {
        counter!("lync_clients_joined").increment(1);
        gauge!("lync_clients").increment(1);
    }

    pub fn left(&self, had_joined: bool, reason: &Reason) {
        if had_joined {
            counter!("lync_clients_left", "reason" => label(reason)).increment(1);
            gauge!("lync_clients").decrement(1);
        } else {
            counter!("lync_clients_turned_away", "reason" => label(reason)).increment(1);
        }
    }
}

/// Never the reason's text, with which a peer could make any number of series.
fn label(reason: &Reason) -> &'static str {
    match reason {
        Reason::Version { .. } => "version",
        Reason::Schema(_) => "schema",
        Reason::Full => "full",
        Reason::Refused(_) => "refused",
        Reason::Kicked(_) => "kicked",
        Reason::Replaced => "replaced",
        Reason::Quit => "quit",
        Reason::ShutDown => "shut_down",
        Reason::TimedOut => "timed_out",
        Reason::Protocol(_) => "protocol",
        Reason::Limit(_) => "limit",
        Reason::Transport(_) => "transport",
    }
}
