//! The simulated network under the driver: a [`Lane`] each way for each client, and the ports at their ends.

use crate::driver::{port::Port, socket::Packet};
use lync_runtime::{
    Incoming,
    sim::{Lane, Link},
};
use parking_lot::Mutex;
use quinn_proto::Transmit;
use std::{
    collections::VecDeque,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
    time::{Duration, Instant},
};

/// What IPv4 and UDP add to each packet, which takes bandwidth too.
const HEADERS: usize = 28;
/// QUIC cannot run on a path whose packets are smaller.
const MIN_MTU: usize = 1200;

/// The addresses are labels, from a range that is reserved for benchmarks. No socket is opened.
pub(super) const SERVER: SocketAddr = SocketAddr::new(IpAddr::V4(FIRST_ADDRESS), PORT);
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
const PORT: u16 = 4433;

/// Names the path between the server and one client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PathId(usize);

impl PathId {
    fn address(self) -> SocketAddr {
        SocketAddr::new(Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + 1 + self.0 as u32).into(), PORT)
    }

    fn of(address: SocketAddr) -> Option<Self> {
        let IpAddr::V4(ip) = address.ip() else { return None };
        Some(Self(ip.to_bits().checked_sub(FIRST_ADDRESS.to_bits() + 1)? as usize))
    }
}

/// What one direction of a path has been given.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    /// The packets, lost ones included.
    pub packets: u64,
    /// Their bytes, with the headers of IP and UDP.
    pub bytes: u64,
    /// How long a packet that is sent now would wait at the bottleneck.
    pub queue: Duration,
}

struct Direction {
    lane: Lane,
    traffic: Traffic,
}

impl Direction {
    fn new(link: Link, seed: u64) -> Self {
        let mut direction = Self { lane: Lane::new(link, seed), traffic: Traffic::default() };
        direction.set_link(link);
        direction
    }

    fn set_link(&mut self, link: Link) {
        self.lane.link = Link { mtu: link.mtu.max(MIN_MTU).saturating_add(HEADERS), ..link };
    }

    fn send(&mut self, now: Duration, packet: &[u8]) {
        self.traffic.packets += 1;
        self.traffic.bytes += (HEADERS + packet.len()) as u64;
        self.lane.send_datagram(now, &[&[0; HEADERS], packet].concat());
    }

    /// Moves what has arrived by `now` to the receiver's `inbox`, with the time of its arrival.
    fn deliver(&mut self, epoch: Instant, now: Duration, from: SocketAddr, inbox: &mut Inbox) {
        while let Some(at) = self.lane.next_arrival().filter(|&at| at <= now) {
            self.lane.receive(at, |incoming| {
                if let (Incoming::Datagram(bytes), Some(inbox)) = (incoming, &mut *inbox) {
                    let bytes = bytes[HEADERS..].into();
                    inbox.push_back(Packet { arrived: epoch + at, from, to: None, ecn: None, bytes });
                }
            });
        }
    }
}

/// The packets that wait at a port, or `None` once it is closed.
type Inbox = Option<VecDeque<Packet>>;

struct Path {
    down: Direction,
    up: Direction,
    client: Inbox,
}

pub(super) struct Paths {
    /// The instant that stands for the start of virtual time.
    epoch: Instant,
    pub(super) now: Duration,
    seed: u64,
    server: Inbox,
    paths: Vec<Path>,
}

impl Paths {
    pub(super) fn new(seed: u64) -> Self {
        Self { epoch: Instant::now(), now: Duration::ZERO, seed, server: None, paths: Vec::new() }
    }

    fn next_seed(&mut self) -> u64 {
        // Any odd step gives each lane and port a seed of its own.
        self.seed = self.seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
        self.seed
    }

    pub(super) fn add(&mut self, down: Link, up: Link) -> PathId {
        let (down, up) = (Direction::new(down, self.next_seed()), Direction::new(up, self.next_seed()));
        self.paths.push(Path { down, up, client: None });
        PathId(self.paths.len() - 1)
    }

    pub(super) fn set_links(&mut self, id: PathId, down: Link, up: Link) {
        self.paths[id.0].down.set_link(down);
        self.paths[id.0].up.set_link(up);
    }

    pub(super) fn traffic(&self, id: PathId) -> [Traffic; 2] {
        let Path { down, up, .. } = &self.paths[id.0];
        [down, up].map(|direction| Traffic { queue: direction.lane.queue(self.now), ..direction.traffic })
    }

    pub(super) fn advance_to(&mut self, now: Duration) {
        self.now = now;
        for (index, path) in self.paths.iter_mut().enumerate() {
            path.down.deliver(self.epoch, now, SERVER, &mut path.client);
            path.up.deliver(self.epoch, now, PathId(index).address(), &mut self.server);
        }
    }

    fn inbox(&mut self, client: Option<PathId>) -> &mut Inbox {
        match client {
            Some(id) => &mut self.paths[id.0].client,
            None => &mut self.server,
        }
    }
}

/// The server's port, or that of the client on one path.
pub(super) struct VirtualPort {
    paths: Arc<Mutex<Paths>>,
    client: Option<PathId>,
    seed: u64,
}

impl VirtualPort {
    pub(super) fn open(paths: &Arc<Mutex<Paths>>, client: Option<PathId>) -> Arc<Self> {
        let mut network = paths.lock();
        *network.inbox(client) = Some(VecDeque::new());
        Arc::new(Self { paths: paths.clone(), client, seed: network.next_seed() })
    }
}

impl Port for VirtualPort {
    fn now(&self) -> Instant {
        let paths = self.paths.lock();
        paths.epoch + paths.now
    }

    fn drain(&self, _previous: Instant, limit: usize, handle: &mut dyn FnMut(Packet)) {
        let mut paths = self.paths.lock();
        // A link with no latency delivers what was sent at this very moment.
        let now = paths.now;
        paths.advance_to(now);
        if let Some(inbox) = paths.inbox(self.client) {
            inbox.drain(..limit.min(inbox.len())).for_each(handle);
        }
    }

    fn send(&self, transmit: &Transmit, bytes: &[u8]) -> bool {
        let Paths { now, paths, .. } = &mut *self.paths.lock();
        let direction = match self.client {
            Some(id) => Some(&mut paths[id.0].up),
            None => PathId::of(transmit.destination).and_then(|id| paths.get_mut(id.0)).map(|path| &mut path.down),
        };
        if let Some(direction) = direction {
            for packet in bytes[..transmit.size].chunks(transmit.segment_size.unwrap_or(transmit.size)) {
                direction.send(*now, packet);
            }
        }
        true
    }

    fn capacity(&self) -> usize {
        usize::MAX
    }

    fn max_segments(&self) -> usize {
        10
    }

    fn may_fragment(&self) -> bool {
        false
    }

    fn seed(&self) -> Option<[u8; 32]> {
        Some(crate::tls::hash(&self.seed.to_le_bytes()))
    }

    fn close(&self) {
        *self.paths.lock().inbox(self.client) = None;
    }
}
