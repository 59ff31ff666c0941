//! Lists of the connections that need attention, so that the idle ones cost nothing.

use std::{cmp::Reverse, collections::BinaryHeap, time::Instant};

/// A connection's place in its shard.
pub(super) type Slot = usize;

/// A queue in which a slot stands at most once.
#[derive(Default)]
pub(super) struct SlotQueue {
    queue: std::collections::VecDeque<Slot>,
    queued: Vec<bool>,
}

impl SlotQueue {
    pub(super) fn insert(&mut self, slot: Slot) {
        if self.queued.len() <= slot {
            self.queued.resize(slot + 1, false);
        }
        if !std::mem::replace(&mut self.queued[slot], true) {
            self.queue.push_back(slot);
        }
    }

    pub(super) fn pop(&mut self) -> Option<Slot> {
        self.queue.pop_front().inspect(|&slot| self.queued[slot] = false)
    }

    pub(super) fn len(&self) -> usize {
        self.queue.len()
    }
}

/// For each slot, a time no later than its next deadline.
///
/// Nearly every packet moves a deadline further off. That leaves the timer as it is, to go off early and be set again.
#[derive(Default)]
pub(super) struct Timers {
    heap: BinaryHeap<Reverse<(Instant, Slot)>>,
    /// The entry of `heap` that counts for each slot.
    set: Vec<Option<Instant>>,
}

impl Timers {
    pub(super) fn set(&mut self, slot: Slot, deadline: Instant) {
        if self.set.len() <= slot {
            self.set.resize(slot + 1, None);
        }
        if self.set[slot].is_none_or(|earlier| deadline < earlier) {
            self.set[slot] = Some(deadline);
            self.heap.push(Reverse((deadline, slot)));
        }
    }

    pub(super) fn pop_due(&mut self, now: Instant) -> Option<Slot> {
        while let Some(&Reverse((at, slot))) = self.heap.peek()
            && at <= now
        {
            self.heap.pop();
            if self.set[slot].take_if(|set| *set == at).is_some() {
                return Some(slot);
            }
        }
        None
    }
}
