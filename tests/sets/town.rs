//! One record in each kind of set, for the tests of owners, places and ids.

use crate::common::*;

pub const STRIDE: f32 = 0.25;
pub const GRID: Grid = Grid::new(10.0, 7.0);

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Body {
    #[lync(quant(-500.0..=500.0, step = 0.125), newest, linear)]
    pub at: [f32; 2],
    pub hp: u8,
    #[lync(owner_only)]
    pub ammo: Option<u8>,
    #[lync(owner_only, newest)]
    pub fuel: Option<u8>,
}

pub fn body(x: f32) -> Body {
    Body { at: [x, 0.0], hp: 100, ammo: Some(200), fuel: Some(50) }
}

#[derive(Codec, Clone, Debug, Default, PartialEq)]
pub struct Keys {
    pub runs: bool,
    pub fires: bool,
}

pub const RUNNING: Keys = Keys { runs: true, fires: false };

impl Predict for Body {
    type Input = Keys;

    fn step(&mut self, step: Step<Keys>) {
        if step.input.runs {
            self.at[0] += STRIDE;
        }
        if step.input.fires {
            self.ammo = self.ammo.map(|ammo| ammo.saturating_sub(1));
        }
    }
}

#[replicate(key = id)]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Letter {
    pub text: u8,
}

#[schema]
pub struct Town {
    pub letters: Set<Letter>,
    pub plain: Set<Body>,
    pub signs: Located<Body>,
    pub stalls: Routed<Body, u8>,
    pub birds: Smooth<Body>,
    pub heroes: Predicted<Body>,
    pub carts: Objects<Body, u8>,
    pub purse: Value<Body>,
    pub areas: Areas,
    pub shouts: ToClients<u8>,
}

/// Ann in the yard and Bob in the barn.
pub fn town() -> (Sim<Town>, [ClientId; 2]) {
    let (mut sim, [ann, bob]) = start::<Town, 2>(Config::default());
    sim.server().areas.enter(ann, YARD);
    sim.server().areas.enter(bob, BARN);
    sim.run(2);
    (sim, [ann, bob])
}

/// Steps with every client holding these keys.
pub fn play(sim: &mut Sim<Town>, ticks: usize, keys: &Keys) {
    for _ in 0..ticks {
        sim.step_server();
        sim.step_clients_with(|_, client| client.heroes.input(keys).unwrap());
    }
}

/// The clients of which `has` is true.
pub fn those(sim: &mut Sim<Town>, mut has: impl FnMut(&mut TownClient) -> bool) -> Vec<ClientId> {
    assert_eq!(sim.server().check_invariants(), Ok(()));
    Vec::from_iter(sim.clients().into_iter().filter(|&client| has(sim.client(client))))
}

/// Steps once, and returns the clients that then have a shout to read.
pub fn hearers(sim: &mut Sim<Town>) -> Vec<ClientId> {
    sim.step();
    those(sim, |client| client.shouts.messages().count() > 0)
}
