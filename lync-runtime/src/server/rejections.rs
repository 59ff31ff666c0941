//! Telling the game of messages that were dropped, at a rate that a client cannot raise.

use super::{Server, ServerEvent};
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

/// A client that has been reported lately.
#[derive(Default)]
struct Offender {
    reports: Bucket,
    /// The first report that had to wait, which counts those after it.
    waiting: Option<Rejection>,
}

impl Offender {
    fn take_turn(&mut self, now: Duration) -> Option<Rejection> {
        self.waiting.take_if(|_| self.reports.try_spend(1, now, REPORTS))
    }
}

#[derive(Default)]
pub(super) struct Rejections(BTreeMap<ClientId, Offender>);

impl Server {
    /// Reports that a message to the schema's entry of this index was dropped.
    pub(crate) fn reject(&mut self, client: ClientId, entry: usize, field: &str, cause: &str) {
        let entry = self.entries.get(entry).copied().unwrap_or_default();
        self.meter.messages_rejected += 1;
        let offender = self.rejections.0.entry(client).or_default();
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
            !offender.reports.is_empty(self.now, REPORTS)
        });
        self.rejections.0 = offenders;
    }

    fn report_rejection(&mut self, rejection: Rejection) {
        tracing::warn!("{rejection}");
        self.report(ServerEvent::Rejected(rejection));
    }
}
