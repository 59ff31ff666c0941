//! An inspected server on a real socket, whose transport keeps a count of its own.

#[path = "../behaviour/tap.rs"]
mod tap;

use crate::game::{SpaceClient, SpaceServer, ship};
use lync::Incoming;
use lync::inspect::Inspector;
use lync::net::{ListenOptions, QuicTransport};
use lync::prelude::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tap::{Direction, Tap};

/// A ship's name that would run, load and reorder things, were it taken for markup.
pub const HOSTILE: &str = "<img src=x onerror=window.hacked=1></td><script>";

pub struct Rig {
    pub server: SpaceServer,
    pub clients: Vec<SpaceClient>,
    pub inspector: Inspector,
    counts: Arc<[AtomicU64; 2]>,
}

impl Rig {
    /// Two clients, who hold ship 1 and may not see ship 2.
    pub fn new() -> Self {
        let (config, counts) = (Config { timeout: Duration::from_secs(300), ..Config::default() }, Arc::default());
        let (transport, listener) = QuicTransport::listen("127.0.0.1:0", &config, ListenOptions::default()).unwrap();
        let mut server = SpaceServer::new(config);
        let tally: Arc<[AtomicU64; 2]> = Arc::clone(&counts);
        server.attach(Tap(transport, move |direction, incoming: &Incoming| {
            if let Incoming::Stream(bytes) | Incoming::Datagram(bytes) = incoming {
                tally[usize::from(direction == Direction::Received)].fetch_add(bytes.len() as u64, Relaxed);
            }
        }));
        let inspector = lync::inspect::serve(&mut server).unwrap();
        server.ships.audience(0, To::All);
        server.ships.add(1, ship(0, HOSTILE)).unwrap();
        server.ships.add(2, ship(9, "Secret")).unwrap();
        let mut clients = vec![SpaceClient::new(), SpaceClient::new()];
        clients.iter_mut().for_each(|client| client.connect(listener.ticket()).unwrap());
        let mut rig = Self { server, clients, inspector, counts };
        rig.until(|rig| rig.clients.iter().all(|client| client.ships.len() == 1));
        rig
    }

    /// The bytes that the transport has taken, and those that it has handed over.
    pub fn carried(&self) -> [u64; 2] {
        [self.counts[0].load(Relaxed), self.counts[1].load(Relaxed)]
    }

    pub fn until(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        let started = Instant::now();
        while !done(self) {
            assert!(started.elapsed() < Duration::from_secs(90), "the condition never came to hold");
            self.server.receive();
            self.server.flush();
            for client in &mut self.clients {
                client.receive();
                client.flush();
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Runs the game while another thread does something that needs its answers.
    pub fn during<T: Send>(&mut self, work: impl FnOnce() -> T + Send) -> T {
        std::thread::scope(|scope| {
            let worker = scope.spawn(work);
            self.until(|_| worker.is_finished());
            worker.join().unwrap()
        })
    }

    /// Moves ship 1 for a while, with some talk both ways.
    pub fn play(&mut self) {
        for step in 1..=20 {
            self.server.ships.update(1, |ship| ship.position([step as f32, 0.0]).hull(step)).unwrap();
            self.server.pings.send(To::All, &1).unwrap();
            self.clients[0].orders.send(&1).unwrap();
            self.until(|rig| rig.clients.iter().all(|client| client.ships.get(1).unwrap().hull == step));
        }
    }
}
