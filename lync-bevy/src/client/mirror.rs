//! Keeps the components of one type equal to a client's records.

use super::Shown;
use super::ids::{ClientIds, Sharing, Slot};
use crate::{LyncSystems, NetId};
use bevy_app::{App, PostUpdate, PreUpdate};
use bevy_ecs::component::Mutable;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleLabel;
use lync::halves::Replica;
use lync::{Change, Fields, Record};
use std::collections::BTreeSet;
use std::hint::black_box;

/// How many records have their entities fetched together.
const BATCH: usize = 64;

/// Marks an entity that the client made for the server's records. A server in the same app leaves it alone.
#[derive(Component, Clone, Copy, Debug)]
pub struct Remote;

/// A component of this entity has changed by a jump, which should not be drawn as a movement.
///
/// Interpolated sets send none, since they already draw it so.
#[derive(Message, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Jumped(pub Entity);

#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    Copy,
    Sweep,
}

pub(super) fn plugin(app: &mut App) {
    let sweep = |mut ids: ResMut<ClientIds>, mut commands: Commands| {
        ids.sweep().for_each(|entity| commands.entity(entity).try_despawn());
    };
    app.init_resource::<ClientIds>().add_message::<Jumped>();
    let mirrored_all = |mut ids: ResMut<ClientIds>| ids.mirrored_all();
    app.add_systems(PreUpdate, mirrored_all.after(Stage::Copy).before(Stage::Sweep).in_set(LyncSystems::Mirror));
    for schedule in [PreUpdate.intern(), PostUpdate.intern()] {
        app.configure_sets(schedule, (Stage::Copy, Stage::Sweep).chain().in_set(LyncSystems::Mirror))
            .add_systems(schedule, sweep.in_set(Stage::Sweep));
    }
}

/// The client's entities, and not those of a server in the same app.
pub(super) type Copied = (With<Remote>, Allow<Disabled>);

type Copies<'w, 's, T> = Query<'w, 's, &'static mut T, Copied>;
type Names<'w, 's> = Query<'w, 's, &'static NetId, Copied>;

pub(super) fn install<Client: 'static, V: Shown>(app: &mut App, shown: fn(&mut Client) -> &mut V, sharing: Sharing) {
    let slot = app.world_mut().resource_mut::<ClientIds>().register::<V::Record>(sharing);

    // The mirror releases an id before it removes the component, so this acts only on what the game removes.
    app.add_observer(move |removed: On<Remove<V::Record>>, names: Names, mut ids: ResMut<ClientIds>| {
        if let Ok(&NetId(id)) = names.get(removed.entity)
            && ids.held(slot).get(&id) == Some(&removed.entity)
        {
            ids.lose(slot, id, removed.entity);
        }
    });

    let copy = move |mut client: NonSendMut<Client>,
                     ids: ResMut<ClientIds>,
                     copies: Copies<V::Record>,
                     commands: Commands,
                     mut last_frame: Local<Option<u64>>,
                     mut jumps: MessageWriter<Jumped>| {
        let shown = shown(&mut client);
        let mut mirror = Mirror { slot, sharing, ids: ids.into_inner(), copies, commands, removed: BTreeSet::new() };
        if let Some(replica) = shown.replica() {
            mirror.follow(replica, &mut jumps);
            // The counts differ if the game has despawned a copy, or replaced the client.
            if replica.len() == mirror.ids.held(slot).len() {
                return;
            }
        } else {
            mirror.removed.extend(shown.take_removed());
            if let Some((frame, redrawn)) = shown.redrawn() {
                let is_next = last_frame.replace(frame).is_some_and(|last| last + 1 == frame);
                if !mirror.ids.take_loss(slot) && is_next {
                    return mirror.apply(redrawn.map(|(id, record)| (id, record, None)));
                }
            }
        }
        mirror.compare_all(shown);
    };
    // One set may insert on an entity that another has spawned, so their commands must apply in the order they ran.
    let in_order = || copy.in_set(slot).before_ignore_deferred(slot.next()).in_set(Stage::Copy);
    app.add_systems(PreUpdate, in_order());
    if V::FOLLOWS_INPUT {
        app.add_systems(PostUpdate, in_order());
    } else {
        app.configure_sets(PostUpdate, slot.before_ignore_deferred(slot.next()));
    }
}

