//! naia's client.

use std::hint::black_box;
use std::time::Duration;

use anyhow::{Context, Result};
use bench_driver::{Port, Record, Replica, Scenario, Seat};
use naia_client::{Client, ClientConfig, DespawnEntityEvent, JitterBufferType, SpawnEntityEvent, UpdateComponentEvent};
use naia_shared::Instant;

use crate::protocol::{Body, Fighter, Stats, connection, protocol};
use crate::socket::Socket;
use crate::world::{Entity, World};

/// One of naia's acks covers this many packets; whatever is older counts as lost and is sent again.
const ACK_WINDOW: usize = 32;

pub struct NaiaClient {
    client: Client<Entity>,
    world: World,
    socket: Socket,
    logged_in: bool,
}

impl bench_driver::Client for NaiaClient {
    fn new(scenario: &Scenario, seat: Seat) -> Result<Self> {
        // A short handshake keeps idle ticks out of the join, and no jitter buffer keeps it level with the others.
        let config = ClientConfig {
            connection: connection(),
            send_handshake_interval: Duration::from_millis(1),
            handshake_pings: 2,
            jitter_buffer: JitterBufferType::Bypass,
            ..ClientConfig::default()
        };
        let mut client = Client::new(config, protocol(scenario));
        let socket = Socket::new(seat);
        client.connect(socket.clone());
        Ok(Self { client, world: World::default(), socket, logged_in: false })
    }

    fn tick(&mut self, port: &mut Port) -> Result<u64> {
        let now = Instant::now();
        self.socket.swap(port);
        if !std::mem::replace(&mut self.logged_in, true) {
            self.socket.request_login();
        }
        // Each call first acks what the one before it took in.
        while self.socket.release(ACK_WINDOW) {
            self.client.receive_all_packets();
        }
        self.client.receive_all_packets();
        self.client.take_tick_events(&now);
        self.client.process_all_packets(&mut self.world, &now);
        let reads = self.read_changes();
        self.client.send_all_packets(&mut self.world);
        self.socket.swap(port);
        Ok(reads as u64)
    }
}

impl NaiaClient {
    fn read_changes(&mut self) -> usize {
        let mut events = self.client.take_world_events();
        let (fighters, bodies) =
            (events.read::<UpdateComponentEvent<Fighter>>(), events.read::<UpdateComponentEvent<Body>>());
        let updated = fighters.chain(bodies).chain(events.read::<UpdateComponentEvent<Stats>>());
        let mut reads = events.read::<DespawnEntityEvent>().count();
        for entity in updated.map(|(_, entity)| entity).chain(events.read::<SpawnEntityEvent>()) {
            match self.world.get::<Fighter>(entity) {
                Some(fighter) => _ = black_box((Clone::clone(&*fighter.pos), *fighter.hp)),
                None => _ = black_box(self.world.get::<Body>(entity).map(|body| (*body.place, *body.rot))),
            }
            reads += 1;
        }
        reads
    }

    fn record(&self, entity: Entity) -> Option<Record> {
        let Some(fighter) = self.world.get::<Fighter>(entity) else {
            return Some(Record::Body(self.world.get::<Body>(entity)?.unpack()));
        };
        Some(match self.world.get::<Stats>(entity) {
            Some(stats) => Record::Wide(fighter.unpack(), stats.unpack()),
            None => Record::Fighter(fighter.unpack()),
        })
    }
}

impl Replica for NaiaClient {
    fn held(&mut self) -> usize {
        self.world.live().count()
    }

    fn copy(&mut self) -> Result<Vec<Record>> {
        self.world.live().map(|entity| self.record(entity).context("an entity has no component")).collect()
    }
}
