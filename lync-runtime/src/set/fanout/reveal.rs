//! The fields that differ between viewers. An `owner_only` field is *revealed* to the record's owner, and a reference
//! to those who see the record that it names. For everyone else it encodes as absent.
//!
//! Such fields are never in a page's delta, which all viewers share. Each subscription has a mask of those that are
//! revealed to it, and a field goes into its backlog when it enters or leaves that mask, or is written while in it. A
//! viewer from whom a field stays concealed therefore gets the very bytes that it would if the field were never
//! written.

use super::Fanout;
use super::field_slots::FieldSlots;
use super::page::Pages;
use super::viewer::{SendTask, Viewers};
use super::writes::Writes;
use crate::Tick;
use crate::ids::{PageIndex, PageNumber, Row, Seat};
use crate::set::layout::Layout;
use crate::set::slots::{Slot, Slots};
use lync_codec::Fields;
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// Who may have one record's per-viewer fields.
pub(crate) struct Access<'a> {
    pub owner: Option<Seat>,
    /// Each reference that names a record, with that record's viewers, sorted.
    pub references: SmallVec<[(usize, &'a [Seat]); 2]>,
}

impl Access<'_> {
    fn revealed_to(&self, seat: Seat, layout: &Layout) -> Fields {
        let mut fields = layout.owner_only.without(layout.references);
        for &(field, viewers) in &self.references {
            if viewers.binary_search(&seat).is_ok() {
                fields |= Fields::one(field);
            }
        }
        if self.owner == Some(seat) { fields } else { fields.without(layout.owner_only) }
    }
}

/// The slots of one page whose masks may be out of date.
struct PageReview {
    page: PageIndex,
    for_everyone: Slots,
    for_one: Vec<(Seat, Slots)>,
    /// The fields that have been written and go on the stream.
    written: FieldSlots,
}

/// What one flush must look at, by the serial of each page, since that order may reach the wire.
#[derive(Default)]
pub(crate) struct Review(BTreeMap<u64, PageReview>);

/// A change to what one subscription gets of one slot.
pub(crate) struct Disclosure {
    seat: Seat,
    number: PageNumber,
    slot: Slot,
    revealed: Fields,
    /// The fields to send on the stream.
    changed: Fields,
    /// Whether a revealed newest field was published, so that a chunk is due.
    is_published: bool,
}

impl Review {
    /// Has the slots of a page looked at for one viewer, or with `None` for all of them.
    pub(super) fn add(&mut self, page: PageIndex, slots: Slots, seat: Option<Seat>, pages: &Pages) -> &mut FieldSlots {
        let blank =
            || PageReview { page, for_everyone: Slots::NONE, for_one: Vec::new(), written: FieldSlots::default() };
        let review = self.0.entry(pages[page].serial).or_insert_with(blank);
        match seat {
            Some(seat) => review.for_one.push((seat, slots)),
            None => review.for_everyone |= slots,
        }
        &mut review.written
    }

    /// The same for one record, of which `written` have new values. It does nothing if the record is gone.
    pub(super) fn add_record(&mut self, row: Row, written: Fields, seat: Option<Seat>, writes: &Writes, pages: &Pages) {
        if let Some((page, slot)) = writes.address(row) {
            self.add(page, Slots::one(slot), seat, pages).insert_fields(written, slot);
        }
    }

    /// Works out what differs, in the flush of `tick`. It changes nothing, since `access` reads other sets and this
    /// one.
    pub(super) fn judge<'a>(
        self,
        layout: &Layout,
        pages: &Pages,
        viewers: &Viewers,
        tick: Tick,
        access: impl Fn(Row) -> Access<'a>,
    ) -> Vec<Disclosure> {
        let (mut disclosures, mut by_slot) = (Vec::new(), Vec::new());
        for PageReview { page, for_everyone, mut for_one, written } in self.0.into_values() {
            let page = &pages[page];
            for_one.sort_unstable_by_key(|&(seat, _)| seat);
            let reviewed = for_one.iter().fold(for_everyone, |all, &(_, slots)| all | slots) & page.occupied();
            by_slot.clear();
            by_slot.extend(reviewed.iter().map(|slot| (slot, access(page.row(slot)))));
            let mut published = FieldSlots::default();
            for (column, layout) in page.columns.iter().zip(&layout.columns).filter(|(_, layout)| layout.is_owner_only)
            {
                published.insert(layout.field, column.published_at(tick));
            }

            for &(seat, number) in &page.subscribers {
                let own = for_one[for_one.partition_point(|&(other, _)| other < seat)..].iter();
                let slots = own.take_while(|(other, _)| *other == seat).fold(for_everyone, |all, &(_, own)| all | own);
                if slots.is_empty() {
                    continue;
                }
                let subscription = &viewers[seat].subscriptions[number];
                for &(slot, ref access) in by_slot.iter().filter(|(slot, _)| slots.contains(*slot)) {
                    let (before, revealed) = (subscription.revealed_of(slot), access.revealed_to(seat, layout));
                    let changed = Fields(before.0 ^ revealed.0) | written.fields_of(slot) & revealed;
                    let is_published = !(published.fields_of(slot) & revealed).is_empty();
                    if !changed.is_empty() || is_published {
                        disclosures.push(Disclosure { seat, number, slot, revealed, changed, is_published });
                    }
                }
            }
        }
        disclosures
    }
}

