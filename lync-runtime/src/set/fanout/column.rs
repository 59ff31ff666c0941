//! One newest field of one page: its values, when they were published, and how far they have moved.
//!
//! A chunk carries only the low bits of each lane, and the client takes the nearest value to its own that ends in those
//! bits. Its own may be any value since the last tick that it confirmed, even one that an add carried and that was
//! never published. So each publication logs the longest *path*, the sum of a lane's steps, that any slot has taken
//! since the one before, and a chunk sends enough bits to cover the sum of those paths since the confirmed tick. A slot
//! that has moved much further than the rest is *escaped*: it is left out of the paths, and is sent whole until the
//! client confirms that tick.

use crate::Tick;
use crate::invariant::{Checked, ensure};
use crate::set::layout::{ColumnLayout, ECHOES, Lanes, MAX_LANES, Widths, step, unrolled};
use crate::set::slots::{Slot, Slots};
use std::collections::VecDeque;

/// How many publications are logged. A client that is further behind gets every value that has ever changed, whole.
const LOG: usize = 32;
/// Paths below this are never worth escaping.
const SHORT_PATH: u32 = 8;

/// The slots of a column that one flush published.
#[derive(Default)]
struct Publication {
    tick: Tick,
    slots: Slots,
    escaped: Slots,
    /// The longest path of each lane among the other slots.
    paths: Widths,
}

#[derive(Default)]
pub(super) struct Column {
    /// For each slot, its lanes and then the path that each has taken since the slot was last published.
    cells: Vec<u32>,
    /// The slots that have changed since they were last published.
    pending: Slots,
    latest: Publication,
    /// The publications before the latest, oldest first.
    log: VecDeque<Publication>,
    /// The tick of the last publication that the log has dropped, and the slots of all those that it has dropped.
    dropped: (Tick, Slots),
    /// With `hz`, the earliest time for each slot's next publication, in ticks times `hz`.
    due: Vec<u64>,
    /// If the field echoes and has changed lately, the slots that changed in each of the last flushes.
    echoes: Option<Box<[Slots; ECHOES]>>,
}

impl Column {
    pub fn grow(&mut self, layout: &ColumnLayout) {
        self.cells.resize(self.cells.len() + 2 * layout.widths.len(), 0);
        if layout.hz.is_some() {
            self.due.push(0);
        }
    }

    #[inline]
    pub fn pending(&self) -> Slots {
        self.pending
    }

    /// Whether a later flush has something to publish, even if nothing more is written.
    #[inline]
    pub fn has_unpublished(&self) -> bool {
        !self.pending.is_empty() || self.echoes.is_some()
    }

