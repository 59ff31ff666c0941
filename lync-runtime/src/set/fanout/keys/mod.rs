//! A set's keys, each with its audience and its pages.

mod check;
pub(super) mod intake;
mod visibility;

pub(crate) use visibility::VisibilityChange;

use super::page::{Page, Pages};
use super::priorities::Priorities;
use crate::ids::{KeyIndex, PageIndex, Seat};
use crate::server::Roster;
use crate::set::layout::Layout;
use crate::shrink::Shrink;
use crate::slab::Slab;
use crate::{GroupId, Priority, To};
use foldhash::{HashMap, HashSet};
use intake::Intakes;
use lync_codec::ClientId;
use smallvec::SmallVec;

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
        !self.priorities.is_default()
    }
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
}

impl std::ops::Index<KeyIndex> for Keys {
    type Output = Key;

    fn index(&self, index: KeyIndex) -> &Key {
        &self.keys[index]
    }
}
