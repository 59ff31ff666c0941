//! A server's statistics, on the simulator.

mod bytes;
mod game;
#[cfg(feature = "game")]
mod layers;
mod links;
mod records;
mod values;

use game::Space;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::stats::Inspect;

/// A server that counts, with clients who all see sector 0.
fn counted<const N: usize>(config: Config, links: [Link; N]) -> (Sim<Space>, [ClientId; N]) {
    let mut sim = Sim::<Space>::new(5, config);
    sim.server().keep_stats();
    sim.server().ships.audience(0, To::All);
    let clients = links.map(|link| sim.connect(link));
    (sim, clients)
}
