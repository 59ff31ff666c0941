//! A bad network with no sockets and no waiting, for testing games.
//!
//! [`Sim`] runs the same server and clients as production does, in virtual time. One seed gives one run.

mod conditioned;
mod link;
mod network;
mod sender;
mod time;
mod turns;

pub use conditioned::Conditioned;
pub use link::{Lane, Link};
pub use network::Cable;
pub(crate) use network::Network;
pub use turns::Turn;

use crate::{ClientEvent, Config, ConnectionId, Reason, Schema, SchemaClient, SchemaServer, Transport};
use lync_codec::ClientId;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;
use time::Schedule;

/// The frames that a client has in a second, unless a test says otherwise.
const FRAME_RATE: f64 = 60.0;
/// How much of a stall the server makes up for.
const CATCH_UP: Duration = Duration::from_millis(250);

/// A server of the schema `S`, and its clients.
///
/// A call that names a client which the simulator does not hold panics.
pub struct Sim<S: Schema> {
    server: S::Server,
    server_ticks: Schedule,
    clients: BTreeMap<ClientId, HeldClient<S>>,
    network: Network,
    /// The time is kept in two parts, so that whole ticks add up with no rounding.
    ticks: u64,
    advanced: Duration,
}

struct HeldClient<S: Schema> {
    client: S::Client,
    cable: Cable,
    frames: Schedule,
}

impl<S: Schema> HeldClient<S> {
    fn frame(&mut self, now: Duration, game: impl FnOnce(&mut S::Client)) {
        self.frames.ran(now);
        self.client.receive();
        game(&mut self.client);
        self.client.flush();
    }
}

impl<S: Schema> Sim<S> {
    /// A server with no clients.
    pub fn new(seed: u64, config: Config) -> Self {
        let network = Network::simulated(seed, config.timeout);
        let mut server = S::Server::new(config);
        server.attach(network.server_end());
        let server_ticks = Schedule::new(server.config().tick_hz.into(), CATCH_UP, Duration::ZERO);
        Self { server, server_ticks, clients: BTreeMap::new(), network, ticks: 0, advanced: Duration::ZERO }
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
        let (end, cable) = self.dial(Link::default());
        let connection = cable.id;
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
            let Some(ClientEvent::Disconnected { reason }) = client.events().last() else { return Err(Reason::Quit) };
            return Err(reason);
        };
        cable.set_links(link, link);
        cable.forget_handshake();
        let frames = Schedule::new(FRAME_RATE, Duration::ZERO, self.now());
        self.clients.insert(id, HeldClient { client, cable, frames });
        Ok(id)
    }

    /// A new connection to the server, for a client that the simulator does not run: one of another schema, one
    /// whose handshake should cross a bad link, or a test that sends bytes of its own.
    pub fn transport(&mut self, link: Link) -> impl Transport + use<S> {
        self.network.dial(link)
    }

    /// As [`transport`](Self::transport), with the cable by which to change or break the connection.
    pub fn dial(&mut self, link: Link) -> (impl Transport + use<S>, Cable) {
        let end = self.network.dial(link);
        let cable = end.cable();
        (end, cable)
    }

    /// A client's connection, to make its directions unequal, set its clock's rate or cut it.
    pub fn cable(&self, id: ClientId) -> &Cable {
        &self.clients.get(&id).unwrap_or_else(|| unknown(id)).cable
    }

    /// Changes a client's link, in both directions. What is on its way keeps its time of arrival.
    pub fn set_link(&mut self, id: ClientId, link: Link) {
        self.cable(id).set_links(link, link);
    }

    /// Ends a client's connection at once, on both sides, with [`Reason::Quit`]. Its copy can still be read.
    pub fn disconnect(&mut self, id: ClientId) {
        self.client(id).disconnect();
        self.server.disconnect(id, Reason::Quit);
    }

    /// Takes a client out of the simulator. If it is still connected, it stays connected until it is dropped.
    pub fn remove(&mut self, id: ClientId) -> S::Client {
        self.clients.remove(&id).unwrap_or_else(|| unknown(id)).client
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
        (&mut self.server, &mut self.clients.get_mut(&id).unwrap_or_else(|| unknown(id)).client)
    }

    /// The clients that the simulator holds, connected or not, oldest first.
    pub fn clients(&self) -> Vec<ClientId> {
        self.clients.keys().copied().collect()
    }

    /// The virtual time.
    pub fn now(&self) -> Duration {
        let hz = u64::from(self.server.config().tick_hz);
        self.advanced
            + Duration::from_secs(self.ticks / hz)
            + Duration::from_nanos(self.ticks % hz * 1_000_000_000 / hz)
    }

    /// One tick passes; the server takes in what has arrived, and flushes.
    pub fn step_server(&mut self) {
        self.step_server_with(|_| ());
    }

    /// One tick passes; the server takes in what has arrived, runs `game`, and flushes.
    pub fn step_server_with(&mut self, game: impl FnOnce(&mut S::Server)) {
        self.wait(1);
        self.server_ticks.ran(self.now());
        self.run_server(game);
    }

    /// One client takes in what has arrived, runs `game`, and flushes. No time passes.
    pub fn step_client_with(&mut self, id: ClientId, game: impl FnOnce(&mut S::Client)) {
        let now = self.now();
        self.held_mut(id).frame(now, game);
    }

    /// Each client takes in what has arrived, and flushes.
    pub fn step_clients(&mut self) {
        self.step_clients_with(|_, _| ());
    }

    /// Each client takes in what has arrived, runs `game`, and flushes.
    pub fn step_clients_with(&mut self, mut game: impl FnMut(ClientId, &mut S::Client)) {
        let now = self.now();
        for (&id, held) in &mut self.clients {
            held.frame(now, |client| game(id, client));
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

    /// This much time passes, and nobody runs.
    pub fn advance(&mut self, time: Duration) {
        self.advanced += time;
        self.network.set_time(self.now(), None);
    }

    /// All that the server has handed to this client's link, reliable or not, without the link's resends.
    pub fn bytes_sent(&self, id: ClientId) -> u64 {
        self.cable(id).bytes_sent()
    }

    /// A hash of those bytes, to show that two runs sent a client the very same. It differs between Rust releases.
    pub fn digest(&self, id: ClientId) -> u64 {
        self.cable(id).digest()
    }

    fn held_mut(&mut self, id: ClientId) -> &mut HeldClient<S> {
        self.clients.get_mut(&id).unwrap_or_else(|| unknown(id))
    }

    fn run_server(&mut self, game: impl FnOnce(&mut S::Server)) {
        self.server.receive();
        game(&mut self.server);
        self.server.flush();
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
