//! A workload for each of Lync's features, written once for every interface. It compiles to WebAssembly too.
//!
//! Both sides work the script out from the [`Plan`]. Whatever a client sends shows in what the server sends back, so a
//! client that holds all that the script gives has checked both directions.

mod herd;
mod layers;
mod messages;
#[cfg(target_family = "wasm")]
mod page;
mod sets;
mod side;

use anyhow::Result;
use lync::{Config, Reliable, Schema, Unreliable};
use serde::{Deserialize, Serialize};

pub use side::{Client, End, News, Plain, Report, Server, Side, simulate};

/// Ticks and frames in a second.
pub const HZ: u32 = 60;
/// The ticks in which a steady workload writes.
const ROUNDS: usize = 60;

/// One side's part in a script.
pub trait Workload: Sized + 'static {
    type Game: Schema;

    const SHAPE: Shape;

    /// The part of the client with this number. The server's number follows theirs.
    fn new(plan: Plan, number: usize) -> Self;

    /// The work of a whole run, for all clients together.
    fn units(plan: Plan) -> usize;

    /// Fills the server before anyone connects.
    fn prepare(&mut self, _server: &mut Server<Self>) -> Result<()> {
        Ok(())
    }

    /// The server's tick, counted from when all are in.
    fn serve(&mut self, server: &mut Server<Self>, round: usize) -> Result<()>;

    /// A client's frame, likewise. Says whether the client now holds all that the script gives.
    fn play(&mut self, client: &mut Client<Self>, round: usize) -> Result<bool>;
}

/// What a workload counts.
#[derive(Clone, Copy)]
pub struct Shape {
    /// The usual size, and what it is of.
    pub usual: (usize, &'static str),
    /// The unit of work.
    pub unit: &'static str,
    /// How many clients, unless that is the size.
    pub clients: Option<usize>,
    /// The things whose wall time matters, and how many follow each other in a run.
    pub waits: Option<(usize, &'static str)>,
    /// Whether connecting is part of the work.
    pub joins: bool,
}

impl Shape {
    const fn steady(usual: (usize, &'static str), unit: &'static str) -> Self {
        Self { usual, unit, clients: Some(4), waits: None, joins: false }
    }
}

/// One run.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub feature: Feature,
    pub size: usize,
    pub clients: usize,
    pub seed: u64,
}

impl Plan {
    /// A run at so many tenths of the usual size.
    pub fn new(feature: Feature, tenths: usize, seed: u64) -> Self {
        let size = (feature.shape().usual.0 * tenths).div_ceil(10);
        Self { feature, size, clients: feature.shape().clients.unwrap_or(size), seed }
    }

    /// The budget is raised so that it merges no changes, and a transfer is as fast as its transport.
    pub fn config(self) -> Config {
        Config { tick_hz: HZ, budget: 128 << 10, ..Config::default() }
    }

    /// The script's random number for a pair of indices.
    fn draw(self, first: usize, second: usize) -> u64 {
        mix(mix(self.seed ^ (first as u64) << 32) ^ second as u64)
    }
}

fn mix(bits: u64) -> u64 {
    let product = u128::from(bits ^ 0x2545_f491_4f6c_dd1d) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// A digest of a collection, in whatever order it arrives.
fn digest(marks: impl Iterator<Item = u64>) -> u64 {
    marks.fold(0, u64::wrapping_add)
}

/// Something to do with whichever workload a [`Feature`] names.
pub trait Task {
    type Outcome;

    fn run<W: Workload>(self) -> Self::Outcome;
}

macro_rules! features {
    ($($name:ident: $workload:ty,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Feature {
            $($name,)*
        }

        impl Feature {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn shape(self) -> Shape {
                match self {
                    $(Self::$name => <$workload>::SHAPE,)*
                }
            }

            pub fn with<T: Task>(self, task: T) -> T::Outcome {
                match self {
                    $(Self::$name => task.run::<$workload>(),)*
                }
            }
        }

        impl Plan {
            pub fn units(self) -> usize {
                match self.feature {
                    $(Feature::$name => <$workload>::units(self),)*
                }
            }
        }
    };
}

features! {
    Connect: sets::Join<true>,
    Join: sets::Join<false>,
    Changes: sets::Changes,
    Audiences: sets::Audiences,
    Value: sets::Table,
    Reliable: messages::Echoes<Reliable>,
    Unreliable: messages::Echoes<Unreliable>,
    Newest: messages::Latest,
    Download: messages::Transfer<false>,
    Upload: messages::Transfer<true>,
    Crowded: messages::Crowded,
    Queries: messages::Queries,
    Motion: layers::Motion,
    Objects: layers::Owners,
    Lockstep: layers::Match,
    Shared: layers::Tree,
}
