//! The server's memory of what it has published, to see a set as a player saw it.

use super::curve::{Key, Kind, Period};
use super::track::{ById, Lives, Track};
use crate::motion::{Input, Moment, Rewinding, numbers};
use lync_codec::Record;
use lync_runtime::{Published, Server, ServerSet};
use std::collections::VecDeque;
use std::hash::Hash;

/// What a set has published during the last [`cap`](crate::motion::RewindLimits::cap). A flush costs only the
/// records that changed in it.
///
/// [`Smooth`](super::Smooth) has one. In an entry of your own, call [`record`](Self::record) from
/// [`ServerEntry::flushed`](lync_runtime::ServerEntry::flushed).
pub struct History<T: Record> {
    tracks: ById<Lives<T>>,
    /// The removals that are still remembered, the earliest first.
    removals: VecDeque<(Moment, i64)>,
    /// The earliest moment that is remembered, or `None` if nothing has been recorded.
    horizon: Option<Moment>,
}

impl<T: Record> Default for History<T> {
    fn default() -> Self {
        Self { tracks: ById::default(), removals: VecDeque::new(), horizon: None }
    }
}

impl<T: Record> History<T> {
    /// Notes what the flush that has just ended published. It must see every flush.
    pub fn record<K: Clone + Eq + Hash + Send + 'static>(&mut self, set: &ServerSet<T, K>, server: &mut Server) {
        let (tick, hz) = (server.tick(), server.config().tick_hz);
        let (at, limits) = (Moment::from(tick), server.rewind_limits());
        limits.slack = limits.slack.max(Period::slowest::<T>(hz) - 1);
        let Some(earlier) = self.horizon else {
            self.tracks.extend(set.iter().map(|(id, record)| (id, [Track::new(at, record.clone())].into())));
            self.horizon = Some(at);
            return;
        };
        let horizon = *self.horizon.insert(earlier.max(at.plus(-limits.cap.as_secs_f64() * f64::from(hz))));
        for event in set.published() {
            match event {
                Published::Added { id, record } => {
                    self.tracks.entry(id).or_default().push(Track::new(at, record.clone()));
                }
                Published::Changed { id, record, fields, jump } => {
                    let Some(track) = self.living(id) else { continue };
                    track.advance(horizon);
                    track.step(at, record, fields);
                    for (field, curve) in track.split().1.filter(|(field, _)| fields.contains(*field)) {
                        if tick.since(curve.last().at.tick()) > Period::of::<T>(field, hz).longest {
                            curve.hold((tick - 1).into());
                        }
                        curve.push(Key { at, values: numbers::read(record, field), kind: Kind::of(jump) });
                    }
                }
                Published::Removed { id, cause } => {
                    let Some(track) = self.living(id) else { continue };
                    track.died = Some((at, cause));
                    self.removals.push_back((at, id));
                }
            }
        }
        while let Some((_, id)) = self.removals.pop_front_if(|(removed, _)| *removed <= horizon) {
            self.tracks[&id].remove(0);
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

    #[inline]
    fn living(&mut self, id: i64) -> Option<&mut Track<T>> {
        self.tracks.get_mut(&id)?.last_mut().filter(|track| track.died.is_none())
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
            _ => sample(self.history.tracks.get(&id)?, self.at),
        }
    }

    /// Every id and record.
    pub fn iter(&self) -> impl Iterator<Item = (i64, T)> + use<'a, T> {
        let Self { history, at, own } = *self;
        let others = history.tracks.iter().filter(move |(id, _)| own.is_none_or(|(own, _)| own != **id));
        let own = own.map(|(id, record)| (id, record.clone()));
        own.into_iter().chain(others.filter_map(move |(id, lives)| Some((*id, sample(lives, at)?))))
    }
}

fn sample<T: Record>(lives: &Lives<T>, at: Moment) -> Option<T> {
    let track = lives.iter().find(|track| track.born <= at && !track.has_died_by(at))?;
    let mut record = track.stepped_to(at);
    for (field, curve) in track.curves() {
        let (from, to, share) = curve.span(at, 0.0);
        // Clients interpolate between rounded values. Rounding here and not at each flush leaves the cost to shots.
        let [from, to] = [from, to].map(|key| {
            numbers::write(&mut record, field, &key.values);
            numbers::round(&mut record, field);
            numbers::read(&record, field)
        });
        numbers::write(&mut record, field, &numbers::between(T::BLENDS[field], &from, &to, share));
    }
    Some(record)
}
