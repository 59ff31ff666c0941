//! The server's memory of what it has published, to see a set as a player saw it.

use super::column::{Column, ColumnRow};
use super::curve::{Period, Span};
use super::sight::SightHistory;
use super::steps::Steps;
use super::support::{ById, numbers_of, write_between};
use crate::motion::numbers::{self, blended};
use crate::motion::{Input, Moment, RewindLimits, Rewinding};
use crate::options::{Keys, OwnerRole, Rewind};
use crate::set::{KeySerial, Publication};
use crate::shrink::{self, Shrink};
use crate::slab::prefetch;
use crate::{Published, Server, ServerSet};
use foldhash::HashMap;
use lync_codec::__private::{Life, SetNumber, Target};
use lync_codec::{ClientId, Fields, Record};
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};

/// One record, from its add to its removal.
struct Track<T: Record> {
    life: Option<Life>,
    born: Moment,
    died: Option<Moment>,
    /// The stepped fields as they were before `steps`.
    record: T,
    steps: Steps<T>,
    row: ColumnRow,
    /// Each key that it has been under, from when on.
    keys: SmallVec<[(Moment, KeySerial); 1]>,
}

impl<T: Record> Track<T> {
    fn key_at(&self, at: Moment) -> Option<KeySerial> {
        self.keys.iter().rev().find(|(since, _)| *since <= at).map(|&(_, key)| key)
    }
}

/// The records that have had one id, the earliest first.
type Lives<T> = SmallVec<[Track<T>; 1]>;

struct PublishedChange<'a, T> {
    id: i64,
    record: &'a T,
    fields: Fields,
    jump: bool,
}

/// What a set has published during the last [`cap`](RewindLimits::cap). A flush costs only the
/// records that changed in it.
///
/// [`Smooth`](super::Smooth) has one. In an entry of your own, call [`record`](Self::record) from
/// [`ServerEntry::flushed`](crate::ServerEntry::flushed).
pub struct History<T: Record> {
    tracks: ById<Lives<T>>,
    /// One for each interpolated field.
    columns: Vec<Column>,
    /// The rows of the records that the set has now, so that a move need not look at its track.
    rows: HashMap<i64, ColumnRow>,
    free_rows: Vec<ColumnRow>,
    sight: SightHistory,
    set: SetNumber,
    hz: u32,
    /// The slack of the set's fields, by twice which it is remembered for longer.
    slack: u64,
    cut_rewinds: AtomicU64,
    /// How many records the last flush changed.
    last_changes: usize,
    /// The removals that are still remembered, the earliest first.
    removals: VecDeque<(Moment, i64)>,
    /// The earliest moment that is remembered, or `None` if nothing has been recorded.
    horizon: Option<Moment>,
}

impl<T: Record> Default for History<T> {
    fn default() -> Self {
        Self {
            tracks: ById::default(),
            columns: blended::<T>().iter().map(|_| Column::default()).collect(),
            rows: HashMap::default(),
            free_rows: Vec::new(),
            sight: SightHistory::default(),
            set: SetNumber::NONE,
            hz: 1,
            slack: 0,
            cut_rewinds: AtomicU64::new(0),
            last_changes: 0,
            removals: VecDeque::new(),
            horizon: None,
        }
    }
}

impl<T: Record> Rewind<T> for History<T> {
    fn flushed(&mut self, published: Publication<'_, T>, server: &mut Server) {
        self.take_in(&published, server);
    }
}

/// The [option](crate::options) of a set that can be rewound.
#[diagnostic::on_unimplemented(
    message = "this set of `{T}` keeps no history, so it cannot be rewound",
    note = "declare it as `Smooth<{T}>`, or around the set that it is now: `Smooth<{T}, E>` or `Rewindable<E>`"
)]
pub trait KeepsHistory<T: Record> {
    #[doc(hidden)]
    fn history(&self) -> &History<T>;
}

impl<T: Record> KeepsHistory<T> for History<T> {
    fn history(&self) -> &Self {
        self
    }
}

impl<T: Record> History<T> {
    /// Notes what the flush that has just ended published. It must see every flush.
    pub fn record<K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>>(
        &mut self,
        set: &ServerSet<T, K, C, H>,
        server: &mut Server,
    ) {
        self.take_in(&set.publication(), server);
    }

