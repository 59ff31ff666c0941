//! The simulator's bad network, round a real connection.

use super::sender::{Sender, WayBack};
use super::{Lane, Link};
use crate::{Closure, ConnectionId, Incoming, Reason, SendCapacity, Stopwatch, Transport};
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

/// A transport that adds a [`Link`]'s latency, jitter and loss to each connection of another, in both directions.
///
/// Put it on one end only: `client.attach(Conditioned::new(transport, link))`. Bytes move on when the game calls
/// `receive` or `flush`, so each delay is rounded up to the next of those. Over a transport with no clock, it adds
/// nothing.
pub struct Conditioned<T: Transport + ?Sized> {
    inner: Box<T>,
    /// What each new connection gets.
    link: Option<Link>,
    seeds: fastrand::Rng,
    connections: BTreeMap<ConnectionId, Lanes>,
}

struct Lanes {
    outward: Sender,
    inward: Lane,
    /// How the connection ended, which is told once its stream has been handed over.
    closure: Option<Closure>,
}

impl Lanes {
    fn new(now: Duration, link: Link, seeds: &mut fastrand::Rng) -> Self {
        let (inward, outward) = (Lane::new(link, seeds.u64(..)), Sender::new(link, seeds.u64(..)));
        let mut lanes = Self { outward, inward, closure: None };
        lanes.set_link(now, link);
        lanes
    }

    fn set_link(&mut self, now: Duration, link: Link) {
        // The MTU applies only outwards. The peer does not know of it, and so cannot keep to it.
        (self.outward.lane.link, self.inward.link) = (link, Link { mtu: usize::MAX, ..link });
        self.outward.relink(now, link.is_down(), self.way_back(now));
    }

    fn way_back(&self, now: Duration) -> WayBack {
        WayBack { link: self.inward.link, queue: self.inward.queue(now) }
    }
}

impl<T: Transport> Conditioned<T> {
    /// Wraps a transport that has not been used yet.
    pub fn new(inner: T, link: Link) -> Self {
        let mut conditioned = Self::on_demand(Box::new(inner));
        conditioned.link = Some(link);
        conditioned
    }
}

impl<T: Transport + ?Sized> Conditioned<T> {
    /// Wraps a transport that may be in use, and leaves each connection alone until it is impaired.
    pub(crate) fn on_demand(inner: Box<T>) -> Self {
        // The seed comes from the clock, so that two players do not lose the same packets.
        let seeds = fastrand::Rng::with_seed(inner.now().unwrap_or_default().as_nanos() as u64);
        Self { inner, link: None, seeds, connections: BTreeMap::new() }
    }

    /// Sends what has been delayed long enough by `now`.
    fn release(inner: &mut T, id: ConnectionId, lanes: &mut Lanes, now: Duration) {
        if lanes.closure.is_none() {
            lanes.outward.lane.receive(now, |due| match due {
                Incoming::Stream(bytes) => inner.send_stream(id, bytes),
                Incoming::Datagram(bytes) => inner.send_datagram(id, bytes),
                Incoming::Opened | Incoming::Closed(_) => {}
            });
        }
    }

    /// Stops impairing a connection that the game has closed. Returns whether it is still open underneath.
    fn let_go(&mut self, id: ConnectionId) -> bool {
        match self.connections.remove(&id) {
            Some(Lanes { closure: Some(_), .. }) => return false,
            Some(lanes) => self.release_all(id, lanes),
            None => {}
        }
        true
    }

    /// Sends all that is still held back, so that a goodbye is not lost with the lanes.
    fn release_all(&mut self, id: ConnectionId, mut lanes: Lanes) {
        lanes.outward.lane.link = Link { mtu: lanes.outward.lane.link.mtu, ..Link::default() };
        Self::release(&mut self.inner, id, &mut lanes, Duration::MAX);
    }
}

