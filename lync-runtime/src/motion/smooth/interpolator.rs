//! A client's records as they were at the clock's render time.
//!
//! Each record has a [`DrawnRecord`]. Only one that can still change has a [`MovingRecord`], and those are packed
//! together, so a frame never looks at a record at rest.

use super::curve::{Curve, CurveEnd, Period};
use super::frame::Frame;
use super::handovers::Handovers;
use super::steps::Steps;
use super::support::{ById, numbers_of};
use crate::motion::attach::Easing;
use crate::motion::clock::{ReadFlag, currency};
use crate::motion::numbers::blended;
use crate::motion::{Clock, Moment};
use crate::options::OwnerRole;
use crate::shrink::{self, Shrink};
use crate::slab::prefetch;
use crate::{Cause, Client, Replica, Sample, SampleKind, Tick, View};
use lync_codec::{Patch, Record};
use smallvec::SmallVec;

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

struct DrawnRecord<T> {
    /// As it is drawn.
    record: T,
    /// Whether its time has come, and whether the game has been told so.
    visible: bool,
    told: bool,
    /// While it has no motion, one for each interpolated field.
    ends: SmallVec<[CurveEnd; 1]>,
}

impl<T: Record> DrawnRecord<T> {
    fn new(record: T, at: Moment) -> Self {
        let ends = blended::<T>().iter().map(|_| CurveEnd { at, resting: false }).collect();
        Self { record, visible: false, told: false, ends }
    }

    fn curves(&self) -> SmallVec<[Curve; 1]> {
        let fields = const { blended::<T>() }.iter().zip(&self.ends);
        fields.map(|(field, &end)| Curve::new(end, numbers_of(&self.record, field))).collect()
    }

    fn drawn(&self) -> Option<&T> {
        self.visible.then_some(&self.record)
    }
}

struct MovingRecord<T: Record> {
    slot: usize,
    /// The index of the motion whose sample came after this one's last. Movers come in much the same order each tick.
    next: usize,
    upcoming: Option<Box<Upcoming<T>>>,
    /// One for each interpolated field.
    curves: SmallVec<[Curve; 1]>,
}

/// What lies ahead of a record other than moves. Most have none of it.
struct Upcoming<T: Record> {
    born: Moment,
    died: Option<(Moment, Cause)>,
    steps: Steps<T>,
    /// The samples of records that have taken its id since, which wait until it is no longer drawn.
    heirs: Vec<Sample<T>>,
}

impl<T: Record> MovingRecord<T> {
    fn upcoming(&mut self) -> &mut Upcoming<T> {
        let none =
            || Box::new(Upcoming { born: Moment::LONG_AGO, died: None, steps: Steps::default(), heirs: Vec::new() });
        self.upcoming.get_or_insert_with(none)
    }
}

/// Draws the records of any [`View`] between ticks. A frame costs only the records that are changing.
///
/// [`Smooth`](super::Smooth) has one. In an entry of your own, call [`update`](Self::update) from
/// [`ClientEntry::received`](crate::ClientEntry::received), and have the server's half call
/// [`keep_time`](crate::ServerParts::keep_time).
pub struct Interpolator<T: Record> {
    slots: ById<DrawnRecord<T>>,
    motions: ById<MovingRecord<T>>,
    /// The index of the motion that had the last sample.
    sampled: usize,
    /// The ids that came to rest in this frame, or went.
    ended: Vec<i64>,
    visible: usize,
    extrapolated: usize,
    /// What the game has not been told.
    added: ById<()>,
    removed: Vec<Appearance<T>>,
    /// A scratch record, to which a patch is applied so that its fields can be read.
    scratch: Option<T>,
    epoch: u64,
    frames: u64,
    frame: Frame,
    pub(in crate::motion) easing: Easing,
    read_flag: ReadFlag,
    pub(super) handovers: Handovers<T>,
}

impl<T: Record> Default for Interpolator<T> {
    fn default() -> Self {
        Self {
            slots: ById::default(),
            motions: ById::default(),
            sampled: 0,
            ended: Vec::new(),
            visible: 0,
            extrapolated: 0,
            added: ById::default(),
            removed: Vec::new(),
            scratch: None,
            epoch: 0,
            frames: 0,
            frame: Frame::default(),
            easing: Easing::default(),
            read_flag: ReadFlag::default(),
            handovers: Handovers::default(),
        }
    }
}

