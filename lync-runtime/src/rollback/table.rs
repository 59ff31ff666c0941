//! One set's records in one state of a world.

use super::Correction;
use super::body::{Body, BodyList};
use super::judge::Judge;
use crate::set::record_ids::IdAllocator;
use crate::{Place, Tick};
use lync_codec::__private::{Life, SetNumber};
use lync_codec::{ClientId, Record};
use std::any::Any;

/// The seconds for which a client goes on predicting a record after its step has touched it, and after its last pick.
/// The second keeps a record at the edge of a pick from changing timelines in every tick.
const AFTER_TOUCH: f64 = 1.0;
const AFTER_PICK: f64 = 0.25;

/// What one step has done to a table, so that the server need look at nothing else.
#[derive(Default)]
pub(super) struct Writes {
    pub may_be_all: bool,
    pub ids: Vec<i64>,
    /// The new records, each with the client whose input spawned it.
    pub added: Vec<(i64, Option<ClientId>)>,
    pub moved: Vec<(i64, Place)>,
}

pub(super) struct Table<T> {
    pub name: &'static str,
    pub set: SetNumber,
    /// The records that this machine steps: on the server, all of them.
    pub stepped: BodyList<T>,
    /// On a client, the server's last word on every record that it sees. The view lends this to the one table that is
    /// being stepped, so a saved state costs only what is predicted.
    pub confirmed: BodyList<T>,
    /// Each client that is known to drive a record, in rising order, and that record's id.
    pub drivers: Vec<(ClientId, i64)>,
    pub ids: IdAllocator,
    pub tick: Tick,
    pub hz: u32,
    pub writes: Writes,
}

impl<T: Record> Table<T> {
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            set: SetNumber::NONE,
            stepped: BodyList::default(),
            confirmed: BodyList::default(),
            drivers: Vec::new(),
            ids: IdAllocator::provisional(),
            tick: Tick::ZERO,
            hz: 1,
            writes: Writes::default(),
        }
    }

    pub fn of(table: &dyn AnyTable) -> &Self {
        (table as &dyn Any).downcast_ref().expect("a world lists its tables, sets and views in one order")
    }

    pub fn of_mut(table: &mut dyn AnyTable) -> &mut Self {
        (table as &mut dyn Any).downcast_mut().expect("a world lists its tables, sets and views in one order")
    }

    /// The record that has this id, whether it is stepped or not.
    #[inline]
    pub fn get(&self, id: i64) -> Option<&Body<T>> {
        self.stepped.find(id).or_else(|| self.confirmed.find(id)).filter(|body| !body.is_removed)
    }

    /// A record to write. One that was not stepped is from now on.
    #[inline]
    pub fn touch(&mut self, id: i64) -> Option<&mut Body<T>> {
        let until = self.in_seconds(AFTER_TOUCH);
        let index = self.want_until(id, until)?;
        self.writes.ids.push(id);
        Some(&mut self.stepped[index])
    }

    fn want_until(&mut self, id: i64, until: Tick) -> Option<usize> {
        let index = match self.stepped.place(id) {
            Ok(index) => index,
            Err(index) => {
                self.stepped.insert(index, self.confirmed.find(id)?.clone());
                index
            }
        };
        let body = &mut self.stepped[index];
        body.wanted_until = body.wanted_until.max(until);
        (!body.is_removed).then_some(index)
    }

    pub fn want_where(&mut self, mut is_wanted: impl FnMut(i64, &T) -> bool) {
        let until = self.in_seconds(AFTER_PICK);
        for body in self.stepped.iter_mut() {
            if !body.is_removed && is_wanted(body.id, &body.record) {
                body.wanted_until = body.wanted_until.max(until);
            }
        }
        let (mut next, mut picked) = (0, Vec::new());
        for body in self.confirmed.iter() {
            while self.stepped.get(next).is_some_and(|stepped| stepped.id < body.id) {
                next += 1;
            }
            if self.stepped.get(next).is_none_or(|stepped| stepped.id != body.id) && is_wanted(body.id, &body.record) {
                picked.push(Body { wanted_until: until, ..body.clone() });
            }
        }
        self.stepped.merge(picked);
    }

    /// Where the records are that the step may have written, in rising order.
    pub fn written_places(&self) -> Vec<usize> {
        if self.writes.may_be_all {
            return (0..self.stepped.len()).collect();
        }
        let mut places = Vec::from_iter(self.writes.ids.iter().filter_map(|&id| self.stepped.place(id).ok()));
        places.sort_unstable();
        places.dedup();
        places
    }

    pub fn is_taken(&self, id: i64) -> bool {
        self.stepped.place(id).is_ok() || self.confirmed.find(id).is_some()
    }

    /// Adds a record in a step, under an id that is not taken. Whoever spawned it predicts it for as long as it lasts.
    pub fn add(&mut self, id: i64, record: T, spawner: Option<ClientId>) {
        let wanted_until = if spawner.is_some() { Tick::NEVER } else { Tick::ZERO };
        let index = self.stepped.partition_point(|body| body.id < id);
        self.stepped
            .insert(index, Body { wanted_until, came_or_went_at: self.tick, ..Body::new(id, record, Life::SPAWNING) });
        self.writes.added.push((id, spawner));
    }

    fn in_seconds(&self, seconds: f64) -> Tick {
        self.tick + (seconds * f64::from(self.hz)).ceil() as u64
    }
}

