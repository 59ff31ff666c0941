//! What `#[replicate]` implements: a struct seen field by field.

use crate::reference::Target;
use crate::riding::Riding;
use crate::{BitWriter, Blend, Codec, DecodeError, Numbers, Sink, Source, Tolerance, ValueError};
use std::fmt::Debug;
use std::hash::Hash;

/// A struct that a set can hold. Implement it with `#[replicate]`.
///
/// A field is named by its index in [`FIELDS`](Self::FIELDS). The [`Codec`] of a record is its fields in that order.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a record of a set",
    note = "put `#[replicate]` on the struct"
)]
pub trait Record: Codec + Clone + Send + 'static {
    /// What groups the records: the key field's type, `i64` with `key = id`, and `()` for a public set.
    type Key: Clone + Eq + Hash + Debug + Send + 'static;
    /// New values for some of the fields.
    type Patch: Patch<Self>;

    /// The struct's name.
    const NAME: &'static str;
    /// The fields, in the order of their declaration: at most [`Fields::MAX`].
    const FIELDS: &'static [FieldInfo];
    /// Where the key comes from.
    const KEYING: Keying;
    /// The fields that only the record's owner may get. Each is an `Option` or a reference, and so one zero bit when
    /// absent.
    const OWNER_ONLY: Fields = Fields::NONE;
    /// The fields that are a [`Reference`](crate::Reference).
    const REFERENCES: Fields = Fields::NONE;
    /// How the record rides on another, if it has a reference that is marked `rides`.
    #[doc(hidden)]
    const RIDES: Option<Riding<Self>> = None;
    /// The reference to the record whose viewers see this one too.
    const FOLLOWS_AUDIENCE: Option<usize> = None;
    /// The reference to the record whose owner owns this one too.
    const FOLLOWS_OWNER: Option<usize> = None;
    /// How each field is interpolated. Empty if none is.
    const BLENDS: &'static [Blend] = &[];
    /// How wrong each field can be predicted without a replay. Empty if all must be exact.
    const TOLERANCES: &'static [Tolerance] = &[];

    /// The key of this record when it is stored under `id`.
    fn key(&self, id: i64) -> Self::Key;

    /// Encodes one field. The error names the field.
    fn encode_field(&self, field: usize, sink: &mut impl Sink) -> Result<(), ValueError>;

    /// One field's bytes, if it fits its codec. Two values with the same bytes are the same to a client.
    fn field_bytes(&self, field: usize) -> Option<Vec<u8>> {
        let mut out = BitWriter::default();
        self.encode_field(field, &mut out).ok().map(|()| out.into_bytes())
    }

    /// Replaces one field with a decoded value. After an error the field is as it was.
    fn decode_field(&mut self, field: usize, source: &mut impl Source) -> Result<(), DecodeError>;

    /// Makes one field a clone of the same field of `from`, reusing its memory.
    fn copy_field(&mut self, from: &Self, field: usize);

    /// Whether one field is certain to be identical in both records. When in doubt, `false`.
    fn same_field(&self, other: &Self, field: usize) -> bool;

    /// The widths of the numbers that one field puts into a [`Sink`], if they are the same for every value.
    fn field_widths(field: usize) -> Option<Vec<u32>>;

    /// The record that a field names, if it is one of [`REFERENCES`](Self::REFERENCES).
    #[doc(hidden)]
    fn target(&self, _field: usize) -> Option<Target> {
        None
    }

    /// The record that this one rides on.
    #[doc(hidden)]
    #[inline]
    fn ridden(&self) -> Option<Target> {
        self.target(Self::RIDES?.field)
    }

    /// Makes a reference name another record.
    #[doc(hidden)]
    fn set_target(&mut self, _field: usize, _target: Option<Target>) {}

    /// One field as numbers, if its type is made of them.
    fn numbers(&self, _field: usize) -> Option<&dyn Numbers> {
        None
    }

    /// As [`numbers`](Self::numbers), to change them.
    fn numbers_mut(&mut self, _field: usize) -> Option<&mut dyn Numbers> {
        None
    }
}

/// New values for some fields of a record, which `#[replicate]` generates with one method for each field.
///
/// A patch is a [`Codec`]: one bit for each field, followed by the field's value if that bit is set.
pub trait Patch<T>: Codec + Clone + Default + Send + 'static {
    /// The fields that the patch names.
    fn fields(&self) -> Fields;

    /// Checks each value against its codec.
    fn check(&self) -> Result<(), ValueError>;

    /// Writes the values into `record`.
    fn apply(self, record: &mut T);

    /// A patch that names `fields`, with the values that they have in `record`.
    fn of(record: &T, fields: Fields) -> Self;
}

/// What is known of a record's field at compile time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FieldInfo {
    /// The field's name.
    pub name: &'static str,
    /// How its changes travel.
    pub delivery: Delivery,
    /// The most bits that a value can take, or `usize::MAX` if that is beyond counting.
    pub max_bits: usize,
}

/// How the changes of a field travel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// Reliably, and in order for each record.
    Reliable,
    /// Unreliably, since only the latest value matters.
    Newest {
        /// The most changes published in a second; `None` for every tick.
        hz: Option<u32>,
    },
}

/// Where a record's key comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keying {
    /// There is no key, and everyone sees the set.
    Public,
    /// The field with this index is the key.
    Field(usize),
    /// Each record is its own key.
    Id,
}

/// Some of a record's fields, by index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fields(pub u64);

impl Fields {
    /// The most fields that a record can have.
    pub const MAX: usize = 64;
    /// No field.
    pub const NONE: Self = Self(0);

    /// Every field of any record.
    pub const ANY: Self = Self(u64::MAX);

    /// Only this field.
    #[inline]
    pub const fn one(field: usize) -> Self {
        Self(1 << field)
    }

    /// Every field of `T`.
    #[inline]
    pub const fn all<T: Record>() -> Self {
        Self(crate::low_bits(T::FIELDS.len() as u32))
    }

    /// The newest fields among `fields`.
    pub const fn newest(fields: &[FieldInfo]) -> Self {
        let (mut found, mut field) = (0, 0);
        while field < fields.len() {
            found |= (!matches!(fields[field].delivery, Delivery::Reliable) as u64) << field;
            field += 1;
        }
        Self(found)
    }

    /// Whether this field is one of them.
    #[inline]
    pub const fn contains(self, field: usize) -> bool {
        self.0 >> field & 1 == 1
    }

    /// Whether there is none.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// These fields, less those in `other`.
    #[inline]
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Those of these fields that `keep` accepts.
    #[inline]
    pub fn filter(self, mut keep: impl FnMut(usize) -> bool) -> Self {
        self.iter().fold(Self::NONE, |kept, field| Self(kept.0 | u64::from(keep(field)) << field))
    }

    /// The indices, rising.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = usize> {
        let mut left = self.0;
        std::iter::from_fn(move || {
            let field = std::num::NonZero::new(left)?.trailing_zeros();
            left &= left - 1;
            Some(field as usize)
        })
    }
}

impl std::ops::BitOr for Fields {
    type Output = Self;
    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::ops::BitOrAssign for Fields {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl std::ops::BitAnd for Fields {
    type Output = Self;
    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
