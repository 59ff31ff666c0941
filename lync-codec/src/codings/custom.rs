//! `with = path`: the user's own codec for any type.

use super::composite::Each;
use crate::coding::Coding;
use crate::facts::Facts;
use crate::{DecodeError, Describer, Sink, Source, ValueError};
use std::marker::PhantomData;

/// A codec for a type that need not be yours. A field names it with `#[lync(with = YourCodec)]`.
///
/// The field is a [`Value`](Self::Value), or an `Option` or array of them. The duties are those of a
/// [`Codec`](crate::Codec) written by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a custom codec",
    note = "`with` names a type that implements `lync::codec::Custom`"
)]
pub trait Custom {
    /// The type that it sends.
    type Value;

    /// What the handshake compares. Change it whenever the encoding changes.
    const NAME: &'static str;
    /// The most bits that a value can take.
    const MAX_BITS: usize;
    /// The width of each [`Sink::put`], if they are the same for every value. A `newest` field then costs less.
    const WIDTHS: Option<&'static [u32]> = None;

    /// Puts `value` into `sink`, or refuses it with [`ValueError::invalid`].
    fn encode(value: &Self::Value, sink: &mut impl Sink) -> Result<(), ValueError>;

    /// Takes a value from `source`, or refuses the bits with [`DecodeError::invalid`].
    fn decode(source: &mut impl Source) -> Result<Self::Value, DecodeError>;

    /// Whether the two values are certain to be identical. When in doubt, `false`.
    #[inline]
    fn same(_a: &Self::Value, _b: &Self::Value) -> bool {
        false
    }
}

/// The coding of a [`Custom`]. Its value type `V` is spelt out, which proves that the three impls do not overlap.
pub struct With<C, V = <C as Custom>::Value>(PhantomData<(C, V)>);

#[diagnostic::do_not_recommend]
impl<V, C: Custom<Value = V>> Coding<V> for With<C, V> {
    const FACTS: Facts = Facts::between(if C::WIDTHS.is_some() { C::MAX_BITS } else { 0 }, C::MAX_BITS).flawed({
        let (mut sum, mut left) = match C::WIDTHS {
            Some(widths) => (0, widths),
            None => (C::MAX_BITS, [].as_slice()),
        };
        while let [width, rest @ ..] = left {
            (sum, left) = (sum + *width as usize, rest);
        }
        crate::facts::unless(sum == C::MAX_BITS, "this codec's `WIDTHS` must add up to its `MAX_BITS`")
    });

    #[inline]
    fn encode(value: &V, sink: &mut impl Sink) -> Result<(), ValueError> {
        C::encode(value, sink)
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<V, DecodeError> {
        C::decode(source)
    }

    fn describe(describer: &mut Describer) {
        describer.facts(format_args!("with {}", C::NAME), <Self as Coding<V>>::FACTS);
    }

    #[inline]
    fn same(a: &V, b: &V) -> bool {
        C::same(a, b)
    }

    fn widths(widths: &mut Vec<u32>) -> bool {
        C::WIDTHS.is_some_and(|these| crate::coding::always(widths, these))
    }
}

#[diagnostic::do_not_recommend]
impl<V, C: Custom<Value = V>> Coding<Option<V>> for With<C, V> {
    forward!(Option<V> => Each<Self>);
}

#[diagnostic::do_not_recommend]
impl<V, C: Custom<Value = V>, const N: usize> Coding<[V; N]> for With<C, V> {
    forward!([V; N] => Each<Self>);
}
