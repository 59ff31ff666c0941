//! A set's keys: their audiences, and working out who has gained or lost sight of each.

use super::intake::{AwaitedKey, Intakes};
use super::page::{Page, Pages};
use crate::ids::{KeyIndex, PageIndex, Seat};
use crate::invariant::{Checked, ensure};
use crate::server::{Roster, RosterChange};
use crate::set::layout::Layout;
use crate::shrink::Shrink;
use crate::slab::Slab;
use crate::{GroupId, Priority, To};
use foldhash::{HashMap, HashSet};
use lync_codec::ClientId;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A general priority, and the exceptions for single clients.
#[derive(Default)]
pub(in crate::set) struct Priorities {
    general: Priority,
    clients: BTreeMap<ClientId, Priority>,
}

impl Priorities {
    /// Returns whether that changes anything.
    pub fn set(&mut self, client: Option<ClientId>, priority: Priority) -> bool {
        let before = match client {
            Some(client) => self.clients.insert(client, priority).unwrap_or(self.general),
            None => std::mem::replace(&mut self.general, priority),
        };
        before != priority
    }

    #[inline]
    pub fn get(&self, client: ClientId) -> Priority {
        self.clients.get(&client).copied().unwrap_or(self.general)
    }

    /// Drops the clients that have left, once they are the majority.
    pub fn prune(&mut self, roster: &Roster) {
        if self.clients.len() > 2 * roster.len() {
            self.clients.retain(|&client, _| roster.seat(client).is_some());
        }
    }
}

/// Rises in the order in which a set makes its keys, so no two ever have the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct KeySerial(pub(super) u64);

/// When a key that has no records is dropped.
#[derive(Clone, Copy, Default, PartialEq)]
enum Retention {
    /// Once nobody is or can come to be in its audience.
    #[default]
    WhileAddressed,
    /// At once, whatever its audience.
    Transient,
    Never,
}

#[derive(Default)]
pub(in crate::set) struct Key {
    serial: KeySerial,
    /// Keys are handled in this order. It is renewed when an empty key gets a record, because a hidden follower can
    /// make or keep the key that it would otherwise be under, and must not affect anyone's bytes by that.
    order: u64,
    audience: To,
    /// Who was in the audience at the last flush; sorted.
    viewers: SmallVec<[Seat; 4]>,
    pages: SmallVec<[PageIndex; 4]>,
    /// Those of its pages that have a free slot. The last is filled first.
    with_space: SmallVec<[PageIndex; 4]>,
    priorities: Priorities,
    /// How many records will be under it after the next flush.
    records: usize,
    /// How many other reasons there are to keep it, such as a record that will come back to it.
    holds: u32,
    retention: Retention,
    /// Whether each viewer's priority is the one that it has in the cells of the audience.
    is_ranked_by_cell: bool,
    /// Whether it is in [`Keys::review`].
    in_review: bool,
    /// Whether the next flush must work out its viewers afresh.
    new_audience: bool,
}

impl Key {
    #[cfg(feature = "game")]
    pub(super) fn serial(&self) -> KeySerial {
        self.serial
    }

    pub(super) fn order(&self) -> u64 {
        self.order
    }

    pub(super) fn audience(&self) -> &To {
        &self.audience
    }

    pub(super) fn viewers(&self) -> &[Seat] {
        &self.viewers
    }

    pub(super) fn pages(&self) -> &[PageIndex] {
        &self.pages
    }

    pub(super) fn records(&self) -> usize {
        self.records
    }

    pub(super) fn page_to_fill(&self) -> Option<PageIndex> {
        self.with_space.last().copied()
    }

    pub(super) fn priority(&self, client: ClientId) -> Priority {
        self.priorities.get(client)
    }

    pub(super) fn has_priorities(&self) -> bool {
        self.priorities.general != Priority::default() || !self.priorities.clients.is_empty()
    }

