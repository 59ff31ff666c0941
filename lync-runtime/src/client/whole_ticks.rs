//! Which flushes arrived whole and in order. If such a flush left a field out, that field did not change in its tick.

use crate::Tick;
use crate::wire::{BodyHeader, Peer};

/// The recent ticks of which every datagram arrived, before any of a later tick, and at which the server had nothing
/// left waiting. There are none unless an entry calls [`ServerParts::keep_time`](crate::ServerParts::keep_time).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WholeTicks {
    last: Tick,
    /// Bit `n` stands for the tick `n` before `last`.
    recent: u128,
}

impl WholeTicks {
    /// How many ticks are remembered, up to the last.
    pub const MEMORY: u64 = u128::BITS as u64;

    /// The latest of them, or zero.
    pub fn last(self) -> Tick {
        self.last
    }

    /// Whether this tick is one of them.
    pub fn contains(self, tick: Tick) -> bool {
        tick <= self.last && self.last.since(tick) < Self::MEMORY && self.recent >> self.last.since(tick) & 1 == 1
    }

    fn insert(&mut self, tick: Tick) {
        self.recent = self.recent.unbounded_shl(tick.since(self.last).min(Self::MEMORY) as u32) | 1;
        self.last = tick;
    }
}

/// Works out the [`WholeTicks`] from the numbers of the datagrams.
#[derive(Default)]
pub(super) struct WholeTickTracker {
    pub ticks: WholeTicks,
    /// The latest tick of any datagram, and the highest number among its datagrams.
    newest: (Tick, u64),
    /// A lower bound on the numbers of that tick's datagrams. It follows from the datagrams of earlier ticks, since a
    /// server that keeps time sends at least one in every flush.
    first: u64,
}

impl WholeTickTracker {
    /// Notes a datagram that was accepted. `last_complete` is the last one in which the server said that nothing
    /// waited.
    pub fn note(&mut self, body: BodyHeader, last_complete: Option<BodyHeader>, peer: &Peer) {
        let (tick, number) = self.newest;
        if body.tick > tick {
            (self.first, self.newest) = (number.saturating_add(body.tick.since(tick)), (body.tick, body.number));
        } else if body.tick == tick {
            self.newest.1 = number.max(body.number);
        } else {
            self.first = self.first.max(body.number.saturating_add(tick.since(body.tick)));
        }
        if let Some(end) = last_complete.filter(|end| end.tick == self.newest.0 && end.tick == body.tick)
            && peer.received.has_all(self.first.min(end.number), end.number)
        {
            self.ticks.insert(end.tick);
        }
    }
}
