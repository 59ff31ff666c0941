//! Values at their full width, whatever their codecs would round or clamp.

use crate::coding::Coding;
use crate::{BitCounter, BitReader, BitWriter, DecodeError, Sink, Source};

/// A [`Sink`] that [is exact](Sink::is_exact), and packs its bits into a writer.
#[derive(Debug)]
pub struct ExactWriter<'a>(pub &'a mut BitWriter);

impl Sink for ExactWriter<'_> {
    #[inline]
    fn put(&mut self, value: u64, bits: u32) {
        self.0.put(value, bits);
    }

    #[inline]
    fn put_bytes(&mut self, bytes: &[u8]) {
        self.0.put_bytes(bytes);
    }

    #[inline]
    fn is_exact(&self) -> bool {
        true
    }
}

/// A [`Source`] that reads what an [`ExactWriter`] wrote.
#[derive(Debug)]
pub struct ExactReader<'a>(pub BitReader<'a>);

impl Source for ExactReader<'_> {
    #[inline]
    fn take(&mut self, bits: u32) -> Result<u64, DecodeError> {
        self.0.take(bits)
    }

    #[inline]
    fn remaining(&self) -> usize {
        self.0.remaining()
    }

    #[inline]
    fn is_exact(&self) -> bool {
        true
    }

    #[inline]
    fn take_bytes(&mut self, bytes: &mut [u8]) -> Result<(), DecodeError> {
        self.0.take_bytes(bytes)
    }
}

/// Reads a value that the coding `C` put at its full width, which `W` reads, and refuses one that `C` would have.
pub(crate) fn take_whole<T, C: Coding<T>, W: Coding<T>>(source: &mut impl Source) -> Result<T, DecodeError> {
    let value = W::decode(source)?;
    C::encode(&value, &mut BitCounter(0)).map_err(DecodeError::invalid)?;
    Ok(value)
}
