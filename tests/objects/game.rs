//! The schema that most of these tests play.

pub use lync::Error;
pub use lync::objects::*;
pub use lync::prelude::*;
pub use lync::sim::{Link, Sim};
use std::time::Duration;

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Cart {
    #[lync(quant(-512.0..=512.0, step = 0.25), newest, linear)]
    pub pos: [f32; 2],
    #[lync(newest)]
    pub heat: u8,
    #[lync(int(0..=100))]
    pub load: u8,
    #[lync(len(0..=2000))]
    pub label: String,
    #[lync(owner_only, int(0..=200))]
    pub ammo: Option<u8>,
    #[lync(owner_only, newest)]
    pub fuel: Option<u16>,
}

pub fn cart(x: f32) -> Cart {
    Cart { pos: [x, 0.0], heat: 0, load: 0, label: String::new(), ammo: Some(9), fuel: Some(50) }
}

#[derive(Codec, Clone, Debug, PartialEq)]
pub struct Honk(#[lync(validate = bearable)] pub u8);

fn bearable(volume: &u8, _: ClientId) -> Result<(), &'static str> {
    if *volume < 200 { Ok(()) } else { Err("too loud") }
}

#[schema]
pub struct Game {
    pub carts: Objects<Cart, Honk>,
    pub signs: Located<Cart>,
    pub areas: Areas,
}

pub const YARD: Area = Area(1);
pub const BARN: Area = Area(2);

pub fn lag(ticks: u32) -> Link {
    Link { latency: Duration::from_secs(1) / 30 * ticks, ..Link::default() }
}

pub fn rough() -> Link {
    Link { jitter: Duration::from_millis(120), loss: 0.3, duplicate: 0.1, ..lag(2) }
}

/// Synced clients in the yard, on perfect links.
pub fn yard<const N: usize>(seed: u64) -> (Sim<Game>, [ClientId; N]) {
    yard_with(seed, Config::default())
}

pub fn yard_with<const N: usize>(seed: u64, config: Config) -> (Sim<Game>, [ClientId; N]) {
    let mut sim = Sim::<Game>::new(seed, config);
    let clients = [(); N].map(|()| sim.connect(Link::default()));
    clients.iter().for_each(|&client| sim.server().areas.enter(client, YARD));
    sim.run(2);
    (sim, clients)
}

/// Spawns a cart, waits until everyone has it, and drops the events and changes of that.
pub fn spawned(sim: &mut Sim<Game>, client: ClientId, terms: impl Into<Terms>) -> i64 {
    let id = sim.client(client).carts.spawn_with(cart(0.0), terms).unwrap();
    sim.run(3);
    sim.server().carts.events().for_each(drop);
    for client in sim.clients() {
        events(sim, client);
        changes(sim, client);
    }
    id
}

pub fn events(sim: &mut Sim<Game>, client: ClientId) -> Vec<OwnerEvent> {
    sim.client(client).carts.events().collect()
}

pub fn changes(sim: &mut Sim<Game>, client: ClientId) -> Vec<(&'static str, i64)> {
    sim.client(client).carts.changes().map(name).collect()
}

pub fn name<T>(change: Change<T>) -> (&'static str, i64) {
    match change {
        Change::Added { id, .. } => ("added", id),
        Change::Changed { id, .. } => ("changed", id),
        Change::Removed { id, .. } => ("removed", id),
    }
}

pub fn refused(id: i64, attempt: Attempt, refusal: Refusal) -> OwnerEvent {
    OwnerEvent::Refused { id, attempt, refusal }
}

pub fn veto(reason: &str) -> Refusal {
    Refusal::Veto(reason.into())
}

pub fn run_with(sim: &mut Sim<Game>, ticks: usize, mut rule: impl FnMut(Request<Cart, Honk>) -> Verdict) {
    for _ in 0..ticks {
        sim.step_server_with(|server| server.carts.referee(&mut rule));
        sim.step_clients();
    }
}

#[track_caller]
pub fn seen(sim: &mut Sim<Game>, client: ClientId, id: i64) -> Cart {
    sim.client(client).carts.get(id).expect("the client has the cart").clone()
}
