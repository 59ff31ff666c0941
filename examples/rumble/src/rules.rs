//! One tick of the match, which the server plays and every client predicts.

use crate::arena::{BALL_RADIUS, HALF};
use crate::{Ball, Car, Controls, Effect, FUSE_TICKS, Pitch, RELOAD_TICKS, Rocket, Team, Vector};
use lync::motion::Input;
use lync::prelude::*;
use lync::rollback::{Bodies, Simulate, WorldStep};
use lync_rapier::dim2::{Contact, Motion, Physical, Physics};

/// In metres a second, each second.
const ACCELERATION: f32 = 20.0;
/// How fast a car turns at full lock, and the speed that it needs for that.
const TURN_RATE: f32 = 3.6;
const TURN_SPEED: f32 = 4.0;
/// How quickly the tyres stop a slide, and bring the turning to what is steered, in each second.
const GRIP: f32 = 10.0;
const ROCKET_SPEED: f32 = 30.0;
/// How far from a car's centre a rocket starts, which is clear of the car in every direction.
const MUZZLE: f32 = 1.7;
const BLAST_RADIUS: f32 = 4.0;
/// The speed that a blast gives to what is at its very centre.
const BLAST_SPEED: f32 = 18.0;
/// The least impulses that are worth an effect.
const KICK: f32 = 40.0;
const CRASH: f32 = 400.0;
/// A client predicts the crates that are this near to its player. The rest are obstacles until something hits them.
const NEAR: f32 = 10.0;

impl Simulate for Pitch {
    type Input = Controls;
    type Effect = Effect;
    type External = Physics<Self>;

    fn step(&mut self, step: &mut WorldStep<Self>) {
        for input in step.inputs() {
            self.drive(input, step);
            self.aim(input, step);
        }
        let Self { cars, balls, crates, rockets, .. } = self;
        let contacts = step.external.step(step.dt, [balls, crates, cars, rockets]);
        self.emit_knocks(&contacts, step);
        self.burst_rockets(&contacts, step);
        self.score(step);
    }

    fn pick(&mut self, me: ClientId) {
        self.cars.predict_all();
        self.gunners.predict_all();
        self.balls.predict_all();
        self.rockets.predict_all();
        let ridden = || Some(self.cars.resolve(self.gunners.get(self.gunners.driven_by(me)?)?.seat)?.1);
        if let Some(car) = self.cars.driven_by(me).and_then(|id| self.cars.get(id)).or_else(ridden) {
            self.crates.predict_where(|it| it.pos.distance(car.pos) < NEAR);
        }
    }
}

impl Pitch {
    fn drive(&mut self, input: &Input<Controls>, step: &mut WorldStep<Self>) {
        let Some((id, car)) = self.cars.driven_mut(input) else { return };
        let ahead = Vector::from_angle(car.angle);
        let steered = f32::from(input.steer) * TURN_RATE * (car.vel.dot(ahead) / TURN_SPEED).clamp(-1.0, 1.0);
        let slide = car.vel.reject_from_normalized(ahead);
        car.vel += (ahead * f32::from(input.throttle) * ACCELERATION - slide * GRIP) * step.dt;
        car.spin += (steered - car.spin) * GRIP * step.dt;
        if fires(&mut car.reload, RELOAD_TICKS, input) {
            let rocket = Rocket::new(car.pos, ahead);
            step.spawn(&mut self.rockets, input, rocket);
            step.emit(&self.cars, id, Effect::Shot);
        }
    }

    fn aim(&mut self, input: &Input<Controls>, step: &mut WorldStep<Self>) {
        let Some((id, gunner)) = self.gunners.driven_mut(input) else { return };
        let Some((_, car)) = self.cars.resolve(gunner.seat) else { return };
        if let Some(aim) = input.aim {
            gunner.angle = Vector::from_angle(aim - car.angle).to_angle();
        }
        if fires(&mut gunner.reload, RELOAD_TICKS / 2, input) {
            let rocket = Rocket::new(car.pos, Vector::from_angle(car.angle + gunner.angle));
            step.spawn(&mut self.rockets, input, rocket);
            step.emit(&self.gunners, id, Effect::Shot);
        }
    }

    fn emit_knocks(&self, contacts: &[Contact], step: &mut WorldStep<Self>) {
        for contact in contacts.iter().filter(|contact| contact.is_new) {
            let is_by_car = contact.other.is_some_and(|other| other.of::<Car>().is_some());
            if let Some(ball) = contact.body.of::<Ball>()
                && (is_by_car && contact.impulse > KICK)
            {
                step.emit(&self.balls, ball, Effect::Kick);
            }
            if let Some(car) = contact.body.of::<Car>()
                && ((is_by_car || contact.other.is_none()) && contact.impulse > CRASH)
            {
                step.emit(&self.cars, car, Effect::Crash);
            }
        }
    }

    fn burst_rockets(&mut self, contacts: &[Contact], step: &mut WorldStep<Self>) {
        let mut bursting = Vec::new();
        for (id, rocket) in self.rockets.iter_mut() {
            rocket.fuse = rocket.fuse.saturating_sub(1);
            if rocket.fuse == 0 || contacts.iter().any(|contact| contact.body.of::<Rocket>() == Some(id)) {
                // It has flown on for a tick since it touched, and the blast belongs in front of what it hit.
                bursting.push((id, rocket.pos - rocket.vel * 2.0 * step.dt));
            }
        }
        for (id, centre) in bursting {
            step.emit(&self.rockets, id, Effect::Blast);
            self.rockets.remove(id);
            blow(&mut self.cars, centre, 0.5);
            blow(&mut self.balls, centre, 1.0);
            blow(&mut self.crates, centre, 1.0);
        }
    }

    fn score(&mut self, step: &mut WorldStep<Self>) {
        let Some((id, ball)) = self.balls.iter_mut().find(|(_, ball)| ball.pos.x.abs() > HALF.x + BALL_RADIUS) else {
            return;
        };
        let team = if ball.pos.x > 0.0 { Team::Blue } else { Team::Orange };
        ball.score[team as usize] = ball.score[team as usize].saturating_add(1);
        ball.set_motion(Motion::default());
        self.balls.jump(id);
        step.emit(&self.balls, id, Effect::Goal(team));
    }
}

impl Rocket {
    fn new(car: Vector, direction: Vector) -> Self {
        Self { pos: car + direction * MUZZLE, vel: direction * ROCKET_SPEED, fuse: FUSE_TICKS }
    }
}

/// Counts a weapon's reloading down, and tells whether it fires in this tick.
fn fires(reload: &mut u8, ticks: u8, input: &Input<Controls>) -> bool {
    *reload = reload.saturating_sub(1);
    let fires = *reload == 0 && input.held(|controls| controls.fire);
    if fires {
        *reload = ticks;
    }
    fires
}

/// Throws what is near a blast away from it. A client begins to predict each record that it changes.
fn blow<T: Physical + lync::Record>(bodies: &mut Bodies<T>, centre: Vector, share: f32) {
    let near = bodies.iter().filter(|(_, body)| body.motion().position.distance(centre) < BLAST_RADIUS);
    for id in Vec::from_iter(near.map(|(id, _)| id)) {
        let Some(body) = bodies.get_mut(id) else { continue };
        let mut motion = body.motion();
        let away = motion.position - centre;
        motion.linvel += away.normalize_or_zero() * (1.0 - away.length() / BLAST_RADIUS) * BLAST_SPEED * share;
        body.set_motion(motion);
    }
}
