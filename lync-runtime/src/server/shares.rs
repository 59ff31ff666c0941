//! Dividing one client's budget among the sets that have something for it, by start-time fair queueing.

use crate::ids::Seat;
use crate::set::{Cursors, Served};
use crate::wire::Packer;
use crate::{ServerParts, Tick};
use lync_codec::ClientId;
use smallvec::SmallVec;
use std::cmp::Reverse;

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Busy,
    /// Its next item does not fit in this flush.
    Blocked,
    Done,
}

struct Share {
    set: u16,
    status: Status,
    /// The bytes that the set has had, weighted by its priority. The lowest goes next.
    tag: u64,
}

#[derive(Default)]
pub(super) struct Shares {
    /// Sets that are done stay while others wait, so that one which is busy at every tick keeps its debt.
    shares: SmallVec<[Share; 2]>,
    /// The tag of the set that was served last.
    clock: u64,
    /// Every set in `shares` is below this. A flush wakes the sets in their order, so it seldom has to look for one.
    end: u16,
}

impl Shares {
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

    /// Sends removals, then all else in turns. Returns false if not even the first item fits: then nothing may take
    /// its place, or small items could keep a large one out for ever.
    #[inline]
    pub fn serve(&mut self, client: ClientId, at: Cursors, parts: &mut ServerParts, out: &mut Packer) -> bool {
        // The tag and index of each busy share, with the next at the end.
        let mut line = SmallVec::<[Reverse<(u64, usize)>; 8]>::new();
        for (index, share) in self.shares.iter().enumerate().filter(|(_, share)| share.status == Status::Busy) {
            line.push(Reverse((share.tag, index)));
            let fitted = parts.sets[usize::from(share.set)].0.send_removals(share.set, at, out);
            out.charge(share.set);
            if !fitted {
                return false;
            }
        }
        line.sort_unstable();
        let start = out.used();
        while let Some(Reverse((_, index))) = line.pop() {
            let share = &mut self.shares[index];
            let (fanout, source) = &mut parts.sets[usize::from(share.set)];
            let before = out.used();
            let stop = if line.is_empty() { usize::MAX } else { before + fanout.budget() / 4 };
            let served = fanout.serve(share.set, at, &**source, out, stop);
            out.charge(share.set);
            let spent = out.used() - before;
            if spent > 0 {
                self.clock = share.tag;
                share.tag += spent as u64 * fanout.priority(client).stride();
            }
            match served {
                Served::All => share.status = Status::Done,
                Served::Turn => {
                    let place = Reverse((share.tag, index));
                    line.insert(line.partition_point(|&other| other < place), place);
                }
                Served::Blocked if out.used() == start => return false,
                Served::Blocked => share.status = Status::Blocked,
            }
        }
        true
    }

    /// Has each set queue what it could not send. Returns the oldest tick of which reliable state is still unsent.
    #[inline]
    pub fn end_flush(&mut self, at: Cursors, parts: &mut ServerParts) -> Tick {
        let mut oldest = Tick::NEVER;
        for share in self.shares.iter_mut().filter(|share| share.status != Status::Done) {
            let waiting = parts.sets[usize::from(share.set)].0.postpone(at);
            share.status = if waiting.is_some() { Status::Busy } else { Status::Done };
            oldest = oldest.min(waiting.unwrap_or(Tick::NEVER));
        }
        if self.shares.iter().all(|share| share.status == Status::Done) {
            self.shares.clear();
            (self.clock, self.end) = (0, 0);
        }
        oldest
    }

    /// How many records the client is still to be given.
    pub fn records_owed(&self, seat: Seat, parts: &ServerParts) -> u64 {
        self.shares.iter().map(|share| parts.sets[usize::from(share.set)].0.records_owed(seat)).sum()
    }
}
