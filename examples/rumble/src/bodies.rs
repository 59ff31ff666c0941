//! What the records and the walls are to rapier, and where a turret is on its car.

use crate::arena::{self, BALL_RADIUS, CAR_HALF, CRATE_HALF, WALL_RADIUS};
use crate::{Ball, Car, Crate, Gunner, Pitch, Rocket, Vector};
use lync::motion::{Pose2, Posed};
use lync_rapier::dim2::{ColliderBuilder, Level, Motion, Physical, PhysicsWorld, RigidBodyBuilder};

/// The greatest speed and spin, which are within what the records' codecs hold.
const MAX_SPEED: f32 = 38.0;
const MAX_SPIN: f32 = 28.0;

impl Level for Pitch {
    fn build(world: &mut PhysicsWorld) {
        // The pitch is seen from above, and damping stands for the friction of its floor.
        world.gravity = Vector::ZERO;
        let corners = arena::outline();
        for (&from, &to) in corners.iter().zip(corners.iter().cycle().skip(1)) {
            let wall = ColliderBuilder::capsule_from_endpoints(from, to, WALL_RADIUS).friction(0.1).restitution(0.4);
            world.insert_collider(wall, None);
        }
    }
}

/// Implements `Physical` for a record with the fields `pos`, `angle`, `vel` and `spin`.
macro_rules! physical {
    ($record:ty, $body:expr, $collider:expr) => {
        impl Physical for $record {
            fn motion(&self) -> Motion {
                Motion { position: self.pos, rotation: self.angle, linvel: self.vel, angvel: self.spin }
            }

            fn set_motion(&mut self, motion: Motion) {
                (self.pos, self.angle) = (motion.position, motion.rotation);
                self.vel = motion.linvel.clamp_length_max(MAX_SPEED);
                self.spin = motion.angvel.clamp(-MAX_SPIN, MAX_SPIN);
            }

            fn body(&self) -> (RigidBodyBuilder, ColliderBuilder) {
                ($body, $collider)
            }
        }
    };
}

/// A body that looks ahead for contacts as far as it can go in a tick. Without that, a fast one sinks into another for a
/// tick or does not, by a hair's breadth, and the smallest error of a prediction becomes a large one.
fn sliding(damping: f32) -> RigidBodyBuilder {
    RigidBodyBuilder::dynamic().linear_damping(damping).angular_damping(damping).soft_ccd_prediction(0.7)
}

physical!(Car, sliding(1.2), ColliderBuilder::cuboid(CAR_HALF.x, CAR_HALF.y).mass(100.0).friction(0.2));
physical!(Ball, sliding(0.5), ColliderBuilder::ball(BALL_RADIUS).mass(20.0).friction(0.2).restitution(0.9));
physical!(Crate, sliding(4.0), ColliderBuilder::cuboid(CRATE_HALF, CRATE_HALF).mass(6.0).friction(0.2));

impl Physical for Rocket {
    fn motion(&self) -> Motion {
        Motion { position: self.pos, linvel: self.vel, ..Motion::default() }
    }

    fn set_motion(&mut self, motion: Motion) {
        self.pos = motion.position;
    }

    fn body(&self) -> (RigidBodyBuilder, ColliderBuilder) {
        (RigidBodyBuilder::dynamic(), ColliderBuilder::ball(0.3).sensor(true))
    }
}

/// Implements `Posed` for a record with the fields `pos` and `angle`.
macro_rules! posed {
    ($record:ty) => {
        impl Posed for $record {
            type Pose = Pose2;

            fn pose(&self) -> Pose2 {
                Pose2 { position: self.pos.into(), angle: self.angle }
            }

            fn set_pose(&mut self, pose: Pose2) {
                (self.pos, self.angle) = (pose.position.into(), pose.angle);
            }
        }
    };
}

posed!(Car);
posed!(Gunner);
