//! Dividing one client's budget among the sets that have something for it, by start-time fair queueing.

use super::Roster;
use crate::ids::Seat;
use crate::invariant::{Checked, ensure};
use crate::set::{AckState, Served};
use crate::wire::{Packer, Waiting};
use crate::{Priority, ServerParts, Tick};
use lync_codec::__private::{SetNumber, Target};
use lync_codec::ClientId;
use smallvec::SmallVec;
use std::cmp::Reverse;

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Busy,
    /// Its next item does not fit in this flush, or belongs to a later one.
    Blocked,
    Done,
}

struct Share {
    set: u16,
    status: Status,
    /// The bytes that the set has had, weighted by its priority. The lowest goes next.
    tag: u64,
}

impl Share {
    /// Moves the set back in the queue, after a turn in which it has `spent` bytes.
    #[inline]
    fn advance(&mut self, clock: &mut u64, spent: usize, priority: Priority) {
        if spent > 0 {
            *clock = self.tag;
            self.tag += spent as u64 * priority.stride();
        }
    }
}

#[derive(Default)]
pub(super) struct SetScheduler {
    /// A set that is done stays listed while others wait, and keeps its tag. Otherwise one that has something new at
    /// every tick would start afresh each time, and get more than its share.
    shares: SmallVec<[Share; 2]>,
    /// The tag of the set that was served last.
    clock: u64,
    /// Every set in `shares` is below this. A flush wakes the sets in their order, so it seldom has to look for one.
    end: u16,
    /// Whether priority operations filled the last flush, and more of them wait.
    is_unloading: bool,
}

impl SetScheduler {
    #[inline]
    pub fn wake(&mut self, set: u16) {
        let listed = if set < self.end { self.shares.iter_mut().find(|share| share.set == set) } else { None };
        self.end = self.end.max(set + 1);
        match listed {
            Some(share) if share.status == Status::Done => {
                (share.status, share.tag) = (Status::Busy, share.tag.max(self.clock));
            }
            Some(_) => {}
            None => self.shares.push(Share { set, status: Status::Busy, tag: self.clock }),
        }
    }

    #[inline]
    pub fn is_busy(&self) -> bool {
        !self.shares.is_empty()
    }

    /// Sends every set's priority operations, then all else in turns. Returns false if a priority operation or the
    /// first other item does not fit. Nothing is sent in its place then, or small items could keep a large one out for
    /// ever.
    #[inline]
    pub fn serve(&mut self, client: ClientId, acks: AckState, parts: &mut ServerParts, out: &mut Packer) -> bool {
        if std::mem::take(&mut self.is_unloading) {
            self.serve_newest(acks, parts, out);
        }
        let before_ops = out.used();
        if self.shares.len() == 1 && !parts.needs_settling {
            return self.serve_alone(client, acks, parts, out, before_ops);
        }
        // The tag and index of each busy share, with the next at the end.
        let mut order = SmallVec::<[Reverse<(u64, usize)>; 8]>::new();
        for (index, share) in self.shares.iter().enumerate().filter(|(_, share)| share.status == Status::Busy) {
            order.push(Reverse((share.tag, index)));
            let fitted = parts.sets[usize::from(share.set)].0.send_priority_ops(share.set, acks, out);
            out.charge(share.set);
            if !fitted {
                self.is_unloading = out.used() > before_ops;
                return false;
            }
        }
        order.sort_unstable();
        let start = out.used();
        // The records that the client waits for get at most half of the budget, so that a long chain holds nothing else
        // up.
        let mut for_awaited =
            if parts.needs_settling { parts.sets.first().map_or(0, |set| set.0.budget() / 2) } else { 0 };
        if for_awaited > 0 {
            for_awaited = self.send_awaited(acks, parts, out, for_awaited);
        }
        while let Some(Reverse((_, index))) = order.pop() {
            let share = &mut self.shares[index];
            let (fanout, store) = &mut parts.sets[usize::from(share.set)];
            let before = out.used();
            let has_references = for_awaited > 0 && !fanout.layout().references.is_empty();
            let stop = if order.is_empty() && !has_references { usize::MAX } else { before + fanout.budget() / 4 };
            let served = fanout.serve(share.set, acks, &**store, out, stop);
            out.charge(share.set);
            share.advance(&mut self.clock, out.used() - before, fanout.priority(client));
            match served {
                Served::All => share.status = Status::Done,
                Served::Turn => {
                    let rank = Reverse((share.tag, index));
                    order.insert(order.partition_point(|&other| other < rank), rank);
                }
                Served::Blocked if out.used() == start => return false,
                Served::Blocked | Served::ForNow => share.status = Status::Blocked,
            }
            if has_references {
                for_awaited = self.send_awaited(acks, parts, out, for_awaited);
            }
        }
        true
    }

