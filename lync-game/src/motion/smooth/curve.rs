//! The recent values of one interpolated field of one record, on a client.

use crate::motion::Moment;
use crate::motion::numbers::Values;
use lync_codec::{Delivery, Record};
use lync_runtime::{Tick, WholeTicks};
use std::collections::VecDeque;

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

pub(super) struct Key {
    pub at: Moment,
    pub values: Values,
    pub kind: Kind,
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
    pub fn of(jump: bool) -> Self {
        if jump { Self::Jump } else { Self::Move }
    }
}

/// Keys in the order of time. There is always at least one.
pub(super) struct Curve {
    keys: VecDeque<Key>,
    /// Whether the field is known to have stopped at the last key.
    pub resting: bool,
}

impl Curve {
    pub fn new(at: Moment, values: Values) -> Self {
        Self { keys: [Key { at, values, kind: Kind::Jump }].into(), resting: false }
    }

    #[inline]
    pub fn last(&self) -> &Key {
        self.keys.back().expect("a curve has a key")
    }

    /// Appends a key. One that is no later than the last replaces its values.
    #[inline]
    pub fn push(&mut self, key: Key) {
        self.resting = false;
        match self.keys.back_mut().filter(|last| last.at >= key.at) {
            Some(last) => {
                *last = Key { at: last.at, kind: Kind::of(last.kind == Kind::Jump || key.kind == Kind::Jump), ..key }
            }
            None => self.keys.push_back(key),
        }
    }

    /// Says that the field kept its last value until `at`.
    pub fn hold(&mut self, at: Moment) {
        if at > self.last().at {
            self.push(Key { at, values: self.last().values.clone(), kind: Kind::Move });
        }
    }

    /// Drops the keys that nothing from `at` onwards needs. The last two give the speed to extrapolate with.
    #[inline]
    pub fn forget_before(&mut self, at: Moment) {
        while self.keys.len() > 2 && self.keys[1].at <= at {
            match self.keys[1].kind {
                Kind::Guess if self.keys[2].at > at => break,
                Kind::Guess => self.keys.remove(1),
                _ => self.keys.pop_front(),
            };
        }
    }

    /// Two keys, and how far `at` is from the first to the second: over 1 if it is up to `reach` ticks past the end.
    pub fn span(&self, at: Moment, reach: f64) -> (&Key, &Key, f64) {
        let next = self.keys.partition_point(|key| key.at <= at);
        let (nearest, end) = (&self.keys[next.saturating_sub(1)], next.min(self.keys.len() - 1));
        let (from, to) = (&self.keys[end.saturating_sub(1)], &self.keys[end]);
        if end == 0 || to.kind == Kind::Jump {
            return (nearest, nearest, 0.0);
        }
        (from, to, at.min(to.at.plus(reach)).since(from.at) / to.at.since(from.at))
    }
}
