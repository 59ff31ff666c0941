//! Reading a chunk: the newest values of one page, from a datagram. `fanout::chunk` writes them.

use super::{Column, LaneValues, Mirror, Page, RecordSink};
use crate::Tick;
use crate::ids::{PageNumber, Row};
use crate::set::layout::{ColumnLayout, MAX_LANES, unrolled};
use crate::set::slots::{Slot, Slots};
use crate::slab::prefetch;
use crate::wire::ReadNumbers;
use lync_codec::{BitReader, DecodeError, Fields, Source, low_bits};

const WORD: usize = BitReader::PEEK_BITS as usize;

/// One field's part of a chunk.
struct Values<'a> {
    layout: &'a ColumnLayout,
    column: &'a mut Column,
    rows: &'a [Row],
    changed: Slots,
    /// The slots that hold the record which the server means.
    usable: Slots,
    tick: Tick,
}

impl Mirror {
    /// Applies the chunk of a datagram of `tick`. Returns whether every value found its record.
    pub fn read_chunk(
        &mut self,
        input: &mut BitReader,
        sink: &mut dyn RecordSink,
        tick: Tick,
    ) -> Result<bool, DecodeError> {
        let mut unknown = None;
        let page = self.pages.get_mut(&PageNumber::read(input)?);
        let page = page.unwrap_or_else(|| unknown.insert(Page::new(&self.layout)));
        let mut usable = page.ready;
        for slot in read_optional(input)?.iter() {
            let born = tick - input.take_gamma(1)?;
            usable -= Slots::one_if(page.since.get(usize::from(slot)).is_some_and(|&since| since < born), slot);
        }
        let (mut changed, mut whole) = (Slots::NONE, true);
        for (column, layout) in page.columns.iter_mut().zip(&self.layout.columns) {
            if self.layout.columns.len() > 1 && !input.take_bool()? {
                continue;
            }
            if changed.is_empty() || !input.take_bool()? {
                changed = Slots::read(input)?;
            }
            whole &= (changed - usable).is_empty();
            let values = Values { layout, column, rows: &page.rows, changed, usable, tick };
            if layout.widths.is_empty() { values.read_opaque(input, sink) } else { values.read_lanes(input, sink) }?;
        }
        Ok(whole)
    }
}

#[inline]
fn read_optional(input: &mut BitReader) -> Result<Slots, DecodeError> {
    if input.take_bool()? { Slots::read(input) } else { Ok(Slots::NONE) }
}

