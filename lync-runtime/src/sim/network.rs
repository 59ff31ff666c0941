//! Connections in memory, between one server and its clients.

use super::{Lane, Link};
use crate::slab::{Index, Slab};
use crate::{Closure, ConnectionId, Incoming, Room, Stopwatch, Transport};
use std::hash::{DefaultHasher, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

impl Index for ConnectionId {
    fn new(index: usize) -> Self {
        Self(index as u32)
    }

    fn get(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Server,
    Client,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    New,
    Open,
    /// This end has closed, or has been told that the other did.
    Closed,
}

/// What the server has handed to one connection.
#[derive(Clone, Default)]
pub(super) struct Tally {
    pub bytes: u64,
    pub digest: DefaultHasher,
}

struct Connection {
    /// Each is indexed by a side: the lane that it sends into, and its stage.
    lanes: [Lane; 2],
    stages: [Stage; 2],
    down_since: Option<Duration>,
    tally: Tally,
    /// How many hold the connection's number: the client's end, and the simulator.
    holders: u8,
}

struct Shared {
    now: Duration,
    /// The time since `now` was set, where it is real.
    stopwatch: Option<Stopwatch>,
    /// `None` in a process, where the server's other transports tell the time and no link goes down.
    timeout: Option<Duration>,
    seeds: fastrand::Rng,
    connections: Slab<ConnectionId, Connection>,
    /// While it is set, the server hears from this connection alone.
    focus: Option<ConnectionId>,
}

/// A handle on all the connections, which each end holds.
#[derive(Clone)]
pub(crate) struct Network(Arc<Mutex<Shared>>);

impl Network {
    pub fn simulated(seed: u64, timeout: Duration) -> Self {
        Self::new(seed, Some(timeout))
    }

    pub fn in_process() -> Self {
        Self::new(0, None)
    }

    fn new(seed: u64, timeout: Option<Duration>) -> Self {
        let seeds = fastrand::Rng::with_seed(seed);
        let connections = Slab::default();
        let shared = Shared { now: Duration::ZERO, stopwatch: None, timeout, seeds, connections, focus: None };
        Self(Arc::new(Mutex::new(shared)))
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn server_end(&self) -> End {
        End { network: self.clone(), side: Side::Server, only: None }
    }

    /// Makes a connection, and returns the client's end.
    pub fn dial(&self, link: Link) -> End {
        let mut shared = self.lock();
        let lanes = [(); 2].map(|()| Lane::new(link, shared.seeds.u64(..)));
        let (stages, down_since) = ([Stage::New; 2], link.is_down().then_some(shared.now));
        let id =
            shared.connections.insert(Connection { lanes, stages, down_since, tally: Tally::default(), holders: 1 });
        End { network: self.clone(), side: Side::Client, only: Some(id) }
    }

    pub fn set_time(&self, now: Duration, stopwatch: Option<Stopwatch>) {
        let mut shared = self.lock();
        (shared.now, shared.stopwatch) = (now, stopwatch);
    }

    pub(super) fn set_link(&self, id: ConnectionId, link: Link) {
        let Shared { now, connections, .. } = &mut *self.lock();
        let connection = &mut connections[id];
        connection.lanes.iter_mut().for_each(|lane| lane.link = link);
        connection.down_since = link.is_down().then(|| connection.down_since.unwrap_or(*now));
    }

    pub(super) fn focus(&self, id: Option<ConnectionId>) {
        self.lock().focus = id;
    }

    pub(super) fn tally(&self, id: ConnectionId) -> Tally {
        self.lock().connections[id].tally.clone()
    }

    /// Keeps a connection and its tally after both ends have closed, until it is [released](Self::release).
    pub(super) fn keep(&self, id: ConnectionId) {
        self.lock().connections[id].holders += 1;
    }

    pub(super) fn release(&self, id: ConnectionId) {
        self.lock().connections[id].holders -= 1;
    }
}

/// One side's transport: the server's has every connection, and a client's has one.
pub(crate) struct End {
    network: Network,
    side: Side,
    only: Option<ConnectionId>,
}

impl End {
    pub(super) fn connection(&self) -> ConnectionId {
        self.only.expect("a client's end has a connection")
    }

    /// Visits this end's connections, and frees those that nobody has a use for any more.
    fn each(&self, shared: &mut Shared, mut visit: impl FnMut(ConnectionId, &mut Connection)) {
        let ids: smallvec::SmallVec<[ConnectionId; 1]> = match self.only.or(shared.focus) {
            Some(id) => [id].into(),
            None => shared.connections.iter().map(|(id, _)| id).collect(),
        };
        for id in ids {
            let connection = &mut shared.connections[id];
            visit(id, connection);
            if connection.holders == 0 && connection.stages == [Stage::Closed; 2] {
                shared.connections.remove(id);
            }
        }
    }

    fn send(&self, id: ConnectionId, bytes: &[u8], send: fn(&mut Lane, Duration, &[u8])) {
        let Shared { now, connections, .. } = &mut *self.network.lock();
        let connection = &mut connections[id];
        if self.side == Side::Server {
            connection.tally.bytes += bytes.len() as u64;
            connection.tally.digest.write(bytes);
        }
        send(&mut connection.lanes[self.side as usize], *now, bytes);
    }
}

impl Transport for End {
    fn receive(&mut self, handle: &mut dyn FnMut(ConnectionId, Incoming<'_>)) {
        let mut shared = self.network.lock();
        let (now, timeout, own, other) = (shared.now, shared.timeout, self.side as usize, 1 - self.side as usize);
        self.each(&mut shared, |id, Connection { lanes, stages, down_since, .. }| {
            match std::mem::replace(&mut stages[own], Stage::Closed) {
                Stage::New => handle(id, Incoming::Opened),
                Stage::Open => {}
                Stage::Closed => return,
            }
            lanes[other].receive(now, |incoming| handle(id, incoming));
            if down_since.zip(timeout).is_some_and(|(since, timeout)| now > since.saturating_add(timeout)) {
                handle(id, Incoming::Closed(Closure::TimedOut));
            } else if stages[other] == Stage::Closed && lanes[other].is_drained() && down_since.is_none() {
                handle(id, Incoming::Closed(Closure::ByPeer));
            } else {
                stages[own] = Stage::Open;
            }
        });
    }

    fn now(&self) -> Option<Duration> {
        let shared = self.network.lock();
        let since = shared.stopwatch.as_ref().map_or(Duration::ZERO, |stopwatch| stopwatch());
        (shared.timeout.is_some() || self.side == Side::Client).then_some(shared.now + since)
    }

    fn room(&mut self, id: ConnectionId) -> Room {
        let shared = self.network.lock();
        shared.connections[id].lanes[self.side as usize].room(shared.now)
    }

    fn round_trip(&self, id: ConnectionId) -> Duration {
        self.network.lock().connections[id].lanes[0].link.round_trip()
    }

    fn send_stream(&mut self, id: ConnectionId, bytes: &[u8]) {
        self.send(id, bytes, Lane::send_stream);
    }

    fn send_datagram(&mut self, id: ConnectionId, bytes: &[u8]) {
        self.send(id, bytes, Lane::send_datagram);
    }

    fn close(&mut self, id: ConnectionId) {
        self.network.lock().connections[id].stages[self.side as usize] = Stage::Closed;
    }

    fn flush(&mut self) {}
}

impl Drop for End {
    fn drop(&mut self) {
        self.each(&mut self.network.lock(), |_, connection| {
            connection.stages[self.side as usize] = Stage::Closed;
            connection.holders -= u8::from(self.side == Side::Client);
        });
    }
}
