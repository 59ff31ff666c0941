//! A bad network with no sockets and no waiting, for testing games.
//!
//! [`Sim`] runs the same server and clients as production does, in virtual time. One seed gives one run.

mod conditioned;
mod link;
mod network;

pub use conditioned::Conditioned;
pub use link::{Lane, Link};
pub(crate) use network::Network;

use crate::{ClientEvent, Config, ConnectionId, Reason, Schema, SchemaClient, SchemaServer, Transport};
use lync_codec::ClientId;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::Hasher;
use std::time::Duration;

/// A server of the schema `S`, and its clients.
///
/// A call that names a client which the simulator does not hold panics.
pub struct Sim<S: Schema> {
    server: S::Server,
    clients: BTreeMap<ClientId, (S::Client, ConnectionId)>,
    network: Network,
    ticks: u64,
}

impl<S: Schema> Sim<S> {
    /// A server with no clients.
    pub fn new(seed: u64, config: Config) -> Self {
        let network = Network::simulated(seed, config.timeout);
        let mut server = S::Server::new(config);
        server.attach(network.server_end());
        Self { server, clients: BTreeMap::new(), network, ticks: 0 }
    }

    /// Adds a client that has passed the handshake, which takes no time. With [`Config::approval`] it is then
    /// waiting to be approved.
    ///
    /// # Panics
    /// If the server turns it away; [`try_connect`](Self::try_connect) tells why instead.
    pub fn connect(&mut self, link: Link) -> ClientId {
        self.try_connect(S::Client::new(), link).unwrap_or_else(|reason| panic!("the client was turned away: {reason}"))
    }

    /// As [`connect`](Self::connect), for a client of your own making: one with a token, or one that was connected
    /// before.
    pub fn try_connect(&mut self, mut client: S::Client, link: Link) -> Result<ClientId, Reason> {
        let end = self.network.dial(Link::default());
        let connection = end.connection();
        self.network.keep(connection);
        client.attach(end);
        client.receive();
        client.flush();
        self.receive_from(connection);
        let id = self.server.client_on(connection);
        if let Some(id) = id {
            self.server.welcome_now(id);
        }
        client.receive();
        let Some(id) = id.filter(|_| client.is_connected() || client.is_connecting()) else {
            self.network.release(connection);
            let Some(ClientEvent::Disconnected { reason }) = client.events().last() else { return Err(Reason::Quit) };
            return Err(reason);
        };
        self.network.set_link(connection, link);
        self.clients.insert(id, (client, connection));
        Ok(id)
    }

    /// A new connection to the server, for a client that the simulator does not run: one of another schema, one
    /// whose handshake should cross a bad link, or a test that sends bytes of its own.
    pub fn transport(&mut self, link: Link) -> impl Transport + use<S> {
        self.network.dial(link)
    }

    /// Changes a client's link, in both directions. What is on its way keeps its time of arrival.
    pub fn set_link(&mut self, id: ClientId, link: Link) {
        self.network.set_link(self.connection(id), link);
    }

    /// Ends a client's connection at once, on both sides, with [`Reason::Quit`]. Its copy can still be read.
    pub fn disconnect(&mut self, id: ClientId) {
        self.client(id).disconnect();
        self.server.disconnect(id, Reason::Quit);
    }

    /// Takes a client out of the simulator. If it is still connected, it stays connected until it is dropped.
    pub fn remove(&mut self, id: ClientId) -> S::Client {
        self.network.release(self.connection(id));
        self.clients.remove(&id).expect("it has a connection").0
    }

    /// The server.
    pub fn server(&mut self) -> &mut S::Server {
        &mut self.server
    }

    /// A client.
    pub fn client(&mut self, id: ClientId) -> &mut S::Client {
        self.both(id).1
    }

    /// The server and a client, to compare them.
    pub fn both(&mut self, id: ClientId) -> (&mut S::Server, &mut S::Client) {
        (&mut self.server, &mut self.clients.get_mut(&id).unwrap_or_else(|| unknown(id)).0)
    }

    /// The clients that the simulator holds, connected or not, oldest first.
    pub fn clients(&self) -> Vec<ClientId> {
        self.clients.keys().copied().collect()
    }

    /// The virtual time.
    pub fn now(&self) -> Duration {
        let hz = u64::from(self.server.config().tick_hz);
        Duration::from_secs(self.ticks / hz) + Duration::from_nanos(self.ticks % hz * 1_000_000_000 / hz)
    }

    /// One tick passes; the server takes in what has arrived, and flushes.
    pub fn step_server(&mut self) {
        self.step_server_with(|_| ());
    }

    /// One tick passes; the server takes in what has arrived, runs `game`, and flushes.
    pub fn step_server_with(&mut self, game: impl FnOnce(&mut S::Server)) {
        self.wait(1);
        self.server.receive();
        game(&mut self.server);
        self.server.flush();
    }

    /// Each client takes in what has arrived, and flushes.
    pub fn step_clients(&mut self) {
        self.step_clients_with(|_, _| ());
    }

    /// Each client takes in what has arrived, runs `game`, and flushes.
    pub fn step_clients_with(&mut self, mut game: impl FnMut(ClientId, &mut S::Client)) {
        for (&id, (client, _)) in &mut self.clients {
            client.receive();
            game(id, client);
            client.flush();
        }
    }

    /// Steps the server, then the clients.
    pub fn step(&mut self) {
        self.step_server();
        self.step_clients();
    }

    /// Steps this many times.
    pub fn run(&mut self, ticks: usize) {
        for _ in 0..ticks {
            self.step();
        }
    }

    /// The time of this many ticks passes, and nobody runs.
    pub fn wait(&mut self, ticks: u64) {
        self.ticks += ticks;
        self.network.set_time(self.now(), None);
    }

    /// All that the server has handed to this client's link, reliable or not, without the link's resends.
    pub fn bytes_sent(&self, id: ClientId) -> u64 {
        self.network.sent(self.connection(id)).bytes
    }

    /// A hash of those bytes, to show that two runs sent a client the very same. It differs between Rust releases.
    pub fn digest(&self, id: ClientId) -> u64 {
        self.network.sent(self.connection(id)).digest.finish()
    }

    fn connection(&self, id: ClientId) -> ConnectionId {
        self.clients.get(&id).unwrap_or_else(|| unknown(id)).1
    }

    /// The server takes in what has arrived on one connection.
    fn receive_from(&mut self, connection: ConnectionId) {
        self.network.receive_only(Some(connection));
        self.server.receive();
        self.network.receive_only(None);
    }
}

impl<S: Schema> fmt::Debug for Sim<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sim")
            .field("now", &self.now())
            .field("server", &*self.server)
            .field("clients", &self.clients())
            .finish_non_exhaustive()
    }
}

fn unknown(id: ClientId) -> ! {
    panic!("the simulator holds no client {id}")
}
