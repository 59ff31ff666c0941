//! One newest field of one page: its values, when they were published, and how far they have moved.
//!
//! A client may hold any value from the last tick that it confirmed onwards, even one that an add carried and that
//! was never published. So each publication logs the longest *path* that a lane has taken since the one before, and
//! a chunk sends as many low bits as cover the sum of those since the confirmed tick. A slot that has moved much
//! further than the rest is *escaped*: left out of those paths, and sent whole until its tick is confirmed.

use crate::Tick;
use crate::set::layout::{ColumnLayout, Lanes, MAX_LANES, Widths, step, unrolled};
use crate::set::slots::{Slot, Slots};
use std::collections::VecDeque;

/// How many publications are logged. A client that is further behind gets every value that has ever changed, whole.
const LOG: usize = 32;
/// Paths below this are never worth escaping.
const SHORT_PATH: u32 = 8;

/// The slots of a column that one flush published.
#[derive(Default)]
pub(super) struct Publication {
    pub tick: Tick,
    pub slots: Slots,
    escaped: Slots,
    /// The longest path of each lane among the other slots.
    paths: Widths,
}

#[derive(Default)]
pub(super) struct Column {
    /// For each slot, its lanes and then the path that each has taken since the slot was last published.
    cells: Vec<u32>,
    /// The slots that have changed since they were last published.
    pub pending: Slots,
    pub latest: Publication,
    /// The publications before the latest, oldest first.
    log: VecDeque<Publication>,
    /// The last publication that the log has dropped, and the slots of all that it has.
    dropped: (Tick, Slots),
    /// With `hz`, the earliest time for each slot's next publication, in ticks times `hz`.
    due: Vec<u64>,
}

impl Column {
    pub fn grow(&mut self, layout: &ColumnLayout) {
        self.cells.resize(self.cells.len() + 2 * layout.widths.len(), 0);
        self.due.extend(layout.hz.map(|_| 0));
    }

    #[inline]
    pub fn lanes(&self, slot: Slot, count: usize) -> &[u32] {
        &self.cells[2 * count * usize::from(slot)..][..count]
    }

    #[inline]
    fn paths(&self, slot: Slot, count: usize) -> &[u32] {
        &self.cells[(2 * usize::from(slot) + 1) * count..][..count]
    }

    #[inline]
    fn cell(&mut self, slot: Slot, count: usize) -> (&mut [u32], &mut [u32]) {
        self.cells[2 * count * usize::from(slot)..][..2 * count].split_at_mut(count)
    }

    pub fn restart(&mut self, slot: Slot, lanes: &Lanes, layout: &ColumnLayout) {
        let (values, paths) = self.cell(slot, layout.widths.len());
        for ((value, path), &new) in values.iter_mut().zip(paths).zip(&lanes.values) {
            (*value, *path) = (new, 0);
        }
        self.pending -= Slots::one(slot);
    }

    pub fn vacate(&mut self, slot: Slot) {
        self.due.get_mut(usize::from(slot)).into_iter().for_each(|due| *due = 0);
        self.pending -= Slots::one(slot);
        self.dropped.1 -= Slots::one(slot);
    }

    /// Takes a slot's present value. A field without lanes is known to have changed.
    #[inline]
    pub fn write(&mut self, slot: Slot, lanes: &Lanes, layout: &ColumnLayout) {
        let mut changed = layout.widths.is_empty();
        let widths = &layout.widths[..];
        unrolled(
            widths.len(),
            #[inline(always)]
            |count| {
                let (values, paths) = self.cell(slot, count);
                for lane in 0..count {
                    let step = step(
                        std::mem::replace(&mut values[lane], lanes.values[lane]),
                        lanes.values[lane],
                        widths[lane],
                    );
                    (paths[lane], changed) = (paths[lane].saturating_add(step.unsigned_abs()), changed | (step != 0));
                }
            },
        );
        self.pending |= Slots::one_if(changed, slot);
    }

    /// Publishes the pending slots whose turn it is. Returns whether there were any.
    pub fn publish(&mut self, tick: Tick, tick_hz: u32, layout: &ColumnLayout) -> bool {
        let slots = layout.hz.map_or(self.pending, |hz| self.take_turns(tick, tick_hz, hz.into()));
        if slots.is_empty() {
            return false;
        }
        self.pending -= slots;
        let count = layout.widths.len();
        let (mut paths, mut escaped) = (self.longest_paths(slots, count), Slots::NONE);
        if paths.iter().any(|&path| path >= SHORT_PATH) {
            escaped = self.outliers(slots, &layout.widths);
            if !escaped.is_empty() {
                paths = self.longest_paths(slots - escaped, count);
            }
        }
        unrolled(
            count,
            #[inline(always)]
            |count| {
                for slot in slots.iter() {
                    self.cell(slot, count).1.fill(0);
                }
            },
        );
        if self.log.len() == LOG {
            let oldest = self.log.pop_front().expect("the log is full");
            self.dropped = (oldest.tick, self.dropped.1 | oldest.slots);
        }
        self.log.push_back(std::mem::replace(&mut self.latest, Publication { tick, slots, escaped, paths }));
        true
    }

