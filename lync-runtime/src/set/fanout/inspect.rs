//! Read-only questions about a set, mostly for [`stats`](crate::stats).

use super::Fanout;
use super::RecordStore;
use super::cache::FrameCache;
use super::keys::Keys;
use super::page::{Page, Pages};
use super::queue::Traffic;
use super::subscription::Subscription;
use super::tally::BitTally;
use super::tally::FieldBits;
use super::viewer::Viewers;
use super::writes::Writes;
use crate::ids::{Row, Seat};
use crate::invariant::Checked;
use crate::server::Roster;
use crate::set::layout::{Layout, unrolled};
use crate::set::slots::Slots;
use crate::stats::{FieldRanges, Possession};
use crate::{Tick, To};
use lync_codec::{Fields, low_bits};

#[derive(Clone, Copy)]
pub(crate) struct Inspector<'a> {
    pub(super) layout: &'a Layout,
    pub(super) writes: &'a Writes,
    pub(super) keys: &'a Keys,
    pub(super) pages: &'a Pages,
    pub(super) cache: &'a FrameCache,
    pub(super) viewers: &'a Viewers,
}

impl<'a> Inspector<'a> {
    /// Shows `seen` every record.
    pub fn observe_all(self, store: &dyn RecordStore, seen: &mut FieldRanges) {
        for row in self.writes.rows() {
            seen.observe(store, row, self.all_fields());
        }
    }

    fn all_fields(self) -> Fields {
        Fields(low_bits(self.layout.fields as u32))
    }

    /// Shows `seen` what the flush of `tick` published.
    pub fn observe_published(self, store: &dyn RecordStore, seen: &mut FieldRanges, tick: Tick) {
        for delta in self.cache.deltas() {
            let (page, reliable) = (&self.pages[delta.page], &delta.reliable);
            for slot in (reliable.slots & page.occupied()).iter() {
                let whole = (reliable.added | reliable.jumped).contains(slot);
                seen.observe(store, page.row(slot), if whole { self.all_fields() } else { reliable.fields_of(slot) });
            }
            for (column, layout) in page.columns.iter().zip(&self.layout.columns) {
                let (mut slots, widths) = (column.published_at(tick) & page.occupied(), &layout.widths[..]);
                // Decoding a value is slow, so only those whose lanes are outside the ranges seen so far are shown.
                if !slots.is_empty() && !widths.is_empty() {
                    let known = seen.lanes(layout.field, widths.len());
                    slots = unrolled(
                        widths.len(),
                        #[inline(always)]
                        |count| slots.filter(|slot| widen(&mut known[..count], column.lanes(slot, count), widths)),
                    );
                }
                for slot in slots.iter() {
                    seen.observe(store, page.row(slot), Fields::one(layout.field));
                }
            }
        }
    }

