//! Drives QUIC from the game's own loop.
//!
//! The cost of a QUIC server is mostly wake-ups and lone acknowledgements, so nothing here waits on the socket. The
//! game's `receive` drains it and decrypts; its `flush` encrypts and sends, and the acknowledgements ride along. A
//! background task for each [`shard`] steps in only for what cannot wait for the next tick: a handshake, a bulk
//! transfer, or a game that has stalled.
//!
//! From the outside in: a [`Driver`] collects a tick's [`batch`]; the [`hub`] shares one [`port`] between shards; a
//! shard holds many [`connection`]s; and each has its [`framing`], which for a browser is [`web`], and its
//! [`send_queue`]. Packets and the time come only from the port, which is a real [`socket`] or part of the [`sim`].

mod admission;
mod batch;
mod closure;
mod congestion;
mod connection;
mod framing;
mod hub;
mod offload;
mod port;
mod schedule;
mod send_queue;
mod settings;
mod shard;
pub mod sim;
mod socket;
mod web;

pub(crate) use framing::PROTOCOLS;
pub(crate) use settings::{MAX_WORKERS, ServerSettings};
pub(crate) use socket::Socket;

use batch::{Batch, Command};
use connection::Status;
use hub::Hub;
use lync_runtime::{ConnectionId, Incoming};
use quinn_proto::crypto::rustls::QuicClientConfig;
use std::{net::SocketAddr, sync::Arc, time::Duration};
use tokio::runtime::Handle;

/// The game's end of a socket. Sending takes no lock until the flush.
pub(crate) struct Driver {
    hub: Arc<Hub>,
    /// One for each shard. A connection's id is its slot times the number of shards, plus its shard.
    batches: Vec<Batch>,
    /// By connection id, as of the last `receive`; `None` unless the connection is open.
    statuses: Vec<Option<Status>>,
    /// Arranges for the hub to go on delivering once the game has let go of it.
    on_drop: Option<Box<dyn FnOnce() + Send + Sync>>,
}

impl Driver {
    pub(crate) fn server(socket: Socket, settings: &ServerSettings, linger: Duration, runtime: &Handle) -> Self {
        let port = socket.local().port();
        Self::in_background(Hub::server(Arc::new(socket), settings), port, linger, runtime)
    }

    /// Finishes when the handshake does.
    pub(crate) async fn client(
        socket: Socket,
        crypto: Arc<QuicClientConfig>,
        remote: SocketAddr,
        name: &str,
        linger: Duration,
    ) -> Result<Self, String> {
        let port = socket.local().port();
        let (hub, handshake) = Hub::client(Arc::new(socket), crypto, remote, name)?;
        let driver = Self::in_background(hub, port, linger, &Handle::current());
        handshake.await.map_err(|stopped| stopped.to_string())?.map(|()| driver)
    }

    /// A driver whose background work is done by tasks on `runtime`, and after its drop by the closing thread.
    fn in_background(hub: Arc<Hub>, port: u16, linger: Duration, runtime: &Handle) -> Self {
        hub.spawn_workers(runtime);
        let closing = hub.clone();
        Self::new(hub, move || crate::closing::start(Some(port), linger, move |expired| closing.linger(expired)))
    }

    fn new(hub: Arc<Hub>, on_drop: impl FnOnce() + Send + Sync + 'static) -> Self {
        let batches = (0..hub.workers()).map(|_| Batch::default()).collect();
        Self { hub, batches, statuses: Vec::new(), on_drop: Some(Box::new(on_drop)) }
    }

    pub(crate) fn receive(&mut self, handle: &mut dyn FnMut(ConnectionId, Incoming<'_>)) {
        self.hub.drain();
        // The others' workers get a head start, but the game never waits for one to wake: it does what is left.
        (1..self.hub.workers()).for_each(|index| self.hub.wake_for_packets(index));
        let workers = self.batches.len();
        for (index, batch) in self.batches.iter_mut().enumerate() {
            let id = |slot: usize| slot * workers + index;
            self.hub.with_shard(index, |shard| {
                // Commands must reach their connection before its slot can pass to another.
                shard.take_commands(batch);
                self.hub.catch_up(index, shard);
                shard.deliver(
                    &mut |slot, incoming| handle(ConnectionId(id(slot) as u32), incoming),
                    &mut |slot, status| {
                        if self.statuses.len() <= id(slot) {
                            self.statuses.resize(id(slot) + 1, None);
                        }
                        self.statuses[id(slot)] = status;
                    },
                );
            });
        }
    }

    pub(crate) fn status(&self, connection: ConnectionId) -> Option<Status> {
        *self.statuses.get(connection.0 as usize)?
    }

    pub(crate) fn channel_binding(&self, connection: ConnectionId) -> Option<[u8; 32]> {
        self.status(connection)?;
        let (id, workers) = (connection.0 as usize, self.batches.len());
        self.hub.with_shard(id % workers, |shard| shard.channel_binding(id / workers))
    }

    pub(crate) fn send_stream(&mut self, connection: ConnectionId, bytes: &[u8]) {
        self.command(connection, Command::Stream, bytes);
    }

    pub(crate) fn send_datagram(&mut self, connection: ConnectionId, bytes: &[u8]) {
        self.command(connection, Command::Datagram, bytes);
    }

    /// The `goodbye` is the bytes of a reason, or empty.
    pub(crate) fn close(&mut self, connection: ConnectionId, goodbye: &[u8]) {
        self.command(connection, Command::Close, goodbye);
    }

    fn command(&mut self, connection: ConnectionId, command: Command, bytes: &[u8]) {
        let (id, workers) = (connection.0 as usize, self.batches.len());
        let Some(entry @ Some(_)) = self.statuses.get_mut(id) else { return };
        match (command, &mut *entry) {
            (Command::Stream | Command::Datagram, Some(Status { capacity, .. })) => {
                capacity.bytes = capacity.bytes.saturating_sub(bytes.len());
            }
            _ => *entry = None,
        }
        self.batches[id % workers].push(id / workers, command, bytes);
    }

    pub(crate) fn flush(&mut self) {
        for (index, batch) in self.batches.iter_mut().enumerate().rev() {
            self.hub.flush(index, batch);
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        for (index, batch) in self.batches.iter_mut().enumerate() {
            self.hub.with_shard(index, |shard| {
                shard.take_commands(batch);
                shard.release_all();
            });
        }
        if let Some(on_drop) = self.on_drop.take() {
            on_drop();
        }
    }
}
