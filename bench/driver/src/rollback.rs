//! Runs a server and a client that predicts all its bodies, and times the client's frames while it is being corrected.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cpu_time::ThreadTime;
use fastrand::Rng;

use crate::link::Pipes;
use crate::{Figures, Metric, Port, Scenario, Seat};

/// Frames, and ticks, in a second.
pub const HZ: u32 = 60;
/// The length of a frame and of a tick.
pub const FRAME: Duration = Duration::from_nanos(1_000_000_000 / HZ as u64);
/// How far a body may be from the server's before the client must roll back.
pub const TOLERANCE: f32 = 0.005;
/// The ticks that each rollback should replay.
const DEPTH: f64 = 10.0;
/// The frames in which the client joins and the clocks settle, and then those with kicks that are not yet timed.
const JOINING: u32 = 300;
const WARM_UP: u32 = 60;
/// No client is this many ticks from the server, in either direction.
const WINDOW: usize = 30;
/// Bodies bounce between walls that are this far from the middle. It is halfway between two positions, so that a client
/// whose codec rounds them still has each bounce in the right tick.
const WALL: f32 = 60.0 + 0.5 / 1024.0;

/// All that is predicted of one body. Positions are multiples of 1/1024 and velocities of 1/16, so every step is exact.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Motion {
    /// Within ±64.
    pub pos: [f32; 3],
    /// Within ±8.
    pub vel: [f32; 3],
}

impl Motion {
    /// The game's step for one body.
    #[inline]
    pub fn stepped(mut self) -> Self {
        for axis in 0..3 {
            self.pos[axis] += self.vel[axis] / 64.0;
            if self.pos[axis].abs() > WALL {
                self.vel[axis] = -self.vel[axis].abs().copysign(self.pos[axis]);
            }
        }
        self
    }

    fn is_near(&self, other: &Self) -> bool {
        let pairs = self.pos.iter().zip(&other.pos).chain(self.vel.iter().zip(&other.vel));
        pairs.into_iter().all(|(one, other)| (one - other).abs() <= 2.0 * TOLERANCE)
    }
}

/// A write that no client can foresee: the server gives the body at this index a new velocity.
pub type Kick = (usize, [f32; 3]);

/// One library's server and its one client.
pub trait Pair: Sized {
    /// The two ends of a link that has this round trip. The client predicts every body, and sends an input in every tick.
    fn new(scenario: &Scenario, bodies: &[Motion], round_trip: Duration) -> Result<Self>;

    /// Moves both clocks on by a [`FRAME`].
    fn advance(&mut self);

    /// Takes in the inbox, steps once, applies the kicks, and sends.
    fn server_tick(&mut self, kicks: &[Kick], port: &mut Port) -> Result<()>;

    /// The timed part: takes in the inbox, gives an input, predicts, reads where each body is drawn, and sends. Returns how
    /// many times the game's own step has moved a body in this frame.
    fn client_frame(&mut self, buttons: u8, port: &mut Port) -> Result<u64>;

    /// The bodies at the client's latest predicted tick, in their first order and with no smoothing.
    fn predicted(&mut self) -> Result<Vec<Motion>>;
}

/// Measures a scenario, whose `movers` are the share of the bodies that are kicked in each tick.
///
/// Fails unless every frame replays about ten ticks, or none if there are no kicks, and the client predicts what it should.
pub fn run<P: Pair>(scenario: &Scenario) -> Result<Figures> {
    let mut game = Game::<P>::joined(scenario, round_trip_for_depth::<P>(scenario)?)?;
    let kicks = (scenario.movers * f64::from(scenario.records)).ceil() as usize;
    game.play(WARM_UP, kicks)?;
    let totals = game.play(scenario.ticks, kicks)?;
    let (frames, depth) = (f64::from(scenario.ticks), totals.depth());
    let share = f64::from(totals.rollbacks) / frames;
    if kicks == 0 {
        ensure!(depth.abs() < 0.05 && totals.rollbacks == 0, "with no kicks, a frame made {:.2} steps", depth + 1.0);
    } else {
        ensure!(share >= 0.99, "only {} of {frames} frames rolled back", totals.rollbacks);
        ensure!((depth - DEPTH).abs() <= 0.6, "a frame replayed {depth:.2} ticks");
    }
    game.check().context("in the last timed frame")?;
    game.play(2 * WINDOW as u32, 0)?;
    game.check().context("after the last kick")?;
    Ok(Figures::from([
        (Metric::FrameTime, totals.time.as_secs_f64() / frames),
        (Metric::RollbackShare, share),
        (Metric::Replayed, depth.max(0.0)),
        (Metric::Bytes, totals.bytes as f64 / frames),
        (Metric::Ticks, frames),
    ]))
}

