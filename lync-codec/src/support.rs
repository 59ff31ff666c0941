//! The bodies behind generated code, written once so that the macros emit little.

use crate::facts::{Facts, unless};
use crate::{Codec, DecodeError, Delivery, Describer, Fields, Sink, Source, ValueError};
use std::fmt::{self, Debug, Display};
use std::hash::Hash;
use std::marker::PhantomData;

/// The most bytes that a record's newest fields can take, so that they fit one datagram.
const MAX_NEWEST_BYTES: usize = 1000;

pub type Outcome = Result<(), ValueError>;
pub type Decoded<T> = Result<T, DecodeError>;

/// What a `validate` function returns.
#[diagnostic::on_unimplemented(
    message = "a `validate` function cannot return `{Self}`",
    note = "write `fn(&T, ClientId) -> Result<(), E>`, where `E` is any `Display`, such as `&'static str`"
)]
pub trait Verdict {
    fn outcome(self) -> Outcome;
}

#[diagnostic::do_not_recommend]
impl<E: Display> Verdict for Result<(), E> {
    #[inline]
    fn outcome(self) -> Outcome {
        self.map_err(ValueError::invalid)
    }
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

/// Stops the build for a mistake that no macro could see, as in a generic schema or inside another entry.
pub const fn refuse(mistake: Option<&'static str>) {
    if let Some(mistake) = mistake {
        panic!("{}", mistake);
    }
}

/// A sink that is never made. Its parameter puts the record's name in the compiler's message.
struct InRecord<T>(PhantomData<T>);

impl<T> Sink for InRecord<T> {
    const IS_RECORD: bool = true;

    fn put(&mut self, _: u64, _: u32) {}
}

/// Has the compiler check what is behind each `recursive` field that the record `T` can reach.
///
/// Constants cannot go round a circle, so those that `cargo check` evaluates see past one such field and no further.
/// Functions can, so a build finds the rest when it instantiates `encode`.
#[inline]
pub fn check_nesting<T: Codec>() {
    if false {
        let _: fn(&T, &mut InRecord<T>) -> Outcome = T::encode;
    }
}

/// The line of a struct, an enum or a variant.
pub fn describe_shape(describer: &mut Describer, name: &str, shape: &str, facts: Facts) {
    describer.field(name, |describer| describer.facts(shape, facts));
}

/// Says, ahead of its codec, that a field is newest or else the key.
pub fn describe_role(describer: &mut Describer, name: &str, delivery: Delivery) {
    describer.field(name, |describer| match delivery {
        Delivery::Reliable => describer.note("key"),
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

pub const fn newest_at(hz: i128) -> Delivery {
    Delivery::Newest { hz: Some(hz as u32) }
}

/// Whether the last of these newest fields is the one that takes them over the limit.
pub const fn newest_mistake(newest: &[Facts]) -> Option<&'static str> {
    let [earlier @ .., _] = newest else { return None };
    unless(
        Facts::sequence(newest).max_bits <= MAX_NEWEST_BYTES * 8
            || Facts::sequence(earlier).max_bits > MAX_NEWEST_BYTES * 8,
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
pub trait KeyType {}

#[diagnostic::do_not_recommend]
impl<T: Clone + Eq + Hash + Debug + Send + 'static> KeyType for T {}

/// A type itself, once a constant that checks it has been evaluated.
///
/// If that constant does not compile, the compiler reports it and is silent about everything that uses `Type`.
pub trait Checked<const PASSED: bool> {
    type Type;
}

impl<T, const PASSED: bool> Checked<PASSED> for T {
    type Type = T;
}

/// A bit for each field, and any of their values.
pub const fn patch_facts(fields: &[Facts]) -> Facts {
    Facts::fixed(fields.len() as u32).then(Facts::sequence(fields).repeated(0, 1)).reported()
}

#[inline]
pub fn bit_if_some<T>(value: &Option<T>, field: usize) -> u64 {
    u64::from(value.is_some()) << field
}

#[inline]
pub fn clone_if<T: Clone>(fields: Fields, field: usize, value: &T) -> Option<T> {
    fields.contains(field).then(|| value.clone())
}

pub fn printable<T: Debug>(value: &Option<T>) -> Option<&dyn Debug> {
    value.as_ref().map(|value| value as &dyn Debug)
}

/// Prints the fields that a patch names.
pub fn print_patch(f: &mut fmt::Formatter<'_>, name: &str, fields: &[(&str, Option<&dyn Debug>)]) -> fmt::Result {
    let mut printer = f.debug_struct(name);
    for (name, value) in fields {
        if let Some(value) = value {
            printer.field(name, value);
        }
    }
    printer.finish()
}
