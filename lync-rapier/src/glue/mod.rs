//! What is the same in both dimensions. The module that includes it supplies `rapier` and what depends on rotations.

mod arrange;
mod contacts;
mod engine;
mod motion;
mod physics;
mod records;

pub use contacts::Contact;
pub use motion::Motion;
pub use physics::{Level, Physics, Saved};
pub use rapier::math::Vector;
pub use rapier::prelude::{ColliderBuilder, PhysicsWorld, RigidBodyBuilder};
pub use records::{BodyId, Physical, Records};

use super::{Orientation, angle_between, angular_speed, rapier, to_orientation, to_rotation};
