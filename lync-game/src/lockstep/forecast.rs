//! The states after the last confirmed tick, which are played on guesses of the inputs that have not come.
//!
//! One guess stands for all the ticks past the end of a seat's log. So the inputs of a saved state need not be kept:
//! they are the log's as far as it reached then, and the guess from there on.

use super::input_log::InputLog;
use super::saving::Stepper;
use super::{MAX_PLAYERS, Rules};
use lync_codec::Codec;
use lync_runtime::Tick;
use lync_runtime::rollback::{EffectEvent, Effects, Timeline};
use std::any::Any;

/// The saved states of a game, for code that does not know that it is `Clone`. Ticks count the ticks played.
pub(super) trait Forecast<G: Rules>: Any + Send {
    fn confirmed(&self) -> &G;

    /// The state that is furthest ahead, and its tick.
    fn latest(&self) -> (&G, u32);

    /// Drops the states that the logs now show to be wrong, and returns how many. It must follow any growth of the
    /// logs, before the next `confirm` or `play_until`.
    fn correct(&mut self, logs: &[InputLog<G::Input>]) -> u32;

    /// Drops the states after `tick`.
    fn rewind(&mut self, tick: u32);

    /// Confirms the next tick, whose inputs these are. It is played only if it has no state yet.
    fn confirm(&mut self, inputs: &[G::Input], tells_effects: bool);

    /// Plays on to `tick`, or until the game is over.
    fn play_until(&mut self, tick: u32, logs: &[InputLog<G::Input>]);

    /// Drops all that is not confirmed, and cancels its effects.
    fn abandon(&mut self);

    /// Goes on with the effects of the states that these replace, so that no event is lost and no id is used again.
    fn succeed(&mut self, older: &mut dyn Any);
}

/// A state, and the effects of the tick that led to it.
struct Frame<G, E> {
    game: G,
    effects: Vec<E>,
}

/// A copy is the beginning of the next tick, which has made no effects yet.
impl<G: Clone, E> Clone for Frame<G, E> {
    fn clone(&self) -> Self {
        Self { game: self.game.clone(), effects: Vec::new() }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        self.game.clone_from(&source.game);
        self.effects.clear();
    }
}

/// What the saved states took a seat's input to be, from a tick on.
#[derive(Clone, Default)]
struct Guess<I> {
    from: u32,
    input: I,
}

pub(super) struct SavedStates<G: Rules, S: Stepper<G>> {
    timeline: Timeline<Frame<G, S::Effect>>,
    /// An effect's tick there is that of the state after it, as in the timeline.
    effects: Effects<S::Effect>,
    guesses: Vec<Guess<G::Input>>,
    /// Room for the inputs of one tick.
    inputs: Vec<G::Input>,
}

impl<G: Rules + Clone, S: Stepper<G>> SavedStates<G, S> {
    pub fn boxed(game: G, tick: u32, players: usize) -> Box<dyn Forecast<G>> {
        Box::new(Self {
            timeline: Timeline::new(Tick(tick.into()), Frame { game, effects: Vec::new() }),
            effects: Effects::new(G::HZ),
            guesses: vec![Guess::default(); players],
            inputs: vec![G::Input::default(); players],
        })
    }

    /// Takes the effects' events, each with its tick numbered as a [`Turn`](super::Turn)'s is.
    pub fn events(&mut self) -> impl Iterator<Item = EffectEvent<S::Effect>> + use<G, S> {
        self.effects.events().map(|mut event| {
            event.tick = event.tick - 1;
            event
        })
    }

    fn end(&self) -> u32 {
        self.timeline.end().0 as u32
    }
}

impl<G: Rules + Clone, S: Stepper<G>> Forecast<G> for SavedStates<G, S> {
    fn confirmed(&self) -> &G {
        &self.timeline.first().game
    }

    fn latest(&self) -> (&G, u32) {
        (&self.timeline.latest().game, self.end())
    }

