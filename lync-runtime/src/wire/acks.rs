//! Which datagrams have arrived, and telling the sender.

use super::numbers::{ReadNumbers, WriteNumbers, gamma, gamma_in, widen};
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
            let start = run.start.max(oldest);
            write_run(above - run.end, run.end - start - 1, out);
            above = start;
        }
        out.put_bool(false);
    }
}

/// Reads what [`ReceivedNumbers::write`] wrote, to an end whose next datagram will have the number `next`.
pub(crate) fn read(input: &mut BitReader, next: u64, mut acked: impl FnMut(Range<u64>)) -> Result<(), DecodeError> {
    let mut above = widen(input.take(16)?, next);
    let mut runs = 0;
    while let Some((gap, rest)) = read_run(input)? {
        runs += 1;
        if runs > MAX_ACK_RUNS {
            return Err(DecodeError::invalid("an acknowledgement has too many runs"));
        }
        let end = above.saturating_sub(gap);
        above = end.saturating_sub(rest + 1);
        acked(above..end);
    }
    Ok(())
}

/// Writes the gap above a run, and how many numbers it has besides its first. Under loss an acknowledgement has several
/// runs, so the usual short one is written, and read, as one word.
#[inline]
fn write_run(gap: u64, rest: u64, out: &mut BitWriter) {
    if gap.max(rest) < 1 << 12 {
        let ((gap, gap_bits), (rest, rest_bits)) = (gamma(gap, 0), gamma(rest, 3));
        out.put(1 | gap << 1 | rest << (1 + gap_bits), 1 + gap_bits + rest_bits);
    } else {
        out.put_bool(true);
        out.put_gamma(gap, 0);
        out.put_gamma(rest, 3);
    }
}

#[inline(always)]
fn read_run(input: &mut BitReader) -> Result<Option<(u64, u64)>, DecodeError> {
    let (word, bits) = (input.peek(), BitReader::PEEK_BITS - 1);
    if word & 1 == 1
        && let Some((gap, gap_bits)) = gamma_in(word >> 1, bits, 0)
        && let Some((rest, rest_bits)) = gamma_in(word >> (1 + gap_bits), bits - gap_bits, 3)
    {
        input.skip((1 + gap_bits + rest_bits) as usize)?;
        return Ok(Some((gap, rest)));
    }
    Ok(if input.take_bool()? { Some((input.take_gamma(0)?, input.take_gamma(3)?)) } else { None })
}
