//! `serde(len(a..=b))`: any serde type, as a length and then its bytes in postcard's format.

mod probe;
mod read;
mod shape;

use super::length::Length;
use crate::coding::{Coding, Setting};
use crate::facts::Facts;
use crate::{DecodeError, Describer, Sink, Source, ValueError};
use read::read;
use serde::{Serialize, de::DeserializeOwned};
use std::marker::PhantomData;

/// The most stack that reading a value may use. A sender allows itself a quarter, since its build may be leaner.
const STACK_BYTES: usize = 256 * 1024;

/// `serde(len(..))`.
pub struct Serde<F, const N: usize>(PhantomData<F>);

impl<T: Serialize + DeserializeOwned, F: Setting<Length, N>, const N: usize> Coding<T> for Serde<F, N> {
    const FACTS: Facts = F::VALUE.of(Facts::fixed(8));

    fn encode(value: &T, sink: &mut impl Sink) -> Result<(), ValueError> {
        let bytes = postcard::to_allocvec(value)
            .map_err(|error| ValueError::invalid(format_args!("serde cannot write the value: {error}")))?;
        F::VALUE.put(bytes.len(), sink)?;
        // Some serde attributes write what postcard cannot read. That must fail here, and not at every receiver.
        read::<T>(&bytes, STACK_BYTES / 4)
            .map_err(|reason| ValueError::invalid(format_args!("serde cannot read the value back: {reason}")))?;
        sink.put_bytes(&bytes);
        Ok(())
    }

    fn decode(source: &mut impl Source) -> Result<T, DecodeError> {
        read(&F::VALUE.take_bytes(source)?, STACK_BYTES)
            .map_err(|reason| DecodeError::invalid(format_args!("serde cannot read the value: {reason}")))
    }

    fn describe(describer: &mut Describer) {
        describer.facts(format_args!("serde({})", F::VALUE), <Self as Coding<T>>::FACTS);
        shape::describe(describer, probe::probe::<T>);
    }

    /// Equal bytes would prove nothing, since serde may skip a part of the value.
    #[inline]
    fn same(_: &T, _: &T) -> bool {
        false
    }
}
