//! The two records that one of the game's records travels as. Both number their fields as it does.

use lync_codec::{ClientId, Codec, DecodeError, Delivery, Describer, FieldInfo, Fields, Keying, Patch, Record};
use lync_codec::{Sink, Source, ValueError};

type Owner = Option<ClientId>;

/// The fields of `T`, of which those outside `kept` shrink to `rest_bits`, and then an object's owner.
const fn layout<T: Record>(kept: Fields, rest_bits: usize) -> [FieldInfo; Fields::MAX] {
    assert!(T::FIELDS.len() < Fields::MAX, "a record that has an owner can have at most 63 fields");
    let mut all = [FieldInfo { name: "(owner)", delivery: Delivery::Reliable, max_bits: Owner::MAX_BITS }; Fields::MAX];
    let mut field = 0;
    while field < T::FIELDS.len() {
        all[field] = T::FIELDS[field];
        if !kept.contains(field) {
            (all[field].delivery, all[field].max_bits) = (Delivery::Reliable, rest_bits);
        }
        field += 1;
    }
    all
}

/// What every viewer gets. The server's holds the whole record, but each owner-only field encodes as `None`.
#[derive(Clone)]
pub struct Shared<T> {
    pub record: T,
    /// Only the owners of objects are made known.
    pub owner: Owner,
}

impl<T: Record> Shared<T> {
    const OWNER: usize = T::FIELDS.len();
    const PUBLIC: Fields = Fields::all::<T>().without(T::OWNER_ONLY);
    const LAYOUT: &[FieldInfo; Fields::MAX] = &layout::<T>(Self::PUBLIC, 1);
}

#[diagnostic::do_not_recommend]
impl<T: Record> Codec for Shared<T> {
    const MAX_BITS: usize = T::MAX_BITS.saturating_add(Owner::MAX_BITS);

    #[inline]
    fn encode(&self, sink: &mut impl Sink) -> Result<(), ValueError> {
        if T::OWNER_ONLY.is_empty() {
            self.record.encode(sink)?;
            return self.owner.encode(sink);
        }
        (0..=Self::OWNER).try_for_each(|field| self.encode_field(field, sink))
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<Self, DecodeError> {
        Ok(Self { record: T::decode(source)?, owner: Owner::decode(source)? })
    }

    fn describe(describer: &mut Describer) {
        T::describe(describer);
        describer.field(Self::LAYOUT[Self::OWNER].name, Owner::describe);
    }
}

#[diagnostic::do_not_recommend]
impl<T: Record> Record for Shared<T> {
    type Key = ();
    type Patch = SharedPatch<T>;

    const NAME: &str = T::NAME;
    const FIELDS: &[FieldInfo] = Self::LAYOUT.split_at(Self::OWNER + 1).0;
    const KEYING: Keying = Keying::Public;

    fn key(&self, _: i64) {}

    #[inline]
    fn encode_field(&self, field: usize, sink: &mut impl Sink) -> Result<(), ValueError> {
        match field {
            _ if field == Self::OWNER => self.owner.encode(sink),
            _ if T::OWNER_ONLY.contains(field) => false.encode(sink),
            _ => self.record.encode_field(field, sink),
        }
    }

    #[inline]
    fn decode_field(&mut self, field: usize, source: &mut impl Source) -> Result<(), DecodeError> {
        if field != Self::OWNER {
            return self.record.decode_field(field, source);
        }
        self.owner = Owner::decode(source)?;
        Ok(())
    }

    #[inline]
    fn copy_field(&mut self, from: &Self, field: usize) {
        if field == Self::OWNER { self.owner = from.owner } else { self.record.copy_field(&from.record, field) }
    }

    #[inline]
    fn same_field(&self, other: &Self, field: usize) -> bool {
        if field == Self::OWNER { self.owner == other.owner } else { self.record.same_field(&other.record, field) }
    }

    fn field_widths(field: usize) -> Option<Vec<u32>> {
        Self::PUBLIC.contains(field).then(|| T::field_widths(field)).flatten()
    }
}

#[derive(Clone)]
pub struct SharedPatch<T: Record> {
    pub patch: T::Patch,
    pub owner: Option<Owner>,
}

impl<T: Record> Default for SharedPatch<T> {
    fn default() -> Self {
        Self { patch: T::Patch::default(), owner: None }
    }
}

#[diagnostic::do_not_recommend]
impl<T: Record> Codec for SharedPatch<T> {
    const MAX_BITS: usize = <(T::Patch, Option<Owner>)>::MAX_BITS;

