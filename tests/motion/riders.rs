//! The schema that the tests of attachment share.

use lync::motion::{Pose2, Pose3, Posed, Predict, Predicted, Smooth, Step};
use lync::prelude::*;

/// How fast a lift or a car goes.
pub const FAST: f32 = 12.0;

macro_rules! planar {
    ($($name:ident { $($more:tt)* })*) => {$(
        #[replicate]
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name {
            #[lync(quant(-2000.0..=2000.0, step = 0.001), newest, linear)]
            pub pos: [f32; 2],
            #[lync(angle(step = 0.0001), newest, angular)]
            pub angle: f32,
            $($more)*
        }

        impl Posed for $name {
            type Pose = Pose2;

            fn pose(&self) -> Pose2 {
                Pose2::new(self.pos, self.angle)
            }

            fn set_pose(&mut self, pose: Pose2) {
                (self.pos, self.angle) = (pose.position, pose.angle);
            }
        }

        impl $name {
            #[allow(clippy::needless_update)]
            pub fn at(x: f32, y: f32) -> Self {
                Self { pos: [x, y], ..Self::default() }
            }
        }
    )*};
}

planar! {
    Lift {}
    Car { #[lync(rides)] pub deck: Reference<Lift>, }
    Gunner { #[lync(rides)] pub seat: Reference<Car>, }
}

#[derive(Codec, Clone, Debug, Default)]
pub struct Pedals {
    pub go: bool,
    /// Where the player saw a gunner.
    pub aim: Option<[f32; 2]>,
}

impl Predict for Car {
    type Input = Pedals;

    fn step(&mut self, step: Step<Pedals>) {
        if step.input.go {
            self.set_pose(self.pose() * Pose2::new([FAST * step.dt, 0.0], 0.2 * step.dt));
        }
    }
}

/// A stack of boxes in three dimensions.
#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Crate {
    #[lync(quant(-100.0..=100.0, step = 0.001), newest, linear)]
    pub pos: glam::Vec3,
    #[lync(quat(bits = 15), newest, spherical)]
    pub turn: glam::Quat,
    #[lync(rides)]
    pub on: Reference<Crate>,
}

impl Posed for Crate {
    type Pose = Pose3;

    fn pose(&self) -> Pose3 {
        Pose3::new(self.pos, self.turn)
    }

    fn set_pose(&mut self, pose: Pose3) {
        (self.pos, self.turn) = (pose.position.into(), glam::Quat::from_array(pose.rotation));
    }
}

#[schema]
pub struct Yard {
    pub lifts: Smooth<Lift>,
    pub cars: Predicted<Car>,
    pub gunners: Smooth<Gunner>,
    pub crates: Set<Crate>,
}

pub fn distance(a: Pose2, b: Pose2) -> f32 {
    (a.position[0] - b.position[0]).hypot(a.position[1] - b.position[1])
}

/// Moves each lift along a wide circle, which is a little tighter if its id is even.
pub fn move_lifts(server: &mut YardServer) {
    let dt = 1.0 / server.config().tick_hz as f32;
    for id in Vec::from_iter(server.lifts.iter().map(|(id, _)| id)) {
        let step = Pose2::new([FAST * dt, 0.0], if id % 2 == 0 { 0.05 } else { 0.04 } * dt);
        server.lifts.edit(id, |lift| lift.set_pose(lift.pose() * step)).unwrap();
    }
}

/// The longest step of a path, in the distances that a lift covers in one frame.
pub fn longest_step(path: &[Pose2]) -> f32 {
    path.windows(2).map(|pair| distance(pair[0], pair[1]) / (FAST / 60.0)).fold(0.0, f32::max)
}
