//! The runtime's [`Transport`], for both sides.

use super::endpoint::Port;
use super::link::Link;
use iroh::endpoint::Connection;
use lync_net::policy::LINGER;
use lync_runtime::{Closure, ConnectionId, Incoming, Room, Transport};
use slab::Slab;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::{runtime::Handle, sync::mpsc, task::JoinSet};

/// A connection whose handshake is done, or why a guest's could not be made.
pub(super) type Arrival = Result<(Connection, Arc<Port>), String>;

pub(crate) struct RelayTransport {
    started: Instant,
    arrivals: mpsc::Receiver<Arrival>,
    links: Slab<Link>,
    runtime: Handle,
    /// Each connection holds a clone until it has ended.
    open: Arc<()>,
    relayed: Arc<AtomicBool>,
    _dialing: JoinSet<()>,
}

impl RelayTransport {
    pub(super) fn new(
        arrivals: mpsc::Receiver<Arrival>,
        runtime: Handle,
        dialing: JoinSet<()>,
        relayed: Arc<AtomicBool>,
    ) -> Self {
        let (started, links) = (Instant::now(), Slab::new());
        Self { started, arrivals, links, runtime, open: Arc::default(), relayed, _dialing: dialing }
    }

    fn link(&self, connection: ConnectionId) -> Option<&Link> {
        self.links.get(connection.0 as usize)
    }

    fn link_mut(&mut self, connection: ConnectionId) -> Option<&mut Link> {
        self.links.get_mut(connection.0 as usize)
    }
}

impl Transport for RelayTransport {
    fn receive(&mut self, handle: &mut dyn FnMut(ConnectionId, Incoming<'_>)) {
        let _inside = self.runtime.enter();
        while let Ok(arrival) = self.arrivals.try_recv() {
            match arrival {
                Ok((connection, port)) => {
                    let slot = self.links.insert(Link::start(connection, port, self.open.clone(), &self.runtime));
                    handle(ConnectionId(slot as u32), Incoming::Opened);
                }
                Err(cause) => handle(ConnectionId(0), Incoming::Closed(Closure::Failed(cause))),
            }
        }
        self.links.retain(|slot, link| {
            let id = ConnectionId(slot as u32);
            let flow = link.read(&mut |incoming| handle(id, incoming));
            self.relayed.store(link.path.address.is_none(), Relaxed);
            flow.map_err(|closure| handle(id, Incoming::Closed(closure))).is_ok()
        });
    }

    fn now(&self) -> Option<Duration> {
        Some(self.started.elapsed())
    }

    fn room(&mut self, connection: ConnectionId) -> Room {
        self.link_mut(connection).map_or(Room { bytes: 0, datagram: 0 }, Link::room)
    }

    fn round_trip(&self, connection: ConnectionId) -> Duration {
        self.link(connection).map_or(Duration::ZERO, |link| link.path.round_trip)
    }

    fn address(&self, connection: ConnectionId) -> Option<SocketAddr> {
        self.link(connection)?.path.address
    }

    fn channel_binding(&self, connection: ConnectionId) -> Option<[u8; 32]> {
        self.link(connection)?.channel_binding()
    }

    fn send_stream(&mut self, connection: ConnectionId, bytes: &[u8]) {
        self.link_mut(connection).into_iter().for_each(|link| link.send_stream(bytes));
    }

    fn send_datagram(&mut self, connection: ConnectionId, bytes: &[u8]) {
        self.link(connection).into_iter().for_each(|link| link.send_datagram(bytes));
    }

    fn close(&mut self, connection: ConnectionId) {
        self.links.try_remove(connection.0 as usize);
    }

    fn flush(&mut self) {
        self.links.iter_mut().for_each(|(_, link)| link.flush());
    }
}

impl Drop for RelayTransport {
    fn drop(&mut self) {
        self.links.clear();
        // Each connection's task delivers by itself, so this only keeps the process from ending under them.
        let open = std::mem::take(&mut self.open);
        lync_net::closing::start(None, LINGER, move |expired| expired || Arc::strong_count(&open) == 1);
    }
}
