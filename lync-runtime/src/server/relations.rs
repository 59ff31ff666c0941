//! What the records of a server's sets have to do with each other: references, and the audiences and owners that are
//! taken from another record.

use crate::To;
use crate::ids::KeyIndex;
use crate::pipe::Subject;
use crate::set::{AnySet, Owner};
use foldhash::{HashMap, HashSet};
use lync_codec::__private::{SetNumber, Target};
use std::collections::BTreeSet;

/// The most records in a row that one can follow. Past it, as in a circle, a record has no viewers and no owner.
pub const MAX_FOLLOW_DEPTH: usize = 64;

/// How many records in a row one follows. It is one over the limit for any that is past it.
type Depth = usize;

pub(super) type Sets<'a, 'b> = &'a mut [&'b mut dyn AnySet];

/// One reference field of one record. Their order depends on nothing that is hidden, so it may reach the wire.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Referrer {
    pub set: SetNumber,
    pub id: i64,
    pub field: usize,
}

type SetKey = (SetNumber, KeyIndex);

/// What depends on one record.
#[derive(Default)]
struct Dependents {
    referrers: BTreeSet<Referrer>,
    /// The keys whose audience is its viewers, and some whose audience was.
    audiences: HashSet<SetKey>,
}

#[derive(Default)]
pub(super) struct Relations {
    /// What each reference named at the last update.
    targets: HashMap<Referrer, Target>,
    dependents: HashMap<Target, Dependents>,
    /// The keys whose audience is the viewers of another key, and some whose audience was.
    key_audiences: HashSet<SetKey>,
    /// How many records stand between each heir and the one that gives it its owner.
    heir_depths: HashMap<Referrer, Depth>,
    /// The references that name another record than at the last flush.
    pub rewritten: Vec<Referrer>,
    /// The references whose record has another key than at the last flush, or is gone.
    pub displaced: Vec<Referrer>,
    has_warned: bool,
}

impl Relations {
    pub fn referrers(&self, target: Target) -> impl Iterator<Item = Referrer> {
        self.dependents.get(&target).into_iter().flat_map(|dependents| dependents.referrers.iter().copied())
    }

    pub fn has_references(&self) -> bool {
        !self.targets.is_empty()
    }

    /// Takes in what has changed in the sets, and passes it on one step. Returns whether that may have changed more.
    pub fn update(&mut self, sets: Sets) -> bool {
        let (mut heirs, mut audiences) = (BTreeSet::new(), Vec::new());
        for index in 0..sets.len() {
            let set = SetNumber(index as u16);
            for id in sets[index].take_repointed() {
                self.repoint(set, id, sets, &mut heirs);
            }
            for key in std::mem::take(&mut sets[index].interest_mut().newly_derived) {
                self.register_audience((set, key), sets);
                audiences.push((set, key));
            }
        }
        for index in 0..sets.len() {
            let touched = sets[index].take_touched();
            if touched.any_key {
                self.key_audiences.retain(|&(set, key)| sets[set.index()].interest().derived_audience(key).is_some());
                audiences.extend(&self.key_audiences);
            }
            for dependents in touched.all().filter_map(|target| self.dependents.get(&target)) {
                audiences.extend(&dependents.audiences);
                heirs.extend(dependents.referrers.iter().filter(|referrer| follows_owner(referrer, sets)));
            }
            for target in touched.moved {
                let Some(dependents) = self.dependents.get(&target) else { continue };
                self.displaced.extend(&dependents.referrers);
                if sets[index].store().locate(target).is_none() {
                    self.dependents.remove(&target);
                }
            }
        }
        for &key in &audiences {
            self.derive_audience(key, sets);
        }
        for &heir in &heirs {
            self.derive_owner(heir, sets);
        }
        !audiences.is_empty() || !heirs.is_empty()
    }

    /// Notes what a record's references name now. They name nothing if it has been removed.
    fn repoint(&mut self, set: SetNumber, id: i64, sets: Sets, heirs: &mut BTreeSet<Referrer>) {
        let row = sets[set.index()].store().find_row(id);
        for field in sets[set.index()].interest().fanout.layout().references.iter() {
            let referrer = Referrer { set, id, field };
            let target = row.and_then(|row| sets[set.index()].store().target(row, field));
            let before = match target {
                Some(target) => self.targets.insert(referrer, target),
                None => self.targets.remove(&referrer),
            };
            if let Some(dependents) = before.and_then(|before| self.dependents.get_mut(&before)) {
                dependents.referrers.remove(&referrer);
            }
            if let Some(dependents) = target.and_then(|target| self.depend_on(target, sets)) {
                dependents.referrers.insert(referrer);
            }
            if target != before {
                self.rewritten.push(referrer);
            }
            if follows_owner(&referrer, sets) {
                heirs.insert(referrer);
            }
        }
    }

    /// The dependents of a record, which is watched from now on; `None` if it is gone.
    fn depend_on(&mut self, target: Target, sets: Sets) -> Option<&mut Dependents> {
        let set = sets.get_mut(target.set.index())?;
        let row = set.store().locate(target)?;
        set.interest_mut().watch(row, target);
        Some(self.dependents.entry(target).or_default())
    }

