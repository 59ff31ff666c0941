//! A guest's calls that have not been sent, and the merging of writes that have to wait.
//!
//! Calls are gathered in batches. A batch is one message, which the host carries out at once, so no peer sees the tree
//! between two of its calls. Within a batch a write can therefore be dropped if a later one replaces all that it did.

use super::wire::{ALIASES, Operation, Request};
use super::{Attempt, Data, Quotas};
use foldhash::HashMap;
use lync_codec::BitWriter;
use lync_runtime::entry::{Bucket, Rate};
use std::collections::VecDeque;
use std::time::Duration;

pub(super) struct Call {
    pub path: String,
    pub op: Operation,
    /// What it counts for in quotas, and the most bytes that it takes on the wire.
    pub size: usize,
    pub bytes: usize,
    /// How many of the game's calls it stands for: itself, and the writes that it has replaced.
    pub count: usize,
}

/// What is kept of a call that has left the outbox.
pub(super) struct SentCall {
    pub path: String,
    pub attempt: Option<Attempt>,
    pub size: usize,
    pub count: usize,
}

impl Call {
    fn split(self) -> (SentCall, Operation) {
        let Self { path, op, size, count, .. } = self;
        (SentCall { path, attempt: op.attempt(), size, count }, op)
    }
}

#[derive(Default)]
struct Batch {
    calls: Vec<Call>,
    size: usize,
    bytes: usize,
    /// How many calls the last merge left.
    merged: usize,
}

impl Batch {
    /// Drops each write that a later one to the same path replaces. A write of nothing replaces only another such,
    /// since a value also clears away numbers and texts above its path.
    fn merge(&mut self) {
        // For each path, the last write of a value and the last of nothing.
        let mut last: HashMap<&str, [Option<usize>; 2]> = HashMap::default();
        let mut replaced = Vec::new();
        for (index, call) in self.calls.iter().enumerate().rev() {
            let Operation::Write(data) = &call.op else { continue };
            let is_nothing = matches!(data, None | Some(Data::Nil));
            let [value, nothing] = last.entry(&call.path).or_default();
            match value.or(nothing.filter(|_| is_nothing)) {
                Some(later) => replaced.push((index, later)),
                None if is_nothing => *nothing = Some(index),
                None => *value = Some(index),
            }
        }
        for (index, later) in replaced {
            self.calls[later].count += std::mem::take(&mut self.calls[index].count);
            self.size -= self.calls[index].size;
            self.bytes -= self.calls[index].bytes;
        }
        self.calls.retain(|call| call.count > 0);
        self.merged = self.calls.len();
    }
}

/// The short numbers that stand for paths on one connection. Once all are taken, they are given out again in turn.
#[derive(Default)]
struct Aliases {
    by_path: HashMap<String, u16>,
    paths: Vec<String>,
    given: usize,
}

impl Aliases {
    /// The path's alias, with the path itself if the host does not know the alias yet.
    fn name(&mut self, path: &str) -> (u16, Option<String>) {
        if let Some(&alias) = self.by_path.get(path) {
            return (alias, None);
        }
        let index = self.given % ALIASES;
        self.given += 1;
        match self.paths.get_mut(index) {
            Some(old) => drop(self.by_path.remove(&std::mem::replace(old, path.to_owned()))),
            None => self.paths.push(path.to_owned()),
        }
        self.by_path.insert(path.to_owned(), index as u16);
        (index as u16, Some(path.to_owned()))
    }
}

pub(super) struct Outbox {
    batches: VecDeque<Batch>,
    /// The size of all the batches.
    pub size: usize,
    /// Whether the first batch has missed a flush.
    is_held: bool,
    /// The host's quota on this guest's rate, and the guest's own count of it.
    pub bytes_per_second: u64,
    spent: Bucket,
    aliases: Aliases,
}

impl Default for Outbox {
    fn default() -> Self {
        Self {
            batches: VecDeque::new(),
            size: 0,
            is_held: false,
            bytes_per_second: Quotas::default().bytes_per_second as u64,
            spent: Bucket::default(),
            aliases: Aliases::default(),
        }
    }
}

impl Outbox {
    /// Half of the host's burst is left for batches that the network delivers together.
    fn rate(&self) -> Rate {
        Rate::per_second(self.bytes_per_second, Quotas::BURST / 2)
    }

    pub fn push(&mut self, call: Call, message_bytes: usize) {
        let most = self.rate().burst;
        let fits = |batch: &Batch| (batch.size + call.size) as u64 <= most && batch.bytes + call.bytes <= message_bytes;
        if !self.batches.back().is_some_and(fits) {
            self.make_room();
        }
        if !self.batches.back().is_some_and(fits) {
            self.batches.push_back(Batch::default());
        }
        let batch = self.batches.back_mut().expect("one has just been made");
        (self.size, batch.size, batch.bytes) =
            (self.size + call.size, batch.size + call.size, batch.bytes + call.bytes);
        batch.calls.push(call);
    }

    /// Merges the last batch, unless it has hardly grown since it was last merged.
    pub fn make_room(&mut self) {
        self.merge_if(|batch| batch.calls.len() > batch.merged + batch.merged / 8);
    }

    fn merge_if(&mut self, is_due: impl Fn(&Batch) -> bool) {
        if let Some(batch) = self.batches.back_mut().filter(|batch| is_due(batch)) {
            let before = batch.size;
            batch.merge();
            self.size -= before - batch.size;
        }
    }

    /// Whether there is a batch that the rate allows now.
    pub fn is_ready(&mut self, now: Duration) -> bool {
        if !self.has_rate_for_first(now) {
            // What is left after merging may be within the rate.
            self.make_room();
        }
        self.has_rate_for_first(now)
    }

    fn has_rate_for_first(&self, now: Duration) -> bool {
        let Some(batch) = self.batches.front() else { return false };
        let rate = self.rate();
        exceeds_any_burst(batch, rate) || self.spent.has_room(rate.burst.min(batch.size as u64), now, rate)
    }

    /// Takes the first batch as a message. `sent` is told of each call in it.
    pub fn take(&mut self, now: Duration, mut sent: impl FnMut(SentCall)) -> Option<Vec<u8>> {
        if self.is_held && self.batches.len() == 1 {
            self.merge_if(|batch| batch.calls.len() > batch.merged);
        }
        let (batch, rate) = (self.batches.pop_front()?, self.rate());
        if !exceeds_any_burst(&batch, rate) {
            self.spent.spend(batch.size as u64, now, rate);
        }
        self.size -= batch.size;
        self.is_held &= !self.batches.is_empty();
        let mut message = BitWriter::default();
        for (call, op) in batch.calls.into_iter().map(Call::split) {
            let (alias, path) = self.aliases.name(&call.path);
            Request::write(alias, path, op, &mut message);
            sent(call);
        }
        Some(message.into_bytes())
    }

    /// Notes that what is left has missed this flush.
    pub fn hold(&mut self) {
        self.is_held = !self.batches.is_empty();
        self.merge_if(|batch| batch.calls.len() > 2 * batch.merged);
    }

    /// Gives up every call.
    pub fn into_calls(self) -> impl Iterator<Item = SentCall> {
        self.batches.into_iter().flat_map(|batch| batch.calls).map(|call| call.split().0)
    }
}

/// Whether the host would refuse it after any wait, so that it had better be asked at once.
fn exceeds_any_burst(batch: &Batch, rate: Rate) -> bool {
    batch.size as u64 / 2 > rate.burst
}
