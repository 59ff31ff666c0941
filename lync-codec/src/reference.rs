//! A field that names another record.

use crate::coding::Coding;
use crate::codings::integer::Varint;
use crate::facts::{Facts, Marks};
use crate::{Codec, DecodeError, Describer, Sink, Source, ValueError};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

/// A field that names a record of type `T`, in any set of the schema, or names none.
///
/// A set's `reference(id)` makes one, and the same set's `resolve(reference)` reads it. It reads as absent once its
/// record is removed, even if another record takes the id, and on a client that does not see that record.
///
/// It means something only on the server or client where it was made or received, so it can be a record's own field
/// and nothing else. In a message, send the id.
pub struct Reference<T> {
    target: Option<Target>,
    record: PhantomData<fn() -> T>,
}

impl<T> Reference<T> {
    /// The reference to no record, which is also the default.
    pub const NONE: Self = Self::to(None);

    #[doc(hidden)]
    pub const fn to(target: Option<Target>) -> Self {
        Self { target, record: PhantomData }
    }

    #[doc(hidden)]
    pub const fn target(self) -> Option<Target> {
        self.target
    }
}

/// A set's place among the sets of its schema.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SetNumber(pub u16);

impl SetNumber {
    /// That of a view which is no part of a schema.
    pub const NONE: Self = Self(u16::MAX);

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// Tells apart the records that have had one id, on one machine. It never reaches the wire, where it would show how
/// many of them there have been.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Life(pub u64);

impl Life {
    /// In a reference that has just come off the wire.
    pub const UNBOUND: Self = Self(0);
    /// In a client's reference whose record is still on its way.
    pub const AWAITED: Self = Self(1);
    /// Of an object that a client has spawned and the server has not sent back yet. Its id is never used twice.
    pub const SPAWNING: Self = Self(2);
    /// In a rider's reference to a parent that will never arrive. With no reference, its pose would be the world's.
    pub const LOST: Self = Self(3);

    /// The life of the record that is in a table's `row` after `vacated` others have left it.
    #[inline]
    pub fn in_row(row: u32, vacated: u32) -> Self {
        Self((u64::from(row) + 1) << 32 | u64::from(vacated))
    }

    /// The row of a life that was made by [`in_row`](Self::in_row).
    pub fn row(self) -> u32 {
        ((self.0 >> 32) as u32).wrapping_sub(1)
    }
}

/// The record that a [`Reference`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Target {
    pub set: SetNumber,
    pub id: i64,
    pub life: Life,
}

impl<T> Clone for Reference<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Reference<T> {}

impl<T> Default for Reference<T> {
    fn default() -> Self {
        Self::NONE
    }
}

impl<T> PartialEq for Reference<T> {
    fn eq(&self, other: &Self) -> bool {
        self.target == other.target
    }
}

impl<T> Eq for Reference<T> {}

impl<T> Hash for Reference<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.target.hash(hasher);
    }
}

impl<T> fmt::Debug for Reference<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.target {
            Some(target) => write!(f, "Reference({})", target.id),
            None => f.write_str("Reference::NONE"),
        }
    }
}

/// One bit that says whether there is a target; then its set, its id, and its life unless that is unbound.
#[diagnostic::do_not_recommend]
impl<T> Codec for Reference<T> {
    const MAX_BITS: usize = Self::FACTS.max_bits;
    const FACTS: Facts = {
        let numbers = [<Varint as Coding<u16>>::FACTS, <Varint as Coding<i64>>::FACTS, Facts::fixed(2 + u64::BITS)];
        Facts::between(1, Facts::sequence(&numbers).max_bits).marked(Marks::REFERENCE)
    };

    fn encode(&self, sink: &mut impl Sink) -> Result<(), ValueError> {
        sink.put_bool(self.target.is_some());
        let Some(Target { set, id, life }) = self.target else { return Ok(()) };
        Varint::encode(&set.0, sink)?;
        Varint::encode(&id, sink)?;
        Some(life.0).filter(|_| life != Life::UNBOUND).encode(sink)
    }

    fn decode(source: &mut impl Source) -> Result<Self, DecodeError> {
        if !source.take_bool()? {
            return Ok(Self::NONE);
        }
        let (set, id) = (SetNumber(Varint::decode(source)?), Varint::decode(source)?);
        let life = match Option::<u64>::decode(source)?.map(Life) {
            Some(Life::UNBOUND) => return Err(DecodeError::invalid("a reference spells out that it is unbound")),
            life => life.unwrap_or(Life::UNBOUND),
        };
        Ok(Self::to(Some(Target { set, id, life })))
    }

    fn describe(describer: &mut Describer) {
        describer.per_viewer("reference");
        describer.facts("set and id", Self::FACTS);
    }

    #[inline]
    fn same(&self, other: &Self) -> bool {
        self == other
    }
}