impl Values<'_> {
    /// Whether this slot's value is newer than its record's. If so, the record counts as having it from now on.
    #[inline]
    fn claim(&mut self, slot: Slot) -> bool {
        let news = self.usable.contains(slot) && self.column.ticks[usize::from(slot)] < self.tick;
        if news {
            self.column.ticks[usize::from(slot)] = self.tick;
        }
        news
    }

    fn read_opaque(mut self, input: &mut BitReader, sink: &mut dyn RecordSink) -> Result<(), DecodeError> {
        for slot in self.changed.iter() {
            let bits = input.take_at_most(4, 8 * crate::MAX_LOSSY, "the size of a newest value")?;
            let value = (Fields::one(self.layout.field), &mut input.clone());
            input.skip(bits)?;
            if self.claim(slot) {
                sink.read(self.rows[usize::from(slot)], &mut [value], Fields::NONE, false, self.tick)?;
            }
        }
        Ok(())
    }

    fn read_lanes(mut self, input: &mut BitReader, sink: &mut dyn RecordSink) -> Result<(), DecodeError> {
        let (full, mut low, mut escaped) = (&self.layout.widths[..], [0; MAX_LANES], self.changed);
        if input.take_bool()? {
            for (low, &full) in low.iter_mut().zip(full) {
                *low = input.take_at_most(0, full as usize, "the width of a lane")? as u32;
            }
            escaped = read_optional(input)? & self.changed;
        }
        let low = &low[..full.len()];
        // Counting bits takes many instructions where the target has none for it, so it is done once.
        let (count, whole) = (self.changed.len(), if escaped.is_empty() { 0 } else { escaped.len() });
        self.prefetch(count);
        let bits = total(full) * whole + total(low) * (count - whole);
        input.skip(bits)?;
        let is_plain = escaped.is_empty() && (self.changed - self.usable).is_empty() && total(low) <= WORD;
        let (fresh, all_moved) = unrolled(
            full.len(),
            #[inline(always)]
            |count| match is_plain {
                true => self.widen::<true>(input, bits, &low[..count], &full[..count], escaped),
                false => self.widen::<false>(input, bits, &low[..count], &full[..count], escaped),
            },
        );
        let values =
            LaneValues { slots: fresh, rows: self.rows, lanes: &self.column.lanes, count: full.len(), all_moved };
        sink.set_lanes(self.layout.field, values, self.tick)
    }

    /// Fetches the page's tables, if the changes are so dense that they will touch most of them anyway.
    fn prefetch(&self, changes: usize) {
        if changes > 1 && 8 * changes > self.rows.len() {
            let Column { ticks, lanes } = &*self.column;
            let (ticks, rows) = (lines(ticks).map(|tick| tick.0), lines(self.rows).map(|row| row.0));
            prefetch(ticks.chain(rows.chain(lines(lanes).copied()).map(u64::from)));
        }
    }

    /// Reads into each slot's lanes the `bits` that `input` has just passed. Returns the slots that took them, and
    /// whether all of those have moved. It is `PLAIN` if every slot is usable, and has low bits that fit in a word.
    #[inline(always)]
    fn widen<const PLAIN: bool>(
        &mut self,
        input: &BitReader,
        bits: usize,
        low: &[u32],
        full: &[u32],
        escaped: Slots,
    ) -> (Slots, bool) {
        let (input, count, tick, usable) = (input.clone(), full.len(), self.tick, self.usable);
        let (ticks, lanes) = (&mut self.column.ticks[..], &mut self.column.lanes[..]);
        let (mut masks, totals) = ([(0, 0); MAX_LANES], [total(low), total(full)]);
        for lane in 0..count {
            masks[lane] = (low_bits(low[lane]) as u32, low_bits(full[lane]) as u32);
        }
        let mut back = bits;
        let (mut fresh, mut all_moved) = (self.changed, true);
        for slot in self.changed.iter() {
            let (is_whole, mut start, at) = (!PLAIN && escaped.contains(slot), back, usize::from(slot));
            back -= totals[usize::from(is_whole)];
            if !PLAIN && !usable.contains(slot) || ticks[at] >= tick {
                fresh -= Slots::one(slot);
                continue;
            }
            ticks[at] = tick;
            let (mut word, mut moved) = (input.peek_back(start), 0);
            for (lane, held) in lanes[at * count..][..count].iter_mut().enumerate() {
                let (bits, mask) = if is_whole { (full[lane], masks[lane].1) } else { (low[lane], masks[lane].0) };
                if !PLAIN {
                    (word, start) = (input.peek_back(start), start - bits as usize);
                }
                // The value is the one nearest to what is held that ends in these bits.
                let lowest = held.wrapping_sub(mask - mask / 2);
                let value = lowest.wrapping_add((word as u32).wrapping_sub(lowest) & mask) & masks[lane].1;
                (word, moved) = (word >> bits, moved | (value ^ std::mem::replace(held, value)));
            }
            all_moved &= moved != 0;
        }
        (fresh, all_moved)
    }
}

/// One item from each cache line.
fn lines<T>(items: &[T]) -> impl Iterator<Item = &T> {
    items.chunks(64 / size_of::<T>()).map(|line| &line[0])
}

#[inline(always)]
fn total(widths: &[u32]) -> usize {
    widths.iter().sum::<u32>() as usize
}
