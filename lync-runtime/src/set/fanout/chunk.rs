//! Writing a chunk: the newest values of one page, for a datagram. `mirror::chunk` reads them.

use super::column::Column;
use super::encoder::Encoder;
use super::tally::BitTally;
use crate::Tick;
use crate::set::layout::{ColumnLayout, MAX_LANES, unrolled};
use crate::set::slots::Slots;
use crate::wire::{WriteNumbers, gamma_bits};
use lync_codec::{BitWriter, Fields, Sink, low_bits};
use smallvec::SmallVec;

/// All that a chunk depends on besides its page. Clients with the same window get the same bits.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct ChunkWindow {
    /// The client needs what was published after this tick.
    pub since: Tick,
    /// It also needs what was last published after the first of these ticks and through the second.
    pub lost: Option<(Tick, Tick)>,
    /// It holds values from this tick or later; `ZERO` if that is not known.
    pub confirmed: Tick,
    /// It has heard of every reset through this tick. A chunk gives the tick of each later one, so that the client
    /// applies no value to a slot's previous record.
    pub resets_known: Tick,
}

impl ChunkWindow {
    /// An equivalent window for a page with no reset after `last_reset`. Windows that differ only in later ticks become
    /// equal, so that more clients share a chunk.
    #[inline]
    pub fn normalized(self, last_reset: Tick) -> Self {
        Self { resets_known: self.resets_known.min(last_reset), ..self }
    }
}

impl Encoder<'_> {
    /// The slots of each column that the window takes in.
    pub fn changed(&self, window: ChunkWindow) -> impl Iterator<Item = Slots> {
        self.page.columns.iter().zip(&self.layout.columns).map(move |(column, layout)| {
            let seen =
                if layout.is_owner_only { self.revealing(Fields::one(layout.field)) } else { self.page.occupied() };
            column.changed(window.since, window.lost) & seen
        })
    }

    /// Writes nothing at all if the window takes in no slot.
    pub fn chunk(
        &self,
        window: ChunkWindow,
        tick: Tick,
        tick_hz: u32,
        out: &mut BitWriter,
        mut tally: Option<&mut BitTally>,
    ) {
        let changed: SmallVec<[Slots; 4]> = self.changed(window).collect();
        let all = changed.iter().fold(Slots::NONE, |all, &slots| all | slots);
        if all.is_empty() {
            return;
        }
        let candidates = if self.page.last_reset() > window.resets_known { all } else { Slots::NONE };
        let recently_reset = candidates.filter(|slot| self.page.reset_at(slot) > window.resets_known);
        write_optional(recently_reset, out);
        for slot in recently_reset.iter() {
            out.put_gamma(tick.since(self.page.reset_at(slot)), 1);
        }

        let mut previous = Slots::NONE;
        for ((column, layout), &slots) in self.page.columns.iter().zip(&self.layout.columns).zip(&changed) {
            if changed.len() > 1 {
                out.put_bool(!slots.is_empty());
            }
            if slots.is_empty() {
                continue;
            }
            let start = out.len();
            if !previous.is_empty() {
                out.put_bool(slots == previous);
            }
            if std::mem::replace(&mut previous, slots) != slots {
                slots.write(out);
            }
            if layout.widths.is_empty() {
                self.write_opaque(layout, slots, out);
            } else {
                write_lanes(column, layout, slots, window.confirmed, tick_hz, out);
            }
            if let Some(tally) = &mut tally {
                tally.wrote(layout.field, out.len() - start, !layout.widths.is_empty());
            }
        }
    }

    /// Each value comes after its size, so that a client which lacks the record can pass over it.
    fn write_opaque(&self, layout: &ColumnLayout, slots: Slots, out: &mut BitWriter) {
        let mut value = BitWriter::default();
        for slot in slots.iter() {
            value.clear();
            self.store.encode_fields(
                self.page.row(slot),
                Fields::one(layout.field),
                self.revealed_of(slot),
                &mut value,
            );
            let bits = value.len();
            out.put_gamma(bits as u64, 4);
            out.put_bits(value.finish(), bits);
        }
    }
}

fn write_optional(slots: Slots, out: &mut BitWriter) {
    out.put_bool(!slots.is_empty());
    if !slots.is_empty() {
        slots.write(out);
    }
}

fn write_lanes(
    column: &Column,
    layout: &ColumnLayout,
    slots: Slots,
    confirmed: Tick,
    tick_hz: u32,
    out: &mut BitWriter,
) {
    let full = &layout.widths[..];
    let window = column.widths(confirmed, tick_hz, layout).map(|(low, escaped)| (low, escaped & slots));
    let window = window.filter(|(low, escaped)| {
        let whole = if escaped.is_empty() { 0 } else { escaped.len() };
        let saved = (full.iter().sum::<u32>() - low.iter().sum::<u32>()) as usize * (slots.len() - whole);
        saved > low.iter().map(|&bits| gamma_bits(bits.into(), 0)).sum::<usize>() + 8 * whole
    });
    out.put_bool(window.is_some());
    if let Some((low, escaped)) = &window {
        for &bits in low {
            out.put_gamma(bits.into(), 0);
        }
        write_optional(*escaped, out);
    }
    let (low, escaped) = window.as_ref().map_or((full, Slots::NONE), |(low, escaped)| (low, *escaped));
    let low_total = low.iter().sum::<u32>();
    unrolled(
        full.len(),
        #[inline(always)]
        |count| {
            if escaped.is_empty() && low_total < u64::BITS {
                return write_plain(column, &low[..count], low_total, slots, out);
            }
            for slot in slots.iter() {
                let (values, widths) = (column.lanes(slot, count), if escaped.contains(slot) { full } else { low });
                // Each `put` goes through memory, so lanes are gathered in a register and written together.
                let (mut word, mut used) = (0, 0);
                for (&value, &bits) in values.iter().zip(&widths[..count]) {
                    if used > 32 {
                        out.put(std::mem::take(&mut word), std::mem::take(&mut used));
                    }
                    (word, used) = (word | (u64::from(value) & ((1 << bits) - 1)) << used, used + bits);
                }
                out.put(word, used);
            }
        },
    );
}

/// Writes each slot's lanes as one word of `total` bits.
#[inline(always)]
fn write_plain(column: &Column, widths: &[u32], total: u32, slots: Slots, out: &mut BitWriter) {
    let (mut places, mut used) = ([(0, 0); MAX_LANES], 0);
    for (place, &bits) in places.iter_mut().zip(widths) {
        (*place, used) = ((low_bits(bits) as u32, used), used + bits);
    }
    for slot in slots.iter() {
        let lanes = column.lanes(slot, widths.len()).iter().zip(&places);
        out.put(lanes.fold(0, |word, (&value, &(mask, shift))| word | u64::from(value & mask) << shift), total);
    }
}
