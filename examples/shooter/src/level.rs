//! The map, and the geometry of running and shooting in it. The origin is at the bottom left.

use crate::{Fighter, Shot};
use glam::{Vec2, vec2};
use lync::Grid;
use std::borrow::Borrow;

/// The map's width and height.
pub const SIZE: Vec2 = vec2(80.0, 48.0);
/// The radius of a fighter.
pub const RADIUS: f32 = 1.2;
/// How far a fighter sees and shoots.
pub const SIGHT: f32 = 28.0;
/// What has come into sight stays there for this much further, so that it does not flicker at the edge.
pub const MARGIN: f32 = 2.0;
/// What the server finds the fighters and weapons in sight with.
pub const GRID: Grid = Grid::new(SIGHT, SIGHT).margin(MARGIN).exact();
/// The lowest and highest corner of each wall.
pub const WALLS: [[Vec2; 2]; 5] = [
    [vec2(14.0, 10.0), vec2(17.0, 22.0)],
    [vec2(63.0, 26.0), vec2(66.0, 38.0)],
    [vec2(20.0, 34.0), vec2(34.0, 37.0)],
    [vec2(46.0, 11.0), vec2(60.0, 14.0)],
    [vec2(37.0, 21.0), vec2(43.0, 27.0)],
];

/// Whether a fighter can stand here.
pub fn is_free(pos: Vec2) -> bool {
    let clear_of = |&[low, high]: &[Vec2; 2]| pos.distance_squared(pos.clamp(low, high)) >= RADIUS * RADIUS;
    pos == pos.clamp(Vec2::splat(RADIUS), SIZE - RADIUS) && WALLS.iter().all(clear_of)
}

/// A random place where a fighter can stand.
pub fn free_place(random: &mut fastrand::Rng) -> Vec2 {
    loop {
        let pos = vec2(random.f32(), random.f32()) * SIZE;
        if is_free(pos) {
            return pos;
        }
    }
}

/// Where a fighter ends up that tries to move by `step`. It slides along what is in its way.
pub fn slide(pos: Vec2, step: Vec2) -> Vec2 {
    [step * Vec2::X, step * Vec2::Y]
        .into_iter()
        .fold(pos, |pos, part| if is_free(pos + part) { pos + part } else { pos })
}

/// Follows a shot to the first wall or living fighter other than the shooter, and gives that fighter's id.
///
/// The client calls it with the fighters as it draws them, and the server with the same, rewound.
pub fn shoot(
    (shooter, from): (i64, Vec2),
    direction: Vec2,
    fighters: impl Iterator<Item = (i64, impl Borrow<Fighter>)>,
) -> (Shot, Option<i64>) {
    let edge = crossing(from, direction, [Vec2::ZERO, SIZE]).1.min(SIGHT);
    let walls = WALLS.iter().map(|&wall| crossing(from, direction, wall));
    let range = walls.filter(|&(enters, leaves)| 0.0 <= enters && enters <= leaves).fold(edge, |a, (b, _)| a.min(b));
    let hits =
        fighters.filter(|(id, fighter)| *id != shooter && fighter.borrow().is_alive()).filter_map(|(id, fighter)| {
            let offset = fighter.borrow().pos - from;
            let (along, aside) = (offset.dot(direction), offset.perp_dot(direction));
            (aside.abs() <= RADIUS && (0.0..range).contains(&along)).then_some((along, id))
        });
    let (length, victim) =
        hits.min_by(|a, b| a.0.total_cmp(&b.0)).map_or((range, None), |(along, id)| (along, Some(id)));
    (Shot { path: [from, from + direction * length], hit: victim.is_some() }, victim)
}

/// The distances at which a ray enters and leaves a box. It misses if it leaves first.
fn crossing(from: Vec2, direction: Vec2, [low, high]: [Vec2; 2]) -> (f32, f32) {
    let (a, b) = ((low - from) / direction, (high - from) / direction);
    (a.min(b).max_element(), a.max(b).min_element())
}
