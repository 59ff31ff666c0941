//! The two Bevy apps, whatever carries their messages.

use std::hint::black_box;

use anyhow::{Result, anyhow};
use bench_driver::{Id, Op, Record, Replica, Scenario, Shape, Sight, Workload, by_hand};
use bevy::ecs::component::Mutable;
use bevy::prelude::*;
use bevy::state::app::StatesPlugin;
use bevy_replicon::client::confirm_history::EntityReplicated;
use bevy_replicon::prelude::*;
use bevy_replicon::server::visibility::client_visibility::ClientVisibility;
use bevy_replicon::server::visibility::filters_mask::FilterBit;
use bevy_replicon::server::visibility::registry::FilterRegistry;
use bevy_replicon::shared::replication::registry::ReplicationRegistry;

use crate::components::{
    self, Announcement, Car, Hp, Keyed, Label, Mover, Place, Pos, Rot, Stat, Team, Title, each_stat,
};

/// An app with one side's plugins alone, and only the rules that the scenario needs.
fn app(scenario: &Scenario, side: impl PluginGroup) -> App {
    let mut app = App::new();
    app.add_plugins((MinimalPlugins, StatesPlugin, side));
    match scenario.shape() {
        Shape::Body => app.replicate::<Car>().replicate::<Place>().replicate::<Rot>(),
        _ => app.replicate::<Label>().replicate::<Team>().replicate::<Hp>().replicate::<Pos>().replicate::<Title>(),
    };
    if scenario.shape() == Shape::Wide {
        each_stat!(N => app.replicate::<Stat<N>>());
    }
    if scenario.workload == Workload::Event {
        app.add_server_event::<Announcement>(Channel::Ordered);
    }
    app
}

pub struct GameServer {
    pub app: App,
    /// By seat.
    pub clients: Vec<Option<Entity>>,
    /// By id.
    entities: Vec<Entity>,
    keyed: bool,
    /// Sight that changes pair by pair is set by hand, since a filter would look at every client again.
    fog: Option<FilterBit>,
}

impl GameServer {
    pub fn new(scenario: &Scenario, backend: impl FnOnce(&mut App)) -> Self {
        let side = RepliconPlugins.set(ServerPlugin::new(PostUpdate));
        let mut app = app(scenario, side.disable::<ClientPlugin>().disable::<ClientMessagePlugin>());
        let keyed = matches!(scenario.sight(), Sight::Cells(_) | Sight::Owner);
        if keyed {
            app.add_visibility_filter::<Keyed>();
        }
        let fog = (scenario.sight() == Sight::PerRecord).then(|| {
            app.world_mut().resource_scope(|world, mut filters: Mut<FilterRegistry>| {
                world.resource_scope(|world, mut registry: Mut<ReplicationRegistry>| {
                    filters.register_scope::<Entity>(world, &mut registry, ScopeLifetime::WhileVisible)
                })
            })
        });
        backend(&mut app);
        app.finish();
        Self { app, clients: vec![None; scenario.clients as usize], entities: Vec::new(), keyed, fog }
    }

    pub fn joined(&mut self) -> usize {
        let world = self.app.world_mut();
        world.query::<&AuthorizedClient>().iter(world).len()
    }

    /// Makes the writes and runs a frame, which receives and sends.
    pub fn tick(&mut self, ops: &[Op]) -> Result<()> {
        for op in ops {
            self.apply(op).ok_or_else(|| anyhow!("cannot apply {op:?}"))?;
        }
        self.app.update();
        Ok(())
    }