impl<T: Record> Interpolator<T> {
    /// Takes the view's [samples](View::samples), and moves every record to the clock's render time. Once the
    /// connection has ended, the records are drawn as the view holds them.
    pub fn update<C: OwnerRole<T>>(&mut self, view: &mut View<T, C>, client: &mut Client) {
        self.advance(view.latest_mut(), client);
    }

    pub(super) fn advance(&mut self, view: &mut Replica<T>, client: &mut Client) {
        let (hz, newest, is_connected) = (client.tick_hz(), client.tick(), client.is_connected());
        if T::RIDES.is_some() {
            self.easing.begin_frame(client.now());
        }
        let set = view.number();
        let currency = currency(client, set);
        let is_behind =
            client.whole_tick_tracker().is_some_and(|tracker| currency.whole.last() < tracker.delivered.last());
        let clock = Clock::advance(client);
        view.keep_samples();
        self.frame = self.frame.knowing(hz, currency);
        if std::mem::replace(&mut self.epoch, clock.epoch()) != self.epoch {
            self.read_flag = clock.read_flag().clone();
            view.samples().for_each(drop);
            self.restart(view, newest);
        }
        let mut samples = view.samples();
        if let Some(first) = samples.next() {
            self.prefetch();
            self.take(first);
            samples.for_each(|sample| self.take(sample));
        }
        if is_connected {
            let at = clock.render_time_of(set, Period::slowest::<T>(hz));
            self.draw_all(Frame::new(at, hz, currency, is_behind));
        } else {
            self.draw_all(self.frame.last(newest));
        }
    }

    /// The moment at which the records are drawn. It is the [clock's](Clock::render_time), or earlier if this set's
    /// values come more rarely than another's.
    pub fn render_time(&self) -> Moment {
        self.frame.at
    }

    /// When a record is next to teleport, if that has arrived and has not been drawn.
    pub(super) fn next_jump(&self, id: i64) -> Option<Moment> {
        let motion = self.motions.get(&id)?;
        let width = |field| numbers_of(&self.slots[motion.slot].record, field).count();
        let curves = blended::<T>().iter().zip(&motion.curves);
        curves.filter_map(|(field, curve)| curve.next_jump(width(field), self.frame.at)).min()
    }

    /// As [`get`](Self::get), without counting as a look of the player's.
    pub(crate) fn peek(&self, id: i64) -> Option<&T> {
        self.slots.get(&id)?.drawn()
    }

    /// The record with this id, as it should be drawn.
    pub fn get(&self, id: i64) -> Option<&T> {
        self.read_flag.set();
        self.peek(id)
    }

