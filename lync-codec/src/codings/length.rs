//! `len(a..=b)`: the length itself, and lists.

use super::composite::try_each;
use crate::coding::{Coding, Componentwise, Plain, SeesThrough, Setting, take_up_to};
use crate::facts::{Facts, Marks};
use crate::{ClientId, DecodeError, Describer, Sink, Source, ValueError, bits_for};
use std::fmt::{self, Display};
use std::marker::PhantomData;

/// The most memory that a list gets on the word of its length. Past this, it grows as elements really arrive.
const TRUSTED_BYTES: usize = 4096;

/// The bounds in `len(min..=max)`. A length is sent as its distance from `min`, in the fewest bits.
#[derive(Clone, Copy)]
pub struct Length {
    min: usize,
    max: usize,
    mistake: Option<&'static str>,
}

impl Length {
    pub const fn new(min: i128, max: i128) -> Self {
        let mistake = if min > max {
            "this range is empty: write the lower bound first"
        } else if min < 0 || max > u32::MAX as i128 {
            "a length is from 0 to 4,294,967,295: write the most that the game needs, as in `len(0..=32)`"
        } else {
            return Self { min: min as usize, max: max as usize, mistake: None };
        };
        Self { min: 0, max: 0, mistake: Some(mistake) }
    }

    #[inline]
    const fn highest(self) -> u64 {
        (self.max - self.min) as u64
    }

    /// The facts of a length followed by that many elements.
    pub(crate) const fn of(self, element: Facts) -> Facts {
        Facts::fixed(bits_for(self.highest())).flawed(self.mistake).then(element.repeated(self.min, self.max))
    }

    /// Puts `len`, and tells whether it is within the bounds.
    #[inline]
    pub(crate) fn try_put(self, len: usize, sink: &mut impl Sink) -> bool {
        let fits = self.min <= len && len <= self.max;
        if fits {
            sink.put((len - self.min) as u64, bits_for(self.highest()));
        }
        fits
    }

    #[inline]
    pub(crate) fn put(self, len: usize, sink: &mut impl Sink) -> Result<(), ValueError> {
        if self.try_put(len, sink) { Ok(()) } else { Err(self.refuse(len)) }
    }

    #[cold]
    #[inline(never)]
    fn refuse(self, len: usize) -> ValueError {
        ValueError::invalid(format_args!("a length of {len} is outside {self}"))
    }

    /// Takes a length that the rest of the input can hold, at `min_bits` and at least one bit for each element.
    #[inline]
    pub(crate) fn take(self, min_bits: usize, source: &mut impl Source) -> Result<usize, DecodeError> {
        let len = self.min + take_up_to(source, self.highest())? as usize;
        if len <= source.remaining() / min_bits.max(1) { Ok(len) } else { Err(DecodeError::cut_short()) }
    }

    #[inline(always)]
    pub(crate) fn take_bytes(self, source: &mut impl Source) -> Result<Vec<u8>, DecodeError> {
        let len = self.take(8, source)?;
        source.take_vec(len)
    }
}

impl Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..={}", self.min, self.max)
    }
}

/// An element that takes no bits is sent as one zero bit, so that a few bytes cannot stand for billions of elements.
#[derive(Clone, Copy)]
pub(crate) struct Padding(bool);

impl Padding {
    pub const fn of(element: Facts) -> Self {
        Self(element.max_bits == 0)
    }

    pub const fn added_to(element: Facts) -> Facts {
        element.then(Facts::fixed(Self::of(element).0 as u32))
    }

    #[inline]
    pub fn put(self, sink: &mut impl Sink) {
        if self.0 {
            sink.put_bool(false);
        }
    }

    #[inline]
    pub fn take(self, source: &mut impl Source) -> Result<(), DecodeError> {
        if self.0 && source.take_bool()? { Err(DecodeError::unused_code(1, 0)) } else { Ok(()) }
    }
}

/// `len(..)`, with the coding `E` of `each(..)` for the elements and `K` of `keys(..)` for a map's keys.
pub struct Len<F, const N: usize, E = Plain, K = Plain>(PhantomData<(F, E, K)>);

impl<F, const N: usize, E, K> SeesThrough for Len<F, N, E, K> {}
impl<F, const N: usize, E, K> Componentwise for Len<F, N, E, K> {}

impl<T, E: Coding<T>, F: Setting<Length, N>, const N: usize> Coding<Vec<T>> for Len<F, N, E> {
    const FACTS: Facts = F::VALUE.of(Padding::added_to(E::FACTS));
    const MARKS: Marks = E::MARKS;

    #[inline]
    fn encode(values: &Vec<T>, sink: &mut impl Sink) -> Result<(), ValueError> {
        F::VALUE.put(values.len(), sink)?;
        if let Some(bytes) = E::as_bytes(values) {
            sink.put_bytes(bytes);
            return Ok(());
        }
        try_each(values, |value| {
            const { Padding::of(E::FACTS) }.put(sink);
            E::encode(value, sink)
        })
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<Vec<T>, DecodeError> {
        if let Some(from_bytes) = E::FROM_BYTES {
            return F::VALUE.take_bytes(source).map(from_bytes);
        }
        let len = F::VALUE.take(E::FACTS.min_bits, source)?;
        let mut values = Vec::with_capacity(len.min(TRUSTED_BYTES / size_of::<T>().max(1)));
        for index in 0..len {
            const { Padding::of(E::FACTS) }.take(source)?;
            values.push(E::decode(source).map_err(|error| error.at(index))?);
        }
        Ok(values)
    }

    fn describe(describer: &mut Describer) {
        describer.facts(format_args!("list({})", F::VALUE), <Self as Coding<Vec<T>>>::FACTS);
        E::describe(describer);
    }

    #[inline]
    fn same(a: &Vec<T>, b: &Vec<T>) -> bool {
        match (E::as_bytes(a), E::as_bytes(b)) {
            (Some(a), Some(b)) => a == b,
            _ => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| E::same(a, b)),
        }
    }

    #[inline]
    fn validate(values: &Vec<T>, sender: ClientId) -> Result<(), ValueError> {
        try_each(values, |value| E::validate(value, sender))
    }
}
