//! Giving riders their poses in the world.

use crate::NetId;
use bevy_ecs::prelude::*;
use bevy_ecs::query::QueryFilter;
use lync::Error;
use lync::motion::Posed;

/// Where the entity's component `T` is in the world, whether or not it rides on another record. It is missing while
/// that has no answer, as for a rider whose parents lead into a circle.
#[derive(Component, Debug)]
pub struct WorldPose<T: Posed>(pub T::Pose);

impl<T: Posed> Clone for WorldPose<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Posed> Copy for WorldPose<T> {}

/// A call of `world_pose` on a server or a client, for a record's id.
pub(crate) type PoseOf<Side, T> = fn(&Side, i64) -> Result<<T as Posed>::Pose, Error>;

type Placed<T> = (Entity, &'static NetId, Has<T>, Option<&'static mut WorldPose<T>>);
type Concerned<T, OfSide> = (Or<(With<T>, With<WorldPose<T>>)>, OfSide);
type Riders<'w, 's, T, OfSide> = Query<'w, 's, Placed<T>, Concerned<T, OfSide>>;

/// A system that brings the poses of one side's entities up to date.
pub(crate) fn system<Side: 'static, T: Posed + Component, OfSide: QueryFilter + 'static>(
    pose_of: PoseOf<Side, T>,
) -> impl FnMut(NonSend<Side>, Riders<T, OfSide>, Commands) {
    move |side, entities, mut commands| {
        for (entity, id, has_record, held) in entities {
            match (pose_of(&side, id.get()).ok().filter(|_| has_record), held) {
                (Some(pose), Some(mut held)) if held.0 != pose => held.0 = pose,
                (Some(pose), None) => _ = commands.entity(entity).try_insert(WorldPose::<T>(pose)),
                (None, Some(_)) => _ = commands.entity(entity).try_remove::<WorldPose<T>>(),
                (Some(_), Some(_)) | (None, None) => {}
            }
        }
    }
}
