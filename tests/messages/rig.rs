//! A server and its clients, on either network, behind the same calls.

use crate::game::{Game, GameClient, GameServer};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use std::time::{Duration, Instant};

pub const BAD: Link = Link {
    latency: Duration::from_millis(40),
    jitter: Duration::from_millis(120),
    loss: 0.25,
    burst: 1.0,
    duplicate: 0.1,
    bandwidth: None,
    buffer: Duration::from_secs(1),
    mtu: 1200,
};

/// The smallest budget, so that state is easily made to wait.
pub fn config() -> Config {
    Config { budget: 1024, ..Config::default() }
}

/// A simulator with one client that is synced, on a perfect link.
pub fn pair(config: Config) -> (Sim<Game>, ClientId) {
    let mut sim = Sim::new(1, config);
    let client = sim.connect(Link::default());
    sim.run(2);
    (sim, client)
}

/// Why the server says that clients have left, since its events were last read.
pub fn departures(server: &mut GameServer) -> Vec<(ClientId, String)> {
    let departure = |event| match event {
        ServerEvent::Left { client, reason, .. } => Some((client, reason.to_string())),
        _ => None,
    };
    server.events().filter_map(departure).collect()
}

pub fn farewell(client: &mut GameClient) -> Option<Reason> {
    client.events().find_map(|event| if let ClientEvent::Disconnected { reason } = event { Some(reason) } else { None })
}

pub enum Rig {
    Simulated(Box<Sim<Game>>),
    /// Each client reaches the server through a relay that loses 5% of the packets.
    #[cfg(feature = "net")]
    Sockets {
        server: Box<GameServer>,
        listener: lync::net::Listener,
        clients: Vec<(Option<ClientId>, GameClient, crate::relay::Relay)>,
    },
}

impl Rig {
    pub fn simulated(seed: u64) -> Self {
        Self::Simulated(Box::new(Sim::new(seed, config())))
    }

    #[cfg(feature = "net")]
    pub fn on_sockets() -> Self {
        let mut server = Box::new(GameServer::new(config()));
        Self::Sockets { listener: server.listen("127.0.0.1:0").unwrap(), server, clients: Vec::new() }
    }

    pub fn connect(&mut self) -> ClientId {
        match self {
            Self::Simulated(sim) => sim.connect(BAD),
            #[cfg(feature = "net")]
            Self::Sockets { listener, clients, .. } => {
                let (mut client, relay, at) = (GameClient::new(), crate::relay::Relay::to(listener), clients.len());
                client.connect(&relay.ticket).unwrap();
                clients.push((None, client, relay));
                self.until(|rig| {
                    let Self::Sockets { clients, .. } = rig else { unreachable!() };
                    let (id, client, relay) = &mut clients[at];
                    *id = client.id();
                    id.inspect(|_| relay.path().loss = 0.05)
                })
            }
        }
    }

    pub fn server(&mut self) -> &mut GameServer {
        match self {
            Self::Simulated(sim) => sim.server(),
            #[cfg(feature = "net")]
            Self::Sockets { server, .. } => server,
        }
    }

    pub fn client(&mut self, id: ClientId) -> &mut GameClient {
        match self {
            Self::Simulated(sim) => sim.client(id),
            #[cfg(feature = "net")]
            Self::Sockets { clients, .. } => &mut clients.iter_mut().find(|client| client.0 == Some(id)).unwrap().1,
        }
    }

    pub fn step(&mut self) {
        match self {
            Self::Simulated(sim) => sim.step(),
            #[cfg(feature = "net")]
            Self::Sockets { server, clients, .. } => {
                server.receive();
                server.flush();
                std::thread::sleep(Duration::from_millis(3));
                for (_, client, _) in clients {
                    client.receive();
                    client.flush();
                }
            }
        }
    }

    pub fn run(&mut self, ticks: usize) {
        (0..ticks).for_each(|_| self.step());
    }

    /// Steps until `found` finds something. The limit is only there to end a test that has failed.
    #[track_caller]
    pub fn until<T>(&mut self, mut found: impl FnMut(&mut Self) -> Option<T>) -> T {
        let started = Instant::now();
        loop {
            self.step();
            if let Some(found) = found(self) {
                return found;
            }
            assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting");
        }
    }

    /// Steps until `take` has given `count` items or more, and returns them all.
    #[track_caller]
    pub fn collect<T>(&mut self, count: usize, mut take: impl FnMut(&mut Self) -> Vec<T>) -> Vec<T> {
        let mut all = Vec::new();
        self.until(|rig| {
            all.extend(take(rig));
            (all.len() >= count).then_some(())
        });
        all
    }
}
