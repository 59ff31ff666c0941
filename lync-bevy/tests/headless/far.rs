//! A server's app and a client's, in virtual time and with a round trip of 150 ms between them.

use crate::*;
use lync::sim::{Conditioned, Link};
use lync::{ConnectionId, Incoming, SendCapacity, Stopwatch, Transport};
use std::marker::PhantomData;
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

pub fn config() -> Config {
    Config { tick_hz: 60, ..Config::default() }
}

pub struct Far<S> {
    pub server: App,
    pub client: App,
    watch: Watch,
    schema: PhantomData<S>,
}

impl<S: Schema> Far<S> {
    /// Connects the apps, and lets their clocks settle.
    pub fn new(server: App, client: App, loss: f64) -> Self {
        let mut far = Self { server, client, watch: Watch::default(), schema: PhantomData };
        let (watch, link) = (far.watch.clone(), Link { latency: Duration::from_millis(75), loss, ..Link::default() });
        far.sets().attach(watch);
        let transport = Conditioned::new(far.sets().local_transport(), link);
        far.views().attach(transport);
        far.run(180);
        assert!(far.views().is_synced());
        far
    }

    pub fn run(&mut self, frames: usize) {
        for _ in 0..frames {
            *self.watch.0.lock().unwrap() += config().tick_period();
            self.server.update();
            self.client.update();
        }
    }

    pub fn sets(&mut self) -> &mut S::Server {
        self.server.world_mut().non_send_mut::<S::Server>().into_inner()
    }

    pub fn views(&mut self) -> &mut S::Client {
        self.client.world_mut().non_send_mut::<S::Client>().into_inner()
    }
}

/// Each entity that has the component, with its id and a copy of that, by rising id.
pub fn entities<T: Component + Clone>(app: &mut App) -> Vec<(i64, Entity, T)> {
    let world = app.world_mut();
    let mut query = world.query::<(&NetId, Entity, &T)>();
    let mut all = Vec::from_iter(query.iter(world).map(|(id, entity, held)| (id.get(), entity, held.clone())));
    all.sort_by_key(|&(id, ..)| id);
    all
}
