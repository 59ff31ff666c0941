//! Reading a chunk: the newest values of one page, from a datagram. `fanout::chunk` writes them.

use super::{Column, Held, Mirror, Replica};
use crate::Tick;
use crate::ids::{PageNumber, Row};
use crate::set::layout::{ColumnLayout, Lanes, MAX_LANES, step};
use crate::set::slots::{Slot, Slots};
use crate::wire::ReadNumbers;
use lync_codec::{BitReader, DecodeError, Fields, Source, low_bits};

/// Finds the records that a chunk's values belong to.
struct Targets<'a> {
    slots: &'a [Option<Held>],
    /// The slots that hold some other record than the server means, or the same one before its jump.
    superseded: Slots,
    tick: Tick,
    /// Whether every value so far has found its record.
    whole: bool,
}

impl Targets<'_> {
    /// The record that this slot's value is news to, which from then on counts as having it.
    #[inline]
    fn claim(&mut self, slot: Slot, column: &mut Column) -> Option<Row> {
        let held = self.slots.get(usize::from(slot)).copied().flatten();
        let held = held.filter(|held| held.since != Tick::ZERO && !self.superseded.contains(slot));
        self.whole &= held.is_some();
        let (row, tick) = (held?.row, &mut column.ticks[usize::from(slot)]);
        (*tick < self.tick).then(|| {
            *tick = self.tick;
            row
        })
    }
}

impl Mirror {
    /// Applies the chunk of a datagram of `tick`. Returns whether every value found its record.
    pub fn read_chunk(
        &mut self,
        input: &mut BitReader,
        replica: &mut dyn Replica,
        tick: Tick,
    ) -> Result<bool, DecodeError> {
        let page = self.pages.get_mut(&PageNumber::read(input)?);
        let (slots, columns) = page.map_or((&[][..], &mut [][..]), |page| (&page.slots, &mut page.columns));
        let mut targets = Targets { slots, superseded: Slots::NONE, tick, whole: true };
        for slot in read_optional(input)?.iter() {
            let born = tick - input.take_gamma(1)?;
            if slots.get(usize::from(slot)).copied().flatten().is_some_and(|held| held.since < born) {
                targets.superseded |= Slots::one(slot);
            }
        }
        let (mut changed, mut absent) = (Slots::NONE, Column::default());
        for (index, layout) in self.layout.columns.iter().enumerate() {
            if self.layout.columns.len() > 1 && !input.take_bool()? {
                continue;
            }
            if changed.is_empty() || !input.take_bool()? {
                changed = Slots::read(input)?;
            }
            let column = columns.get_mut(index).unwrap_or(&mut absent);
            if layout.widths.is_empty() {
                read_opaque(input, layout, column, changed, &mut targets, replica)?;
            } else {
                read_lanes(input, layout, column, changed, &mut targets, replica)?;
            }
        }
        Ok(targets.whole)
    }
}

fn read_optional(input: &mut BitReader) -> Result<Slots, DecodeError> {
    if input.take_bool()? { Slots::read(input) } else { Ok(Slots::NONE) }
}

fn read_opaque(
    input: &mut BitReader,
    layout: &ColumnLayout,
    column: &mut Column,
    changed: Slots,
    targets: &mut Targets,
    replica: &mut dyn Replica,
) -> Result<(), DecodeError> {
    for slot in changed.iter() {
        let bits = input.take_at_most(4, 8 * crate::MAX_LOSSY, "the size of a newest value")?;
        let mut value = input.clone();
        input.skip(bits)?;
        if let Some(row) = targets.claim(slot, column) {
            replica.read(row, &mut [(Fields::one(layout.field), &mut value)], Fields::NONE, false, targets.tick)?;
        }
    }
    Ok(())
}

fn read_lanes(
    input: &mut BitReader,
    layout: &ColumnLayout,
    column: &mut Column,
    changed: Slots,
    targets: &mut Targets,
    replica: &mut dyn Replica,
) -> Result<(), DecodeError> {
    let (full, mut low, mut whole) = (&layout.widths[..], [0; MAX_LANES], changed);
    if input.take_bool()? {
        for (low, &full) in low.iter_mut().zip(full) {
            *low = input.take_at_most(0, full as usize, "the width of a lane")? as u32;
        }
        whole = read_optional(input)?;
    }
    let mut lanes = Lanes::default();
    for slot in changed.iter() {
        let widths = if whole.contains(slot) { full } else { &low[..full.len()] };
        let Some(row) = targets.claim(slot, column) else {
            input.skip(widths.iter().sum::<u32>() as usize)?;
            continue;
        };
        let held = &mut column.lanes[usize::from(slot) * full.len()..];
        for (((held, value), &bits), &full) in held.iter_mut().zip(&mut lanes.values).zip(widths).zip(full) {
            // The value is the one nearest to what is held that ends in these bits.
            let moved = if bits == 0 { 0 } else { step(*held, input.take(bits)? as u32, bits) };
            *held = held.wrapping_add_signed(moved) & low_bits(full) as u32;
            *value = *held;
        }
        replica.set_lanes(row, layout.field, &mut lanes, targets.tick)?;
    }
    Ok(())
}