    /// Follows a client's entering or leaving the audience, or moving among its cells, with its priority. Returns the
    /// client if it has another now.
    fn rank(&mut self, seat: Seat, is_viewer: bool, roster: &Roster) -> Option<ClientId> {
        if self.retention != Retention::Transient || !roster.is_taken(seat) {
            return None;
        }
        let client = roster.client(seat);
        if !is_viewer {
            self.priorities.clients.remove(&client);
        } else if self.is_ranked_by_cell {
            let priority = self.audience.priority(client, &roster.groups().lock());
            return self.priorities.set(Some(client), priority.unwrap_or_default()).then_some(client);
        }
        None
    }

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

/// A client that has gained or lost sight of a key. The order of the fields is the order in which they are applied.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct VisibilityChange {
    pub order: u64,
    pub gained: bool,
    pub seat: Seat,
    pub serial: KeySerial,
    pub key: KeyIndex,
}

#[derive(Default)]
pub(in crate::set) struct Keys {
    keys: Slab<KeyIndex, Key>,
    keys_made: u64,
    pages_made: u64,
    /// The keys whose audience takes in a client merely for joining.
    open: HashSet<KeyIndex>,
    by_group: HashMap<GroupId, HashSet<KeyIndex>>,
    /// The keys that the next flush must look at, because their viewers may have changed or they may be unused.
    review: Vec<KeyIndex>,
    /// The clients that have been shown or hidden one by one since the last flush.
    named: Vec<(KeyIndex, ClientId)>,
    /// The keys whose priority has changed since the last flush, for one client or with `None` for all.
    reranked: Vec<(KeyIndex, Option<ClientId>)>,
    pub(super) intakes: Intakes,
    scratch: Vec<Seat>,
}

impl Keys {
    pub(super) fn create(&mut self) -> KeyIndex {
        self.keys_made += 1;
        self.keys.insert(Key { serial: KeySerial(self.keys_made), order: self.keys_made, ..Key::default() })
    }

    /// Makes the one key of a set that everyone sees at first. It is never dropped, since it would be made again with
    /// everyone as its audience, even if the game had chosen nobody.
    pub(super) fn create_public(&mut self) -> KeyIndex {
        let index = self.create();
        self.set_audience(index, To::All);
        self.keys[index].retention = Retention::Never;
        index
    }

    /// Has a key dropped at the first flush where it has no records.
    pub fn make_transient(&mut self, index: KeyIndex) {
        self.reviewed(index).retention = Retention::Transient;
    }

    pub fn hold(&mut self, index: KeyIndex) {
        self.keys[index].holds += 1;
    }

    pub fn release(&mut self, index: KeyIndex) {
        self.reviewed(index).holds -= 1;
    }

    /// Returns whether it differs from the audience before.
    pub fn set_audience(&mut self, index: KeyIndex, audience: To) -> bool {
        let key = self.reviewed(index);
        let differs = key.audience != audience;
        if differs {
            key.new_audience = true;
            key.is_ranked_by_cell = audience.groups().any(GroupId::is_cell);
            let old = std::mem::replace(&mut key.audience, audience);
            self.unlist(index, &old);
            let audience = &self.keys[index].audience;
            if audience.is_open() {
                self.open.insert(index);
            }
            for group in audience.groups() {
                self.by_group.entry(group).or_default().insert(index);
            }
        }
        differs
    }

    fn unlist(&mut self, index: KeyIndex, audience: &To) {
        if audience.is_open() {
            self.open.remove(&index);
        }
        for group in audience.groups() {
            if self.by_group.get_mut(&group).is_some_and(|keys| keys.remove(&index) && keys.is_empty()) {
                self.by_group.remove(&group);
            }
        }
    }

    pub fn name(&mut self, index: KeyIndex, client: ClientId, included: bool) {
        self.reviewed(index).audience.amend(client, included);
        self.named.push((index, client));
    }

    pub fn set_priority(&mut self, index: KeyIndex, client: Option<ClientId>, priority: Priority) {
        if self.reviewed(index).priorities.set(client, priority) {
            self.reranked.push((index, client));
        }
    }

