//! Lync's side of the benchmark through its Bevy plugin, for the workloads where every client sees every fighter.

#[path = "../../../lync/src/transport.rs"]
mod transport;

use std::hint::black_box;

use anyhow::{Result, anyhow, bail, ensure};
use bench_driver::{Client, Job, Op, Port, Record, Replica, Scenario, Seat, Server, Shape, Sight, TICK_HZ};
use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_time::{TimePlugin, TimeUpdateStrategy};
use lync::{Config, Set, replicate, schema};
use lync_bevy::prelude::*;

use transport::{Loan, MemoryTransport};

#[replicate]
#[derive(Component, Clone, Debug, PartialEq)]
pub struct Fighter {
    #[lync(len(1..=20))]
    pub name: String,
    #[lync(int(0..=3))]
    pub team: u8,
    #[lync(int(0..=100))]
    pub hp: u8,
    #[lync(quant(-512.0..=512.0, step = 0.1), newest, linear)]
    pub pos: [f32; 3],
    #[lync(len(0..=16))]
    pub title: Option<String>,
}

#[schema]
pub struct Arena {
    pub fighters: Set<Fighter>,
}

fn main() -> Result<()> {
    Job::serve(|job| match job {
        Job::InMemory(scenario) => bench_driver::in_memory::run::<BevyServer>(&scenario),
        _ => bail!("the plugin is measured in memory alone"),
    })
}

/// An app that has run its first frame, which builds the schedules. Each later one is a tick.
fn app(side: impl Plugin, systems: impl FnOnce(&mut App)) -> App {
    let mut app = App::new();
    app.add_plugins((TaskPoolPlugin::default(), TimePlugin, side));
    app.insert_resource(TimeUpdateStrategy::FixedTimesteps(1));
    systems(&mut app);
    app.finish();
    app.update();
    app
}

struct BevyServer {
    app: App,
    loan: Loan,
    /// By the script's id.
    entities: Vec<Entity>,
}

impl BevyServer {
    fn apply(&mut self, op: &Op) -> Option<()> {
        let world = self.app.world_mut();
        match *op {
            Op::Add(_, ref record, ..) => {
                let Record::Fighter(fighter) = &**record else { return None };
                let bench_driver::Fighter { name, team, hp, pos, title } = fighter.clone();
                self.entities.push(world.spawn(Fighter { name, team, hp, pos, title }).id());
            }
            Op::Remove(id) => world.entity_mut(self.entities[id.index()]).despawn(),
            Op::Move(id, pos) => world.get_mut::<Fighter>(self.entities[id.index()])?.pos = pos,
            Op::Hp(id, hp) => world.get_mut::<Fighter>(self.entities[id.index()])?.hp = hp,
            _ => return None,
        }
        Some(())
    }
}

impl Server for BevyServer {
    type Client = BevyClient;

    fn new(scenario: &Scenario) -> Result<Self> {
        let open = scenario.shape() == Shape::Fighter && scenario.sight() == Sight::All;
        ensure!(open, "the plugin is measured on fighters that everyone sees");
        let usual = Config::default();
        let config = Config {
            tick_hz: TICK_HZ,
            budget: scenario.budget.unwrap_or(usual.budget),
            max_clients: usual.max_clients.max(scenario.clients as usize),
            ..usual
        };
        config.check()?;
        let mut app = app(ServerPlugin::<Arena>::new(config).mirror(|server| &mut server.fighters), |_| ());
        let transport = MemoryTransport::new(scenario, None);
        let loan = transport.loan.clone();
        app.world_mut().non_send_mut::<ArenaServer>().attach(transport);
        Ok(Self { app, loan, entities: Vec::new() })
    }

    fn joined(&mut self) -> usize {
        self.app.world().non_send::<ArenaServer>().client_count()
    }

    fn tick(&mut self, ops: &[Op], port: &mut Port) -> Result<()> {
        for op in ops {
            self.apply(op).ok_or_else(|| anyhow!("cannot apply {op:?}"))?;
        }
        self.loan.during(port, || self.app.update());
        Ok(())
    }
}

struct BevyClient {
    app: App,
    loan: Loan,
}

/// Changes read since the last tick.
#[derive(Resource, Default)]
struct Reads(u64);

fn read(changed: Query<&Fighter, Changed<Fighter>>, mut gone: RemovedComponents<Remote>, mut reads: ResMut<Reads>) {
    for fighter in changed {
        black_box((fighter.pos, fighter.hp));
        reads.0 += 1;
    }
    reads.0 += gone.read().count() as u64;
}

impl Client for BevyClient {
    fn new(scenario: &Scenario, seat: Seat) -> Result<Self> {
        let side = ClientPlugin::<Arena>::new().mirror(|client| &mut client.fighters);
        let mut app = app(side, |app| _ = app.init_resource::<Reads>().add_systems(Update, read));
        let transport = MemoryTransport::new(scenario, Some(seat));
        let loan = transport.loan.clone();
        app.world_mut().non_send_mut::<ArenaClient>().attach(transport);
        Ok(Self { app, loan })
    }

    fn tick(&mut self, port: &mut Port) -> Result<u64> {
        self.loan.during(port, || self.app.update());
        if let Some(reason) = self.app.world().non_send::<ArenaClient>().ended_by() {
            bail!("a client lost the server: {reason}");
        }
        Ok(std::mem::take(&mut self.app.world_mut().resource_mut::<Reads>().0))
    }
}

/// What is checked is the entities, and not the client's sets.
impl Replica for BevyClient {
    fn held(&mut self) -> usize {
        let world = self.app.world_mut();
        world.query::<&Remote>().iter(world).len()
    }

    fn copy(&mut self) -> Result<Vec<Record>> {
        let world = self.app.world_mut();
        let record = |Fighter { name, team, hp, pos, title }| bench_driver::Fighter { name, team, hp, pos, title };
        Ok(world.query::<&Fighter>().iter(world).cloned().map(record).map(Record::Fighter).collect())
    }
}
