//! Finding the oldest of one client's backlogs, without a look at each of them in every flush.

use super::link::Link;
use super::queue::{Kind, Queue};
use crate::Tick;
use crate::ids::PageNumber;
use crate::slab::Slab;
use std::collections::BTreeMap;

/// The links that had a backlog at some flush. Backlogs that began later cannot be the oldest until all of those have
/// been served, and only then is the list made again.
#[derive(Default)]
pub(super) struct Ages {
    /// Serving a link leaves it under too early a tick, which is mended when that tick is the first.
    by_tick: BTreeMap<Tick, Vec<PageNumber>>,
    listed_at: Tick,
    /// How many more links may be noted before the list is given up, which keeps it from growing for ever.
    spare: usize,
}

impl Ages {
    /// A link has been handed changes that have waited elsewhere since the tick `since`.
    pub fn note(&mut self, number: PageNumber, since: Tick) {
        if since >= self.listed_at || self.by_tick.is_empty() {
            return;
        }
        if let Some(spare) = self.spare.checked_sub(1) {
            self.spare = spare;
            self.by_tick.entry(since).or_default().push(number);
        } else {
            self.by_tick.clear();
        }
    }

    /// The oldest tick in any backlog, or `NEVER`, at the end of the flush of `tick`.
    pub fn oldest(&mut self, links: &Slab<PageNumber, Link>, queue: &Queue, tick: Tick) -> Tick {
        let since =
            |number| links.get(number).and_then(|link| link.backlog.as_ref()).map_or(Tick::NEVER, |owed| owed.since());
        while let Some((listed, mut numbers)) = self.by_tick.pop_first() {
            while let Some(number) = numbers.pop_if(|number| since(*number) != listed) {
                if since(number) <= self.listed_at {
                    self.by_tick.entry(since(number)).or_default().push(number);
                }
            }
            if !numbers.is_empty() {
                self.by_tick.insert(listed, numbers);
                return listed;
            }
        }
        (self.listed_at, self.spare) = (tick, 0);
        for number in queue.pages(Kind::Reliable).filter(|&number| since(number) != Tick::NEVER) {
            self.by_tick.entry(since(number)).or_default().push(number);
            self.spare += 1;
        }
        self.by_tick.keys().next().copied().unwrap_or(Tick::NEVER)
    }
}
