//! A set of a page's slots as a bit mask, and its encoding on the wire.

use crate::wire::{ReadNumbers, WriteNumbers};
use lync_codec::{BitReader, BitWriter, DecodeError, Sink, Source, low_bits};
use std::num::NonZero;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

/// A record's place in its page.
pub(crate) type Slot = u8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Slots(u128);

impl Slots {
    pub const MAX: usize = 128;
    pub const NONE: Self = Self(0);

    #[inline]
    pub fn one(slot: Slot) -> Self {
        Self(1 << slot)
    }

    #[inline]
    pub fn one_if(wanted: bool, slot: Slot) -> Self {
        Self(u128::from(wanted) << slot)
    }

    #[inline]
    pub fn contains(self, slot: Slot) -> bool {
        let half = if slot < 64 { self.0 as u64 } else { (self.0 >> 64) as u64 };
        half >> (slot % 64) & 1 == 1
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Those of the slots that are lower than `end`.
    #[inline]
    pub fn below(self, end: Slot) -> Self {
        Self(self.0 & !u128::MAX.unbounded_shl(end.into()))
    }

    pub fn first_free(self) -> Slot {
        self.0.trailing_ones() as Slot
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Slot> {
        let (mut word, mut next, mut base) = (self.0 as u64, (self.0 >> 64) as u64, 0);
        std::iter::from_fn(move || {
            if word == 0 {
                (word, next, base) = (NonZero::new(next)?.get(), 0, 64);
            }
            let slot = base + word.trailing_zeros() as Slot;
            word &= word - 1;
            Some(slot)
        })
    }

    #[inline]
    pub fn filter(self, mut keep: impl FnMut(Slot) -> bool) -> Self {
        self.iter().fold(Self::NONE, |kept, slot| kept | Self::one_if(keep(slot), slot))
    }

    /// Writes at least one slot: how many, then the gaps between them in a Rice code that suits their density.
    #[inline]
    pub fn write(self, out: &mut BitWriter) {
        let count = self.len() as u32;
        let gaps = u128::BITS - self.0.leading_zeros() - count;
        let order = (gaps / count).max(1).ilog2();
        out.put_gamma((count - 1).into(), 1);
        out.put(order.into(), 3);
        let mut next = 0;
        for slot in self.iter() {
            let gap = u64::from(slot - next);
            let mut zeros = (gap >> order) as u32;
            while zeros > 32 {
                out.put(0, 32);
                zeros -= 32;
            }
            out.put(((gap & low_bits(order)) << 1 | 1) << zeros, zeros + 1 + order);
            next = slot + 1;
        }
    }

    #[inline]
    pub fn read(input: &mut BitReader) -> Result<Self, DecodeError> {
        let count = input.take_at_most(1, Self::MAX - 1, "a count of slots")? + 1;
        let order = input.take(3)? as u32;
        // Gaps are decoded from one peeked word until it runs out, which saves a call to the reader for each.
        let (mut words, mut next, mut ahead, mut used) = ([0u64; 2], 0, input.peek(), 0);
        for _ in 0..count {
            let zeros = ahead.trailing_zeros();
            let bits = zeros + 1 + order;
            if used + bits <= BitReader::PEEK_BITS {
                next += u64::from(zeros) << order | ahead >> (zeros + 1) & ((1 << order) - 1);
                (ahead, used) = (ahead >> bits, used + bits);
            } else {
                input.skip(used as usize)?;
                next += u64::from(input.take_unary()?) << order | input.take(order)?;
                (ahead, used) = (input.peek(), 0);
            }
            words[next as usize / 64 % 2] |= 1 << (next % 64);
            next += 1;
        }
        if next > Self::MAX as u64 {
            return Err(DecodeError::invalid("a slot is past its page"));
        }
        input.skip(used as usize)?;
        Ok(Self(u128::from(words[1]) << 64 | u128::from(words[0])))
    }
}

impl BitOr for Slots {
    type Output = Self;
    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Slots {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Slots {
    type Output = Self;
    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Slots {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl SubAssign for Slots {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        self.0 &= !other.0;
    }
}
