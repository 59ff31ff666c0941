//! Working out who has gained or lost sight of each key.

use super::{Key, KeySerial, Keys, Retention};
use crate::ids::{KeyIndex, Seat};
use crate::server::{Roster, RosterChange};
use lync_codec::ClientId;
use smallvec::SmallVec;

/// A client that has gained or lost sight of a key. The order of the fields is the order in which they are applied.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct VisibilityChange {
    pub order: u64,
    pub gained: bool,
    pub seat: Seat,
    pub serial: KeySerial,
    pub key: KeyIndex,
}

impl Keys {
    /// Brings every key's viewers up to date, and lists the differences in `changes`, sorted. `filled` has the keys
    /// that records have arrived in, and `loading` tells how many keys wait to be sent to a client.
    pub(in crate::set::fanout) fn update_viewers(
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
    pub(super) fn update_viewer(
        &mut self,
        index: KeyIndex,
        seat: Seat,
        roster: &Roster,
        changes: &mut Vec<VisibilityChange>,
    ) {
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
}

impl Key {
    /// Follows a client's entering or leaving the audience, or moving among its cells, with its priority. Returns the
    /// client if it has another now.
    fn rank(&mut self, seat: Seat, is_viewer: bool, roster: &Roster) -> Option<ClientId> {
        if self.retention != Retention::Transient || !roster.is_taken(seat) {
            return None;
        }
        let client = roster.client(seat);
        if !is_viewer {
            self.priorities.reset(client);
        } else if self.is_ranked_by_cell {
            let priority = self.audience.priority(client, &roster.groups().lock());
            return self.priorities.set(Some(client), priority.unwrap_or_default()).then_some(client);
        }
        None
    }
}

/// Those in the sorted list `all` that the sorted list `others` lacks.
fn missing<'a>(all: &'a [Seat], mut others: &'a [Seat]) -> impl Iterator<Item = &'a Seat> {
    all.iter().filter(move |&seat| {
        others = &others[others.iter().take_while(|&other| other < seat).count()..];
        others.first() != Some(seat)
    })
}