    fn take_in(&mut self, published: &Publication<T>, server: &mut Server) {
        self.hz = server.config().tick_hz;
        let (at, limits) = (Moment::from(server.tick()), server.rewind_limits());
        (self.set, self.slack) = (published.fanout.number(), limits.allow_for(Period::slowest::<T>(self.hz) - 1));
        limits.slack = limits.slack.max(self.slack);
        let Some(earlier) = self.horizon else {
            self.horizon = Some(at);
            for (id, record) in published.records.iter() {
                self.add(id, at, record, published);
            }
            return self.sight.record(published.fanout, server, at, at);
        };
        let length = RewindLimits::ticks(limits.cap, self.hz) + 2.0 * self.slack as f64;
        let horizon = *self.horizon.insert(earlier.max(at.plus(-length)));
        let mut changes = Vec::with_capacity(self.last_changes + 16);
        published.events().for_each(|event| match event {
            Published::Added { id, record } => self.add(id, at, record, published),
            Published::Changed { id, record, fields, jump } => {
                changes.push(PublishedChange { id, record, fields, jump })
            }
            Published::Removed { id, .. } => {
                if self.rows.remove(&id).is_some() {
                    self.living(id).died = Some(at);
                    self.removals.push_back((at, id));
                }
            }
        });
        self.change(&changes, at, horizon);
        for column in &mut self.columns {
            column.end_flush(at, horizon);
        }
        for (id, key) in published.rekeyed() {
            let keys = &mut self.living(id).keys;
            keys.drain(..keys.iter().rposition(|(since, _)| *since <= horizon).unwrap_or(0));
            keys.push((at, key));
        }
        self.sight.record(published.fanout, server, at, horizon);
        while let Some((_, id)) = self.removals.pop_front_if(|(removed, _)| *removed <= horizon) {
            self.free_rows.push(self.tracks[&id].remove(0).row);
            if self.tracks[&id].is_empty() {
                self.tracks.swap_remove(&id);
            }
        }
        if server.tick().0.is_multiple_of(shrink::PERIOD) {
            self.shrink();
        }
    }

    /// Gives back the memory of records that have been forgotten.
    fn shrink(&mut self) {
        let in_use = self.rows.len() + self.removals.len();
        if shrink::is_oversized(in_use + self.free_rows.len(), in_use) {
            let mut kept = Vec::with_capacity(in_use);
            for (&id, lives) in &mut self.tracks {
                for track in lives {
                    let row = ColumnRow(kept.len() as u32);
                    kept.push(std::mem::replace(&mut track.row, row));
                    if track.died.is_none() {
                        self.rows.insert(id, row);
                    }
                }
            }
            for column in &mut self.columns {
                column.keep(&kept);
            }
            self.free_rows = Vec::new();
        }
        self.columns.iter_mut().for_each(Column::shrink_log);
        self.tracks.shrink(0);
        self.rows.shrink(0);
        self.removals.shrink(in_use);
    }

    /// The records that this input's player could see, as it was drawing them.
    pub fn seen_by<I>(&self, input: &Input<I>) -> Rewound<'_, T> {
        let (moment, is_cut) = input.seen_in(self.set, self.slack);
        if is_cut {
            self.cut_rewinds.fetch_add(1, Ordering::Relaxed);
            metrics::counter!("lync_rewinds_cut").increment(1);
        }
        Rewound { viewer: Some(input.client()), is_cut, ..self.at(moment) }
    }

    /// The records that this input's player could see, as the last flush left them.
    pub(super) fn latest_for<I>(&self, input: &Input<I>) -> Rewound<'_, T> {
        Rewound { viewer: Some(input.client()), ..self.at((input.tick() - 1).into()) }
    }

    /// How many times [`seen_by`](Self::seen_by) has given a view that [is cut](Rewound::is_cut).
    pub fn cut_rewinds(&self) -> u64 {
        self.cut_rewinds.load(Ordering::Relaxed)
    }

    /// All the records, whoever could see them, as clients draw them at a moment, or at the earliest that is
    /// remembered.
    pub fn at(&self, moment: Moment) -> Rewound<'_, T> {
        let at = moment.max(self.horizon.unwrap_or_default());
        Rewound { history: self, at, is_cut: false, viewer: None, own: Vec::new() }
    }

    fn add(&mut self, id: i64, at: Moment, record: &T, published: &Publication<T>) {
        let row = self.free_rows.pop().unwrap_or(ColumnRow((self.rows.len() + self.removals.len()) as u32));
        self.rows.insert(id, row);
        let keys = published.key_of(id).map(|key| (at, key)).into_iter().collect();
        let life = published.records.table.life(id);
        let track = Track { life, born: at, died: None, record: record.clone(), steps: Steps::default(), row, keys };
        self.tracks.entry(id).or_default().push(track);
        for (field, column) in blended::<T>().iter().zip(&mut self.columns) {
            column.start(row, at, numbers_of(record, field));
        }
    }

    /// Works in several short loops, since a server's caches are cold and the misses of one loop overlap.
    fn change(&mut self, changes: &[PublishedChange<T>], at: Moment, horizon: Moment) {
        self.last_changes = changes.len();
        let rows: Vec<_> = changes.iter().map(|change| self.rows.get(&change.id).copied()).collect();
        let known = || changes.iter().zip(&rows).filter_map(|(change, row)| Some((change, (*row)?)));
        for (field, column) in const { blended::<T>() }.iter().zip(&mut self.columns) {
            let moved = || known().filter(|(change, _)| change.fields.contains(field));
            prefetch(moved().map(|(_, row)| column.peek(row)));
            moved().for_each(|(change, row)| column.write(row, at, numbers_of(change.record, field), change.jump));
        }
        let stepped = |change: &PublishedChange<T>| change.fields.without(const { blended::<T>() });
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

    fn sample(&self, lives: &Lives<T>, at: Moment, viewer: Option<ClientId>) -> Option<T> {
        let track = lives.iter().find(|track| track.born <= at && track.died.is_none_or(|died| at < died))?;
        if viewer.is_some_and(|viewer| !track.key_at(at).is_some_and(|key| self.sight.saw(viewer, key, at))) {
            return None;
        }
        Some(self.state(track, at))
    }

    /// A record as clients draw it at a moment of its life.
    fn state(&self, track: &Track<T>, at: Moment) -> T {
        let mut record = track.record.clone();
        track.steps.preview(&mut record, at);
        // Clients have rounded values. Rounding here and not at each flush leaves the cost to shots.
        let stepped = Fields::all::<T>().without(blended::<T>()).filter(|field| record.numbers(field).is_some());
        stepped.iter().for_each(|field| numbers::round(&mut record, field));
        for (field, column) in blended::<T>().iter().zip(&self.columns) {
            let (from, to, share) = column.span(track.row, at, Period::of::<T>(field, self.hz));
            let [from, to] = [from, to].map(|values| {
                numbers::write(&mut record, field, &values);
                numbers::round(&mut record, field);
                numbers::read(&record, field)
            });
            write_between(&mut record, field, &Span { from: &from, to: &to, share });
        }
        record
    }
}

