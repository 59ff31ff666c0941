//! One field of a derived type: its coding, its place in an error's path, and its depth if it is recursive.

use crate::coding::Coding;
use crate::facts::{Facts, Marks, unless};
use crate::{ClientId, DecodeError, Describer, Sink, Source, ValueError};
use std::cell::Cell;
use std::thread::LocalKey;

/// The most that `recursive(depth = n)` can say, so that decoding stays well within a thread's stack.
const MAX_DEPTH: i128 = 256;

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

    #[inline]
    fn encode(value: &Self::Value, sink: &mut impl Sink) -> Result<(), ValueError> {
        let result = match Self::DEPTH.map(Depth::enter).transpose() {
            Ok(_level) => Self::Coding::encode(value, sink),
            Err(reason) => Err(ValueError::invalid(reason)),
        };
        result.map_err(|error| error.in_field(Self::NAME))
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<Self::Value, DecodeError> {
        let result = match Self::DEPTH.map(Depth::enter).transpose() {
            Ok(_level) => Self::Coding::decode(source),
            Err(reason) => Err(DecodeError::invalid(reason)),
        };
        result.map_err(|error| error.in_field(Self::NAME))
    }

    #[inline]
    fn decode_into(value: &mut Self::Value, source: &mut impl Source) -> Result<(), DecodeError> {
        *value = Self::decode(source)?;
        Ok(())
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

/// How deep a `recursive` field may go. All such fields of one type share a count.
///
/// The count belongs to the thread, because a sink that carried it would be a new type at every level.
#[derive(Clone, Copy)]
pub struct Depth {
    pub limit: i128,
    pub count: &'static LocalKey<Cell<u32>>,
}

/// One level of nesting, which ends when this is dropped.
struct Level(&'static LocalKey<Cell<u32>>);

impl Depth {
    pub const fn mistake(limit: i128) -> Option<&'static str> {
        unless(1 <= limit && limit <= MAX_DEPTH, "`depth` must be from 1 to 256")
    }

    fn enter(self) -> Result<Level, String> {
        let depth = self.count.get() + 1;
        if i128::from(depth) > self.limit {
            return Err(format!("a depth of {depth} is past the limit of {}", self.limit));
        }
        self.count.set(depth);
        Ok(Level(self.count))
    }
}

impl Drop for Level {
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}
