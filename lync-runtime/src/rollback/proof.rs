//! Proving that a client has a world whole at one tick: every value of that tick, and none of another.
//!
//! A flush that arrives entire brings all that changed in its tick and in the [`ECHOES`] before it. So it proves its
//! tick if one of those was proven, and proof runs on from tick to tick across any shorter loss. After a longer one it
//! starts again from the server's word that the client has everything, which takes a round trip.

use crate::client::Currency;
use crate::set::layout::ECHOES;
use crate::{Client, Tick};
use lync_codec::__private::SetNumber;
use smallvec::SmallVec;

#[derive(Default)]
pub(super) struct Proof {
    /// Each tick from the first of these through the second is proven, if its flush has arrived.
    from: Tick,
    through: Tick,
    sets: SmallVec<[Currency; 4]>,
    /// The ticks whose state frames have come, and have overtaken none of their datagrams.
    streamed: (Tick, Tick),
}

impl Proof {
    /// Takes in what has arrived. The client has everything through `complete`, by the server's word.
    pub fn update(&mut self, client: &Client, sets: impl Iterator<Item = SetNumber>, complete: Tick) {
        let Some(tracker) = client.whole_tick_tracker() else { return };
        (self.sets, self.streamed) =
            (sets.map(|set| tracker.of_set(set)).collect(), (tracker.overtaken_by, client.streamed_through()));
        self.run_on();
        if complete > self.through {
            (self.from, self.through) = (complete, complete);
            self.run_on();
        }
    }

    fn run_on(&mut self) {
        let has_arrived = |tick| !self.sets.is_empty() && self.sets.iter().all(|set| set.arrived.contains(tick));
        while self.through > Tick::ZERO
            && let Some(next) =
                (1..=ECHOES as u64 + 1).map(|ticks| self.through + ticks).find(|&tick| has_arrived(tick))
        {
            self.through = next;
        }
    }

    /// Whether the values that have arrived with this tick or an earlier one are exactly the server's at this tick. If a
    /// later flush overtook its own, some of its values were dropped as old.
    pub fn is_whole(&self, tick: Tick) -> bool {
        (self.from.max(self.streamed.0)..=self.through.min(self.streamed.1)).contains(&tick)
            && self.sets.iter().all(|set| set.whole.contains(tick))
    }
}