    /// The slots that the flush of `tick` published. It must be the latest flush.
    #[inline]
    pub fn published_at(&self, tick: Tick) -> Slots {
        if self.latest.tick == tick { self.latest.slots } else { Slots::NONE }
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

    pub fn reset(&mut self, slot: Slot, lanes: &Lanes, layout: &ColumnLayout) {
        let (values, paths) = self.cell(slot, layout.widths.len());
        for ((value, path), &new) in values.iter_mut().zip(paths).zip(&lanes.values) {
            (*value, *path) = (new, 0);
        }
        self.pending -= Slots::one(slot);
    }

    pub fn vacate(&mut self, slot: Slot) {
        if let Some(due) = self.due.get_mut(usize::from(slot)) {
            *due = 0;
        }
        self.pending -= Slots::one(slot);
        self.dropped.1 -= Slots::one(slot);
        for changed in self.echoes.iter_mut().flat_map(|echoes| echoes.iter_mut()) {
            *changed -= Slots::one(slot);
        }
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

    /// Publishes the pending slots that `hz` does not hold back. Returns whether there were any.
    pub fn publish(&mut self, tick: Tick, tick_hz: u32, layout: &ColumnLayout) -> bool {
        let mut slots = layout.hz.map_or(self.pending, |hz| self.take_due(tick, tick_hz, hz.into()));
        if layout.echoes {
            slots |= self.take_echoes(tick);
        }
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

    /// The slots that changed in the flushes just before that of `tick`. The pending ones take the place of the oldest.
    fn take_echoes(&mut self, tick: Tick) -> Slots {
        let echoes = self.echoes.get_or_insert_default();
        let slots = echoes.iter().fold(Slots::NONE, |all, &changed| all | changed);
        echoes[(tick.0 % ECHOES as u64) as usize] = self.pending;
        self.echoes.take_if(|echoes| echoes.iter().all(|changed| changed.is_empty()));
        slots
    }

    fn take_due(&mut self, tick: Tick, tick_hz: u32, hz: u64) -> Slots {
        let now = tick.0 * hz;
        self.pending.filter(|slot| {
            let due = &mut self.due[usize::from(slot)];
            let Some(late) = now.checked_sub(*due) else { return false };
            // The next time is counted from when this one was due, if that was less than a tick ago. This keeps the
            // rate exact when `hz` does not divide the tick rate.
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
                    for (longest, &path) in longest.iter_mut().zip(self.paths(slot, count)) {
                        *longest = path.max(*longest);
                    }
                }
                Widths::from_slice(&longest[..count])
            },
        )
    }

    /// The slots that it is cheaper to send whole than to widen all the others for.
    fn outliers(&self, slots: Slots, widths: &[u32]) -> Slots {
        /// The bits that a lane needs beyond those of its path: one for the sign, and one as paths add up over a round
        /// trip.
        const MARGIN: u32 = 2;
        /// What it costs to name an escaped slot.
        const ESCAPE_BITS: u32 = 8;
        let size = |slot| bits(self.paths(slot, widths.len()).iter().fold(0, |all, &path| all | u64::from(path)));
        let mut histogram = [0u32; 33];
        for slot in slots.iter() {
            histogram[size(slot) as usize] += 1;
        }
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
        if lost.is_none() && self.latest.tick == since + 1 {
            return self.latest.slots;
        }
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
        // With `hz` the log has an entry for most ticks, but any one slot is in at most this many of them.
        let turns = layout.hz.map_or(u64::MAX, |hz| self.latest.tick.since(confirmed).div_ceil((tick_hz / hz).into()));
        let mut widths = Widths::from_slice(&layout.widths);
        // A client that has confirmed the last flush needs nothing from the log.
        if self.latest.tick == confirmed + 1 {
            for (width, &path) in widths.iter_mut().zip(&self.latest.paths) {
                *width = bits(2 * u64::from(path)).min(*width);
            }
            return Some((widths, self.pending | self.latest.escaped));
        }
        for (lane, width) in widths.iter_mut().enumerate() {
            let paths = self.after(confirmed).map(|entry| u64::from(entry.paths[lane]));
            let (sum, longest) = paths.fold((0, 0), |(sum, longest), path| (sum + path, path.max(longest)));
            *width = bits(2 * u64::min(sum, longest.saturating_mul(turns))).min(*width);
        }
        Some((widths, self.after(confirmed).fold(self.pending, |escaped, entry| escaped | entry.escaped)))
    }

    pub fn check(&self, occupied: Slots, layout: &ColumnLayout) -> Checked {
        ensure((self.pending - occupied).is_empty(), "only an occupied slot has an unpublished value")?;
        let at_rest = |slot| self.paths(slot, layout.widths.len()).iter().all(|&path| path == 0);
        ensure((occupied - self.pending).iter().all(at_rest), "a slot that has moved is pending")?;
        ensure(self.log.len() <= LOG, "a column's log is bounded")?;
        let all = || self.log.iter().chain([&self.latest]);
        let rising = all().is_sorted_by(|a, b| a.tick < b.tick) && all().all(|entry| self.dropped.0 <= entry.tick);
        ensure(rising, "publications are logged in the order of their ticks")?;
        ensure(all().all(|entry| (entry.escaped - entry.slots).is_empty()), "only a published slot is escaped")
    }
}

#[inline]
fn bits(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}