    #[inline]
    fn encode(&self, sink: &mut impl Sink) -> Result<(), ValueError> {
        self.patch.encode(sink)?;
        self.owner.encode(sink)
    }

    fn decode(source: &mut impl Source) -> Result<Self, DecodeError> {
        Codec::decode(source).map(|(patch, owner)| Self { patch, owner })
    }

    fn describe(describer: &mut Describer) {
        T::Patch::describe(describer);
    }
}

impl<T: Record> Patch<Shared<T>> for SharedPatch<T> {
    /// The owner-only fields are stored, but the set is never told that they were written.
    #[inline]
    fn fields(&self) -> Fields {
        self.patch.fields().without(T::OWNER_ONLY) | Fields(u64::from(self.owner.is_some()) << Shared::<T>::OWNER)
    }

    #[inline]
    fn check(&self) -> Result<(), ValueError> {
        self.patch.check()
    }

    #[inline]
    fn apply(self, shared: &mut Shared<T>) {
        self.patch.apply(&mut shared.record);
        shared.owner = self.owner.unwrap_or(shared.owner);
    }

    #[inline]
    fn of(shared: &Shared<T>, fields: Fields) -> Self {
        let owner = fields.contains(Shared::<T>::OWNER).then_some(shared.owner);
        Self { patch: Patch::of(&shared.record, fields & Shared::<T>::PUBLIC), owner }
    }
}

/// What only the owner gets. It is its own patch: all the values, and which of them are news.
#[derive(Clone)]
pub struct Secret<T: Record> {
    /// Names every owner-only field.
    pub values: T::Patch,
    fields: Fields,
}

impl<T: Record> Secret<T> {
    const LAYOUT: &[FieldInfo; Fields::MAX] = &layout::<T>(T::OWNER_ONLY, 0);

    pub fn new(record: &T, fields: Fields) -> Self {
        Self { values: Patch::of(record, T::OWNER_ONLY), fields: fields & T::OWNER_ONLY }
    }
}

impl<T: Record> Default for Secret<T> {
    fn default() -> Self {
        Self { values: T::Patch::default(), fields: T::OWNER_ONLY }
    }
}

#[diagnostic::do_not_recommend]
impl<T: Record> Codec for Secret<T> {
    const MAX_BITS: usize = T::MAX_BITS;

    fn encode(&self, sink: &mut impl Sink) -> Result<(), ValueError> {
        T::OWNER_ONLY.iter().try_for_each(|field| self.encode_field(field, sink))
    }

    fn decode(source: &mut impl Source) -> Result<Self, DecodeError> {
        let mut secret = Self::default();
        T::OWNER_ONLY.iter().try_for_each(|field| secret.decode_field(field, source))?;
        Ok(secret)
    }

    fn describe(describer: &mut Describer) {
        T::describe(describer);
    }
}

#[diagnostic::do_not_recommend]
impl<T: Record> Record for Secret<T> {
    type Key = ();
    type Patch = Self;

    const NAME: &str = T::NAME;
    const FIELDS: &[FieldInfo] = Self::LAYOUT.split_at(T::FIELDS.len()).0;
    const KEYING: Keying = Keying::Public;

    fn key(&self, _: i64) {}

    fn encode_field(&self, field: usize, sink: &mut impl Sink) -> Result<(), ValueError> {
        T::encode_owner_only(&self.values, field, sink)
    }

    fn decode_field(&mut self, field: usize, source: &mut impl Source) -> Result<(), DecodeError> {
        T::decode_owner_only(&mut self.values, field, source)
    }

    /// Only a view's journal copies fields, and that of this view is never read.
    fn copy_field(&mut self, from: &Self, _: usize) {
        self.values.clone_from(&from.values);
    }

    fn same_field(&self, _: &Self, field: usize) -> bool {
        !T::OWNER_ONLY.contains(field)
    }

    fn field_widths(_: usize) -> Option<Vec<u32>> {
        None
    }
}

impl<T: Record> Patch<Self> for Secret<T> {
    fn fields(&self) -> Fields {
        self.fields
    }

    fn check(&self) -> Result<(), ValueError> {
        self.values.check()
    }

    fn apply(self, secret: &mut Self) {
        secret.values = self.values;
    }

    fn of(secret: &Self, fields: Fields) -> Self {
        Self { values: secret.values.clone(), fields }
    }
}
