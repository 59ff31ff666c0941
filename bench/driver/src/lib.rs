//! The workloads, the link and the stopwatch that every library is measured with.
//!
//! A library's side is a small program. It reads a [`Job`] from its arguments, hands its [`Server`] to
//! [`in_memory::run`] or its [`Host`] to [`udp::host`], and prints the [`Figures`].

pub mod by_hand;
pub mod codec;
mod crowd;
pub mod in_memory;
mod job;
mod library;
mod link;
pub mod lockstep;
mod record;
pub mod rollback;
mod scenario;
mod script;
mod trace;
mod truth;
pub mod udp;

pub use job::{Figures, Job, Metric};
pub use library::{Client, Guest, Host, Replica, Server};
pub use link::{Lane, Link, Mailbox, Packet, Port};
pub use record::{Body, Fighter, Record, STATS};
pub use scenario::{Scenario, Shape, Sight, TICK, TICK_HZ, Workload};
pub use script::{Id, Key, Op, Seat};
/// The counting allocator. A program that installs it reports [`Metric::Heap`], and its times mean little.
pub use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
