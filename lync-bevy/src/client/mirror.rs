//! Keeps the components of one type equal to a client's records.

use super::Shown;
use super::ids::{ClientIds, Sharing, Slot};
use crate::{LyncSystems, NetId};
use bevy_app::{App, PreUpdate};
use bevy_ecs::component::Mutable;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use lync::{Change, Fields, Record, View};

/// Marks an entity that the client made for the server's records. A server in the same app leaves it alone.
#[derive(Component, Clone, Copy, Debug)]
pub struct Remote;

/// A component of this entity has changed by a jump, which should not be drawn as a movement.
///
/// `Smooth` and `Predicted` entries send none, since they already draw it so.
#[derive(Message, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Jumped(pub Entity);

#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
struct Copying;

pub(super) fn plugin(app: &mut App) {
    let sweep = |mut ids: ResMut<ClientIds>, mut commands: Commands| {
        ids.sweep().for_each(|entity| commands.entity(entity).try_despawn());
    };
    app.init_resource::<ClientIds>()
        .add_message::<Jumped>()
        .add_systems(PreUpdate, sweep.after(Copying).in_set(LyncSystems::Mirror));
}

type Copies<'w, 's, T> = Query<'w, 's, &'static mut T, (With<Remote>, Allow<Disabled>)>;
type Names<'w, 's> = Query<'w, 's, &'static NetId, (With<Remote>, Allow<Disabled>)>;

pub(super) fn install<Client: 'static, V: Shown>(app: &mut App, shown: fn(&mut Client) -> &mut V, sharing: Sharing) {
    let slot = app.world_mut().resource_mut::<ClientIds>().register::<V::Record>(sharing);

    // The mirror releases an id before it removes the component, so this acts only on what the game removes.
    app.add_observer(move |removed: On<Remove<V::Record>>, names: Names, mut ids: ResMut<ClientIds>| {
        if let Ok(&NetId(id)) = names.get(removed.entity)
            && ids.held(slot).get(&id) == Some(&removed.entity)
        {
            ids.release(slot, id);
            ids.vacate(slot, id, removed.entity);
        }
    });

    let copy = move |mut client: NonSendMut<Client>,
                     ids: ResMut<ClientIds>,
                     copies: Copies<V::Record>,
                     commands: Commands,
                     mut jumps: MessageWriter<Jumped>| {
        let shown = shown(&mut client);
        let mut mirror = Mirror { slot, sharing, ids: ids.into_inner(), copies, commands };
        if let Some(view) = shown.view() {
            mirror.follow(view, &mut jumps);
            // The counts differ if the game has despawned a copy, or replaced the client.
            if view.len() == mirror.ids.held(slot).len() {
                return;
            }
        }
        mirror.compare_all(shown);
    };
    // One set may insert on an entity that another has spawned, so their commands must apply in the order they ran.
    let copy = copy.in_set(slot).before_ignore_deferred(slot.next());
    app.add_systems(PreUpdate, copy.in_set(Copying).in_set(LyncSystems::Mirror));
}

struct Mirror<'w, 's, 'c, 'd, 'i, T: Component<Mutability = Mutable>> {
    slot: Slot,
    sharing: Sharing,
    ids: &'i mut ClientIds,
    copies: Copies<'w, 's, T>,
    commands: Commands<'c, 'd>,
}

impl<T: Record + Component<Mutability = Mutable>> Mirror<'_, '_, '_, '_, '_, T> {
    fn follow(&mut self, view: &mut View<T>, jumps: &mut MessageWriter<Jumped>) {
        let mut leaving = Vec::new();
        for change in view.changes() {
            match change {
                Change::Added { id, record, .. } => _ = self.show(id, record, Fields::all::<T>()),
                Change::Changed { id, record, fields, jump, .. } => {
                    let entity = self.show(id, record, fields);
                    if jump {
                        jumps.write(Jumped(entity));
                    }
                }
                Change::Removed { id, .. } if self.sharing == Sharing::Shared => leaving.push(id),
                Change::Removed { id, .. } => self.hide(id),
            }
        }
        // A shared id that is back in the same frame is the same entity, where any other is a new record.
        leaving.into_iter().filter(|&id| !view.contains(id)).for_each(|id| self.hide(id));
    }

    fn compare_all(&mut self, shown: &impl Shown<Record = T>) {
        let present = shown.records().map(|(id, record)| self.show(id, record, Fields::all::<T>())).count();
        let held = self.ids.held(self.slot);
        if held.len() != present {
            let mut gone: Vec<i64> = held.keys().copied().filter(|&id| shown.record(id).is_none()).collect();
            gone.sort_unstable();
            gone.into_iter().for_each(|id| self.hide(id));
        }
    }

    /// Touches only those of `fields` that differ, so that `Changed` is true and a move allocates nothing.
    fn show(&mut self, id: i64, record: &T, fields: Fields) -> Entity {
        let Some(&entity) = self.ids.held(self.slot).get(&id) else { return self.add(id, record.clone()) };
        // An entity that this run has spawned is not in the query yet, and will have this very value.
        if let Ok(mut copy) = self.copies.get_mut(entity) {
            let fields = fields.filter(|field| !record.same_field(&copy, field));
            fields.iter().for_each(|field| copy.copy_field(record, field));
        }
        entity
    }

    fn add(&mut self, id: i64, record: T) -> Entity {
        let entity = match self.ids.home(self.slot, id).filter(|&home| self.commands.get_entity(home).is_ok()) {
            Some(home) => self.commands.entity(home).try_insert(record).id(),
            None => self.commands.spawn((Remote, NetId(id), record)).id(),
        };
        self.ids.hold(self.slot, id, entity);
        entity
    }

    fn hide(&mut self, id: i64) {
        let Some(entity) = self.ids.release(self.slot, id) else { return };
        match self.sharing {
            Sharing::Apart => self.commands.entity(entity).try_despawn(),
            Sharing::Shared => {
                self.commands.entity(entity).try_remove::<T>();
                self.ids.vacate(self.slot, id, entity);
            }
        }
    }
}
