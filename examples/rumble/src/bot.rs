//! A player that goes by what its client draws, and has only the keys that a person has.

use crate::arena::{BALL_RADIUS, HALF};
use crate::{Car, Intent, RumbleClient, TICK_HZ, Team, Vector};

/// A bot looks up this often, and holds its keys in between, so that they change no faster than a person's.
const REACTION_FRAMES: u32 = TICK_HZ / 10;
/// It backs away after standing still for so many looks, and for as many.
const PATIENCE: u32 = 7;

/// A bot. It expects a frame for each tick.
pub struct Bot {
    random: fastrand::Rng,
    intent: Intent,
    frames: u32,
    stuck_for: u32,
    backing_for: u32,
}

impl Bot {
    /// One that plays the same way whenever it has this seed and sees the same.
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let frames = random.u32(..REACTION_FRAMES);
        Self { random, intent: Intent::default(), frames, stuck_for: 0, backing_for: 0 }
    }

    /// What it does in this frame.
    pub fn think(&mut self, client: &RumbleClient) -> Intent {
        self.frames = (self.frames + 1) % REACTION_FRAMES;
        if self.frames == 0 {
            let ball = client.pitch.balls.iter().next().map_or(Vector::ZERO, |(_, ball)| ball.pos + ball.vel * 0.2);
            let driving = client.pitch.cars.own().map(|car| self.drive(car, ball));
            self.intent = Intent { target: Some(ball), fire: self.random.u8(..25) == 0, ..driving.unwrap_or_default() };
        }
        self.intent
    }

    fn drive(&mut self, car: &Car, ball: Vector) -> Intent {
        let goal = Vector::new(Team::of(car.number).attack() * HALF.x, 0.0);
        let (shot, approach) = ((goal - ball).normalize_or_zero(), ball - car.pos);
        // It makes for a point behind the ball, which draws nearer to the ball as the car does.
        let run_up = (approach.length() / 3.0).clamp(BALL_RADIUS / 2.0, 5.0);
        let target = (ball - shot * run_up).clamp(2.0 - HALF, HALF - 2.0);
        let turn = Vector::from_angle(car.angle).angle_to(target - car.pos) - car.spin * 0.1;
        let steer = if turn.abs() < 0.15 { 0 } else { turn.signum() as i8 };

        self.stuck_for = if car.vel.length() < 1.0 { self.stuck_for + 1 } else { 0 };
        self.backing_for = self.backing_for.saturating_sub(1);
        if self.stuck_for > PATIENCE {
            (self.stuck_for, self.backing_for) = (0, if self.backing_for == 0 { PATIENCE } else { 0 });
        }
        if self.backing_for > 0 {
            return Intent { throttle: -1, steer: -steer, ..Intent::default() };
        }
        // It lifts off in a sharp turn, or it would circle the ball for ever.
        let is_too_fast = turn.abs() > 0.8 && car.vel.length() > 6.0;
        Intent { throttle: i8::from(!is_too_fast), steer, ..Intent::default() }
    }
}