    /// Takes the priorities that have changed, in the order of keys, and gives `apply` each with its key's order.
    pub(super) fn drain_reranked(&mut self, roster: &Roster, mut apply: impl FnMut(Seat, u64, Priority)) {
        self.reranked.sort_unstable_by_key(|&(index, client)| (self.keys[index].order, client));
        self.reranked.dedup();
        for (index, client) in self.reranked.drain(..) {
            let (key, seat) = (&self.keys[index], client.and_then(|client| roster.seat(client)));
            for &seat in if client.is_some() { seat.as_slice() } else { &key.viewers } {
                apply(seat, key.order, key.priority(roster.client(seat)));
            }
        }
    }

    pub(super) fn count_in(&mut self, index: KeyIndex) {
        let key = &mut self.keys[index];
        if key.records == 0 && key.pages.is_empty() {
            self.keys_made += 1;
            key.order = self.keys_made;
        }
        key.records += 1;
    }

    pub(super) fn count_out(&mut self, index: KeyIndex) {
        self.keys[index].records -= 1;
        if self.keys[index].records == 0 {
            self.reviewed(index);
        }
    }

    /// Makes an empty page under a key.
    pub(super) fn add_page(&mut self, key: KeyIndex, pages: &mut Pages, layout: &Layout) -> PageIndex {
        self.pages_made += 1;
        let index = pages.insert(Page::new(key, self.pages_made, layout));
        pages[index].position = self.keys[key].pages.len() as u32;
        self.keys[key].pages.push(index);
        self.page_has_space(index, &mut pages[index]);
        index
    }

    /// Notes that a page is new, or was full and is about to lose a record.
    pub(super) fn page_has_space(&mut self, index: PageIndex, page: &mut Page) {
        let with_space = &mut self.keys[page.key].with_space;
        page.space_position = with_space.len() as u32;
        with_space.push(index);
    }

    /// Notes that a key's [`page_to_fill`](Key::page_to_fill) is now full.
    pub(super) fn page_filled(&mut self, key: KeyIndex) {
        self.keys[key].with_space.pop();
    }

    /// Has the fullest of a key's pages filled first. Returns those that have space with their fullness, lowest first.
    pub(super) fn sort_by_fullness(
        &mut self,
        key: KeyIndex,
        pages: &mut Pages,
        fullness: impl Fn(&Page) -> usize,
    ) -> Vec<(usize, PageIndex)> {
        let with_space = &mut self.keys[key].with_space;
        let mut sorted = Vec::from_iter(with_space.iter().map(|&index| (fullness(&pages[index]), index)));
        // The sort is stable, because the indices depend on hidden pages.
        sorted.sort_by_key(|&(fullness, _)| fullness);
        for (position, &(_, index)) in sorted.iter().enumerate() {
            (with_space[position], pages[index].space_position) = (index, position as u32);
        }
        sorted
    }

    /// Takes an empty page from its key. The page itself is freed at the start of the next flush.
    pub(super) fn remove_page(&mut self, index: PageIndex, pages: &mut Pages) {
        let Page { key, position, space_position, .. } = pages[index];
        let key = &mut self.keys[key];
        key.pages.swap_remove(position as usize);
        key.with_space.swap_remove(space_position as usize);
        if let Some(&moved) = key.pages.get(position as usize) {
            pages[moved].position = position;
        }
        if let Some(&moved) = key.with_space.get(space_position as usize) {
            pages[moved].space_position = space_position;
        }
    }

    /// A key, which the next flush will now look at.
    fn reviewed(&mut self, index: KeyIndex) -> &mut Key {
        let key = &mut self.keys[index];
        if !std::mem::replace(&mut key.in_review, true) {
            self.review.push(index);
        }
        key
    }

    pub(super) fn is_settled(&self) -> bool {
        self.review.is_empty() && self.intakes.is_empty()
    }

    pub(super) fn shrink(&mut self) {
        self.keys.shrink();
        self.open.shrink(0);
        self.by_group.shrink(0);
        let keys = self.keys.in_use();
        self.review.shrink(keys);
        self.named.shrink(keys);
        self.reranked.shrink(keys);
    }

