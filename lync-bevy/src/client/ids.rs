//! Which entity each of a client's records is on.

use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use lync::options::{Draw, OwnerRole};
use lync::{Record, Reference, View};
use std::any::TypeId;

/// Finds a client's entities by id. An entity's [`NetId`](crate::NetId) is the way back.
#[derive(Resource, Default)]
pub struct ClientIds {
    tables: Vec<Table>,
    /// Entities that have lost a record since the last sweep. One lives on if it has another by the next.
    vacated: HashMap<(Space, i64), Entity>,
    /// Those from which the game has removed a component. They wait until every set has had its turn to put it back.
    stripped: HashMap<(Space, i64), Entity>,
}

/// Whether a set's ids are those of the server's entities.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sharing {
    Shared,
    Apart,
}

/// A set's place among the tables.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Slot(usize);

impl Slot {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// Where an id names one entity.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Space {
    Shared,
    Of(Slot),
}

struct Table {
    record: TypeId,
    space: Space,
    entities: HashMap<i64, Entity>,
    /// Whether the game has removed one of the components.
    has_loss: bool,
}

impl ClientIds {
    /// The copy of the server's entity with this id, if any of its components is in sight.
    pub fn entity(&self, id: i64) -> Option<Entity> {
        self.find(Space::Shared, id)
    }

    /// The entity that has the record of type `T` with this id. It is the way to those that
    /// [`spawn`](crate::ClientPlugin::spawn) makes.
    pub fn entity_with<T: Record>(&self, id: i64) -> Option<Entity> {
        self.table_of::<T>()?.entities.get(&id).copied()
    }

    /// The entity that a reference names: `ids.resolve(&client.ships, gun.ship)`. There is none if the record is gone
    /// or hidden, or is interpolated and not drawn yet.
    pub fn resolve<T: Record, C: OwnerRole<T>, D: Draw<T>>(
        &self,
        view: &View<T, C, D>,
        reference: Reference<T>,
    ) -> Option<Entity> {
        let (id, record) = view.resolve(reference)?;
        // An earlier record with the same id can still be drawn, and the entity is then that one's.
        let is_drawn = view.get(id).is_some_and(|drawn| std::ptr::eq(drawn, record));
        self.entity_with::<T>(id).filter(|_| is_drawn)
    }

    fn table_of<T: Record>(&self) -> Option<&Table> {
        self.tables.iter().find(|table| table.record == TypeId::of::<T>())
    }

    fn find(&self, space: Space, id: i64) -> Option<Entity> {
        self.tables.iter().filter(|table| table.space == space).find_map(|table| table.entities.get(&id).copied())
    }

    pub(super) fn register<T: Record>(&mut self, sharing: Sharing) -> Slot {
        assert!(
            self.table_of::<T>().is_none(),
            "`{}` is mirrored twice: give each set a component of its own",
            T::NAME
        );
        let slot = Slot(self.tables.len());
        let space = if sharing == Sharing::Shared { Space::Shared } else { Space::Of(slot) };
        self.tables.push(Table { record: TypeId::of::<T>(), space, entities: HashMap::default(), has_loss: false });
        slot
    }

    pub(super) fn held(&self, slot: Slot) -> &HashMap<i64, Entity> {
        &self.tables[slot.0].entities
    }

    /// The entity that a new record belongs on, if there has been one. The game may have despawned it.
    pub(super) fn home(&self, slot: Slot, id: i64) -> Option<Entity> {
        let space = self.tables[slot.0].space;
        self.find(space, id).or_else(|| self.vacated.get(&(space, id)).or(self.stripped.get(&(space, id))).copied())
    }

    pub(super) fn hold(&mut self, slot: Slot, id: i64, entity: Entity) {
        self.tables[slot.0].entities.insert(id, entity);
    }

    pub(super) fn release(&mut self, slot: Slot, id: i64) -> Option<Entity> {
        self.tables[slot.0].entities.remove(&id)
    }

    /// Forgets and returns the entity of a record, unless it has a record of another set too.
    pub(super) fn release_if_alone(&mut self, slot: Slot, id: i64) -> Option<Entity> {
        let (entity, space) = (self.release(slot, id)?, self.tables[slot.0].space);
        if self.find(space, id).is_some() {
            self.hold(slot, id, entity);
            return None;
        }
        self.vacated.remove(&(space, id));
        self.stripped.remove(&(space, id));
        Some(entity)
    }

    pub(super) fn vacate(&mut self, slot: Slot, id: i64, entity: Entity) {
        self.vacated.insert((self.tables[slot.0].space, id), entity);
    }

    /// Notes that the game has removed a component, or despawned its entity.
    pub(super) fn lose(&mut self, slot: Slot, id: i64, entity: Entity) {
        self.release(slot, id);
        self.stripped.insert((self.tables[slot.0].space, id), entity);
        self.tables[slot.0].has_loss = true;
    }

    /// Whether that has happened since the last call.
    pub(super) fn take_loss(&mut self, slot: Slot) -> bool {
        std::mem::take(&mut self.tables[slot.0].has_loss)
    }

    /// Notes that every set has been mirrored, so that whatever the game has removed and is still there has come back.
    pub(super) fn mirrored_all(&mut self) {
        for (name, entity) in self.stripped.drain() {
            self.vacated.entry(name).or_insert(entity);
        }
    }

    /// Takes the entities that have no record left, in the order of their ids.
    pub(super) fn sweep(&mut self) -> impl Iterator<Item = Entity> + use<> {
        let vacated = std::mem::take(&mut self.vacated).into_iter();
        let empty = vacated.filter(|&((space, id), entity)| self.find(space, id) != Some(entity));
        let mut empty: Vec<_> = empty.map(|((_, id), entity)| (id, entity)).collect();
        empty.sort_unstable();
        empty.into_iter().map(|(_, entity)| entity)
    }
}
