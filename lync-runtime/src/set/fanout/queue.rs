//! The order in which one client's waiting pages are served: self-clocked fair queueing among keys.
//!
//! Each key's reliable and newest traffic is a flow of its own. A flow that joins, or has had a turn, is tagged with
//! the clock plus a stride that its priority shortens. The lowest tag goes next and sets the clock, so waiting brings
//! every flow to the front, however busy the others are.

use crate::Priority;
use crate::ids::PageNumber;
use foldhash::HashMap;
use std::collections::hash_map::Entry;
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

/// The pages of one flow. The first has not closed.
struct Line {
    place: Place,
    pages: VecDeque<PageNumber>,
    /// How many of them have closed.
    closed: usize,
}

#[derive(Default)]
pub(super) struct Queue {
    order: BTreeMap<Place, Flow>,
    /// By kind, then by key.
    lines: [HashMap<u64, Line>; 3],
    /// How often a number stands in a line for a page that has closed. It may have joined again behind those.
    closed: HashMap<(Flow, PageNumber), u32>,
    clock: u64,
    placed: u64,
}

impl Queue {
    pub fn flows(&self) -> usize {
        self.order.len()
    }

    pub fn contains(&self, flow: Flow) -> bool {
        self.lines[flow.kind as usize].contains_key(&flow.key)
    }

    /// The pages that wait with this kind of traffic and some that have closed, in an order that must not reach the wire.
    pub fn pages(&self, kind: Kind) -> impl Iterator<Item = PageNumber> {
        self.lines[kind as usize].values().flat_map(|line| line.pages.iter().copied())
    }

    pub fn push(&mut self, flow: Flow, number: PageNumber, priority: Priority) {
        if let Some(line) = self.lines[flow.kind as usize].get_mut(&flow.key) {
            return line.pages.push_back(number);
        }
        let place = self.place(flow, priority);
        self.lines[flow.kind as usize].insert(flow.key, Line { place, pages: VecDeque::from([number]), closed: 0 });
    }

    fn place(&mut self, flow: Flow, priority: Priority) -> Place {
        self.placed += 1;
        let place = (self.clock + priority.stride(), self.placed);
        self.order.insert(place, flow);
        place
    }

    pub fn next(&self) -> Option<(Flow, PageNumber)> {
        let (_, &flow) = self.order.first_key_value()?;
        Some((flow, self.lines[flow.kind as usize][&flow.key].pages[0]))
    }

    /// Ends the turn of a flow that [`next`](Self::next) gave.
    pub fn advance(&mut self, flow: Flow, turn: Turn, priority: Priority) {
        let mut line = self.take_line(flow);
        self.order.remove(&line.place);
        self.clock = self.clock.max(line.place.0);
        match turn {
            Turn::Done => _ = line.pages.pop_front(),
            Turn::Again => line.pages.rotate_left(1),
            Turn::Partly | Turn::Blocked => {}
        }
        if line.closed > 0 {
            self.drop_closed(flow, &mut line);
        }
        if !line.pages.is_empty() {
            line.place = self.place(flow, priority);
            self.lines[flow.kind as usize].insert(flow.key, line);
        }
    }

    /// Only marks the page, since a search for each of many would take time in the square of their number.
    pub fn remove(&mut self, flow: Flow, number: PageNumber) {
        let mut line = self.take_line(flow);
        *self.closed.entry((flow, number)).or_default() += 1;
        line.closed += 1;
        self.drop_closed(flow, &mut line);
        if line.pages.is_empty() {
            self.order.remove(&line.place);
        } else {
            self.lines[flow.kind as usize].insert(flow.key, line);
        }
    }

    fn take_line(&mut self, flow: Flow) -> Line {
        self.lines[flow.kind as usize].remove(&flow.key).expect("the flow is in the queue")
    }

    /// Drops the closed pages from the front of a line, and from all of it once they are the majority.
    fn drop_closed(&mut self, flow: Flow, line: &mut Line) {
        let mut unmark = |number| {
            let Entry::Occupied(mut count) = self.closed.entry((flow, number)) else { return false };
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
            true
        };
        while line.pages.pop_front_if(|number| unmark(*number)).is_some() {
            line.closed -= 1;
        }
        if 2 * line.closed > line.pages.len() {
            line.pages.retain(|&number| !unmark(number));
            line.closed = 0;
        }
    }
}
