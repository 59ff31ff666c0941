//! Limits how often one address may do something.

use foldhash::HashMap;
use lync_runtime::entry::{Bucket, Rate};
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

pub(super) struct Throttle {
    rate: Rate,
    buckets: HashMap<Source, Bucket>,
    prune_at: usize,
}

impl Throttle {
    pub fn new(rate: Rate) -> Self {
        Self { rate, buckets: HashMap::default(), prune_at: 0 }
    }

    /// How long until this source may spend again, unless it may now.
    pub fn wait(&self, source: Source, now: Duration) -> Option<Duration> {
        self.buckets.get(&source)?.wait(now, self.rate)
    }

    pub fn spend(&mut self, source: Source, now: Duration) {
        if self.buckets.len() >= self.prune_at {
            self.buckets.retain(|_, bucket| !bucket.is_empty(now, self.rate));
            self.prune_at = 2 * self.buckets.len() + 64;
        }
        self.buckets.entry(source).or_default().spend(1, now, self.rate);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(address: &str) -> Source {
        Source::of(Some(address.parse().unwrap()))
    }

    #[test]
    fn a_household_is_one_source_whatever_its_port_or_ipv6_suffix() {
        assert_eq!(source("203.0.113.7:1"), source("[::ffff:203.0.113.7]:2"));
        assert_eq!(source("[2001:db8:0:100::1]:1"), source("[2001:db8:0:1ff::2]:2"));
        assert_ne!(source("[2001:db8:0:100::1]:1"), source("[2001:db8:0:200::1]:1"));
        assert_ne!(source("[::ffff:203.0.113.7]:1"), source("[::ffff:203.0.113.8]:1"));
    }

    #[test]
    fn sources_that_have_been_forgiven_are_forgotten() {
        let mut throttle = Throttle::new(Rate::one_in(Duration::from_secs(6), 1));
        for second in 0..10_000u32 {
            let (source, now) = (Source(Some(second.to_be_bytes().into())), Duration::from_secs(second.into()));
            throttle.spend(source, now);
            assert_eq!(throttle.wait(source, now), Some(Duration::from_secs(6)));
            assert!(throttle.buckets.len() < 100);
        }
    }
}
