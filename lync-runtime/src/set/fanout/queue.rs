//! The order in which one client's waiting pages are served: self-clocked fair queueing among keys.
//!
//! Each key's reliable and newest traffic is a flow of its own. A flow that joins, or has had a turn, is tagged with
//! the clock plus a stride that its priority shortens. The lowest tag goes next and sets the clock, so waiting brings
//! every flow to the front, however busy the others are.

use crate::Priority;
use crate::ids::PageNumber;
use crate::invariant::{Checked, ensure};
use foldhash::{HashMap, HashSet};
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, VecDeque};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Traffic {
    Reliable,
    Newest,
    /// Large transfers, which are one flow for all keys.
    Large,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Flow {
    /// The key's place in the order of keys.
    pub key: u64,
    pub traffic: Traffic,
}

impl Flow {
    pub const LARGE: Self = Self { key: 0, traffic: Traffic::Large };
}

/// What became of the page that had a turn.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Turn {
    Done,
    /// It has more, which waits behind the key's other pages.
    Again,
    /// It stopped in the middle, and goes on at its key's next turn.
    Partly,
    /// Nothing of it fits in this flush.
    Blocked,
}

/// A flow's tag, and a number that orders equal tags by arrival.
type Rank = (u64, u64);

/// The pages that wait in one flow. Closed pages are dropped lazily, but the first is never a closed one.
struct FlowQueue {
    rank: Rank,
    pages: VecDeque<PageNumber>,
    /// How many of them have closed.
    closed: usize,
}

#[derive(Default)]
pub(super) struct SendQueue {
    order: BTreeMap<Rank, Flow>,
    /// By kind of traffic, then by key.
    queues: [HashMap<u64, FlowQueue>; 3],
    /// How many times a number is in a flow's queue for a page that has closed. The number may have been given to a new
    /// page since, whose entry is then behind those.
    closed: HashMap<(Flow, PageNumber), u32>,
    clock: u64,
    ranked: u64,
}

impl SendQueue {
    pub fn flows(&self) -> usize {
        self.order.len()
    }

    pub fn has(&self, traffic: Traffic) -> bool {
        !self.queues[traffic as usize].is_empty()
    }

    pub fn contains(&self, flow: Flow) -> bool {
        self.queues[flow.traffic as usize].contains_key(&flow.key)
    }

    /// The pages that wait with this kind of traffic, and some that have closed. They come in hash order, which must
    /// not reach the wire.
    pub fn pages(&self, traffic: Traffic) -> impl Iterator<Item = PageNumber> {
        self.queues[traffic as usize].values().flat_map(|queue| queue.pages.iter().copied())
    }

    pub fn push(&mut self, flow: Flow, number: PageNumber, priority: Priority) {
        if let Some(queue) = self.queues[flow.traffic as usize].get_mut(&flow.key) {
            return queue.pages.push_back(number);
        }
        let rank = self.rank(flow, priority);
        self.queues[flow.traffic as usize]
            .insert(flow.key, FlowQueue { rank, pages: VecDeque::from([number]), closed: 0 });
    }

    fn rank(&mut self, flow: Flow, priority: Priority) -> Rank {
        self.ranked += 1;
        let rank = (self.clock + priority.stride(), self.ranked);
        self.order.insert(rank, flow);
        rank
    }

    pub fn next(&self) -> Option<(Flow, PageNumber)> {
        let (_, &flow) = self.order.first_key_value()?;
        Some((flow, self.queues[flow.traffic as usize][&flow.key].pages[0]))
    }

    /// Ends the turn of a flow that [`next`](Self::next) gave.
    pub fn advance(&mut self, flow: Flow, turn: Turn, priority: Priority) {
        let mut queue = self.take_queue(flow);
        self.order.remove(&queue.rank);
        self.clock = self.clock.max(queue.rank.0);
        match turn {
            Turn::Done => {
                queue.pages.pop_front();
            }
            Turn::Again => queue.pages.rotate_left(1),
            Turn::Partly | Turn::Blocked => {}
        }
        if queue.closed > 0 {
            self.drop_closed(flow, &mut queue);
        }
        if !queue.pages.is_empty() {
            queue.rank = self.rank(flow, priority);
            self.queues[flow.traffic as usize].insert(flow.key, queue);
        }
    }

    /// Takes out a page that has closed. It is only marked, since searching for each of many would take quadratic time.
    pub fn remove(&mut self, flow: Flow, number: PageNumber) {
        let mut queue = self.take_queue(flow);
        *self.closed.entry((flow, number)).or_default() += 1;
        queue.closed += 1;
        self.drop_closed(flow, &mut queue);
        if queue.pages.is_empty() {
            self.order.remove(&queue.rank);
        } else {
            self.queues[flow.traffic as usize].insert(flow.key, queue);
        }
    }

    fn take_queue(&mut self, flow: Flow) -> FlowQueue {
        self.queues[flow.traffic as usize].remove(&flow.key).expect("the flow is in the queue")
    }

    /// Drops the closed pages from the front of a queue, and from all of it once they are the majority.
    fn drop_closed(&mut self, flow: Flow, queue: &mut FlowQueue) {
        let mut unmark = |number| {
            let Entry::Occupied(mut count) = self.closed.entry((flow, number)) else { return false };
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
            true
        };
        while queue.pages.pop_front_if(|number| unmark(*number)).is_some() {
            queue.closed -= 1;
        }
        if 2 * queue.closed > queue.pages.len() {
            queue.pages.retain(|&number| !unmark(number));
            queue.closed = 0;
        }
    }

    /// `expected` has the pages whose subscriptions say that they are queued.
    pub fn check(&self, mut expected: HashSet<(Flow, PageNumber)>) -> Checked {
        ensure(self.order.len() == self.queues.iter().map(HashMap::len).sum(), "every flow has one rank")?;
        let mut closed = self.closed.clone();
        for (&rank, &flow) in &self.order {
            let queue = self.queues[flow.traffic as usize].get(&flow.key).filter(|queue| queue.rank == rank);
            let queue = queue.ok_or("every flow has one rank")?;
            let first_is_open = queue.pages.front().is_some_and(|&first| !closed.contains_key(&(flow, first)));
            ensure(first_is_open, "a flow starts with a page that has not closed")?;
            let mut marked = 0;
            for &number in &queue.pages {
                if let Some(count @ 1..) = closed.get_mut(&(flow, number)) {
                    *count -= 1;
                    marked += 1;
                } else {
                    ensure(flow == Flow::LARGE || expected.remove(&(flow, number)), "a page in the queue knows it")?;
                }
            }
            ensure(marked == queue.closed, "a flow counts its closed pages")?;
        }
        ensure(closed.values().all(|&count| count == 0), "a page that is marked as closed is in its flow")?;
        ensure(expected.is_empty(), "a page that says it is queued is in the queue")
    }
}
