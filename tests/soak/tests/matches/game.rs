//! A game that remembers its recent inputs, so that a state shows what it was played with.

use lync::lockstep::{Lockstep, MakesEffects, Rules, Saving, Seat, Start, Unhashed};
use lync::prelude::*;
use std::cell::Cell;

/// More ticks than any window here.
pub const RECENT: usize = 26;
/// What a bot holds. No person does.
pub const BOT: Keys = Keys { held: 7, pressed: false };

#[schema]
pub struct Net {
    pub game: Lockstep<Drift>,
}

/// A fault that is put in on purpose, to show that the checks fire.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plant {
    /// A saved state loses a little.
    LossyCopy,
    /// A state from a snapshot lacks its cache.
    LostCache,
    /// A session is given another input than the model is.
    OtherInput,
    /// A guess holds a press.
    OtherGuess,
    /// An effect is heard of twice.
    DoubledEffect,
}

thread_local! {
    pub static PLANT: Cell<Option<Plant>> = const { Cell::new(None) };
    /// How many ticks sessions have stepped.
    pub static STEPS: Cell<u32> = const { Cell::new(0) };
}

pub fn has(plant: Plant) -> bool {
    PLANT.get() == Some(plant)
}

#[derive(Codec, Clone, Copy, Debug, Default, PartialEq)]
pub struct Keys {
    #[lync(int(0..=7))]
    pub held: u8,
    /// It lasts for one tick.
    pub pressed: bool,
}

#[derive(Codec, Clone, Copy, Debug)]
pub struct Settings {
    pub length: u32,
    /// Whether the game rebuilds its cache, and so can start from a snapshot.
    pub restores: bool,
}

/// A seat has pressed, with the sum at this remainder.
pub type Shot = (usize, u64);

#[derive(Codec, Debug, PartialEq)]
pub struct Drift {
    pub ticks: u32,
    length: u32,
    sum: u64,
    /// Its codec would round it.
    #[lync(quant(0.0..=16.0, step = 1.0))]
    place: f32,
    /// The inputs of each tick, at its remainder.
    pub recent: [[Keys; 8]; RECENT],
    /// Twice `ticks`.
    cache: Unhashed<u32>,
}

impl Drift {
    pub fn first(length: u32) -> Self {
        Self { ticks: 0, length, sum: 0, place: 0.0, recent: [[Keys::default(); _]; _], cache: Unhashed(0) }
    }

    /// A copy that no plant touches.
    pub fn copy(&self) -> Self {
        Self { ..*self }
    }

    /// The state after one more tick, and that tick's effects. The model plays by this alone.
    pub fn after(&self, inputs: &[Keys]) -> (Self, Vec<Shot>) {
        let mut next = Self { ticks: self.ticks + 1, cache: Unhashed(*self.cache + 2), ..*self };
        let mut shots = Vec::new();
        for (seat, keys) in inputs.iter().enumerate() {
            next.place = next.place * 0.49 + f32::from(keys.held);
            next.sum = next.sum.wrapping_mul(31).wrapping_add(u64::from(next.place.to_bits() ^ *self.cache));
            if keys.pressed {
                shots.push((seat, next.sum % 2));
            }
        }
        next.recent[self.ticks as usize % RECENT][..inputs.len()].copy_from_slice(inputs);
        (next, shots)
    }
}

impl Clone for Drift {
    fn clone(&self) -> Self {
        Self { place: if has(Plant::LossyCopy) { self.place.floor() } else { self.place }, ..*self }
    }
}

impl Rules for Drift {
    const NAME: &'static str = "drift";
    const ROLLBACK: Option<Saving<Self>> = Some(Saving::with_effects());
    type Input = Keys;
    type Settings = Settings;

    fn new(start: &Start<Settings>) -> Self {
        Self::first(start.settings.length)
    }

    fn step(&mut self, inputs: &[Keys]) {
        self.step_with_effects(inputs, &mut Vec::new());
    }

    fn is_over(&self) -> bool {
        // Near its length the end depends on the inputs, so that it can be guessed wrongly.
        self.ticks >= self.length && self.sum.is_multiple_of(7)
    }

    fn bot(&self, _: Seat) -> Keys {
        BOT
    }

    fn guess_input(last: &Keys) -> Keys {
        Keys { pressed: has(Plant::OtherGuess), ..*last }
    }

    fn restore_unhashed(&mut self, start: &Start<Settings>) -> bool {
        if start.settings.restores && !has(Plant::LostCache) {
            *self.cache = 2 * self.ticks;
        }
        start.settings.restores
    }
}

impl MakesEffects for Drift {
    type Effect = Shot;

    fn step_with_effects(&mut self, inputs: &[Keys], effects: &mut Vec<Shot>) {
        STEPS.set(STEPS.get() + 1);
        let (next, shots) = self.after(inputs);
        *self = next;
        effects.extend(shots);
    }
}