impl<T: Transport + ?Sized> Transport for Conditioned<T> {
    fn receive(&mut self, handle: &mut dyn FnMut(ConnectionId, Incoming<'_>)) {
        let Some(now) = self.inner.now() else { return self.inner.receive(handle) };
        self.flush();
        let Self { inner, link, seeds, connections } = self;
        inner.receive(&mut |id, incoming| match (incoming, connections.get_mut(&id)) {
            (Incoming::Opened, _) => {
                if let Some(mut earlier) = connections.remove(&id) {
                    earlier.inward.link = Link { mtu: usize::MAX, ..Link::default() };
                    earlier.inward.receive(Duration::MAX, |incoming| handle(id, incoming));
                    handle(id, Incoming::Closed(earlier.closure.unwrap_or(Closure::ByPeer)));
                }
                if let Some(link) = *link {
                    connections.insert(id, Lanes::new(now, link, seeds));
                }
                handle(id, Incoming::Opened);
            }
            (Incoming::Stream(bytes), Some(lanes)) => lanes.inward.send_stream(now, bytes),
            (Incoming::Datagram(bytes), Some(lanes)) => lanes.inward.send_datagram(now, bytes),
            (Incoming::Closed(closure), Some(lanes)) => lanes.closure = Some(closure),
            (incoming, None) => handle(id, incoming),
        });
        connections.retain(|&id, lanes| {
            lanes.inward.receive(now, |incoming| handle(id, incoming));
            let ended = lanes.closure.take_if(|_| lanes.inward.is_drained() || lanes.inward.link.is_down());
            let Some(closure) = ended else { return true };
            handle(id, Incoming::Closed(closure));
            false
        });
    }

    fn now(&self) -> Option<Duration> {
        self.inner.now()
    }

    fn stopwatch(&self) -> Option<Stopwatch> {
        self.inner.stopwatch()
    }

    fn address(&self, id: ConnectionId) -> Option<SocketAddr> {
        self.inner.address(id)
    }

    fn channel_binding(&self, id: ConnectionId) -> Option<[u8; 32]> {
        self.inner.channel_binding(id)
    }

    fn send_capacity(&mut self, id: ConnectionId) -> SendCapacity {
        let real = self.inner.send_capacity(id);
        let own = self
            .connections
            .get_mut(&id)
            .zip(self.inner.now())
            .map_or(real, |(lanes, now)| lanes.outward.send_capacity(now));
        SendCapacity { bytes: real.bytes.min(own.bytes), datagram: real.datagram.min(own.datagram) }
    }

    fn round_trip(&self, id: ConnectionId) -> Duration {
        self.inner.round_trip(id)
            + self.connections.get(&id).map_or(Duration::ZERO, |lanes| lanes.outward.lane.link.round_trip())
    }

    fn send_stream(&mut self, id: ConnectionId, bytes: &[u8]) {
        match self.connections.get_mut(&id).zip(self.inner.now()) {
            Some((lanes, now)) => lanes.outward.send_stream(now, bytes, lanes.way_back(now)),
            None => self.inner.send_stream(id, bytes),
        }
    }

    fn send_datagram(&mut self, id: ConnectionId, bytes: &[u8]) {
        match self.connections.get_mut(&id).zip(self.inner.now()) {
            Some((lanes, now)) => lanes.outward.send_datagram(now, bytes, lanes.way_back(now)),
            None => self.inner.send_datagram(id, bytes),
        }
    }

    fn close(&mut self, id: ConnectionId) {
        if self.let_go(id) {
            self.inner.close(id);
        }
    }

    fn close_with(&mut self, id: ConnectionId, reason: &Reason) {
        if self.let_go(id) {
            self.inner.close_with(id, reason);
        }
    }

    fn flush(&mut self) {
        let now = self.inner.now().unwrap_or_default();
        for (&id, lanes) in &mut self.connections {
            Self::release(&mut self.inner, id, lanes, now);
        }
        self.inner.flush();
    }

    fn impair(&mut self, id: ConnectionId, link: Link) -> bool {
        let now = self.inner.now().unwrap_or_default();
        self.connections.entry(id).or_insert_with(|| Lanes::new(now, link, &mut self.seeds)).set_link(now, link);
        true
    }
}

impl<T: Transport + ?Sized> Drop for Conditioned<T> {
    fn drop(&mut self) {
        for (id, lanes) in std::mem::take(&mut self.connections) {
            self.release_all(id, lanes);
        }
        self.inner.flush();
    }
}
