//! What the mark `rides` tells of a record, in a form that needs no bounds on its type.

use std::any::{Any, TypeId};

/// A position and a quaternion.
pub type RawPose = ([f32; 3], [f32; 4]);

pub struct Riding<T> {
    /// The reference to the parent.
    pub field: usize,
    pub pose: fn(&T) -> RawPose,
    pub set_pose: fn(&mut T, RawPose),
    pub parent_type: fn() -> TypeId,
    /// The pose of a record of that type.
    pub parent_pose: fn(&dyn Any) -> Option<RawPose>,
}
