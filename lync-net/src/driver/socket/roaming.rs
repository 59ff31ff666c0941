//! Keeps a client's connection when the server's address stops working for it, as when a phone moves from IPv6 to IPv4
//! or leaves the server's own network.
//!
//! QUIC lets a client's address change, but not the one that it sends to. So QUIC always sees the address that was
//! dialled, and this decides where its packets really go. While that route gives no answer, copies go to the ticket's
//! other addresses. To the server such a copy is a client that has moved, and its answer settles the new route.

use super::{Packet, SMALLEST_MTU, udp::Udp};
use crate::{Address, policy::KEEP_ALIVE, ticket::MAX_ADDRESSES};
use parking_lot::Mutex;
use quinn_proto::Transmit;
use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::runtime::Handle;

/// How long a route may give no answer. On a quiet connection, only the next keep-alive asks for one.
const SILENCE: Duration = KEEP_ALIVE.saturating_mul(2);
/// The least time between two copies to one address.
const COPY_GAP: Duration = Duration::from_millis(100);
/// Names are looked up afresh during a search, since another network can have other answers.
const LOOKUP_GAP: Duration = Duration::from_secs(5);
/// The most socket addresses that a search tries.
const MAX_CANDIDATES: usize = 2 * MAX_ADDRESSES;

pub(super) struct Roaming {
    dialled: SocketAddr,
    ticket_addresses: Vec<Address>,
    runtime: Handle,
    /// What the ticket's addresses have resolved to, the newest last.
    candidates: Arc<Mutex<Vec<SocketAddr>>>,
    /// One for each address family that has been needed. Empty once closed.
    sockets: Vec<Arc<Udp>>,
    route: SocketAddr,
    /// Until the server has answered, it is for the dialling to try other addresses.
    has_answered: bool,
    /// When a search begins, or began, unless the route answers.
    search_from: Option<Instant>,
    next_copy: Instant,
    next_lookup: Instant,
}

/// Opens a socket from which `remote` can be reached. One on loopback does not make a firewall ask the player.
pub(super) fn bind_for(remote: SocketAddr) -> io::Result<Arc<Udp>> {
    let local: IpAddr = match (remote.is_ipv4(), remote.ip().is_loopback()) {
        (true, true) => Ipv4Addr::LOCALHOST.into(),
        (true, false) => Ipv4Addr::UNSPECIFIED.into(),
        (false, true) => Ipv6Addr::LOCALHOST.into(),
        (false, false) => Ipv6Addr::UNSPECIFIED.into(),
    };
    Udp::bind(SocketAddr::new(local, 0))
}

impl Roaming {
    pub(super) fn new(socket: Arc<Udp>, dialled: SocketAddr, ticket_addresses: Vec<Address>, runtime: Handle) -> Self {
        let now = Instant::now();
        Self {
            dialled,
            ticket_addresses,
            runtime,
            candidates: Arc::default(),
            sockets: vec![socket],
            route: dialled,
            has_answered: false,
            search_from: None,
            next_copy: now,
            next_lookup: now,
        }
    }

    pub(super) fn has_answered(&self) -> bool {
        self.has_answered
    }

    pub(super) fn close(&mut self) {
        for socket in self.sockets.drain(..) {
            socket.close();
        }
    }

    pub(super) fn drain(&mut self, previous: Instant, limit: usize, handle: &mut impl FnMut(Packet)) {
        for index in 0..self.sockets.len() {
            self.sockets[index].clone().drain(previous, limit, &mut |packet| {
                if self.accepts(&packet) {
                    handle(Packet { from: self.dialled, ..packet });
                }
            });
        }
    }

    /// Whether the packet is from one of the server's addresses.
    fn accepts(&mut self, packet: &Packet) -> bool {
        if packet.from != self.route {
            if packet.from != self.dialled && !self.candidates.lock().contains(&packet.from) {
                return false;
            }
            // The server pads its first packets on a new path (RFC 9000, 8.2.1). Some other server at that address
            // would answer with a stateless reset, which is smaller than the copy that caused it (10.3.3).
            if packet.bytes.len() < SMALLEST_MTU || !self.is_searching(Instant::now()) {
                return true;
            }
            tracing::info!(from = %self.route, to = %packet.from, "moved to another of the server's addresses");
            self.route = packet.from;
        }
        self.has_answered = true;
        self.search_from = None;
        true
    }

    fn is_searching(&self, now: Instant) -> bool {
        self.has_answered && self.search_from.is_some_and(|from| from <= now)
    }

    pub(super) fn send(&mut self, transmit: &Transmit, bytes: &[u8]) -> io::Result<()> {
        let (now, outcome) = (Instant::now(), self.send_to(self.route, transmit, bytes));
        let first_size = transmit.segment_size.unwrap_or(transmit.size);
        let search_from = self.search_from.get_or_insert(now + SILENCE);
        if first_size > SMALLEST_MTU {
            return outcome;
        }
        if outcome.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::WouldBlock) {
            *search_from = now;
        }
        if self.is_searching(now) && now >= self.next_copy {
            self.next_copy = now + COPY_GAP;
            self.look_up(now);
            let copy = Transmit { size: first_size, segment_size: None, ..*transmit };
            let mut others = self.candidates.lock().clone();
            others.push(self.dialled);
            others.retain(|&other| other != self.route);
            for other in others {
                // Most of a ticket's addresses are expected to be out of reach.
                _ = self.send_to(other, &copy, bytes);
            }
        }
        outcome
    }

    fn send_to(&mut self, remote: SocketAddr, transmit: &Transmit, bytes: &[u8]) -> io::Result<()> {
        if let Some(socket) = self.sockets.iter().find(|socket| socket.local.is_ipv4() == remote.is_ipv4()) {
            return socket.send(remote, transmit, bytes);
        }
        if self.sockets.is_empty() {
            return Ok(());
        }
        self.sockets.push_mut(bind_for(remote)?).send(remote, transmit, bytes)
    }

    fn look_up(&mut self, now: Instant) {
        if now < self.next_lookup {
            return;
        }
        self.next_lookup = now + LOOKUP_GAP;
        for address in self.ticket_addresses.clone() {
            let (candidates, dialled) = (self.candidates.clone(), self.dialled);
            if let Some(found) = address.resolve_locally() {
                add_candidates(&mut candidates.lock(), found, dialled);
            } else {
                self.runtime.spawn(async move {
                    let found = address.resolve().await.unwrap_or_default();
                    add_candidates(&mut candidates.lock(), found, dialled);
                });
            }
        }
    }
}

fn add_candidates(candidates: &mut Vec<SocketAddr>, found: Vec<SocketAddr>, dialled: SocketAddr) {
    for address in found.into_iter().take(MAX_ADDRESSES) {
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        // A server neither comes to the client's machine nor leaves it.
        let is_plausible = address.ip().is_loopback() == dialled.ip().is_loopback();
        if is_plausible && address != dialled && !candidates.contains(&address) {
            candidates.push(address);
        }
    }
    candidates.drain(..candidates.len().saturating_sub(MAX_CANDIDATES));
}
