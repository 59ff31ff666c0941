//! bevy_replicon's side of the benchmark.

mod components;
mod game;
mod in_memory;
mod renet;

use anyhow::{Result, bail};
use bench_driver::{Job, udp};

/// Runs the job in the program's arguments.
pub fn main() -> Result<()> {
    Job::serve(|job| match job {
        Job::InMemory(scenario) => bench_driver::in_memory::run::<in_memory::MemoryServer>(&scenario),
        Job::Host(scenario) => udp::host::<renet::RenetHost>(&scenario),
        Job::Guests(scenario, invitation) => udp::guests::<renet::RenetHost>(&scenario, &invitation),
        Job::Codec(_) => bail!("bevy_replicon encodes with postcard, which is measured by itself"),
    })
}