/// A read-only view of a set at a moment in the past. Each record is worked out when it is asked for.
///
/// It has the records of that moment, even those that have been removed since.
pub struct Rewound<'a, T: Record> {
    history: &'a History<T>,
    at: Moment,
    is_cut: bool,
    /// If there is one, only what this client could see is in the view.
    viewer: Option<ClientId>,
    /// The records that the player moves itself, and so sees as they are now; sorted by id.
    ///
    /// A `SmallVec` would borrow the set until the view is dropped, so a game could not write the hit that it has
    /// found.
    own: Vec<(i64, &'a T)>,
}

impl<'a, T: Record> Rewound<'a, T> {
    pub(in crate::motion) fn with_own(self, own: impl Iterator<Item = (i64, &'a T)>) -> Self {
        Self { own: own.collect(), ..self }
    }

    /// The moment that it shows.
    pub fn moment(&self) -> Moment {
        self.at
    }

    /// Whether the player claims to have looked further back than the [limits](RewindLimits) allow, so
    /// that this is a later moment than it saw.
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// The record that had this id.
    pub fn get(&self, id: i64) -> Option<T> {
        match self.own.binary_search_by_key(&id, |&(own, _)| own) {
            Ok(at) => Some(self.own[at].1.clone()),
            Err(_) => self.history.sample(self.history.tracks.get(&id)?, self.at, self.viewer),
        }
    }

    pub(in crate::motion) fn set_number(&self) -> SetNumber {
        self.history.set
    }

    /// The record that a rider in another view names. That view can be of a slightly different moment, at which this
    /// record had not come yet or had just gone, and it is then as it was at the nearer end of its life.
    pub(in crate::motion) fn as_parent(&self, target: Target) -> Option<T> {
        let lives = self.history.tracks.get(&target.id);
        let track = lives.and_then(|lives| lives.iter().find(|track| track.life == Some(target.life)));
        let own = self.own.iter().find(|&&(id, _)| id == target.id);
        if let Some(&(_, own)) = own.filter(|_| track.is_none_or(|track| track.died.is_none())) {
            return Some(own.clone());
        }
        let track = track?;
        Some(self.history.state(track, self.at.min(track.died.unwrap_or(self.at)).max(track.born)))
    }

    /// Every id and record.
    pub fn iter(&self) -> impl Iterator<Item = (i64, T)> + use<'a, T> {
        let (history, at, viewer, own) = (self.history, self.at, self.viewer, self.own.clone());
        let others = history.tracks.iter().filter(move |(id, _)| own.binary_search_by_key(id, |(own, _)| own).is_err());
        let own = self.own.clone().into_iter().map(|(id, record)| (id, record.clone()));
        own.chain(others.filter_map(move |(id, lives)| Some((*id, history.sample(lives, at, viewer)?))))
    }
}
