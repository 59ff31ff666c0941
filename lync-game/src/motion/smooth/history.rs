//! The server's memory of what it has published, to see a set as a player saw it.

use super::column::{Column, Place};
use super::curve::{Period, Span};
use super::steps::Steps;
use super::support::{ById, numbers_of, write_between};
use crate::motion::numbers::{self, blended};
use crate::motion::{Input, Moment, Rewinding};
use foldhash::HashMap;
use lync_codec::{Fields, Record};
use lync_runtime::__private::prefetch;
use lync_runtime::{Published, Server, ServerSet};
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::hash::Hash;

/// One record, from its add to its removal.
struct Track<T: Record> {
    born: Moment,
    died: Option<Moment>,
    /// The stepped fields as they were before `steps`.
    record: T,
    steps: Steps<T>,
    place: Place,
}

/// The records that have had one id, the earliest first.
type Lives<T> = SmallVec<[Track<T>; 1]>;

struct Change<'a, T> {
    id: i64,
    record: &'a T,
    fields: Fields,
    jump: bool,
}

/// What a set has published during the last [`cap`](crate::motion::RewindLimits::cap). A flush costs only the
/// records that changed in it.
///
/// [`Smooth`](super::Smooth) has one. In an entry of your own, call [`record`](Self::record) from
/// [`ServerEntry::flushed`](lync_runtime::ServerEntry::flushed).
pub struct History<T: Record> {
    tracks: ById<Lives<T>>,
    /// One for each interpolated field.
    columns: Vec<Column>,
    /// The places of the records that the set has now, so that a move need not look at its track.
    places: HashMap<i64, Place>,
    free_places: Vec<Place>,
    hz: u32,
    /// How many records the last flush changed.
    last_changes: usize,
    /// The removals that are still remembered, the earliest first.
    removals: VecDeque<(Moment, i64)>,
    /// The earliest moment that is remembered, or `None` if nothing has been recorded.
    horizon: Option<Moment>,
}

impl<T: Record> Default for History<T> {
    fn default() -> Self {
        let (tracks, places, free_places, removals) = Default::default();
        let columns = blended::<T>().iter().map(|_| Column::default()).collect();
        Self { tracks, columns, places, free_places, hz: 1, last_changes: 0, removals, horizon: None }
    }
}

