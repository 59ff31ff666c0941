//! A client's records as they were at the clock's render time.

use super::curve::{Curve, Key, Kind, Period};
use super::track::{ById, Lives, Track};
use crate::motion::clock::{Glance, MAX_EXTRAPOLATION};
use crate::motion::{Clock, Moment, numbers};
use lync_codec::{Delivery, Patch, Record};
use lync_runtime::{Cause, Client, Sample, SampleKind, Tick, View, WholeTicks};

/// A record's coming or going, at the time when it is drawn.
#[derive(Clone, Debug, PartialEq)]
pub enum Appearance<T> {
    /// The record is drawn from now on.
    Added {
        /// Its id.
        id: i64,
        /// Its value as drawn.
        record: T,
    },
    /// The record is no longer drawn.
    Removed {
        /// Its id.
        id: i64,
        /// Its last value.
        record: T,
        /// Why.
        cause: Cause,
    },
}

/// One for each interpolated field.
type Curves = smallvec::SmallVec<[Curve; 1]>;

fn new_track<T: Record>(born: Moment, record: T) -> Track<T, Curves> {
    let curves = numbers::blended::<T>().iter().map(|field| Curve::new(born, numbers::read(&record, field))).collect();
    Track::new(born, record, curves)
}

fn with_fields<T: Record>(curves: &mut Curves) -> impl Iterator<Item = (usize, &mut Curve)> {
    const { numbers::blended::<T>() }.iter().zip(curves)
}

struct Slot<T: Record> {
    lives: Lives<T, Curves>,
    /// Whether the first life has begun, and whether the game has been told so.
    visible: bool,
    told: bool,
    /// Whether the id is in the list of those that can change.
    active: bool,
}

/// What one frame's arithmetic needs.
#[derive(Clone, Copy, Default)]
struct Frame {
    at: Moment,
    hz: u32,
    whole: WholeTicks,
}

/// Draws the records of any [`View`] between ticks. A frame costs only the records that are changing.
///
/// [`Smooth`](super::Smooth) has one. In an entry of your own, call [`update`](Self::update) from
/// [`ClientEntry::received`](lync_runtime::ClientEntry::received), and have the server's half call
/// [`keep_time`](lync_runtime::ServerParts::keep_time).
pub struct Interpolator<T: Record> {
    slots: ById<Slot<T>>,
    active: Vec<i64>,
    visible: usize,
    extrapolated: usize,
    /// What the game has not been told.
    added: ById<()>,
    removed: Vec<Appearance<T>>,
    /// Any record, to turn a patch into fields.
    scratch: Option<T>,
    epoch: u64,
    frame: Frame,
    glance: Glance,
}

impl<T: Record> Default for Interpolator<T> {
    fn default() -> Self {
        let (slots, active, added, removed, frame, glance) = Default::default();
        Self { slots, active, visible: 0, extrapolated: 0, added, removed, scratch: None, epoch: 0, frame, glance }
    }
}

impl<T: Record> Interpolator<T> {
    /// Takes the view's [samples](View::samples), and moves every record to the clock's render time.
    pub fn update(&mut self, view: &mut View<T>, client: &mut Client) {
        let (hz, whole, newest) = (client.tick_hz(), client.whole_ticks(), client.tick());
        let clock = Clock::advance(client);
        view.keep_samples();
        (self.frame.hz, self.frame.whole) = (hz, whole);
        if std::mem::replace(&mut self.epoch, clock.epoch()) != self.epoch {
            clock.allow_for(Period::slowest::<T>(hz));
            self.glance = clock.glance().clone();
            view.samples().for_each(drop);
            self.restart(view, newest);
        }
        view.samples().for_each(|sample| self.take(sample));
        self.frame.at = clock.render_time();
        self.extrapolated = 0;
        let mut active = std::mem::take(&mut self.active);
        active.retain(|&id| self.draw(id));
        self.active = active;
    }

    /// The record with this id, as it should be drawn.
    pub fn get(&self, id: i64) -> Option<&T> {
        self.glance.set(self.frame.at);
        self.slots.get(&id).filter(|slot| slot.visible).map(|slot| &slot.lives[0].record)
    }

