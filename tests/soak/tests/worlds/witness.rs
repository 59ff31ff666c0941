//! What the step is told, and what it notes, behind Lync's back. Nothing here is rolled back.

use crate::game::{Press, Sound};
use crate::rows::{Kind, Name};
use lync::{ClientId, Tick};
use std::cell::RefCell;

/// Lasts for one tick of the server or one frame of a client.
#[derive(Default)]
pub struct Witness {
    /// The clients whose throws the server refuses. No client knows of them.
    pub jammed: Vec<ClientId>,
    /// How near a runner or ball must be for this client to predict it, unless it predicts all.
    pub pick_radius: Option<f32>,
    pub forgets_to_load: bool,
    pub forwards_whispers: bool,

    /// For each step, the last tick that the external state had been through, and the step's own.
    pub steps: Vec<(Option<Tick>, Tick)>,
    /// The whisper in each input that a step was given.
    pub inputs: Vec<(ClientId, u8)>,
    pub spawns: Vec<(i64, Press)>,
    pub sounds: Vec<Made>,
}

/// A sound, and the record that it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Made {
    pub source: Name,
    pub sound: Sound,
}

thread_local! {
    static WITNESS: RefCell<Witness> = RefCell::default();
}

pub fn with<T>(action: impl FnOnce(&mut Witness) -> T) -> T {
    WITNESS.with_borrow_mut(action)
}

pub fn made(sound: Made) {
    with(|witness| witness.sounds.push(sound));
}

/// Runs one turn with this witness, and returns it.
pub fn during(witness: Witness, turn: impl FnOnce()) -> Witness {
    WITNESS.set(witness);
    turn();
    WITNESS.take()
}

impl Made {
    pub fn runner(id: i64, sound: Sound) -> Self {
        Self { source: (Kind::Runner, id), sound }
    }

    pub fn ball(id: i64, sound: Sound) -> Self {
        Self { source: (Kind::Ball, id), sound }
    }
}
