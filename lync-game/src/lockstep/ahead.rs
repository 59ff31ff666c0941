//! A frame of a match with rollback: correct the guesses, confirm what is known, and play on to the present.

use super::simulation::Simulation;
use super::{Rules, Seat};
use lync_runtime::Error;

/// How often a machine has gone back, and how far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rollbacks {
    /// How many times a guess proved wrong.
    pub count: u64,
    /// The ticks that were played again, in all.
    pub ticks: u64,
    /// The most that were played again at once.
    pub deepest: u32,
}

impl<G: Rules> Simulation<G> {
    /// Plays the ticks that are due, and appends the inputs of those that are confirmed to `played`.
    ///
    /// All that has arrived is taken in at once, and only in a frame in which a tick is due. So there is one rollback
    /// at most for each tick, however fast frames come and however many players guessed wrong.
    pub(super) fn play_ahead(
        &mut self,
        ask: &mut impl FnMut(&G, Seat) -> G::Input,
        played: &mut Vec<G::Input>,
    ) -> Result<(), Error> {
        if !self.may_go_on() || !self.pace.is_due(true) {
            return Ok(());
        }
        self.present = self.present.max(self.tick);
        self.skip_missed_inputs(self.present)?;
        self.reach_present(played);

        let first = self.present;
        while !self.halted && self.pace.is_due(self.present == first) {
            // An ending that is only guessed is waited out, since a game need not be able to play past it.
            if self.present >= self.stop.0 || self.states.latest().is_over() {
                self.pace.wait();
                break;
            }
            self.gather(self.present, ask)?;
            if self.present >= self.known() + self.config.window {
                self.stall();
                break;
            }
            (self.present, self.stalled) = (self.present + 1, false);
            self.reach_present(played);
            self.pace.spend();
        }
        Ok(())
    }

    /// Makes the states follow from the logs as they now are.
    fn reach_present(&mut self, played: &mut Vec<G::Input>) {
        let Some(forecast) = self.states.forecast() else { return };
        let dropped = forecast.correct(&self.logs);
        if dropped > 0 {
            let Rollbacks { count, ticks, deepest } = &mut self.rollbacks;
            (*count, *ticks, *deepest) = (*count + 1, *ticks + u64::from(dropped), dropped.max(*deepest));
        }
        let confirmable = self.known().min(self.present);
        while self.tick < confirmable && !self.halted {
            self.step(played);
            self.may_go_on();
        }
        if let Some(forecast) = self.states.forecast().filter(|_| !self.halted) {
            forecast.play_until(self.present.min(self.stop.0), &self.logs);
        }
    }
}
