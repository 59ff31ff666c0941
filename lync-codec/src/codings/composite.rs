//! Options, boxes, arrays and tuples, and how an attribute reaches what is inside them.

use crate::coding::{Coding, Componentwise, Plain, SeesThrough};
use crate::facts::{Facts, Marks};
use crate::{ClientId, Codec, DecodeError, Describer, Sink, Source, ValueError};
use std::marker::PhantomData;

/// `each(..)` without `len`: the coding `C` on the contents of an option, box or array.
pub struct Each<C>(PhantomData<C>);

/// `axes(..)`: a tuple with one coding for each component.
pub struct Axes<C>(PhantomData<C>);

impl<C> SeesThrough for Axes<C> {}

#[diagnostic::do_not_recommend]
impl<T, C: Coding<T>> Coding<Option<T>> for Each<C> {
    const FACTS: Facts = Facts::choice(&[Facts::fixed(0), C::FACTS]);
    const MARKS: Marks = C::MARKS;

    #[inline]
    fn encode(value: &Option<T>, sink: &mut impl Sink) -> Result<(), ValueError> {
        sink.put_bool(value.is_some());
        value.as_ref().map_or(Ok(()), |value| C::encode(value, sink))
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<Option<T>, DecodeError> {
        Ok(if source.take_bool()? { Some(C::decode(source)?) } else { None })
    }

    fn describe(describer: &mut Describer) {
        describer.facts("option", <Self as Coding<Option<T>>>::FACTS);
        C::describe(describer);
    }

    #[inline]
    fn same(a: &Option<T>, b: &Option<T>) -> bool {
        match (a, b) {
            (Some(a), Some(b)) => C::same(a, b),
            _ => a.is_none() && b.is_none(),
        }
    }

    #[inline]
    fn validate(value: &Option<T>, sender: ClientId) -> Result<(), ValueError> {
        value.as_ref().map_or(Ok(()), |value| C::validate(value, sender))
    }
}

#[diagnostic::do_not_recommend]
impl<T, C: Coding<T>> Coding<Box<T>> for Each<C> {
    const FACTS: Facts = C::FACTS;
    const MARKS: Marks = C::MARKS;

    #[inline]
    fn encode(value: &Box<T>, sink: &mut impl Sink) -> Result<(), ValueError> {
        C::encode(value, sink)
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<Box<T>, DecodeError> {
        C::decode(source).map(Box::new)
    }

    fn describe(describer: &mut Describer) {
        C::describe(describer);
    }

    #[inline]
    fn same(a: &Box<T>, b: &Box<T>) -> bool {
        C::same(a, b)
    }

    #[inline]
    fn validate(value: &Box<T>, sender: ClientId) -> Result<(), ValueError> {
        C::validate(value, sender)
    }

    fn widths(widths: &mut Vec<u32>) -> bool {
        C::widths(widths)
    }
}

/// Runs `visit` on each element, and adds its index to an error.
#[inline]
pub fn try_each<T>(values: &[T], mut visit: impl FnMut(&T) -> Result<(), ValueError>) -> Result<(), ValueError> {
    for (index, value) in values.iter().enumerate() {
        visit(value).map_err(|error| error.at(index))?;
    }
    Ok(())
}

const FILLED: &str = "every element has been decoded";

#[inline(always)]
fn fill<T, C: Coding<T>>(values: &mut [Option<T>], source: &mut impl Source) -> Result<(), DecodeError> {
    for (index, slot) in values.iter_mut().enumerate() {
        *slot = Some(C::decode(source).map_err(|error| error.at(index))?);
    }
    Ok(())
}

#[diagnostic::do_not_recommend]
impl<T, C: Coding<T>, const N: usize> Coding<[T; N]> for Each<C> {
    const FACTS: Facts = C::FACTS.repeated(N, N);
    const MARKS: Marks = C::MARKS;

