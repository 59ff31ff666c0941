//! Binding the references that arrive to the records that they name, and holding a record back until those can be
//! shown.
//!
//! On the wire a reference is a set and an id. At the end of its state frame, the record that has that id is the one
//! that the server means, since removals go ahead of all else. If there is none, that record is on its way: it will be
//! the next to take the id, or the server will say that it is not coming.

use crate::ClientParts;
use crate::set::{Mirror, RecordSink};
use foldhash::HashMap;
use lync_codec::__private::{Life, SetNumber, Target};

type Sets<'a, 'b> = &'a mut [(&'b mut Mirror, &'b mut dyn RecordSink)];

/// A record of any set.
type Name = (SetNumber, i64);

#[derive(Default)]
pub(super) struct ReferenceResolver {
    /// For each record that is on its way, those to look at again when it arrives or is given up.
    waiting: HashMap<Name, Vec<Name>>,
    /// For each record that is held back, one record that is on its way and that it needs, directly or through others.
    blocked: HashMap<Name, Name>,
}

impl ReferenceResolver {
    /// Shows all that has arrived and refers to nothing that is still on its way. It runs after each state frame, and
    /// at the end of a `receive`.
    #[inline]
    pub fn show_arrivals(&mut self, parts: &mut ClientParts) {
        if !parts.has_staging {
            return;
        }
        for (_, sink) in &mut parts.sets {
            sink.pass_on();
        }
        self.resolve(&mut parts.sets);
        for (_, sink) in &mut parts.sets {
            sink.release();
        }
    }

    fn resolve(&mut self, sets: Sets) {
        let mut candidates = Vec::new();
        for index in 0..sets.len() {
            let Some(arrivals) = sets[index].1.arrivals().as_mut().map(std::mem::take) else { return };
            let set = SetNumber(index as u16);
            candidates.extend(arrivals.referring.into_iter().map(|id| (set, id)));
            for id in arrivals.revoked {
                for waiter in self.waiting.remove(&(set, id)).unwrap_or_default() {
                    give_up(waiter, (set, id), sets);
                    candidates.push(waiter);
                }
            }
            for id in arrivals.added {
                candidates.extend(self.waiting.remove(&(set, id)).unwrap_or_default());
            }
        }
        candidates.sort_unstable();
        candidates.dedup();
        self.judge(&candidates, sets);
    }

    /// Takes every candidate to be free, then blocks those that need something that is missing, then those that need
    /// one of these. Records that only need each other are thus shown together.
    fn judge(&mut self, candidates: &[Name], sets: Sets) {
        for candidate in candidates {
            self.blocked.remove(candidate);
        }
        let (mut to_block, mut dependents) = (Vec::new(), HashMap::<Name, Vec<Name>>::default());
        for &candidate @ (set, id) in candidates {
            for field in sets[set.index()].0.references().iter() {
                let Some(target) = bind(candidate, field, sets) else { continue };
                let name = (target.set, target.id);
                if target.life == Life::AWAITED {
                    self.waiting.entry(name).or_default().push(candidate);
                    to_block.push((candidate, name));
                } else if is_unshown(target, sets) {
                    match self.blocked.get(&name) {
                        Some(&missing) => to_block.push((candidate, missing)),
                        None => dependents.entry(name).or_default().push(candidate),
                    }
                }
            }
            sets[set.index()].1.set_blocked(id, false);
        }
        while let Some((record @ (set, id), missing)) = to_block.pop() {
            if self.blocked.insert(record, missing).is_none() {
                sets[set.index()].1.set_blocked(id, true);
                to_block.extend(dependents.remove(&record).into_iter().flatten().map(|other| (other, missing)));
            }
            self.waiting.entry(missing).or_default().push(record);
        }
    }
}

/// What a reference names, after binding it if its record has arrived.
fn bind((set, id): Name, field: usize, sets: Sets) -> Option<Target> {
    let target = sets[set.index()].1.target(id, field)?;
    if target.life != Life::UNBOUND && target.life != Life::AWAITED {
        return Some(target);
    }
    // Only a broken server names a set that does not exist.
    let bound = sets.get(target.set.index()).map(|(mirror, sink)| {
        let life = sink.life(target.id).filter(|_| !mirror.is_stale(target.id));
        Target { life: life.unwrap_or(Life::AWAITED), ..target }
    });
    if bound != Some(target) {
        sets[set.index()].1.set_target(id, field, bound);
    }
    bound
}

/// Makes absent the references of a record that were waiting for `missing`. One that came in this very frame is still
/// unbound, and means a later record with the same id.
fn give_up((set, id): Name, missing: Name, sets: Sets) {
    let (mirror, sink) = &mut sets[set.index()];
    for field in mirror.references().iter() {
        if sink.target(id, field) == Some(Target { set: missing.0, id: missing.1, life: Life::AWAITED }) {
            sink.set_target(id, field, None);
        }
    }
}

/// Whether a bound reference names a record that has arrived and is not shown.
fn is_unshown(target: Target, sets: Sets) -> bool {
    let is_unshown = |sink: &dyn RecordSink| sink.life(target.id) == Some(target.life) && !sink.is_shown(target.id);
    sets.get(target.set.index()).is_some_and(|(_, sink)| is_unshown(&**sink))
}
