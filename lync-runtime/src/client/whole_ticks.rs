//! Which flushes arrived whole and in order. If such a flush left a field out, that field did not change in its tick.

use crate::Tick;
use crate::wire::{BodyHeader, Peer, Waiting};
use lync_codec::__private::SetNumber;

/// The recent ticks of which every datagram arrived, before any of a later tick, and at which the server had no
/// newest values left waiting. There are none unless an entry calls
/// [`ServerParts::keep_time`](crate::ServerParts::keep_time).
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

/// How well the newest values of one set, or of several, keep up with the server's ticks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Currency {
    pub whole: WholeTicks,
    /// In how many flushes in a row the budget has left some of them waiting. A hold does not count.
    pub behind_for: u32,
}

impl Currency {
    fn note(&mut self, tick: Tick, waiting: &Waiting, is_behind: impl Fn(&[SetNumber]) -> bool) {
        match waiting {
            Waiting::Held => self.behind_for = 0,
            Waiting::State(sets) if is_behind(sets) => self.behind_for = self.behind_for.saturating_add(1),
            Waiting::State(_) | Waiting::Nothing => {
                self.behind_for = 0;
                self.whole.insert(tick);
            }
        }
    }
}

/// Works out the [`WholeTicks`] from the numbers of the datagrams and from their time sections.
#[derive(Default)]
pub(crate) struct WholeTickTracker {
    /// The flushes that the network delivered whole, whatever they left waiting.
    pub delivered: WholeTicks,
    pub of_all_sets: Currency,
    /// Each set that has ever been behind, and what holds for all the others.
    of_sets: Vec<(SetNumber, Currency)>,
    of_other_sets: Currency,
    /// The latest time section.
    time: Option<(BodyHeader, Waiting)>,
    /// The latest tick of any datagram, and the highest number among its datagrams.
    newest: (Tick, u64),
    /// A lower bound on the numbers of that tick's datagrams. It follows from the datagrams of earlier ticks, since a
    /// server that keeps time sends at least one in every flush.
    first: u64,
}

impl WholeTickTracker {
    #[cfg_attr(not(feature = "game"), expect(dead_code, reason = "only interpolation reads it"))]
    pub fn of_set(&self, set: SetNumber) -> Currency {
        self.of_sets.iter().find(|(other, _)| *other == set).map_or(self.of_other_sets, |&(_, currency)| currency)
    }

    pub(super) fn note_time(&mut self, body: BodyHeader, waiting: Waiting) {
        if self.time.as_ref().is_none_or(|(latest, _)| latest.tick <= body.tick) {
            self.time = Some((body, waiting));
        }
    }

    /// Notes a datagram that was accepted, after any time section that it has.
    pub(super) fn note(&mut self, body: BodyHeader, peer: &Peer) {
        let (tick, number) = self.newest;
        if body.tick > tick {
            (self.first, self.newest) = (number.saturating_add(body.tick.since(tick)), (body.tick, body.number));
        } else if body.tick == tick {
            self.newest.1 = number.max(body.number);
        } else {
            self.first = self.first.max(body.number.saturating_add(tick.since(body.tick)));
        }
        let is_delivered = |(end, _): &mut (BodyHeader, Waiting)| {
            end.tick == self.newest.0
                && end.tick == body.tick
                && peer.received.has_all(self.first.min(end.number), end.number)
        };
        if let Some((end, waiting)) = self.time.take_if(is_delivered) {
            self.deliver(end.tick, &waiting);
        }
    }

    fn deliver(&mut self, tick: Tick, waiting: &Waiting) {
        if let Waiting::State(sets) = waiting {
            for &set in sets {
                if self.of_sets.iter().all(|(other, _)| *other != set) {
                    self.of_sets.push((set, self.of_other_sets));
                }
            }
        }
        self.delivered.insert(tick);
        self.of_all_sets.note(tick, waiting, |sets| !sets.is_empty());
        self.of_other_sets.note(tick, waiting, |_| false);
        for (set, currency) in &mut self.of_sets {
            currency.note(tick, waiting, |sets| sets.contains(set));
        }
    }
}
