//! A field seen as plain numbers, and how to find its value between two ticks.

use std::marker::PhantomData;

/// How a field is drawn between two of its values. It is the word of the same name in `#[lync(..)]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Blend {
    /// It keeps each value until the tick of the next.
    #[default]
    Stepped,
    /// Each number moves in a straight line.
    Linear,
    /// Each number is in radians, and turns the short way round.
    Angular,
    /// It turns along a great circle: four numbers are a quaternion, and two or three a direction.
    Spherical,
}

/// A value that is a fixed count of numbers. Such a field can be interpolated, and is predicted without rounding.
///
/// It is implemented for floats, integers of up to 32 bits, arrays and tuples of those, and the vectors of `glam`
/// and `mint`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be interpolated",
    label = "not made of numbers",
    note = "`linear`, `angular` and `spherical` are for floats, integers of up to 32 bits, and arrays, tuples and vectors of those",
    note = "for your own type, implement `lync::codec::Numbers`"
)]
pub trait Numbers {
    /// How many numbers there are: the same for every value of the type.
    fn count(&self) -> usize;

    /// One of the numbers. `index` is below the count.
    fn number(&self, index: usize) -> f64;

    /// Replaces one of the numbers with the nearest that the type can hold.
    fn set_number(&mut self, index: usize, number: f64);
}

macro_rules! scalars {
    ($nearest:path: $($scalar:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Numbers for $scalar {
            fn count(&self) -> usize {
                1
            }

            fn number(&self, _: usize) -> f64 {
                f64::from(*self)
            }

            fn set_number(&mut self, _: usize, number: f64) {
                *self = $nearest(number) as Self;
            }
        }
    )*};
}
scalars!(std::convert::identity: f32, f64);
scalars!(f64::round: i8, i16, i32, u8, u16, u32);

#[diagnostic::do_not_recommend]
impl<T: Numbers, const N: usize> Numbers for [T; N] {
    #[inline]
    fn count(&self) -> usize {
        N * self.first().map_or(0, T::count)
    }

    #[inline]
    fn number(&self, index: usize) -> f64 {
        let each = self[0].count();
        self[index / each].number(index % each)
    }

    #[inline]
    fn set_number(&mut self, index: usize, number: f64) {
        let each = self[0].count();
        self[index / each].set_number(index % each, number);
    }
}

macro_rules! tuples {
    ($(($($part:ident $place:tt),*))*) => {$(
        #[diagnostic::do_not_recommend]
        #[allow(unused_assignments)]
        impl<$($part: Numbers),*> Numbers for ($($part,)*) {
            fn count(&self) -> usize {
                0 $(+ self.$place.count())*
            }

            fn number(&self, mut index: usize) -> f64 {
                $(match index.checked_sub(self.$place.count()) {
                    Some(rest) => index = rest,
                    None => return self.$place.number(index),
                })*
                0.0
            }

            fn set_number(&mut self, mut index: usize, number: f64) {
                $(match index.checked_sub(self.$place.count()) {
                    Some(rest) => index = rest,
                    None => return self.$place.set_number(index, number),
                })*
            }
        }
    )*};
}
tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

/// Finds out whether a field's type is [`Numbers`]: where it is, the inherent functions hide those of [`NoNumbers`].
pub struct Probe<T>(PhantomData<T>);

impl<T: Numbers> Probe<T> {
    #[inline]
    pub fn numbers(value: &T) -> Option<&dyn Numbers> {
        Some(value)
    }

    #[inline]
    pub fn numbers_mut(value: &mut T) -> Option<&mut dyn Numbers> {
        Some(value)
    }
}

pub trait NoNumbers<T> {
    #[inline]
    fn numbers(_: &T) -> Option<&dyn Numbers> {
        None
    }

    #[inline]
    fn numbers_mut(_: &mut T) -> Option<&mut dyn Numbers> {
        None
    }
}

impl<T> NoNumbers<T> for Probe<T> {}

/// Compiles only for a type that can be interpolated.
pub const fn blended<T: Numbers>(blend: Blend) -> Blend {
    blend
}

/// A field's type whose error can be measured.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not made of numbers, so it is either right or wrong and can have no `tolerance`",
    note = "for your own type, implement `lync::codec::Numbers`"
)]
pub trait Measurable {}

#[diagnostic::do_not_recommend]
impl<T: Numbers> Measurable for T {}

/// Compiles only for a type that can have a tolerance.
pub const fn measured<T: Measurable>(tolerance: f64) -> f64 {
    tolerance
}
