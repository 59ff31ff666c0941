//! The schema and the helpers that the tests of sets share.

use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{Pipe, Record, View};
use std::time::Duration;

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Unit {
    #[lync(key)]
    pub team: u8,
    #[lync(int(0..=100))]
    pub hp: u8,
    #[lync(len(0..=60_000))]
    pub note: String,
    #[lync(quant(-4096.0..=4096.0, step = 0.5), newest)]
    pub pos: [f32; 2],
}

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dot {
    pub level: u32,
    #[lync(quant(-4096.0..=4096.0, step = 0.5), newest(hz = 20))]
    pub x: f32,
    #[lync(len(0..=8), newest)]
    pub emote: Option<String>,
}

#[replicate(key = id)]
#[derive(Clone, Debug, PartialEq)]
pub struct Scout {
    pub level: u8,
}

#[schema]
pub struct World {
    pub units: Set<Unit>,
    pub dots: Set<Dot>,
    pub scouts: Set<Scout>,
    pub cells: Routed<Dot, (i8, i8)>,
    pub round: Value<Dot>,
    pub pipe: Pipe,
}

pub fn unit(team: u8) -> Unit {
    Unit { team, hp: 100, note: String::new(), pos: [0.0; 2] }
}

pub fn dot(level: u32) -> Dot {
    Dot { level, ..Dot::default() }
}

pub fn tight() -> Config {
    Config { budget: 1024, ..Config::default() }
}

pub fn bad_link() -> Link {
    let (latency, jitter) = (Duration::from_millis(50), Duration::from_millis(60));
    Link { latency, jitter, loss: 0.2, duplicate: 0.1, ..Link::default() }
}

/// A server with one client that sees team 0, once all has gone quiet.
pub fn watched(config: Config) -> (Sim<World>, ClientId) {
    let mut sim = Sim::<World>::new(7, config);
    let client = sim.connect(Link::default());
    sim.server().units.audience(0, client);
    sim.run(3);
    (sim, client)
}

/// A view's changes, as `+id`, `~id`, `-id`, or `!id` for a clear.
pub fn told<T: Record>(view: &mut View<T>) -> Vec<String> {
    view.changes().map(|change| sign(&change)).collect()
}

pub fn sign<T>(change: &Change<T>) -> String {
    let sign = match change {
        Change::Added { .. } => '+',
        Change::Changed { .. } => '~',
        Change::Removed { cause: Cause::Removed, .. } => '-',
        Change::Removed { cause: Cause::Cleared, .. } => '!',
    };
    format!("{sign}{}", change.id())
}

/// The bytes that a client is sent in the step after `write`.
pub fn cost(sim: &mut Sim<World>, client: ClientId, write: impl FnOnce(&mut WorldServer)) -> u64 {
    let before = sim.bytes_sent(client);
    write(sim.server());
    sim.step();
    sim.bytes_sent(client) - before
}

/// Steps until `done`, and returns how many steps that took.
pub fn until(sim: &mut Sim<World>, most: usize, mut done: impl FnMut(&mut Sim<World>) -> bool) -> usize {
    (1..=most)
        .find(|_| {
            sim.step();
            done(sim)
        })
        .unwrap_or_else(|| panic!("not done after {most} steps"))
}

/// Fills team `team` with records whose adds take about `flushes` flushes of the tight budget.
pub fn crowd(server: &mut WorldServer, team: u8, flushes: i64) {
    for id in 0..flushes * 9 {
        server.units.add(10_000 * (i64::from(team) + 1) + id, Unit { note: "x".repeat(100), ..unit(team) }).unwrap();
    }
}
