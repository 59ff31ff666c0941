//! naia's side of the benchmark.

mod client;
#[expect(clippy::too_many_arguments, reason = "the derived constructor takes every property")]
mod protocol;
mod server;
mod socket;
mod world;

use anyhow::{Result, bail};
use bench_driver::{Job, in_memory};

/// Runs the job in the program's arguments.
pub fn main() -> Result<()> {
    Job::serve(|job| match job {
        Job::InMemory(scenario) => in_memory::run::<server::NaiaServer>(&scenario),
        _ => bail!("naia is measured in memory only"),
    })
}
