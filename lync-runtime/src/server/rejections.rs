//! Telling the game of messages that were dropped, at a rate that a client cannot raise.

use super::{Server, ServerEvent};
use crate::{Printable, Reason};
use lync_codec::ClientId;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

/// How many reports about one client may come at once, and how often they may come after that.
const BURST: u32 = 8;
const INTERVAL: Duration = Duration::from_secs(1);

/// A client's message that its codec or a `validate` function refused. `Display` is safe for a terminal or a log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rejection {
    /// The client whose connection it came on.
    pub client: ClientId,
    /// The name of the schema's entry.
    pub entry: &'static str,
    /// The way to the field at fault, such as `items[2].count`. Empty if it is the message as a whole.
    pub field: String,
    /// What is wrong, cut to 1,000 bytes. It may quote the client.
    pub cause: String,
    /// How many more of this client's messages were dropped, with no report of their own, since the last report.
    pub unreported: u64,
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { client, entry, field, cause, unreported } = self;
        let dot = if field.is_empty() || field.starts_with('[') { "" } else { "." };
        write!(f, "client {client} sent a bad `{entry}{dot}{}`: {}", Printable(field), Printable(cause))?;
        if *unreported > 0 { write!(f, " (and {unreported} more)") } else { Ok(()) }
    }
}

/// A client that has been reported lately.
struct Offender {
    /// When it will have earned back all the reports that it has used.
    clear_at: Duration,
    /// The first report that had to wait, which counts those after it.
    waiting: Option<Rejection>,
}

impl Offender {
    fn take_turn(&mut self, now: Duration) -> Option<Rejection> {
        let rejection = self.waiting.take_if(|_| self.clear_at <= now + INTERVAL * (BURST - 1))?;
        self.clear_at = self.clear_at.max(now) + INTERVAL;
        Some(rejection)
    }
}

#[derive(Default)]
pub(super) struct Rejections(BTreeMap<ClientId, Offender>);

impl Server {
    /// Reports that a message to the entry of this name was dropped.
    pub(crate) fn reject(&mut self, client: ClientId, entry: &'static str, field: &str, cause: &str) {
        self.meter.messages_rejected += 1;
        let offender = self.rejections.0.entry(client).or_insert(Offender { clear_at: self.now, waiting: None });
        if let Some(waiting) = &mut offender.waiting {
            waiting.unreported += 1;
            return;
        }
        let cause = cause[..cause.floor_char_boundary(Reason::MAX_TEXT)].to_owned();
        offender.waiting = Some(Rejection { client, entry, field: field.to_owned(), cause, unreported: 0 });
        if let Some(rejection) = offender.take_turn(self.now) {
            self.report_rejection(rejection);
        }
    }

    /// Hands over the reports whose turn has come.
    pub(super) fn release_rejections(&mut self) {
        let mut offenders = std::mem::take(&mut self.rejections.0);
        offenders.retain(|_, offender| {
            if let Some(rejection) = offender.take_turn(self.now) {
                self.report_rejection(rejection);
            }
            offender.clear_at > self.now
        });
        self.rejections.0 = offenders;
    }

    fn report_rejection(&mut self, rejection: Rejection) {
        tracing::warn!("{rejection}");
        self.report(ServerEvent::Rejected(rejection));
    }
}
