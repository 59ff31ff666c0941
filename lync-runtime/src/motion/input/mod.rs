//! Inputs: one for each player and tick, sent again and again until the server has them.

mod button;
mod packet;
mod receiver;
mod sender;

pub use button::{Button, Control};
pub use receiver::{PlayerInputs, RewindLimits, Rewinding};
pub use sender::InputSender;

use super::Moment;
use crate::{Config, Entry, Tick};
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
    repeated: bool,
    seen: Moment,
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

    /// Whether the player's own input for this tick had not arrived, so that the latest one stands in for it. After
    /// half a second with none, the default does.
    pub fn is_repeated(&self) -> bool {
        self.repeated
    }

    /// The moment at which the player was drawing the others. On the server it is within the [`RewindLimits`].
    pub fn seen(&self) -> Moment {
        self.seen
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

    /// Whether a control was down in the tick before, and is not now.
    pub fn released<C: Control>(&self, control: impl Fn(&I) -> C) -> bool {
        control(&self.previous).is_down() && !control(&self.value).is_down()
    }
}

impl<I> Deref for Input<I> {
    type Target = I;

    fn deref(&self) -> &I {
        &self.value
    }
}
