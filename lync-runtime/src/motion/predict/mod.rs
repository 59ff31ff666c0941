//! Prediction: both sides run one step function on the record that a player drives.
//!
//! Each tick the server sends the player a [report](report) of that record. The report has every bit of the record's
//! numbers, so a client that starts from one and applies the same inputs gets the very same result, and the codecs'
//! rounding neither causes corrections nor swallows small steps.

mod client;
mod forecast;
mod report;
mod server;

use super::attach::changes_parent;
use super::drivers::{Drivers, Driving, IsDriving};
use super::{History, Input, Inputs, Interpolator, Smooth, numbers};
use crate::Tick;
use crate::options::{Draw, Keys, OwnerRole, RecordKeys, Rewind};
use crate::{Client, ClientParts, Config, Entry, Owner, Replica, Server, ServerParts, ServerSet, Set, SetEntry, View};
use client::Prediction;
use lync_codec::{BitCounter, ClientId, Codec, Describer, Fields, Record, ValueError};
use server::Stepping;
use std::cell::Cell;
use std::marker::PhantomData;

/// A record that a player drives. `World` is what else the step needs, such as the level's walls.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no step to predict",
    note = "write `impl Predict for {Self} {{ type Input = Keys; fn step(&mut self, step: Step<Keys>) {{ .. }} }}`",
    note = "a record that no player drives goes in a `Smooth<{Self}>`"
)]
pub trait Predict<World = ()>: Record {
    /// The player's controls. The default stands for touching nothing.
    type Input: Codec + Clone + Default + Send + 'static;

    /// Moves the record on by one tick. A client runs it again for the same tick after a correction, so it should
    /// depend on nothing but its arguments, and change nothing else.
    ///
    /// A step that leaves a field outside its codec is undone, on both sides, and the server logs it.
    fn step(&mut self, step: Step<'_, Self::Input, World>);
}

/// What one call of [`Predict::step`] has to go by.
pub struct Step<'a, I, World = ()> {
    /// The player's controls in this tick.
    pub input: &'a Input<I>,
    /// The seconds in a tick.
    pub dt: f32,
    /// This side's copy of the world.
    pub world: &'a World,
    jumped: &'a Cell<bool>,
}

impl<I, World> Step<'_, I, World> {
    /// Marks this step as a teleport, which nobody draws as a movement.
    pub fn jump(&self) {
        self.jumped.set(true);
    }
}

/// A [`Smooth`] set in which each player can drive one record, with its [`Inputs`]. The player sees that record
/// answer at once, and everyone else's a little in the past.
///
/// Each side has a `World`, which starts as its default. `E` is the set underneath, as for [`Smooth`].
pub struct Predicted<T, World = (), E = Set<T>>(PhantomData<(T, World, E)>);

crate::set::entry_of_spelling!(Predicted<T, World, E>);

impl<T: Predict<W>, W: Default + Send + 'static, E: SetEntry<Record = T>> SetEntry for Predicted<T, W, E> {
    type Record = T;
    type Keys = E::Keys;
    type Role = ByInput<W>;
    type Rewind = History<T>;
    type Draw = Interpolator<T>;

    const IS_LOCATED: bool = E::IS_LOCATED;
    const CONFLICT: Option<&'static str> = crate::set::one_control::<E>();

    fn describe_set(describer: &mut Describer) {
        describer.note("predicted");
        Smooth::<T, E>::describe_set(describer);
        describer.field("(input)", Inputs::<T::Input>::describe);
    }
}

/// The server's half of [`Predicted`]. The game may write to any record at any time: the player's prediction is
/// corrected.
pub type PredictedSet<T, World = (), K = RecordKeys> = ServerSet<T, K, ByInput<World>, History<T>>;

/// The client's half of [`Predicted`].
pub type PredictedView<T, World = ()> = View<T, ByInput<World>, Interpolator<T>>;

/// The [option](crate::options) that [`Predicted`] chooses: an owner drives its record with inputs, and predicts it.
pub struct ByInput<World>(PhantomData<World>);

