//! The server's plugin: where its tick lies in the schedule.

mod adoption;
mod ids;
mod mirror;
mod owners;
mod pace;

pub use ids::ServerIds;
pub use mirror::{Jump, Refused};

use crate::{Lync, LyncSystems, polling};
use bevy_app::{App, AppExit, FixedPostUpdate, FixedPreUpdate, Last, OnAppExitSystems, Plugin, PostStartup};
use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{InternedScheduleLabel, ScheduleLabel};
use bevy_time::{Fixed, Time, Virtual};
use lync::options::{OwnerRole, RecordKeys, Rewind, RouteKeys};
use lync::{Config, Record, Schema, SchemaServer, ServerEvent, ServerSet};
use std::hash::Hash;
use std::marker::PhantomData;

/// Runs the server of the schema `S`, one tick for each of Bevy's fixed steps.
///
/// It sets `Time<Fixed>` to [`Config::tick_hz`], and keeps that rate whatever the speed of `Time<Virtual>`. Under
/// `MinimalPlugins` it sleeps between ticks. Systems reach the server as `NonSendMut<GameServer>`.
///
/// # Panics
/// At startup, if the app has no `TimePlugin`, or has been given another fixed rate.
pub struct ServerPlugin<S> {
    config: Config,
    /// Where to receive and flush, if not in the fixed step.
    schedules: Option<(InternedScheduleLabel, InternedScheduleLabel)>,
    mirrors: Vec<Install>,
    polls: usize,
    schema: PhantomData<fn() -> S>,
}

/// The way from a server to one of its sets.
type SetOf<Server, T, K, C, H> = fn(&mut Server) -> &mut ServerSet<T, K, C, H>;

type Install = Box<dyn Fn(&mut App) + Send + Sync>;

/// The calls of [`ServerPlugin::poll`].
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct Polling;

/// One of those calls. They are made in the order in which they were given, since each can change the game.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Turn(usize);

/// Brings the world poses up to date.
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct Placing;

impl<S: Schema> ServerPlugin<S> {
    /// A server with these settings, and no transport until a system calls `listen` or `attach`.
    pub fn new(config: Config) -> Self {
        Self { config, schedules: None, mirrors: Vec::new(), polls: 0, schema: PhantomData }
    }

    /// Keeps a record in this set for each entity that has the component `T`: `.mirror(|server| &mut server.ships)`.
    ///
    /// The set can have any options. If owners write or drive its records, or they ride on others, what happens to them
    /// is copied back into the components, for which the plugin takes the set's `changes()`. In a predicted world, a
    /// record that the step or the game adds to the set gets an entity too.
    ///
    /// # Panics
    /// When the plugin is added, if `T` is mirrored twice.
    pub fn mirror<T, C, H>(mut self, set: SetOf<S::Server, T, RecordKeys, C, H>) -> Self
    where
        T: Record + Component<Mutability = Mutable>,
        C: OwnerRole<T>,
        H: Rewind<T>,
    {
        self.mirrors.push(Box::new(move |app| {
            mirror::install(app, set);
            if C::IS_IN_WORLD {
                adoption::install(app, set);
            }
        }));
        self
    }

    /// As [`mirror`](Self::mirror), for a [`Routed`](lync::Routed) set. The routing key is the entity's component `K`,
    /// and an entity without one has no record.
    pub fn mirror_routed<T, K, C, H>(mut self, set: SetOf<S::Server, T, RouteKeys<K>, C, H>) -> Self
    where
        T: Record + Component<Mutability = Mutable>,
        K: Component + Clone + Eq + Hash,
        C: OwnerRole<T>,
        H: Rewind<T>,
    {
        self.mirrors.push(Box::new(move |app| {
            mirror::install(app, set);
            mirror::follow_key::<T, K>(app);
        }));
        self
    }

    /// Makes a call on the server in each tick's `Receive`, and writes a [`Lync`] message for each item that it yields.
    ///
    /// `.poll(|server| server.pitch.step())` steps a predicted world or set, so that the tick's systems find its results
    /// in the components and its inputs among the messages.
    pub fn poll<I: Iterator<Item: Send + Sync + 'static> + 'static>(mut self, poll: fn(&mut S::Server) -> I) -> Self {
        let turn = Turn(self.polls);
        self.polls += 1;
        self.mirrors.push(Box::new(move |app| {
            let system = polling::system(poll).in_set(turn).before(Turn(turn.0 + 1));
            app.add_message::<Lync<I::Item>>().add_systems(Polling, system);
        }));
        self
    }

