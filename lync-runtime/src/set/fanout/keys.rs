//! A set's keys: their audiences, and working out who has gained or lost sight of each.

use super::page::Page;
use crate::ids::{KeyIndex, PageIndex, Seat};
use crate::server::{Roster, RosterChange};
use crate::slab::Slab;
use crate::{GroupId, Priority, To};
use foldhash::{HashMap, HashSet};
use lync_codec::ClientId;
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// A priority, and those for single clients.
#[derive(Default)]
pub(in crate::set) struct Priorities {
    general: Priority,
    clients: BTreeMap<ClientId, Priority>,
}

impl Priorities {
    pub fn set(&mut self, client: Option<ClientId>, priority: Priority) {
        match client {
            Some(client) => _ = self.clients.insert(client, priority),
            None => self.general = priority,
        }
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

#[derive(Default)]
pub(in crate::set) struct Key {
    /// Its place in the order in which keys were made. Keys are handled in this order, which hidden ones cannot affect.
    pub(super) serial: u64,
    audience: To,
    /// Who was in the audience at the last flush; sorted.
    pub(super) viewers: SmallVec<[Seat; 4]>,
    pub(super) pages: SmallVec<[PageIndex; 4]>,
    /// Those of its pages that have a free slot.
    pub(super) roomy: SmallVec<[PageIndex; 4]>,
    pub(super) priorities: Priorities,
    records: usize,
    /// Whether it is in [`Keys::review`], and whether its viewers must then be worked out afresh.
    in_review: bool,
    new_audience: bool,
}

impl Key {
    pub(super) fn audience(&self) -> &To {
        &self.audience
    }

    pub(super) fn add_page(&mut self, index: PageIndex, page: &mut Page) {
        page.position = self.pages.len() as u32;
        self.pages.push(index);
        self.add_roomy(index, page);
    }

    pub(super) fn add_roomy(&mut self, index: PageIndex, page: &mut Page) {
        page.roomy_position = self.roomy.len() as u32;
        self.roomy.push(index);
    }

    /// Takes an empty page out of both lists.
    pub(super) fn remove_page(&mut self, index: PageIndex, pages: &mut Slab<PageIndex, Page>) {
        let Page { position, roomy_position, .. } = pages[index];
        self.pages.swap_remove(position as usize);
        self.roomy.swap_remove(roomy_position as usize);
        if let Some(&moved) = self.pages.get(position as usize) {
            pages[moved].position = position;
        }
        if let Some(&moved) = self.roomy.get(roomy_position as usize) {
            pages[moved].roomy_position = roomy_position;
        }
    }
}

/// A client that has gained or lost sight of a key. The order of the fields is the order in which they are applied.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SightChange {
    serial: u64,
    pub gained: bool,
    pub seat: Seat,
    pub key: KeyIndex,
}

#[derive(Default)]
pub(in crate::set) struct Keys {
    keys: Slab<KeyIndex, Key>,
    made: u64,
    /// The keys whose audience takes in a client merely for joining.
    open: HashSet<KeyIndex>,
    by_group: HashMap<GroupId, HashSet<KeyIndex>>,
    /// The keys that may have other viewers now, or may be of no more use.
    review: Vec<KeyIndex>,
    /// Single clients who have been named in a key's audience.
    named: Vec<(KeyIndex, ClientId)>,
    scratch: Vec<Seat>,
}

impl Keys {
    pub(super) fn create(&mut self) -> KeyIndex {
        self.made += 1;
        self.keys.insert(Key { serial: self.made, ..Key::default() })
    }

    pub fn set_audience(&mut self, index: KeyIndex, audience: To) {
        let key = self.reviewed(index);
        if key.audience != audience {
            key.new_audience = true;
            let old = std::mem::replace(&mut key.audience, audience);
            self.unlist(index, &old);
            let audience = &self.keys[index].audience;
            self.open.extend(audience.is_open().then_some(index));
            audience.groups().iter().for_each(|&group| _ = self.by_group.entry(group).or_default().insert(index));
        }
    }

