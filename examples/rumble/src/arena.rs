//! The pitch's walls and where things start. The origin is the centre spot, and the unit is a metre.

use crate::{Team, Vector};

/// From the centre spot to a goal line, and to a side.
pub const HALF: Vector = Vector::new(28.0, 17.0);
/// From the middle of a goal to a post.
pub const GOAL_HALF_WIDTH: f32 = 5.0;
/// From a goal line to the back of the goal.
pub const GOAL_DEPTH: f32 = 4.0;
/// Half a wall's thickness.
pub const WALL_RADIUS: f32 = 0.5;
/// Half a car's length and width.
pub const CAR_HALF: Vector = Vector::new(1.1, 0.6);
/// The ball's radius.
pub const BALL_RADIUS: f32 = 0.9;
/// Half a crate's side.
pub const CRATE_HALF: f32 = 0.4;
/// How many crates there are.
pub const CRATES: usize = 100;
/// How much of each corner is cut off, so that the ball does not stick there.
const CHAMFER: f32 = 5.0;

/// The line through the middle of the walls, anticlockwise.
pub fn outline() -> Vec<Vector> {
    let quarter = [
        Vector::new(HALF.x + GOAL_DEPTH, GOAL_HALF_WIDTH),
        Vector::new(HALF.x, GOAL_HALF_WIDTH),
        Vector::new(HALF.x, HALF.y - CHAMFER),
        Vector::new(HALF.x - CHAMFER, HALF.y),
    ];
    let mirrored = quarter.into_iter().rev().map(|corner| Vector::new(-corner.x, corner.y));
    let half = quarter.into_iter().chain(mirrored);
    half.clone().chain(half.map(|corner| -corner)).collect()
}

/// Where the crates start: in four blocks of five by five.
pub fn crate_places() -> impl Iterator<Item = Vector> {
    let blocks = [(-11.0, -9.0), (11.0, -9.0), (-11.0, 9.0), (11.0, 9.0)].map(Vector::from);
    (0..CRATES).map(move |index| {
        let place = Vector::new((index % 5) as f32, (index / 5 % 5) as f32) - 2.0;
        blocks[index / 25] + place * 2.4 * CRATE_HALF
    })
}

/// Where the car with this number starts.
pub fn car_place(number: u8) -> Vector {
    let lane = [-1.5, 1.5, -4.5, 4.5][usize::from(number / 2 % 4)];
    Vector::new(-20.0 * Team::of(number).attack(), lane)
}
