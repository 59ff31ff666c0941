//! The recent values of one interpolated field of one record, on a client.

use crate::motion::Moment;
use crate::motion::numbers::Values;
use crate::{Tick, WholeTicks};
use lync_codec::{Delivery, Numbers, Record};
use smallvec::SmallVec;

/// The ticks from one value of a field that keeps changing to the next. They vary by one if its `hz` does not divide
/// the server's.
#[derive(Clone, Copy)]
pub(super) struct Period {
    pub shortest: u64,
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
pub(super) enum KeyKind {
    /// The value is reached by moving from the one before.
    Move,
    Jump,
    /// The value is only what was drawn, or assumed, while the next was late, so it says nothing of the field's speed.
    Guess,
}

impl KeyKind {
    #[inline]
    pub fn of(jump: bool) -> Self {
        if jump { Self::Jump } else { Self::Move }
    }
}

/// Where a curve ends. With the field's value, it is all that a record at rest needs to keep of one.
#[derive(Clone, Copy)]
pub(super) struct CurveEnd {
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

/// A key's moment and kind in one word, which lies among the numbers and is never used as one.
#[derive(Clone, Copy)]
struct KeyHeader(f64);

impl KeyHeader {
    #[inline]
    fn new(at: Moment, kind: KeyKind) -> Self {
        Self(f64::from_bits((at.0.clamp(i64::MIN >> 2, i64::MAX >> 2) << 2 | kind as i64) as u64))
    }

    #[inline]
    fn at(self) -> Moment {
        Moment(self.0.to_bits() as i64 >> 2)
    }

    #[inline]
    fn is(self, kind: KeyKind) -> bool {
        self.0.to_bits() & 3 == kind as u64
    }
}

/// Keys in the order of time, each a [`KeyHeader`] and then a value's numbers. There is always at least one.
///
/// A position's keys fit inline at the usual delays, so that a frame reads the moving records' curves straight through.
/// Each call is told the `width`, the count of numbers in a value, because its caller has that as a constant.
pub(super) struct Curve {
    words: SmallVec<[f64; 20]>,
    /// Whether the field is known to have stopped at the last key.
    pub resting: bool,
    /// Whether the last key has come since the last frame, so that nothing has been drawn from it.
    pub is_fresh: bool,
}

impl Curve {
    #[inline]
    pub fn new(CurveEnd { at, resting }: CurveEnd, value: &dyn Numbers) -> Self {
        let mut words = SmallVec::new();
        words.push(KeyHeader::new(at, KeyKind::Jump).0);
        (0..value.count()).for_each(|index| words.push(value.number(index)));
        Self { words, resting, is_fresh: false }
    }

    #[inline]
    pub fn end(&self, width: usize) -> CurveEnd {
        CurveEnd { at: KeyHeader(self.words[self.words.len() - 1 - width]).at(), resting: self.resting }
    }

    /// The ticks from the last key but one to the last, if there are two.
    pub fn last_step(&self, width: usize) -> Option<f64> {
        let before = self.words.len().checked_sub(2 * (1 + width))?;
        Some(self.end(width).at.since(KeyHeader(self.words[before]).at()))
    }

    /// A word from each cache line of a short curve.
    #[inline]
    pub fn peek(&self) -> u64 {
        let words = &self.words[..];
        words[0].to_bits() ^ words[words.len() / 2].to_bits() ^ words[words.len() - 1].to_bits()
    }

    /// Appends a key with these numbers. One that is no later than the last replaces its value.
    #[inline(always)]
    pub fn push(&mut self, width: usize, at: Moment, kind: KeyKind, number: impl Fn(usize) -> f64) {
        let start = self.words.len() - 1 - width;
        let (last, mut stamp) = (KeyHeader(self.words[start]), KeyHeader::new(at, kind));
        if last.at() >= stamp.at() {
            stamp = KeyHeader::new(last.at(), KeyKind::of(last.is(KeyKind::Jump) || kind == KeyKind::Jump));
            self.words.truncate(start);
        }
        (self.resting, self.is_fresh) = (false, true);
        self.words.push(stamp.0);
        (0..width).for_each(|index| self.words.push(number(index)));
    }

    /// The first jump after `at`.
    pub fn next_jump(&self, width: usize, at: Moment) -> Option<Moment> {
        let headers = self.words.iter().step_by(1 + width).skip(1).map(|&word| KeyHeader(word));
        headers.filter(|header| header.is(KeyKind::Jump)).map(KeyHeader::at).find(|&jump| jump > at)
    }

    /// Says that the field kept its last value until `at`, which is later. An outage can look like a rest, and the leap
    /// at its end must not be continued, so this is only ever a guess.
    pub fn hold(&mut self, width: usize, at: Moment) {
        let last = Values::from_slice(&self.words[self.words.len() - width..]);
        self.push(width, at, KeyKind::Guess, |index| last[index]);
    }

    /// Drops the keys that nothing from `at` onwards needs. The last two give the speed to extrapolate with.
    #[inline(always)]
    pub fn forget_before(&mut self, width: usize, at: Moment) {
        let (words, size, mut first) = (&mut self.words[..], 1 + width, 0);
        while let Some(&third) = words.get(first + 2 * size)
            && let second = KeyHeader(words[first + size])
            && second.at() <= at
        {
            if second.is(KeyKind::Guess) {
                if KeyHeader(third).at() > at {
                    break;
                }
                words.copy_within(first..first + size, first + size);
            }
            first += size;
        }
        if first > 0 {
            let left = words.len() - first;
            words.copy_within(first.., 0);
            self.words.truncate(left);
        }
    }

    /// The keys on either side of `at`. The share is over 1 if it is past the end, which it can be up to `limit`.
    #[inline(always)]
    pub fn span(&self, width: usize, at: Moment, limit: Moment) -> Span<'_> {
        let (mut from, mut later) = self.words.split_at(1 + width);
        let stays = |key| Span { from: key, to: key, share: 0.0 };
        while let Some((to, rest)) = later.split_at_checked(1 + width) {
            let (start, end) = (KeyHeader(from[0]).at(), KeyHeader(to[0]));
            if end.at() > at || rest.is_empty() {
                return match end.is(KeyKind::Jump) {
                    true if end.at() <= at => stays(&to[1..]),
                    false if start <= at => Span {
                        from: &from[1..],
                        to: &to[1..],
                        share: at.min(limit).since(start) / end.at().since(start),
                    },
                    _ => stays(&from[1..]),
                };
            }
            (from, later) = (to, rest);
        }
        stays(&from[1..])
    }
}
