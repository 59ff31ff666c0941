//! How a game says that it can be rolled back, and what its steps give out besides the next state.

use super::Rules;
use super::forecast::{Forecast, SavedStates};
use std::convert::Infallible;

/// The value of [`Rules::ROLLBACK`]: the way in which a game's state is saved. Only a game that names one builds the
/// code for rollback.
pub struct Saving<G: Rules> {
    pub(super) begin: fn(G, u32, usize) -> Box<dyn Forecast<G>>,
    pub(super) has_effects: bool,
}

impl<G: Rules + Clone> Saving<G> {
    /// Saves the state by [`Clone`] in every tick that is played on a guess. Old states are reused by `clone_from`.
    pub const fn by_clone() -> Self {
        Self { begin: SavedStates::<G, WithoutEffects>::boxed, has_effects: false }
    }

    /// The same for a game that [makes effects](MakesEffects).
    pub const fn with_effects() -> Self
    where
        G: MakesEffects,
    {
        Self { begin: SavedStates::<G, WithEffects>::boxed, has_effects: true }
    }
}

/// A game whose ticks make sounds, flashes and the like, which must not be repeated when a tick is played again. Its
/// [`Rules::ROLLBACK`] is [`Saving::with_effects`], and it reads them from [`effects`](super::Session::effects).
pub trait MakesEffects: Rules + Clone {
    /// One effect. A replayed tick that makes an equal one, within a tenth of a second, has made the same one.
    type Effect: Clone + PartialEq + Send;

    /// Plays one tick just as [`Rules::step`] does, and pushes its effects. A session calls this in place of that.
    fn step_with_effects(&mut self, inputs: &[Self::Input], effects: &mut Vec<Self::Effect>);
}

/// Which of a game's steps is called.
pub(super) trait Stepper<G: Rules>: 'static {
    type Effect: Clone + PartialEq + Send;

    fn step(game: &mut G, inputs: &[G::Input], effects: &mut Vec<Self::Effect>);
}

pub(super) enum WithoutEffects {}

impl<G: Rules> Stepper<G> for WithoutEffects {
    type Effect = Infallible;

    #[inline]
    fn step(game: &mut G, inputs: &[G::Input], _: &mut Vec<Infallible>) {
        game.step(inputs);
    }
}

pub(super) enum WithEffects {}

impl<G: MakesEffects> Stepper<G> for WithEffects {
    type Effect = G::Effect;

    #[inline]
    fn step(game: &mut G, inputs: &[G::Input], effects: &mut Vec<G::Effect>) {
        game.step_with_effects(inputs, effects);
    }
}
