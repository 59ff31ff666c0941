//! One field of a derived type: its coding, its place in an error's path, and its depth if it is recursive.

use crate::coding::Coding;
use crate::depth::Depth;
use crate::facts::{Facts, Marks};
use crate::{ClientId, DecodeError, Describer, Sink, Source, ValueError};

/// One field of a derived type.
///
/// This is the only place where generated code pairs a coding with a type, so a misfit is reported once.
pub trait Field {
    type Value;
    type Coding: Coding<Self::Value>;

    /// The field's step in a path: empty in a newtype.
    const NAME: &'static str;
    /// The coding's facts and marks. A `recursive` field overrides `FACTS` and `MARKS` to break the circle.
    const CODING: Facts = <Self::Coding as Coding<Self::Value>>::FACTS;
    const FACTS: Facts = Self::CODING;
    const MARKS: Marks = <Self::Coding as Coding<Self::Value>>::MARKS;
    /// The limit of a `recursive` field.
    const DEPTH: Option<Depth> = None;

    /// The field's own `validate` function.
    #[inline]
    fn check(_value: &Self::Value, _sender: ClientId) -> Result<(), ValueError> {
        Ok(())
    }

    #[inline(always)]
    fn encode<S: Sink>(value: &Self::Value, sink: &mut S) -> Result<(), ValueError> {
        const {
            if S::IS_RECORD
                && Self::DEPTH.is_some()
                && let Some(mistake) = Self::MARKS.mistake_in_record()
            {
                panic!("{}", mistake);
            }
        }
        if S::FOLLOWS_FIELDS {
            sink.enter_field(Self::NAME);
        }
        let result = match Self::DEPTH {
            None => Self::Coding::encode(value, sink),
            Some(depth) => depth.within(ValueError::invalid, || Self::Coding::encode(value, sink)),
        };
        if S::FOLLOWS_FIELDS {
            sink.leave_field();
        }
        result.map_err(|error| error.in_field(Self::NAME))
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<Self::Value, DecodeError> {
        let result = match Self::DEPTH {
            None => Self::Coding::decode(source),
            Some(depth) => depth.within(DecodeError::invalid, || Self::Coding::decode(source)),
        };
        result.map_err(|error| error.in_field(Self::NAME))
    }

    #[inline]
    fn decode_into(value: &mut Self::Value, source: &mut impl Source) -> Result<(), DecodeError> {
        if Self::DEPTH.is_some() {
            return Self::decode(source).map(|decoded| *value = decoded);
        }
        Self::Coding::decode_into(value, source).map_err(|error| error.in_field(Self::NAME))
    }

    #[inline]
    fn validate(value: &Self::Value, sender: ClientId) -> Result<(), ValueError> {
        let result = Self::Coding::validate(value, sender).and_then(|()| Self::check(value, sender));
        result.map_err(|error| error.in_field(Self::NAME))
    }

    #[inline]
    fn same(a: &Self::Value, b: &Self::Value) -> bool {
        Self::Coding::same(a, b)
    }

    fn widths(widths: &mut Vec<u32>) -> bool {
        Self::DEPTH.is_none() && Self::Coding::widths(widths)
    }

    fn describe(describer: &mut Describer) {
        describer.field(Self::NAME, |describer| {
            if let Some(depth) = Self::DEPTH {
                describer.note(format_args!("recursive(depth = {})", depth.limit));
            }
            Self::Coding::describe(describer);
        });
    }

    #[inline]
    fn encode_patched(value: &Option<Self::Value>, sink: &mut impl Sink) -> Result<(), ValueError> {
        sink.put_bool(value.is_some());
        value.as_ref().map_or(Ok(()), |value| Self::encode(value, sink))
    }

    #[inline]
    fn decode_patched(source: &mut impl Source) -> Result<Option<Self::Value>, DecodeError> {
        source.take_bool()?.then(|| Self::decode(source)).transpose()
    }
}
