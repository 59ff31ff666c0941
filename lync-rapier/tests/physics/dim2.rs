//! The tests in a plane, which is seen from the side.

#[path = "both/mod.rs"]
mod both;

use lync::prelude::*;
use lync_rapier::dim2::{self as glue, ColliderBuilder, Vector};

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Thing {
    pub kind: both::Kind,
    #[lync(quant(-100.0..=100.0, step = 0.0001), clamp, newest, linear, tolerance = 0.002)]
    pub position: Vector,
    #[lync(angle(step = 0.0002), newest, angular, tolerance = 0.005)]
    pub rotation: f32,
    #[lync(quant(-100.0..=100.0, step = 0.001), clamp, newest, tolerance = 0.02)]
    pub linvel: Vector,
    #[lync(quant(-100.0..=100.0, step = 0.001), clamp, newest, tolerance = 0.05)]
    pub angvel: f32,
}

fn at(x: f32, y: f32) -> Vector {
    Vector::new(x, y)
}

fn cuboid(half_width: f32, half_height: f32) -> ColliderBuilder {
    ColliderBuilder::cuboid(half_width, half_height)
}
