//! What a game tells Lync about a world, and the entry that predicts one.

use super::table::AnyTable;
use super::{WorldClient, WorldServer, WorldSet, WorldStep, WorldView};
use crate::motion::Inputs;
use crate::{Config, Entry};
use lync_codec::{ClientId, Codec, Describer};
use std::marker::PhantomData;

/// A struct of [`Bodies`](super::Bodies). Implement it with `#[derive(World)]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a world",
    note = "put `#[derive(lync::rollback::World)]` on a struct whose fields are each a `Bodies<T>`"
)]
pub trait World: Sized + Send + 'static {
    /// A struct with the server's half of each set.
    type Sets: Send + 'static;
    /// A struct with a client's view of each set.
    type Views: Send + 'static;

    #[doc(hidden)]
    fn empty() -> Self;
    #[doc(hidden)]
    fn describe(describer: &mut Describer);
    #[doc(hidden)]
    fn new_sets(config: &Config) -> Self::Sets;
    #[doc(hidden)]
    fn new_views() -> Self::Views;
    // These four list the sets in the same order.
    #[doc(hidden)]
    fn tables(&self) -> impl Iterator<Item = &dyn AnyTable>;
    #[doc(hidden)]
    fn tables_mut(&mut self) -> impl Iterator<Item = &mut dyn AnyTable>;
    #[doc(hidden)]
    fn sets(sets: &mut Self::Sets) -> impl Iterator<Item = &mut dyn WorldSet>;
    #[doc(hidden)]
    fn views(views: &mut Self::Views) -> impl Iterator<Item = &mut dyn WorldView>;
}

/// The rules of a [`World`], which the server and every client run.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no step to predict",
    note = "write `impl Simulate for {Self}`, with `Input`, `Effect`, `External` and `step`"
)]
pub trait Simulate: World {
    /// A player's controls. The default stands for touching nothing.
    type Input: Codec + Clone + Default + Send + 'static;
    /// What a step can [`emit`](WorldStep::emit), or `()`. A replay's effect is known again by being equal, so keep out
    /// of it whatever a replay would change a little, such as a position.
    type Effect: Codec + Clone + PartialEq + Send + 'static;
    /// The state that the step needs and Lync does not own, such as a level or a physics engine, or `()`.
    type External: External;

    /// Moves the world on by one tick. A client runs it again for the same tick after a correction, so it should depend
    /// on nothing but `self` and `step`, and change nothing else.
    ///
    /// The server undoes the step of a record that it leaves with a field outside its codec, and logs that.
    fn step(&mut self, step: &mut WorldStep<'_, Self>);

    /// Chooses what the client `me` predicts, with [`predict_where`](super::Bodies::predict_where), beside what it
    /// drives, has spawned or has touched. It runs on clients, on their latest state, and should change no record.
    ///
    /// By default a client predicts all that it sees.
    fn pick(&mut self, _me: ClientId) {
        for table in self.tables_mut() {
            table.want_all();
        }
    }

    /// What other players are told of an input. Blank here whatever they should not know.
    fn forwarded(input: &Self::Input) -> Self::Input {
        input.clone()
    }
}

/// State that a step uses and Lync does not own. Each side has its own, which starts as the default.
///
/// A client saves it after each tick that it predicts, and loads it before a replay. The records may have been
/// corrected in between, so a step should begin by bringing this state in line with them.
#[diagnostic::on_unimplemented(
    message = "Lync does not know how to save and restore `{Self}`",
    note = "write `impl External for {Self}`; or use `Constant<{Self}>` if no step changes it, or `Cloned<{Self}>`"
)]
pub trait External: Default + Send + 'static {
    /// All of it that a step can change.
    type Saved: Default + Send + 'static;

    /// Saves the state. `into` may hold an earlier one, whose memory can be used again.
    fn save(&self, into: &mut Self::Saved);

    /// Goes back to a state that was saved.
    fn load(&mut self, from: &Self::Saved);
}

impl External for () {
    type Saved = ();

    fn save(&self, (): &mut ()) {}

    fn load(&mut self, (): &()) {}
}

/// [`External`] state that no step changes, such as a level's walls. It is never saved.
#[derive(Clone, Debug, Default)]
pub struct Constant<T>(pub T);

impl<T: Default + Send + 'static> External for Constant<T> {
    type Saved = ();

    fn save(&self, (): &mut ()) {}

    fn load(&mut self, (): &()) {}
}

/// [`External`] state that is saved by cloning it.
#[derive(Clone, Debug, Default)]
pub struct Cloned<T>(pub T);

impl<T: Clone + Default + Send + 'static> External for Cloned<T> {
    type Saved = T;

    fn save(&self, into: &mut T) {
        into.clone_from(&self.0);
    }

    fn load(&mut self, from: &T) {
        self.0.clone_from(from);
    }
}

/// An entry that holds the sets of a [`World`] and everyone's inputs. The server steps the world in each tick, and each
/// client predicts its part of it.
pub struct PredictedWorld<W>(PhantomData<W>);

impl<W: Simulate> Entry for PredictedWorld<W> {
    type Server = WorldServer<W>;
    type Client = WorldClient<W>;

    fn describe(describer: &mut Describer) {
        describer.note("predicted world");
        W::describe(describer);
        describer.field("(input)", Inputs::<W::Input>::describe);
        describer.field("(effect)", W::Effect::describe);
    }

    fn server(config: &Config) -> WorldServer<W> {
        WorldServer::new(config)
    }

    fn client() -> WorldClient<W> {
        WorldClient::new()
    }
}

/// Makes one state of a world a copy of another, in the memory that it has.
pub(super) fn copy_world<W: World>(into: &mut W, from: &W) {
    for (into, from) in into.tables_mut().zip(from.tables()) {
        into.copy_from(from);
    }
}
