//! A player's machine and links, as a seed decides them.

use crate::random::pick;
use fastrand::Rng;
use lync::sim::Link;
use std::time::Duration;

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub down: Link,
    pub up: Link,
    pub frame_hz: f64,
    /// The most by which a frame is shorter or longer than the mean, as a share of it.
    pub unevenness: f64,
    pub clock_rate: f64,
}

impl Machine {
    pub fn any(random: &mut Rng) -> Self {
        let down = any_link(random);
        let frame_hz = if random.u8(..40) == 0 { 1000.0 } else { pick(random, &[9.0, 24.0, 30.0, 59.94, 60.0, 144.0]) };
        Self {
            down,
            up: if random.bool() { down } else { any_link(random) },
            frame_hz,
            unevenness: pick(random, &[0.0, 0.0, 0.3]),
            clock_rate: pick(random, &[1.0, 0.9999, 1.0001, 0.99, 1.01]),
        }
    }

    /// The longest that a frame takes.
    pub fn frame(&self) -> Duration {
        Duration::from_secs_f64((1.0 + self.unevenness) / self.frame_hz)
    }
}

fn any_link(random: &mut Rng) -> Link {
    Link {
        latency: ms(pick(random, &[2, 15, 40, 80, 150])),
        jitter: ms(pick(random, &[0, 0, 3, 10, 30, 60])),
        loss: pick(random, &[0.0, 0.0, 0.0, 0.01, 0.05]),
        burst: pick(random, &[1.0, 3.0]),
        duplicate: pick(random, &[0.0, 0.0, 0.05]),
        bandwidth: pick(random, &[None, None, Some(32_000), Some(250_000)]),
        buffer: ms(pick(random, &[100, 1000, 5000])),
        ..Link::default()
    }
}
