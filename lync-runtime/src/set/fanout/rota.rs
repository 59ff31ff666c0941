//! Whose turn it is among keys: each gets turns in proportion to its priority.
//!
//! The keys of one priority are a *level*, and go round in order. The levels share the turns by start-time fair
//! queueing, each weighted by its priority times its number of keys, so their turns are evenly mixed.

use crate::Priority;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// The highest level gets at least one turn in about this many, or a crowd of lesser keys would drown a few urgent ones.
const TOP_LEVEL_TURNS: u128 = 16;
/// The time that a turn takes at a weight of one.
const TURN_TIME: u128 = 1 << 56;

/// Where a key stands.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Ticket {
    pub priority: Priority,
    number: u64,
}

#[derive(Default)]
struct Level {
    /// The keys, by the numbers of their tickets.
    line: BTreeMap<u64, u64>,
    /// When its next turn starts.
    tag: u128,
}

#[derive(Default)]
pub(super) struct Rota {
    /// An empty level keeps its tag. Otherwise a key that has something new in every flush would always go first.
    levels: BTreeMap<Priority, Level>,
    /// The levels that have keys, by their tags, and by their priorities alone.
    order: BTreeSet<(u128, Reverse<Priority>)>,
    present: BTreeSet<Priority>,
    /// The tag of the last turn.
    clock: u128,
    /// The sum of all the keys' priorities.
    weight: u128,
    tickets: u64,
}

impl Rota {
    pub fn next(&self) -> Option<u64> {
        let (_, Reverse(priority)) = self.order.first()?;
        self.levels[priority].line.values().next().copied()
    }

    /// Puts a key at the back of its level.
    pub fn join(&mut self, key: u64, priority: Priority) -> Ticket {
        self.tickets += 1;
        self.weight += weight(priority);
        let level = self.levels.entry(priority).or_default();
        level.line.insert(self.tickets, key);
        let (tag, is_first) = (level.tag, level.line.len() == 1);
        if is_first {
            self.present.insert(priority);
        }
        // The level has grown, so its next turn may be due sooner than its last one set.
        let due = tag.clamp(self.clock, self.clock + self.stride(priority));
        if is_first || due != tag {
            self.set_tag(priority, due);
        }
        Ticket { priority, number: self.tickets }
    }

    pub fn leave(&mut self, Ticket { priority, number }: Ticket) {
        self.weight -= weight(priority);
        let level = self.levels.get_mut(&priority).expect("a ticket has a level");
        level.line.remove(&number);
        if level.line.is_empty() {
            self.order.remove(&(level.tag, Reverse(priority)));
            self.present.remove(&priority);
        }
    }

    /// Counts a turn against a key's level, and takes the key out.
    pub fn end_turn(&mut self, ticket: Ticket) {
        // With one level there is nobody to be fair to.
        if self.levels.len() > 1 {
            let tag = self.levels[&ticket.priority].tag;
            self.clock = self.clock.max(tag);
            self.set_tag(ticket.priority, tag + self.stride(ticket.priority));
        }
        self.leave(ticket);
    }

    fn stride(&self, priority: Priority) -> u128 {
        let own = weight(priority) * self.levels[&priority].line.len() as u128;
        let is_top = self.present.last() == Some(&priority);
        TURN_TIME / if is_top { own.max(self.weight / TOP_LEVEL_TURNS) } else { own }
    }

    fn set_tag(&mut self, priority: Priority, tag: u128) {
        let level = self.levels.get_mut(&priority).expect("the level has keys");
        self.order.remove(&(std::mem::replace(&mut level.tag, tag), Reverse(priority)));
        self.order.insert((tag, Reverse(priority)));
    }

    /// Whether these are just the keys that are in it, with their tickets, and each of them will get a turn.
    pub fn holds(&self, mut keys: impl ExactSizeIterator<Item = (u64, Ticket)>) -> bool {
        let in_order = |priority| self.order.contains(&(self.levels[&priority].tag, Reverse(priority)));
        keys.len() == self.levels.values().map(|level| level.line.len()).sum()
            && self.order.len() == self.levels.values().filter(|level| !level.line.is_empty()).count()
            && keys.all(|(key, Ticket { priority, number })| {
                self.levels.get(&priority).is_some_and(|level| level.line.get(&number) == Some(&key))
                    && in_order(priority)
            })
    }
}

fn weight(priority: Priority) -> u128 {
    priority.0.max(1).into()
}
