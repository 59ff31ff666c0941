//! The game: runners kick balls and throw darts in two yards, far apart, and each team has charms that only it sees.

use crate::witness::{self, Made};
use lync::motion::{Button, Input};
use lync::prelude::*;
use lync::rollback::{Bodies, External, PredictedWorld, Simulate, World, WorldStep};

/// The step of every quantised field.
pub const STEP: f32 = 0.001;
/// The most that anything moves along one axis in a second.
pub const SPEED: f32 = 8.0;
/// Each yard's middle, and how far its walls are from that.
pub const YARDS: [f32; 2] = [0.0, 200.0];
pub const WALL: f32 = 24.0;
/// The seconds for which a dart flies.
const FLIGHT: f32 = 1.2;
const REACH: f32 = 4.0;

#[replicate]
#[derive(Clone, Debug, Default)]
pub struct Runner {
    #[lync(quant(-32.0..=232.0, step = 0.001), newest, linear, tolerance = 0.005)]
    pub pos: [f32; 2],
    pub hits: u16,
    #[lync(owner_only)]
    pub fuel: Option<u16>,
    /// The ball that it last kicked.
    pub ball: Reference<Ball>,
}

#[replicate]
#[derive(Clone, Debug, Default)]
pub struct Ball {
    #[lync(quant(-32.0..=232.0, step = 0.001), newest, linear, tolerance = 0.005)]
    pub pos: [f32; 2],
    #[lync(quant(-8.0..=8.0, step = 0.001), newest, tolerance = 0.005)]
    pub vel: [f32; 2],
    pub kicks: u16,
    /// Such a ball never comes to rest, so there is something to predict while the players do.
    pub is_slippery: bool,
}

#[replicate]
#[derive(Clone, Debug)]
pub struct Dart {
    #[lync(quant(-32.0..=232.0, step = 0.001), newest, linear, tolerance = 0.005)]
    pub pos: [f32; 2],
    #[lync(quant(-8.0..=8.0, step = 0.001), newest)]
    pub vel: [f32; 2],
    #[lync(newest)]
    pub age: u16,
    pub throw: Press,
}

#[replicate]
#[derive(Clone, Debug)]
pub struct Charm {
    #[lync(key)]
    pub team: u8,
    #[lync(newest)]
    pub charge: u16,
    /// It charges by this runner's hits.
    pub bearer: Reference<Runner>,
}

/// Names one press of one player, in a whole game.
#[derive(Codec, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Press {
    pub player: u8,
    pub number: u16,
}

#[derive(Codec, Clone, Debug, Default)]
pub struct Keys {
    #[lync(int(-1..=1))]
    pub run: [i8; 2],
    pub throw: Button,
    pub kick: Button,
    /// The latest press of either button.
    pub press: Press,
    /// For the server alone.
    pub whisper: u8,
}

/// A game really makes each of these at most once.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sound {
    Throw(Press),
    Kick(Press),
    Hit(Press),
}

/// State outside the records, which tells whether it was put back for a replay.
#[derive(Default)]
pub struct Engine {
    stepped: Option<Tick>,
}

impl External for Engine {
    type Saved = Option<Tick>;

    fn save(&self, into: &mut Option<Tick>) {
        *into = self.stepped;
    }

    fn load(&mut self, from: &Option<Tick>) {
        if !witness::with(|witness| witness.forgets_to_load) {
            self.stepped = *from;
        }
    }
}

#[derive(World)]
pub struct Yards {
    pub runners: Bodies<Runner>,
    pub balls: Bodies<Ball>,
    pub darts: Bodies<Dart>,
    pub charms: Bodies<Charm>,
}

#[schema]
pub struct Game {
    pub yards: PredictedWorld<Yards>,
}

impl Simulate for Yards {
    type Input = Keys;
    type Effect = Sound;
    type External = Engine;

    fn step(&mut self, step: &mut WorldStep<Self>) {
        let before = step.external.stepped.replace(step.tick);
        witness::with(|witness| witness.steps.push((before, step.tick)));
        self.fly(step);
        for input in step.inputs() {
            self.obey(input, step);
        }
        for (_, ball) in self.balls.iter_mut() {
            glide(&mut ball.pos, &mut ball.vel, step.dt);
            if !ball.is_slippery {
                ball.vel = ball.vel.map(|speed| (speed.abs() - 4.0 * step.dt).max(0.0).copysign(speed));
            }
        }
        for (_, charm) in self.charms.iter_mut() {
            let hits = self.runners.resolve(charm.bearer).map_or(0, |(_, runner)| runner.hits);
            charm.charge = charm.charge.max(hits.min(charm.charge.saturating_add(1)));
        }
    }

