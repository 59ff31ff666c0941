//! What carries a game's connections: the simulator's model of a transport, or the real QUIC driver on the same links.

use lync::net::sim::{PathId, QuicNetwork};
use lync::sim::{Cable, Link, Sim};
use lync::{Config, Schema};
use std::time::Duration;

/// The server, the time, and the way to the server.
pub struct Network<S: Schema> {
    pub sim: Sim<S>,
    quic: Option<QuicNetwork>,
}

/// One connection's hold on the network.
pub enum Route {
    Model(Cable),
    Quic(PathId),
}

impl<S: Schema> Network<S> {
    pub fn new(seed: u64, config: Config, is_over_quic: bool) -> Self {
        let mut sim = Sim::<S>::new(seed, config.clone());
        let mut quic = is_over_quic.then(|| QuicNetwork::new(seed));
        if let Some(quic) = &mut quic {
            sim.server().attach(quic.listen(&config));
        }
        Self { sim, quic }
    }

    pub fn server(&mut self) -> &mut S::Server {
        self.sim.server()
    }

    pub fn advance(&mut self, time: Duration) {
        self.sim.advance(time);
        if let Some(quic) = &mut self.quic {
            quic.advance(time);
        }
    }

    pub fn dial(&mut self, client: &mut S::Client, [down, up]: [Link; 2], clock_rate: f64) -> Route {
        if let Some(quic) = &mut self.quic {
            let (transport, path) = quic.dial(down, up);
            client.attach(transport);
            return Route::Quic(path);
        }
        let (transport, cable) = self.sim.dial(down);
        cable.set_links(down, up);
        cable.set_clock_rate(clock_rate);
        client.attach(transport);
        Route::Model(cable)
    }

    pub fn set_links(&mut self, route: &Route, [down, up]: [Link; 2]) {
        match route {
            Route::Model(cable) => cable.set_links(down, up),
            Route::Quic(path) => self.quic.as_mut().expect("it made the path").set_links(*path, down, up),
        }
    }

    /// How long a packet would wait at the bottleneck from the server, and to it.
    pub fn queues(&self, route: &Route) -> [Duration; 2] {
        match route {
            Route::Model(cable) => cable.queues(),
            Route::Quic(path) => self.quic.as_ref().expect("it made the path").traffic(*path).map(|way| way.queue),
        }
    }
}
