//! The trait of values that can be sent.

use crate::facts::{Facts, Marks};
use crate::{BitReader, BitWriter, ClientId, DecodeError, Describer, Sink, Source, ValueError};

/// A type that can be a field or a message. Implement it with `#[derive(Codec)]`.
///
/// One written by hand must refuse every value that it cannot encode, must decode any bits at all without a panic,
/// and must encode a value that it decoded to the same bits.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no codec of its own",
    label = "Lync cannot tell how to send this",
    note = "a string, `Vec`, map or set needs bounds, as in `#[lync(len(0..=32))]`; inside a list, `each(len(0..=32))`",
    note = "your own struct or enum needs `#[derive(Codec)]`",
    note = "any other type needs `#[lync(with = YourCodec)]` or `#[lync(serde(len(0..=256)))]`"
)]
pub trait Codec: Sized {
    /// The most bits that a value can take, or `usize::MAX` if that is beyond counting.
    const MAX_BITS: usize;

    #[doc(hidden)]
    const FACTS: Facts = Facts::between(0, Self::MAX_BITS);

    /// The marks of `FACTS`, and those just behind a `recursive` field.
    #[doc(hidden)]
    const MARKS: Marks = Self::FACTS.marks;

    /// Puts the value into `sink`. After an error, `sink` may hold a part of it.
    fn encode(&self, sink: &mut impl Sink) -> Result<(), ValueError>;

    /// Takes a value from `source`.
    fn decode(source: &mut impl Source) -> Result<Self, DecodeError>;

    /// Describes all that the two sides must agree on.
    fn describe(describer: &mut Describer);

    /// Runs each `validate` function inside the value, on a message that `sender` sent.
    #[inline]
    fn validate(&self, _sender: ClientId) -> Result<(), ValueError> {
        Ok(())
    }

    /// Whether the two values are certain to be identical. When in doubt, `false`.
    #[inline]
    fn same(&self, _other: &Self) -> bool {
        false
    }

    /// If every value calls [`Sink::put`] with the same widths, and nothing else, appends them and returns `true`.
    fn widths(_widths: &mut Vec<u32>) -> bool {
        false
    }

    /// The values as bytes, if that is what they are, so that a list of them is copied in bulk.
    #[doc(hidden)]
    #[inline]
    fn as_bytes(_values: &[Self]) -> Option<&[u8]> {
        None
    }

    /// The reverse of `as_bytes`.
    #[doc(hidden)]
    const FROM_BYTES: Option<FromBytes<Self>> = None;
}

pub type FromBytes<T> = fn(Vec<u8>) -> Vec<T>;

/// The bytes of a value, the last padded with zeros.
#[inline]
pub fn encode<T: Codec>(value: &T) -> Result<Vec<u8>, ValueError> {
    // The writer spills whole words, so it needs room up to the end of one.
    let mut writer = BitWriter::with_capacity(T::MAX_BITS.div_ceil(64).min(32) * 8);
    value.encode(&mut writer)?;
    Ok(writer.into_bytes())
}

/// The value that [`encode`] made these bytes from. Anything after it is an error.
#[inline]
pub fn decode<T: Codec>(bytes: &[u8]) -> Result<T, DecodeError> {
    let mut reader = BitReader::new(bytes);
    let value = T::decode(&mut reader)?;
    if reader.is_finished() { Ok(value) } else { Err(left_over(value, reader.remaining())) }
}

/// Takes the value away to drop it. Dropping it in place would keep it on the stack, and cost the good path a copy.
#[cold]
#[inline(never)]
fn left_over<T>(_value: T, bits: usize) -> DecodeError {
    DecodeError::left_over(bits)
}
