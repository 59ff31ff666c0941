//! The tests in space.

#[path = "both/mod.rs"]
mod both;

use lync::prelude::*;
use lync_rapier::dim3::{self as glue, ColliderBuilder, Orientation, Vector};

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Thing {
    pub kind: both::Kind,
    #[lync(quant(-100.0..=100.0, step = 0.0001), clamp, newest, linear, tolerance = 0.002)]
    pub position: Vector,
    #[lync(quat(bits = 16), newest, spherical, tolerance = 0.005)]
    pub rotation: Orientation,
    #[lync(quant(-100.0..=100.0, step = 0.001), clamp, newest, tolerance = 0.02)]
    pub linvel: Vector,
    #[lync(quant(-100.0..=100.0, step = 0.001), clamp, newest, tolerance = 0.05)]
    pub angvel: Vector,
}

fn at(x: f32, y: f32) -> Vector {
    // Things are not all in one plane, so they tumble every way.
    Vector::new(x, y, x / 50.0)
}

fn cuboid(half_width: f32, half_height: f32) -> ColliderBuilder {
    ColliderBuilder::cuboid(half_width, half_height, half_width)
}
