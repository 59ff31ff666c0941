//! One set's records as the server had them at a client's last confirmed tick.
//!
//! A view applies each value as it arrives, so it is mostly between two ticks. Here the same values wait until their tick
//! is known to be whole.

use super::body::{Body, BodyList};
use crate::shrink::Shrink;
use crate::{Cause, Replica, Sample, SampleKind, Tick};
use foldhash::HashSet;
use lync_codec::__private::Life;
use lync_codec::{Patch, Record};
use std::collections::BTreeMap;

/// A record's coming or going, as it is confirmed.
pub(super) enum LifeChange {
    Added,
    Removed(Cause),
}

pub(super) struct Confirmed<T: Record> {
    pub records: BodyList<T>,
    /// What has arrived of later ticks, in the order of its arrival, and with an add the record's life.
    waiting: Vec<(Sample<T>, Life)>,
    /// The records that have jumped, or have taken the id of another, since the last replay.
    pub jumped: HashSet<i64>,
}

impl<T: Record> Default for Confirmed<T> {
    fn default() -> Self {
        Self { records: BodyList::default(), waiting: Vec::new(), jumped: HashSet::default() }
    }
}

fn life_in<T: Record>(replica: &Replica<T>, id: i64) -> Life {
    replica.reference(id).ok().and_then(|reference| reference.target()).map_or(Life::SPAWNING, |target| target.life)
}

impl<T: Record> Confirmed<T> {
    /// Starts from the latest values, whatever their ticks.
    pub fn of(replica: &Replica<T>) -> Self {
        let mut confirmed = Self::default();
        confirmed.records.merge(replica.iter().map(|(id, record)| Body::new(id, record.clone(), life_in(replica, id))));
        confirmed
    }

    /// Copies this frame's samples, before the interpolator takes them.
    pub fn take_in(&mut self, replica: &Replica<T>) {
        self.waiting.extend(replica.untaken_samples().iter().map(|sample| {
            let is_add = matches!(sample.kind, SampleKind::Added(_));
            (sample.clone(), if is_add { life_in(replica, sample.id) } else { Life::SPAWNING })
        }));
    }

    /// The records of which something has arrived that is not applied yet, and is no later than `tick`.
    pub fn heard_of(&self, tick: Tick) -> HashSet<i64> {
        self.waiting.iter().filter(|(sample, _)| sample.tick <= tick).map(|(sample, _)| sample.id).collect()
    }

    /// Moves on to `tick`.
    pub fn advance(&mut self, tick: Tick, mut life_changed: impl FnMut(i64, LifeChange)) {
        // The list changes its shape once, at the end, however many records come and go.
        let (mut added, mut has_removals, mut next) = (BTreeMap::new(), false, 0);
        let later = Vec::from_iter(self.waiting.extract_if(.., |(sample, _)| sample.tick > tick));
        for (Sample { id, kind, .. }, life) in self.waiting.drain(..) {
            let index = self.records.place_near(id, next);
            next = index.map_or(next, |index| index + 1);
            let body = index.map(|index| &mut self.records[index]);
            match kind {
                SampleKind::Added(record) => {
                    match body {
                        Some(body) => *body = Body::new(id, record, life),
                        None => drop(added.insert(id, Body::new(id, record, life))),
                    }
                    life_changed(id, LifeChange::Added);
                }
                SampleKind::Changed { patch, jump, .. } => {
                    let Some(body) = body.or_else(|| added.get_mut(&id)) else { continue };
                    let parent = body.record.ridden();
                    patch.apply(&mut body.record);
                    // A change of parent is no teleport. If it was predicted, its error fades like any other.
                    if jump && body.record.ridden() == parent {
                        self.jumped.insert(id);
                    }
                }
                SampleKind::Removed(cause) => {
                    match body {
                        Some(body) => (body.is_removed, has_removals) = (true, true),
                        None => drop(added.remove(&id)),
                    }
                    self.jumped.insert(id);
                    life_changed(id, LifeChange::Removed(cause));
                }
            }
        }
        self.waiting.extend(later);
        if has_removals {
            self.records.retain(|body| !body.is_removed);
            self.records.shrink(0);
        }
        self.records.merge(added.into_values());
        self.waiting.shrink(4 * self.records.len());
    }
}
