//! The match in a page. `../page` has the canvas and the keys.

#[path = "../../common/page.rs"]
mod shell;

use crate::arena::{self, BALL_RADIUS, CAR_HALF, CRATE_HALF, GOAL_DEPTH, GOAL_HALF_WIDTH, HALF, WALL_RADIUS};
use crate::{Effect, Intent, RumbleClient, Seat, Team, Vector};
use lync::motion::{Pose2, Posed};
use lync::net::{Frame, every_frame};
use lync::prelude::*;
use lync::rollback::{EffectId, EffectStatus, RecordEffect};
use serde::{Deserialize, Serialize};
use serde_wasm_bindgen::{from_value, to_value};
use shell::{Outcome, Page};
use std::{collections::BTreeMap, time::Duration};
use wasm_bindgen::prelude::*;

/// How long the place of a rocket is kept once it is gone. Word of another player's blast can come after that.
const AFTERLIFE: Duration = Duration::from_secs(1);

type Point = (f32, f32);

/// What the player has done since the last frame: throttle, steering, target, fire, and a change of seat.
#[derive(Deserialize)]
struct Input(i8, i8, Option<Point>, bool, bool);

#[derive(Serialize)]
struct Arena {
    size: Point,
    half: Point,
    goal: Point,
    outline: Vec<Point>,
    wall: f32,
    car: Point,
    ball: f32,
    crate_half: f32,
}

#[derive(Serialize)]
struct Scene {
    score: [u32; 2],
    cars: Vec<Drawn>,
    gunners: Vec<Drawn>,
    balls: Vec<Drawn>,
    crates: Vec<Drawn>,
    rockets: Vec<Drawn>,
    /// The effects to begin showing, and the ids of those to stop.
    fired: Vec<Fired>,
    cancelled: Vec<u32>,
    ping: u32,
    received: f64,
    replays: f64,
}

#[derive(Serialize)]
struct Drawn {
    pos: [f32; 2],
    angle: f32,
    number: u8,
    own: bool,
    predicted: bool,
}

impl Drawn {
    fn new(Pose2 { position, angle }: Pose2) -> Self {
        Self { pos: position, angle, number: 0, own: false, predicted: true }
    }

    fn at(pos: Vector, angle: f32) -> Self {
        Self::new(Pose2 { position: pos.into(), angle })
    }
}

#[derive(Serialize)]
struct Fired {
    id: u32,
    kind: &'static str,
    pos: Point,
}

/// A player in a page.
#[derive(Default)]
struct Player {
    client: RumbleClient,
    seat: Seat,
    /// Where each rocket was last drawn, and when.
    rockets: BTreeMap<i64, (Vector, Duration)>,
    /// The page's number for each effect that may yet be cancelled.
    showing: BTreeMap<EffectId, u32>,
    effects_shown: u32,
}

/// The pitch, and the sizes of what is on it.
#[wasm_bindgen]
pub fn arena() -> Result<JsValue, JsError> {
    Ok(to_value(&Arena {
        size: ((HALF + Vector::new(GOAL_DEPTH, 0.0) + 1.0) * 2.0).into(),
        half: HALF.into(),
        goal: (GOAL_DEPTH, GOAL_HALF_WIDTH),
        outline: arena::outline().into_iter().map(Point::from).collect(),
        wall: WALL_RADIUS,
        car: CAR_HALF.into(),
        ball: BALL_RADIUS,
        crate_half: CRATE_HALF,
    })?)
}

/// Joins the server, and plays until the page is told of the end.
#[wasm_bindgen]
pub fn play(page: Page, ticket: &str) -> Result<(), JsError> {
    let mut player = Player::default();
    player.client.connect(ticket)?;
    every_frame(move |frame| {
        let was_connected = player.client.is_connected();
        let outcome = player.frame(&page, frame);
        page.go_on(outcome, player.seat.ended.as_ref(), was_connected)
    });
    Ok(())
}

