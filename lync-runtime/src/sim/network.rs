//! Connections in memory, between one server and its clients.

use super::Link;
use super::sender::{Sender, WayBack};
use super::time::Drift;
use crate::slab::{Index, Slab};
use crate::{Closure, ConnectionId, Incoming, SendCapacity, Stopwatch, Transport};
use std::fmt;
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
enum EndState {
    New,
    Open,
    /// This end has closed, or has been told that the other did.
    Closed,
}

/// What the server has handed to one connection.
#[derive(Default)]
struct SentBytes {
    bytes: u64,
    digest: DefaultHasher,
}

struct Connection {
    /// Each is indexed by a side: its sender, and the state of its end.
    senders: [Sender; 2],
    states: [EndState; 2],
    down_since: Option<Duration>,
    /// Whether either end has found it to have been down for too long. The link's return then changes nothing.
    has_timed_out: bool,
    is_cut: bool,
    client_clock: Drift,
    sent: SentBytes,
    /// How many still use the connection's number, of the client's endpoint and its cables.
    references: u8,
}

impl Connection {
    /// The way that the acknowledgements of what `side` sends come back.
    fn way_back(&self, side: Side, now: Duration) -> WayBack {
        let lane = &self.senders[1 - side as usize].lane;
        WayBack { link: lane.link, queue: lane.queue(now) }
    }

    fn set_links(&mut self, now: Duration, down: Link, up: Link) {
        let is_down = down.is_down() || up.is_down();
        self.senders[Side::Server as usize].lane.link = down;
        self.senders[Side::Client as usize].lane.link = up;
        for side in [Side::Server, Side::Client] {
            let back = self.way_back(side, now);
            self.senders[side as usize].relink(now, is_down, back);
        }
        self.down_since = is_down.then(|| self.down_since.unwrap_or(now));
    }
}

struct NetworkState {
    now: Duration,
    /// Measures the real time since `now` was set, if the server has a real clock.
    stopwatch: Option<Stopwatch>,
    /// `None` for clients in the server's process. The server's other transports then tell the time, and no link goes
    /// down.
    timeout: Option<Duration>,
    seeds: fastrand::Rng,
    connections: Slab<ConnectionId, Connection>,
    /// While it is set, the server hears from this connection alone.
    receive_only: Option<ConnectionId>,
}

/// A handle on all the connections, which each end holds.
#[derive(Clone)]
pub(crate) struct Network(Arc<Mutex<NetworkState>>);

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
        let shared =
            NetworkState { now: Duration::ZERO, stopwatch: None, timeout, seeds, connections, receive_only: None };
        Self(Arc::new(Mutex::new(shared)))
    }

    fn lock(&self) -> MutexGuard<'_, NetworkState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn server_end(&self) -> Endpoint {
        Endpoint { network: self.clone(), side: Side::Server, only: None }
    }

    /// Makes a connection, and returns the client's end.
    pub fn dial(&self, link: Link) -> Endpoint {
        let mut shared = self.lock();
        let seeds = [(); 2].map(|()| shared.seeds.u64(..));

        // A client in the server's process has the server's clock. Any other has been running for up to a month.
        let origin = Duration::from_secs(if shared.timeout.is_some() { seeds[0] % (30 * 86_400) } else { 0 });
        let mut connection = Connection {
            senders: seeds.map(|seed| Sender::new(link, seed)),
            states: [EndState::New; 2],
            down_since: None,
            has_timed_out: false,
            is_cut: false,
            client_clock: Drift::new(origin),
            sent: SentBytes::default(),
            references: 1,
        };
        connection.set_links(shared.now, link, link);
        let id = shared.connections.insert(connection);
        Endpoint { network: self.clone(), side: Side::Client, only: Some(id) }
    }

    pub fn set_time(&self, now: Duration, stopwatch: Option<Stopwatch>) {
        let mut shared = self.lock();
        (shared.now, shared.stopwatch) = (now, stopwatch);
    }

    pub(super) fn receive_only(&self, id: Option<ConnectionId>) {
        self.lock().receive_only = id;
    }
}

/// A test's hold on one simulated connection, with which it changes or breaks it.
pub struct Cable {
    network: Network,
    pub(super) id: ConnectionId,
}

impl Cable {
    /// Changes the link from the server, `down`, and the link to it, `up`. What is on its way keeps its time of
    /// arrival. The connection times out if it stays down in either direction.
    pub fn set_links(&self, down: Link, up: Link) {
        let NetworkState { now, connections, .. } = &mut *self.network.lock();
        connections[self.id].set_links(*now, down, up);
    }

    /// From now on the client's clock counts `rate` seconds in each of the server's.
    ///
    /// # Panics
    /// If `rate` is not a positive number.
    pub fn set_clock_rate(&self, rate: f64) {
        let NetworkState { now, connections, .. } = &mut *self.network.lock();
        connections[self.id].client_clock.set_rate(*now, rate);
    }

    /// Breaks the connection with no goodbye. All that is on its way or unread is lost, and each side learns of the
    /// end at its next `receive`.
    pub fn cut(&self) {
        self.network.lock().connections[self.id].is_cut = true;
    }

