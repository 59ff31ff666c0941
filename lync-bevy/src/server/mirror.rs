//! Keeps a set equal to the components of one type.

use super::ids::{self, Original, ServerIds};
use crate::NetId;
use bevy_app::App;
use bevy_ecs::entity::{EntityHashMap, EntityHashSet};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{ScheduleLabel, SingleThreadedExecutor};
use lync::codec::Keying;
use lync::{Error, Fields, Patch, Record, RoutedSet, ServerSet};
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

/// A set that components can be mirrored into.
pub(super) trait Target: 'static {
    type Record: Record + Component;
    type Key: Clone + Eq + Hash + Send + 'static;
    /// What else an entity needs in order to have a record.
    type Filing: Component;

    fn records(&mut self) -> &mut ServerSet<Self::Record, Self::Key>;
    fn file(&mut self, id: i64, filing: &Self::Filing, record: Self::Record) -> Result<(), Error>;
    fn refile(&mut self, id: i64, filing: &Self::Filing) -> Result<(), Error>;
}

impl<T: Record + Component> Target for ServerSet<T> {
    type Record = T;
    type Key = T::Key;
    type Filing = NetId;

    fn records(&mut self) -> &mut Self {
        self
    }

    fn file(&mut self, id: i64, _: &NetId, record: T) -> Result<(), Error> {
        self.add(id, record)
    }

    fn refile(&mut self, _: i64, _: &NetId) -> Result<(), Error> {
        Ok(())
    }
}

impl<T: Record + Component, K: Component + Clone + Eq + Hash> Target for RoutedSet<T, K> {
    type Record = T;
    type Key = K;
    type Filing = K;

    fn records(&mut self) -> &mut ServerSet<T, K> {
        self
    }

    fn file(&mut self, id: i64, key: &K, record: T) -> Result<(), Error> {
        self.add(id, key.clone(), record)
    }

    fn refile(&mut self, id: i64, key: &K) -> Result<(), Error> {
        if self.key(id) == Some(key) { Ok(()) } else { self.route(id, key.clone()) }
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
struct Ledger<T: Component> {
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
    world.run_schedule(Mirroring);
    world.resource_mut::<ServerIds>().end_tick();
}

fn land(jumped: Query<Entity, (With<Jump>, Original)>, mut commands: Commands) {
    for entity in &jumped {
        commands.entity(entity).try_remove::<Jump>();
    }
}

type Parts<M> = (Entity, &'static NetId, &'static <M as Target>::Record, &'static <M as Target>::Filing);
type Matching<'w, 's, M, F = ()> = Query<'w, 's, Parts<M>, (F, Original)>;

pub(super) fn install<Server: 'static, M: Target>(app: &mut App, set: fn(&mut Server) -> &mut M) {
    let twice = app.world().contains_resource::<Ledger<M::Record>>();
    assert!(!twice, "`{}` is mirrored twice: give each set a component of its own", M::Record::NAME);
    let (held, touched, failing, record) = Default::default();
    app.insert_resource(Ledger::<M::Record> { held, touched, failing, record });

    type Book<'w, M> = ResMut<'w, Ledger<<M as Target>::Record>>;
    app.add_observer(|on: On<Remove<M::Record>>, mut ledger: Book<M>| ledger.touched.push(on.entity))
        .add_observer(|on: On<Remove<M::Filing>>, mut ledger: Book<M>| ledger.touched.push(on.entity))
        .add_observer(|on: On<Discard<NetId>>, mut ledger: Book<M>| ledger.touched.push(on.entity))
        .add_observer(|on: On<Insert<NetId>>, mut ledger: Book<M>| ledger.touched.push(on.entity));

    let write = move |mut server: NonSendMut<Server>,
                      mut ledger: Book<M>,
                      all: Matching<M>,
                      changed: Matching<M, Changed<M::Record>>,
                      jumping: Query<Entity, (With<Jump>, Original)>,
                      mut refusals: MessageWriter<Refused>| {
        let (set, ledger) = (set(&mut server), &mut *ledger);
        ledger.drop_stale(set, &all);
        // The game may have cleared the set, or replaced the server.
        if set.records().len() < ledger.held.len() {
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
            _ = set.records().jump(id, |nothing| nothing);
        }
    };
    app.add_systems(Mirroring, (ids::name::<M::Record>.in_set(Stage::Prepare), write.in_set(Stage::Write)));
    if M::Record::KEYING == Keying::Id {
        let retire =
            move |mut server: NonSendMut<Server>, ids: Res<ServerIds>| ids.retire_keys(set(&mut server).records());
        app.add_systems(Mirroring, retire.after(Stage::Write));
    }
}

type Rekeyed<T, K> = (With<T>, Changed<K>, Original);

/// Has the mirror of `T` look at the entities whose routing key has changed.
pub(super) fn follow_key<T: Component, K: Component>(app: &mut App) {
    let follow = |moved: Query<Entity, Rekeyed<T, K>>, mut ledger: ResMut<Ledger<T>>| ledger.touched.extend(&moved);
    app.add_systems(Mirroring, follow.in_set(Stage::Prepare));
}

impl<T: Record + Component> Ledger<T> {
    /// Removes the records that have lost their entity, component, key or id. A component that was taken off and put
    /// back within the tick keeps its record.
    fn drop_stale<M: Target<Record = T>>(&mut self, set: &mut M, all: &Matching<M>) {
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
                _ = set.records().remove(id);
            }
        }
    }

    #[inline]
    fn write<M>(&mut self, set: &mut M, entity: Entity, id: i64, record: &T, filing: &M::Filing) -> Result<(), Error>
    where
        M: Target<Record = T>,
    {
        let Some(stored) = set.records().get(id).filter(|_| self.held.contains_key(&entity)) else {
            self.held.remove(&entity);
            set.file(id, filing, record.clone())?;
            self.held.insert(entity, id);
            return Ok(());
        };
        let fields = Fields::all::<T>().filter(|field| !record.same_field(stored, field));
        if !fields.is_empty() {
            set.records().update(id, |_| Patch::of(record, fields))?;
        }
        // Only now, or a refused write would show the old value to the new key's audience.
        set.refile(id, filing)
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
