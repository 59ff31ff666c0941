//! Inputs: one for each player and tick, sent again and again until the server has them.

mod button;
mod controls;
mod edges;
mod log;
mod packet;
mod playout;
mod receiver;
mod sender;

pub use button::{Button, Control};
pub(crate) use playout::Playout;
pub use receiver::PlayerInputs;
pub use sender::InputSender;

use super::Moment;
use super::clock::Seen;
use crate::{Config, Entry, Tick};
use controls::Controls;
use lync_codec::__private::SetNumber;
use lync_codec::{ClientId, Codec, Describer};
use std::marker::PhantomData;
use std::ops::Deref;

/// The most bytes in one input.
pub const MAX_INPUT: usize = 900;

/// An entry that carries each player's controls to the server. `I::default()` stands for touching nothing.
pub struct Inputs<I>(PhantomData<I>);

impl<I: Codec + Clone + Default + Send + 'static> Entry for Inputs<I> {
    type Server = PlayerInputs<I>;
    type Client = InputSender<I>;

    fn describe(describer: &mut Describer) {
        describer.note("inputs");
        I::describe(describer);
    }

    fn server(config: &Config) -> PlayerInputs<I> {
        PlayerInputs::new(config)
    }

    fn client() -> InputSender<I> {
        InputSender::new()
    }
}

/// One player's controls for one tick. It dereferences to them.
#[derive(Clone, Debug)]
pub struct Input<I> {
    value: I,
    previous: I,
    client: ClientId,
    tick: Tick,
    /// The tick that the player made it for, which is earlier if it came late.
    made_for: Tick,
    repeated: bool,
    /// As the client claims it.
    seen: Seen,
    /// The earliest that it may claim for a set with no slack, and the greatest slack of any set.
    earliest: Moment,
    slack: u64,
}

impl<I> Input<I> {
    /// Whose it is.
    pub fn client(&self) -> ClientId {
        self.client
    }

    /// The tick that it is for.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// Whether this is not the input that the player made for this tick. That one is late, or waits behind a press that
    /// was, and an earlier one stands in for it. After half a second with none, the default does.
    pub fn is_repeated(&self) -> bool {
        self.repeated
    }

    /// The player's [render time](super::Clock::render_time) when it made the input. On the server it is within the
    /// [`RewindLimits`](super::RewindLimits).
    pub fn seen(&self) -> Moment {
        self.limit(self.seen.at, self.slack)
    }

    /// The moment at which the player was drawing a set with this slack, and whether the limits have cut it.
    pub(super) fn seen_in(&self, set: SetNumber, slack: u64) -> (Moment, bool) {
        let claim = self.seen.in_set(set);
        let granted = self.limit(claim, slack);
        (granted, granted > claim)
    }

    /// A client waits for up to twice a set's slack, and has not seen the tick that is being run.
    fn limit(&self, claim: Moment, slack: u64) -> Moment {
        claim.max(self.earliest.plus(-2.0 * slack as f64)).min((self.tick - 1).into())
    }

    /// The controls of the tick before.
    pub fn previous(&self) -> &I {
        &self.previous
    }

    /// Whether a control was pressed in this tick: `input.pressed(|keys| keys.fire)`. Holding it counts once.
    pub fn pressed<C: Control>(&self, control: impl Fn(&I) -> C) -> bool {
        control(&self.value).is_pressed_since(control(&self.previous))
    }

    /// Whether a control is down, or was pressed in this tick.
    pub fn held<C: Control>(&self, control: impl Fn(&I) -> C) -> bool {
        control(&self.value).is_down() || self.pressed(control)
    }

    /// Whether a control was released in this tick. If it was pressed in this tick too, the press came first.
    pub fn released<C: Control>(&self, control: impl Fn(&I) -> C) -> bool {
        control(&self.value).is_released_since(control(&self.previous))
    }
}

impl<I: Codec> Input<I> {
    /// Another player's input, as a client was told it or guesses it.
    pub(crate) fn forwarded(client: ClientId, tick: Tick, value: I, previous: I, is_guess: bool) -> Self {
        let (seen, earliest) = (Seen::at((tick - 1).into()), Moment::LONG_AGO);
        Self { value, previous, client, tick, made_for: tick, repeated: is_guess, seen, earliest, slack: 0 }
    }

    /// If it has a press of any control, the tick that it was made for. Both sides get the same, however late it came.
    pub(crate) fn pressed_in(&self) -> Option<Tick> {
        if self.value.same(&self.previous) {
            return None;
        }
        let (now, before) = (Controls::of(&self.value).ok()?, Controls::of(&self.previous).ok()?);
        let was = |id| before.levels().find(|(other, _)| *other == id).map(|(_, level)| level).unwrap_or_default();
        let has_press = now.levels().any(|(id, level)| level.is_pressed_since(was(id)));
        has_press.then_some(self.made_for)
    }
}

impl<I> Deref for Input<I> {
    type Target = I;

    fn deref(&self) -> &I {
        &self.value
    }
}
