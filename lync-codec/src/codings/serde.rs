//! `serde(len(a..=b))`: any serde type, as a length and then the bytes that postcard makes of it.

use super::length::Length;
use crate::coding::{Coding, Setting};
use crate::facts::Facts;
use crate::{DecodeError, Describer, Sink, Source, ValueError};
use postcard::de_flavors::{Flavor, Slice};
use serde::{Serialize, de::DeserializeOwned};
use std::marker::PhantomData;

/// The most stack that reading a value may use. A sender allows itself a quarter, since its build may be leaner.
const STACK_BYTES: usize = 256 * 1024;

/// Input that ends early once the stack has grown too far.
///
/// Neither serde nor postcard limits nesting, but each level of a recursive type has to read a byte to go deeper.
struct Shallow<'de> {
    input: Slice<'de>,
    base: usize,
    limit: usize,
}

#[inline(never)]
fn stack_address() -> usize {
    let local = 0u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}

impl<'de> Flavor<'de> for Shallow<'de> {
    type Remainder = &'de [u8];
    type Source = &'de [u8];

    fn pop(&mut self) -> postcard::Result<u8> {
        if stack_address().abs_diff(self.base) > self.limit {
            // The one error that deserialising from a slice cannot otherwise give.
            return Err(postcard::Error::SerializeBufferFull);
        }
        self.input.pop()
    }

    fn size_hint(&self) -> Option<usize> {
        self.input.size_hint()
    }

    fn try_take_n(&mut self, count: usize) -> postcard::Result<&'de [u8]> {
        self.input.try_take_n(count)
    }

    fn finalize(self) -> postcard::Result<&'de [u8]> {
        self.input.finalize()
    }
}

fn read<T: DeserializeOwned>(bytes: &[u8], limit: usize) -> Result<T, String> {
    let mut input =
        postcard::Deserializer::from_flavor(Shallow { input: Slice::new(bytes), base: stack_address(), limit });
    match T::deserialize(&mut input).and_then(|value| Ok((value, input.finalize()?))) {
        Ok((value, [])) => Ok(value),
        Ok((_, rest)) => Err(format!("{} bytes are left over", rest.len())),
        Err(postcard::Error::SerializeBufferFull) => Err("it is nested too deeply".to_owned()),
        Err(postcard::Error::WontImplement) => Err("it needs a self-describing format".to_owned()),
        Err(error) => Err(error.to_string()),
    }
}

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
    }

    #[inline]
    fn same(_: &T, _: &T) -> bool {
        false
    }
}
