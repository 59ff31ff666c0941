//! The ids of the server's entities.

use crate::{NetId, Remote};
use bevy_app::App;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use lync::options::{Keys, OwnerRole, Rewind};
use lync::{Record, Reference, ServerSet, To};
use std::any::Any;

/// Finds the server's entities by id. An entity's [`NetId`] is the way back.
#[derive(Resource, Default)]
pub struct ServerIds {
    entities: HashMap<i64, Entity>,
    last: i64,
    /// How many sets have been given a range of ids.
    ranges: i64,
    /// The ids that have lost their entities in this tick.
    lost: Vec<i64>,
    /// Those of the tick before.
    retired: Vec<i64>,
}

impl ServerIds {
    /// The entity with this id. Since a client can name any id, check that it may act on the entity.
    pub fn entity(&self, id: i64) -> Option<Entity> {
        self.entities.get(&id).copied()
    }

    /// The entity that a reference into a mirrored set names: `ids.resolve(&server.ships, gun.ship)`.
    pub fn resolve<T: Record, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>>(
        &self,
        set: &ServerSet<T, K, C, H>,
        reference: Reference<T>,
    ) -> Option<Entity> {
        self.entity(set.resolve(reference)?.0)
    }

    /// An id that has never been used, to spawn an entity with. One that is spawned without gets its id in
    /// [`LyncSystems::Mirror`](crate::LyncSystems::Mirror).
    pub fn allocate(&mut self) -> NetId {
        self.last += 1;
        NetId(self.last)
    }

    /// The first of a range of ids that no other set is given.
    pub(super) fn reserve_range(&mut self) -> i64 {
        self.ranges += 1;
        self.ranges << 40
    }

    /// Empties the audiences of dead entities in a set that is keyed by id. The set drops an audience with its record,
    /// but would keep for ever one that was given while the entity had none. It is a tick late, so that a message to
    /// those viewers still reaches them.
    pub(super) fn retire_keys<T: Record, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>>(
        &self,
        set: &mut ServerSet<T, K, C, H>,
    ) {
        for &id in self.retired.iter().filter(|&id| !self.entities.contains_key(id)) {
            if let Some(key) = (&id as &dyn Any).downcast_ref::<K::Key>()
                && !set.contains(id)
            {
                set.audience(key.clone(), To::Nobody);
            }
        }
    }

    pub(super) fn end_tick(&mut self) {
        self.retired = std::mem::take(&mut self.lost);
    }
}

/// The server's own entities, and not the copies that a client in the same app makes. Disabling one does not hide it.
pub(super) type Original = (Without<Remote>, Allow<Disabled>);

pub(super) fn plugin(app: &mut App) {
    app.init_resource::<ServerIds>().add_observer(remember).add_observer(forget);
}

fn remember(inserted: On<Insert<NetId>>, named: Query<&NetId, Original>, mut ids: ResMut<ServerIds>) {
    if let Ok(id) = named.get(inserted.entity) {
        ids.entities.insert(id.get(), inserted.entity);
    }
}

fn forget(discarded: On<Discard<NetId>>, named: Query<&NetId, Original>, mut ids: ResMut<ServerIds>) {
    if let Ok(id) = named.get(discarded.entity) {
        ids.entities.remove(&id.get());
        ids.lost.push(id.get());
    }
}

type Unnamed<T> = (With<T>, Without<NetId>, Original);

pub(super) fn name<T: Component>(new: Query<Entity, Unnamed<T>>, mut ids: ResMut<ServerIds>, mut commands: Commands) {
    for entity in &new {
        // Another of its components may have asked first.
        commands.entity(entity).try_insert_if_new(ids.allocate());
    }
}
