//! The connections that one thread at a time works on.

use super::{
    admission::Admission,
    batch::{Batch, Order},
    congestion::InFlight,
    link::{Link, Status},
    schedule::{Alarms, Pending, Slot},
    settings::{self, ServerSettings},
    socket::{Outlet, Packet, Socket},
};
use crate::{origins::Origins, policy::LONGEST_TIMEOUT};
use lync_runtime::{Closure, Incoming};
use quinn_proto::{ClientConfig, DatagramEvent, Endpoint, crypto::rustls::QuicClientConfig};
use slab::Slab;
use std::{net::SocketAddr, sync::Arc, time::Instant};
use tokio::sync::oneshot;

/// Handshakes begun in one turn. Each takes a signature, and the game may be waiting for the shard.
const ADMISSIONS: usize = 4;
/// Connections served on one reading of the clock.
const CLOCK_STRIDE: usize = 16;

type Outcome = Result<(), String>;

enum Role {
    Server(Box<Admission>),
    /// Holds the way to report the handshake's outcome, until there is one.
    Client(Option<oneshot::Sender<Outcome>>),
}

pub(super) struct Shard {
    role: Role,
    endpoint: Endpoint,
    outlet: Outlet,
    links: Slab<Box<Link>>,
    /// By QUIC's handle, which it reuses without waiting for the game to let go.
    slots: Vec<Slot>,
    /// Those that may have something to send at the next flush.
    stirred: Pending,
    /// Those that may have something to tell the game.
    news: Pending,
    urgent: Pending,
    alarms: Alarms,
}

impl Shard {
    pub(super) fn server(socket: Arc<Socket>, settings: &ServerSettings, index: usize) -> Self {
        let admission = Box::new(Admission::new(settings));
        let config = settings::server_endpoint(settings, index);
        let endpoint = Endpoint::new(config, Some(admission.config()), !socket.may_fragment(), None);
        Self::new(Role::Server(admission), endpoint, socket)
    }

    pub(super) fn client(
        socket: Arc<Socket>,
        crypto: Arc<QuicClientConfig>,
        remote: SocketAddr,
        name: &str,
    ) -> Result<(Self, oneshot::Receiver<Outcome>), String> {
        let (now, in_flight, mut config) = (Instant::now(), InFlight::default(), ClientConfig::new(crypto));
        config.transport_config(settings::client_connection(&in_flight));
        let mut endpoint = Endpoint::new(settings::client_endpoint(), None, !socket.may_fragment(), None);
        let connection = endpoint.connect(now, config, remote, name).map_err(|cause| cause.to_string())?;
        let (report, outcome) = oneshot::channel();
        let mut shard = Self::new(Role::Client(Some(report)), endpoint, socket);
        shard.insert(Link::new(connection, in_flight, Origins::default(), LONGEST_TIMEOUT, now));
        Ok((shard, outcome))
    }

    fn new(role: Role, endpoint: Endpoint, socket: Arc<Socket>) -> Self {
        Self {
            role,
            endpoint,
            outlet: Outlet::new(socket),
            links: Slab::new(),
            slots: Vec::new(),
            stirred: Pending::default(),
            news: Pending::default(),
            urgent: Pending::default(),
            alarms: Alarms::default(),
        }
    }

    pub(super) fn connections(&self) -> usize {
        self.links.len()
    }

    pub(super) fn channel_binding(&self, slot: Slot) -> Option<[u8; 32]> {
        self.links.get(slot)?.channel_binding()
    }

    /// Whether it is a client's, and its one connection is over.
    pub(super) fn is_spent(&self) -> bool {
        self.links.is_empty() && matches!(self.role, Role::Client(_))
    }

    /// Whether there is work that should not wait for the game's next tick.
    pub(super) fn is_urgent(&self) -> bool {
        self.urgent.len() > 0
            || self.outlet.is_full()
            || matches!(&self.role, Role::Server(admission) if admission.has_waiting())
    }

    /// Whether a handshake could begin this instant.
    pub(super) fn can_admit(&self) -> bool {
        matches!(&self.role, Role::Server(admission) if admission.has_waiting() && !admission.is_crowded())
    }

    pub(super) fn on_packet(&mut self, Packet { arrived, from, to, ecn, bytes }: Packet) {
        match self.endpoint.handle(arrived, from, to, ecn, bytes, &mut self.outlet.buffer) {
            Some(DatagramEvent::ConnectionEvent(handle, packet)) => {
                let slot = self.slots[handle.0];
                self.with_link(slot, arrived, |link, endpoint, _| link.on_packet(packet, arrived, endpoint));
                self.stirred.insert(slot);
            }
            Some(DatagramEvent::NewConnection(attempt)) => match &mut self.role {
                Role::Server(admission) => admission.on_attempt(attempt, &mut self.endpoint, &mut self.outlet),
                Role::Client(_) => self.endpoint.ignore(attempt),
            },
            Some(DatagramEvent::Response(answer)) => self.outlet.send(answer),
            None => {}
        }
    }

