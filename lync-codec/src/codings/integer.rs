//! `bool` and the integers: at full width, `int(a..=b)` and `varint`.

use crate::codec::FromBytes;
use crate::coding::{Coding, Componentwise, SeesThrough, Setting, always, take_up_to};
use crate::exact::take_whole;
use crate::facts::Facts;
use crate::{Codec, DecodeError, Describer, Sink, Source, ValueError, bits_for, low_bits};
use std::fmt::Debug;

/// A primitive integer. `usize` and `isize` have 64 bits on the wire, whatever the machine.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an integer",
    label = "an integer is needed here",
    note = "`int` and `varint` are for integers; a float takes `quant(a..=b, step = s)`, and a list `len(..), each(..)`"
)]
pub trait Integer: Copy + Debug + PartialEq + TryFrom<i128> + TryFrom<u128> {
    const NAME: &'static str;
    const BITS: u32;
    const MIN: i128;
    /// The greatest value, or as near to it as an `i128` gets.
    const MAX: i128;

    /// The value, or as near to it as an `i128` gets.
    fn widen(self) -> i128;
    /// The lowest bits of the value, in two's complement.
    fn to_bits(self) -> u128;
    /// The value with these lowest bits.
    fn wrap(wide: i128) -> Self;
}

/// A bound, given again in its own type so that a float is refused instead of being cut.
pub const fn whole<T: Integer>(wide: i128, _as_written: T) -> i128 {
    wide
}

#[inline]
fn narrow<T: Integer>(wide: u128) -> Result<T, DecodeError> {
    let value = if T::MIN < 0 { T::try_from(wide as i128).ok() } else { T::try_from(wide).ok() };
    value.ok_or_else(|| DecodeError::invalid("the number is too large for this machine's `usize` or `isize`"))
}

/// All of a type's bits. A signed value counts up from the least, so that -1 and 0 are neighbours.
struct FullWidth;

impl FullWidth {
    const fn offset<T: Integer>() -> u128 {
        if T::MIN < 0 { 1 << (T::BITS - 1) } else { 0 }
    }
}

#[diagnostic::do_not_recommend]
impl<T: Integer> Coding<T> for FullWidth {
    const FACTS: Facts = Facts::fixed(T::BITS).keyable(true);

    #[inline]
    fn encode(value: &T, sink: &mut impl Sink) -> Result<(), ValueError> {
        let code = value.to_bits().wrapping_add(Self::offset::<T>());
        sink.put(code as u64, T::BITS.min(64));
        if T::BITS > 64 {
            sink.put((code >> 64) as u64, 64);
        }
        Ok(())
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<T, DecodeError> {
        let low = source.take(T::BITS.min(64))?;
        let high = if T::BITS > 64 { source.take(64)? } else { 0 };
        narrow((u128::from(high) << 64 | u128::from(low)).wrapping_sub(Self::offset::<T>()))
    }

    fn describe(describer: &mut Describer) {
        describer.facts(T::NAME, <Self as Coding<T>>::FACTS);
    }

    #[inline]
    fn same(a: &T, b: &T) -> bool {
        a == b
    }

    fn widths(widths: &mut Vec<u32>) -> bool {
        if T::BITS > 64 { always(widths, &[64, 64]) } else { always(widths, &[T::BITS]) }
    }
}

macro_rules! integers {
    ($($type:ident as $wire:ident $({ $($extra:item)* })?),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Integer for $type {
            const NAME: &'static str = stringify!($wire);
            const BITS: u32 = $wire::BITS;
            const MIN: i128 = $type::MIN as i128;
            const MAX: i128 = if ($type::MAX as i128) < 0 { i128::MAX } else { $type::MAX as i128 };

            #[inline]
            fn widen(self) -> i128 {
                i128::try_from(self).ok().unwrap_or(i128::MAX)
            }

            #[inline]
            fn to_bits(self) -> u128 {
                self as u128
            }

            #[inline]
            fn wrap(wide: i128) -> Self {
                wide as Self
            }
        }

        #[diagnostic::do_not_recommend]
        impl Codec for $type {
            forward!(Self => FullWidth);
            $($($extra)*)?
        }
    )*};
}
integers!(u16 as u16, u32 as u32, u64 as u64, u128 as u128, usize as u64);
integers!(i8 as i8, i16 as i16, i32 as i32, i64 as i64, i128 as i128, isize as i64);
integers!(u8 as u8 {
    const FROM_BYTES: Option<FromBytes<u8>> = Some(|bytes| bytes);

    #[inline]
    fn as_bytes(values: &[u8]) -> Option<&[u8]> {
        Some(values)
    }
});

#[diagnostic::do_not_recommend]
impl Codec for bool {
    const MAX_BITS: usize = 1;
    const FACTS: Facts = Facts::fixed(1).keyable(true);

