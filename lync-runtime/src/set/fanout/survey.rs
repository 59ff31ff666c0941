//! Looking into a set, for [`stats`](crate::stats). Nothing here affects what is sent.

use super::link::{Link, Viewer};
use super::page::Page;
use super::queue::Kind;
use super::tally::{Spent, Tally};
use super::{Fanout, Source};
use crate::ids::{Row, Seat};
use crate::set::layout::unrolled;
use crate::set::slots::Slots;
use crate::stats::{Possession, Seen};
use crate::{Tick, To};
use lync_codec::{Fields, low_bits};

impl Fanout {
    /// Starts to count from zero, and shows `seen` the records that are there already.
    pub fn start_survey(&mut self, source: &dyn Source, seen: &mut Seen) {
        self.bulletin.arena.tally = Some(Box::new(Tally::new(self.layout.fields)));
        self.writes.places.iter().for_each(|(row, _)| seen.observe(source, row, self.all_fields()));
    }

    fn all_fields(&self) -> Fields {
        Fields(low_bits(self.layout.fields as u32))
    }

    /// Ends the counting for the flush of `tick`, and shows `seen` what it published.
    pub fn survey(&mut self, source: &dyn Source, seen: &mut Seen, tick: Tick) {
        self.bulletin.arena.tally.iter_mut().for_each(|tally| tally.settle());
        for news in self.bulletin.news() {
            let (page, delta) = (&self.pages[news.page], &news.delta);
            for slot in (delta.slots & page.occupied).iter() {
                let whole = (delta.added | delta.jumped).contains(slot);
                seen.observe(source, page.row(slot), if whole { self.all_fields() } else { delta.fields_of(slot) });
            }
            let columns = page.columns.iter().zip(&self.layout.columns);
            for (column, layout) in columns.filter(|(column, _)| column.latest.tick == tick) {
                let (mut slots, widths) = (column.latest.slots & page.occupied, &layout.widths[..]);
                if !widths.is_empty() {
                    let known = seen.lanes(layout.field, widths.len());
                    slots = unrolled(
                        widths.len(),
                        #[inline(always)]
                        |count| slots.filter(|slot| widen(&mut known[..count], column.lanes(slot, count), widths)),
                    );
                }
                slots.iter().for_each(|slot| seen.observe(source, page.row(slot), Fields::one(layout.field)));
            }
        }
    }

    /// By field.
    pub fn spent(&self) -> &[Spent] {
        self.bulletin.arena.tally.as_ref().map_or(&[], |tally| &tally.spent)
    }

    /// The oldest tick of which newest values wait for a client.
    pub fn oldest_newest(&self, seat: Seat) -> Option<Tick> {
        let Viewer { links, waiting, .. } = self.viewers.get(seat)?;
        let lags = waiting.as_ref()?.queue.pages(Kind::Newest).filter_map(|number| links.get(number)?.lag.as_ref());
        lags.filter_map(|lag| Some(lag.unsent_after()? + 1)).min()
    }

    /// Every record that a client may see, as of the last flush.
    pub fn visible(&self, seat: Seat) -> impl Iterator<Item = (Row, Possession)> {
        let links = self.viewers.get(seat).into_iter().flat_map(|viewer| viewer.links.iter());
        let rows = links.filter_map(|(_, link)| Some((link, self.pages.get(link.page)?))).flat_map(|(link, page)| {
            let (coming, behind) = owed(link, page);
            page.occupied.iter().map(move |slot| match (coming.contains(slot), behind.contains(slot)) {
                (true, _) => (page.row(slot), Possession::Coming),
                (_, true) => (page.row(slot), Possession::Behind),
                _ => (page.row(slot), Possession::Current),
            })
        });
        // A record that has been removed since then is still in its page.
        rows.filter(|&(row, _)| self.writes.places.get(row).is_some())
    }

    pub fn record_count(&self) -> usize {
        self.writes.places.iter().count()
    }

    pub fn audience_of_row(&self, row: Row) -> &To {
        self.audience(Some(self.key(row)))
    }
}

/// Takes one value's codes into the ranges. Returns whether any was outside.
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
fn owed(link: &Link, page: &Page) -> (Slots, Slots) {
    let (added, changed) = link.backlog.as_ref().map(|owed| (owed.delta.added, owed.delta.slots)).unwrap_or_default();
    let since = link.lag.as_ref().and_then(|lag| lag.unsent_after());
    let newest = since.into_iter().flat_map(|since| page.columns.iter().map(move |column| column.changed(since, None)));
    (added, newest.fold(changed, |all, slots| all | slots))
}
