//! Keeps a set equal to the components of one type.

use super::ids::{self, Original, ServerIds};
use super::owners;
use crate::NetId;
use bevy_app::App;
use bevy_ecs::component::Mutable;
use bevy_ecs::entity::{EntityHashMap, EntityHashSet};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{ScheduleLabel, SingleThreadedExecutor};
use lync::codec::Keying;
use lync::options::{Keys, OwnerRole, RecordKeys, Rewind, RouteKeys};
use lync::{Error, Fields, Patch, Record, ServerSet};
use std::hash::Hash;
use std::marker::PhantomData;

/// Makes this tick's changes to an entity a [jump](ServerSet::jump), as for a respawn or teleport. The plugin takes
/// it off again.
#[derive(Component, Clone, Copy, Debug, Default)]
#[component(storage = "SparseSet")]
pub struct Jump;

/// A component did not fit its set. Clients keep the last value that did, or get no record, until a change mends it.
///
/// The first of a run of these for one component is also logged as an error.
#[derive(Message, Clone, Debug, PartialEq)]
pub struct Refused {
    /// The component's entity.
    pub entity: Entity,
    /// Why, naming the record and the field.
    pub error: Error,
}

/// A record that is a component.
pub(super) trait Mirrored: Record + Component<Mutability = Mutable> {}

impl<T: Record + Component<Mutability = Mutable>> Mirrored for T {}

/// How an entity's record gets its key, which is all that the mirror does differently from one set to another.
pub(super) trait Filing<T: Record>: Keys<T> + Sized {
    /// What else an entity needs in order to have a record.
    type By: Component;

    fn add<C: OwnerRole<T>, H: Rewind<T>>(
        set: &mut ServerSet<T, Self, C, H>,
        id: i64,
        by: &Self::By,
        record: T,
    ) -> Result<(), Error>;

    fn refile<C: OwnerRole<T>, H: Rewind<T>>(
        set: &mut ServerSet<T, Self, C, H>,
        id: i64,
        by: &Self::By,
    ) -> Result<(), Error>;
}

impl<T: Record> Filing<T> for RecordKeys {
    type By = NetId;

    fn add<C: OwnerRole<T>, H: Rewind<T>>(
        set: &mut ServerSet<T, Self, C, H>,
        id: i64,
        _: &NetId,
        record: T,
    ) -> Result<(), Error> {
        set.add(id, record)
    }

    fn refile<C: OwnerRole<T>, H: Rewind<T>>(_: &mut ServerSet<T, Self, C, H>, _: i64, _: &NetId) -> Result<(), Error> {
        Ok(())
    }
}

impl<T: Record, K: Component + Clone + Eq + Hash> Filing<T> for RouteKeys<K> {
    type By = K;

    fn add<C: OwnerRole<T>, H: Rewind<T>>(
        set: &mut ServerSet<T, Self, C, H>,
        id: i64,
        key: &K,
        record: T,
    ) -> Result<(), Error> {
        set.add(id, key.clone(), record)
    }

    fn refile<C: OwnerRole<T>, H: Rewind<T>>(
        set: &mut ServerSet<T, Self, C, H>,
        id: i64,
        key: &K,
    ) -> Result<(), Error> {
        if set.key(id) == Some(key) { Ok(()) } else { set.route(id, key.clone()) }
    }
}

/// A schedule of its own, so that it can run once more on exit.
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct Mirroring;

#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
enum Stage {
    Prepare,
    Write,
}

/// What the mirror of `T` knows between ticks.
#[derive(Resource)]
pub(super) struct Ledger<T: Component> {
    /// The records that are the mirror's. The set may hold others, which it never touches.
    held: EntityHashMap<i64>,
    /// Entities with news that `Changed<T>` does not show. `RemovedComponents` would forget it after two frames, and
    /// there can be more between ticks.
    touched: Vec<Entity>,
    /// Entities whose last write was refused.
    failing: EntityHashSet,
    record: PhantomData<T>,
}

pub(super) fn plugin(app: &mut App) {
    let mut schedule = Schedule::new(Mirroring);
    // Every write needs the one server, so threads have nothing to share out.
    schedule.set_executor(SingleThreadedExecutor::new());
    schedule.configure_sets((Stage::Prepare, Stage::Write).chain()).add_systems(land.after(Stage::Write));
    app.add_schedule(schedule).add_message::<Refused>();
}

pub(super) fn run(world: &mut World) {
    owners::run(world);
    world.run_schedule(Mirroring);
    world.resource_mut::<ServerIds>().end_tick();
}

fn land(jumped: Query<Entity, (With<Jump>, Original)>, mut commands: Commands) {
    for entity in &jumped {
        commands.entity(entity).try_remove::<Jump>();
    }
}