    /// Drops a client that has left from a key that it could see.
    pub(super) fn drop_viewer(&mut self, index: KeyIndex, seat: Seat) {
        let key = self.reviewed(index);
        if let Ok(at) = key.viewers.binary_search(&seat) {
            key.viewers.remove(at);
        }
    }

    /// Brings every key's viewers up to date, and lists the differences in `changes`, sorted. `filled` has the keys
    /// that records have arrived in, and `loading` tells how many keys wait to be sent to a client.
    pub(super) fn update_viewers(
        &mut self,
        roster: &Roster,
        filled: impl Iterator<Item = KeyIndex>,
        loading: impl Fn(Seat) -> usize,
        changes: &mut Vec<VisibilityChange>,
    ) {
        for &change in roster.changes() {
            if let RosterChange::GroupRemoved(group) = change {
                let keys = self.by_group.remove(&group).unwrap_or_default();
                for index in keys {
                    self.reviewed(index).new_audience = true;
                }
            }
        }
        for &index in &self.review {
            let key = &mut self.keys[index];
            if std::mem::take(&mut key.new_audience) {
                key.audience.resolve(roster, &mut self.scratch);
                let (serial, order) = (key.serial, key.order);
                let change = |gained| move |&seat: &Seat| VisibilityChange { order, serial, gained, seat, key: index };
                let before = changes.len();
                changes.extend(missing(&key.viewers, &self.scratch).map(change(false)));
                for lost in &changes[before..] {
                    key.rank(lost.seat, false, roster);
                }
                changes.extend(missing(&self.scratch, &key.viewers).map(change(true)));
                key.viewers = SmallVec::from_slice(&self.scratch);
                for &seat in &self.scratch {
                    if let Some(client) = key.rank(seat, true, roster) {
                        self.reranked.push((index, Some(client)));
                    }
                }
            }
        }
        let mut named = std::mem::take(&mut self.named);
        for (index, client) in named.drain(..) {
            if let Some(seat) = roster.seat(client) {
                self.update_viewer(index, seat, roster, changes);
            }
        }
        self.named = named;
        let mut affected = Vec::new();
        for &change in roster.changes() {
            let (keys, seat) = match change {
                RosterChange::Joined(seat) => (Some(&self.open), seat),
                RosterChange::Member(group, seat) => (self.by_group.get(&group), seat),
                RosterChange::Left(_) | RosterChange::GroupRemoved(_) => continue,
            };
            affected.extend(keys.into_iter().flatten());
            self.start_intake(seat, &mut affected, roster);
            for index in affected.drain(..) {
                self.update_viewer(index, seat, roster, changes);
            }
        }
        if !self.intakes.is_empty() {
            self.take_in(roster, filled, loading, changes);
        }
        changes.sort_unstable();
    }

    /// Makes a client a viewer of a key just if it is in the audience.
    fn update_viewer(&mut self, index: KeyIndex, seat: Seat, roster: &Roster, changes: &mut Vec<VisibilityChange>) {
        let key = &mut self.keys[index];
        let gained = roster.is_taken(seat) && key.audience.includes(seat, roster);
        if let Some(client) = key.rank(seat, gained, roster) {
            self.reranked.push((index, Some(client)));
        }
        match (key.viewers.binary_search(&seat), gained) {
            (Err(at), true) => key.viewers.insert(at, seat),
            (Ok(at), false) => {
                key.viewers.remove(at);
            }
            _ => return,
        }
        changes.push(VisibilityChange { order: key.order, serial: key.serial, gained, seat, key: index });
    }

