//! Reads postcard's format with limits on nesting, on the count of items and on the room that is reserved for them.
//!
//! Postcard has none of these, so it reads only the leaves, and whatever contains other values is opened here.

use crate::depth::StackMark;
use postcard::de_flavors::Slice;
use postcard::{Error, Result};
use serde::de::{self, Deserialize, DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};

/// How many more items than bytes a value's lists and maps may hold. Only items that take no bytes use these up.
const SPARE_ITEMS: usize = 256;

/// The longest list or map for which a type may reserve room before its items have arrived.
const TRUSTED_ITEMS: usize = 64;

/// The value in `bytes`, or the reason why there is none.
pub fn read<T: DeserializeOwned>(bytes: &[u8], stack_bytes: usize) -> std::result::Result<T, String> {
    let mut reader = Reader::new(bytes, stack_bytes);
    let value = T::deserialize(&mut reader);
    if let Some(refusal) = reader.refusal {
        return Err(refusal.to_owned());
    }
    match value.and_then(|value| Ok((value, reader.leaves.finalize()?))) {
        Ok((value, [])) => Ok(value),
        Ok((_, rest)) => Err(format!("{} bytes are left over", rest.len())),
        Err(Error::WontImplement) => Err("it needs a self-describing format".to_owned()),
        Err(error) => Err(error.to_string()),
    }
}

/// What `seed` makes of the start of `bytes`.
pub fn read_seed<'de, S: DeserializeSeed<'de>>(seed: S, bytes: &'de [u8]) -> Result<S::Value> {
    seed.deserialize(&mut Reader::new(bytes, super::STACK_BYTES))
}

struct Reader<'de> {
    leaves: postcard::Deserializer<'de, Slice<'de>>,
    items_left: usize,
    stack: StackMark,
    stack_bytes: usize,
    /// The limit that was passed, since postcard's errors carry no text.
    refusal: Option<&'static str>,
}

impl<'de> Reader<'de> {
    fn new(bytes: &'de [u8], stack_bytes: usize) -> Self {
        let (leaves, items_left) = (postcard::Deserializer::from_bytes(bytes), bytes.len() + SPARE_ITEMS);
        Self { leaves, items_left, stack: StackMark::here(), stack_bytes, refusal: None }
    }

    fn refuse<T>(&mut self, refusal: &'static str) -> Result<T> {
        self.refusal = Some(refusal);
        Err(Error::SerdeDeCustom)
    }

    /// The reader, for a value inside another.
    fn inner(&mut self) -> Result<&mut Self> {
        if self.stack.used() > self.stack_bytes { self.refuse("it is nested too deeply") } else { Ok(self) }
    }

    /// The items of a list or map, whose count is next in the input.
    fn counted(&mut self) -> Result<Items<'_, 'de>> {
        let left = usize::deserialize(&mut self.leaves)?;
        match self.items_left.checked_sub(left) {
            Some(items_left) => self.items_left = items_left,
            None => return self.refuse("it has too many items for its size"),
        }
        Ok(Items { reader: self, left, is_trusted: left <= TRUSTED_ITEMS })
    }
}

macro_rules! leaves {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.leaves.$method(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = Error;

    leaves!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 deserialize_f32);
    leaves!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f64);
    leaves!(deserialize_char deserialize_str deserialize_string deserialize_bytes deserialize_byte_buf);
    leaves!(deserialize_bool deserialize_unit deserialize_any deserialize_identifier deserialize_ignored_any);

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match Option::<()>::deserialize(&mut self.leaves)? {
            Some(()) => visitor.visit_some(self.inner()?),
            None => visitor.visit_none(),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self.inner()?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(self.counted()?)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(self.counted()?)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(Items { reader: self, left: len, is_trusted: true })
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, fields: &[&str], visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        visitor.visit_enum(self)
    }
}

impl<'de> de::EnumAccess<'de> for &mut Reader<'de> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(u32::deserialize(&mut self.leaves)?.into_deserializer())?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Reader<'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.inner()?)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &[&str], visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(fields.len(), visitor)
    }
}

struct Items<'a, 'de> {
    reader: &'a mut Reader<'de>,
    left: usize,
    is_trusted: bool,
}

impl<'de> de::SeqAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(self.reader.inner()?).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        self.is_trusted.then_some(self.left)
    }
}

impl<'de> de::MapAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.reader.inner()?)
    }

    fn size_hint(&self) -> Option<usize> {
        de::SeqAccess::size_hint(self)
    }
}