type Matching<'w, 's, T, By, F = ()> = Query<'w, 's, (Entity, &'static NetId, &'static T, &'static By), (F, Original)>;

pub(super) fn install<Server: 'static, T: Mirrored, K: Filing<T>, C: OwnerRole<T>, H: Rewind<T>>(
    app: &mut App,
    set: fn(&mut Server) -> &mut ServerSet<T, K, C, H>,
) {
    let twice = app.world().contains_resource::<Ledger<T>>();
    assert!(!twice, "`{}` is mirrored twice: give each set a component of its own", T::NAME);
    app.insert_resource(Ledger::<T> {
        held: EntityHashMap::default(),
        touched: Vec::new(),
        failing: EntityHashSet::default(),
        record: PhantomData,
    });

    app.add_observer(|on: On<Remove<T>>, mut ledger: ResMut<Ledger<T>>| ledger.touched.push(on.entity))
        .add_observer(|on: On<Remove<K::By>>, mut ledger: ResMut<Ledger<T>>| ledger.touched.push(on.entity))
        .add_observer(|on: On<Discard<NetId>>, mut ledger: ResMut<Ledger<T>>| ledger.touched.push(on.entity))
        .add_observer(|on: On<Insert<NetId>>, mut ledger: ResMut<Ledger<T>>| ledger.touched.push(on.entity));

    let write = move |mut server: NonSendMut<Server>,
                      mut ledger: ResMut<Ledger<T>>,
                      all: Matching<T, K::By>,
                      changed: Matching<T, K::By, Changed<T>>,
                      jumping: Query<Entity, (With<Jump>, Original)>,
                      mut refusals: MessageWriter<Refused>| {
        let (set, ledger) = (set(&mut server), &mut *ledger);
        set.reserve_small_ids();
        ledger.drop_stale(set, &all);
        // The game may have cleared the set, or replaced the server.
        if set.len() < ledger.held.len() {
            ledger.touched.extend(all.iter().map(|(entity, ..)| entity));
        }
        let mut touched = std::mem::take(&mut ledger.touched);
        touched.sort_unstable_by_key(|entity| (entity.index_u32(), entity.to_bits()));
        touched.dedup();
        let rest = touched.into_iter().filter(|&entity| !changed.contains(entity));
        changed.iter().chain(rest.filter_map(|entity| all.get(entity).ok())).for_each(
            |(entity, id, record, filing)| {
                let outcome = ledger.write(set, entity, id.get(), record, filing);
                ledger.report(entity, outcome, &mut refusals);
            },
        );
        for &id in jumping.iter().filter_map(|entity| ledger.held.get(&entity)) {
            // It names no field, so it fails only if the game has removed the record by hand.
            _ = set.jump(id, |nothing| nothing);
        }
        if owners::are_written::<T, C>() {
            // These are the mirror's own writes, which must not be taken for an owner's.
            set.changes().for_each(drop);
        }
    };
    app.add_systems(Mirroring, (ids::name::<T>.in_set(Stage::Prepare), write.in_set(Stage::Write)));
    if owners::are_written::<T, C>() {
        owners::install(app, set);
    }
    if T::KEYING == Keying::Id {
        let retire = move |mut server: NonSendMut<Server>, ids: Res<ServerIds>| ids.retire_keys(set(&mut server));
        app.add_systems(Mirroring, retire.after(Stage::Write));
    }
}

type Rekeyed<T, K> = (With<T>, Changed<K>, Original);

/// Has the mirror of `T` look at the entities whose routing key has changed.
pub(super) fn follow_key<T: Component, K: Component>(app: &mut App) {
    let follow = |moved: Query<Entity, Rekeyed<T, K>>, mut ledger: ResMut<Ledger<T>>| ledger.touched.extend(&moved);
    app.add_systems(Mirroring, follow.in_set(Stage::Prepare));
}

impl<T: Mirrored> Ledger<T> {
    /// Whether the record with this id is the mirror's copy of this entity's component.
    pub fn holds(&self, entity: Entity, id: i64) -> bool {
        self.held.get(&entity) == Some(&id)
    }

    /// The ids of the records that are the mirror's.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = i64> {
        self.held.values().copied()
    }

    /// Takes a record that is in the set already for the copy of this entity's component.
    pub fn hold(&mut self, entity: Entity, id: i64) {
        self.held.insert(entity, id);
    }

    /// Lets go of a record that is no longer in the set. If the entity keeps its component, it gets a new one.
    pub fn release(&mut self, entity: Entity) {
        self.held.remove(&entity);
        self.touched.push(entity);
    }

    /// Removes the records that have lost their entity, component, key or id. A component that was taken off and put
    /// back within the tick keeps its record.
    fn drop_stale<K: Filing<T>, C: OwnerRole<T>, H: Rewind<T>>(
        &mut self,
        set: &mut ServerSet<T, K, C, H>,
        all: &Matching<T, K::By>,
    ) {
        for entity in &self.touched {
            let present = all.get(*entity).ok().map(|(_, id, ..)| id.get());
            if present.is_none() {
                self.failing.remove(entity);
            }
            if let Some(&id) = self.held.get(entity)
                && present != Some(id)
            {
                self.held.remove(entity);
                // It fails only if the game has already removed the record by hand.
                _ = set.remove(id);
            }
        }
    }

    #[inline]
    fn write<K: Filing<T>, C: OwnerRole<T>, H: Rewind<T>>(
        &mut self,
        set: &mut ServerSet<T, K, C, H>,
        entity: Entity,
        id: i64,
        record: &T,
        filing: &K::By,
    ) -> Result<(), Error> {
        let Some(stored) = set.get(id).filter(|_| self.held.contains_key(&entity)) else {
            self.held.remove(&entity);
            K::add(set, id, filing, record.clone())?;
            self.held.insert(entity, id);
            return Ok(());
        };
        let fields = Fields::all::<T>().filter(|field| !record.same_field(stored, field));
        if !fields.is_empty() {
            set.update(id, |_| Patch::of(record, fields))?;
        }
        // Only now, or a refused write would show the old value to the new key's audience.
        K::refile(set, id, filing)
    }

    #[inline]
    fn report(&mut self, entity: Entity, outcome: Result<(), Error>, refusals: &mut MessageWriter<Refused>) {
        match outcome {
            Ok(()) if self.failing.is_empty() => {}
            Ok(()) => _ = self.failing.remove(&entity),
            Err(error) => {
                if self.failing.insert(entity) {
                    tracing::error!("the {} of entity {entity} is not being sent: {error}", T::NAME);
                }
                refusals.write(Refused { entity, error });
            }
        }
    }
}
