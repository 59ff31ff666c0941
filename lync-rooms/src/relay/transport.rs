//! The runtime's [`Transport`], for both sides.

use super::connection::RelayConnection;
use super::endpoint::RelayEndpoint;
use iroh::endpoint::Connection;
use lync_net::policy::LINGER;
use lync_runtime::{Closure, ConnectionId, Incoming, Reason, SendCapacity, Transport};
use slab::Slab;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::{runtime::Handle, sync::mpsc, task::JoinSet};

/// A connection whose handshake is done, or why a guest's could not be made.
pub(super) type Handshake = Result<(Connection, Arc<RelayEndpoint>), String>;

pub(crate) struct RelayTransport {
    started: Instant,
    handshakes: mpsc::Receiver<Handshake>,
    connections: Slab<RelayConnection>,
    runtime: Handle,
    /// Each connection holds a clone until it has ended.
    open: Arc<()>,
    relayed: Arc<AtomicBool>,
    _dialing: JoinSet<()>,
}

impl RelayTransport {
    pub(super) fn new(
        handshakes: mpsc::Receiver<Handshake>,
        runtime: Handle,
        dialing: JoinSet<()>,
        relayed: Arc<AtomicBool>,
    ) -> Self {
        let (started, connections) = (Instant::now(), Slab::new());
        Self { started, handshakes, connections, runtime, open: Arc::default(), relayed, _dialing: dialing }
    }

    fn connection(&self, id: ConnectionId) -> Option<&RelayConnection> {
        self.connections.get(id.0 as usize)
    }

    fn connection_mut(&mut self, id: ConnectionId) -> Option<&mut RelayConnection> {
        self.connections.get_mut(id.0 as usize)
    }
}

impl Transport for RelayTransport {
    fn receive(&mut self, handle: &mut dyn FnMut(ConnectionId, Incoming<'_>)) {
        let _inside = self.runtime.enter();
        while let Ok(handshake) = self.handshakes.try_recv() {
            match handshake {
                Ok((quic, port)) => {
                    let slot =
                        self.connections.insert(RelayConnection::start(quic, port, self.open.clone(), &self.runtime));
                    handle(ConnectionId(slot as u32), Incoming::Opened);
                }
                Err(cause) => handle(ConnectionId(0), Incoming::Closed(Closure::Failed(cause))),
            }
        }
        self.connections.retain(|slot, connection| {
            let id = ConnectionId(slot as u32);
            let flow = connection.read(&mut |incoming| handle(id, incoming));
            self.relayed.store(connection.path.address.is_none(), Relaxed);
            flow.map_err(|closure| handle(id, Incoming::Closed(closure))).is_ok()
        });
    }

    fn now(&self) -> Option<Duration> {
        Some(self.started.elapsed())
    }

    fn send_capacity(&mut self, id: ConnectionId) -> SendCapacity {
        self.connection_mut(id).map_or(SendCapacity { bytes: 0, datagram: 0 }, RelayConnection::send_capacity)
    }

    fn round_trip(&self, id: ConnectionId) -> Duration {
        self.connection(id).map_or(Duration::ZERO, |connection| connection.path.round_trip)
    }

    fn address(&self, id: ConnectionId) -> Option<SocketAddr> {
        self.connection(id)?.path.address
    }

    fn channel_binding(&self, id: ConnectionId) -> Option<[u8; 32]> {
        self.connection(id)?.channel_binding()
    }

    fn send_stream(&mut self, id: ConnectionId, bytes: &[u8]) {
        self.connection_mut(id).into_iter().for_each(|connection| connection.send_stream(bytes));
    }

    fn send_datagram(&mut self, id: ConnectionId, bytes: &[u8]) {
        self.connection(id).into_iter().for_each(|connection| connection.send_datagram(bytes));
    }

    fn close(&mut self, id: ConnectionId) {
        self.connections.try_remove(id.0 as usize);
    }

    fn close_with(&mut self, id: ConnectionId, reason: &Reason) {
        if let Some(connection) = self.connections.try_remove(id.0 as usize) {
            connection.close_with(reason);
        }
    }

    fn flush(&mut self) {
        self.connections.iter_mut().for_each(|(_, connection)| connection.flush());
    }
}

impl Drop for RelayTransport {
    fn drop(&mut self) {
        self.connections.clear();
        // Each connection's task delivers by itself, so this only keeps the process from ending under them.
        let open = std::mem::take(&mut self.open);
        lync_net::closing::start(None, LINGER, move |expired| expired || Arc::strong_count(&open) == 1);
    }
}
