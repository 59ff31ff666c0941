//! The order in which one client's waiting pages are served.
//!
//! The kinds of [`Traffic`] share the bytes, by start-time fair queueing, so that none waits for another however many
//! keys that has. Within a kind each key is a *flow*, and the flows take turns in a [`Rota`].

use super::rota::{Rota, Ticket};
use crate::Priority;
use crate::ids::PageNumber;
use crate::invariant::{Checked, ensure};
use foldhash::{HashMap, HashSet};
use std::collections::VecDeque;
use std::collections::hash_map::Entry;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Traffic {
    Newest,
    /// Reliable changes to the pages that the client has.
    Reliable,
    /// The adds of pages that are new to the client, or that have many.
    Load,
    /// Large transfers, which are one flow for all keys.
    Large,
}

impl Traffic {
    const ALL: [Self; 4] = [Self::Newest, Self::Reliable, Self::Load, Self::Large];
    /// The kinds that a subscription can be queued for.
    pub const OF_PAGES: [Self; 3] = [Self::Newest, Self::Reliable, Self::Load];

    /// What a byte counts for. Newest values get three times the share of each other kind, since they go stale.
    fn stride(self) -> u64 {
        if self == Self::Newest { 1 } else { 3 }
    }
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

/// The pages that wait in one flow. Closed pages are dropped lazily, but the first is never a closed one.
struct FlowQueue {
    ticket: Ticket,
    pages: VecDeque<PageNumber>,
    /// How many of them have closed.
    closed: usize,
}

/// The flows of one kind of traffic.
#[derive(Default)]
struct Flows {
    by_key: HashMap<u64, FlowQueue>,
    rota: Rota,
    /// The bytes that they have had, weighted. The kind with the lowest goes next.
    tag: u64,
}

#[derive(Default)]
pub(super) struct SendQueue {
    kinds: [Flows; 4],
    /// How many times a number is in a flow's queue for a page that has closed. The number may have been given to a new
    /// page since, whose entry is then behind those.
    closed: HashMap<(Flow, PageNumber), u32>,
    /// The tag of the kind that was served last.
    clock: u64,
}

impl SendQueue {
    pub fn flows(&self) -> usize {
        Traffic::ALL.into_iter().map(|traffic| self.flows_of(traffic)).sum()
    }

    pub fn flows_of(&self, traffic: Traffic) -> usize {
        self.kinds[traffic as usize].by_key.len()
    }

    pub fn has(&self, traffic: Traffic) -> bool {
        self.flows_of(traffic) > 0
    }

    pub fn contains(&self, flow: Flow) -> bool {
        self.kinds[flow.traffic as usize].by_key.contains_key(&flow.key)
    }

    /// The pages that wait with this kind of traffic, and some that have closed. They come in hash order, which must
    /// not reach the wire.
    pub fn pages(&self, traffic: Traffic) -> impl Iterator<Item = PageNumber> {
        self.kinds[traffic as usize].by_key.values().flat_map(|queue| queue.pages.iter().copied())
    }

    pub fn push(&mut self, flow: Flow, number: PageNumber, priority: Priority) {
        let Flows { by_key, rota, tag } = &mut self.kinds[flow.traffic as usize];
        *tag = self.clock.max(*tag);
        let new = || FlowQueue { ticket: rota.join(flow.key, priority), pages: VecDeque::new(), closed: 0 };
        by_key.entry(flow.key).or_insert_with(new).pages.push_back(number);
    }

    /// Gives a key's flows another priority.
    pub fn set_priority(&mut self, key: u64, priority: Priority) {
        for traffic in Traffic::OF_PAGES {
            let Flows { by_key, rota, .. } = &mut self.kinds[traffic as usize];
            if let Some(queue) = by_key.get_mut(&key).filter(|queue| queue.ticket.priority != priority) {
                rota.leave(queue.ticket);
                queue.ticket = rota.join(key, priority);
            }
        }
    }

    pub fn next(&self) -> Option<(Flow, PageNumber)> {
        let waiting = Traffic::ALL.into_iter().filter(|&traffic| self.has(traffic));
        self.next_of(waiting.min_by_key(|&traffic| self.kinds[traffic as usize].tag)?)
    }

    pub fn next_of(&self, traffic: Traffic) -> Option<(Flow, PageNumber)> {
        let flows = &self.kinds[traffic as usize];
        let key = flows.rota.next()?;
        Some((Flow { key, traffic }, flows.by_key[&key].pages[0]))
    }

    /// Ends the turn of a flow that [`next`](Self::next) gave, in which it sent `bytes`.
    pub fn advance(&mut self, flow: Flow, turn: Turn, bytes: usize) {
        let mut queue = self.take_queue(flow);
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
        let Flows { by_key, rota, tag } = &mut self.kinds[flow.traffic as usize];
        self.clock = self.clock.max(*tag);
        *tag += bytes as u64 * flow.traffic.stride();
        rota.end_turn(queue.ticket);
        if !queue.pages.is_empty() {
            queue.ticket = rota.join(flow.key, queue.ticket.priority);
            by_key.insert(flow.key, queue);
        }
    }

    /// Takes out a page, as when it has closed. It is only marked, since searching for each of many would take
    /// quadratic time.
    pub fn remove(&mut self, flow: Flow, number: PageNumber) {
        let mut queue = self.take_queue(flow);
        *self.closed.entry((flow, number)).or_default() += 1;
        queue.closed += 1;
        self.drop_closed(flow, &mut queue);
        let flows = &mut self.kinds[flow.traffic as usize];
        if queue.pages.is_empty() {
            flows.rota.leave(queue.ticket);
        } else {
            flows.by_key.insert(flow.key, queue);
        }
    }

    fn take_queue(&mut self, flow: Flow) -> FlowQueue {
        self.kinds[flow.traffic as usize].by_key.remove(&flow.key).expect("the flow is in the queue")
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
        for flows in &self.kinds {
            let tickets = flows.by_key.iter().map(|(&key, queue)| (key, queue.ticket));
            ensure(flows.rota.holds(tickets), "every flow has one place in its rota")?;
        }
        let of_kind = |traffic: Traffic| {
            self.kinds[traffic as usize].by_key.iter().map(move |(&key, it)| (Flow { key, traffic }, it))
        };
        let mut closed = self.closed.clone();
        for (flow, queue) in Traffic::ALL.into_iter().flat_map(of_kind) {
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