    fn unlist(&mut self, index: KeyIndex, audience: &To) {
        if audience.is_open() {
            self.open.remove(&index);
        }
        for group in audience.groups() {
            if self.by_group.get_mut(group).is_some_and(|keys| keys.remove(&index) && keys.is_empty()) {
                self.by_group.remove(group);
            }
        }
    }

    pub fn name(&mut self, index: KeyIndex, client: ClientId, included: bool) {
        self.reviewed(index).audience.amend(client, included);
        self.named.push((index, client));
    }

    pub fn priorities(&mut self, index: KeyIndex) -> &mut Priorities {
        &mut self.reviewed(index).priorities
    }

    pub(super) fn count_in(&mut self, index: KeyIndex) {
        self.keys[index].records += 1;
    }

    pub(super) fn count_out(&mut self, index: KeyIndex) {
        self.keys[index].records -= 1;
        if self.keys[index].records == 0 {
            self.reviewed(index);
        }
    }

    fn reviewed(&mut self, index: KeyIndex) -> &mut Key {
        let key = &mut self.keys[index];
        if !std::mem::replace(&mut key.in_review, true) {
            self.review.push(index);
        }
        key
    }

    pub(super) fn is_settled(&self) -> bool {
        self.review.is_empty()
    }

    /// Drops a client that has left from a key that it could see.
    pub(super) fn drop_viewer(&mut self, index: KeyIndex, seat: Seat) {
        let key = self.reviewed(index);
        if let Ok(at) = key.viewers.binary_search(&seat) {
            key.viewers.remove(at);
        }
    }

    /// Brings every key's viewers up to date, and lists the differences in `sights`, sorted.
    pub(super) fn follow(&mut self, roster: &Roster, sights: &mut Vec<SightChange>) {
        for &change in roster.changes() {
            if let RosterChange::GroupRemoved(group) = change {
                let keys = self.by_group.remove(&group).unwrap_or_default();
                keys.into_iter().for_each(|index| self.reviewed(index).new_audience = true);
            }
        }
        for &index in &self.review {
            let key = &mut self.keys[index];
            if std::mem::take(&mut key.new_audience) {
                key.audience.resolve(roster, &mut self.scratch);
                let serial = key.serial;
                let sight = |gained| move |&seat: &Seat| SightChange { serial, gained, seat, key: index };
                sights.extend(missing(&key.viewers, &self.scratch).map(sight(false)));
                sights.extend(missing(&self.scratch, &key.viewers).map(sight(true)));
                key.viewers = SmallVec::from_slice(&self.scratch);
            }
        }
        let mut check = |index: KeyIndex, seat: Seat| {
            let key = &mut self.keys[index];
            let gained = roster.is_taken(seat) && key.audience.includes(seat, roster);
            match (key.viewers.binary_search(&seat), gained) {
                (Err(at), true) => key.viewers.insert(at, seat),
                (Ok(at), false) => _ = key.viewers.remove(at),
                _ => return,
            }
            sights.push(SightChange { serial: key.serial, gained, seat, key: index });
        };
        for (index, client) in self.named.drain(..) {
            roster.seat(client).inspect(|&seat| check(index, seat));
        }
        for &change in roster.changes() {
            match change {
                RosterChange::Joined(seat) => self.open.iter().for_each(|&index| check(index, seat)),
                RosterChange::Member(group, seat) => {
                    self.by_group.get(&group).into_iter().flatten().for_each(|&index| check(index, seat));
                }
                RosterChange::Left(_) | RosterChange::GroupRemoved(_) => {}
            }
        }
        sights.sort_unstable();
    }

    /// Ends the review: forgets the keys that are of no more use, and tells `forget` of each.
    pub(super) fn sweep(&mut self, roster: &Roster, mut forget: impl FnMut(KeyIndex)) {
        while let Some(index) = self.review.pop() {
            let key = &mut self.keys[index];
            key.in_review = false;
            key.audience.prune(roster);
            key.priorities.prune(roster);
            if key.records == 0 && key.audience.is_dead(roster) {
                let key = self.keys.remove(index);
                self.unlist(index, &key.audience);
                forget(index);
            }
        }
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

impl std::ops::IndexMut<KeyIndex> for Keys {
    fn index_mut(&mut self, index: KeyIndex) -> &mut Key {
        &mut self.keys[index]
    }
}
