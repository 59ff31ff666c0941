//! The recent values of one interpolated field of one record, on a client.

use crate::motion::Moment;
use lync_codec::{Delivery, Numbers, Record};
use lync_runtime::{Tick, WholeTicks};
use smallvec::SmallVec;

/// The ticks from one value of a field that keeps changing to the next. They vary by one if its `hz` does not divide
/// the server's.
#[derive(Clone, Copy)]
pub(super) struct Period {
    shortest: u64,
    pub longest: u64,
}

impl Period {
    #[inline]
    pub fn of<T: Record>(field: usize, tick_hz: u32) -> Self {
        match T::FIELDS[field].delivery {
            Delivery::Newest { hz: Some(hz) } if hz < tick_hz => {
                Self { shortest: (tick_hz / hz).into(), longest: tick_hz.div_ceil(hz).into() }
            }
            _ => Self { shortest: 1, longest: 1 },
        }
    }

    /// The longest of any interpolated field.
    pub fn slowest<T: Record>(tick_hz: u32) -> u64 {
        let fields = const { crate::motion::numbers::blended::<T>() }.iter();
        fields.map(|field| Self::of::<T>(field, tick_hz).longest).max().unwrap_or(1)
    }

    /// Whether a field that was published at `last` had a turn before `end` which is known to have gone unused.
    pub fn shows_rest(self, last: Tick, end: Tick, whole: WholeTicks) -> bool {
        let all_whole = |from: u64, to: u64| (from..=to).all(|tick| whole.contains(Tick(tick)));
        let (turn, latest) = (last + self.longest, whole.last().min(end - 1));
        turn <= latest
            && (all_whole(last.0 + self.shortest, turn.0)
                || (turn.max(latest - WholeTicks::MEMORY).0..=latest.0)
                    .rev()
                    .any(|to| all_whole(to + 1 - self.longest, to)))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// The value is reached by moving from the one before.
    Move,
    Jump,
    /// The value is only what was drawn while the next was late, so it says nothing of the field's speed.
    Guess,
}

impl Kind {
    #[inline]
    pub fn of(jump: bool) -> Self {
        if jump { Self::Jump } else { Self::Move }
    }
}

/// Where a curve ends. With the field's value, it is all that a record at rest needs to keep of one.
#[derive(Clone, Copy)]
pub(super) struct End {
    pub at: Moment,
    /// Whether the field is known to have stopped there.
    pub resting: bool,
}

/// Two values, and how far a moment is from the first to the second.
pub(super) struct Span<'a> {
    pub from: &'a [f64],
    pub to: &'a [f64],
    pub share: f64,
}

/// Keys in the order of time, each a moment and a value. There is always at least one.
///
/// A position's keys fit inline at the usual delays, so that a frame reads the moving records' curves straight through.
pub(super) struct Curve {
    pub end: End,
    /// The count of numbers in a value.
    width: usize,
    keys: SmallVec<[(Moment, Kind); 6]>,
    values: SmallVec<[f64; 18]>,
}

impl Curve {
    #[inline]
    pub fn new(end: End, value: &dyn Numbers) -> Self {
        let mut curve = Self { end, width: value.count(), keys: SmallVec::new(), values: SmallVec::new() };
        curve.push(end.at, Kind::Jump, |index| value.number(index));
        Self { end, ..curve }
    }

    /// Appends a key with these numbers. One that is no later than the last replaces its value.
    #[inline]
    pub fn push(&mut self, at: Moment, kind: Kind, number: impl Fn(usize) -> f64) {
        match self.keys.last_mut().filter(|(last, _)| *last >= at) {
            Some((_, last)) => {
                *last = Kind::of(*last == Kind::Jump || kind == Kind::Jump);
                self.values.truncate(self.values.len() - self.width);
            }
            None => self.keys.push((at, kind)),
        }
        self.end = End { at: self.end.at.max(at), resting: false };
        (0..self.width).for_each(|index| self.values.push(number(index)));
    }

    /// Says that the field kept its last value until `at`.
    #[inline]
    pub fn hold(&mut self, at: Moment) {
        if at > self.end.at {
            self.keys.push((at, Kind::Move));
            self.end = End { at, resting: false };
            (0..self.width).for_each(|_| self.values.push(self.values[self.values.len() - self.width]));
        }
    }

    /// Drops the keys that nothing from `at` onwards needs. The last two give the speed to extrapolate with.
    #[inline]
    pub fn forget_before(&mut self, at: Moment) {
        let (keys, values, width, mut first) = (&mut self.keys[..], &mut self.values[..], self.width, 0);
        while let [kept, (second, kind), (third, _), ..] = keys[first..]
            && second <= at
            && (kind != Kind::Guess || third <= at)
        {
            if kind == Kind::Guess {
                keys[first + 1] = kept;
                values.copy_within(first * width..(first + 1) * width, (first + 1) * width);
            }
            first += 1;
        }
        if first > 0 {
            let left = keys.len() - first;
            keys.copy_within(first.., 0);
            values.copy_within(first * width.., 0);
            self.keys.truncate(left);
            self.values.truncate(left * width);
        }
    }

    /// The keys on either side of `at`. The share is over 1 if it is past the end, which it can be up to `limit`.
    #[inline]
    pub fn span(&self, at: Moment, limit: Moment) -> Span<'_> {
        let (keys, values) = (&self.keys[..], &self.values[..]);
        let value = |key: usize| &values[key * self.width..][..self.width];
        let next = keys.iter().take_while(|(key, _)| *key <= at).count();
        let to = next.min(keys.len() - 1);
        if to == 0 || keys[to].1 == Kind::Jump {
            let nearest = value(next.saturating_sub(1));
            return Span { from: nearest, to: nearest, share: 0.0 };
        }
        let (start, end) = (keys[to - 1].0, keys[to].0);
        Span { from: value(to - 1), to: value(to), share: at.min(limit).since(start) / end.since(start) }
    }
}
