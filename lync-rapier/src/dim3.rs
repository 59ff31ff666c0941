//! Physics in space, on `rapier3d`.

#[path = "glue/mod.rs"]
mod glue;

pub use glue::*;
pub use rapier3d as rapier;

use rapier::math::Rotation;

/// How a body is turned: a quaternion, for a field with `quat(..)` and `spherical`.
pub type Orientation = Rotation;

fn to_rotation(orientation: Orientation) -> Rotation {
    if orientation.is_normalized() { orientation } else { orientation.normalize() }
}

fn to_orientation(rotation: Rotation) -> Orientation {
    rotation
}

fn angular_speed(velocity: Vector) -> f32 {
    velocity.length()
}

fn angle_between(from: Orientation, to: Orientation) -> f32 {
    // This is exact enough for the small angles that matter, where an arc cosine is not.
    2.0 * (from.inverse() * to).xyz().length()
}