impl Player {
    fn frame(&mut self, page: &Page, frame: Frame) -> Outcome {
        let Input(throttle, steer, target, fire, change_seat) = from_value(page.input())?;
        self.client.receive();
        let intent = Intent { throttle, steer, target: target.map(Vector::from), fire, change_seat };
        self.seat.frame(&mut self.client, intent)?;
        self.client.flush();

        let now = self.client.now();
        self.rockets.retain(|_, &mut (_, drawn)| now - drawn < AFTERLIFE);
        self.rockets.extend(self.client.pitch.rockets.iter().map(|(id, rocket)| (id, (rocket.pos, now))));
        let (fired, cancelled) = self.take_effects(page);
        if frame == Frame::Painted {
            page.draw(to_value(&self.scene(fired, cancelled))?);
        }
        Ok(())
    }

    fn take_effects(&mut self, page: &Page) -> (Vec<Fired>, Vec<u32>) {
        let (mut fired, mut cancelled) = (Vec::new(), Vec::new());
        for event in self.client.pitch.effects() {
            let shown = self.showing.remove(&event.id);
            match (event.status, event.effect.effect) {
                (EffectStatus::Fired, _) => {
                    let Some((kind, pos)) = self.locate(&event.effect) else { continue };
                    self.effects_shown = self.effects_shown.wrapping_add(1);
                    self.showing.insert(event.id, self.effects_shown);
                    fired.push(Fired { id: self.effects_shown, kind, pos: pos.into() });
                }
                (EffectStatus::Cancelled, _) => cancelled.extend(shown),
                // The flash of a goal shows at once, but the words wait until it is certain.
                (EffectStatus::Confirmed, Effect::Goal(Team::Blue)) => page.tell("Blue scores!"),
                (EffectStatus::Confirmed, Effect::Goal(Team::Orange)) => page.tell("Orange scores!"),
                (EffectStatus::Confirmed, _) => {}
            }
        }
        (fired, cancelled)
    }

    /// The painter's name for an effect, and where its record is drawn.
    fn locate(
        &self,
        &RecordEffect { set, record, effect, .. }: &RecordEffect<Effect>,
    ) -> Option<(&'static str, Vector)> {
        let pitch = &self.client.pitch;
        Some(match effect {
            Effect::Shot if set == "gunners" => {
                ("shot", pitch.gunners.world_pose(record, &pitch.cars).ok()?.position.into())
            }
            Effect::Shot => ("shot", pitch.cars.get(record)?.pos),
            Effect::Crash => ("crash", pitch.cars.get(record)?.pos),
            Effect::Kick => ("kick", pitch.balls.get(record)?.pos),
            Effect::Blast => ("blast", self.rockets.get(&record)?.0),
            Effect::Goal(team) => ("goal", Vector::new(team.attack() * HALF.x, 0.0)),
        })
    }

    fn scene(&self, fired: Vec<Fired>, cancelled: Vec<u32>) -> Scene {
        let pitch = &self.client.pitch;
        let cars = pitch.cars.iter();
        let cars = cars.map(|(id, car)| Drawn {
            number: car.number,
            own: pitch.cars.own_id() == Some(id),
            ..Drawn::new(car.pose())
        });
        let gunners = pitch.gunners.iter().filter_map(|(id, gunner)| {
            let pose = pitch.gunners.world_pose(id, &pitch.cars).ok()?;
            Some(Drawn { number: gunner.number, own: pitch.gunners.own_id() == Some(id), ..Drawn::new(pose) })
        });
        let crates = pitch.crates.iter();
        let crates =
            crates.map(|(id, it)| Drawn { predicted: pitch.crates.is_predicted(id), ..Drawn::at(it.pos, it.angle) });
        Scene {
            score: pitch.balls.all_confirmed().next().map_or([0, 0], |(_, ball)| ball.score),
            cars: cars.collect(),
            gunners: gunners.collect(),
            balls: pitch.balls.iter().map(|(_, ball)| Drawn::at(ball.pos, ball.angle)).collect(),
            crates: crates.collect(),
            rockets: pitch.rockets.iter().map(|(_, rocket)| Drawn::at(rocket.pos, rocket.vel.to_angle())).collect(),
            fired,
            cancelled,
            ping: self.client.round_trip().unwrap_or_default().as_millis() as u32,
            received: self.client.bytes_received() as f64,
            replays: pitch.stats().replays as f64,
        }
    }
}
