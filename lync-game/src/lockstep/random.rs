//! Luck that is the same everywhere.

use lync_codec::{Codec, DecodeError, Describer, Sink, Source, ValueError};
use rand_pcg::Pcg32;
use rand_pcg::rand_core::Rng as _;
use std::fmt;
use std::ops::RangeInclusive;

/// The stream of the generator's reference demonstration, whose published output the tests compare with.
const STREAM: u64 = 54;

/// A seeded generator, PCG32, whose output is the same on every platform and in every release. It is no use for secrets.
///
/// Ranges and shuffles are here because those of `rand` may change between its releases.
#[derive(Clone, PartialEq, Eq)]
pub struct Rng(Pcg32);

impl Rng {
    /// The generator of this seed.
    pub fn new(seed: u64) -> Self {
        Self(Pcg32::new(seed, STREAM))
    }

    /// Any `u32`.
    pub fn u32(&mut self) -> u32 {
        self.0.next_u32()
    }

    /// Any `u64`.
    pub fn u64(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A number below `bound`, each as likely as the others.
    ///
    /// # Panics
    /// If `bound` is zero.
    pub fn below(&mut self, bound: u32) -> u32 {
        assert!(bound > 0, "no number is below zero");
        let surplus = bound.wrapping_neg() % bound;
        loop {
            let draw = self.u32();
            if draw >= surplus {
                return draw % bound;
            }
        }
    }

    /// A number in `range`, each as likely as the others.
    ///
    /// # Panics
    /// If the range is empty.
    pub fn range(&mut self, range: RangeInclusive<i32>) -> i32 {
        assert!(!range.is_empty(), "the range {range:?} is empty");
        let count = range.end().abs_diff(*range.start()).checked_add(1);
        range.start().wrapping_add_unsigned(match count {
            Some(count) => self.below(count),
            None => self.u32(),
        })
    }

    /// True `times` times out of `of`.
    ///
    /// # Panics
    /// If `of` is zero.
    pub fn chance(&mut self, times: u32, of: u32) -> bool {
        self.below(of) < times
    }

    /// One of the items, unless there are none.
    pub fn choose<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        (!items.is_empty()).then(|| &items[self.index(items.len())])
    }

    /// Puts the items in an order that is as likely as any other.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.index(last + 1));
        }
    }

    fn index(&mut self, len: usize) -> usize {
        self.below(len.try_into().expect("a list has fewer than 2^32 items")) as usize
    }
}

#[diagnostic::do_not_recommend]
impl Codec for Rng {
    const MAX_BITS: usize = 64;

    fn encode(&self, sink: &mut impl Sink) -> Result<(), ValueError> {
        self.0.state().encode(sink)
    }

    fn decode(source: &mut impl Source) -> Result<Self, DecodeError> {
        Ok(Self(Pcg32::from_state(u64::decode(source)?, STREAM)))
    }

    fn describe(describer: &mut Describer) {
        describer.codec("pcg32", 64, 64);
    }

    fn same(&self, other: &Self) -> bool {
        self == other
    }
}

impl fmt::Debug for Rng {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Rng({:#018x})", self.0.state())
    }
}