    /// If a client gains more of the `affected` keys than one flush takes in, moves those to its intake. Only keys with
    /// records that it may see are counted, so hidden ones make no difference.
    fn start_intake(&mut self, seat: Seat, affected: &mut Vec<KeyIndex>, roster: &Roster) {
        let Some(batch) = self.intakes.batch.filter(|&batch| affected.len() > batch && roster.is_taken(seat)) else {
            return;
        };
        // In this order the keys are read from front to back, and come out nearly sorted.
        affected.sort_unstable();
        let (client, mut gained) = (roster.client(seat), Vec::new());
        affected.retain(|&index| {
            let key @ &Key { order, serial, .. } = &self.keys[index];
            let is_gained =
                key.records > 0 && key.viewers.binary_search(&seat).is_err() && key.audience.includes(seat, roster);
            if is_gained {
                gained.push(AwaitedKey { priority: key.priority(client), order: Reverse(order), serial, index });
            }
            !is_gained
        });
        if gained.len() > batch {
            self.intakes.add(seat, gained);
        } else {
            affected.extend(gained.iter().map(|key| key.index));
        }
    }

    /// Takes in the keys whose turn has come, and those that cannot wait for it.
    #[cold]
    fn take_in(
        &mut self,
        roster: &Roster,
        filled: impl Iterator<Item = KeyIndex>,
        loading: impl Fn(Seat) -> usize,
        changes: &mut Vec<VisibilityChange>,
    ) {
        let pressing = Vec::from_iter(filled.map(|index| (index, None)).chain(self.reranked.iter().copied()));
        for (seat, due) in self.intakes.take_due(loading) {
            for awaited in due {
                if self.find(awaited).is_some() {
                    self.update_viewer(awaited.index, seat, roster, changes);
                }
            }
            for &(index, client) in &pressing {
                if client.is_none_or(|client| roster.seat(client) == Some(seat)) {
                    self.update_viewer(index, seat, roster, changes);
                }
            }
        }
    }

    fn find(&self, awaited: AwaitedKey) -> Option<&Key> {
        self.keys.get(awaited.index).filter(|key| key.serial == awaited.serial)
    }

    /// How many records are under the keys that a client is yet to take in. Some of those may have been hidden
    /// from it since they were listed, and must not count.
    pub(super) fn records_awaited(&self, seat: Seat, roster: &Roster) -> usize {
        let keys = self.intakes.of(seat).iter().filter_map(|&awaited| self.find(awaited));
        let to_come =
            keys.filter(|key| key.viewers.binary_search(&seat).is_err() && key.audience.includes(seat, roster));
        to_come.map(|key| key.records).sum()
    }

    /// Ends the review. Each key that is of no more use is dropped, and passed to `forget` with its last viewers.
    pub(super) fn sweep(&mut self, roster: &Roster, mut forget: impl FnMut(KeyIndex, KeySerial, &[Seat])) {
        while let Some(index) = self.review.pop() {
            let key = &mut self.keys[index];
            key.in_review = false;
            key.audience.prune(roster.len(), |client| roster.seat(client).is_some());
            key.priorities.prune(roster);
            let is_wanted = || match key.retention {
                Retention::WhileAddressed => !key.audience.is_dead(roster),
                Retention::Transient => false,
                Retention::Never => true,
            };
            if key.records == 0 && key.holds == 0 && !is_wanted() {
                let key = self.keys.remove(index);
                self.unlist(index, &key.audience);
                forget(index, key.serial, &key.viewers);
            }
        }
    }

    pub(super) fn is_seen_by(&self, index: KeyIndex, seat: Seat) -> bool {
        self.keys.get(index).is_some_and(|key| key.viewers.binary_search(&seat).is_ok())
    }

    /// `records` gives the key of every record.
    pub(super) fn check(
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

/// Those in the sorted list `all` that the sorted list `others` lacks.
fn missing<'a>(all: &'a [Seat], mut others: &'a [Seat]) -> impl Iterator<Item = &'a Seat> {
    all.iter().filter(move |&seat| {
        others = &others[others.iter().take_while(|&other| other < seat).count()..];
        others.first() != Some(seat)
    })
}

impl std::ops::Index<KeyIndex> for Keys {
    type Output = Key;

    fn index(&self, index: KeyIndex) -> &Key {
        &self.keys[index]
    }
}
