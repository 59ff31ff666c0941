//! The schema of the riding model: barges that ride on barges, and predicted walkers that ride on those.

use lync::motion::{Pose2, Posed, Predict, Predicted, Smooth, Step};
use lync::prelude::*;

/// Tells apart all the records of a run.
pub type Life = u32;

macro_rules! riders {
    ($($name:ident)*) => {$(
        #[replicate(key = id)]
        #[derive(Clone, Debug)]
        pub struct $name {
            pub life: Life,
            #[lync(rides)]
            pub on: Reference<Barge>,
            #[lync(quant(-100_000.0..=100_000.0, step = 0.05), newest, linear)]
            pub pos: [f32; 2],
            #[lync(angle(step = 0.00001), newest, angular)]
            pub angle: f32,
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
    )*};
}
riders!(Barge Walker);

impl Predict for Walker {
    type Input = ();

    fn step(&mut self, _: Step<()>) {}
}

#[schema]
pub struct Harbour {
    pub barges: Smooth<Barge>,
    pub walkers: Predicted<Walker>,
}

/// A record's id, which is even for a barge and odd for a walker.
pub fn is_barge(id: i64) -> bool {
    id % 2 == 0
}

/// Runs the same code on whichever set has an id, with the barges as its parents.
macro_rules! on_set {
    ($side:expr, $id:expr, |$set:ident, $parents:pat_param| $body:expr) => {
        if is_barge($id) {
            let ($set, $parents) = (&mut $side.barges, ());
            $body
        } else {
            let side = &mut *$side;
            let ($set, $parents) = (&mut side.walkers, &side.barges);
            $body
        }
    };
}