impl<T: Predict<W>, W: Default + Send + 'static> OwnerRole<T> for ByInput<W> {
    type World = W;
    type Server = Stepping<T, T::Input>;
    type Client = Prediction<T, T::Input>;

    fn server(config: &Config) -> Self::Server {
        Stepping::new(config)
    }

    fn server_parts<'a>(stepping: &'a mut Self::Server, parts: &mut ServerParts<'a>) {
        stepping.parts(parts);
    }

    fn received<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, server: &mut Server) {
        set.control.received(server);
    }

    fn flushing<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, _: &mut Server) {
        drop(set.step());
    }

    fn review_owner<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, id: i64, server: &Server) {
        set.forget_leaver(id, server);
    }

    fn settled<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, server: &mut Server) {
        set.report(server);
    }

    fn flushed(stepping: &mut Self::Server, server: &mut Server) {
        stepping.flushed(server);
    }

    fn added<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, id: i64) {
        set.control.added_at.insert(id, set.tick());
        if T::RIDES.is_some() {
            set.control.parents.insert(id, (set.get(id).and_then(T::ridden), Tick::ZERO));
        }
    }

    fn written<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, id: i64, _: Fields, jump: bool) {
        if jump {
            set.control.jumped_at.insert(id, set.tick());
            set.note_jump(id);
        }
    }

    fn owner_changed<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, id: i64, before: Owner) {
        if set.given_to(id) != before {
            set.control.drivers.disown(id, before);
            set.drive_if_idle(id);
        }
    }

    fn moved_by<K: Keys<T>, H: Rewind<T>>(
        set: &ServerSet<T, K, Self, H>,
        client: ClientId,
    ) -> impl Iterator<Item = i64> {
        set.controlled_by(client).into_iter()
    }

    fn removed(stepping: &mut Self::Server, id: i64, owner: Owner) {
        stepping.drivers.disown(id, owner);
        stepping.added_at.remove(&id);
        stepping.jumped_at.remove(&id);
        stepping.parents.remove(&id);
    }

    fn client() -> Self::Client {
        Prediction::new()
    }

    fn client_parts<'a>(prediction: &'a mut Self::Client, parts: &mut ClientParts<'a>) {
        prediction.parts(parts);
    }

    fn client_received<D: Draw<T>>(view: &mut View<T, Self, D>, client: &mut Client) {
        view.control.received(&view.replica, &view.world, &mut view.drawing, client);
    }

    fn client_flushing<D: Draw<T>>(view: &mut View<T, Self, D>, client: &mut Client) {
        view.control.send_inputs(client);
        view.predict();
    }

    fn local<'a>(prediction: &'a Self::Client, replica: &'a Replica<T>, id: i64) -> Option<Option<&'a T>> {
        prediction.local(replica, id)
    }

    fn local_ids(prediction: &Self::Client) -> impl Iterator<Item = i64> {
        prediction.local_ids()
    }
}

impl<W> IsDriving for ByInput<W> {}

impl<T: Predict<W>, W: Default + Send + 'static> Driving<T> for ByInput<W> {
    fn drivers(stepping: &Self::Server) -> &Drivers {
        &stepping.drivers
    }

    fn drivers_mut(stepping: &mut Self::Server) -> &mut Drivers {
        &mut stepping.drivers
    }

    fn driver_changed<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, id: i64) {
        set.note_jump(id);
    }
}

/// The record after one step, and whether the step was a jump.
fn advance<T: Predict<W>, W>(record: &T, input: &Input<T::Input>, world: &W, hz: u32) -> Result<(T, bool), ValueError> {
    let (mut next, jumped) = (record.clone(), Cell::new(false));
    next.step(Step { input, dt: 1.0 / hz as f32, world, jumped: &jumped });
    for field in 0..T::FIELDS.len() {
        if !next.same_field(record, field) {
            next.encode_field(field, &mut BitCounter(0))?;
            // A report can tell such a field only as its codec does, so both sides must go on from that.
            if next.numbers(field).is_none() {
                numbers::round(&mut next, field);
            }
        }
    }
    let is_jump = jumped.get() || changes_parent(record, &next);
    Ok((next, is_jump))
}
