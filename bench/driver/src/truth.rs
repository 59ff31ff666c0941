//! What each client should hold, worked out from the script alone.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};

use crate::{Id, Key, Op, Record, Scenario, Seat};

pub(crate) struct Truth {
    /// By id. A removed record stays here, under no key.
    entries: Vec<Entry>,
    /// By key.
    members: Vec<HashSet<Id>>,
    /// By key.
    viewers: Vec<HashSet<Seat>>,
    /// By seat.
    views: Vec<Vec<Key>>,
    /// By seat: the records shown to it one by one.
    shown: Vec<HashSet<Id>>,
    /// Messages sent so far, counted once for each client.
    pub announced: u64,
}

struct Entry {
    record: Record,
    key: Key,
    shown_to: usize,
}

impl Truth {
    pub fn new(scenario: &Scenario) -> Self {
        let views: Vec<_> = scenario.seats().map(|seat| scenario.view(seat)).collect();
        let mut viewers = vec![HashSet::new(); scenario.keys() as usize];
        for (seat, view) in scenario.seats().zip(&views) {
            for key in view {
                viewers[key.index()].insert(seat);
            }
        }
        let (members, shown) = (vec![HashSet::new(); viewers.len()], vec![HashSet::new(); views.len()]);
        Self { entries: Vec::new(), members, viewers, views, shown, announced: 0 }
    }

    /// Returns how many clients the operation concerns.
    pub fn apply(&mut self, op: &Op) -> u64 {
        let id = match *op {
            Op::Add(id, ref record, key, _) => {
                self.entries.push(Entry { record: Record::clone(record), key, shown_to: 0 });
                self.members[key.index()].insert(id);
                id
            }
            Op::Remove(id) => {
                self.members[self.entries[id.index()].key.index()].remove(&id);
                id
            }
            Op::Move(id, _) | Op::Hp(id, _) | Op::Stat(id, ..) | Op::Pose(id, ..) => {
                write(&mut self.entries[id.index()].record, op);
                id
            }
            Op::Rekey(id, key) => {
                let old = std::mem::replace(&mut self.entries[id.index()].key, key);
                self.members[old.index()].remove(&id);
                self.members[key.index()].insert(id);
                // The move that caused this has counted those who saw the old key.
                return self.viewers[key.index()].difference(&self.viewers[old.index()]).count() as u64;
            }
            Op::Sight(id, seat, true) => {
                self.entries[id.index()].shown_to += usize::from(self.shown[seat.index()].insert(id));
                return 1;
            }
            Op::Sight(id, seat, false) => {
                self.entries[id.index()].shown_to -= usize::from(self.shown[seat.index()].remove(&id));
                // Likewise, the record's move in this tick has counted the client that loses it.
                return 0;
            }
            Op::Announce(_) => {
                self.announced += self.views.len() as u64;
                return self.views.len() as u64;
            }
        };
        let entry = &self.entries[id.index()];
        (self.viewers[entry.key.index()].len() + entry.shown_to) as u64
    }

    fn visible(&self, seat: Seat) -> impl Iterator<Item = &HashSet<Id>> {
        self.views[seat.index()].iter().map(|key| &self.members[key.index()]).chain([&self.shown[seat.index()]])
    }

    /// How many records the client should hold.
    pub fn count(&self, seat: Seat) -> usize {
        self.visible(seat).map(HashSet::len).sum()
    }

    /// Fails, naming the first difference, unless `copy` is just what the client should hold.
    pub fn check(&self, seat: Seat, copy: &[Record]) -> Result<()> {
        let mut wanted = HashMap::<&str, Vec<&Record>>::with_capacity(copy.len());
        for id in self.visible(seat).flatten() {
            let record = &self.entries[id.index()].record;
            wanted.entry(record.name()).or_default().push(record);
        }
        for held in copy {
            let namesakes = wanted.entry(held.name()).or_default();
            match namesakes.iter().position(|record| record.matches(held)) {
                Some(found) => namesakes.swap_remove(found),
                None if namesakes.is_empty() => bail!("client {} should not hold {held:?}", seat.0),
                None => bail!("client {} holds {held:?} instead of {namesakes:?}", seat.0),
            };
        }
        match wanted.values().flatten().next() {
            Some(missing) => bail!("client {} lacks {missing:?}", seat.0),
            None => Ok(()),
        }
    }
}

fn write(record: &mut Record, op: &Op) {
    match (record, op) {
        (Record::Fighter(fighter) | Record::Wide(fighter, _), &Op::Move(_, pos)) => fighter.pos = pos,
        (Record::Fighter(fighter) | Record::Wide(fighter, _), &Op::Hp(_, hp)) => fighter.hp = hp,
        (Record::Wide(_, stats), &Op::Stat(_, index, value)) => stats[usize::from(index)] = value,
        (Record::Body(body), &Op::Pose(_, pos, rot)) => (body.pos, body.rot) = (pos, rot),
        (record, op) => unreachable!("the script applied {op:?} to {record:?}"),
    }
}