    fn correct(&mut self, logs: &[InputLog<G::Input>]) -> u32 {
        let (confirmed, end) = (self.timeline.confirmed().0 as u32, self.end());
        let mut right_until = end;
        for (log, guess) in logs.iter().zip(&mut self.guesses).filter(|(log, guess)| log.len() > guess.from) {
            let guessed = guess.from.max(confirmed)..log.len().min(right_until);
            if let Some(wrong) = log.first_unlike(guessed, &guess.input) {
                right_until = wrong;
            }
            let input = log.last().map_or_else(G::Input::default, G::guess_input);
            if !input.same(&guess.input) {
                (right_until, guess.input) = (right_until.min(log.len()), input);
            }
            guess.from = log.len();
        }
        self.rewind(right_until);
        end - self.end()
    }

    #[inline]
    fn rewind(&mut self, tick: u32) {
        if tick < self.end() {
            self.timeline.rewind(Tick(tick.into()));
            self.effects.rewind(self.timeline.end());
        }
    }

    fn confirm(&mut self, inputs: &[G::Input], tells_effects: bool) {
        let (tick, is_played) = (self.timeline.confirmed() + 1, self.timeline.depth() > 0);
        self.timeline.confirm(tick);
        let Frame { game, effects } = self.timeline.first_mut();
        if !is_played {
            S::step(game, inputs, effects);
        }
        for effect in effects.drain(..) {
            if tells_effects {
                self.effects.confirm(tick, effect);
            }
        }
        self.effects.settle(tick);
    }

    fn play_until(&mut self, tick: u32, logs: &[InputLog<G::Input>]) {
        let (first, mut cursors) = (self.end(), [0; MAX_PLAYERS]);
        for now in first..tick {
            if self.timeline.latest().game.is_over() {
                break;
            }
            for (seat, (log, input)) in logs.iter().zip(&mut self.inputs).enumerate() {
                if now == log.len().max(first) {
                    input.clone_from(&self.guesses[seat].input);
                } else if now == first {
                    cursors[seat] = log.seek(now, input);
                } else if let Some(changed) = log.change(&mut cursors[seat], now) {
                    input.clone_from(changed);
                }
            }
            let Frame { game, effects } = self.timeline.advance();
            S::step(game, &self.inputs, effects);
            for effect in effects {
                self.effects.predict(Tick(u64::from(now) + 1), effect.clone());
            }
        }
    }

    fn abandon(&mut self) {
        self.rewind(0);
        self.effects.restart(G::HZ);
    }

    fn succeed(&mut self, older: &mut dyn Any) {
        if let Some(older) = older.downcast_mut::<Self>() {
            std::mem::swap(&mut self.effects, &mut older.effects);
            self.effects.restart(G::HZ);
        }
    }
}

/// A match's state: alone, or with those that are played ahead of it.
pub(super) enum States<G: Rules> {
    Single(G),
    Saved(Box<dyn Forecast<G>>),
}

impl<G: Rules> States<G> {
    /// Begins with the state after so many ticks.
    pub fn new(game: G, tick: u32, players: usize) -> Self {
        match G::ROLLBACK {
            Some(saving) => Self::Saved((saving.begin)(game, tick, players)),
            None => Self::Single(game),
        }
    }

    #[inline]
    pub fn confirmed(&self) -> &G {
        match self {
            Self::Single(game) => game,
            Self::Saved(forecast) => forecast.confirmed(),
        }
    }

    #[inline]
    pub fn latest(&self) -> &G {
        match self {
            Self::Single(game) => game,
            Self::Saved(forecast) => forecast.latest().0,
        }
    }

    #[inline]
    pub fn confirm(&mut self, inputs: &[G::Input], tells_effects: bool) {
        match self {
            Self::Single(game) => game.step(inputs),
            Self::Saved(forecast) => forecast.confirm(inputs, tells_effects),
        }
    }

    #[inline]
    pub fn forecast(&mut self) -> Option<&mut dyn Forecast<G>> {
        match self {
            Self::Single(_) => None,
            Self::Saved(forecast) => Some(forecast.as_mut()),
        }
    }

    /// Takes over the effects of the states that these replace.
    pub fn succeed(&mut self, older: &mut Self) {
        if let (Some(forecast), Some(older)) = (self.forecast(), older.forecast()) {
            forecast.succeed(older);
        }
    }
}
