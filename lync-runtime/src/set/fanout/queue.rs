//! The order in which one client's waiting pages are served: self-clocked fair queueing among keys.
//!
//! Each key's reliable and newest traffic is a flow of its own. A flow that joins, or has had a turn, is tagged with
//! the clock plus a stride that its priority shortens. The lowest tag goes next and sets the clock, so waiting brings
//! every flow to the front, however busy the others are.

use crate::Priority;
use crate::ids::PageNumber;
use foldhash::HashMap;
use std::collections::{BTreeMap, VecDeque};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Reliable,
    Newest,
    /// The stage, which is one flow for all keys.
    Large,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Flow {
    /// The key's serial.
    pub key: u64,
    pub kind: Kind,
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
type Place = (u64, u64);

#[derive(Default)]
pub(super) struct Queue {
    order: BTreeMap<Place, Flow>,
    flows: HashMap<Flow, (Place, VecDeque<PageNumber>)>,
    clock: u64,
    placed: u64,
}

impl Queue {
    pub fn flows(&self) -> usize {
        self.order.len()
    }

    pub fn contains(&self, flow: Flow) -> bool {
        self.flows.contains_key(&flow)
    }

    pub fn push(&mut self, flow: Flow, number: PageNumber, priority: Priority) {
        if let Some((_, pages)) = self.flows.get_mut(&flow) {
            return pages.push_back(number);
        }
        let place = self.place(flow, priority);
        self.flows.insert(flow, (place, VecDeque::from([number])));
    }

    fn place(&mut self, flow: Flow, priority: Priority) -> Place {
        self.placed += 1;
        let place = (self.clock + priority.stride(), self.placed);
        self.order.insert(place, flow);
        place
    }

    pub fn next(&self) -> Option<(Flow, PageNumber)> {
        let (_, &flow) = self.order.first_key_value()?;
        Some((flow, self.flows[&flow].1[0]))
    }

    /// Ends the turn of a flow that [`next`](Self::next) gave.
    pub fn advance(&mut self, flow: Flow, turn: Turn, priority: Priority) {
        let (place, mut pages) = self.flows.remove(&flow).expect("the flow is in the queue");
        self.order.remove(&place);
        self.clock = self.clock.max(place.0);
        match turn {
            Turn::Done => _ = pages.pop_front(),
            Turn::Again => pages.rotate_left(1),
            Turn::Partly | Turn::Blocked => {}
        }
        if !pages.is_empty() {
            let place = self.place(flow, priority);
            self.flows.insert(flow, (place, pages));
        }
    }

    pub fn remove(&mut self, flow: Flow, number: PageNumber) {
        let (place, pages) = self.flows.get_mut(&flow).expect("the flow is in the queue");
        pages.iter().position(|&page| page == number).and_then(|at| pages.remove(at));
        if pages.is_empty() {
            self.order.remove(place);
            self.flows.remove(&flow);
        }
    }
}
