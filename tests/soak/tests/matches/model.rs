//! The match as it would be with no network: the inputs that were given, and the states that they lead to.

use crate::game::{BOT, Drift, Keys, RECENT, Shot};
use lync::lockstep::Turn;
use lync_soak::failure::{Check, Failure, Outcome};
use std::collections::{BTreeMap, BTreeSet};

/// Fails with this text unless the condition holds.
macro_rules! expect {
    ($condition:expr, $($text:tt)+) => {
        if !$condition {
            return Err($crate::model::failure(format!($($text)+)));
        }
    };
}

pub fn failure(text: String) -> Failure {
    Failure { check: Check::Match, text }
}

pub struct Model {
    pub players: usize,
    pub delay: u32,
    pub window: u32,
    /// Each person's input by seat and tick. A restarted program gives anew those that never reached the host.
    pub given: BTreeMap<(usize, u32), Keys>,
    /// The seats and ticks within the delay after a snapshot. They do nothing unless the host already had an input.
    pub missed: BTreeSet<(usize, u32)>,
    /// The first seat that began with a bot.
    first_bot: usize,
    /// The seats whose people have left, which a bot may have taken.
    pub left: Vec<usize>,
    /// The inputs and effects of each tick that some machine has confirmed.
    ticks: Vec<(Vec<Keys>, Vec<Shot>)>,
    /// The state before each of those, and after the last.
    pub states: Vec<Drift>,
}

impl Model {
    pub fn new((people, bots): (usize, usize), delay: u32, window: u32, length: u32) -> Self {
        let (given, missed, left, ticks) = Default::default();
        Self {
            players: people + bots,
            first_bot: people,
            delay,
            window,
            given,
            missed,
            left,
            ticks,
            states: vec![Drift::first(length)],
        }
    }

    /// The input that a seat has in a tick, if it has been given.
    fn input(&self, seat: usize, tick: u32) -> Option<Keys> {
        match seat {
            _ if tick < self.delay => Some(Keys::default()),
            // A bot plays up to the first input of a late player.
            _ if seat >= self.first_bot && self.given.range((seat, 0)..=(seat, tick)).next().is_none() => Some(BOT),
            _ => self.given.get(&(seat, tick)).copied(),
        }
    }

    /// Takes a tick that a machine has confirmed, and returns its effects. The first machine to do so decides only where
    /// the inputs of a person who has left give way to a bot's.
    pub fn confirm(&mut self, Turn { tick, inputs }: Turn<Keys>) -> Outcome<&[Shot]> {
        let tick = tick.0 as usize;
        if tick == self.ticks.len() {
            for (seat, &input) in inputs.iter().enumerate() {
                let is_a_bots = self.left.contains(&seat) && [BOT, Keys::default()].contains(&input);
                let is_missed = self.missed.contains(&(seat, tick as u32)) && input == Keys::default();
                expect!(
                    is_a_bots || is_missed || self.input(seat, tick as u32) == Some(input),
                    "input: seat {seat} had {input:?} in tick {tick}"
                );
            }
            let (next, shots) = self.states[tick].after(inputs);
            self.states.push(next);
            self.ticks.push((inputs.to_vec(), shots));
        }
        expect!(self.ticks.get(tick).is_some_and(|(agreed, _)| agreed == inputs), "input: tick {tick} had {inputs:?}");
        Ok(&self.ticks[tick].1)
    }

    /// Forgets the ticks past those that are `kept`. A program that is gone may have confirmed some with inputs of its
    /// own that never reached the host.
    pub fn retract(&mut self, kept: usize) {
        self.ticks.truncate(kept);
        self.states.truncate(kept + 1);
    }

    /// The confirmed state must be the model's. The shown one must follow from it, within the window, by the machine's
    /// own inputs, and for each other seat by its real inputs up to some tick and the guess from there on.
    pub fn check(&self, confirmed: &Drift, shown: &Drift, own: Option<usize>) -> Outcome {
        let (from, until) = (confirmed.ticks, shown.ticks);
        expect!(self.states.get(from as usize) == Some(confirmed), "confirmed: the state after {from} ticks differs");
        let window = if own.is_some() { self.window } else { 0 };
        expect!((from..=from + window).contains(&until), "window: tick {until} is shown, and {from} confirmed");

        let used = |tick: u32| &shown.recent[tick as usize % RECENT][..self.players];
        let replayed = (from..until).fold(confirmed.copy(), |state, tick| state.after(used(tick)).0);
        expect!(replayed == *shown, "shown: the state after {until} ticks does not follow from that after {from}");
        for seat in 0..self.players {
            let has_missed = self.missed.range((seat, from.saturating_sub(1))..=(seat, until)).next().is_some();
            if has_missed || self.left.contains(&seat) {
                continue;
            }
            let is_known = |known: u32| {
                let last = known.checked_sub(1).and_then(|tick| self.input(seat, tick)).unwrap_or_default();
                (from..known).all(|tick| Some(used(tick)[seat]) == self.input(seat, tick))
                    && (known..until).all(|tick| used(tick)[seat] == Keys { pressed: false, ..last })
            };
            let is_right = if own == Some(seat) { is_known(until) } else { (from..=until).any(is_known) };
            expect!(is_right, "guess: seat {seat} has other inputs in the ticks {from}..{until}");
        }
        Ok(())
    }
}
