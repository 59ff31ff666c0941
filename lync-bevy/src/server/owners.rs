//! Copies what owners have done to their records back into the components.

use super::ids::{Original, ServerIds};
use super::mirror::{Ledger, Mirrored};
use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{ScheduleLabel, SingleThreadedExecutor};
use lync::options::{Keys, OwnerRole, Rewind};
use lync::{Cause, Change, ServerSet};

/// It runs after `receive`, for the game to see, and before the mirror, which would otherwise undo the steps and the
/// refereed writes that came in between.
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct CopyingBack;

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
    let copy_back = move |mut server: NonSendMut<Server>,
                          ids: Res<ServerIds>,
                          mut ledger: ResMut<Ledger<T>>,
                          mut components: Query<&mut T, Original>,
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
                    // A field that the game has changed too keeps the game's value, which the mirror then writes.
                    for field in fields.filter(|field| component.same_field(old, field)).iter() {
                        component.copy_field(record, field);
                    }
                }
                Change::Removed { cause, .. } => {
                    ledger.release(entity);
                    // A set that is cleared is filled again from the components, as one with no owners is.
                    if cause == Cause::Removed {
                        commands.entity(entity).try_remove::<T>();
                    }
                }
                Change::Added { .. } => {}
            }
        }
    };
    app.add_systems(CopyingBack, copy_back);
}