/// A record on its way into a component.
struct Showing<'r, T> {
    id: i64,
    record: &'r T,
    /// The fields that differ, if that is known.
    changed: Option<Fields>,
    entity: Option<Entity>,
}

struct Mirror<'w, 's, 'c, 'd, 'i, T: Component<Mutability = Mutable>> {
    slot: Slot,
    sharing: Sharing,
    ids: &'i mut ClientIds,
    copies: Copies<'w, 's, T>,
    commands: Commands<'c, 'd>,
    /// The ids whose records have gone in this frame, and that no new record has taken so far.
    removed: BTreeSet<i64>,
}

impl<T: Record + Component<Mutability = Mutable>> Mirror<'_, '_, '_, '_, '_, T> {
    fn follow(&mut self, replica: &mut Replica<T>, jumps: &mut MessageWriter<Jumped>) {
        let mut jumped = Vec::new();
        self.apply(replica.changes().map(|change| match change {
            Change::Added { id, record, .. } => (id, Some(record), None),
            Change::Changed { id, record, fields, jump, .. } => {
                if jump {
                    jumped.push(id);
                }
                (id, Some(record), Some(fields))
            }
            Change::Removed { id, .. } => (id, None, None),
        }));
        jumps.write_batch(jumped.iter().filter_map(|id| self.ids.held(self.slot).get(id).copied().map(Jumped)));
    }

    /// Gives each id's entity its record, or takes the component away if there is no record.
    fn apply<'r>(&mut self, news: impl Iterator<Item = (i64, Option<&'r T>, Option<Fields>)>) {
        let mut batch = Vec::with_capacity(BATCH);
        for (id, record, changed) in news {
            let Some(record) = record else {
                self.removed.insert(id);
                continue;
            };
            // A record that takes the id of one that has gone is a new entity, unless other records keep the old one.
            if self.removed.remove(&id)
                && let Some(entity) = self.ids.release_if_alone(self.slot, id)
            {
                self.commands.entity(entity).try_despawn();
            }
            batch.push(Showing { id, record, changed, entity: None });
            if batch.len() == BATCH {
                self.show(&mut batch);
            }
        }
        self.show(&mut batch);
        for id in std::mem::take(&mut self.removed) {
            self.hide(id);
        }
    }

    fn compare_all(&mut self, shown: &impl Shown<Record = T>) {
        let mut present = 0;
        self.apply(shown.records().inspect(|_| present += 1).map(|(id, record)| (id, Some(record), None)));
        let held = self.ids.held(self.slot);
        if held.len() != present {
            let mut gone: Vec<i64> = held.keys().copied().filter(|&id| shown.record(id).is_none()).collect();
            gone.sort_unstable();
            gone.into_iter().for_each(|id| self.hide(id));
        }
    }

    /// Touches only the fields that differ, so that `Changed` is true and a move allocates nothing.
    ///
    /// An id, its entity's place and its component are three cache misses, each waiting for the last. With a short
    /// loop for each, those of different records overlap.
    fn show(&mut self, batch: &mut Vec<Showing<T>>) {
        let held = self.ids.held(self.slot);
        batch.iter_mut().for_each(|showing| showing.entity = held.get(&showing.id).copied());
        black_box(
            batch.iter().filter_map(|showing| showing.entity).filter(|&entity| self.copies.contains(entity)).count(),
        );
        for Showing { id, record, changed, entity } in batch.drain(..) {
            let Some(entity) = entity else {
                if !self.ids.held(self.slot).contains_key(&id) {
                    self.add(id, record.clone());
                }
                continue;
            };
            // An entity that this run has spawned is not in the query yet, and will have this very value.
            if let Ok(mut copy) = self.copies.get_mut(entity) {
                let fields = changed.unwrap_or_else(|| differing(record, &copy));
                fields.iter().for_each(|field| copy.copy_field(record, field));
            }
        }
    }

    fn add(&mut self, id: i64, record: T) {
        let entity = match self.ids.home(self.slot, id).filter(|&home| self.commands.get_entity(home).is_ok()) {
            Some(home) => self.commands.entity(home).try_insert(record).id(),
            None => self.commands.spawn((Remote, NetId(id), record)).id(),
        };
        self.ids.hold(self.slot, id, entity);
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

/// Not inlined, or the compiler reads all of both records even where the changed fields are known.
#[inline(never)]
fn differing<T: Record>(record: &T, copy: &T) -> Fields {
    Fields::all::<T>().filter(|field| !record.same_field(copy, field))
}
