//! A client's transport, with a digest of all that it receives and with some of its packets spoilt.

use fastrand::Rng;
use lync::{ConnectionId, Incoming, SendCapacity, Transport};
use lync_soak::random::chance;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// The handshake is left whole, or the garbage would seldom reach a world.
const WHOLE_PACKETS: u32 = 20;

pub struct Tap<T> {
    inner: T,
    digest: Arc<AtomicU64>,
    spoiler: Spoiler,
}

struct Spoiler {
    random: Rng,
    /// The share of the packets that are spoilt: from the server, and to it.
    shares: [f64; 2],
    packets: u32,
}

impl<T> Tap<T> {
    pub fn new(inner: T, digest: Arc<AtomicU64>, shares: [f64; 2], seed: u64) -> Self {
        Self { inner, digest, spoiler: Spoiler { random: Rng::with_seed(seed), shares, packets: 0 } }
    }
}

impl Spoiler {
    /// Most changes are small, so that a packet still parses as far as the change, and often to its end.
    fn pass(&mut self, way: usize, bytes: &[u8]) -> Vec<u8> {
        let (random, mut bytes) = (&mut self.random, bytes.to_vec());
        self.packets += 1;
        if self.packets > WHOLE_PACKETS && !bytes.is_empty() && chance(random, self.shares[way]) {
            let at = random.usize(..bytes.len());
            match random.u8(..8) {
                0 => bytes.truncate(at),
                1 => random.fill(&mut bytes[at..]),
                2 => bytes[at..].iter_mut().take(8).for_each(|byte| *byte = 0xff),
                3 => bytes[at..].iter_mut().take(8).for_each(|byte| *byte = 0),
                _ => bytes[at] ^= 1 << random.u8(..8),
            }
        }
        bytes
    }
}

impl<T: Transport> Transport for Tap<T> {
    fn receive(&mut self, handle: &mut dyn FnMut(ConnectionId, Incoming<'_>)) {
        self.inner.receive(&mut |connection, incoming| {
            if let Incoming::Stream(bytes) | Incoming::Datagram(bytes) = incoming {
                let mut hasher = DefaultHasher::new();
                (self.digest.load(Relaxed), bytes).hash(&mut hasher);
                self.digest.store(hasher.finish(), Relaxed);
            }
            match incoming {
                Incoming::Stream(bytes) => handle(connection, Incoming::Stream(&self.spoiler.pass(0, bytes))),
                Incoming::Datagram(bytes) => handle(connection, Incoming::Datagram(&self.spoiler.pass(0, bytes))),
                other => handle(connection, other),
            }
        });
    }

    fn now(&self) -> Option<Duration> {
        self.inner.now()
    }

    fn send_capacity(&mut self, connection: ConnectionId) -> SendCapacity {
        self.inner.send_capacity(connection)
    }

    fn round_trip(&self, connection: ConnectionId) -> Duration {
        self.inner.round_trip(connection)
    }

    fn send_stream(&mut self, connection: ConnectionId, bytes: &[u8]) {
        self.inner.send_stream(connection, &self.spoiler.pass(1, bytes));
    }

    fn send_datagram(&mut self, connection: ConnectionId, bytes: &[u8]) {
        self.inner.send_datagram(connection, &self.spoiler.pass(1, bytes));
    }

    fn close(&mut self, connection: ConnectionId) {
        self.inner.close(connection);
    }

    fn flush(&mut self) {
        self.inner.flush();
    }
}
