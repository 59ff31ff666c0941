//! Telling the game of messages that were dropped, at a rate that a client cannot raise.

use crate::rate::{Bucket, Rate};
use crate::{Printable, Reason};
use lync_codec::ClientId;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

/// How often one client may be reported.
const REPORTS: Rate = Rate::one_in(Duration::from_secs(1), 8);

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

/// The reports about one client that has had a message rejected lately.
#[derive(Default)]
struct Reporting {
    reports: Bucket,
    /// The first report that the rate has held back. Later rejections only add to its count.
    waiting: Option<Rejection>,
}

impl Reporting {
    /// Takes and logs the waiting report, if the rate allows.
    fn take_due(&mut self, now: Duration) -> Option<Rejection> {
        let rejection = self.waiting.take_if(|_| self.reports.try_spend(1, now, REPORTS))?;
        tracing::warn!("{rejection}");
        Some(rejection)
    }
}

#[derive(Default)]
pub(super) struct Rejections(BTreeMap<ClientId, Reporting>);

impl Rejections {
    /// Notes that a message was dropped. Returns the report, unless it has to wait.
    pub fn add(
        &mut self,
        client: ClientId,
        entry: &'static str,
        field: &str,
        cause: &str,
        now: Duration,
    ) -> Option<Rejection> {
        let reporting = self.0.entry(client).or_default();
        if let Some(waiting) = &mut reporting.waiting {
            waiting.unreported += 1;
            return None;
        }
        let cause = cause[..cause.floor_char_boundary(Reason::MAX_TEXT)].to_owned();
        reporting.waiting = Some(Rejection { client, entry, field: field.to_owned(), cause, unreported: 0 });
        reporting.take_due(now)
    }

    /// Hands over the reports that have waited long enough, and forgets the clients that have gone quiet.
    #[inline]
    pub fn release(&mut self, now: Duration, mut report: impl FnMut(Rejection)) {
        self.0.retain(|_, reporting| {
            if let Some(rejection) = reporting.take_due(now) {
                report(rejection);
            }
            !reporting.reports.is_empty(now, REPORTS)
        });
    }
}
