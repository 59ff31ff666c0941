//! The client's plugin: where its frame lies in the schedule.

mod ids;
mod mirror;
mod shown;

pub use ids::ClientIds;
pub use mirror::{Jumped, Remote};
pub use shown::Shown;

use crate::{Lync, LyncSystems, polling};
use bevy_app::{App, AppExit, Last, OnAppExitSystems, Plugin, PostUpdate, PreUpdate};
use bevy_ecs::prelude::*;
use ids::Sharing;
use lync::{ClientEvent, Schema, SchemaClient};
use std::marker::PhantomData;

/// Runs a client of the schema `S`: it receives in `PreUpdate` and flushes in `PostUpdate`.
///
/// Systems reach the client as `NonSendMut<GameClient>`. The plugin takes the `changes()` of the sets that it is given,
/// or the `appearances()` of those that are interpolated.
pub struct ClientPlugin<S> {
    mirrors: Vec<Install>,
    schema: PhantomData<fn() -> S>,
}

type Install = Box<dyn Fn(&mut App) + Send + Sync>;

impl<S: Schema> ClientPlugin<S> {
    /// A client that is not connected until a system calls `connect` or `attach`.
    pub fn new() -> Self {
        Self { mirrors: Vec::new(), schema: PhantomData }
    }

    /// Makes components of a set that the server [mirrors](crate::ServerPlugin::mirror). Records with the same id in
    /// such sets are one entity, as they are on the server.
    ///
    /// # Panics
    /// When the plugin is added, if it has been given two sets of one type of record.
    pub fn mirror<V: Shown>(self, view: fn(&mut S::Client) -> &mut V) -> Self {
        self.with(view, Sharing::Shared)
    }

    /// Makes an entity of each record in a set that the server writes by hand, whose ids mean nothing in other sets.
    ///
    /// # Panics
    /// As [`mirror`](Self::mirror).
    pub fn spawn<V: Shown>(self, view: fn(&mut S::Client) -> &mut V) -> Self {
        self.with(view, Sharing::Apart)
    }

    /// Writes a [`Lync`] message for each item that a call on the client yields:
    /// `.poll(|client| client.pitch.effects())`. The call is made in both of the client's `Mirror`s, so it should be one
    /// that takes what it yields.
    pub fn poll<I: Iterator<Item: Send + Sync + 'static> + 'static>(mut self, poll: fn(&mut S::Client) -> I) -> Self {
        self.mirrors.push(Box::new(move |app| {
            app.add_message::<Lync<I::Item>>()
                .add_systems(PreUpdate, polling::system(poll).in_set(LyncSystems::Mirror))
                .add_systems(PostUpdate, polling::system(poll).in_set(LyncSystems::Mirror));
        }));
        self
    }

    /// Keeps a [`WorldPose<T>`](crate::WorldPose) on each entity that has a record of type `T`:
    /// `.poses::<Gunner>(|client, id| client.gunners.world_pose(id, &client.cars))`.
    #[cfg(feature = "game")]
    pub fn poses<T: lync::motion::Posed + Component>(mut self, pose_of: crate::poses::PoseOf<S::Client, T>) -> Self {
        self.mirrors.push(Box::new(move |app| {
            let place = || {
                let system = crate::poses::system::<S::Client, T, mirror::Copied>(pose_of);
                system.after(mirror::Stage::Sweep).in_set(LyncSystems::Mirror)
            };
            app.add_systems(PreUpdate, place()).add_systems(PostUpdate, place());
        }));
        self
    }

    fn with<V: Shown>(mut self, view: fn(&mut S::Client) -> &mut V, sharing: Sharing) -> Self {
        self.mirrors.push(Box::new(move |app| mirror::install(app, view, sharing)));
        self
    }
}

impl<S: Schema> Default for ClientPlugin<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Schema> Plugin for ClientPlugin<S> {
    fn build(&self, app: &mut App) {
        app.insert_non_send(S::Client::new());
        app.add_message::<Lync<ClientEvent>>()
            .add_plugins(mirror::plugin)
            .add_systems(PreUpdate, receive::<S>.in_set(LyncSystems::Receive).before(LyncSystems::Mirror))
            .add_systems(PostUpdate, flush::<S>.in_set(LyncSystems::Flush).after(LyncSystems::Mirror))
            .add_systems(Last, leave::<S>.in_set(OnAppExitSystems).run_if(on_message::<AppExit>));
        self.mirrors.iter().for_each(|install| install(app));
    }

    /// The same for every schema, so that Bevy refuses a second client, which would share the ids and the messages.
    fn name(&self) -> &str {
        "lync_bevy::ClientPlugin"
    }
}

fn receive<S: Schema>(mut client: NonSendMut<S::Client>, mut events: MessageWriter<Lync<ClientEvent>>) {
    client.receive();
    events.write_batch(client.events().map(Lync));
}

fn flush<S: Schema>(mut client: NonSendMut<S::Client>) {
    client.flush();
}

fn leave<S: Schema>(mut client: NonSendMut<S::Client>) {
    client.flush();
    client.disconnect();
}
