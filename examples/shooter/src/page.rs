//! The shooter in a page. The rules are those that the terminal plays too; `../page` has the canvas and the keys.

#[path = "../../common/page.rs"]
mod shell;

use crate::{FULL_HEALTH, Intent, Kind, Seat, Vec2, level};
use lync::{
    net::{Frame, every_frame},
    prelude::*,
};
use serde::{Deserialize, Serialize};
use serde_wasm_bindgen::{from_value, to_value};
use shell::{Outcome, Page};
use wasm_bindgen::prelude::*;

type Point = (f32, f32);

/// What the player has done since the last frame.
#[derive(Deserialize)]
struct Input(Point, Option<Point>, bool, Option<String>);

#[derive(Serialize)]
struct Arena {
    size: Point,
    radius: f32,
    sight: f32,
    walls: Vec<[Point; 2]>,
}

#[derive(Serialize)]
struct Scene<'a> {
    fighters: Vec<Drawn<'a>>,
    /// Where rifles lie.
    rifles: Vec<Point>,
    /// The two ends, whether it hit, and how strong it still is.
    tracers: Vec<([Point; 2], bool, f32)>,
    ping: u32,
    received: f64,
}

#[derive(Serialize)]
struct Drawn<'a> {
    id: f64,
    own: bool,
    name: &'a str,
    pos: Point,
    aim: f32,
    health: f32,
    rifle: bool,
    /// The page is told this only of its own fighter.
    ammo: Option<u8>,
    kills: u32,
    deaths: u32,
}

/// The map.
#[wasm_bindgen]
pub fn arena() -> Result<JsValue, JsError> {
    let walls = level::WALLS.iter().map(|wall| wall.map(Point::from)).collect();
    Ok(to_value(&Arena { size: level::SIZE.into(), radius: level::RADIUS, sight: level::SIGHT, walls })?)
}

/// Joins the server, and plays until the page is told of the end.
#[wasm_bindgen]
pub fn play(page: Page, name: &str, ticket: &str) -> Result<(), JsError> {
    let mut seat = Seat::new(name).map_err(|_| JsError::new("that name is empty, or too long"))?;
    seat.client.connect(ticket)?;
    every_frame(move |frame| {
        let was_connected = seat.client.is_connected();
        let outcome = play_frame(&mut seat, &page, frame);
        page.go_on(outcome, seat.ended.as_ref(), was_connected)
    });
    Ok(())
}

fn play_frame(seat: &mut Seat, page: &Page, frame: Frame) -> Outcome {
    let Input(run, target, fire, said) = from_value(page.input())?;
    seat.say(&said.unwrap_or_default())?;
    seat.frame(|_| Intent { run: Vec2::from(run), target: target.map(Vec2::from), fire })?;
    seat.news.drain(..).for_each(|news| page.tell(&news.to_string()));
    if frame == Frame::Painted {
        page.draw(to_value(&scene(seat))?);
    }
    Ok(())
}

fn scene(Seat { client, tracers, .. }: &Seat) -> Scene<'_> {
    let fighters = client.fighters.iter().map(|(id, fighter)| Drawn {
        id: id as f64,
        own: client.fighters.own_id() == Some(id),
        name: &fighter.name,
        pos: fighter.pos.into(),
        aim: fighter.aim,
        health: f32::from(fighter.health) / f32::from(FULL_HEALTH),
        rifle: client.weapon_of(id).is_some_and(|weapon| weapon.kind == Kind::Rifle),
        ammo: client.weapon_of(id).and_then(|weapon| weapon.ammo),
        kills: fighter.kills,
        deaths: fighter.deaths,
    });
    Scene {
        fighters: fighters.collect(),
        rifles: client.weapons.iter().filter_map(|(_, weapon)| weapon.lies_at).map(Point::from).collect(),
        tracers: tracers.iter().map(|it| (it.shot.path.map(Point::from), it.shot.hit, it.strength)).collect(),
        ping: client.round_trip().unwrap_or_default().as_millis() as u32,
        received: client.bytes_received() as f64,
    }
}
