//! lightyear's side of the rollback cases: a server's app and a client's, joined by the driver's link.

mod game;

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Result, bail};
use bench_driver::rollback::{self, FRAME, Kick, Motion, Pair};
use bench_driver::{Job, Lane, Port, Scenario, Seat};
use bevy::prelude::*;
use bevy::state::app::StatesPlugin;
use bevy::time::{TimePlugin, TimeUpdateStrategy};
use lightyear::prelude::client::{ClientPlugins, RawClient};
use lightyear::prelude::server::{RawServer, ServerPlugins};
use lightyear::prelude::*;
use mock_instant::global::MockClock;

use game::{Body, Held, Index, Kicks, Moves};

/// A raw connection is named by an address, though no socket is opened.
const NAME: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 1);

fn main() -> Result<()> {
    Job::serve(|job| match job {
        Job::InMemory(scenario) => rollback::run::<Apps>(&scenario),
        _ => bail!("lightyear takes part only in the rollback cases"),
    })
}

/// An app, and the entity that is its end of the link.
struct End {
    app: App,
    link: Entity,
}

impl End {
    /// lightyear has its own acknowledgements, so all that it sends is datagrams.
    fn update(&mut self, port: &mut Port) {
        let mut link = self.app.world_mut().get_mut::<Link>(self.link).expect("nobody leaves");
        for packet in port.inbox.iter() {
            link.recv.push_raw(packet.bytes.into());
        }
        self.app.update();
        let mut link = self.app.world_mut().get_mut::<Link>(self.link).expect("nobody leaves");
        for bytes in link.send.drain() {
            port.outbox.push(Seat(0), Lane::Lossy(0), &bytes);
        }
    }
}

struct Apps {
    server: End,
    client: End,
}

impl Pair for Apps {
    fn new(scenario: &Scenario, bodies: &[Motion], _: Duration) -> Result<Self> {
        let mut app = new_app(ServerPlugins { tick_duration: FRAME }, scenario, game::server);
        let world = app.world_mut();
        let endpoint = world.spawn(RawServer).insert(Linked).id();
        let link =
            world.spawn((LinkOf { endpoint }, Link::default(), PeerAddr(NAME), ReplicationSender)).insert(Linked).id();
        game::spawn(world, bodies, link);
        let server = End { app, link };

        let mut app = new_app(ClientPlugins { tick_duration: FRAME }, scenario, game::client);
        app.insert_resource(PredictionManager::default());
        let link = app.world_mut().spawn((RawClient, LocalAddr(NAME), ReplicationReceiver)).insert(Linked).id();
        Ok(Self { server, client: End { app, link } })
    }

    fn advance(&mut self) {
        MockClock::advance(FRAME);
    }

    fn server_tick(&mut self, kicks: &[Kick], port: &mut Port) -> Result<()> {
        self.server.app.insert_resource(Kicks(kicks.to_vec()));
        self.server.update(port);
        Ok(())
    }

    fn client_frame(&mut self, buttons: u8, port: &mut Port) -> Result<u64> {
        self.client.app.world_mut().resource_mut::<Held>().0 = buttons;
        self.client.update(port);
        Ok(std::mem::take(&mut self.client.app.world_mut().resource_mut::<Moves>().0))
    }

    fn predicted(&mut self) -> Result<Vec<Motion>> {
        let world = self.client.app.world_mut();
        // Smoothing leaves what is drawn in the components, and this schedule puts the simulated values back.
        world.resource_mut::<Time<Virtual>>().advance_by(Duration::ZERO);
        world.run_schedule(bevy::app::RunFixedMainLoop);
        let mut query = world.query_filtered::<(&Index, &Body), With<Predicted>>();
        let bodies = query.iter(world).sort::<&Index>();
        Ok(bodies.map(|(_, body)| Motion { pos: body.pos.into(), vel: body.vel.into() }).collect())
    }
}

/// An app with only the plugins that its side needs, in which every update is one frame long.
fn new_app(side: impl PluginGroup, scenario: &Scenario, game: fn(&mut App)) -> App {
    let mut app = App::new();
    app.add_plugins((TaskPoolPlugin::default(), TimePlugin, StatesPlugin)).add_plugins(side);
    app.insert_resource(TimeUpdateStrategy::ManualDuration(FRAME));
    game::protocol(&mut app, scenario.smooth);
    game(&mut app);
    app.finish();
    app.cleanup();
    // The clock takes its first update for the start, and no time passes in it.
    app.update();
    app
}