    fn take_turns(&mut self, tick: Tick, tick_hz: u32, hz: u64) -> Slots {
        let now = tick.0 * hz;
        self.pending.filter(|slot| {
            let due = &mut self.due[usize::from(slot)];
            let Some(late) = now.checked_sub(*due) else { return false };
            // Keeping the part of a tick that it was late by makes exact a rate that does not divide the tick's.
            *due = now - if late < hz { late } else { 0 } + u64::from(tick_hz);
            true
        })
    }

    #[inline]
    fn longest_paths(&self, slots: Slots, count: usize) -> Widths {
        unrolled(
            count,
            #[inline(always)]
            |count| {
                let mut longest = [0; MAX_LANES];
                for slot in slots.iter() {
                    longest
                        .iter_mut()
                        .zip(self.paths(slot, count))
                        .for_each(|(longest, &path)| *longest = path.max(*longest));
                }
                Widths::from_slice(&longest[..count])
            },
        )
    }

    /// The slots that it is cheaper to send whole than to widen all the others for.
    fn outliers(&self, slots: Slots, widths: &[u32]) -> Slots {
        /// A sign, and the growth of the sum over a round trip.
        const MARGIN: u32 = 2;
        /// What it costs to name an escaped slot.
        const ESCAPE_BITS: u32 = 8;
        let size = |slot| bits(self.paths(slot, widths.len()).iter().fold(0, |all, &path| all | u64::from(path)));
        let mut histogram = [0u32; 33];
        slots.iter().for_each(|slot| histogram[size(slot) as usize] += 1);
        let (whole, all) = (widths.iter().sum::<u32>() + ESCAPE_BITS, slots.len() as u32);
        let mut kept = 0;
        let costs = (0..).zip(histogram).filter(|&(_, count)| count > 0).map(|(size, count)| {
            kept += count;
            (kept * widths.iter().map(|&full| full.min(size + MARGIN)).sum::<u32>() + (all - kept) * whole, size)
        });
        let (_, limit) = costs.min().expect("there is a slot");
        slots.filter(|slot| size(slot) > limit)
    }

    /// The logged publications after `tick`, newest first. For a client that keeps up, the log is not touched.
    #[inline]
    fn after(&self, tick: Tick) -> impl Iterator<Item = &Publication> {
        let older = if self.latest.tick > tick + 1 { self.log.len() } else { 0 };
        std::iter::once(&self.latest)
            .chain(self.log.iter().rev().take(older))
            .take_while(move |entry| entry.tick > tick)
    }

    /// The slots that were published after `since`, or were last published within `lost`, which excludes its start.
    #[inline]
    pub fn changed(&self, since: Tick, lost: Option<(Tick, Tick)>) -> Slots {
        let (from, to) = lost.unwrap_or((since, Tick::ZERO));
        let (mut changed, mut superseded) = (Slots::NONE, Slots::NONE);
        for entry in self.after(from.min(since)) {
            if entry.tick > since || entry.tick <= to {
                changed |= entry.slots - superseded;
            } else {
                superseded |= entry.slots;
            }
        }
        if from.min(since) < self.dropped.0 { changed | (self.dropped.1 - superseded) } else { changed }
    }

    /// For a client that has confirmed `confirmed`: the low bits that it needs of each lane, and the slots for which
    /// those are not enough. `None` if the log does not reach that far.
    #[inline]
    pub fn widths(&self, confirmed: Tick, tick_hz: u32, layout: &ColumnLayout) -> Option<(Widths, Slots)> {
        if confirmed < self.dropped.0 || confirmed == Tick::ZERO {
            return None;
        }
        // With `hz`, different slots are published at different ticks, but each only so often.
        let turns = layout.hz.map_or(u64::MAX, |hz| self.latest.tick.since(confirmed).div_ceil((tick_hz / hz).into()));
        let mut widths = Widths::from_slice(&layout.widths);
        for (lane, width) in widths.iter_mut().enumerate() {
            let paths = self.after(confirmed).map(|entry| u64::from(entry.paths[lane]));
            let (sum, longest) = paths.fold((0, 0), |(sum, longest), path| (sum + path, path.max(longest)));
            *width = bits(2 * u64::min(sum, longest.saturating_mul(turns))).min(*width);
        }
        Some((widths, self.after(confirmed).fold(self.pending, |escaped, entry| escaped | entry.escaped)))
    }
}

#[inline]
fn bits(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}
