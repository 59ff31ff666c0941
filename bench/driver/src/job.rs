//! What the command asks of a library's program, and what the program answers.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::Scenario;

/// One measurement, made in a process of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    /// The server and its clients on one thread, in virtual time.
    InMemory(Scenario),
    /// The server on a real socket. It starts a second process for [`Job::Guests`].
    Host(Scenario),
    /// The clients of a [`Job::Host`], with what they need in order to join it.
    Guests(Scenario, String),
    /// Encoding and decoding the scenario's records, with no connection.
    Codec(Scenario),
}

impl Job {
    /// Reads the job from the program's one argument, and prints the figures that `run` makes of it.
    pub fn serve(run: impl FnOnce(Job) -> Result<Figures>) -> Result<()> {
        let job = std::env::args().nth(1).context("this program is run by lync-bench, with a job in JSON")?;
        let figures = run(serde_json::from_str(&job)?)?;
        println!("{}", serde_json::to_string(&figures)?);
        Ok(())
    }
}

/// The results of a job.
pub type Figures = BTreeMap<Metric, f64>;

/// What a figure measures, in seconds or bytes. In the join workload, "a tick" stands for the whole join.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// How many ticks were timed.
    Ticks,
    /// The server's mean CPU time for a tick.
    ServerTime,
    /// The server's CPU time for its slowest single tick.
    WorstTick,
    /// The server's CPU time for each change and client that may see it.
    TimePerChange,
    /// One client's mean CPU time for a tick.
    ClientTime,
    /// Bytes sent to one client in a tick.
    Bytes,
    /// Bytes sent by one client in a tick.
    BytesUp,
    /// Changes that the clients read, over those that the script made for them. It falls when a library lags.
    ReadShare,
    /// Heap that the server holds at the end.
    Heap,
    /// The time to encode one record.
    Encode,
    /// The time to decode one record.
    Decode,
    /// The size of one encoded record.
    RecordBytes,
    /// A lockstep machine's CPU time for a tick, as a mean over all the players.
    PlayerTime,
    /// The bytes that it sends in a tick, to all the others together.
    PlayerBytes,
    /// The timed frames in which it played no new tick.
    Stalls,
    /// The first machine's time alone.
    HostTime,
    /// The first machine's bytes alone.
    HostBytes,
    /// A predicting client's mean CPU time for a whole frame.
    FrameTime,
    /// The share of its frames in which it rolled back.
    RollbackShare,
    /// The ticks that it replayed in a frame.
    Replayed,
    /// Elapsed time for a clean release build.
    BuildTime,
}
