//! Floats at full width, `half` and `angle(step = s)`. None of them lets NaN or infinity through, in either direction.

use crate::coding::{Coding, Componentwise, SeesThrough, Setting, always};
use crate::exact::take_whole;
use crate::facts::{Facts, unless};
use crate::{Codec, DecodeError, Describer, Sink, Source, ValueError, low_bits};
use half::f16;
use std::f64::consts::{PI, TAU};
use std::fmt::Debug;

/// `f32` or `f64`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a float",
    label = "`f32` or `f64` is needed here",
    note = "`quant`, `half` and `angle` are for floats; an integer takes `int(a..=b)`, and a list `len(..), each(..)`"
)]
pub trait Float: Copy + Debug + PartialOrd + Into<f64> {
    const BITS: u32;

    fn narrow(wide: f64) -> Self;
    fn to_code(self) -> u64;
    fn from_code(code: u64) -> Self;
}

macro_rules! floats {
    ($($type:ident in $bits:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Float for $type {
            const BITS: u32 = $bits::BITS;

            #[inline]
            fn narrow(wide: f64) -> Self {
                wide as Self
            }

            #[inline]
            fn to_code(self) -> u64 {
                self.to_bits().into()
            }

            #[inline]
            fn from_code(code: u64) -> Self {
                Self::from_bits(code as $bits)
            }
        }

        #[diagnostic::do_not_recommend]
        impl Codec for $type {
            forward!(Self => FullWidth);
        }
    )*};
}
floats!(f32 in u32, f64 in u64);

/// The nearest whole number, for magnitudes below 2^51.
///
/// Adding 1.5 × 2^52 leaves it in the lowest bits of the sum. On baseline x86-64 `f64::round` is a library call.
#[inline]
pub const fn nearest(value: f64) -> i64 {
    const SHIFT: f64 = (3u64 << 51) as f64;
    (value + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits()) as i64
}

#[inline]
pub fn finite<T: Float>(value: T) -> Result<f64, ValueError> {
    #[cold]
    #[inline(never)]
    fn refuse(value: f64) -> ValueError {
        ValueError::invalid(format_args!("{value} is not a finite number"))
    }
    let wide: f64 = value.into();
    if wide.is_finite() { Ok(wide) } else { Err(refuse(wide)) }
}

#[inline]
fn decoded<T: Float>(value: T) -> Result<T, DecodeError> {
    if value.into().is_finite() { Ok(value) } else { Err(DecodeError::invalid("the float is not a finite number")) }
}

pub(super) struct FullWidth;

#[diagnostic::do_not_recommend]
impl<T: Float> Coding<T> for FullWidth {
    const FACTS: Facts = Facts::fixed(T::BITS);

    #[inline]
    fn encode(value: &T, sink: &mut impl Sink) -> Result<(), ValueError> {
        finite(*value)?;
        sink.put(value.to_code(), T::BITS);
        Ok(())
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<T, DecodeError> {
        decoded(T::from_code(source.take(T::BITS)?))
    }

    fn describe(describer: &mut Describer) {
        describer.facts(format_args!("f{}", T::BITS), <Self as Coding<T>>::FACTS);
    }

    #[inline]
    fn same(a: &T, b: &T) -> bool {
        a.to_code() == b.to_code()
    }

    fn widths(widths: &mut Vec<u32>) -> bool {
        always(widths, &[T::BITS])
    }
}

/// `half`: an IEEE 754 binary16.
pub struct Half<const CLAMP: bool>;

impl<const CLAMP: bool> SeesThrough for Half<CLAMP> {}
impl<const CLAMP: bool> Componentwise for Half<CLAMP> {}

impl<T: Float, const CLAMP: bool> Coding<T> for Half<CLAMP> {
    const FACTS: Facts = Facts::fixed(16);

    #[inline]
    fn encode(value: &T, sink: &mut impl Sink) -> Result<(), ValueError> {
        const MAX: f64 = f16::MAX.to_f64_const();
        let wide = if CLAMP { finite(*value)?.clamp(-MAX, MAX) } else { (*value).into() };
        if !(-MAX..=MAX).contains(&wide) {
            return Err(ValueError::outside(*value, -MAX, MAX));
        }
        if sink.is_exact() {
            return FullWidth::encode(value, sink);
        }
        // The `const` conversions are the ones that round alike on every processor.
        sink.put(f16::from_f64_const(wide).to_bits().into(), 16);
        Ok(())
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<T, DecodeError> {
        if source.is_exact() {
            return take_whole::<_, Self, FullWidth>(source);
        }
        decoded(T::narrow(f16::from_bits(source.take(16)? as u16).to_f64_const()))
    }

    fn describe(describer: &mut Describer) {
        describer.facts("half", <Self as Coding<T>>::FACTS);
    }

    #[inline]
    fn same(a: &T, b: &T) -> bool {
        a.to_code() == b.to_code()
    }

    fn widths(widths: &mut Vec<u32>) -> bool {
        always(widths, &[16])
    }
}

codings! {
    /// `angle(step = s)`: radians, counted from -π.
    ///
    /// The turn is cut into a power of two of parts, none larger than the step. That takes no more bits than the step
    /// itself would, keeps quarter turns exact, and makes the codes wrap round where the angle does.
    Angle;
}

impl<F: Setting<f64, N>, const N: usize> Angle<F, N> {
    const BITS: u32 = {
        let mut bits = 1;
        // A step such as `TAU / 256.0`, rounded to an `f32`, must not cost a ninth bit.
        while bits < 40 && TAU / (1u64 << bits) as f64 > F::VALUE * (1.0 + f32::EPSILON as f64) {
            bits += 1;
        }
        bits
    };
    const PART: f64 = TAU / (1u64 << Self::BITS) as f64;
    const ZERO: i64 = 1 << (Self::BITS - 1);
}

impl<T: Float, F: Setting<f64, N>, const N: usize> Coding<T> for Angle<F, N> {
    const FACTS: Facts = Facts::fixed(Self::BITS)
        .flawed(unless(
            F::VALUE > 0.0 && F::VALUE <= PI * (1.0 + f32::EPSILON as f64),
            "an angle's `step` is in radians, above zero and at most π: one degree is `step = 0.0175`",
        ))
        .flawed(unless(
            Self::BITS <= if T::BITS == 32 { 23 } else { 32 },
            "this `step` is finer than an angle can be sent: use a larger one, or leave `angle` out",
        ));

    #[inline]
    fn encode(value: &T, sink: &mut impl Sink) -> Result<(), ValueError> {
        if sink.is_exact() {
            return FullWidth::encode(value, sink);
        }
        let mut radians = finite(*value)?;
        if radians.abs() > 1e6 {
            // Only here could the count of parts be too large for `nearest`.
            radians %= TAU;
        }
        let parts = nearest(radians * const { 1.0 / Self::PART });
        sink.put((parts + Self::ZERO) as u64 & low_bits(Self::BITS), Self::BITS);
        Ok(())
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<T, DecodeError> {
        if source.is_exact() {
            return take_whole::<_, Self, FullWidth>(source);
        }
        Ok(T::narrow((source.take(Self::BITS)? as i64 - Self::ZERO) as f64 * Self::PART))
    }

    fn describe(describer: &mut Describer) {
        describer.facts(format_args!("angle(step = {:?})", F::VALUE as f32), <Self as Coding<T>>::FACTS);
    }

    #[inline]
    fn same(a: &T, b: &T) -> bool {
        a.to_code() == b.to_code()
    }

    fn widths(widths: &mut Vec<u32>) -> bool {
        always(widths, &[Self::BITS])
    }
}
