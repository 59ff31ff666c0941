//! The inputs that a client has made lately, one for each tick.

use super::controls::Encoded;
use super::packet::Outgoing;
use super::playout::{TickInput, has_expired};
use crate::Tick;
use crate::motion::Moment;
use crate::motion::clock::Seen;
use std::collections::VecDeque;

pub(super) struct LoggedInput<I> {
    tick: Tick,
    pub input: TickInput<I>,
    pub encoded: Encoded,
    /// Whether it has a press or a release.
    has_edge: bool,
    /// The clock's reading when it was made.
    pub heard: Moment,
}

/// What a client knows of the server's need of its inputs.
pub(super) struct ServerState {
    /// The last tick that it is known to have run, and the last that it will have run when a packet reaches it.
    pub now: Tick,
    pub too_late: Tick,
    /// The latest input that it has been sent.
    pub sent: Tick,
    /// It has all that it needs through the first of these, and has used the input of the second.
    pub complete: Tick,
    pub used: Tick,
}

pub(super) struct InputLog<I> {
    /// In the order of their ticks, which can have gaps. The first may be far older than the others: the last input
    /// with an edge is kept until another is as old, since the server may need it to learn how the controls stood.
    made: VecDeque<LoggedInput<I>>,
    pub latest: Tick,
    /// The tick of the last input that has an edge.
    pub last_edge: Tick,
}

impl<I> InputLog<I> {
    pub fn starting_after(tick: Tick) -> Self {
        Self { made: VecDeque::new(), latest: tick, last_edge: Tick::ZERO }
    }

    /// Adds the input of the next tick.
    pub fn push(&mut self, value: Option<I>, encoded: Encoded, seen: Seen, has_edge: bool, heard: Moment) {
        self.latest = self.latest + 1;
        let input = TickInput { value, after: self.last_edge, seen };
        self.made.push_back(LoggedInput { tick: self.latest, input, encoded, has_edge, heard });
        if has_edge {
            self.last_edge = self.latest;
        }
    }

    pub fn forget_through(&mut self, tick: Tick) {
        let mut last_edge = None;
        while let Some(old) = self.made.pop_front_if(|made| made.tick <= tick) {
            if old.has_edge {
                last_edge = Some(old);
            }
        }
        if let Some(old) = last_edge {
            self.made.push_front(old);
        }
    }

    pub fn last(&self) -> Option<&LoggedInput<I>> {
        self.made.back()
    }

    pub fn get(&self, tick: Tick) -> Option<&LoggedInput<I>> {
        self.made.get(self.count_through(tick - 1)).filter(|made| made.tick == tick)
    }

    /// The input of `tick`, or if that is forgotten, one whose controls are as near to its own as any that is kept.
    pub fn nearest(&self, tick: Tick) -> Option<&LoggedInput<I>> {
        self.made.get(self.count_through(tick).saturating_sub(1))
    }

    /// The inputs after the first tick and through the second, oldest first.
    pub fn between(
        &self,
        after: Tick,
        through: Tick,
    ) -> impl DoubleEndedIterator<Item = (Tick, &TickInput<I>)> + Clone {
        let range = self.count_through(after)..self.count_through(through.max(after));
        self.made.range(range).map(|made| (made.tick, &made.input))
    }

    /// What the server needs, with the most urgent first: the latest input, those with edges that have never been sent,
    /// those with edges that have, and then the others that can still be in time.
    pub fn lacking(&self, server: ServerState, hz: u32) -> impl Iterator<Item = Outgoing<'_>> {
        let ServerState { now, too_late, sent, complete, used } = server;
        let unsent = self.made.range(self.count_through(complete)..).filter(|made| made.tick < self.latest);
        let mut edges = Vec::from_iter(unsent.clone().filter(|made| made.has_edge));
        let expired = edges.partition_point(|made| has_expired(made.tick, now, hz));
        edges.drain(..expired.saturating_sub(1));
        // If they do not all fit, they take turns.
        let again = edges.partition_point(|made| made.tick <= sent);
        edges[..again].rotate_left(self.latest.0.checked_rem(again as u64).unwrap_or(0) as usize);
        edges.rotate_left(again);
        let timely = unsent.rev().take_while(move |made| made.tick > too_late).filter(|made| !made.has_edge);
        self.last().into_iter().chain(edges).chain(timely).map(move |made| Outgoing {
            tick: made.tick,
            encoded: &made.encoded,
            after: if made.input.after > used { made.input.after } else { Tick::ZERO },
            seen: &made.input.seen,
        })
    }

    pub fn has_edge(&self, tick: Tick) -> bool {
        self.get(tick).is_some_and(|made| made.has_edge)
    }

    fn count_through(&self, tick: Tick) -> usize {
        self.made.partition_point(|made| made.tick <= tick)
    }
}