    fn register_audience(&mut self, (set, key): SetKey, sets: Sets) {
        match sets[set.index()].interest().derived_audience(key).map(|derived| &derived.subject) {
            Some(&Subject::Record(target)) => {
                if let Some(dependents) = self.depend_on(target, sets) {
                    dependents.audiences.insert((set, key));
                }
            }
            Some(&Subject::Key(other, _)) => {
                if let Some(other) = sets.get_mut(other.index()) {
                    other.interest_mut().watchlist.watches_keys = true;
                    self.key_audiences.insert((set, key));
                }
            }
            None => {}
        }
    }

    fn derive_audience(&mut self, (set, key): SetKey, sets: Sets) {
        let Some(derived) = sets[set.index()].interest().derived_audience(key) else { return };
        let is_final = matches!(derived.subject, Subject::Record(..)) && key_of(&derived.subject, sets).is_none();
        let (audience, depth) = audience_behind((set, key), sets);
        self.check_depth(depth);
        let interest = sets[set.index()].interest_mut();
        interest.assign(key, audience);
        interest.set_depth(key, depth);
        if is_final {
            interest.stop_deriving(key);
        }
    }

    fn derive_owner(&mut self, heir: Referrer, sets: Sets) {
        let Some(&leader) = self.targets.get(&heir) else {
            self.heir_depths.remove(&heir);
            return;
        };
        let (owner, depth) = owner_behind(leader, sets);
        self.check_depth(depth);
        let set = &mut sets[heir.set.index()];
        set.inherit(heir.id, owner);
        // Its own heirs may have crossed the limit on depth, even if its owner is the same.
        if self.heir_depths.insert(heir, depth) != Some(depth)
            && let Some(row) = set.store().find_row(heir.id)
        {
            set.interest_mut().touch(row);
        }
    }

    fn check_depth(&mut self, depth: Depth) {
        if depth > MAX_FOLLOW_DEPTH && !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!(
                "records follow each other in a circle, or over {MAX_FOLLOW_DEPTH} deep, so nobody has them"
            );
        }
    }
}

/// The owner of the last record in the line that starts with `leader`, in which each follows the owner of the next.
fn owner_behind(mut leader: Target, sets: Sets) -> (Owner, Depth) {
    for depth in 1..=MAX_FOLLOW_DEPTH {
        let Some(set) = sets.get(leader.set.index()) else { return (Owner::Server, depth) };
        let Some(row) = set.store().locate(leader) else { return (Owner::Server, depth) };
        match set.interest().fanout.layout().follows_owner.and_then(|field| set.store().target(row, field)) {
            Some(next) => leader = next,
            None => return (set.owners().get(leader.id), depth),
        }
    }
    (Owner::Server, MAX_FOLLOW_DEPTH + 1)
}

fn follows_owner(referrer: &Referrer, sets: &[&mut dyn AnySet]) -> bool {
    sets[referrer.set.index()].interest().fanout.layout().follows_owner == Some(referrer.field)
}

/// The key that has a subject's viewers, unless the subject is a record that is gone or a key that is not in use.
fn key_of(subject: &Subject, sets: &[&mut dyn AnySet]) -> Option<SetKey> {
    let set = sets.get(subject.set().index())?;
    let key = match subject {
        Subject::Key(_, name) => set.store().find_key(&**name)?,
        Subject::Record(target) => set.interest().fanout.key(set.store().locate(*target)?),
    };
    Some((subject.set(), key))
}

/// The key of a record that is there, or has been removed since the last flush.
fn last_key_of(target: Target, sets: &[&mut dyn AnySet]) -> Option<SetKey> {
    let set = sets.get(target.set.index())?;
    Some((target.set, set.interest().fanout.last_key(set.store().last_row(target)?)?))
}

/// Works a derived audience out from the first one behind it that is not derived, so the order in which keys are
/// brought up to date does not matter, and a circle cannot keep its old viewers.
fn audience_behind((mut set, mut key): SetKey, sets: &[&mut dyn AnySet]) -> (To, Depth) {
    let mut exceptions = Vec::new();
    let mut audience = loop {
        let interest = sets[set.index()].interest();
        let Some(derived) = interest.derived_audience(key) else { break interest.fanout.audience(Some(key)).clone() };
        if exceptions.len() == MAX_FOLLOW_DEPTH {
            return (To::Nobody, MAX_FOLLOW_DEPTH + 1);
        }
        exceptions.push(&derived.exceptions);
        let next = match derived.subject {
            Subject::Record(leader) if interest.holds_removed_followers(key) => last_key_of(leader, sets),
            _ => key_of(&derived.subject, sets),
        };
        match (next, &derived.subject) {
            (Some(next), _) => (set, key) = next,
            (None, Subject::Key(other, _)) if other.index() < sets.len() => {
                break sets[other.index()].interest().fanout.audience(None).clone();
            }
            (None, _) => break To::Nobody,
        }
    };
    for exceptions in exceptions.iter().rev() {
        audience.amend_as(exceptions);
    }
    (audience, exceptions.len())
}
