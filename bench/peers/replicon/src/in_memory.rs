//! A replicon backend on the driver's link.

use anyhow::Result;
use bench_driver::{Client, Lane, Op, Port, Record, Replica, Scenario, Seat, Server, TICK};
use bevy::ecs::entity::EntityHashMap;
use bevy::prelude::*;
use bevy::time::TimeUpdateStrategy;
use bevy_replicon::prelude::*;

use crate::components::View;
use crate::game::{GameClient, GameServer};

/// The packet size that replicon's renet backend declares.
const MAX_SIZE: usize = 1200;

pub struct MemoryServer {
    game: GameServer,
    scenario: Scenario,
    seats: EntityHashMap<Seat>,
    lanes: Vec<Lane>,
}

impl Server for MemoryServer {
    type Client = MemoryClient;

    fn new(scenario: &Scenario) -> Result<Self> {
        let mut game = GameServer::new(scenario, |app| start(app, ServerState::Running));
        game.app.update();
        let lanes = lanes(game.app.world().resource::<RepliconChannels>().server_channels());
        Ok(Self { game, scenario: scenario.clone(), seats: EntityHashMap::default(), lanes })
    }

    fn joined(&mut self) -> usize {
        self.game.joined()
    }

    fn tick(&mut self, ops: &[Op], port: &mut Port) -> Result<()> {
        let world = self.game.app.world_mut();
        for packet in port.inbox.iter() {
            let client = *self.game.clients[packet.seat.index()].get_or_insert_with(|| {
                let view = View(self.scenario.view(packet.seat));
                let client = world.spawn((ConnectedClient { max_size: MAX_SIZE }, view)).id();
                self.seats.insert(client, packet.seat);
                client
            });
            world.resource_mut::<ServerMessages>().insert_received(client, channel(packet.lane), packet.bytes.to_vec());
        }
        self.game.tick(ops)?;
        for (client, channel, bytes) in self.game.app.world_mut().resource_mut::<ServerMessages>().drain_sent() {
            port.outbox.push(self.seats[&client], self.lanes[channel], &bytes);
        }
        Ok(())
    }
}

pub struct MemoryClient {
    game: GameClient,
    seat: Seat,
    lanes: Vec<Lane>,
}

impl Client for MemoryClient {
    fn new(scenario: &Scenario, seat: Seat) -> Result<Self> {
        let mut game = GameClient::new(scenario, |app| start(app, ClientState::Connected));
        // The first frame builds the schedules, which is not a cost of joining.
        game.tick();
        let lanes = lanes(game.app.world().resource::<RepliconChannels>().client_channels());
        Ok(Self { game, seat, lanes })
    }

    fn tick(&mut self, port: &mut Port) -> Result<u64> {
        let mut messages = self.game.app.world_mut().resource_mut::<ClientMessages>();
        for packet in port.inbox.iter() {
            messages.insert_received(channel(packet.lane), packet.bytes.to_vec());
        }
        let reads = self.game.tick();
        for (channel, bytes) in self.game.app.world_mut().resource_mut::<ClientMessages>().drain_sent() {
            port.outbox.push(self.seat, self.lanes[channel], &bytes);
        }
        Ok(reads)
    }
}

impl Replica for MemoryClient {
    fn held(&mut self) -> usize {
        self.game.held()
    }

    fn copy(&mut self) -> Result<Vec<Record>> {
        self.game.copy()
    }
}

fn start<S: bevy::state::state::FreelyMutableState>(app: &mut App, state: S) {
    app.insert_resource(TimeUpdateStrategy::ManualDuration(TICK));
    app.world_mut().resource_mut::<NextState<S>>().set(state);
}

fn lanes(channels: &[Channel]) -> Vec<Lane> {
    let lane = |(number, channel): (u8, &Channel)| match channel {
        Channel::Unreliable => Lane::Lossy(number),
        Channel::Unordered | Channel::Ordered => Lane::Reliable(number),
    };
    (0..).zip(channels).map(lane).collect()
}

fn channel(lane: Lane) -> usize {
    let (Lane::Lossy(number) | Lane::Reliable(number)) = lane;
    number.into()
}