    #[inline]
    fn encode(value: &[T; N], sink: &mut impl Sink) -> Result<(), ValueError> {
        try_each(value, |value| C::encode(value, sink))
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<[T; N], DecodeError> {
        let mut values = [const { None }; N];
        fill::<T, C>(&mut values, source)?;
        Ok(std::array::from_fn(|index| values[index].take().expect(FILLED)))
    }

    /// In a `Result`, floats share their place with the error's pointer, and so pass through memory and stall.
    #[inline]
    fn decode_into(value: &mut [T; N], source: &mut impl Source) -> Result<(), DecodeError> {
        let mut values = [const { None }; N];
        fill::<T, C>(&mut values, source)?;
        value.iter_mut().zip(&mut values).for_each(|(held, decoded)| *held = decoded.take().expect(FILLED));
        Ok(())
    }

    fn describe(describer: &mut Describer) {
        describer.facts(format_args!("array of {N}"), <Self as Coding<[T; N]>>::FACTS);
        C::describe(describer);
    }

    #[inline]
    fn same(a: &[T; N], b: &[T; N]) -> bool {
        a.iter().zip(b).all(|(a, b)| C::same(a, b))
    }

    #[inline]
    fn validate(value: &[T; N], sender: ClientId) -> Result<(), ValueError> {
        try_each(value, |value| C::validate(value, sender))
    }

    fn widths(widths: &mut Vec<u32>) -> bool {
        (0..N).all(|_| C::widths(widths))
    }
}

#[diagnostic::do_not_recommend]
impl<T, C: SeesThrough + Coding<T>> Coding<Option<T>> for C {
    forward!(Option<T> => Each<C>);
}

#[diagnostic::do_not_recommend]
impl<T, C: Componentwise + Coding<T>, const N: usize> Coding<[T; N]> for C {
    forward!([T; N] => Each<C>);
}

#[diagnostic::do_not_recommend]
impl<T: Codec> Codec for Option<T> {
    forward!(Self => Each<Plain>);
}

#[diagnostic::do_not_recommend]
impl<T: Codec> Codec for Box<T> {
    forward!(Self => Each<Plain>);
}

#[diagnostic::do_not_recommend]
impl<T: Codec, const N: usize> Codec for [T; N] {
    forward!(Self => Each<Plain>);
}

/// The second argument, once for each repetition of the first.
macro_rules! repeat {
    ($each:tt, $type:ty) => {
        $type
    };
}

/// The items of `Axes` on a tuple or an array; `$step` is how a component is reached, and `$build` makes the whole.
macro_rules! components {
    ($whole:ty, $shape:literal, $build:expr, $(($index:tt $coding:ident $type:ident $($step:tt)*))*) => {
        const FACTS: Facts = Facts::sequence(&[$($coding::FACTS),*]);
        const MARKS: Marks = Marks::all(&[$($coding::MARKS),*]);

        #[inline]
        fn encode(value: &$whole, sink: &mut impl Sink) -> Result<(), ValueError> {
            $($coding::encode(&value $($step)*, sink).map_err(|error| error.at($index))?;)*
            Ok(())
        }

        #[inline]
        fn decode(source: &mut impl Source) -> Result<$whole, DecodeError> {
            Ok($build(($($coding::decode(source).map_err(|error| error.at($index))?,)*)))
        }

        fn describe(describer: &mut Describer) {
            describer.facts($shape, <Self as Coding<$whole>>::FACTS);
            $(describer.field(stringify!($index), $coding::describe);)*
        }

        #[inline]
        fn same(a: &$whole, b: &$whole) -> bool {
            $($coding::same(&a $($step)*, &b $($step)*))&&*
        }

        #[inline]
        fn validate(value: &$whole, sender: ClientId) -> Result<(), ValueError> {
            $($coding::validate(&value $($step)*, sender).map_err(|error| error.at($index))?;)*
            Ok(())
        }

        fn widths(widths: &mut Vec<u32>) -> bool {
            $($coding::widths(widths))&&*
        }
    };
}

/// Implements tuples of each length, taking one more component from the right in each round.
macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($done:tt)*] $next:tt $($rest:tt)*) => {
        tuples!(@one $($done)* $next);
        tuples!([$($done)* $next] $($rest)*);
    };
    (@one $(($index:tt $coding:ident $type:ident))*) => {
        #[diagnostic::do_not_recommend]
        impl<$($type, $coding: Coding<$type>),*> Coding<($($type,)*)> for Axes<($($coding,)*)> {
            components!(($($type,)*), "tuple", std::convert::identity, $(($index $coding $type .$index))*);
        }

        #[diagnostic::do_not_recommend]
        impl<T, $($coding: Coding<T>),*> Coding<[T; [$($index),*].len()]> for Axes<($($coding,)*)> {
            components!([T; [$($index),*].len()], "array", From::from, $(($index $coding T [$index]))*);
        }

        #[diagnostic::do_not_recommend]
        impl<$($type,)* C: Componentwise $(+ Coding<$type>)*> Coding<($($type,)*)> for C {
            forward!(($($type,)*) => Axes<($(repeat!($type, C),)*)>);
        }

        #[diagnostic::do_not_recommend]
        impl<$($type: Codec),*> Codec for ($($type,)*) {
            forward!(Self => Axes<($(repeat!($type, Plain),)*)>);
        }
    };
}
tuples!([] (0 C0 T0) (1 C1 T1) (2 C2 T2) (3 C3 T3) (4 C4 T4) (5 C5 T5) (6 C6 T6) (7 C7 T7));

macro_rules! nothing {
    ($(impl$(<$param:ident>)? for $type:ty = $value:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl$(<$param: ?Sized>)? Codec for $type {
            const MAX_BITS: usize = 0;

            #[inline]
            fn encode(&self, _: &mut impl Sink) -> Result<(), ValueError> {
                Ok(())
            }

            #[inline]
            fn decode(_: &mut impl Source) -> Result<Self, DecodeError> {
                Ok($value)
            }

            fn describe(describer: &mut Describer) {
                describer.facts("nothing", Self::FACTS);
            }

            #[inline]
            fn same(&self, _: &Self) -> bool {
                true
            }

            fn widths(_: &mut Vec<u32>) -> bool {
                true
            }
        }
    )*};
}
nothing! {
    impl for () = ();
    impl<T> for PhantomData<T> = PhantomData;
}