    fn pick(&mut self, me: ClientId) {
        let own = self.runners.driven_by(me).and_then(|id| self.runners.get(id)).map(|runner| runner.pos);
        let Some(radius) = witness::with(|witness| witness.pick_radius) else {
            self.runners.predict_all();
            self.balls.predict_all();
            self.darts.predict_all();
            self.charms.predict_all();
            return;
        };
        let is_near = |pos| own.is_some_and(|own| distance(own, pos) < radius);
        self.runners.predict_where(|runner| is_near(runner.pos));
        self.balls.predict_where(|ball| is_near(ball.pos));
    }

    fn forwarded(keys: &Keys) -> Keys {
        let is_careless = witness::with(|witness| witness.forwards_whispers);
        Keys { whisper: if is_careless { keys.whisper } else { 0 }, ..keys.clone() }
    }
}

impl Yards {
    fn obey(&mut self, input: &Input<Keys>, step: &mut WorldStep<Self>) {
        witness::with(|witness| witness.inputs.push((input.client(), input.whisper)));
        let Some((id, runner)) = self.runners.driven_mut(input) else { return };
        let run = input.run.map(|way| f32::from(way) * SPEED / 2.0);
        let middle = middle(runner.pos);
        runner.pos =
            [0, 1].map(|axis| (runner.pos[axis] + run[axis] * step.dt).clamp(middle[axis] - WALL, middle[axis] + WALL));
        if run != [0.0; 2] {
            runner.fuel = runner.fuel.map(|fuel| fuel.saturating_sub(1));
        }
        let (pos, press) = (runner.pos, input.press);
        let vel = if run == [0.0; 2] { [SPEED, 0.0] } else { run.map(|speed| 2.0 * speed) };
        if input.pressed(|keys| keys.throw) && witness::with(|witness| !witness.jammed.contains(&input.client())) {
            let dart = step.spawn(&mut self.darts, input, Dart { pos, vel, age: 0, throw: press });
            witness::with(|witness| witness.spawns.push((dart, press)));
            step.emit(&self.runners, id, Sound::Throw(press));
            witness::made(Made::runner(id, Sound::Throw(press)));
        }
        if input.pressed(|keys| keys.kick) {
            let Some((near, _)) = self.balls.iter().find(|(_, ball)| distance(ball.pos, pos) < REACH) else { return };
            let ball = self.balls.get_mut(near).expect("it was just found");
            (ball.vel, ball.kicks) = (vel, ball.kicks.wrapping_add(1));
            self.runners.get_mut(id).expect("it is driven").ball = self.balls.reference(near).expect("it is there");
            step.emit(&self.balls, near, Sound::Kick(press));
            witness::made(Made::ball(near, Sound::Kick(press)));
        }
    }

    fn fly(&mut self, step: &mut WorldStep<Self>) {
        let mut spent = Vec::new();
        for (id, dart) in self.darts.iter_mut() {
            glide(&mut dart.pos, &mut dart.vel, step.dt);
            dart.age = dart.age.saturating_add(1);
            let flown = f32::from(dart.age) * step.dt;
            let victim = self.runners.iter().find(|(_, runner)| flown > 0.4 && distance(runner.pos, dart.pos) < 1.5);
            if victim.is_some() || flown > FLIGHT {
                spent.push((id, dart.throw, victim.map(|(victim, _)| victim)));
            }
        }
        for (id, throw, victim) in spent {
            self.darts.remove(id);
            let Some(victim) = victim else { continue };
            let runner = self.runners.get_mut(victim).expect("it was just found");
            runner.hits = runner.hits.wrapping_add(1);
            let pos = runner.pos;
            step.emit(&self.runners, victim, Sound::Hit(throw));
            witness::made(Made::runner(victim, Sound::Hit(throw)));
            // The gaps between inserted ids are no secret, so the far yard inserts nothing.
            if throw.number % 4 == 0 && middle(pos)[0] == YARDS[0] {
                self.balls.insert(Ball { pos, ..Ball::default() });
            }
        }
    }
}

/// Moves for one tick, and bounces off the walls.
fn glide(pos: &mut [f32; 2], vel: &mut [f32; 2], dt: f32) {
    let middle = middle(*pos);
    for axis in 0..2 {
        pos[axis] += vel[axis] * dt;
        let offset = pos[axis] - middle[axis];
        if offset.abs() > WALL {
            pos[axis] = middle[axis] + (2.0 * WALL - offset.abs()).copysign(offset);
            vel[axis] = -vel[axis].abs().copysign(offset);
        }
    }
}

/// The middle of the yard that a position is in.
pub fn middle(pos: [f32; 2]) -> [f32; 2] {
    [YARDS[usize::from(pos[0] > YARDS[1] / 2.0)], 0.0]
}

/// The greater of the distances along each axis.
pub fn distance(one: [f32; 2], other: [f32; 2]) -> f32 {
    (one[0] - other[0]).abs().max((one[1] - other[1]).abs())
}
