//! The moves of one object that have arrived and have not been played yet. Every time here is the owner's, in ticks.

use super::jitter::{Jitter, TickClock};
use crate::Tick;
use crate::motion::numbers::{self, blended};
use crate::objects::stamps::Stamp;
use crate::objects::timing::{OwnerTime, Timing};
use crate::objects::wire::Header;
use lync_codec::{BitCounter, Blend, Fields, Patch, Record};
use smallvec::SmallVec;

/// The most moves that wait for one object. Past it the oldest is played at once.
const MAX_MOVES: usize = 128;
/// How much faster or slower than its author's pace an object is played, to reach the lag that it should have.
const SLEW: f64 = 0.1;
/// A move that is this close is reached, since the two clocks are only so exact.
const NEAR: f64 = 1.5 / OwnerTime::TICK as f64;

/// A timed write.
pub(super) struct Move<P> {
    pub header: Header,
    pub patch: P,
    /// Those of the patch's fields that count.
    pub fields: Fields,
    at: f64,
    /// When the object set off.
    start: f64,
}

pub(super) struct Track<T: Record> {
    /// In the order of time.
    moves: SmallVec<[Move<T::Patch>; 1]>,
    /// The time whose values the object has.
    at: f64,
    /// The time that it is played up to in `tick`.
    until: f64,
    tick: Tick,
    /// The time of the latest move that has arrived, and its fields.
    latest: (f64, Fields),
    /// The fields that are on their way to the first move.
    gliding: Fields,
}

impl<T: Record> Default for Track<T> {
    fn default() -> Self {
        let never = f64::NEG_INFINITY;
        let (moves, latest) = (SmallVec::new(), (never, Fields::NONE));
        Self { moves, at: never, until: never, tick: Tick::ZERO, latest, gliding: Fields::NONE }
    }
}

impl<T: Record> Track<T> {
    pub fn len(&self) -> usize {
        self.moves.len()
    }

    pub fn is_overfull(&self) -> bool {
        self.moves.len() > MAX_MOVES
    }

    /// Whether a move waits that was sent in `batch` or before.
    pub fn has_through(&self, batch: Stamp) -> bool {
        self.moves.iter().any(|step| step.header.batch <= batch)
    }

    /// Tells the jitter buffer that a move has arrived, and returns it unless it only repeats the latest.
    pub fn admit(
        &mut self,
        (header, patch, timing): (Header, T::Patch, Timing),
        jitter: &mut Jitter,
        clock: &TickClock,
    ) -> Option<Move<T::Patch>> {
        let (at, mut fields) = (OwnerTime(timing.at).ticks(), patch.fields());
        let start = timing.moving_for.map_or(f64::NEG_INFINITY, |time| at - OwnerTime(time.into()).ticks());
        let (latest, latest_fields) = self.latest;
        if at > latest {
            jitter.observe(clock, at, (start < latest).then_some(latest), timing.is_lossy);
            self.latest = (at, fields);
        } else if at == latest {
            self.latest.1 |= fields;
            fields = fields.without(latest_fields & const { blended::<T>() });
        }
        (!fields.is_empty()).then_some(Move { header, patch, fields, at, start })
    }

    pub fn insert(&mut self, mut step: Move<T::Patch>) {
        if step.at <= self.at {
            // Fields that have been played past it must not go back.
            step.fields = step.fields.without(self.gliding);
        } else if self.moves.is_empty() && step.start >= self.at {
            // After a rest there is no pace to keep.
            (self.at, self.tick) = (f64::NEG_INFINITY, Tick::ZERO);
        }
        let place = self.moves.partition_point(|other| (other.at, other.header.batch) <= (step.at, step.header.batch));
        self.moves.insert(place, step);
    }

    /// Decides, once in a tick, how far the object is played in it.
    pub fn aim(&mut self, jitter: &Jitter, clock: &TickClock) {
        if std::mem::replace(&mut self.tick, clock.tick) != clock.tick {
            let (goal, steady, slew) = (jitter.goal(clock), self.at + clock.step, SLEW * clock.step);
            let is_far = (goal - steady).abs() > clock.max_wait;
            self.until = if is_far { goal } else { goal.clamp(steady - slew, steady + slew) };
            self.until = self.until.max(jitter.deadline(clock));
        }
    }

    /// Takes the first move if its time has come, or with `hurry` in any case.
    pub fn take_due(&mut self, hurry: bool) -> Option<Move<T::Patch>> {
        let is_due = self.moves.first()?.at <= self.until + NEAR || hurry;
        let step = is_due.then(|| self.moves.remove(0))?;
        (self.at, self.gliding) = (self.at.max(step.at), self.gliding.without(step.fields));
        if self.moves.is_empty() {
            self.moves.shrink_to_fit();
        }
        Some(step)
    }

    /// The writes that take `record` as far towards the next move as this tick goes. There is more than one if the
    /// owner moved ordinary fields together with newest ones, since those travel apart.
    pub fn glide(&mut self, record: &T) -> SmallVec<[(Header, T::Patch); 1]> {
        let Some(next) = self.moves.first() else { return SmallVec::new() };
        // With no time to start from, the object waits for the move itself.
        let from = self.at.max(next.start);
        let share = (self.until - from) / (next.at - from);
        let mut writes = SmallVec::new();
        if self.until > from + NEAR && share.is_finite() {
            let mut draft = record.clone();
            for step in self.moves.iter().take_while(|step| step.at == next.at) {
                step.patch.clone().apply(&mut draft);
                let fields =
                    (step.fields & const { blended::<T>() }).filter(|field| blend(record, &mut draft, field, share));
                self.gliding |= fields;
                writes.push((step.header, Patch::of(&draft, fields)));
            }
        }
        self.at = self.at.max(self.until);
        writes
    }
}

/// Takes a field of `to` back to `share` of the way from its value in `from`. Returns whether its codec can hold that.
fn blend<T: Record>(from: &T, to: &mut T, field: usize, share: f64) -> bool {
    let ends = (numbers::read(from, field), numbers::read(to, field));
    let mut values = numbers::between(T::BLENDS[field], &ends.0, &ends.1, share);
    numbers::write(to, field, &values);
    if T::BLENDS[field] == Blend::Angular && to.encode_field(field, &mut BitCounter(0)).is_err() {
        // A blended angle is within half a turn of zero, and the codec may count from zero to a whole turn.
        values.iter_mut().for_each(|angle| *angle = angle.rem_euclid(std::f64::consts::TAU));
        numbers::write(to, field, &values);
    }
    // The server then holds the very value that viewers get, as it does for any other write of an owner's.
    numbers::round(to, field);
    to.encode_field(field, &mut BitCounter(0)).is_ok()
}
