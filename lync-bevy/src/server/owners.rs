//! Copies what owners, steps and parents have done to records back into the components.

use super::adoption::Adopted;
use super::ids::{Original, ServerIds};
use super::mirror::{Ledger, Mirrored};
use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{ScheduleLabel, SingleThreadedExecutor};
use lync::options::{Keys, OwnerRole, Rewind};
use lync::{Cause, Change, Fields, ServerSet};

/// It runs after `receive`, for the game to see, and before the mirror, which would otherwise undo the steps and the
/// refereed writes that came in between.
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct CopyingBack;

#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Copying;

/// Whether anything but the mirror writes to such a set. A rider is dropped by its parent, and boards through the set.
pub(super) const fn are_written<T: Mirrored, C: OwnerRole<T>>() -> bool {
    C::HAS_ACTIVE_OWNERS || T::RIDES.is_some()
}

pub(super) fn plugin(app: &mut App) {
    let mut schedule = Schedule::new(CopyingBack);
    schedule.set_executor(SingleThreadedExecutor::new());
    app.add_schedule(schedule);
}

pub(super) fn run(world: &mut World) {
    world.run_schedule(CopyingBack);
}

pub(super) fn install<Server: 'static, T: Mirrored, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>>(
    app: &mut App,
    set: fn(&mut Server) -> &mut ServerSet<T, K, C, H>,
) {
    set(&mut app.world_mut().non_send_mut::<Server>()).watch();
    let copy_back = move |mut server: NonSendMut<Server>,
                          ids: Res<ServerIds>,
                          mut ledger: ResMut<Ledger<T>>,
                          mut components: Query<&mut T, Original>,
                          adopted: Query<(), (With<Adopted<T>>, Original)>,
                          mut commands: Commands| {
        let set = set(&mut server);
        // The game may have replaced the server since the last time.
        set.watch();
        for change in set.changes() {
            let id = change.id();
            let Some(entity) = ids.entity(id).filter(|&entity| ledger.holds(entity, id)) else { continue };
            match change {
                Change::Changed { record, old, fields, .. } => {
                    let Ok(mut component) = components.get_mut(entity) else { continue };
                    merge(&mut component, old, record, fields);
                }
                Change::Removed { cause, .. } => {
                    ledger.release(entity);
                    // A set that is cleared is filled again from the game's own entities, as one with no owners is.
                    if adopted.contains(entity) {
                        commands.entity(entity).try_despawn();
                    } else if cause == Cause::Removed {
                        commands.entity(entity).try_remove::<T>();
                    }
                }
                Change::Added { .. } => {}
            }
        }
    };
    app.add_systems(CopyingBack, copy_back.in_set(Copying));
}

/// Gives a component the `fields` that its record has changed. One that the game has changed too keeps the game's value,
/// which the mirror then writes.
fn merge<T: Mirrored>(component: &mut Mut<T>, old: &T, record: &T, fields: Fields) {
    // A pose means nothing in another frame than it was written in, so it stays with whichever has changed the parent.
    let reseated = [&**component, record].into_iter().find(|state| state.ridden() != old.ridden());
    let pose = T::RIDES.zip(reseated).map(|(riding, state)| (riding.pose)(state));
    for field in fields.filter(|field| component.same_field(old, field)).iter() {
        component.copy_field(record, field);
    }
    if let Some((riding, pose)) = T::RIDES.zip(pose).filter(|(riding, pose)| (riding.pose)(component) != *pose) {
        (riding.set_pose)(component, pose);
    }
}