    pub(super) fn take_orders(&mut self, batch: &mut Batch) {
        let now = Instant::now();
        batch.drain(|slot, order, bytes| {
            let Some(link) = self.links.get_mut(slot) else { return };
            match order {
                Order::Stream => link.send_stream(bytes, now),
                Order::Datagram => link.send_datagram(bytes),
                Order::Close => link.release(now),
            }
            self.stirred.insert(slot);
        });
    }

    pub(super) fn deliver(
        &mut self,
        handle: &mut dyn FnMut(Slot, Incoming<'_>),
        set_status: &mut dyn FnMut(Slot, Option<Status>),
    ) {
        let now = Instant::now();
        while let Some(slot) = self.news.pop() {
            let Some(link) = self.links.get_mut(slot) else { continue };
            let mut told = false;
            let status = link.deliver(now, &mut |incoming| {
                told = true;
                handle(slot, incoming);
            });
            set_status(slot, status);
            if told {
                // Reading opens the peer's window, and closing has its own packet.
                self.stirred.insert(slot);
            }
        }
    }

    /// Begins a few handshakes, and serves the links that cannot wait. Says whether anything was sent.
    pub(super) fn serve_urgent(&mut self) -> bool {
        if !self.is_urgent() {
            return false;
        }
        let was_full = self.outlet.is_full();
        self.outlet.retry();
        (0..ADMISSIONS).for_each(|_| self.admit());
        // A full socket cut a flush short.
        self.serve(|shard| &mut shard.urgent) | (was_full && self.serve(|shard| &mut shard.stirred))
    }

    /// Serves every link that has something to send or a timer that is due.
    pub(super) fn serve_all(&mut self) {
        self.outlet.retry();
        let now = Instant::now();
        while let Some(slot) = self.alarms.pop_due(now) {
            self.stirred.insert(slot);
        }
        self.serve(|shard| &mut shard.stirred);
    }

    pub(super) fn release_all(&mut self, now: Instant) {
        if let Role::Server(admission) = &mut self.role {
            admission.close();
        }
        for (slot, link) in &mut self.links {
            link.release(now);
            self.stirred.insert(slot);
        }
    }

    pub(super) fn is_delivering(&self) -> bool {
        let now = Instant::now();
        self.links.iter().any(|(_, link)| link.is_delivering(now))
    }

    /// Tells every peer that is left that its connection is over.
    pub(super) fn abandon_all(&mut self) {
        let now = Instant::now();
        while self.can_admit() {
            self.admit();
        }
        for (slot, link) in &mut self.links {
            link.abandon(now);
            self.stirred.insert(slot);
        }
        self.serve_all();
    }

    fn serve(&mut self, list: fn(&mut Self) -> &mut Pending) -> bool {
        let (mut sent, mut now) = (false, Instant::now());
        for served in 1..=list(self).len() {
            let Some(slot) = list(self).pop() else { break };
            self.with_link(slot, now, |link, endpoint, outlet| sent |= link.turn(now, endpoint, outlet));
            if let Some(deadline) = self.links.get_mut(slot).and_then(|link| link.next_deadline()) {
                self.alarms.set(slot, deadline);
            }
            if self.outlet.is_full() {
                self.stirred.insert(slot);
                break;
            }
            if served % CLOCK_STRIDE == 0 {
                now = Instant::now();
            }
        }
        self.outlet.report();
        sent
    }

    fn admit(&mut self) {
        let now = Instant::now();
        if let Role::Server(admission) = &self.role
            && let Some(slot) = admission.stale(now)
        {
            self.with_link(slot, now, |link, _, _| link.abandon(now));
            self.stirred.insert(slot);
        }
        if let Role::Server(admission) = &mut self.role
            && let Some(link) =
                admission.admit(self.links.vacant_key(), self.links.len(), &mut self.endpoint, &mut self.outlet)
        {
            self.insert(link);
        }
    }

    fn insert(&mut self, link: Link) {
        let handle = link.handle.0;
        let slot = self.links.insert(Box::new(link));
        self.slots.resize(self.slots.len().max(handle + 1), 0);
        self.slots[handle] = slot;
        self.urgent.insert(slot);
    }

    /// Lets `work` at a link, then files the link by what has become of it.
    fn with_link(&mut self, slot: Slot, now: Instant, work: impl FnOnce(&mut Link, &mut Endpoint, &mut Outlet)) {
        let Some(link) = self.links.get_mut(slot) else { return };
        let was_handshaking = link.is_handshaking();
        work(link, &mut self.endpoint, &mut self.outlet);
        if was_handshaking && !link.is_handshaking() {
            match &mut self.role {
                Role::Server(admission) => admission.on_handshake_over(slot),
                Role::Client(report) => drop(report.take().map(|report| report.send(outcome(link)))),
            }
        }
        if link.is_spent() {
            self.links.remove(slot);
            return;
        }
        self.news.insert(slot);
        if link.is_urgent(now) {
            self.urgent.insert(slot);
        }
    }
}

fn outcome(link: &Link) -> Outcome {
    match link.failure() {
        None => Ok(()),
        Some(Closure::Failed(cause)) => Err(cause.clone()),
        Some(Closure::ByPeer) => Err("the server closed the connection".to_owned()),
        Some(Closure::TimedOut) => Err("the server stopped answering".to_owned()),
    }
}
