//! A server and a client in virtual time, with frames that are not ticks and clocks that need not agree.

use lync::motion::FixedStep;
use lync::prelude::*;
use lync::sim::{Conditioned, Link};
use lync::{ConnectionId, Incoming, SendCapacity, Stopwatch, Transport};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// A transport with no connections, which only tells the time.
#[derive(Clone, Default)]
struct Watch(Arc<Mutex<Duration>>);

impl Transport for Watch {
    fn receive(&mut self, _: &mut dyn FnMut(ConnectionId, Incoming<'_>)) {}
    fn now(&self) -> Option<Duration> {
        Some(*self.0.lock().unwrap())
    }
    fn stopwatch(&self) -> Option<Stopwatch> {
        let (watch, started) = (self.clone(), self.now()?);
        Some(Box::new(move || *watch.0.lock().unwrap() - started))
    }
    fn send_capacity(&mut self, _: ConnectionId) -> SendCapacity {
        SendCapacity { bytes: 0, datagram: 0 }
    }
    fn round_trip(&self, _: ConnectionId) -> Duration {
        Duration::ZERO
    }
    fn send_stream(&mut self, _: ConnectionId, _: &[u8]) {}
    fn send_datagram(&mut self, _: ConnectionId, _: &[u8]) {}
    fn close(&mut self, _: ConnectionId) {}
    fn flush(&mut self) {}
}

pub struct Rig<S: Schema> {
    pub server: S::Server,
    pub client: S::Client,
    /// How fast the server's loop runs, beside the client's clock.
    pub pace: f64,
    frame: Duration,
    watch: Watch,
    server_time: Duration,
    ticks: FixedStep,
}

impl<S: Schema> Rig<S> {
    /// A connected pair. On the default link the client is the host's own.
    pub fn new(tick_hz: u32, frame_hz: u32, link: Link) -> Self {
        let (mut server, mut client) = (S::Server::new(Config { tick_hz, ..Config::default() }), S::Client::new());
        let (watch, frame) = (Watch::default(), Duration::from_secs(1) / frame_hz);
        server.attach(watch.clone());
        client.attach(Conditioned::new(server.local_transport(), link));
        let ticks = FixedStep::new(tick_hz);
        let mut rig = Self { server, client, pace: 1.0, frame, watch, server_time: Duration::ZERO, ticks };
        while !rig.client.is_synced() {
            rig.frame(|_| (), |_| ());
        }
        rig
    }

    pub fn frame(&mut self, mut tick: impl FnMut(&mut S::Server), frame: impl FnOnce(&mut S::Client)) {
        *self.watch.0.lock().unwrap() += self.frame;
        self.server_time += self.frame.mul_f64(self.pace);
        for _ in self.ticks.due(self.server_time) {
            self.server.receive();
            tick(&mut self.server);
            self.server.flush();
        }
        self.client.receive();
        frame(&mut self.client);
        self.client.flush();
    }

    pub fn idle(&mut self, frames: usize) {
        (0..frames).for_each(|_| self.frame(|_| (), |_| ()));
    }
}
