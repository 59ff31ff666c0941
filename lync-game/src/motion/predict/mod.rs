//! Prediction: both sides run one step function on the record that a player drives.
//!
//! Each tick the server sends the player a [report](report) of that record. The report has every bit of the record's
//! numbers, so a client that starts from one and applies the same inputs gets the very same result, and the codecs'
//! rounding neither causes corrections nor swallows small steps.

mod client;
mod forecast;
mod report;
mod server;

pub use client::{PredictedView, PredictionStats};
pub use server::PredictedSet;

use super::{HoldsSet, Input, Inputs, Smooth, numbers};
use lync_codec::{BitCounter, Codec, Describer, Record, ValueError};
use lync_runtime::{Config, Entry, Set, View};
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
/// Each side has a `World`, which starts as its default. `E` is the entry underneath, as for [`Smooth`].
pub struct Predicted<T, World = (), E = Set<T>>(PhantomData<(T, World, E)>);

impl<T, W, E> Entry for Predicted<T, W, E>
where
    T: Predict<W>,
    W: Default + Send + 'static,
    E: Entry<Client = View<T>, Server: HoldsSet<T>>,
{
    type Server = PredictedSet<T, W, E::Server>;
    type Client = PredictedView<T, W>;

    const MISTAKE: Option<&'static str> = E::MISTAKE;

    fn describe(describer: &mut Describer) {
        describer.note("predicted");
        Smooth::<T, E>::describe(describer);
        describer.field("(input)", Inputs::<T::Input>::describe);
    }

    fn server(config: &Config) -> Self::Server {
        PredictedSet::new(Smooth::<T, E>::server(config), config)
    }

    fn client() -> Self::Client {
        PredictedView::new(Smooth::<T, E>::client())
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
    Ok((next, jumped.get()))
}
