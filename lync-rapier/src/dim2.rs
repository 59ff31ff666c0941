//! Physics in a plane, on `rapier2d`.

#[path = "glue/mod.rs"]
mod glue;

pub use glue::*;
pub use rapier2d as rapier;

use rapier::math::Rotation;

/// How a body is turned: an angle in radians, for a field with `angle(..)` and `angular`.
pub type Orientation = f32;

fn to_rotation(orientation: Orientation) -> Rotation {
    Rotation::new(orientation)
}

fn to_orientation(rotation: Rotation) -> Orientation {
    rotation.angle()
}

fn angular_speed(velocity: f32) -> f32 {
    velocity.abs()
}

fn angle_between(from: Orientation, to: Orientation) -> f32 {
    to_rotation(to - from).angle().abs()
}