    /// Every id and record, as they should be drawn.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        self.read_flag.set();
        self.slots.iter().filter_map(|(id, slot)| Some((*id, slot.drawn()?)))
    }

    /// Each id for which the last frame may have changed what [`get`](Self::get) gives, with what that is now.
    ///
    /// A game that keeps its own copy of the records need look at no others, unless it has missed a
    /// [frame](Self::frames). An id can come more than once.
    pub fn redrawn(&self) -> impl Iterator<Item = (i64, Option<&T>)> {
        self.read_flag.set();
        let moving = self.motions.iter().map(|(&id, motion)| {
            let slot = &self.slots[motion.slot];
            // A record with nothing upcoming is already being drawn, and not checking that saves a cache miss.
            (id, if motion.upcoming.is_none() { Some(&slot.record) } else { slot.drawn() })
        });
        self.ended.iter().map(|&id| (id, self.get(id))).chain(moving)
    }

    /// How many frames have been drawn: one for each `receive`.
    pub fn frames(&self) -> u64 {
        self.frames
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
            all.push(Appearance::Added { id, record: slot.record.clone() });
        }
        all.into_iter()
    }

    /// Whether what is drawn under this id is a record that has since been removed.
    pub(super) fn is_dying(&self, id: i64) -> bool {
        let upcoming = self.motions.get(&id).and_then(|motion| motion.upcoming.as_ref());
        upcoming.is_some_and(|upcoming| upcoming.died.is_some())
    }

    /// Stops drawing a record in the next frame.
    pub(super) fn kill(&mut self, id: i64) {
        if let Some(index) = self.find(id) {
            self.motions[index].upcoming().died = Some((Moment::LONG_AGO, Cause::Removed));
        }
    }

    /// Starts from what the view holds, since a new connection's ticks have nothing to do with the last one's.
    fn restart(&mut self, view: &Replica<T>, newest: Tick) {
        self.frame.at = Moment::LONG_AGO;
        self.motions.clear();
        for slot in 0..self.slots.len() {
            let (&id, held) = self.slots.get_index_mut(slot).expect("no slot goes before the frame is drawn");
            let record = view.get(id);
            let (visible, told) = (held.visible, held.told);
            *held = DrawnRecord {
                visible,
                told,
                ..DrawnRecord::new(record.unwrap_or(&held.record).clone(), Moment::LONG_AGO)
            };
            self.plan(id, |upcoming| upcoming.died = record.is_none().then_some((Moment::LONG_AGO, Cause::Removed)));
        }
        for (id, record) in view.iter() {
            if !self.slots.contains_key(&id) {
                self.take(Sample { id, tick: newest, kind: SampleKind::Added(record.clone()) });
            }
        }
    }

    /// Prefetches the moving records. Samples visit them in an order that the processor cannot predict, and the caches
    /// are cold when a frame begins.
    fn prefetch(&self) {
        let curves = |motion: &MovingRecord<T>| motion.curves.iter().fold(0, |word, curve| word ^ curve.peek());
        prefetch(self.motions.iter().map(|(&id, motion)| id as u64 ^ motion.next as u64 ^ curves(motion)));
        for field in const { blended::<T>() }.iter().take(1) {
            let value = |motion: &MovingRecord<T>| numbers_of(&self.slots[motion.slot].record, field);
            let values = self.motions.values().map(value).filter(|value| value.count() > 0);
            prefetch(values.map(|value| value.number(0).to_bits()));
        }
    }

    /// The index of the motion for a sample's id, unless there is no such record.
    #[inline(always)]
    fn find(&mut self, id: i64) -> Option<usize> {
        let guess = self.motions.get_index(self.sampled).map_or(0, |(_, last)| last.next);
        if self.motions.get_index(guess).is_some_and(|(&other, _)| other == id) {
            self.sampled = guess;
        } else {
            let index = self.motions.get_index_of(&id).or_else(|| self.wake(id))?;
            if let Some((_, last)) = self.motions.get_index_mut(std::mem::replace(&mut self.sampled, index)) {
                last.next = index;
            }
        }
        Some(self.sampled)
    }

    #[inline]
    fn take(&mut self, sample: Sample<T>) {
        let (id, tick, at) = (sample.id, sample.tick, Moment::from(sample.tick));
        let Some(index) = self.find(id) else {
            if let SampleKind::Added(record) = sample.kind {
                self.slots.insert(id, DrawnRecord::new(record, at));
                self.plan(id, |upcoming| upcoming.born = at);
            }
            return;
        };
        let motion = &mut self.motions[index];
        if let Some(upcoming) = motion.upcoming.as_mut().filter(|upcoming| upcoming.died.is_some()) {
            return upcoming.heirs.push(sample);
        }
        match sample.kind {
            // The record has outlived a connection.
            SampleKind::Added(record) => {
                let DrawnRecord { record, ends, .. } = DrawnRecord::new(record, motion.upcoming().born);
                let held = &mut self.slots[motion.slot];
                (held.record, held.ends) = (record, ends);
                (motion.curves, motion.upcoming().steps) = (held.curves(), Steps::default());
            }
            SampleKind::Changed { patch, jump, .. } => {
                let record = self.scratch.get_or_insert_with(|| self.slots[motion.slot].record.clone());
                let fields = patch.fields();
                patch.apply(record);
                for (field, curve) in const { blended::<T>() }.iter().zip(&mut motion.curves) {
                    if fields.contains(field) {
                        self.frame.extend(curve, record, field, tick, jump);
                    }
                }
                let stepped = fields.without(const { blended::<T>() });
                if !stepped.is_empty() {
                    motion.upcoming().steps.add(at, record, stepped);
                }
            }
            SampleKind::Removed(cause) => motion.upcoming().died = Some((at, cause)),
        }
    }

    /// Gives a motion to a record at rest, if there is one with this id. Returns the motion's index.
    fn wake(&mut self, id: i64) -> Option<usize> {
        let (slot, _, held) = self.slots.get_full(&id)?;
        Some(self.motions.insert_full(id, MovingRecord { slot, next: 0, upcoming: None, curves: held.curves() }).0)
    }

    fn plan(&mut self, id: i64, plan: impl FnOnce(&mut Upcoming<T>)) {
        if let Some(index) = self.wake(id) {
            plan(self.motions[index].upcoming());
        }
    }

    fn draw_all(&mut self, frame: Frame) {
        (self.extrapolated, self.frames) = (0, self.frames + 1);
        self.ended.clear();
        let mut index = 0;
        while index < self.motions.len() {
            if self.draw(index, &frame) { index += 1 } else { self.end_motion(index) }
        }
        self.frame = frame;
        if self.frames.is_multiple_of(shrink::PERIOD) {
            self.slots.shrink(0);
            self.motions.shrink(self.slots.len());
            self.added.shrink(self.slots.len());
            self.ended.shrink(self.slots.len());
        }
    }

    /// Brings one record up to the frame. Returns whether a later frame can change it without another sample.
    #[inline]
    fn draw(&mut self, index: usize, frame: &Frame) -> bool {
        let (&id, MovingRecord { slot, upcoming, curves, .. }) =
            self.motions.get_index_mut(index).expect("the index is in range");
        let held = &mut self.slots[*slot];
        let died = upcoming.as_ref().and_then(|upcoming| upcoming.died);
        let (mut is_changing, mut is_guess) = (false, false);
        for (field, curve) in const { blended::<T>() }.iter().zip(curves) {
            let pose = frame.pose(curve, &mut held.record, field, died.is_some());
            (is_changing, is_guess) = (is_changing | pose.is_changing, is_guess | pose.is_guess);
        }
        if let Some(ahead) = upcoming {
            ahead.steps.advance(&mut held.record, frame.at);
            if died.is_some_and(|(died, _)| died <= frame.at) {
                return false;
            }
            if !held.visible && ahead.born <= frame.at {
                (held.visible, self.visible) = (true, self.visible + 1);
                self.added.insert(id, ());
            }
            if held.visible && died.is_none() && ahead.steps.is_empty() {
                *upcoming = None;
            }
        }
        self.extrapolated += usize::from(is_guess);
        is_changing || upcoming.is_some()
    }

    /// Puts a record to rest, or drops one that has died. The last motion takes the place of its own.
    fn end_motion(&mut self, index: usize) {
        let (id, MovingRecord { slot, upcoming, curves, .. }) =
            self.motions.swap_remove_index(index).expect("the index is in range");
        self.ended.push(id);
        let Some(Upcoming { died: Some((_, cause)), heirs, .. }) = upcoming.map(|upcoming| *upcoming) else {
            let DrawnRecord { record, ends, .. } = &mut self.slots[slot];
            for ((field, curve), end) in const { blended::<T>() }.iter().zip(&curves).zip(ends) {
                *end = curve.end(numbers_of(record, field).count());
            }
            return;
        };
        let (_, DrawnRecord { record, visible, told, .. }) =
            self.slots.swap_remove_index(slot).expect("a motion has a slot");
        if let Some(moved) = self.slots.get_index(slot).and_then(|(moved, _)| self.motions.get_mut(moved)) {
            moved.slot = slot;
        }
        self.visible -= usize::from(visible);
        self.added.swap_remove(&id);
        // The next record with this id can be drawn in this very frame, and must not be blended out of this one.
        self.handovers.cancel(id);
        if T::RIDES.is_some() {
            self.easing.forget(id);
        }
        if told {
            self.removed.push(Appearance::Removed { id, record, cause });
        }
        heirs.into_iter().for_each(|sample| self.take(sample));
    }
}