    /// The bits that have been sent of each field.
    pub fn field_bits(self) -> &'a [FieldBits] {
        self.cache.arena.tally.as_ref().map_or(&[], |tally| &tally.spent)
    }

    /// The oldest tick of which newest values wait for a client.
    pub fn oldest_unsent_newest(self, seat: Seat) -> Option<Tick> {
        let viewer = self.viewers.get(seat)?;
        let numbers = viewer.deferred.as_ref()?.queue.pages(Traffic::Newest);
        numbers.filter_map(|number| Some(viewer.subscriptions.get(number)?.loss()?.unsent_after()? + 1)).min()
    }

    /// What the last [`postpone`](super::Fanout::postpone) should have returned, found the slow way.
    pub fn oldest_unsent_reliable(self, seat: Seat) -> Option<Tick> {
        let viewer = self.viewers.get(seat)?;
        let backlogs = self.subscriptions(seat).filter_map(|subscription| Some(subscription.backlog()?.since()));
        let others = viewer.priority_ops.oldest().into_iter().chain(viewer.intake.as_ref().map(|intake| intake.since));
        let Some(deferred) = &viewer.deferred else { return others.min() };
        backlogs.chain([deferred.large.oldest()]).chain(others).min()
    }

    fn subscriptions(self, seat: Seat) -> impl Iterator<Item = &'a Subscription> {
        let numbered = self.viewers.get(seat).into_iter().flat_map(|viewer| viewer.subscriptions.iter());
        numbered.map(|(_, subscription)| subscription)
    }

    /// How many adds are in a client's backlogs or in this flush's deltas for its pages, or are still to be put there.
    pub(super) fn records_owed(self, seat: Seat, roster: &Roster) -> u64 {
        let mut count = self.keys.records_awaited(seat, roster) as u64;
        for subscription in self.subscriptions(seat) {
            let old = subscription.backlog().map_or(Slots::NONE, |backlog| backlog.changes().added);
            let new =
                self.pages[subscription.page].delta.map_or(Slots::NONE, |delta| self.cache.delta(delta).reliable.added);
            count += (old | new).len() as u64;
        }
        count
    }

    /// Every record that a client may see, as of the last flush.
    pub fn visible(self, seat: Seat) -> impl Iterator<Item = (Row, Possession)> {
        let rows = self.subscriptions(seat).flat_map(move |subscription| {
            let page = &self.pages[subscription.page];
            let (coming, behind) = unsent(subscription, page);
            page.occupied().iter().map(move |slot| match (coming.contains(slot), behind.contains(slot)) {
                (true, _) => (page.row(slot), Possession::Coming),
                (_, true) => (page.row(slot), Possession::Behind),
                _ => (page.row(slot), Possession::Current),
            })
        });
        // A record that has been removed since then is still in its page.
        rows.filter(move |&(row, _)| self.writes.contains(row))
    }

    /// The per-viewer fields of a record that a client gets.
    pub fn revealed(self, seat: Seat, row: Row) -> Fields {
        let Some((page, slot)) = self.writes.address(row) else { return Fields::NONE };
        let number = self.pages[page].subscribers.iter().find(|(subscriber, _)| *subscriber == seat);
        number.map_or(Fields::NONE, |&(_, number)| self.viewers[seat].subscriptions[number].revealed_of(slot))
    }

    pub fn record_count(self) -> usize {
        self.writes.rows().count()
    }

    pub fn audience_of_row(self, row: Row) -> &'a To {
        self.keys[self.writes.key(row)].audience()
    }
}

/// Widens each lane's ranges, one for either half of its codes, to take in one value. Returns whether any grew.
#[inline(always)]
fn widen(known: &mut [[(u32, u32); 2]], codes: &[u32], widths: &[u32]) -> bool {
    let mut outside = false;
    for ((halves, &code), &bits) in known.iter_mut().zip(codes).zip(widths) {
        let (low, high) = &mut halves[(code >> bits.saturating_sub(1)) as usize & 1];
        if code < *low || code > *high {
            (*low, *high, outside) = (code.min(*low), code.max(*high), true);
        }
    }
    outside
}

/// The slots whose records are still to be sent, and those that have changes waiting.
fn unsent(subscription: &Subscription, page: &Page) -> (Slots, Slots) {
    let (mut added, mut changed) = (Slots::NONE, Slots::NONE);
    if let Some(backlog) = subscription.backlog() {
        (added, changed) = (backlog.changes().added, backlog.changes().slots);
    }
    if let Some(since) = subscription.loss().and_then(|loss| loss.unsent_after()) {
        for column in &page.columns {
            changed |= column.changed(since, None);
        }
    }
    (added, changed)
}

impl Fanout {
    pub fn inspect(&self) -> Inspector<'_> {
        let Self { settings, writes, keys, pages, cache, viewers, .. } = self;
        Inspector { layout: &settings.layout, writes, keys, pages, cache, viewers }
    }

    /// Starts to count each field's bits, from zero.
    pub fn start_tally(&mut self) {
        self.cache.arena.tally = Some(Box::new(BitTally::new(self.settings.layout.fields)));
    }

    /// Adds this flush's bits to the counts.
    pub fn settle_tally(&mut self) {
        if let Some(tally) = &mut self.cache.arena.tally {
            tally.settle();
        }
    }

    /// Checks the invariants of every part. They hold at any time between two flushes.
    pub fn check(&self, roster: &Roster) -> Checked {
        let (pages, layout) = (&self.pages, &self.settings.layout);
        for (_, page) in pages.iter() {
            page.check(layout)?;
        }
        self.writes.check(pages)?;
        self.keys.check(self.writes.keys(), pages, layout, roster)?;
        self.cache.check(pages)?;
        self.viewers.check(&self.keys, pages, roster)
    }
}
