//! Reading a chunk: the newest values of one page, from a datagram. `fanout::chunk` writes them.

use super::{Column, LaneValues, Mirror, Page, Replica};
use crate::Tick;
use crate::ids::{PageNumber, Row};
use crate::set::layout::{ColumnLayout, MAX_LANES, step, unrolled};
use crate::set::slots::{Slot, Slots};
use crate::wire::ReadNumbers;
use lync_codec::{BitReader, DecodeError, Fields, Source};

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
        replica: &mut dyn Replica,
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
            if layout.widths.is_empty() {
                values.read_opaque(input, replica)
            } else {
                values.read_lanes(input, replica)
            }?;
        }
        Ok(whole)
    }
}

#[inline]
fn read_optional(input: &mut BitReader) -> Result<Slots, DecodeError> {
    if input.take_bool()? { Slots::read(input) } else { Ok(Slots::NONE) }
}

impl Values<'_> {
    /// Whether this slot's value is news to its record, which from then on counts as having it.
    #[inline]
    fn claim(&mut self, slot: Slot) -> bool {
        let news = self.usable.contains(slot) && self.column.ticks[usize::from(slot)] < self.tick;
        if news {
            self.column.ticks[usize::from(slot)] = self.tick;
        }
        news
    }

    fn read_opaque(mut self, input: &mut BitReader, replica: &mut dyn Replica) -> Result<(), DecodeError> {
        for slot in self.changed.iter() {
            let bits = input.take_at_most(4, 8 * crate::MAX_LOSSY, "the size of a newest value")?;
            let value = (Fields::one(self.layout.field), &mut input.clone());
            input.skip(bits)?;
            if self.claim(slot) {
                replica.read(self.rows[usize::from(slot)], &mut [value], Fields::NONE, false, self.tick)?;
            }
        }
        Ok(())
    }

    fn read_lanes(mut self, input: &mut BitReader, replica: &mut dyn Replica) -> Result<(), DecodeError> {
        let (full, mut low, mut escaped) = (&self.layout.widths[..], [0; MAX_LANES], self.changed);
        if input.take_bool()? {
            for (low, &full) in low.iter_mut().zip(full) {
                *low = input.take_at_most(0, full as usize, "the width of a lane")? as u32;
            }
            escaped = read_optional(input)?;
        }
        let (fresh, all_moved) = unrolled(
            full.len(),
            #[inline(always)]
            |count| self.widen(input, &low[..count], &full[..count], escaped),
        )?;
        let values =
            LaneValues { slots: fresh, rows: self.rows, lanes: &self.column.lanes, count: full.len(), all_moved };
        replica.set_lanes(self.layout.field, values, self.tick)
    }

    /// Reads each slot's bits into its lanes. Returns the slots that took them, and whether all of those have moved.
    #[inline(always)]
    fn widen(
        &mut self,
        input: &mut BitReader,
        low: &[u32],
        full: &[u32],
        escaped: Slots,
    ) -> Result<(Slots, bool), DecodeError> {
        // A copy of the reader can stay in registers.
        let (count, mut reader, mut fresh, mut all_moved) = (full.len(), input.clone(), self.changed, true);
        let totals = [low, full].map(|widths| widths.iter().sum::<u32>());
        for slot in self.changed.iter() {
            let (widths, total) = if escaped.contains(slot) { (full, totals[1]) } else { (low, totals[0]) };
            let (mut word, mut wide) = (reader.peek(), reader.clone());
            reader.skip(total as usize)?;
            if !self.claim(slot) {
                fresh -= Slots::one(slot);
                continue;
            }
            let (held, mut moved) = (&mut self.column.lanes[usize::from(slot) * count..][..count], 0);
            for lane in 0..count {
                if total > BitReader::PEEK_BITS {
                    word = wide.take(widths[lane])?;
                }
                // The value is the one nearest to what is held that ends in these bits.
                let step = if widths[lane] == 0 { 0 } else { step(held[lane], word as u32, widths[lane]) };
                held[lane] = held[lane].wrapping_add_signed(step) & ((1u64 << full[lane]) - 1) as u32;
                (word, moved) = (word >> widths[lane], moved | step);
            }
            all_moved &= moved != 0;
        }
        *input = reader;
        Ok((fresh, all_moved))
    }
}
