//! Attachment: a record that rides on another keeps its pose in that parent's frame.
//!
//! The pose and the reference are ordinary fields, so a rider is sent, interpolated, predicted and rewound as any record
//! is, and its world pose is worked out only when it is asked for, from whatever the parent is on the same screen. All
//! that the rest of Lync must know is that a change of parent is a jump.

mod easing;
mod line;
mod pose;
pub(crate) mod settle;
mod sources;

pub(in crate::motion) use easing::Easing;
pub use line::Parents;
pub(crate) use line::{Break, Line};
pub use pose::{Pose, Pose2, Pose3};

use lync_codec::__private::{RawPose, Riding};
use lync_codec::{Record, Reference};
use std::any::{Any, TypeId};

/// A record that has a pose: one that rides, or is ridden on.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say where its pose is",
    note = "write `impl Posed for {Self} {{ type Pose = Pose2; fn pose(&self) -> Pose2 {{ .. }} fn set_pose(&mut self, pose: Pose2) {{ .. }} }}`"
)]
pub trait Posed: 'static {
    /// [`Pose2`] or [`Pose3`]. A rider and its parent have the same.
    type Pose: Pose;

    /// When a change of parent moves the record on a client's screen by no more than this distance, the step is spread
    /// over a few frames. A longer one is a teleport, and shows at once.
    const EASES_WITHIN: f32 = 16.0;

    /// The pose that the fields hold: in the parent's frame while the record rides, and otherwise in the world.
    fn pose(&self) -> Self::Pose;

    /// Writes those fields. A record that has no rotation ignores that part.
    fn set_pose(&mut self, pose: Self::Pose);
}

/// A record that has a field of type `R` which is marked `#[lync(rides)]`. `#[replicate]` implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no `{R}` that is marked `#[lync(rides)]`",
    label = "cannot ride on this"
)]
pub trait Rides<R> {}

/// A reference to a record whose pose is a `P`.
#[doc(hidden)]
pub trait ToParent<P> {
    type Parent: Posed<Pose = P>;
}

impl<T: Posed<Pose = P>, P> ToParent<P> for Reference<T> {
    type Parent = T;
}

/// What `#[replicate]` puts in [`Record::RIDES`].
#[doc(hidden)]
pub const fn riding<T: Posed, R: ToParent<T::Pose>>(field: usize) -> Riding<T> {
    fn raw<T: Posed>(record: &T) -> RawPose {
        record.pose().to_3d().to_raw()
    }
    Riding {
        field,
        pose: raw,
        set_pose: |record, pose| record.set_pose(Pose::from_3d(Pose3::from_raw(pose))),
        parent_type: TypeId::of::<R::Parent>,
        parent_pose: |parent: &dyn Any| parent.downcast_ref::<R::Parent>().map(raw),
    }
}

/// Whether two states of a record have their poses in different frames, so that nothing lies between them.
#[inline]
pub(crate) fn changes_parent<T: Record>(from: &T, to: &T) -> bool {
    from.ridden() != to.ridden()
}
