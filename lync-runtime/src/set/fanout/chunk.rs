//! Writing a chunk: the newest values of one page, for a datagram. `mirror::chunk` reads them.

use super::column::Column;
use super::records::Encoder;
use crate::Tick;
use crate::set::layout::ColumnLayout;
use crate::set::slots::Slots;
use crate::wire::{WriteNumbers, gamma_bits};
use lync_codec::{BitWriter, Fields, Sink, low_bits};
use smallvec::SmallVec;

/// All that a chunk depends on besides its page. Clients with the same window get the same bits.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Window {
    /// The client needs what was published after this tick,
    pub since: Tick,
    /// and after the first of these and through the second.
    pub lost: Option<(Tick, Tick)>,
    /// It holds values from this tick or later; `ZERO` if that is not known.
    pub confirmed: Tick,
    /// It knows which record each slot held at this tick, if it has the record at all.
    pub settled: Tick,
}

impl Encoder<'_> {
    /// The slots of each column that the window takes in.
    pub fn changed(&self, window: Window) -> impl Iterator<Item = Slots> {
        self.page.columns.iter().map(move |column| column.changed(self.page.occupied, window.since, window.lost))
    }

    /// Writes nothing at all if the window takes in no slot.
    pub fn chunk(&self, window: Window, tick: Tick, tick_hz: u32, out: &mut BitWriter) {
        let changed: SmallVec<[Slots; 4]> = self.changed(window).collect();
        let all = changed.iter().fold(Slots::NONE, |all, &slots| all | slots);
        if all.is_empty() {
            return;
        }
        let doubtful = if self.page.last_birth > window.settled { all } else { Slots::NONE };
        let young = doubtful.filter(|slot| self.page.birth(slot) > window.settled);
        write_optional(young, out);
        young.iter().for_each(|slot| out.put_gamma(tick.since(self.page.birth(slot)), 1));

        let mut previous = Slots::NONE;
        for ((column, layout), &slots) in self.page.columns.iter().zip(&self.layout.columns).zip(&changed) {
            if changed.len() > 1 {
                out.put_bool(!slots.is_empty());
            }
            if slots.is_empty() {
                continue;
            }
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
        }
    }

    /// Each value comes after its size, so that a client which lacks the record can pass over it.
    fn write_opaque(&self, layout: &ColumnLayout, slots: Slots, out: &mut BitWriter) {
        let mut value = BitWriter::default();
        for slot in slots.iter() {
            value.clear();
            self.source.encode_fields(self.page.row(slot), Fields::one(layout.field), &mut value);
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
    let (full, escaped) = (&layout.widths[..], column.escaped(slots, confirmed));
    let low = column.widths(confirmed, tick_hz, layout).filter(|low| {
        let saved = (full.iter().sum::<u32>() - low.iter().sum::<u32>()) as usize * (slots - escaped).len();
        saved > low.iter().map(|&bits| gamma_bits(bits.into(), 0)).sum::<usize>() + 8 * escaped.len()
    });
    out.put_bool(low.is_some());
    if let Some(low) = &low {
        low.iter().for_each(|&bits| out.put_gamma(bits.into(), 0));
        write_optional(escaped, out);
    }
    let low = low.as_deref().unwrap_or(full);
    for slot in slots.iter() {
        let widths = if escaped.contains(slot) { full } else { low };
        for (&value, &bits) in column.lanes(slot, full.len()).iter().zip(widths) {
            out.put(u64::from(value) & low_bits(bits), bits);
        }
    }
}
