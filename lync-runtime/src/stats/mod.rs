//! What a server's bytes are spent on, as plain data.
//!
//! Nothing is counted until [`Inspect::keep_stats`] is called. The calls are the same on a real server and on the
//! [simulator's](crate::sim::Sim::server), and counting changes no byte that is sent.

mod figures;
mod ledger;
mod ranges;
mod records;
mod shape;

pub use crate::server::Probe;
pub use figures::{ClientStats, EntryStats, FieldStats, SetStats, Stats, Tighter, ValueStats};
pub(crate) use ledger::Ledger;
pub(crate) use ranges::FieldRanges;
pub use records::{Holdings, Possession, Rule, ShownRecord, Sight};

use crate::SchemaServer;
use lync_codec::ClientId;

/// Why a question about a server has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StatsError {
    /// Nothing has been counted.
    #[error("this server keeps no statistics: call `keep_stats` first")]
    Off,
    /// The client has not joined, or has left.
    #[error("client {0} is not connected")]
    NoSuchClient(ClientId),
    /// No set has this [name](SetStats::name).
    #[error("the schema has no set named {0:?}")]
    NoSuchSet(String),
    /// The set holds no record with this id.
    #[error("there is no record with the id {0}")]
    NoSuchRecord(i64),
    /// The client's transport has no clock to time a delay by, as that of a local client has none.
    #[error("client {0} is on a transport with no clock, such as the local one, so nothing can be delayed")]
    NoClock(ClientId),
}

/// The calls that look into a server. Every generated server has them.
pub trait Inspect: SchemaServer {
    /// Starts to count. Calling it again starts from zero, say after a warm-up.
    fn keep_stats(&mut self) {
        self.probe(|probe| probe.keep_stats());
    }

    /// All that has been counted since [`keep_stats`](Self::keep_stats).
    fn stats(&mut self) -> Result<Stats, StatsError> {
        self.probe(|probe| probe.stats())
    }

    /// The first `limit` records of a set that a client has been sent, by id, from the id `from` on.
    fn holdings(&mut self, client: ClientId, set: &str, from: i64, limit: usize) -> Result<Holdings, StatsError> {
        self.probe(|probe| probe.holdings(client, set, from, limit))
    }

    /// Whether a client sees a record, and why.
    fn sight(&mut self, client: ClientId, set: &str, id: i64) -> Result<Sight, StatsError> {
        self.probe(|probe| probe.sight(client, set, id))
    }

    /// Calls `watcher` at the end of each flush, for as long as it returns `true`. It starts the counting, if that
    /// is off.
    fn after_each_flush(&mut self, watcher: impl FnMut(&mut Probe) -> bool + Send + 'static) {
        self.probe(|probe| probe.add_watcher(Box::new(watcher)));
    }

    /// Runs `look` on the server, whatever its schema.
    fn probe<R>(&mut self, look: impl FnOnce(&mut Probe) -> R) -> R {
        self.split(|server, entries| look(&mut Probe::new(server, entries)))
    }
}

impl<S: SchemaServer> Inspect for S {}