/// Updates the masks and backlogs, and gives each subscription that they concern a task.
pub(super) fn disclose(disclosures: &[Disclosure], viewers: &mut Viewers, tick: Tick) {
    for of_one in disclosures.chunk_by(|a, b| (a.seat, a.number) == (b.seat, b.number)) {
        let Disclosure { seat, number, .. } = of_one[0];
        let subscription = &mut viewers[seat].subscriptions[number];
        for disclosure in of_one {
            subscription.reveal(disclosure.slot, disclosure.revealed);
            for field in disclosure.changed.iter() {
                subscription.backlog_mut().change_field(field, Slots::one(disclosure.slot), tick);
            }
            if disclosure.is_published {
                subscription.note_revealed_publication();
            }
        }
        viewers.assign(seat, SendTask { number, delta: None });
    }
}

/// The steps of a flush that follow the publishing of every set.
impl Fanout {
    /// Lists the per-viewer fields that this set's own writes and viewers may have changed for someone.
    pub fn start_review(&self, owner_of: impl Fn(Row) -> Option<Seat>) -> Review {
        let (mut review, Self { settings, writes, pages, cache, viewers, .. }) = (Review::default(), self);
        if settings.layout.per_viewer.is_empty() {
            return review;
        }
        for delta in cache.deltas() {
            let page = &pages[delta.page];
            if !delta.reliable.added.is_empty() {
                review.add(delta.page, delta.reliable.added, None, pages);
            }
            let owner_only = page.columns.iter().zip(&settings.layout.columns).filter(|(_, it)| it.is_owner_only);
            for slot in owner_only.flat_map(|(column, _)| column.published_at(self.tick - 1).iter()) {
                if let Some(owner) = owner_of(page.row(slot)) {
                    review.add(delta.page, Slots::one(slot), Some(owner), pages);
                }
            }
        }
        for &(seat, number) in &self.distributor.gained {
            let page = viewers[seat].subscriptions[number].page;
            review.add(page, pages[page].occupied(), Some(seat), pages);
        }
        for &row in &self.new_owners {
            review.add_record(row, Fields::NONE, None, writes, pages);
        }
        for &(row, fields) in &cache.per_viewer_writes {
            if let Some(owner) = owner_of(row) {
                review.add_record(row, fields, Some(owner), writes, pages);
            }
        }
        review
    }

    /// Adds a record to the review, for one viewer or with `None` for all of them.
    pub fn review_record(&self, review: &mut Review, row: Row, written: Fields, seat: Option<Seat>) {
        review.add_record(row, written, seat, &self.writes, &self.pages);
    }

    /// Adds a reference that names another record than at the last flush.
    pub fn review_reference(&mut self, review: &mut Review, row: Row, field: usize) {
        self.review_record(review, row, Fields::one(field), None);
        let Some((page, slot)) = self.writes.address(row) else { return };
        let delta = self.pages[page].delta.map(|delta| self.cache.delta(delta));
        if delta.is_none_or(|delta| !(delta.reliable.added - delta.moved_in).contains(slot)) {
            self.cache.per_viewer_writes.push((row, Fields::one(field)));
        }
    }

    pub fn judge<'a>(&self, review: Review, access: impl Fn(Row) -> Access<'a>) -> Vec<Disclosure> {
        review.judge(&self.settings.layout, &self.pages, &self.viewers, self.tick - 1, access)
    }

    pub fn disclose(&mut self, disclosures: &[Disclosure]) {
        self.new_owners.clear();
        disclose(disclosures, &mut self.viewers, self.tick - 1);
    }
}
