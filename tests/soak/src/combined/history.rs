//! All that each record held at each flush, and what each client could see of it.

use super::truth::{Life, Truth};
use foldhash::HashMap;
use lync::{ClientId, Tick};
use std::collections::BTreeMap;
use std::ops::Range;

pub const ALWAYS: Range<Tick> = Tick::ZERO..Tick::NEVER;

/// A value at every tick. It is the default until it is first set.
#[derive(Debug)]
pub struct Timeline<V>(Vec<(Tick, V)>);

impl<V: Default> Default for Timeline<V> {
    fn default() -> Self {
        Self(vec![(Tick::ZERO, V::default())])
    }
}

impl<V: Copy + PartialEq> Timeline<V> {
    fn set(&mut self, tick: Tick, value: V) {
        if self.last().1 != value {
            self.0.push((tick, value));
        }
    }

    /// The present value, and since when it has held.
    pub fn last(&self) -> (Tick, V) {
        *self.0.last().expect("there is always the default")
    }

    pub fn at(&self, tick: Tick) -> V {
        self.0[self.0.partition_point(|(from, _)| *from <= tick) - 1].1
    }

    /// Each value that held within `ticks`, with the part of them for which it did, latest first.
    pub fn during(&self, ticks: Range<Tick>) -> impl Iterator<Item = (Range<Tick>, V)> {
        let count = self.0.partition_point(|(from, _)| *from < ticks.end);
        let periods = (0..count).rev().map(move |index| {
            let ((from, value), next) = (self.0[index], self.0.get(index + 1));
            (from.max(ticks.start)..next.map_or(ticks.end, |next| next.0.min(ticks.end)), value)
        });
        periods.take_while(|(period, _)| !period.is_empty())
    }

    /// The last run of ticks within `ticks` at which it had this value.
    pub fn when(&self, value: V, ticks: Range<Tick>) -> Option<Range<Tick>> {
        self.during(ticks).find(|(_, held)| *held == value).map(|(period, _)| period)
    }
}

#[derive(Debug, Default)]
pub struct Past {
    pub stamp: Timeline<u32>,
    pub position: Timeline<[f32; 3]>,
    pub targets: [Timeline<Option<Life>>; 4],
    pub secrets: [Timeline<Option<u32>>; 2],
    /// Whether it has ever been large enough to be sent in pieces.
    pub is_large: bool,
}

/// What one client could have of one record.
#[derive(Debug, Default)]
pub struct Access {
    pub sees: Timeline<bool>,
    /// Whether it both owns and sees it.
    pub owns: Timeline<bool>,
}

#[derive(Default)]
pub struct History {
    pub pasts: HashMap<Life, Past>,
    /// A connection that takes over another's copy of the state takes over its entry here too.
    pub access: BTreeMap<ClientId, HashMap<Life, Access>>,
    /// The records of the last flush.
    living: Vec<Life>,
}

impl History {
    pub fn flush(&mut self, truth: &Truth, tick: Tick) {
        self.living.retain(|life| !truth.items.contains_key(life));
        self.living.extend(truth.items.keys());
        for &life in &self.living {
            let (viewers, owner) = (truth.viewers(life), truth.owning_client(life));
            for (client, access) in &mut self.access {
                let access = access.entry(life).or_default();
                access.sees.set(tick, viewers.contains(client));
                access.owns.set(tick, viewers.contains(client) && owner == Some(*client));
            }
            let Some(item) = truth.items.get(&life) else { continue };
            let past = self.pasts.entry(life).or_default();
            past.is_large |= item.values.ballast > 400;
            past.stamp.set(tick, item.values.stamp);
            past.position.set(tick, item.values.position);
            for (timeline, target) in past.targets.iter_mut().zip(item.targets) {
                timeline.set(tick, target);
            }
            for (timeline, secret) in past.secrets.iter_mut().zip(item.values.secrets) {
                timeline.set(tick, secret);
            }
        }
        self.living.retain(|life| truth.items.contains_key(life));
    }
}
