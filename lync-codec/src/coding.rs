//! A `#[lync(..)]` attribute as a type.
//!
//! The macros turn an attribute into a [`Coding`] and leave the rest to trait resolution, so no type is recognised by
//! its spelling. The attribute's numbers become a [`Setting`], so that they are constants wherever they are used.

use crate::codec::FromBytes;
use crate::facts::{Facts, Marks};
use crate::{ClientId, Codec, DecodeError, Describer, Sink, Source, ValueError};

/// One way to send a `T`. The items mean what those of [`Codec`] do.
#[diagnostic::on_unimplemented(
    message = "this attribute does not fit the type `{T}`",
    label = "not for `{T}`",
    note = "`int` and `varint` are for integers; `quant`, `half` and `angle` for floats",
    note = "`unit` is for `[f32; 3]` and `quat` for `[f32; 4]`; `axes` needs one codec for each component",
    note = "`len` is for `String`, `Vec`, maps and sets, whose elements take `each(..)` and a map's keys `keys(..)`"
)]
pub trait Coding<T> {
    const FACTS: Facts;
    const MARKS: Marks = Marks::NONE;
    const FROM_BYTES: Option<FromBytes<T>> = None;

    fn encode(value: &T, sink: &mut impl Sink) -> Result<(), ValueError>;
    fn decode(source: &mut impl Source) -> Result<T, DecodeError>;
    fn describe(describer: &mut Describer);
    fn same(a: &T, b: &T) -> bool;

    /// Replaces `value` with a decoded one. After an error it is as it was.
    #[inline]
    fn decode_into(value: &mut T, source: &mut impl Source) -> Result<(), DecodeError> {
        *value = Self::decode(source)?;
        Ok(())
    }

    #[inline]
    fn validate(_value: &T, _sender: ClientId) -> Result<(), ValueError> {
        Ok(())
    }

    fn widths(_widths: &mut Vec<u32>) -> bool {
        false
    }

    #[inline]
    fn as_bytes(_values: &[T]) -> Option<&[u8]> {
        None
    }
}

/// The `N`th constant in a field's attribute.
pub trait Setting<S, const N: usize> {
    const VALUE: S;
}

/// A coding that, on an `Option` or a maths library's vector, applies to what is inside.
pub trait SeesThrough {}

/// A coding that, on an array or tuple, applies to each component.
pub trait Componentwise: SeesThrough {}

/// No attribute: the type's own [`Codec`].
pub struct Plain;

impl<T: Codec> Coding<T> for Plain {
    const FACTS: Facts = T::FACTS;
    const MARKS: Marks = T::MARKS;
    const FROM_BYTES: Option<FromBytes<T>> = T::FROM_BYTES;

    #[inline]
    fn encode(value: &T, sink: &mut impl Sink) -> Result<(), ValueError> {
        value.encode(sink)
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<T, DecodeError> {
        T::decode(source)
    }

    fn describe(describer: &mut Describer) {
        T::describe(describer);
    }

    #[inline]
    fn same(a: &T, b: &T) -> bool {
        a.same(b)
    }

    #[inline]
    fn validate(value: &T, sender: ClientId) -> Result<(), ValueError> {
        value.validate(sender)
    }

    fn widths(widths: &mut Vec<u32>) -> bool {
        T::widths(widths)
    }

    #[inline]
    fn as_bytes(values: &[T]) -> Option<&[u8]> {
        T::as_bytes(values)
    }
}

/// Stands in for an attribute that the macro has refused, so that no other error follows from it.
pub struct Broken;

impl<T> Coding<T> for Broken {
    const FACTS: Facts = Facts::fixed(0).keyable(true);

    fn encode(_: &T, _: &mut impl Sink) -> Result<(), ValueError> {
        Err(ValueError::invalid("the field has no codec"))
    }

    fn decode(_: &mut impl Source) -> Result<T, DecodeError> {
        Err(DecodeError::invalid("the field has no codec"))
    }

    fn describe(_: &mut Describer) {}

    fn same(_: &T, _: &T) -> bool {
        false
    }
}

/// The items of a `Coding<$value>` or, with `Self`, of a `Codec`, that hand all the work to `$to`.
macro_rules! forward {
    (Self => $to:ty) => {
        const MAX_BITS: usize = <Self as $crate::Codec>::FACTS.max_bits;
        forward!(@shared Self => $to);

        #[inline]
        fn encode(&self, sink: &mut impl $crate::Sink) -> Result<(), $crate::ValueError> {
            <$to as $crate::coding::Coding<Self>>::encode(self, sink)
        }

        #[inline]
        fn same(&self, other: &Self) -> bool {
            <$to as $crate::coding::Coding<Self>>::same(self, other)
        }

        #[inline]
        fn validate(&self, sender: $crate::ClientId) -> Result<(), $crate::ValueError> {
            <$to as $crate::coding::Coding<Self>>::validate(self, sender)
        }
    };
    (@shared $value:ty => $to:ty) => {
        const FACTS: $crate::facts::Facts = <$to as $crate::coding::Coding<$value>>::FACTS;
        const MARKS: $crate::facts::Marks = <$to as $crate::coding::Coding<$value>>::MARKS;

        #[inline]
        fn decode(source: &mut impl $crate::Source) -> Result<$value, $crate::DecodeError> {
            <$to as $crate::coding::Coding<$value>>::decode(source)
        }

        fn describe(describer: &mut $crate::Describer) {
            <$to as $crate::coding::Coding<$value>>::describe(describer);
        }

        fn widths(widths: &mut Vec<u32>) -> bool {
            <$to as $crate::coding::Coding<$value>>::widths(widths)
        }
    };
    ($value:ty => $to:ty) => {
        forward!(@shared $value => $to);

        #[inline]
        fn encode(value: &$value, sink: &mut impl $crate::Sink) -> Result<(), $crate::ValueError> {
            <$to as $crate::coding::Coding<$value>>::encode(value, sink)
        }

        #[inline]
        fn decode_into(value: &mut $value, source: &mut impl $crate::Source) -> Result<(), $crate::DecodeError> {
            <$to as $crate::coding::Coding<$value>>::decode_into(value, source)
        }

        #[inline]
        fn same(a: &$value, b: &$value) -> bool {
            <$to as $crate::coding::Coding<$value>>::same(a, b)
        }

        #[inline]
        fn validate(value: &$value, sender: $crate::ClientId) -> Result<(), $crate::ValueError> {
            <$to as $crate::coding::Coding<$value>>::validate(value, sender)
        }
    };
}

/// Declares codings that take their numbers from the `N`th setting of the field `F`.
macro_rules! codings {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        pub struct $name<F, const N: usize>(std::marker::PhantomData<F>);
        impl<F, const N: usize> $crate::coding::SeesThrough for $name<F, N> {}
        impl<F, const N: usize> $crate::coding::Componentwise for $name<F, N> {}
    )*};
}

/// Takes a number that is at most `highest`, from the fewest bits that hold one.
#[inline]
pub fn take_up_to(source: &mut impl Source, highest: u64) -> Result<u64, DecodeError> {
    let code = source.take(crate::bits_for(highest))?;
    if code <= highest { Ok(code) } else { Err(DecodeError::unused_code(code, highest)) }
}

/// The `widths` of a coding that always puts these.
pub fn always(widths: &mut Vec<u32>, these: &[u32]) -> bool {
    widths.extend_from_slice(these);
    true
}