    /// Every id and record, as they should be drawn.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        self.glance.set(self.frame.at);
        self.slots.iter().filter(|(_, slot)| slot.visible).map(|(id, slot)| (*id, &slot.lives[0].record))
    }

    /// The number of records that are drawn.
    pub fn len(&self) -> usize {
        self.visible
    }

    /// Whether no record is drawn.
    pub fn is_empty(&self) -> bool {
        self.visible == 0
    }

    /// How many records are drawn by guesswork in this frame, because their next value has not arrived.
    pub fn extrapolated(&self) -> usize {
        self.extrapolated
    }

    /// The records that have come and gone since the last call, removals first. One that did both is left out, so a
    /// game that never calls this uses no more memory for it.
    pub fn appearances(&mut self) -> impl Iterator<Item = Appearance<T>> + use<T> {
        let mut all = std::mem::take(&mut self.removed);
        for (id, ()) in self.added.drain(..) {
            let slot = &mut self.slots[&id];
            slot.told = true;
            all.push(Appearance::Added { id, record: slot.lives[0].record.clone() });
        }
        all.into_iter()
    }

    /// Starts from what the view holds, since a new connection's ticks have nothing to do with the last one's.
    fn restart(&mut self, view: &View<T>, newest: Tick) {
        const LONG_AGO: Moment = Moment(i64::MIN / 2);
        self.frame.at = LONG_AGO;
        for slot in self.slots.values_mut() {
            slot.lives.truncate(1);
            (slot.lives[0].died, slot.active) = (Some((LONG_AGO, Cause::Removed)), true);
        }
        self.active = self.slots.keys().copied().collect();
        for (id, record) in view.iter() {
            match self.slots.get_mut(&id) {
                Some(slot) => slot.lives[0] = new_track(LONG_AGO, record.clone()),
                None => self.take(Sample { id, tick: newest, kind: SampleKind::Added(record.clone()) }),
            }
        }
    }

    fn take(&mut self, Sample { id, tick, kind }: Sample<T>) {
        let blank = || Slot { lives: Lives::new(), visible: false, told: false, active: false };
        let (slot, at) = (self.slots.entry(id).or_insert_with(blank), Moment::from(tick));
        if !std::mem::replace(&mut slot.active, true) {
            self.active.push(id);
        }
        match (kind, slot.lives.last_mut().filter(|track| track.died.is_none())) {
            // The record has outlived a connection.
            (SampleKind::Added(record), Some(track)) => *track = new_track(track.born, record),
            (SampleKind::Added(record), None) => slot.lives.push(new_track(at, record)),
            (SampleKind::Changed { patch, jump, .. }, Some(track)) => {
                let (record, fields) = (self.scratch.get_or_insert_with(|| track.record.clone()), patch.fields());
                patch.apply(record);
                track.step(at, record, fields);
                for (field, curve) in with_fields::<T>(&mut track.curves).filter(|(field, _)| fields.contains(*field)) {
                    self.frame.lead_up::<T>(field, curve, tick);
                    curve.push(Key { at, values: numbers::read(record, field), kind: Kind::of(jump) });
                }
            }
            (SampleKind::Removed(cause), Some(track)) => track.died = Some((at, cause)),
            (_, None) => {}
        }
    }

    /// Brings one id up to the frame. Returns whether a later frame can change it without another sample.
    fn draw(&mut self, id: i64) -> bool {
        let (slot, frame) = (&mut self.slots[&id], self.frame);
        while slot.lives.first().is_some_and(|track| track.has_died_by(frame.at)) {
            let mut track = slot.lives.remove(0);
            self.visible -= usize::from(std::mem::take(&mut slot.visible));
            self.added.swap_remove(&id);
            if let (true, Some((_, cause))) = (std::mem::take(&mut slot.told), track.died) {
                frame.pose(&mut track);
                self.removed.push(Appearance::Removed { id, record: track.record, cause });
            }
        }
        let Some(track) = slot.lives.first_mut() else {
            self.slots.swap_remove(&id);
            return false;
        };
        if !slot.visible && track.born <= frame.at {
            slot.visible = true;
            self.visible += 1;
            self.added.insert(id, ());
        }
        let (changing, guessed) = frame.pose(track);
        self.extrapolated += usize::from(guessed);
        slot.active = changing || !slot.visible || track.died.is_some();
        slot.active
    }
}

impl Frame {
    /// The ticks by which a curve may be continued past its last key.
    fn reach<T: Record>(self, field: usize, curve: &Curve) -> f64 {
        let stays = curve.resting || T::FIELDS[field].delivery == Delivery::Reliable;
        if stays { 0.0 } else { MAX_EXTRAPOLATION * f64::from(self.hz) }
    }

    /// Says what a field did between its last key and a new one at `tick`.
    fn lead_up<T: Record>(self, field: usize, curve: &mut Curve, tick: Tick) {
        let (period, last) = (Period::of::<T>(field, self.hz), curve.last().at.tick());
        let start = if tick.since(last) <= period.longest {
            last
        } else if T::FIELDS[field].delivery == Delivery::Reliable {
            tick - 1
        } else {
            let rested = curve.resting || period.shows_rest(last, tick, self.whole);
            let longest = (3 * period.longest).max((2.0 * MAX_EXTRAPOLATION * f64::from(self.hz)) as u64);
            let earliest = last.max(tick - longest);
            let quiet = (earliest.0..tick.0).rev().map(Tick).find(|&tick| rested && self.whole.contains(tick));
            quiet.unwrap_or(earliest)
        };
        if curve.last().at < self.at && (start.into()..tick.into()).contains(&self.at) {
            // Frames have been drawn past the last key, so the way to the new one starts where they left off.
            let (from, to, share) = curve.span(self.at, self.reach::<T>(field, curve));
            let values = numbers::between(T::BLENDS[field], &from.values, &to.values, share);
            curve.push(Key { at: self.at, values, kind: Kind::Guess });
        } else {
            curve.hold(start.into());
        }
    }

    /// Sets a track's record to this frame. Returns whether it is still changing, and whether it is a guess.
    fn pose<T: Record>(self, track: &mut Track<T, Curves>) -> (bool, bool) {
        track.advance(self.at);
        let (mut changing, mut guessed, ends) = (track.has_steps(), false, track.died.is_some());
        let record = &mut track.record;
        for (field, curve) in with_fields::<T>(&mut track.curves) {
            curve.forget_before(self.at);
            let last = curve.last().at;
            if last < self.at && !curve.resting {
                curve.resting =
                    ends || Period::of::<T>(field, self.hz).shows_rest(last.tick(), Tick::NEVER, self.whole);
            }
            let reach = self.reach::<T>(field, curve);
            let (from, to, share) = curve.span(self.at, reach);
            numbers::write(record, field, &numbers::between(T::BLENDS[field], &from.values, &to.values, share));
            guessed |= share > 1.0 && from.values != to.values;
            changing |= last >= self.at || reach > 0.0 && from.values != to.values;
        }
        (changing, guessed)
    }
}
