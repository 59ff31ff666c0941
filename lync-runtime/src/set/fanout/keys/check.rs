//! The invariants of a set's keys.

use super::{Key, Keys};
use crate::ids::{KeyIndex, Seat};
use crate::invariant::{Checked, ensure};
use crate::server::Roster;
use crate::set::fanout::page::Pages;
use crate::set::layout::Layout;
use foldhash::{HashMap, HashSet};

impl Keys {
    /// `records` gives the key of every record.
    pub(in crate::set::fanout) fn check(
        &self,
        records: impl Iterator<Item = KeyIndex>,
        pages: &Pages,
        layout: &Layout,
        roster: &Roster,
    ) -> Checked {
        let mut counts = HashMap::<KeyIndex, usize>::default();
        for key in records {
            *counts.entry(key).or_default() += 1;
        }
        let mut awaited = HashSet::default();
        for (seat, keys) in self.intakes.iter() {
            awaited.extend(keys.iter().map(|key| (seat, key.serial)));
        }
        let (mut audience, mut in_review, mut listed_pages) = (Vec::new(), 0, 0);
        for (index, key) in self.keys.iter() {
            ensure(key.records == counts.remove(&index).unwrap_or(0), "a key counts its records")?;
            ensure(key.audience.is_open() == self.open.contains(&index), "the keys that admit newcomers are listed")?;
            let is_listed = |group| self.by_group.get(&group).is_some_and(|keys| keys.contains(&index));
            let mut groups = key.audience.groups().filter(|&group| roster.groups().lock().has_group(group));
            ensure(groups.all(is_listed), "a key is listed under each group of its audience")?;
            if !key.in_review && roster.is_settled() {
                key.audience.resolve(roster, &mut audience);
                audience.retain(|&seat| !awaited.contains(&(seat, key.serial)) || key.viewers.contains(&seat));
                ensure(audience == key.viewers[..], "a key's viewers are its audience")?;
            }
            key.check_pages(index, pages, layout)?;
            in_review += usize::from(key.in_review);
            listed_pages += key.pages.len();
        }
        ensure(counts.is_empty(), "every record's key exists")?;
        ensure(in_review == self.review.len(), "the keys in review are listed once each")?;
        let in_use = pages.iter().filter(|(_, page)| !page.occupied().is_empty() || !page.subscribers.is_empty());
        ensure(listed_pages == in_use.count(), "a page with records or subscribers belongs to a key")
    }
}

impl Key {
    fn check_pages(&self, index: KeyIndex, pages: &Pages, layout: &Layout) -> Checked {
        let mut with_space = 0;
        for (position, &listed) in (0..).zip(&self.pages) {
            let page = pages.get(listed).filter(|page| page.key == index && page.position == position);
            let page = page.ok_or("a key's page knows its key and its position")?;
            ensure(!page.occupied().is_empty(), "a key has no empty page")?;
            let mut seats: Vec<Seat> = page.subscribers.iter().map(|&(seat, _)| seat).collect();
            seats.sort_unstable();
            ensure(seats == self.viewers[..], "a page's subscribers are its key's viewers")?;
            if !page.is_full(layout) {
                ensure(
                    self.with_space.get(page.space_position as usize) == Some(&listed),
                    "a page with space is listed",
                )?;
                with_space += 1;
            }
        }
        ensure(with_space == self.with_space.len(), "no full page is listed as having space")
    }
}
