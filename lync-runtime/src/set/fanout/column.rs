//! One newest field of one page: its values, when each was published, and how far they have moved.
//!
//! A client may hold any value from the last tick that it confirmed onwards, even one that an add carried and that
//! was never published. So each publication logs the longest *path* that a lane has taken since the one before, and
//! a chunk sends as many low bits as cover the sum of those since the confirmed tick. A slot that has moved much
//! further than the rest is *escaped*: left out of the log, and sent whole until its tick is confirmed.

use crate::Tick;
use crate::set::layout::{ColumnLayout, Lanes, MAX_LANES, Widths, step};
use crate::set::slots::{Slot, Slots};
use std::collections::VecDeque;

/// How many publications are logged. A client that is further behind gets whole values.
const LOG: usize = 32;
/// Paths of this many bits are never worth escaping.
const SHORT_PATH: u32 = 3;

#[derive(Clone, Copy, Default)]
struct Stamp {
    published: Tick,
    escaped: Tick,
    /// With `hz`, the earliest time for the next publication, in ticks times `hz`.
    due: u64,
}

#[derive(Default)]
pub(super) struct Column {
    /// For each slot, its lanes and then the path that each has taken since the slot was last published.
    cells: Vec<u32>,
    stamps: Vec<Stamp>,
    /// The slots that have changed since they were last published.
    pub pending: Slots,
    /// The slots of the last publication.
    pub published: Slots,
    pub published_at: Tick,
    last_escape: Tick,
    /// The tick of each logged publication, and the longest path of each of its lanes.
    log_ticks: VecDeque<Tick>,
    log_paths: VecDeque<u32>,
    /// The last publication that the log has dropped.
    horizon: Tick,
}

impl Column {
    pub fn grow(&mut self, layout: &ColumnLayout) {
        self.cells.resize(self.cells.len() + 2 * layout.widths.len(), 0);
        self.stamps.push(Stamp::default());
    }

    #[inline]
    pub fn lanes(&self, slot: Slot, count: usize) -> &[u32] {
        &self.cells[2 * count * usize::from(slot)..][..count]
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
        self.stamps[usize::from(slot)] = Stamp::default();
        self.pending -= Slots::one(slot);
        self.published -= Slots::one(slot);
    }

    /// Takes a slot's present value. A field without lanes is known to have changed.
    #[inline]
    pub fn write(&mut self, slot: Slot, lanes: &Lanes, layout: &ColumnLayout) {
        let mut changed = layout.widths.is_empty();
        let (values, paths) = self.cell(slot, layout.widths.len());
        for (((value, path), &new), &bits) in values.iter_mut().zip(paths).zip(&lanes.values).zip(&layout.widths) {
            changed |= *value != new;
            *path = path.saturating_add(step(std::mem::replace(value, new), new, bits).unsigned_abs());
        }
        if changed {
            self.pending |= Slots::one(slot);
        }
    }

    /// Publishes the pending slots whose turn it is. Returns whether there were any.
    pub fn publish(&mut self, tick: Tick, tick_hz: u32, layout: &ColumnLayout) -> bool {
        let due = layout.hz.map_or(self.pending, |hz| {
            let now = tick.0 * u64::from(hz);
            self.pending.filter(|slot| {
                let due = &mut self.stamps[usize::from(slot)].due;
                // Keeping the part of a tick that it was late by makes a rate that does not divide the tick's exact.
                now.checked_sub(*due)
                    .map(|late| *due = now - if late < hz.into() { late } else { 0 } + u64::from(tick_hz))
                    .is_some()
            })
        });
        if due.is_empty() {
            return false;
        }
        self.pending -= due;
        (self.published, self.published_at) = (due, tick);
        let count = layout.widths.len();
        let mut longest = self.longest_paths(due, count);
        if longest.iter().any(|&path| bits(path) > SHORT_PATH) {
            let escaped = self.outliers(due, &layout.widths);
            escaped.iter().for_each(|slot| (self.stamps[usize::from(slot)].escaped, self.last_escape) = (tick, tick));
            if !escaped.is_empty() {
                longest = self.longest_paths(due - escaped, count);
            }
        }
        for slot in due.iter() {
            self.stamps[usize::from(slot)].published = tick;
            self.cell(slot, count).1.iter_mut().for_each(|path| *path = 0);
        }
        if self.log_ticks.len() == LOG {
            self.horizon = self.log_ticks.pop_front().expect("the log is full");
            self.log_paths.drain(..count);
        }
        self.log_ticks.push_back(tick);
        self.log_paths.extend(&longest[..count]);
        true
    }

