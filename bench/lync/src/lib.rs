//! Lync's side of the benchmark.

mod game;
mod in_memory;
mod lockstep;
mod objects;
mod quic;
mod records;
mod rollback;
mod schemas;
mod smooth;
mod transport;
mod tree;

use anyhow::Result;
use bench_driver::{Figures, Job, Scenario, Shape, Sight, Workload, codec, udp};

use game::GameServer;
use in_memory::MemoryServer;
use schemas::*;

/// Runs the job in the program's arguments.
pub fn main() -> Result<()> {
    Job::serve(|job| match job {
        Job::InMemory(scenario) => run_in_memory(&scenario),
        Job::Codec(scenario) => codec::run::<records::Fighter>(&scenario),
        Job::Host(scenario) if scenario.wide => udp::host::<GameServer<OpenWide>>(&scenario),
        Job::Host(scenario) => udp::host::<GameServer<Open>>(&scenario),
        Job::Guests(scenario, ticket) if scenario.wide => udp::guests::<GameServer<OpenWide>>(&scenario, &ticket),
        Job::Guests(scenario, ticket) => udp::guests::<GameServer<Open>>(&scenario, &ticket),
    })
}

fn run_in_memory(scenario: &Scenario) -> Result<Figures> {
    use bench_driver::in_memory::run;
    match (scenario.shape(), scenario.sight()) {
        _ if scenario.workload == Workload::Lockstep => bench_driver::lockstep::run::<lockstep::Player>(scenario),
        _ if scenario.workload == Workload::Rollback => bench_driver::rollback::run::<rollback::Ends>(scenario),
        _ if matches!(scenario.workload, Workload::Tree | Workload::DeepTree) => tree::run(scenario),
        _ if scenario.workload == Workload::Event => run::<MemoryServer<Announcing>>(scenario),
        (Shape::Fighter, Sight::Cells(_)) if scenario.owned => run::<objects::Referee>(scenario),
        (Shape::Fighter, Sight::All) if scenario.smooth => run::<MemoryServer<smooth::Drawn>>(scenario),
        (Shape::Fighter, Sight::All) if scenario.history => run::<MemoryServer<Rewindable>>(scenario),
        (Shape::Fighter, Sight::All) => run::<MemoryServer<Open>>(scenario),
        (Shape::Fighter, Sight::Cells(_) | Sight::Owner) => run::<MemoryServer<Keyed>>(scenario),
        (Shape::Fighter, Sight::PerRecord) => run::<MemoryServer<Foggy>>(scenario),
        (Shape::Wide, Sight::All) => run::<MemoryServer<OpenWide>>(scenario),
        (Shape::Wide, Sight::Cells(_) | Sight::Owner) => run::<MemoryServer<KeyedWide>>(scenario),
        (Shape::Wide, Sight::PerRecord) => run::<MemoryServer<FoggyWide>>(scenario),
        (Shape::Body, _) => run::<MemoryServer<Match>>(scenario),
    }
}
