//! The part of a record that the engine moves.

use super::rapier::math::{AngVector, Pose, Vector};
use super::rapier::prelude::{RigidBody, RigidBodyType};
use super::{Orientation, angle_between, angular_speed, to_orientation, to_rotation};

/// How far, in metres and radians, the body of an unpredicted record may settle before it is put back.
const SETTLING_DISTANCE: f32 = 0.01;
/// The speed, in metres and radians a second, below which a body counts as at rest. Rapier lets a slower one sleep.
const RESTING_SPEED: f32 = 0.1;

/// A body's pose and velocities. The default is at rest at the origin.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Motion {
    /// Where it is.
    pub position: Vector,
    /// How it is turned.
    pub rotation: Orientation,
    /// The velocity of its centre of mass.
    pub linvel: Vector,
    /// How fast it turns, in radians a second.
    pub angvel: AngVector,
}

impl Motion {
    pub(super) fn of(body: &RigidBody) -> Self {
        let rotation = to_orientation(*body.rotation());
        Self { position: body.translation(), rotation, linvel: body.linvel(), angvel: body.angvel() }
    }

    pub(super) fn pose(&self) -> Pose {
        Pose::from_parts(self.position, to_rotation(self.rotation))
    }

    pub(super) fn is_finite(&self) -> bool {
        self.pose().is_finite() && self.linvel.is_finite() && self.angvel.is_finite()
    }

    pub(super) fn is_at_rest(&self, length_unit: f32) -> bool {
        self.linvel.length() < RESTING_SPEED * length_unit && angular_speed(self.angvel) < RESTING_SPEED
    }

    /// Whether both are at rest, and differ by no more than rounding and settling explain.
    pub(super) fn rests_near(&self, other: &Self, length_unit: f32) -> bool {
        let turn = || angle_between(self.rotation, other.rotation);
        self.is_at_rest(length_unit)
            && other.is_at_rest(length_unit)
            && self.position.distance(other.position) < SETTLING_DISTANCE * length_unit
            && turn() < SETTLING_DISTANCE
    }

    /// Gives this motion to a body that has the motion `before`, and wakes it.
    pub(super) fn apply(&self, before: &Self, body: &mut RigidBody) {
        // An angle does not convert back to the very rotation that it came from, so a pose is set only if it is new.
        if (self.position, self.rotation) != (before.position, before.rotation) {
            match body.body_type() {
                RigidBodyType::KinematicPositionBased => body.set_next_kinematic_position(self.pose()),
                _ => body.set_position(self.pose(), true),
            }
        }
        body.set_linvel(self.linvel, true);
        body.set_angvel(self.angvel, true);
    }
}
