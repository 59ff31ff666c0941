//! A small game in which every input leaves a trace, with faults that a test can plant.

use lync::lockstep::{Lockstep, MakesEffects, Rng, Rules, Saving, Seat, Start};
use lync::prelude::*;
use std::cell::Cell;

#[schema]
pub struct Net {
    pub game: Lockstep<Tally>,
}

#[derive(Codec, Clone, Debug, Default, PartialEq)]
pub struct Move {
    #[lync(int(0..=15))]
    pub keys: u8,
    #[lync(quant(0.0..=1.0, step = 0.25))]
    pub tilt: f32,
    #[lync(len(0..=5000), validate = is_polite)]
    pub orders: Vec<u8>,
}

pub const RUDE: &[u8] = b"rude";
/// No person in these tests presses this.
pub const BOT_KEYS: u8 = 15;

#[allow(clippy::ptr_arg, reason = "a validator takes the field's type")]
fn is_polite(orders: &Vec<u8>, _: ClientId) -> Result<(), String> {
    if orders == RUDE { Err("that is rude".into()) } else { Ok(()) }
}

#[derive(Codec, Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// The game is over after this many ticks.
    pub length: Option<u32>,
}

#[derive(Codec, Clone, Debug, PartialEq)]
pub struct Tally {
    pub ticks: u32,
    pub sum: u64,
    #[lync(int(0..=9))]
    pub lives: u8,
    length: Option<u32>,
    rng: Rng,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    Miscount,
    EndEarly,
    Overflow,
}

thread_local! {
    /// What goes wrong in which tick, on the machine whose frame is running.
    pub static FAULT: Cell<Option<(u32, Fault)>> = const { Cell::new(None) };
    /// How many ticks have been stepped, replays included.
    pub static STEPS: Cell<usize> = const { Cell::new(0) };
}

impl Rules for Tally {
    const NAME: &'static str = "tally";
    const ROLLBACK: Option<Saving<Self>> = Some(Saving::with_effects());
    type Input = Move;
    type Settings = Settings;

    fn new(start: &Start<Settings>) -> Self {
        Self { ticks: 0, sum: 0, lives: 3, length: start.settings.length, rng: start.rng() }
    }

    fn step(&mut self, inputs: &[Move]) {
        assert!(!self.is_over(), "a game that is over is not stepped");
        STEPS.set(STEPS.get() + 1);
        for Move { keys, tilt, orders } in inputs {
            let orders: u64 = orders.iter().map(|&order| u64::from(order)).sum();
            let trace = u64::from(*keys) + u64::from(tilt.to_bits()) + orders + u64::from(self.rng.below(6));
            self.sum = self.sum.wrapping_mul(31).wrapping_add(trace);
        }
        match FAULT.get().filter(|&(tick, _)| tick == self.ticks) {
            Some((_, Fault::Miscount)) => self.sum ^= 1,
            Some((_, Fault::EndEarly)) => self.length = Some(0),
            Some((_, Fault::Overflow)) => self.lives = 10,
            None => {}
        }
        self.ticks += 1;
    }

    fn is_over(&self) -> bool {
        self.length.is_some_and(|length| self.ticks >= length)
    }

    fn bot(&self, _: Seat) -> Move {
        Move { keys: BOT_KEYS, ..Move::default() }
    }
}

/// A seat holds these keys in every tenth tick, which makes a sound.
pub type Beat = (usize, u8);

pub fn beats(tick: usize, inputs: &[Move]) -> impl Iterator<Item = Beat> {
    inputs.iter().map(|input| input.keys).enumerate().filter(move |_| tick.is_multiple_of(10))
}

impl MakesEffects for Tally {
    type Effect = Beat;

    fn step_with_effects(&mut self, inputs: &[Move], effects: &mut Vec<Beat>) {
        effects.extend(beats(self.ticks as usize, inputs));
        self.step(inputs);
    }
}

macro_rules! other_games {
    ($($game:ident { $($constants:item)* })*) => {$(
        #[derive(Codec)]
        pub struct $game;

        impl Rules for $game {
            $($constants)*
            type Input = Move;
            type Settings = Settings;

            fn new(_: &Start<Settings>) -> Self {
                Self
            }

            fn step(&mut self, _: &[Move]) {}
        }
    )*};
}

other_games! {
    Chess { const NAME: &'static str = "chess\u{1b}[2J"; }
    Sequel { const NAME: &'static str = "tally"; const VERSION: u32 = 2; }
    Duel { const NAME: &'static str = "tally"; const PLAYERS: std::ops::RangeInclusive<usize> = 2..=2; }
}