impl<T: Record> History<T> {
    /// Notes what the flush that has just ended published. It must see every flush.
    pub fn record<K: Clone + Eq + Hash + Send + 'static>(&mut self, set: &ServerSet<T, K>, server: &mut Server) {
        self.hz = server.config().tick_hz;
        let (at, limits) = (Moment::from(server.tick()), server.rewind_limits());
        limits.slack = limits.slack.max(Period::slowest::<T>(self.hz) - 1);
        let Some(earlier) = self.horizon else {
            self.horizon = Some(at);
            return set.iter().for_each(|(id, record)| self.add(id, at, record));
        };
        let horizon = *self.horizon.insert(earlier.max(at.plus(-limits.cap.as_secs_f64() * f64::from(self.hz))));
        let mut changes = Vec::with_capacity(self.last_changes + 16);
        set.published().for_each(|event| match event {
            Published::Added { id, record } => self.add(id, at, record),
            Published::Changed { id, record, fields, jump } => changes.push(Change { id, record, fields, jump }),
            Published::Removed { id, .. } => {
                if self.places.remove(&id).is_some() {
                    self.living(id).died = Some(at);
                    self.removals.push_back((at, id));
                }
            }
        });
        self.change(&changes, at, horizon);
        self.columns.iter_mut().for_each(|column| column.end_flush(at, horizon));
        while let Some((_, id)) = self.removals.pop_front_if(|(removed, _)| *removed <= horizon) {
            self.free_places.push(self.tracks[&id].remove(0).place);
            if self.tracks[&id].is_empty() {
                self.tracks.swap_remove(&id);
            }
        }
    }

    /// The records as this input's player was drawing them.
    pub fn seen_by<I>(&self, input: &Input<I>) -> Rewound<'_, T> {
        self.at(input.seen())
    }

    /// The records as clients draw them at a moment, or at the earliest that is remembered.
    pub fn at(&self, moment: Moment) -> Rewound<'_, T> {
        Rewound { history: self, at: moment.max(self.horizon.unwrap_or_default()), own: None }
    }

    fn add(&mut self, id: i64, at: Moment, record: &T) {
        let place = self.free_places.pop().unwrap_or(Place((self.places.len() + self.removals.len()) as u32));
        self.places.insert(id, place);
        let track = Track { born: at, died: None, record: record.clone(), steps: Steps::default(), place };
        self.tracks.entry(id).or_default().push(track);
        for (field, column) in blended::<T>().iter().zip(&mut self.columns) {
            column.start(place, at, numbers_of(record, field));
        }
    }

    /// Works in several short loops, since a server's caches are cold and the misses of one loop overlap.
    fn change(&mut self, changes: &[Change<T>], at: Moment, horizon: Moment) {
        self.last_changes = changes.len();
        let places: Vec<_> = changes.iter().map(|change| self.places.get(&change.id).copied()).collect();
        let known = || changes.iter().zip(&places).filter_map(|(change, place)| Some((change, (*place)?)));
        for (field, column) in const { blended::<T>() }.iter().zip(&mut self.columns) {
            let moved = || known().filter(|(change, _)| change.fields.contains(field));
            prefetch(moved().map(|(_, place)| column.peek(place)));
            moved().for_each(|(change, place)| column.write(place, at, numbers_of(change.record, field), change.jump));
        }
        let stepped = |change: &Change<T>| change.fields.without(const { blended::<T>() });
        let stepping = || known().map(|(change, _)| change).filter(|change| !stepped(change).is_empty());
        prefetch(stepping().map(|change| self.tracks[&change.id].len() as u64));
        for change in stepping() {
            let Track { record, steps, .. } = self.living(change.id);
            steps.advance(record, horizon);
            steps.add(at, change.record, stepped(change));
        }
    }

    fn living(&mut self, id: i64) -> &mut Track<T> {
        self.tracks[&id].last_mut().expect("an id is forgotten with its last track")
    }

    fn sample(&self, lives: &Lives<T>, at: Moment) -> Option<T> {
        let track = lives.iter().find(|track| track.born <= at && track.died.is_none_or(|died| at < died))?;
        let mut record = track.record.clone();
        track.steps.preview(&mut record, at);
        // Clients have rounded values. Rounding here and not at each flush leaves the cost to shots.
        let stepped = Fields::all::<T>().without(blended::<T>()).filter(|field| record.numbers(field).is_some());
        stepped.iter().for_each(|field| numbers::round(&mut record, field));
        for (field, column) in blended::<T>().iter().zip(&self.columns) {
            let (from, to, share) = column.span(track.place, at, Period::of::<T>(field, self.hz));
            let [from, to] = [from, to].map(|values| {
                numbers::write(&mut record, field, &values);
                numbers::round(&mut record, field);
                numbers::read(&record, field)
            });
            write_between(&mut record, field, &Span { from: &from, to: &to, share });
        }
        Some(record)
    }
}

/// A read-only view of a set at a moment in the past. Each record is worked out when it is asked for.
///
/// It has every record of that moment: those removed since, and those hidden from the player too.
pub struct Rewound<'a, T: Record> {
    history: &'a History<T>,
    at: Moment,
    /// A record that the player predicts, and so sees as it is now.
    own: Option<(i64, &'a T)>,
}

impl<'a, T: Record> Rewound<'a, T> {
    pub(in crate::motion) fn with_own(self, own: Option<(i64, &'a T)>) -> Self {
        Self { own, ..self }
    }

    /// The moment that it shows.
    pub fn moment(&self) -> Moment {
        self.at
    }

    /// The record that had this id.
    pub fn get(&self, id: i64) -> Option<T> {
        match self.own {
            Some((own, record)) if own == id => Some(record.clone()),
            _ => self.history.sample(self.history.tracks.get(&id)?, self.at),
        }
    }

    /// Every id and record.
    pub fn iter(&self) -> impl Iterator<Item = (i64, T)> + use<'a, T> {
        let Self { history, at, own } = *self;
        let others = history.tracks.iter().filter(move |(id, _)| own.is_none_or(|(own, _)| own != **id));
        let own = own.map(|(id, record)| (id, record.clone()));
        own.into_iter().chain(others.filter_map(move |(id, lives)| Some((*id, history.sample(lives, at)?))))
    }
}
