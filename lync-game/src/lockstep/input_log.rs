//! One seat's inputs, kept and sent as the ticks at which they change. Packets and replays share this encoding.

use super::{MAX_INPUT_BYTES, MAX_TICKS};
use lync_codec::{BitCounter, BitReader, BitWriter, Codec, DecodeError, Sink, Source};
use lync_runtime::Error;
use lync_runtime::entry::{ReadNumbers, WriteNumbers};
use std::ops::Range;

/// What a change is taken to cost besides its input, when a stretch is cut to a size.
const CHANGE_BITS: usize = 16;

#[derive(Clone)]
pub(super) struct InputLog<I> {
    len: u32,
    /// Each input holds from its tick to that of the next. Before the first, the input is the default.
    changes: Vec<(u32, I)>,
    /// The tick from which a bot has the seat of a player who is gone.
    pub handover: Option<u32>,
}

impl<I: Codec + Clone + Default> InputLog<I> {
    /// A log that begins with so many ticks of doing nothing.
    pub fn new(len: u32) -> Self {
        Self { len, changes: Vec::new(), handover: None }
    }

    #[inline]
    pub fn len(&self) -> u32 {
        self.len
    }

    /// The input that begins at `tick`, if it is the change that `cursor` points at, which then moves on.
    #[inline]
    pub fn change(&self, cursor: &mut usize, tick: u32) -> Option<&I> {
        let (_, input) = self.changes.get(*cursor).filter(|(at, _)| *at == tick)?;
        *cursor += 1;
        Some(input)
    }

    /// Sets `input` to that of a tick, and returns a cursor for the ticks after it.
    #[inline]
    pub fn seek(&self, tick: u32, input: &mut I) -> usize {
        let cursor = self.changes.len() - self.changes_from(tick + 1).len();
        match self.changes[..cursor].last() {
            Some((_, held)) => input.clone_from(held),
            None => *input = I::default(),
        }
        cursor
    }

    /// The input of the last tick, unless it has always been the default.
    #[inline]
    pub fn last(&self) -> Option<&I> {
        self.changes.last().map(|(_, input)| input)
    }

    /// The first of these ticks whose input may differ from `guess`.
    #[inline]
    pub fn first_unlike(&self, ticks: Range<u32>, guess: &I) -> Option<u32> {
        if ticks.is_empty() {
            return None;
        }
        let later = self.changes_from(ticks.start + 1);
        let held = self.changes[..self.changes.len() - later.len()].last();
        if !held.map_or_else(|| I::default().same(guess), |(_, held)| held.same(guess)) {
            return Some(ticks.start);
        }
        later.iter().take_while(|(at, _)| *at < ticks.end).find(|(_, input)| !input.same(guess)).map(|(at, _)| *at)
    }

    /// Puts the true beginning in the place of this log's ticks before the end of `older`.
    pub fn backfill(&mut self, older: Self) {
        let replaced = self.changes.len() - self.changes_from(older.len).len();
        self.changes.splice(..replaced, older.changes);
    }

    /// Appends an input as the other machines will see it, which is after rounding to its codec.
    #[inline]
    pub fn push(&mut self, input: I) -> Result<(), Error> {
        if !self.ends_with(&input) {
            let bytes = lync_runtime::encode(&input)?;
            Error::check_size("an input", bytes.len(), MAX_INPUT_BYTES)?;
            let input = lync_runtime::decode(&bytes)?;
            if !self.ends_with(&input) {
                self.changes.push((self.len, input));
            }
        }
        self.len += 1;
        Ok(())
    }

    #[inline]
    fn ends_with(&self, input: &I) -> bool {
        self.changes.last().is_some_and(|(_, last)| last.same(input))
    }

    #[inline]
    fn changes_from(&self, tick: u32) -> &[(u32, I)] {
        // In play only the last few matter, and a search of the whole would touch cold memory.
        let recent = self.changes.len().saturating_sub(8);
        let skipped = if self.changes.get(recent).is_some_and(|(at, _)| *at < tick) { recent } else { 0 };
        let changes = &self.changes[skipped..];
        &changes[changes.partition_point(|(at, _)| *at < tick)..]
    }

    /// Whether the ticks from `from` on are sure to take at most `bytes`, without looking at their inputs.
    #[inline]
    pub fn surely_fits(&self, from: u32, bytes: usize) -> bool {
        let bits = I::MAX_BITS.saturating_add(CHANGE_BITS);
        from == self.len || ((self.len - from) as usize).saturating_mul(bits) <= 8 * bytes
    }

    /// The end of the longest stretch from `from` that takes about `bytes` at most.
    pub fn reach(&self, from: u32, bytes: usize) -> u32 {
        let mut bits = BitCounter(0);
        let too_far = |(_, input): &&(u32, I)| {
            bits.0 += CHANGE_BITS;
            input.encode(&mut bits).is_err() || bits.0 > 8 * bytes
        };
        self.changes_from(from).iter().find(too_far).map_or(self.len, |(at, _)| *at)
    }

    /// Writes a stretch that the log has. The reader must know the range.
    #[inline]
    pub fn write(&self, ticks: Range<u32>, out: &mut BitWriter) {
        let handover = self.handover.filter(|at| ticks.contains(at));
        out.put_bool(handover.is_some());
        handover.inspect(|at| out.put_gamma((at - ticks.start).into(), 0));
        let mut next = ticks.start;
        for (at, input) in self.changes_from(ticks.start).iter().take_while(|(at, _)| *at < ticks.end) {
            out.put_bool(true);
            out.put_gamma((at - next).into(), 2);
            input.encode(out).expect("an input is encoded once before a track takes it");
            next = at + 1;
        }
        out.put_bool(false);
    }

    /// Reads a stretch, and keeps what is new of it, unless that would leave a gap. `vet` sees each new input.
    #[inline]
    pub fn read(
        &mut self,
        ticks: Range<u32>,
        input: &mut BitReader,
        vet: impl Fn(&I) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        let (known, before) = (if ticks.start <= self.len { self.len } else { u32::MAX }, self.changes.len());
        let take_tick = |input: &mut BitReader, from: u32, order| match from.checked_add(take_number(input, order)?) {
            Some(at) if at < ticks.end => Ok(at),
            _ => Err(DecodeError::invalid("an input lies outside its stretch of ticks")),
        };
        let mut read = || {
            let handover = if input.take_bool()? { Some(take_tick(input, ticks.start, 0)?) } else { None };
            let mut next = ticks.start;
            while input.take_bool()? {
                let (at, value) = (take_tick(input, next, 2)?, I::decode(input)?);
                if at >= known {
                    let mut bits = BitCounter(0);
                    value.encode(&mut bits).map_err(DecodeError::invalid)?;
                    Error::check_size("an input", bits.0.div_ceil(8), MAX_INPUT_BYTES).map_err(DecodeError::invalid)?;
                    vet(&value)?;
                    self.changes.push((at, value));
                }
                next = at + 1;
            }
            Ok(handover)
        };
        // The seat may be taken again after bad data, so half a stretch must leave nothing behind.
        let handover = read().inspect_err(|_: &DecodeError| self.changes.truncate(before))?;
        if ticks.end > known {
            self.handover = self.handover.or(handover.filter(|&at| at >= known));
            self.len = ticks.end;
        }
        Ok(())
    }
}

/// Reads a number of up to [`MAX_TICKS`]. Its code is part of the replay format.
#[inline]
pub(super) fn take_number(input: &mut BitReader, order: u32) -> Result<u32, DecodeError> {
    input.take_at_most(order, MAX_TICKS as usize, "a count of ticks").map(|count| count as u32)
}
