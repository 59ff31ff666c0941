//! Saving a state in every tick, so that play can go back to any tick that is not confirmed yet.

use crate::Tick;
use std::collections::VecDeque;

/// The last confirmed state of something that is played ahead on guesses, and its state after each later tick.
///
/// States are saved by [`Clone`], since a codec would round them. A new one is made with `clone_from` in the memory of
/// one that was dropped, so a type that implements that call allocates nothing in a steady game.
pub struct Timeline<S> {
    /// Never empty. The first is that of `confirmed`.
    states: VecDeque<S>,
    confirmed: Tick,
    spare: Vec<S>,
}

impl<S: Clone> Timeline<S> {
    /// Starts from the state after `tick`, which is confirmed.
    pub fn new(tick: Tick, state: S) -> Self {
        Self { states: [state].into(), confirmed: tick, spare: Vec::new() }
    }

    /// The earliest tick that has a state.
    pub fn confirmed(&self) -> Tick {
        self.confirmed
    }

    /// The latest tick that has a state.
    pub fn end(&self) -> Tick {
        self.confirmed + self.depth()
    }

    /// How many ticks have been played past the confirmed one.
    pub fn depth(&self) -> u64 {
        self.states.len() as u64 - 1
    }

    /// The state after a tick, if that is from the confirmed one to the end.
    pub fn get(&self, tick: Tick) -> Option<&S> {
        self.states.get(usize::try_from(tick.0.checked_sub(self.confirmed.0)?).ok()?)
    }

    /// The confirmed state.
    pub fn first(&self) -> &S {
        &self.states[0]
    }

    /// The confirmed state, to correct it. The later ones no longer follow from it then, so [`rewind`](Self::rewind).
    pub fn first_mut(&mut self) -> &mut S {
        &mut self.states[0]
    }

    /// The state at the end.
    pub fn latest(&self) -> &S {
        &self.states[self.states.len() - 1]
    }

    /// The state at the end, to change it.
    pub fn latest_mut(&mut self) -> &mut S {
        let last = self.states.len() - 1;
        &mut self.states[last]
    }

    /// Every state, from the confirmed one on.
    pub fn states(&self) -> impl Iterator<Item = &S> {
        self.states.iter()
    }

    /// Every state, to change them all alike.
    pub fn states_mut(&mut self) -> impl Iterator<Item = &mut S> {
        self.states.iter_mut()
    }

    /// Adds a tick at the end. Its state starts as a copy of the one before, and is returned for the caller to step.
    pub fn advance(&mut self) -> &mut S {
        let next = match self.spare.pop() {
            Some(mut spare) => {
                spare.clone_from(self.latest());
                spare
            }
            None => self.latest().clone(),
        };
        self.states.push_back(next);
        self.latest_mut()
    }

    /// Drops the states after `tick`, so that they can be played again. The confirmed one always stays.
    pub fn rewind(&mut self, tick: Tick) {
        let kept = tick.min(self.end()).since(self.confirmed) as usize + 1;
        self.spare.extend(self.states.drain(kept..));
    }

    /// Drops the states before `tick`. If that is past the end, the latest state stands for it.
    pub fn confirm(&mut self, tick: Tick) {
        let dropped = tick.since(self.confirmed).min(self.depth()) as usize;
        self.spare.extend(self.states.drain(..dropped));
        self.confirmed = self.confirmed.max(tick);
    }
}
