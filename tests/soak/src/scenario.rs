//! What a seed decides before a run starts. Most features are off in some runs, since a fault that needs one thing
//! to happen many times in a row hides in a run where everything happens.

use crate::planted::Plant;
pub use crate::random::{Mix, chance, pick};
use fastrand::Rng;
use lync::sim::Link;
use lync::{Config, Tick};
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub seed: u64,
    pub config: Config,
    pub max_clients: usize,
    /// The length of each storm, in ticks.
    pub storms: Vec<u64>,
    /// Whether the schema opts in to time.
    pub timed: bool,
    /// Whether the game goes on for a while after the links have healed.
    pub overload: bool,
    /// The least that a datagram can carry once the links have healed.
    pub calm_mtu: usize,
    /// The idle ticks after the first calm.
    pub gap: u64,
    /// Whether the server shuts down in the last storm.
    pub shuts_down: bool,
    /// In a twin run, whether things happen under the keys that only the spy sees.
    pub secrets: Option<bool>,
    pub plant: Option<Plant>,
}

impl Scenario {
    pub fn new(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let edge = pick(random, &[0, 0, 1 << 14, 1 << 15, 1 << 16, 1 << 24, 1 << 32, 1 << 40, 1 << 52]);
        let gap =
            if random.u32(..40) == 0 { pick(random, &[1 << 14, 1 << 15, 1 << 16]) - 50 + random.u64(..100) } else { 0 };
        let config = Config {
            tick_hz: pick(random, &[10, 20, 30, 30, 60, 128]),
            budget: pick(random, &[1024, 1024, 1100, 2048, 8192, 1 << 20]),
            first_tick: Tick(u64::saturating_sub(edge, random.u64(..300)).max(1)),
            timeout: Duration::from_secs(if gap > 0 { 100_000 } else { 120 }),
            approval: seed % 4 == 3,
            ..Config::default()
        };
        Self {
            seed,
            config,
            max_clients: pick(random, &[1, 2, 2, 3, 3, 6]),
            storms: (0..random.u32(1..=5)).map(|_| pick(random, &[10, 40, 150, 500])).collect(),
            timed: random.u8(..3) == 0,
            overload: random.u8(..4) == 0,
            calm_mtu: 0,
            gap,
            shuts_down: random.u8(..4) == 0,
            secrets: None,
            plant: None,
        }
    }
}

/// A link that is up, with any mix of troubles.
pub fn bad_link(random: &mut Rng) -> Link {
    Link {
        latency: Duration::from_millis(pick(random, &[0, 0, 10, 40, 100, 400])),
        jitter: Duration::from_millis(pick(random, &[0, 0, 20, 80, 300])),
        loss: pick(random, &[0.0, 0.0, 0.02, 0.1, 0.3]),
        burst: pick(random, &[1.0, 1.0, 3.0, 8.0]),
        duplicate: pick(random, &[0.0, 0.0, 0.05, 0.5]),
        bandwidth: pick(random, &[None, None, None, None, Some(3_000), Some(20_000), Some(200_000)]),
        mtu: pick(random, &[1200, 1200, 1200, 1200, 1452, 9000, 600, 200, 64, 32]),
        ..Link::default()
    }
}
