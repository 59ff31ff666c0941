//! How far a session may say that a client has all its state, when that client can be holding records back.
//!
//! A client shows a record only once it has all that the record refers to. Under a budget that binds, those can have
//! come into sight later than the record did. Reliable messages and `Synced` must then wait for them too.

use crate::Tick;
use std::collections::VecDeque;

/// The flushes that sent references and left reliable state unsent. Each entry has the oldest tick that such a flush
/// can have sent state of, and the tick of the last flush with that oldest tick.
#[derive(Default)]
pub(super) struct ReferenceHolds(VecDeque<(Tick, Tick)>);

impl ReferenceHolds {
    /// Notes that the flush of `tick` sent references, and that nothing older than `oldest_before` was unsent before
    /// it.
    pub fn add(&mut self, oldest_before: Tick, tick: Tick) {
        let oldest = oldest_before.min(tick);
        match self.0.back_mut() {
            Some((same, last)) if *same == oldest => *last = tick,
            _ => self.0.push_back((oldest, tick)),
        }
    }

    /// Ends the holds of the flushes before `oldest_unsent`, since all that those could refer to has been sent.
    #[inline]
    pub fn release(&mut self, oldest_unsent: Tick) {
        while self.0.pop_front_if(|(_, last)| *last < oldest_unsent).is_some() {}
    }

    /// The oldest tick of which the client may not be showing everything.
    #[inline]
    pub fn oldest_unshown(&self, oldest_unsent: Tick) -> Tick {
        self.0.front().map_or(oldest_unsent, |&(oldest, _)| oldest.min(oldest_unsent))
    }
}
