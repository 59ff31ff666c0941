//! The schema that the tests share, and the links that they run on.

use lync::motion::{Button, Input, Inputs, Predict, Predicted, Smooth, Step};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use std::time::Duration;

pub const SPEED: f32 = 5.0;

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hero {
    #[lync(quant(-500.0..=500.0, step = 0.1), newest, linear)]
    pub pos: [f32; 2],
    #[lync(quant(-50.0..=50.0, step = 0.5), newest)]
    pub velocity: [f32; 2],
    #[lync(int(0..=100))]
    pub hp: u8,
    #[lync(len(0..=4000))]
    pub story: String,
}

#[derive(Codec, Clone, Debug, Default, PartialEq)]
pub struct Keys {
    #[lync(quant(-1.0..=1.0, step = 0.01))]
    pub run: [f32; 2],
    pub fire: bool,
    pub blink: Button,
    #[lync(varint, validate = is_allowed)]
    pub mark: u64,
}

pub const FORBIDDEN: u64 = 1 << 40;

fn is_allowed(mark: &u64, _: ClientId) -> Result<(), &'static str> {
    if *mark == FORBIDDEN { Err("not that one") } else { Ok(()) }
}

pub fn running(x: f32) -> Keys {
    Keys { run: [x, 0.0], ..Keys::default() }
}

#[derive(Default)]
pub struct Level {
    pub wall: Option<f32>,
}

impl Predict<Level> for Hero {
    type Input = Keys;

    fn step(&mut self, step: Step<Keys, Level>) {
        for axis in 0..2 {
            self.velocity[axis] += (step.input.run[axis] * SPEED - self.velocity[axis]) * 0.5;
            self.pos[axis] += self.velocity[axis] * step.dt;
        }
        self.pos[0] = self.pos[0].min(step.world.wall.unwrap_or(f32::MAX));
        if step.input.pressed(|keys| keys.blink) {
            self.pos[1] += 100.0;
            step.jump();
        }
    }
}

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Ball {
    #[lync(quant(-2000.0..=2000.0, step = 0.01), newest, linear)]
    pub x: f32,
    #[lync(angle(step = 0.001), newest, angular)]
    pub heading: f32,
    #[lync(quat(bits = 14), newest, spherical)]
    pub spin: glam::Quat,
    #[lync(linear)]
    pub size: u8,
    #[lync(stepped)]
    pub colour: u8,
}

pub fn ball(x: f32) -> Ball {
    Ball { x, heading: 0.0, spin: glam::Quat::IDENTITY, size: 0, colour: 0 }
}

#[schema]
pub struct Game {
    pub heroes: Predicted<Hero, Level>,
    pub balls: Smooth<Ball>,
}

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Cloud {
    #[lync(quant(-2000.0..=2000.0, step = 0.01), newest(hz = 7), linear)]
    pub x: f32,
    pub rain: u16,
}

/// A field with `hz`, in a routed set, beside inputs that drive nothing.
#[schema]
pub struct Sky {
    pub clouds: Smooth<Cloud, Routed<Cloud, u8>>,
    pub keys: Inputs<Keys>,
}

pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub fn steady(latency: u64) -> Link {
    Link { latency: ms(latency), ..Link::default() }
}

/// A round trip of 150 ms, to which each way adds up to 30 ms, with 5% lost each way.
pub fn bad() -> Link {
    Link { latency: ms(75), jitter: ms(30), loss: 0.05, ..Link::default() }
}

pub fn down() -> Link {
    Link { loss: 1.0, ..Link::default() }
}

/// A game in which one client has had a hero for long enough that its clock has settled.
pub fn playing(seed: u64, link: Link) -> (Sim<Game>, ClientId, i64) {
    let mut sim = Sim::<Game>::new(seed, Config::default());
    let client = sim.connect(link);
    let id = sim.server().heroes.spawn(client, Hero::default()).unwrap();
    sim.run(150);
    (sim, client, id)
}

/// One tick in which the client has these keys down. Returns the inputs that the server got.
pub fn play(sim: &mut Sim<Game>, keys: &Keys) -> Vec<Input<Keys>> {
    let mut inputs = Vec::new();
    sim.step_server_with(|server| inputs.extend(server.heroes.step()));
    sim.step_clients_with(|_, client| client.heroes.input(keys).unwrap());
    inputs
}
