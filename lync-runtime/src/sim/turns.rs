//! Running the server and each client at a rate of its own, with time passing between their turns.

use super::Sim;
use crate::Schema;
use lync_codec::ClientId;
use std::time::Duration;

/// Whose loop is running, in [`Sim::run_for`]. That side has just received, and flushes afterwards.
pub enum Turn<'a, S: Schema> {
    /// One of the server's ticks.
    Server(&'a mut S::Server),
    /// One of a client's frames.
    Client(ClientId, &'a mut S::Client),
}

impl<S: Schema> Sim<S> {
    /// This much time passes, in which the server ticks and each client has its frames, all at their own rates.
    /// `game` runs in each turn, between the receive and the flush.
    pub fn run_for(&mut self, time: Duration, mut game: impl FnMut(Turn<'_, S>)) {
        let end = self.now() + time;
        loop {
            // Of those that are due at the same time, the server goes first.
            let frames = self.clients.iter().map(|(&id, held)| (held.frames.due(), Some(id)));
            let (due, whose) = frames.fold((self.server_ticks.due(), None), Ord::min);
            self.advance(due.min(end).saturating_sub(self.now()));
            if due > end {
                return;
            }
            let now = self.now();
            match whose {
                None => {
                    self.server_ticks.ran_when_due(now);
                    self.run_server(|server| game(Turn::Server(server)));
                }
                Some(id) => self.step_client_with(id, |client| game(Turn::Client(id, client))),
            }
        }
    }

    /// Sets how many frames a client has in a second of [`run_for`](Self::run_for): 60 by default.
    ///
    /// # Panics
    /// If `hz` is not a positive number.
    pub fn set_frame_rate(&mut self, id: ClientId, hz: f64) {
        self.held_mut(id).frames.set_rate(hz);
    }

    /// Sets how many ticks the server really makes in a second of [`run_for`](Self::run_for), whatever its `tick_hz`
    /// tells the clients.
    ///
    /// # Panics
    /// If `hz` is not a positive number.
    pub fn set_tick_rate(&mut self, hz: f64) {
        self.server_ticks.set_rate(hz);
    }

    /// In [`run_for`](Self::run_for), a client has no frame for this long from now.
    pub fn stall_client(&mut self, id: ClientId, time: Duration) {
        let end = self.now() + time;
        self.held_mut(id).frames.stall_until(end);
    }

    /// In [`run_for`](Self::run_for), the server makes no tick for this long from now. It then catches up a quarter of
    /// a second at once and lets the rest go, as a loop with `FixedStep` does.
    pub fn stall_server(&mut self, time: Duration) {
        self.server_ticks.stall_until(self.now() + time);
    }
}
