//! A server's app and its clients' apps, with no window, joined inside the process.

mod entities;
#[cfg(feature = "game")]
mod far;
#[cfg(feature = "game")]
mod matches;
mod math;
mod model;
#[cfg(feature = "game")]
mod motion;
#[cfg(feature = "game")]
mod options;
#[cfg(feature = "game")]
mod riders;
mod schedule;
mod sight;
#[cfg(feature = "game")]
mod worlds;

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_time::{TimePlugin, TimeUpdateStrategy};
use lync::prelude::*;
use lync_bevy::prelude::*;

#[replicate]
#[derive(Component, Clone, Debug, PartialEq)]
struct Ship {
    #[lync(int(0..=100))]
    hull: u8,
    #[lync(newest)]
    x: i16,
}

#[replicate(key = id)]
#[derive(Component, Clone, Debug, PartialEq)]
struct Cargo {
    tons: u8,
}

#[replicate]
#[derive(Component, Clone, Debug, PartialEq)]
struct Buoy {
    #[lync(int(0..=100))]
    code: u8,
}

#[derive(Component, Clone, PartialEq, Eq, Hash)]
struct Bay(u8);

#[replicate]
#[derive(Component, Clone, Debug, PartialEq)]
struct Rock {
    size: u8,
}

#[schema]
struct Sea {
    ships: Set<Ship>,
    cargo: Set<Cargo>,
    buoys: Routed<Buoy, Bay>,
    rocks: Set<Rock>,
}

fn ship(hull: u8) -> Ship {
    Ship { hull, x: 0 }
}

fn server_plugin() -> ServerPlugin<Sea> {
    ServerPlugin::<Sea>::default()
        .mirror(|server| &mut server.ships)
        .mirror(|server| &mut server.cargo)
        .mirror_routed(|server| &mut server.buoys)
}

fn client_plugin() -> ClientPlugin<Sea> {
    ClientPlugin::<Sea>::new()
        .mirror(|client| &mut client.ships)
        .mirror(|client| &mut client.cargo)
        .mirror(|client| &mut client.buoys)
        .spawn(|client| &mut client.rocks)
}

/// An app in which each further frame is one fixed step.
fn app<M>(plugins: impl bevy_app::Plugins<M>) -> App {
    let mut app = App::new();
    app.add_plugins((TimePlugin, plugins)).insert_resource(TimeUpdateStrategy::FixedTimesteps(1));
    app.update();
    app
}

fn all<T: Component + Clone>(app: &mut App) -> Vec<T> {
    let world = app.world_mut();
    world.query_filtered::<&T, With<Remote>>().iter(world).cloned().collect()
}

fn messages<M: Message>(app: &mut App) -> Vec<M> {
    app.world_mut().resource_mut::<Messages<M>>().drain().collect()
}

struct Pair {
    server: App,
    client: App,
}

impl Pair {
    fn new() -> Self {
        let mut pair = Self { server: app(server_plugin()), client: app(client_plugin()) };
        pair.connect();
        pair
    }

    fn connect(&mut self) {
        let transport = self.sets().local_transport();
        self.views().attach(transport);
        (0..5).for_each(|_| self.step());
        assert!(self.views().is_synced());
    }

    fn step(&mut self) {
        self.server.update();
        self.client.update();
    }

    fn sets(&mut self) -> &mut SeaServer {
        self.server.world_mut().non_send_mut::<SeaServer>().into_inner()
    }

    fn views(&mut self) -> &mut SeaClient {
        self.client.world_mut().non_send_mut::<SeaClient>().into_inner()
    }

    /// Spawns on the server, and steps.
    fn spawn(&mut self, bundle: impl Bundle) -> Entity {
        let entity = self.server.world_mut().spawn(bundle).id();
        self.step();
        entity
    }

    fn edit(&mut self, entity: Entity) -> EntityWorldMut<'_> {
        self.server.world_mut().entity_mut(entity)
    }

    fn id(&self, entity: Entity) -> i64 {
        self.server.world().get::<NetId>(entity).unwrap().get()
    }

    /// The client's entity for one of the server's.
    fn copy(&self, entity: Entity) -> Option<Entity> {
        self.client.world().resource::<ClientIds>().entity(self.id(entity))
    }

    fn seen<T: Component>(&self, entity: Entity) -> Option<&T> {
        self.client.world().get(self.copy(entity)?)
    }

    fn remotes(&mut self) -> usize {
        all::<Remote>(&mut self.client).len()
    }
}
