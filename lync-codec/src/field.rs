//! The bodies behind generated code, written once so that the macros emit little.

use crate::coding::Coding;
use crate::facts::{Facts, Marks, unless};
use crate::{ClientId, Codec, DecodeError, Delivery, Describer, FieldInfo, Sink, Source, ValueError};
use std::cell::Cell;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::thread::LocalKey;

/// The most that `recursive(depth = n)` can say, so that decoding stays well within a thread's stack.
const MAX_DEPTH: i128 = 256;

/// The most bytes that a record's newest fields can take, so that they fit one datagram.
const MAX_NEWEST_BYTES: usize = 1000;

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

/// What a `validate` function said, as an error that can take a path.
#[inline]
pub fn verdict(result: Result<(), impl Display>) -> Result<(), ValueError> {
    result.map_err(ValueError::invalid)
}

/// Takes the index of one of `count` variants.
#[inline]
pub fn take_variant(source: &mut impl Source, count: u64) -> Result<u64, DecodeError> {
    crate::coding::take_up_to(source, count - 1)
}

/// Describes the derived type `T`, whose own line and fields come from `describe`.
pub fn describe_type<T: Codec>(describer: &mut Describer, describe: fn(&mut Describer)) {
    describer.once(std::any::type_name::<T>(), T::FACTS, describe);
}

/// The line of a struct, an enum or a variant.
pub fn describe_shape(describer: &mut Describer, shape: &str, facts: Facts) {
    describer.facts(shape, facts);
}

/// Says how a record's field travels, if there is anything to say, ahead of its codec.
pub fn describe_role(describer: &mut Describer, field: &FieldInfo, is_key: bool) {
    describer.field(field.name, |describer| match field.delivery {
        Delivery::Reliable if is_key => describer.note("key"),
        Delivery::Reliable => {}
        Delivery::Newest { hz: None } => describer.note("newest"),
        Delivery::Newest { hz: Some(hz) } => describer.note(format_args!("newest(hz = {hz})")),
    });
}

/// Runs a field's `widths`.
pub fn collect_widths(widths: fn(&mut Vec<u32>) -> bool) -> Option<Vec<u32>> {
    let mut found = Vec::new();
    widths(&mut found).then_some(found)
}

#[cold]
#[track_caller]
pub fn no_such_field(index: usize) -> ! {
    panic!("the record has no field with the index {index}")
}

pub const fn hz_mistake(hz: i128) -> Option<&'static str> {
    unless(1 <= hz && hz <= u32::MAX as i128, "`hz` must be a whole number from 1 up; plain `newest` sends every tick")
}

pub const fn newest_mistake(newest: &[Facts]) -> Option<&'static str> {
    unless(
        Facts::sequence(newest).max_bits <= MAX_NEWEST_BYTES * 8,
        "this record's `newest` fields can take more than 1,000 bytes, which is all that a datagram holds: tighten \
         their bounds, or drop `newest` from the large ones",
    )
}

pub const fn key_mistake<K: KeyType>(facts: Facts) -> Option<&'static str> {
    unless(
        facts.keyable,
        "a key must be exact and always there: a `bool`, an integer, an enum without data, a string, a `ClientId`, \
         or a struct with one such field",
    )
}

/// The bounds of [`Record::Key`](crate::Record::Key) as one trait, so that a type which lacks them is one error.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key",
    note = "a key is a `bool`, an integer, an enum without data, a string, a `ClientId`, or a struct with one such field",
    note = "your own type needs `#[derive(Clone, Debug, PartialEq, Eq, Hash)]`"
)]
pub trait KeyType {
    type Key: Clone + Eq + Hash + Debug + Send + 'static;
}

#[diagnostic::do_not_recommend]
impl<T: Clone + Eq + Hash + Debug + Send + 'static> KeyType for T {
    type Key = T;
}
