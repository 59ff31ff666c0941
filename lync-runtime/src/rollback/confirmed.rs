//! One set's records as the server had them at a client's last confirmed tick.
//!
//! A view applies each value as it arrives, so it is mostly between two ticks. Here the same values wait until their tick
//! is known to be whole.

use super::table::Body;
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
    pub records: BTreeMap<i64, Body<T>>,
    /// What has arrived of later ticks, in the order of its arrival, and with an add the record's life.
    waiting: Vec<(Sample<T>, Life)>,
    /// The records that have jumped, or have taken the id of another, since the last replay.
    pub jumped: HashSet<i64>,
}

impl<T: Record> Default for Confirmed<T> {
    fn default() -> Self {
        Self { records: BTreeMap::new(), waiting: Vec::new(), jumped: HashSet::default() }
    }
}

fn life_in<T: Record>(replica: &Replica<T>, id: i64) -> Life {
    replica.reference(id).ok().and_then(|reference| reference.target()).map_or(Life::SPAWNING, |target| target.life)
}

impl<T: Record> Confirmed<T> {
    /// Starts from the latest values, whatever their ticks.
    pub fn of(replica: &Replica<T>) -> Self {
        let records = replica.iter().map(|(id, record)| (id, Body::new(id, record.clone(), life_in(replica, id))));
        Self { records: records.collect(), ..Self::default() }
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
        for (Sample { id, kind, .. }, life) in self.waiting.extract_if(.., |(sample, _)| sample.tick <= tick) {
            match kind {
                SampleKind::Added(record) => {
                    self.records.insert(id, Body::new(id, record, life));
                    life_changed(id, LifeChange::Added);
                }
                SampleKind::Changed { patch, jump, .. } => {
                    let Some(body) = self.records.get_mut(&id) else { continue };
                    let parent = body.record.ridden();
                    patch.apply(&mut body.record);
                    // A change of parent is no teleport. If it was predicted, its error fades like any other.
                    if jump && body.record.ridden() == parent {
                        self.jumped.insert(id);
                    }
                }
                SampleKind::Removed(cause) => {
                    self.records.remove(&id);
                    self.jumped.insert(id);
                    life_changed(id, LifeChange::Removed(cause));
                }
            }
        }
    }
}