    /// The same for the usual case, of one set that has no turns to take. `used` is the size of the flush so far.
    #[inline(always)]
    fn serve_alone(
        &mut self,
        client: ClientId,
        acks: AckState,
        parts: &mut ServerParts,
        out: &mut Packer,
        mut used: usize,
    ) -> bool {
        let share = &mut self.shares[0];
        let (fanout, store) = &mut parts.sets[usize::from(share.set)];
        if fanout.has_priority_ops(acks.seat) {
            let fitted = fanout.send_priority_ops(share.set, acks, out);
            out.charge(share.set);
            if !fitted {
                self.is_unloading = out.used() > used;
                return false;
            }
            used = out.used();
        }
        let served = fanout.serve(share.set, acks, &**store, out, usize::MAX);
        out.charge(share.set);
        if let Served::All = served {
            self.restart();
            return true;
        }
        share.advance(&mut self.clock, out.used() - used, fanout.priority(client));
        share.status = Status::Blocked;
        !matches!(served, Served::Blocked) || out.used() > used
    }

    #[inline]
    fn restart(&mut self) {
        self.shares.clear();
        (self.clock, self.end) = (0, 0);
    }

    /// Gives newest values up to half of a flush, so that they do not stand still during a long run of removals.
    #[cold]
    fn serve_newest(&self, acks: AckState, parts: &mut ServerParts, out: &mut Packer) {
        let (start, half) = (out.used(), out.state_room() / 8 / 2);
        for (share, turns) in self.shares.iter().zip(1..).filter(|(share, _)| share.status == Status::Busy) {
            let (fanout, store) = &mut parts.sets[usize::from(share.set)];
            fanout.serve_newest(share.set, acks, &**store, out, start + half * turns / self.shares.len());
            out.charge(share.set);
        }
    }

    /// Sends about `bytes` of the records that references have named and that wait in a backlog, since the client
    /// cannot show what refers to them. Returns how many of the bytes are left.
    fn send_awaited(&self, acks: AckState, parts: &mut ServerParts, out: &mut Packer, bytes: usize) -> usize {
        let (stop, mut has_sent) = (out.used() + bytes, true);
        while std::mem::take(&mut has_sent) {
            for set in 0..parts.sets.len() {
                while let Some(target) = parts.sets[set].0.next_named() {
                    promise(acks.seat, target, parts);
                }
            }
            for share in self.shares.iter().filter(|share| share.status != Status::Done) {
                let (fanout, store) = &mut parts.sets[usize::from(share.set)];
                has_sent |= fanout.send_awaited(share.set, acks, &**store, out, stop);
                out.charge(share.set);
            }
        }
        stop.saturating_sub(out.used())
    }

    /// Has each set queue what it could not send. Returns the oldest tick of which reliable state is still unsent.
    #[inline]
    pub fn end_flush(&mut self, acks: AckState, parts: &mut ServerParts) -> Tick {
        if self.is_busy() { self.postpone(acks, parts) } else { Tick::NEVER }
    }

    fn postpone(&mut self, acks: AckState, parts: &mut ServerParts) -> Tick {
        let mut oldest = Tick::NEVER;
        for share in self.shares.iter_mut().filter(|share| share.status != Status::Done) {
            let waiting = parts.sets[usize::from(share.set)].0.postpone(acks);
            share.status = if waiting.is_some() { Status::Busy } else { Status::Done };
            oldest = oldest.min(waiting.unwrap_or(Tick::NEVER));
        }
        if self.shares.iter().all(|share| share.status == Status::Done) {
            self.restart();
        }
        oldest
    }

    /// After [`end_flush`](Self::end_flush), tells each set which of its records the client has just been sent a
    /// reference to. Returns whether it was sent any.
    pub fn promise_named(&self, seat: Seat, parts: &mut ServerParts) -> bool {
        let mut any = false;
        for set in 0..parts.sets.len() {
            let named = parts.sets[set].0.take_named();
            any |= !named.is_empty();
            for target in named.into_iter().filter(|_| self.is_busy()) {
                promise(seat, target, parts);
            }
        }
        any
    }

    /// After [`end_flush`](Self::end_flush), what the client has not been sent.
    #[inline]
    pub fn waiting(&self, seat: Seat, parts: &ServerParts, is_held: bool) -> Waiting {
        if !self.is_busy() {
            return Waiting::Nothing;
        }
        if is_held {
            return Waiting::Held;
        }
        let behind = self.shares.iter().filter(|share| parts.sets[usize::from(share.set)].0.owes_newest(seat));
        Waiting::State(behind.map(|share| SetNumber(share.set)).collect())
    }

    /// How many records the client is still to be given.
    pub fn records_owed(&self, seat: Seat, parts: &ServerParts, roster: &Roster) -> u64 {
        self.shares.iter().map(|share| parts.sets[usize::from(share.set)].0.records_owed(seat, roster)).sum()
    }

    /// Whether the next flush will serve this set.
    pub fn is_waiting(&self, set: u16) -> bool {
        self.shares.iter().any(|share| share.set == set && share.status == Status::Busy)
    }

    pub fn check(&self) -> Checked {
        for (index, share) in self.shares.iter().enumerate() {
            ensure(share.set < self.end, "every scheduled set is below `end`")?;
            ensure(self.shares[..index].iter().all(|other| other.set != share.set), "a set is scheduled once")?;
            ensure(share.status != Status::Blocked, "no set stays blocked after its flush")?;
        }
        Ok(())
    }
}

fn promise(seat: Seat, target: Target, parts: &mut ServerParts) {
    let (fanout, store) = &mut parts.sets[target.set.index()];
    fanout.promise(seat, store.locate(target).expect("a reference is revealed only while its record is there"));
}
