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
        let within_memory = |ticks: u64| ticks.min(Self::MEMORY) as u32;
        self.recent = self.recent.unbounded_shl(within_memory(tick.since(self.last)));
        self.last = self.last.max(tick);
        self.recent |= 1u128.unbounded_shl(within_memory(self.last.since(tick)));
    }
}

/// How well the newest values of one set, or of several, keep up with the server's ticks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Currency {
    pub whole: WholeTicks,
    /// Those ticks, and the ones that would be among them had a later one not overtaken them. A value of such a tick is
    /// dropped if the later one has its field, so they prove a rest only of a field that has had no value since. That
    /// also goes for ticks whose values had to wait, once all of those have come.
    pub arrived: WholeTicks,
    /// In how many flushes in a row the budget has left some of them waiting. A hold does not count.
    pub behind_for: u32,
}

impl Currency {
    /// Every datagram has come that was sent after the tick `unbroken_since`, up to this flush.
    fn note(
        &mut self,
        flush: &Flush,
        is_in_order: bool,
        unbroken_since: Tick,
        is_behind: impl Fn(&[SetNumber]) -> bool,
    ) {
        match &flush.waiting {
            Waiting::Held => self.behind_for = 0,
            Waiting::State(sets) if is_behind(sets) => self.behind_for = self.behind_for.saturating_add(1),
            Waiting::State(_) | Waiting::Nothing => {
                self.behind_for = 0;
                let known = unbroken_since.max(self.arrived.last()).max(flush.end.tick - WholeTicks::MEMORY);
                for tick in known.0 + 1..flush.end.tick.0 {
                    self.arrived.insert(Tick(tick));
                }
                self.arrived.insert(flush.end.tick);
                if is_in_order {
                    self.whole.insert(flush.end.tick);
                }
            }
        }
    }
}

/// A flush whose time section has come.
struct Flush {
    /// The number of its first datagram, and the datagram with that section.
    first: u64,
    end: BodyHeader,
    /// The tick of the last state frame that had been sent by then.
    state: Tick,
    waiting: Waiting,
}

/// Works out the [`WholeTicks`] from the numbers of the datagrams and from their time sections.
#[derive(Default)]
pub(crate) struct WholeTickTracker {
    /// The flushes that the network delivered whole, whatever they left waiting.
    pub delivered: WholeTicks,
    pub of_all_sets: Currency,
    /// The latest tick of which a datagram has come, whole or not.
    pub last_datagram: Tick,
    /// Each set that has ever been behind, and what holds for all the others.
    of_sets: Vec<(SetNumber, Currency)>,
    of_other_sets: Currency,
    /// The recent flushes of which datagrams are missing.
    partial: Vec<Flush>,
    /// The latest tick of which values have been applied.
    newest: Tick,
    /// The latest flush that arrived when its last state frame had been applied.
    pub streamed: Tick,
    /// The latest state frame that was applied before a datagram of an earlier tick. If it removed, moved or teleported
    /// a record, that datagram's value was dropped, so the client never had that record as it was just before.
    pub overtaken_by: Tick,
    /// The number after the last datagram's, and the latest tick that had come when one last came out of turn.
    next_number: u64,
    unbroken_since: Tick,
}

impl WholeTickTracker {
    /// Older flushes than so many are taken to have lost their missing datagrams.
    const MAX_PARTIAL: usize = 8;

    #[cfg_attr(not(feature = "game"), expect(dead_code, reason = "only interpolation reads it"))]
    pub fn of_set(&self, set: SetNumber) -> Currency {
        self.of_sets.iter().find(|(other, _)| *other == set).map_or(self.of_other_sets, |&(_, currency)| currency)
    }

    pub(super) fn note_time(&mut self, end: BodyHeader, first: u64, state: Tick, waiting: Waiting) {
        if self.partial.len() == Self::MAX_PARTIAL {
            self.partial.remove(0);
        }
        self.partial.push(Flush { first, end, state, waiting });
    }

    /// Notes that values of `tick` have been applied, so that no earlier flush can still arrive in order.
    pub(super) fn overtake(&mut self, tick: Tick) {
        self.newest = self.newest.max(tick);
    }

    /// Notes that a datagram is being applied, for the first time or again.
    pub(super) fn apply(&mut self, body: BodyHeader, peer: &Peer) {
        if peer.state_applied > body.tick {
            self.overtaken_by = peer.state_applied;
        }
    }

    /// Notes a datagram that was accepted, after any time section that it has.
    pub(super) fn note(&mut self, body: BodyHeader, peer: &Peer) {
        self.last_datagram = self.last_datagram.max(body.tick);
        if std::mem::replace(&mut self.next_number, body.number + 1) != body.number {
            self.unbroken_since = self.last_datagram;
        }
        self.overtake(body.tick);
        let is_completed =
            |flush: &Flush| flush.end.tick == body.tick && peer.received.has_all(flush.first, flush.end.number);
        if let Some(index) = self.partial.iter().rposition(is_completed) {
            let flush = self.partial.remove(index);
            if flush.state <= peer.state_applied {
                self.streamed = self.streamed.max(body.tick);
            }
            self.deliver(&flush, body.tick == self.newest);
        }
    }

    fn deliver(&mut self, flush: &Flush, is_in_order: bool) {
        if let Waiting::State(sets) = &flush.waiting {
            for &set in sets {
                if self.of_sets.iter().all(|(other, _)| *other != set) {
                    self.of_sets.push((set, self.of_other_sets));
                }
            }
        }
        if is_in_order {
            self.delivered.insert(flush.end.tick);
        }
        self.of_all_sets.note(flush, is_in_order, self.unbroken_since, |sets| !sets.is_empty());
        self.of_other_sets.note(flush, is_in_order, self.unbroken_since, |_| false);
        for (set, currency) in &mut self.of_sets {
            currency.note(flush, is_in_order, self.unbroken_since, |sets| sets.contains(set));
        }
    }
}