    /// Keeps a [`WorldPose<T>`](crate::WorldPose) on each entity that has a record of type `T`, as of the end of
    /// `Receive` and of `Mirror`: `.poses::<Gunner>(|server, id| server.gunners.world_pose(id, &server.cars))`.
    #[cfg(feature = "game")]
    pub fn poses<T: lync::motion::Posed + Component>(mut self, pose_of: crate::poses::PoseOf<S::Server, T>) -> Self {
        self.mirrors.push(Box::new(move |app| {
            app.add_systems(Placing, crate::poses::system::<S::Server, T, ids::Original>(pose_of));
        }));
        self
    }

    /// Receives and flushes in these schedules, and leaves `Time<Fixed>` alone. The app must then run each of them
    /// [`Config::tick_hz`] times a second.
    pub fn in_schedules(mut self, receive: impl ScheduleLabel, flush: impl ScheduleLabel) -> Self {
        self.schedules = Some((receive.intern(), flush.intern()));
        self
    }
}

impl<S: Schema> Default for ServerPlugin<S> {
    fn default() -> Self {
        Self::new(Config::default())
    }
}

impl<S: Schema> Plugin for ServerPlugin<S> {
    fn build(&self, app: &mut App) {
        app.insert_non_send(S::Server::new(self.config.clone()));
        app.add_message::<Lync<ServerEvent>>().add_plugins((ids::plugin, mirror::plugin, owners::plugin));
        self.mirrors.iter().for_each(|install| install(app));

        let (before, after) = self.schedules.unwrap_or_else(|| {
            let mut time = app.world_mut().get_resource_or_init::<Time<Fixed>>();
            if time.timestep() == Time::<Fixed>::default().timestep() {
                time.set_timestep(self.config.tick_period());
            }
            app.add_systems(PostStartup, check_rate::<S>).add_plugins(pace::plugin);
            (FixedPreUpdate.intern(), FixedPostUpdate.intern())
        });
        let receiving = (receive::<S>, run(Polling), owners::run, run(Placing)).chain();
        let mirroring = (mirror::run, run(Placing)).chain().in_set(LyncSystems::Mirror);
        let sending = (mirroring, flush::<S>.in_set(LyncSystems::Flush));
        app.add_systems(before, receiving.in_set(LyncSystems::Receive).before(LyncSystems::Mirror))
            .add_systems(after, sending.chain())
            .add_systems(Last, shut_down::<S>.in_set(OnAppExitSystems).run_if(on_message::<AppExit>));
    }

    fn finish(&self, app: &mut App) {
        if self.schedules.is_none() {
            pace::rest_if_spinning(app);
        }
    }

    /// The same for every schema, so that Bevy refuses a second server, which would share the ids and the messages.
    fn name(&self) -> &str {
        "lync_bevy::ServerPlugin"
    }
}

/// Clients keep time by the tick, so a server that ticks at another rate than it declares would mislead them all.
fn check_rate<S: Schema>(server: NonSend<S::Server>, fixed: Res<Time<Fixed>>, clock: Option<Res<Time<Virtual>>>) {
    assert!(clock.is_some(), "the server ticks in Bevy's fixed step, which needs `TimePlugin` or `MinimalPlugins`");
    let (declared, real) = (server.config().tick_hz, fixed.timestep().as_secs_f64().recip());
    assert!(
        (real / f64::from(declared) - 1.0).abs() < 1e-3,
        "`Time<Fixed>` runs at {real:.1} Hz, but `Config::tick_hz` is {declared}: set `tick_hz`, and the other follows"
    );
}

/// A system that runs a schedule, if anything has been added to that.
fn run(schedule: impl ScheduleLabel) -> impl FnMut(&mut World) {
    let schedule = schedule.intern();
    move |world| _ = world.try_run_schedule(schedule)
}

fn receive<S: Schema>(mut server: NonSendMut<S::Server>, mut events: MessageWriter<Lync<ServerEvent>>) {
    server.receive();
    events.write_batch(server.events().map(Lync));
}

fn flush<S: Schema>(mut server: NonSendMut<S::Server>) {
    server.flush();
}

/// The last frame may have had no tick, and its changes go out with the goodbye.
fn shut_down<S: Schema>(world: &mut World) {
    mirror::run(world);
    world.non_send_mut::<S::Server>().shut_down();
}
