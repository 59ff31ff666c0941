//! Deciding who gets each `owner_only` field and each reference, once every set has published and so knows its viewers.

use super::Roster;
use super::relations::{Referrer, Relations, Sets};
use crate::ids::{Row, Seat};
use crate::set::{Access, AnySet, Review};
use lync_codec::Fields;

pub(super) fn reveal(relations: &mut Relations, sets: Sets, roster: &Roster) {
    let mut reviews =
        Vec::from_iter(sets.iter().map(|set| set.interest().fanout.start_review(|row| owner_of(row, &**set, roster))));

    for Referrer { set, id, field } in relations.rewritten.drain(..) {
        let (review, set) = (&mut reviews[set.index()], &mut sets[set.index()]);
        if let Some(row) = set.store().find_row(id) {
            set.interest_mut().fanout.review_reference(review, row, field);
        }
    }
    let mut review = |Referrer { set, id, .. }, seat| {
        let (review, set) = (&mut reviews[set.index()], &sets[set.index()]);
        if let Some(row) = set.store().find_row(id) {
            set.interest().fanout.review_record(review, row, Fields::NONE, seat);
        }
    };
    for referrer in std::mem::take(&mut relations.displaced) {
        review(referrer, None);
    }
    for interest in sets.iter().map(|set| set.interest()).filter(|_| relations.has_references()) {
        for change in interest.fanout.visibility_changes() {
            for referrer in interest.watchlist.under(change.key).flat_map(|target| relations.referrers(target)) {
                review(referrer, Some(change.seat));
            }
        }
    }

    for (index, review) in reviews.into_iter().enumerate() {
        disclose(index, review, sets, roster);
    }
}

fn disclose(index: usize, review: Review, sets: Sets, roster: &Roster) {
    let set = &*sets[index];
    let viewers_of = |row, field| {
        let target = set.store().target(row, field)?;
        let other = sets.get(target.set.index())?;
        Some((field, other.interest().fanout.viewers_of_row(other.store().locate(target)?)))
    };
    let fanout = &set.interest().fanout;
    let disclosures = fanout.judge(review, |row| Access {
        owner: owner_of(row, set, roster),
        references: fanout.layout().references.iter().filter_map(|field| viewers_of(row, field)).collect(),
    });
    sets[index].interest_mut().fanout.disclose(&disclosures);
}

fn owner_of(row: Row, set: &dyn AnySet, roster: &Roster) -> Option<Seat> {
    let owners = set.owners();
    roster.seat(owners.client(owners.get(set.store().id(row)))?)
}
