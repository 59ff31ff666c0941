//! Makes entities for the records that a predicted world's step, or the game, has added to a mirrored set.

use super::ids::ServerIds;
use super::mirror::{Ledger, Mirrored};
use super::owners::{Copying, CopyingBack};
use crate::NetId;
use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_platform::collections::HashSet;
use lync::ServerSet;
use lync::options::{OwnerRole, RecordKeys, Rewind};
use std::marker::PhantomData;

/// Marks an entity that was made for a record of this type, and despawns when that is removed.
#[derive(Component)]
pub(super) struct Adopted<T: Mirrored>(PhantomData<fn() -> T>);

/// The ids below this are those that the plugin gives to entities.
const FIRST_OF_SETS: i64 = 1 << 32;

pub(super) fn install<Server: 'static, T: Mirrored, C: OwnerRole<T>, H: Rewind<T>>(
    app: &mut App,
    set: fn(&mut Server) -> &mut ServerSet<T, RecordKeys, C, H>,
) {
    // Records with one id are one entity on both sides, so two sets must not number theirs alike.
    let first_id = app.world_mut().resource_mut::<ServerIds>().reserve_range();
    set(&mut app.world_mut().non_send_mut::<Server>()).skip_ids_below(first_id);

    let adopt = move |mut server: NonSendMut<Server>,
                      ids: Res<ServerIds>,
                      mut ledger: ResMut<Ledger<T>>,
                      mut commands: Commands| {
        let set = set(&mut server);
        // The game may have replaced the server since the last time.
        set.skip_ids_below(first_id);
        if set.len() <= ledger.ids().len() {
            return;
        }
        let held = HashSet::<i64>::from_iter(ledger.ids());
        let mut new = Vec::from_iter(set.iter().filter(|(id, _)| *id >= FIRST_OF_SETS && !held.contains(id)));
        new.sort_unstable_by_key(|&(id, _)| id);
        for (id, record) in new {
            let entity = match ids.entity(id) {
                Some(entity) => commands.entity(entity).try_insert(record.clone()).id(),
                None => commands.spawn((NetId(id), Adopted::<T>(PhantomData), record.clone())).id(),
            };
            ledger.hold(entity, id);
        }
    };
    app.add_systems(CopyingBack, adopt.after(Copying));
}
