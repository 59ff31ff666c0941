//! Which datagrams have arrived, and telling the sender.

use super::numbers::{ReadNumbers, WriteNumbers, widen};
use lync_codec::{BitReader, BitWriter, DecodeError, Sink, Source};
use smallvec::SmallVec;
use std::ops::Range;

/// The most runs of consecutive numbers that are remembered; a datagram from before them all counts as a duplicate.
const MAX_RUNS: usize = 256;
/// The most runs in one acknowledgement.
const MAX_ACK_RUNS: usize = 64;
/// How many numbers below the new ones an acknowledgement covers again, in case the one before was lost.
const OVERLAP: u64 = 62;

/// The numbers of the datagrams that have arrived.
#[derive(Default)]
pub(crate) struct ReceivedNumbers {
    /// Rising, with gaps between them.
    runs: SmallVec<[Range<u64>; 2]>,
    /// Every number below this counts as seen.
    floor: u64,
    /// The lowest number that has arrived since the last acknowledgement was written.
    unreported: Option<u64>,
}

impl ReceivedNumbers {
    pub fn starting_at(first: u64) -> Self {
        Self { floor: first, ..Self::default() }
    }

    /// The number after the highest that has arrived.
    pub fn end(&self) -> u64 {
        self.runs.last().map_or(self.floor, |run| run.end)
    }

    pub fn has_seen(&self, number: u64) -> bool {
        number < self.floor || self.has_all(number, number)
    }

    pub fn has_all(&self, first: u64, last: u64) -> bool {
        self.runs.iter().rev().find(|run| run.start <= first).is_some_and(|run| last < run.end)
    }

    /// Notes a number that was not seen before.
    pub fn insert(&mut self, number: u64) {
        self.unreported = Some(self.unreported.map_or(number, |unreported| unreported.min(number)));
        let at = self.runs.partition_point(|run| run.end < number);
        match self.runs.get_mut(at) {
            Some(run) if run.end == number => {
                run.end += 1;
                if self.runs.get(at + 1).is_some_and(|next| next.start == number + 1) {
                    self.runs[at].end = self.runs.remove(at + 1).end;
                }
            }
            Some(run) if run.start == number + 1 => run.start = number,
            _ => self.runs.insert(at, number..number + 1),
        }
        if self.runs.len() > MAX_RUNS {
            self.floor = self.runs.remove(0).end;
        }
    }

    /// Writes the runs from the highest down: each one's length, and the gap to the next.
    pub fn write(&mut self, out: &mut BitWriter) {
        let oldest = self.unreported.take().unwrap_or(self.end()).saturating_sub(OVERLAP);
        out.put(self.end() & 0xffff, 16);
        let mut above = self.end();
        for run in self.runs.iter().rev().take(MAX_ACK_RUNS).take_while(|run| run.end > oldest) {
            out.put_bool(true);
            out.put_gamma(above - run.end, 0);
            above = run.start.max(oldest);
            out.put_gamma(run.end - above - 1, 3);
        }
        out.put_bool(false);
    }
}

/// Reads what [`ReceivedNumbers::write`] wrote, to an end whose next datagram will have the number `next`.
pub(crate) fn read(input: &mut BitReader, next: u64, mut acked: impl FnMut(Range<u64>)) -> Result<(), DecodeError> {
    let mut above = widen(input.take(16)?, next);
    let mut runs = 0;
    while input.take_bool()? {
        runs += 1;
        if runs > MAX_ACK_RUNS {
            return Err(DecodeError::invalid("an acknowledgement has too many runs"));
        }
        let end = above.saturating_sub(input.take_gamma(0)?);
        above = end.saturating_sub(input.take_gamma(3)? + 1);
        acked(above..end);
    }
    Ok(())
}
