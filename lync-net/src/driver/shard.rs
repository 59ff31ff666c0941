//! The connections that one thread at a time works on.

use super::{
    admission::Admission,
    batch::{Batch, Command},
    congestion::Congestion,
    connection::{QuicConnection, Status},
    port::{PacketSender, Port},
    schedule::{Slot, SlotQueue, Timers},
    settings::{self, ServerSettings},
    socket::Packet,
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

/// How a client's handshake ended.
pub(super) type Outcome = Result<(), String>;

enum Role {
    Server(Box<Admission>),
    /// Holds the way to report the handshake's outcome, until there is one.
    Client(Option<oneshot::Sender<Outcome>>),
}

pub(super) struct Shard {
    role: Role,
    endpoint: Endpoint,
    sender: PacketSender,
    connections: Slab<Box<QuicConnection>>,
    /// By QUIC's handle, which it reuses without waiting for the game to let go.
    slots: Vec<Slot>,
    /// Those that may have something to send at the next flush.
    sendable: SlotQueue,
    /// Those that may have something to tell the game.
    readable: SlotQueue,
    urgent: SlotQueue,
    timers: Timers,
}

impl Shard {
    pub(super) fn server(port: Arc<dyn Port>, settings: &ServerSettings, index: usize) -> Self {
        let admission = Box::new(Admission::new(settings, port.now()));
        let config = settings::server_endpoint(settings, index);
        let endpoint = Endpoint::new(config, Some(admission.config()), !port.may_fragment(), port.seed());
        Self::new(Role::Server(admission), endpoint, port)
    }

    pub(super) fn client(
        port: Arc<dyn Port>,
        crypto: Arc<QuicClientConfig>,
        remote: SocketAddr,
        name: &str,
    ) -> Result<(Self, oneshot::Receiver<Outcome>), String> {
        let now = port.now();
        let (congestion, mut config) = (Congestion::new(now), ClientConfig::new(crypto));
        config.transport_config(settings::client_connection(&congestion));
        let mut endpoint = Endpoint::new(settings::client_endpoint(), None, !port.may_fragment(), port.seed());
        let conn = endpoint.connect(now, config, remote, name).map_err(|cause| cause.to_string())?;
        let (report, outcome) = oneshot::channel();
        let mut shard = Self::new(Role::Client(Some(report)), endpoint, port);
        shard.insert(QuicConnection::new(conn, congestion, Origins::default(), LONGEST_TIMEOUT, now));
        Ok((shard, outcome))
    }

    fn new(role: Role, endpoint: Endpoint, port: Arc<dyn Port>) -> Self {
        Self {
            role,
            endpoint,
            sender: PacketSender::new(port),
            connections: Slab::new(),
            slots: Vec::new(),
            sendable: SlotQueue::default(),
            readable: SlotQueue::default(),
            urgent: SlotQueue::default(),
            timers: Timers::default(),
        }
    }

    fn now(&self) -> Instant {
        self.sender.port.now()
    }

    pub(super) fn connections(&self) -> usize {
        self.connections.len()
    }

    pub(super) fn channel_binding(&self, slot: Slot) -> Option<[u8; 32]> {
        self.connections.get(slot)?.channel_binding()
    }

    /// Whether it is a client's, and its one connection is over.
    pub(super) fn is_finished(&self) -> bool {
        self.connections.is_empty() && matches!(self.role, Role::Client(_))
    }

    /// Whether there is work that should not wait for the game's next tick.
    pub(super) fn is_urgent(&self) -> bool {
        self.urgent.len() > 0
            || self.sender.is_full()
            || matches!(&self.role, Role::Server(admission) if admission.has_waiting())
    }

    /// Whether a handshake could begin this instant.
    pub(super) fn can_admit(&self) -> bool {
        matches!(&self.role, Role::Server(admission) if admission.has_waiting() && !admission.is_crowded())
    }

    pub(super) fn on_packet(&mut self, Packet { arrived, from, to, ecn, bytes }: Packet) {
        match self.endpoint.handle(arrived, from, to, ecn, bytes, &mut self.sender.buffer) {
            Some(DatagramEvent::ConnectionEvent(handle, packet)) => {
                let slot = self.slots[handle.0];
                self.with_conn(slot, arrived, |conn, endpoint, _| conn.on_packet(packet, arrived, endpoint));
                self.sendable.insert(slot);
            }
            Some(DatagramEvent::NewConnection(attempt)) => match &mut self.role {
                Role::Server(admission) => admission.on_attempt(attempt, &mut self.endpoint, &mut self.sender),
                Role::Client(_) => self.endpoint.ignore(attempt),
            },
            Some(DatagramEvent::Response(answer)) => self.sender.send(answer),
            None => {}
        }
    }

    pub(super) fn take_commands(&mut self, batch: &mut Batch) {
        let now = self.now();
        batch.drain(|slot, command, bytes| {
            let Some(conn) = self.connections.get_mut(slot) else { return };
            match command {
                Command::Stream => conn.send_stream(bytes),
                Command::Datagram => conn.send_datagram(bytes),
                Command::Close => conn.release(bytes, now),
            }
            self.sendable.insert(slot);
        });
    }

    pub(super) fn deliver(
        &mut self,
        handle: &mut dyn FnMut(Slot, Incoming<'_>),
        set_status: &mut dyn FnMut(Slot, Option<Status>),
    ) {
        let now = self.now();
        for _ in 0..self.readable.len() {
            let Some(slot) = self.readable.pop() else { break };
            let Some(conn) = self.connections.get_mut(slot) else { continue };
            let mut told = false;
            let status = conn.deliver(now, &mut |incoming| {
                told = true;
                handle(slot, incoming);
            });
            set_status(slot, status);
            if status.is_some_and(|status| status.is_refilling) {
                self.readable.insert(slot);
            }
            if told {
                // Reading opens the peer's window, and closing has its own packet.
                self.sendable.insert(slot);
            }
        }
    }

    /// Begins a few handshakes, and serves the connections that cannot wait. Says whether anything was sent.
    pub(super) fn serve_urgent(&mut self) -> bool {
        if !self.is_urgent() {
            return false;
        }
        let was_full = self.sender.is_full();
        self.sender.retry();
        (0..ADMISSIONS).for_each(|_| self.admit());
        // A full socket cut a flush short.
        self.serve(|shard| &mut shard.urgent) | (was_full && self.serve(|shard| &mut shard.sendable))
    }

    /// Serves every connection that has something to send or a timer that is due.
    pub(super) fn serve_all(&mut self) {
        self.sender.retry();
        let now = self.now();
        while let Some(slot) = self.timers.pop_due(now) {
            self.sendable.insert(slot);
        }
        self.serve(|shard| &mut shard.sendable);
    }

    pub(super) fn release_all(&mut self) {
        let now = self.now();
        if let Role::Server(admission) = &mut self.role {
            admission.close();
        }
        for (slot, conn) in &mut self.connections {
            conn.release(&[], now);
            self.sendable.insert(slot);
        }
    }

    pub(super) fn is_delivering(&self) -> bool {
        let now = self.now();
        self.connections.iter().any(|(_, conn)| conn.is_delivering(now))
    }

    /// Tells every peer that is left that its connection is over.
    pub(super) fn abandon_all(&mut self) {
        let now = self.now();
        while self.can_admit() {
            self.admit();
        }
        for (slot, conn) in &mut self.connections {
            conn.abandon(now);
            self.sendable.insert(slot);
        }
        self.serve_all();
    }

    fn serve(&mut self, list: fn(&mut Self) -> &mut SlotQueue) -> bool {
        let (mut sent, mut now) = (false, self.now());
        for served in 1..=list(self).len() {
            let Some(slot) = list(self).pop() else { break };
            self.with_conn(slot, now, |conn, endpoint, sender| sent |= conn.turn(now, endpoint, sender));
            if let Some(deadline) = self.connections.get_mut(slot).and_then(|conn| conn.next_deadline()) {
                self.timers.set(slot, deadline);
            }
            if self.sender.is_full() {
                self.sendable.insert(slot);
                break;
            }
            if served % CLOCK_STRIDE == 0 {
                now = self.now();
            }
        }
        self.sender.report();
        sent
    }

    fn admit(&mut self) {
        let now = self.now();
        if let Role::Server(admission) = &self.role
            && let Some(slot) = admission.stale(now)
        {
            self.with_conn(slot, now, |conn, _, _| conn.abandon(now));
            self.sendable.insert(slot);
        }
        if let Role::Server(admission) = &mut self.role
            && let Some(conn) = admission.admit(
                self.connections.vacant_key(),
                self.connections.len(),
                now,
                &mut self.endpoint,
                &mut self.sender,
            )
        {
            self.insert(conn);
        }
    }

    fn insert(&mut self, conn: QuicConnection) {
        let handle = conn.handle.0;
        let slot = self.connections.insert(Box::new(conn));
        self.slots.resize(self.slots.len().max(handle + 1), 0);
        self.slots[handle] = slot;
        self.urgent.insert(slot);
    }

    /// Calls `work` with a connection, then removes it if it has finished, or queues it for what it needs next.
    fn with_conn(
        &mut self,
        slot: Slot,
        now: Instant,
        work: impl FnOnce(&mut QuicConnection, &mut Endpoint, &mut PacketSender),
    ) {
        let Some(conn) = self.connections.get_mut(slot) else { return };
        let was_handshaking = conn.is_handshaking();
        work(conn, &mut self.endpoint, &mut self.sender);
        if was_handshaking && !conn.is_handshaking() {
            match &mut self.role {
                Role::Server(admission) => admission.on_handshake_over(slot),
                Role::Client(report) => drop(report.take().map(|report| report.send(outcome(conn)))),
            }
        }
        if conn.is_finished() {
            self.connections.remove(slot);
            return;
        }
        self.readable.insert(slot);
        if conn.is_urgent(now) {
            self.urgent.insert(slot);
        }
    }
}

fn outcome(conn: &QuicConnection) -> Outcome {
    match conn.failure() {
        None => Ok(()),
        Some(Closure::Failed(cause)) => Err(cause.clone()),
        Some(Closure::ByPeer | Closure::Goodbye(_)) => Err("the server closed the connection".to_owned()),
        Some(Closure::TimedOut) => Err("the server stopped answering".to_owned()),
    }
}
