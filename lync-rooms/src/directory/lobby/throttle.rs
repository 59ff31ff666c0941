//! Limits how often one address may do something.

use foldhash::HashMap;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::time::Duration;

/// Whoever is behind one IPv4 address, or one IPv6 /56, which is what a household is given. Connections with no
/// address all count as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Source(Option<IpAddr>);

impl Source {
    pub fn of(address: Option<SocketAddr>) -> Self {
        Self(address.map(|address| match address.ip().to_canonical() {
            IpAddr::V6(ip) => (ip & Ipv6Addr::from_bits(!0 << (128 - 56))).into(),
            ip => ip,
        }))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Rate {
    /// How many may come at once.
    pub burst: u32,
    /// The time in which one is forgiven.
    pub gap: Duration,
}

pub(super) struct Throttle {
    rate: Rate,
    /// When all that each source has spent will be forgiven.
    clear_at: HashMap<Source, Duration>,
    prune_at: usize,
}

impl Throttle {
    pub fn new(rate: Rate) -> Self {
        Self { rate, clear_at: HashMap::default(), prune_at: 0 }
    }

    /// How long until this source may spend again, unless it may now.
    pub fn wait(&self, source: Source, now: Duration) -> Option<Duration> {
        let wait = self.clear_at.get(&source)?.saturating_sub(now + self.rate.gap * (self.rate.burst - 1));
        (!wait.is_zero()).then_some(wait)
    }

    pub fn spend(&mut self, source: Source, now: Duration) {
        if self.clear_at.len() >= self.prune_at {
            self.clear_at.retain(|_, at| *at > now);
            self.prune_at = 2 * self.clear_at.len() + 64;
        }
        let at = self.clear_at.entry(source).or_default();
        *at = now.max(*at) + self.rate.gap;
    }
}
