//! A small game for the tests: cars that push balls along the ground, and fire rockets.

use lync::motion::Button;
use lync::prelude::*;
use lync::rollback::{Bodies, Cloned, PredictedWorld, Simulate, World, WorldStep};
use lync::sim::{Link, Sim};
use std::time::Duration;

pub const CAR_SPEED: f32 = 6.0;
pub const ROCKET_SPEED: f32 = 30.0;
pub const ROCKET_TICKS: u8 = 60;

#[replicate(key = id)]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Car {
    #[lync(quant(-500.0..=500.0, step = 0.001), newest, linear)]
    pub pos: [f32; 2],
    pub shots: u32,
    #[lync(owner_only)]
    pub ammo: Option<u8>,
    pub last_rocket: Reference<Rocket>,
}

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ball {
    #[lync(quant(-500.0..=500.0, step = 0.001), newest, linear, tolerance = 0.01)]
    pub pos: [f32; 2],
    #[lync(quant(-50.0..=50.0, step = 0.001), newest)]
    pub vel: [f32; 2],
}

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rocket {
    #[lync(quant(-500.0..=500.0, step = 0.001), newest, linear)]
    pub pos: [f32; 2],
    #[lync(newest)]
    pub age: u8,
}

#[derive(Codec, Clone, Debug, Default)]
pub struct Keys {
    #[lync(int(-1..=1))]
    pub run: [i8; 2],
    pub fire: Button,
    pub auto: bool,
    /// Others are not told this.
    pub secret: u32,
}

#[derive(Codec, Clone, Copy, Debug, PartialEq)]
pub enum Sound {
    Shot,
    Kick,
    Bang,
}

/// What each side knows for itself.
#[derive(Clone, Default)]
pub struct Local {
    /// No rocket can be fired.
    pub is_jammed: bool,
    /// Each rocket that ends leaves a ball.
    pub leaves_balls: bool,
    /// The steps that have led to this state.
    pub steps: u64,
    /// The inputs of the last step, as each client and its secret.
    pub secrets: Vec<(ClientId, u32)>,
}

#[derive(World)]
pub struct Pitch {
    pub cars: Bodies<Car>,
    pub balls: Bodies<Ball>,
    pub rockets: Bodies<Rocket>,
}

/// A client predicts the balls that are this near to its car, and all cars and rockets.
pub const NEAR: f32 = 5.0;

pub fn distance(a: [f32; 2], b: [f32; 2]) -> f32 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

impl Pitch {
    fn drive(&mut self, step: &mut WorldStep<Self>) {
        for input in step.inputs() {
            let Some((id, car)) = self.cars.driven_mut(input) else { continue };
            for axis in 0..2 {
                car.pos[axis] += f32::from(input.run[axis]) * CAR_SPEED * step.dt;
            }
            let fires = input.pressed(|keys| keys.fire) || input.auto && step.tick.0.is_multiple_of(4);
            if fires && !step.external.0.is_jammed {
                car.shots += 1;
                let rocket = Rocket { pos: [car.pos[0], car.pos[1] + 2.0], age: 0 };
                let rocket = step.spawn(&mut self.rockets, input, rocket);
                car.last_rocket = self.rockets.reference(rocket).unwrap();
                step.emit(&self.cars, id, Sound::Shot);
            }
        }
    }

    /// Sends each ball away from whatever is within a metre of it.
    fn kick(&mut self, from: [f32; 2], step: &mut WorldStep<Self>) {
        let touched = self.balls.iter().filter(|(_, ball)| distance(ball.pos, from) < 1.0 && ball.vel[0] < 6.0);
        for id in Vec::from_iter(touched.map(|(id, _)| id)) {
            self.balls.get_mut(id).unwrap().vel = [9.0, 0.0];
            step.emit(&self.balls, id, Sound::Kick);
        }
    }
}

impl Simulate for Pitch {
    type Input = Keys;
    type Effect = Sound;
    type External = Cloned<Local>;