/// A table of any record, for the code that works on a whole world.
pub trait AnyTable: Any {
    /// The set's name in its world.
    fn name(&self) -> &'static str;
    /// Takes the state of another table of the same set.
    fn copy_from(&mut self, other: &dyn AnyTable);
    /// Gets ready for the step of `tick`, or for a pick after it.
    fn begin(&mut self, tick: Tick, hz: u32, drivers: &mut dyn Iterator<Item = (ClientId, i64)>);
    /// Picks the record that this client drives.
    fn want_own(&mut self, me: ClientId);
    /// Picks every record.
    fn want_all(&mut self);
    /// Wants each record for at least as long as another table does.
    fn want_as(&mut self, other: &dyn AnyTable);
    /// Whether it steps this record.
    fn steps(&self, id: i64) -> bool;
    /// The ids that it steps and `other` does not.
    fn beyond(&self, other: &dyn AnyTable) -> Vec<i64>;
    /// Stops stepping these records, whose ids are in rising order.
    fn forget(&mut self, ids: &[i64]);
    /// The first record and field in which another table differs at all.
    fn first_difference(&self, other: &dyn AnyTable) -> Option<(i64, &'static str)>;
}

impl<T: Record> AnyTable for Table<T> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn copy_from(&mut self, other: &dyn AnyTable) {
        let other = Self::of(other);
        self.stepped.clone_from(&other.stepped);
        self.ids = other.ids;
    }

    fn begin(&mut self, tick: Tick, hz: u32, drivers: &mut dyn Iterator<Item = (ClientId, i64)>) {
        (self.tick, self.hz, self.writes.may_be_all) = (tick, hz, false);
        self.writes.ids.clear();
        self.writes.added.clear();
        self.writes.moved.clear();
        self.drivers.clear();
        self.drivers.extend(drivers);
        self.drivers.sort_unstable();
    }

    fn want_own(&mut self, me: ClientId) {
        if let Some(&(_, id)) = self.drivers.iter().find(|(client, _)| *client == me) {
            self.want_until(id, self.in_seconds(AFTER_PICK));
        }
    }

    fn want_all(&mut self) {
        self.want_where(|_, _| true);
    }

    fn want_as(&mut self, other: &dyn AnyTable) {
        let other = &Self::of(other).stepped;
        for (index, body) in self.stepped.iter_mut().enumerate() {
            if let Some(twin) = other.find_near(body.id, index) {
                body.wanted_until = body.wanted_until.max(twin.wanted_until);
            }
        }
    }

    fn steps(&self, id: i64) -> bool {
        self.stepped.place(id).is_ok()
    }

    fn beyond(&self, other: &dyn AnyTable) -> Vec<i64> {
        let (other, ids) = (Self::of(other), self.stepped.iter().map(|body| body.id).enumerate());
        ids.filter(|&(index, id)| other.stepped.find_near(id, index).is_none()).map(|(_, id)| id).collect()
    }

    fn forget(&mut self, ids: &[i64]) {
        self.stepped.retain(|body| ids.binary_search(&body.id).is_err());
    }

    fn first_difference(&self, other: &dyn AnyTable) -> Option<(i64, &'static str)> {
        let (other, mut judge) = (Self::of(other), Judge::default());
        for (index, body) in self.stepped.iter().enumerate() {
            let Some(twin) = other.stepped.find_near(body.id, index).filter(|twin| twin.is_removed == body.is_removed)
            else {
                return Some((body.id, Correction::EXISTENCE));
            };
            let mut fields = (0..T::FIELDS.len()).filter(|_| !body.is_removed);
            if let Some(field) = fields.find(|&field| !judge.is_identical(&body.record, &twin.record, field)) {
                return Some((body.id, T::FIELDS[field].name));
            }
        }
        other.beyond(self).first().map(|&id| (id, Correction::EXISTENCE))
    }
}
