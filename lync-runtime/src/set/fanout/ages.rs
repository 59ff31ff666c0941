//! Finding the oldest of one client's backlogs, without a look at each of them in every flush.

use super::queue::{SendQueue, Traffic};
use super::subscription::Subscriptions;
use crate::Tick;
use crate::ids::PageNumber;
use std::collections::BTreeMap;

/// The subscriptions that had a backlog at the flush of `listed_at`, by the age of that backlog. One that began later
/// cannot be the oldest until all of these have been served, and only then is the list made again.
#[derive(Default)]
pub(super) struct BacklogAges {
    /// An entry is not updated when its backlog is served, so its tick may be too early. That is corrected when it
    /// comes first.
    by_tick: BTreeMap<Tick, Vec<PageNumber>>,
    listed_at: Tick,
    /// How many more entries `note` may add. After that the list is dropped and made again, which bounds its size.
    spare: usize,
}

impl BacklogAges {
    /// Notes that a backlog has taken over changes that have waited elsewhere since the tick `since`.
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
    pub fn oldest(&mut self, subscriptions: &Subscriptions, queue: &SendQueue, tick: Tick) -> Tick {
        let since = |number| {
            subscriptions.get(number).and_then(|found| found.backlog()).map_or(Tick::NEVER, |backlog| backlog.since())
        };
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
        let backlogged = queue.pages(Traffic::Reliable).chain(queue.pages(Traffic::Load));
        for number in backlogged.filter(|&number| since(number) != Tick::NEVER) {
            self.by_tick.entry(since(number)).or_default().push(number);
            self.spare += 1;
        }
        self.by_tick.keys().next().copied().unwrap_or(Tick::NEVER)
    }
}