    fn step(&mut self, step: &mut WorldStep<Self>) {
        step.external.0.steps += 1;
        step.external.0.secrets = step.inputs().iter().map(|input| (input.client(), input.secret)).collect();
        let mut pushers = Vec::new();
        let mut spent = Vec::new();
        for (id, rocket) in self.rockets.iter_mut() {
            (rocket.pos[0], rocket.age) = (rocket.pos[0] + ROCKET_SPEED * step.dt, rocket.age + 1);
            pushers.push(rocket.pos);
            if rocket.age == ROCKET_TICKS {
                spent.push(id);
            }
        }
        for id in spent {
            let rocket = self.rockets.remove(id).unwrap();
            step.emit(&self.rockets, id, Sound::Bang);
            if step.external.0.leaves_balls {
                self.balls.insert(Ball { pos: [rocket.pos[0], rocket.pos[1] + 5.0], vel: [0.0; 2] });
            }
        }
        self.drive(step);
        pushers.extend(self.cars.iter_mut().map(|(_, car)| car.pos));
        pushers.into_iter().for_each(|from| self.kick(from, step));
        for (_, ball) in self.balls.iter_mut() {
            ball.pos[0] += ball.vel[0] * step.dt;
            ball.vel[0] = (ball.vel[0] - 10.0 * step.dt).max(0.0);
        }
    }

    fn pick(&mut self, me: ClientId) {
        self.cars.predict_all();
        self.rockets.predict_all();
        if let Some(&Car { pos, .. }) = self.cars.driven_by(me).and_then(|id| self.cars.get(id)) {
            self.balls.predict_where(|ball| distance(ball.pos, pos) < NEAR);
        }
    }

    fn forwarded(input: &Keys) -> Keys {
        Keys { secret: 0, ..input.clone() }
    }
}

#[schema]
pub struct Game {
    pub pitch: PredictedWorld<Pitch>,
}

/// A round trip of 150 ms.
pub fn far(loss: f64) -> Link {
    Link { latency: Duration::from_millis(75), loss, ..Link::default() }
}

pub fn config() -> Config {
    Config { tick_hz: 60, ..Config::default() }
}

/// A match, with what each player is holding.
pub struct Match {
    pub sim: Sim<Game>,
    pub players: Vec<ClientId>,
    pub cars: Vec<i64>,
    pub keys: Vec<Keys>,
}

impl Match {
    /// One player on each link, with cars 20 m apart that everyone sees, after two seconds at rest.
    pub fn new(seed: u64, links: &[Link]) -> Self {
        Self::with(Sim::new(seed, config()), links)
    }

    pub fn with(mut sim: Sim<Game>, links: &[Link]) -> Self {
        let players = Vec::from_iter(links.iter().map(|&link| sim.connect(link)));
        let mut cars = Vec::new();
        for (place, &player) in players.iter().enumerate() {
            let car = Car { pos: [0.0, 20.0 * place as f32], ammo: Some(9), ..Car::default() };
            cars.push(sim.server().pitch.cars.spawn(player, car).unwrap());
            sim.server().pitch.cars.audience(cars[place], To::All);
        }
        let mut game = Self { sim, keys: vec![Keys::default(); players.len()], players, cars };
        game.run(120);
        game
    }

    pub fn server(&mut self) -> &mut lync::rollback::WorldServer<Pitch> {
        &mut self.sim.server().pitch
    }

    pub fn client(&mut self, place: usize) -> &mut lync::rollback::WorldClient<Pitch> {
        &mut self.sim.client(self.players[place]).pitch
    }

    pub fn add_ball(&mut self, pos: [f32; 2]) -> i64 {
        self.server().balls.insert(Ball { pos, vel: [0.0; 2] }).unwrap()
    }

    pub fn tick(&mut self) {
        self.sim.step_server_with(|server| server.events().for_each(drop));
        for (&player, keys) in self.players.iter().zip(&self.keys) {
            self.sim.step_client_with(player, |client| client.pitch.input(keys).unwrap());
        }
    }

    pub fn run(&mut self, ticks: usize) {
        (0..ticks).for_each(|_| self.tick());
    }
}