    fn apply(&mut self, op: &Op) -> Option<()> {
        let world = self.app.world_mut();
        match *op {
            Op::Add(_, ref record, key, keeps_moving) => {
                let mut entity = if self.keyed {
                    components::spawn(world, record, (Replicated, Keyed(key)))
                } else {
                    components::spawn(world, record, Replicated)
                };
                if keeps_moving {
                    entity.insert(Mover);
                }
                let entity = entity.id();
                self.entities.push(entity);
                if let Some(fog) = self.fog {
                    for &client in self.clients.iter().flatten() {
                        world.get_mut::<ClientVisibility>(client)?.set(entity, fog, false);
                    }
                }
            }
            Op::Remove(id) => world.entity_mut(self.entities[id.index()]).despawn(),
            Op::Move(id, pos) => self.set(id, Pos(by_hand::pack_pos(pos)))?,
            Op::Hp(id, hp) => self.set(id, Hp(hp))?,
            Op::Stat(id, index, value) => each_stat!(N => if N == usize::from(index) {
                self.set(id, Stat::<N>(value.to_le_bytes()))?
            }),
            Op::Pose(id, pos, rot) => {
                self.set(id, Place(by_hand::pack_place(pos)))?;
                self.set(id, Rot(by_hand::pack_rot(rot)))?;
            }
            Op::Rekey(id, key) => _ = world.entity_mut(self.entities[id.index()]).insert(Keyed(key)),
            Op::Sight(id, seat, shown) => {
                let mut visibility = world.get_mut::<ClientVisibility>(self.clients[seat.index()]?)?;
                visibility.set(self.entities[id.index()], self.fog?, shown);
            }
            Op::Announce(text) => {
                world.server_trigger(ToClients { targets: SendTargets::CLIENTS_ONLY, message: Announcement(text) });
            }
        }
        Some(())
    }

    /// A write that quantises to the value already there is not a change, as in Lync.
    fn set<C: Component<Mutability = Mutable> + PartialEq>(&mut self, id: Id, value: C) -> Option<()> {
        self.app.world_mut().get_mut::<C>(self.entities[id.index()])?.set_if_neq(value);
        Some(())
    }
}

pub struct GameClient {
    pub app: App,
}

/// Changes read since the last tick.
#[derive(Resource, Default)]
struct Reads(u64);

impl GameClient {
    pub fn new(scenario: &Scenario, backend: impl FnOnce(&mut App)) -> Self {
        let mut app = app(scenario, RepliconPlugins.build().disable::<ServerPlugin>().disable::<ServerMessagePlugin>());
        app.init_resource::<Reads>();
        if scenario.workload == Workload::Event {
            app.add_observer(|announcement: On<Announcement>, mut reads: ResMut<Reads>| {
                black_box(announcement.0);
                reads.0 += 1;
            });
        } else {
            app.add_systems(Update, read_changes);
        }
        backend(&mut app);
        app.finish();
        Self { app }
    }

    /// Runs a frame, and returns how many changes it read.
    pub fn tick(&mut self) -> u64 {
        self.app.update();
        std::mem::take(&mut self.app.world_mut().resource_mut::<Reads>().0)
    }
}

/// Goes by replicon's own notice of what arrived, which costs less than a `Changed` query over every entity.
fn read_changes(
    mut arrived: MessageReader<EntityReplicated>,
    mut removed: RemovedComponents<Remote>,
    records: Query<AnyOf<(&Pos, &Hp, &Place, &Rot)>>,
    mut reads: ResMut<Reads>,
) {
    for (pos, hp, place, rot) in arrived.read().filter_map(|notice| records.get(notice.entity).ok()) {
        black_box((pos.map(|pos| pos.0), hp.map(|hp| hp.0), place.map(|place| place.0), rot.map(|rot| rot.0)));
        reads.0 += 1;
    }
    reads.0 += removed.read().count() as u64;
}

impl Replica for GameClient {
    fn held(&mut self) -> usize {
        let world = self.app.world_mut();
        world.query::<&Remote>().iter(world).len()
    }

    fn copy(&mut self) -> Result<Vec<Record>> {
        let world = self.app.world_mut();
        let mut entities = world.query_filtered::<EntityRef, With<Remote>>();
        entities
            .iter(world)
            .map(|entity| components::record(entity).ok_or_else(|| anyhow!("an entity lacks a component")))
            .collect()
    }
}