/// Each library keeps its own margin ahead of the server, so each gets the round trip at which it replays ten ticks.
fn round_trip_for_depth<P: Pair>(scenario: &Scenario) -> Result<u32> {
    let trial = Scenario { records: 4, ..scenario.clone() };
    let mut misses = Vec::new();
    for round_trip in 5..=11 {
        let mut game = Game::<P>::joined(&trial, round_trip)?;
        game.play(WARM_UP, 1)?;
        misses.push(((game.play(WARM_UP, 1)?.depth() - DEPTH).abs(), round_trip));
    }
    Ok(misses.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there were trials").1)
}

#[derive(Default)]
struct Totals {
    frames: u32,
    time: Duration,
    bytes: u64,
    /// Steps of the whole world.
    steps: f64,
    rollbacks: u32,
}

impl Totals {
    /// The mean steps of a frame, beyond the one that it would make anyway.
    fn depth(&self) -> f64 {
        self.steps / f64::from(self.frames) - 1.0
    }
}

struct Game<P> {
    pair: P,
    down: Pipes,
    up: Pipes,
    port: Port,
    now: u32,
    rng: Rng,
    /// What the server should hold after each of its latest ticks, the newest last.
    model: VecDeque<Vec<Motion>>,
}

impl<P: Pair> Game<P> {
    fn joined(scenario: &Scenario, round_trip: u32) -> Result<Self> {
        let mut rng = Rng::with_seed(scenario.seed);
        let body = |_| Motion { pos: [(); 3].map(|()| rng.i16(-50..=50).into()), vel: velocity(&mut rng) };
        let bodies: Vec<_> = (0..scenario.records).map(body).collect();
        let pair = P::new(scenario, &bodies, FRAME * round_trip)?;
        let (down, up) = Pipes::new(&[round_trip], 0.0, scenario.seed);
        let mut game = Self { pair, down, up, port: Port::default(), now: 0, rng, model: [bodies].into() };
        game.play(JOINING, 0)?;
        Ok(game)
    }

    fn play(&mut self, frames: u32, kicks: usize) -> Result<Totals> {
        let mut totals = Totals { frames, ..Totals::default() };
        for _ in 0..frames {
            let kicks = self.step_model(kicks);
            self.now += 1;
            self.pair.advance();
            self.up.deliver(self.now, Seat(0), &mut self.port);
            self.pair.server_tick(&kicks, &mut self.port)?;
            totals.bytes += self.down.send(self.now, &mut self.port);

            self.down.deliver(self.now, Seat(0), &mut self.port);
            let clock = ThreadTime::now();
            let moves = self.pair.client_frame((self.now / 6) as u8, &mut self.port)?;
            totals.time += clock.elapsed();
            self.up.send(self.now, &mut self.port);

            let steps = moves as f64 / self.model[0].len() as f64;
            totals.steps += steps;
            // A client that is gaining on the server's clock makes two steps in some frames.
            totals.rollbacks += u32::from(steps > 2.0);
        }
        Ok(totals)
    }

    /// Adds a tick to the model, and returns its kicks.
    fn step_model(&mut self, kicks: usize) -> Vec<Kick> {
        let mut bodies: Vec<_> = self.model[self.model.len() - 1].iter().map(|body| body.stepped()).collect();
        let (first, count) = (self.rng.usize(..bodies.len()), bodies.len());
        let kicks: Vec<_> = (first..first + kicks).map(|index| (index % count, velocity(&mut self.rng))).collect();
        for &(index, vel) in &kicks {
            bodies[index].vel = vel;
        }
        if self.model.len() == WINDOW {
            self.model.pop_front();
        }
        self.model.push_back(bodies);
        kicks
    }

    /// The client must hold a recent state of the server, stepped on to a tick that the server has not reached.
    fn check(&mut self) -> Result<()> {
        let predicted = self.pair.predicted()?;
        ensure!(predicted.len() == self.model[0].len(), "the client predicts {} bodies", predicted.len());
        let leads_to_it = |(age, state): (usize, &Vec<Motion>)| {
            let mut state = state.clone();
            (1..=WINDOW).any(|steps| {
                state.iter_mut().for_each(|body| *body = body.stepped());
                steps > age && state.iter().zip(&predicted).all(|(body, predicted)| body.is_near(predicted))
            })
        };
        let mut recent = self.model.iter().rev().take(DEPTH as usize).enumerate();
        ensure!(recent.any(leads_to_it), "the client's prediction follows from none of the server's recent states");
        Ok(())
    }
}

fn velocity(rng: &mut Rng) -> [f32; 3] {
    [(); 3].map(|()| f32::from(rng.i16(-128..=128)) / 16.0)
}