    #[inline]
    fn paths(&self, slot: Slot, count: usize) -> &[u32] {
        &self.cells[(2 * usize::from(slot) + 1) * count..][..count]
    }

    fn longest_paths(&self, slots: Slots, count: usize) -> [u32; MAX_LANES] {
        let mut longest = [0; MAX_LANES];
        for slot in slots.iter() {
            longest.iter_mut().zip(self.paths(slot, count)).for_each(|(longest, &path)| *longest = path.max(*longest));
        }
        longest
    }

    /// The slots that it is cheaper to send whole than to widen all the others for.
    fn outliers(&self, slots: Slots, widths: &[u32]) -> Slots {
        /// A sign, and the growth of the sum over a round trip.
        const MARGIN: u32 = 2;
        /// What it costs to name an escaped slot.
        const ESCAPE_BITS: u32 = 8;
        let size = |slot| bits(self.paths(slot, widths.len()).iter().fold(0, |all, &path| all | path));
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

    /// The slots that were last published after `since`, or within `lost`, which excludes its start.
    #[inline]
    pub fn changed(&self, occupied: Slots, since: Tick, lost: Option<(Tick, Tick)>) -> Slots {
        match lost {
            None if since >= self.published_at => Slots::NONE,
            None if since + 1 == self.published_at => self.published,
            _ => {
                let (from, to) = lost.unwrap_or_default();
                occupied.filter(|slot| {
                    let published = self.stamps[usize::from(slot)].published;
                    published > since || published > from && published <= to
                })
            }
        }
    }

    /// Those of `slots` that the log does not cover for a client that has confirmed `confirmed`.
    #[inline]
    pub fn escaped(&self, slots: Slots, confirmed: Tick) -> Slots {
        let recent = if self.last_escape > confirmed { slots } else { Slots::NONE };
        slots & self.pending | recent.filter(|slot| self.stamps[usize::from(slot)].escaped > confirmed)
    }

    /// The low bits of each lane that a client needs which has confirmed `confirmed`, if the log reaches that far.
    #[inline]
    pub fn widths(&self, confirmed: Tick, tick_hz: u32, layout: &ColumnLayout) -> Option<Widths> {
        if confirmed < self.horizon || confirmed == Tick::ZERO {
            return None;
        }
        let count = layout.widths.len();
        let first = self.log_ticks.len() - self.log_ticks.iter().rev().take_while(|&&tick| tick > confirmed).count();
        // With `hz`, different slots are published at different ticks, but each only so often.
        let turns = layout.hz.map_or(u64::MAX, |hz| self.published_at.since(confirmed).div_ceil((tick_hz / hz).into()));
        let width = |(lane, &full): (usize, &u32)| {
            let paths = (first..self.log_ticks.len()).map(|entry| u64::from(self.log_paths[entry * count + lane]));
            let (sum, longest) = paths.fold((0, 0), |(sum, longest), path| (sum + path, path.max(longest)));
            let reach: u64 = sum.min(longest.saturating_mul(turns));
            full.min(u64::BITS - (2 * reach).leading_zeros())
        };
        Some(layout.widths.iter().enumerate().map(width).collect())
    }
}

#[inline]
fn bits(value: u32) -> u32 {
    u32::BITS - value.leading_zeros()
}