    #[inline]
    fn encode(&self, sink: &mut impl Sink) -> Result<(), ValueError> {
        sink.note_control(None);
        sink.put_bool(*self);
        Ok(())
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<Self, DecodeError> {
        source.take_bool()
    }

    fn describe(describer: &mut Describer) {
        describer.facts("bool", Self::FACTS);
    }

    #[inline]
    fn same(&self, other: &Self) -> bool {
        self == other
    }

    fn widths(widths: &mut Vec<u32>) -> bool {
        always(widths, &[1])
    }
}

/// The numbers in `int(min..=max)`.
#[derive(Clone, Copy)]
pub struct IntRange {
    pub min: i128,
    pub max: i128,
    pub clamp: bool,
}

impl IntRange {
    #[inline]
    const fn highest(self) -> u64 {
        self.max.wrapping_sub(self.min) as u64
    }

    const fn mistake<T: Integer>(self) -> Option<&'static str> {
        if self.min > self.max {
            Some("this range is empty: write the lower bound first")
        } else if self.min < T::MIN || self.max > T::MAX {
            Some("this range does not fit the field's integer type: narrow the range, or use a wider type")
        } else if self.max.abs_diff(self.min) > u64::MAX as u128 {
            Some("`int` spans at most 64 bits: leave it out, or write `varint`")
        } else {
            None
        }
    }
}

codings! {
    /// `int(a..=b)`: the distance from `a`, in the fewest bits.
    Int;
}

impl<T: Integer, F: Setting<IntRange, N>, const N: usize> Coding<T> for Int<F, N> {
    const FACTS: Facts =
        Facts::fixed(bits_for(F::VALUE.highest())).keyable(!F::VALUE.clamp).flawed(F::VALUE.mistake::<T>());

    #[inline]
    fn encode(value: &T, sink: &mut impl Sink) -> Result<(), ValueError> {
        let IntRange { min, max, clamp } = F::VALUE;
        let wide = if clamp { value.widen().clamp(min, max) } else { value.widen() };
        if wide < min || wide > max || (!clamp && T::wrap(wide) != *value) {
            return Err(ValueError::outside(*value, min, max));
        }
        if clamp && sink.is_exact() {
            return FullWidth::encode(value, sink);
        }
        sink.put(wide.wrapping_sub(min) as u64, bits_for(F::VALUE.highest()));
        Ok(())
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<T, DecodeError> {
        if F::VALUE.clamp && source.is_exact() {
            return take_whole::<_, Self, FullWidth>(source);
        }
        Ok(T::wrap(F::VALUE.min + i128::from(take_up_to(source, F::VALUE.highest())?)))
    }

    fn describe(describer: &mut Describer) {
        describer.facts(format_args!("int({}..={})", F::VALUE.min, F::VALUE.max), <Self as Coding<T>>::FACTS);
    }

    #[inline]
    fn same(a: &T, b: &T) -> bool {
        a == b
    }

    fn widths(widths: &mut Vec<u32>) -> bool {
        always(widths, &[bits_for(F::VALUE.highest())])
    }
}

/// `varint`: groups of seven bits, lowest first, each with an eighth that says whether more follow.
///
/// The type's last group has only the bits that are left. Signed values are zigzagged: 0, -1, 1, -2.
pub struct Varint;

impl SeesThrough for Varint {}
impl Componentwise for Varint {}

impl<T: Integer> Coding<T> for Varint {
    const FACTS: Facts = Facts::between(8, (T::BITS + (T::BITS - 1) / 7) as usize).keyable(true);

    #[inline]
    fn encode(value: &T, sink: &mut impl Sink) -> Result<(), ValueError> {
        let bits = value.to_bits();
        let mut rest = if T::MIN < 0 { bits << 1 ^ (bits as i128 >> 127) as u128 } else { bits };
        for _ in 0..(T::BITS - 1) / 7 {
            let more = rest > 0x7f;
            sink.put(rest as u64 & 0x7f | u64::from(more) << 7, 8);
            if !more {
                return Ok(());
            }
            rest >>= 7;
        }
        sink.put(rest as u64, (T::BITS - 1) % 7 + 1);
        Ok(())
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<T, DecodeError> {
        let (mut code, mut shift) = (0, 0);
        loop {
            let left = T::BITS - shift;
            let group = source.take(if left > 7 { 8 } else { left })?;
            code |= u128::from(group & low_bits(7)) << shift;
            if group == 0 && shift > 0 {
                return Err(DecodeError::invalid("a varint is longer than its value needs"));
            } else if group <= 0x7f {
                return narrow(if T::MIN < 0 { code >> 1 ^ (code & 1).wrapping_neg() } else { code });
            }
            shift += 7;
        }
    }

    fn describe(describer: &mut Describer) {
        describer.facts(format_args!("varint {}", T::NAME), <Self as Coding<T>>::FACTS);
    }

    #[inline]
    fn same(a: &T, b: &T) -> bool {
        a == b
    }
}