    /// How long a packet would now wait at the bottleneck on its way from the server, and on its way to it.
    pub fn queues(&self) -> [Duration; 2] {
        let shared = self.network.lock();
        shared.connections[self.id].senders.each_ref().map(|sender| sender.lane.queue(shared.now))
    }

    /// All that the server has handed to this connection, reliable or not, without the link's resends.
    pub fn bytes_sent(&self) -> u64 {
        self.network.lock().connections[self.id].sent.bytes
    }

    /// Makes both ends forget what they measured in a handshake that took no time.
    pub(super) fn forget_handshake(&self) {
        self.network.lock().connections[self.id].senders.iter_mut().for_each(Sender::forget);
    }

    pub(super) fn digest(&self) -> u64 {
        self.network.lock().connections[self.id].sent.digest.finish()
    }
}

impl fmt::Debug for Cable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cable").field("connection", &self.id).finish_non_exhaustive()
    }
}

impl Drop for Cable {
    fn drop(&mut self) {
        self.network.lock().connections[self.id].references -= 1;
    }
}

/// One side's transport: the server's has every connection, and a client's has one.
pub(crate) struct Endpoint {
    network: Network,
    side: Side,
    only: Option<ConnectionId>,
}

impl Endpoint {
    pub(super) fn cable(&self) -> Cable {
        let id = self.only.expect("a client's end has a connection");
        self.network.lock().connections[id].references += 1;
        Cable { network: self.network.clone(), id }
    }

    /// Visits this end's connections, and frees those that nobody has a use for any more.
    fn each(&self, shared: &mut NetworkState, mut visit: impl FnMut(ConnectionId, &mut Connection)) {
        let ids: smallvec::SmallVec<[ConnectionId; 8]> = match self.only.or(shared.receive_only) {
            Some(id) => smallvec::smallvec![id],
            None => shared.connections.iter().map(|(id, _)| id).collect(),
        };
        for id in ids {
            let connection = &mut shared.connections[id];
            visit(id, connection);
            if connection.references == 0 && connection.states == [EndState::Closed; 2] {
                shared.connections.remove(id);
            }
        }
    }

    fn send(&self, id: ConnectionId, bytes: &[u8], send: fn(&mut Sender, Duration, &[u8], WayBack)) {
        let NetworkState { now, connections, .. } = &mut *self.network.lock();
        let connection = &mut connections[id];
        if self.side == Side::Server {
            connection.sent.bytes += bytes.len() as u64;
            connection.sent.digest.write(bytes);
        }
        let back = connection.way_back(self.side, *now);
        send(&mut connection.senders[self.side as usize], *now, bytes, back);
    }
}

impl Transport for Endpoint {
    fn receive(&mut self, handle: &mut dyn FnMut(ConnectionId, Incoming<'_>)) {
        let mut shared = self.network.lock();
        let (now, timeout, own, other) = (shared.now, shared.timeout, self.side as usize, 1 - self.side as usize);
        self.each(&mut shared, |id, Connection { senders, states, down_since, has_timed_out, is_cut, .. }| {
            match std::mem::replace(&mut states[own], EndState::Closed) {
                EndState::New => handle(id, Incoming::Opened),
                EndState::Open => {}
                EndState::Closed => return,
            }
            if *is_cut {
                return handle(id, Incoming::Closed(Closure::Failed("the connection was cut".into())));
            }
            senders[own].listen(now);
            senders[other].lane.receive(now, |incoming| handle(id, incoming));
            *has_timed_out |=
                down_since.zip(timeout).is_some_and(|(since, timeout)| now > since.saturating_add(timeout));
            if *has_timed_out {
                handle(id, Incoming::Closed(Closure::TimedOut));
            } else if states[other] == EndState::Closed && senders[other].lane.is_drained() && down_since.is_none() {
                handle(id, Incoming::Closed(Closure::ByPeer));
            } else {
                states[own] = EndState::Open;
            }
        });
    }

    fn now(&self) -> Option<Duration> {
        let shared = self.network.lock();
        let since = shared.stopwatch.as_ref().map_or(Duration::ZERO, |stopwatch| stopwatch());
        match self.only {
            Some(id) => Some(shared.connections[id].client_clock.read(shared.now + since)),
            None => shared.timeout.map(|_| shared.now + since),
        }
    }

    fn send_capacity(&mut self, id: ConnectionId) -> SendCapacity {
        let NetworkState { now, connections, .. } = &mut *self.network.lock();
        connections[id].senders[self.side as usize].send_capacity(*now)
    }

    fn round_trip(&self, id: ConnectionId) -> Duration {
        let shared = self.network.lock();
        let connection = &shared.connections[id];
        connection.senders[self.side as usize].round_trip(connection.way_back(self.side, shared.now))
    }

    fn send_stream(&mut self, id: ConnectionId, bytes: &[u8]) {
        self.send(id, bytes, Sender::send_stream);
    }

    fn send_datagram(&mut self, id: ConnectionId, bytes: &[u8]) {
        self.send(id, bytes, Sender::send_datagram);
    }

    fn close(&mut self, id: ConnectionId) {
        self.network.lock().connections[id].states[self.side as usize] = EndState::Closed;
    }

    fn flush(&mut self) {}
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.each(&mut self.network.lock(), |_, connection| {
            connection.states[self.side as usize] = EndState::Closed;
            connection.references -= u8::from(self.side == Side::Client);
        });
    }
}
