//! From [`Data`] to serde types.

use super::items::Items;
use super::{Data, StateError};
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde::forward_to_deserialize_any;
use std::{borrow::Cow, cell::Cell, fmt};

#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub data: &'a Data,
    /// How many more gaps in lists this read may fill.
    pub gaps_left: &'a Cell<usize>,
}

impl<'a> Reader<'a> {
    fn children(self) -> Children<'a, impl Iterator<Item = (Cow<'a, str>, &'a Data)>> {
        Children { rest: self.data.children(), name: "".into(), current: self }
    }

    /// A table whose names are all numbers reads as a list in their order, as does a list that has lost an item.
    fn read_list<'de, V: Visitor<'de>>(self, is_fixed: bool, visitor: V) -> Result<V::Value, StateError> {
        match self.data {
            Data::List(items) => Items::new((0..).zip(items), is_fixed, self.gaps_left).visit(visitor),
            Data::Table(fields) => {
                let items = fields.iter().map(|(name, item)| Some((name.parse().ok()?, item)));
                let Some(mut items) = items.collect::<Option<Vec<(u64, _)>>>() else {
                    return self.deserialize_any(visitor);
                };
                items.sort_by_key(|&(number, _)| number);
                Items::new(items.into_iter(), is_fixed, self.gaps_left).visit(visitor)
            }
            _ => self.deserialize_any(visitor),
        }
    }
}

/// Hands out the children of a list or table by name, and names the one that fails.
struct Children<'a, I> {
    rest: I,
    name: Cow<'a, str>,
    current: Reader<'a>,
}

impl<'de, 'a, I: Iterator<Item = (Cow<'a, str>, &'a Data)>> MapAccess<'de> for Children<'a, I> {
    type Error = StateError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, StateError> {
        let Some(next) = self.rest.next() else { return Ok(None) };
        (self.name, self.current.data) = next;
        seed.deserialize(Key(&self.name)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, StateError> {
        seed.deserialize(self.current).map_err(|error| error.under(&self.name))
    }
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = StateError;

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f64 char str string bytes byte_buf unit struct identifier
        ignored_any
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, StateError> {
        match self.data {
            Data::Nil => visitor.visit_unit(),
            &Data::Bool(value) => visitor.visit_bool(value),
            &Data::Int(number) => match (u64::try_from(number), i64::try_from(number)) {
                (Ok(number), _) => visitor.visit_u64(number),
                (_, Ok(number)) => visitor.visit_i64(number),
                _ => visitor.visit_i128(number),
            },
            &Data::Float(number) => visitor.visit_f64(number),
            Data::Text(text) => visitor.visit_str(text),
            Data::List(_) => self.read_list(true, visitor),
            Data::Table(_) => self.deserialize_map(visitor),
        }
    }

    /// Serde would round another peer's huge number to infinity.
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, StateError> {
        match self.data {
            &Data::Float(number) if (number as f32).is_infinite() => {
                Err(StateError::custom(format_args!("{number:e} is too large for an f32")))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, StateError> {
        if *self.data == Data::Nil { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, StateError> {
        if *self.data == Data::table() { visitor.visit_unit() } else { self.deserialize_any(visitor) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, StateError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, StateError> {
        self.read_list(false, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, StateError> {
        self.read_list(true, visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, _: usize, visitor: V) -> Result<V::Value, StateError> {
        self.read_list(true, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, StateError> {
        match self.data.is_container() {
            true => visitor.visit_map(self.children()),
            false => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, StateError> {
        match self.data {
            Data::Text(variant) => visitor.visit_enum(StrDeserializer::new(variant)),
            Data::Table(fields) if fields.len() == 1 => visitor.visit_enum(MapAccessDeserializer::new(self.children())),
            _ => self.deserialize_any(visitor),
        }
    }
}

/// A name in a table, which a map's key may read as a number or a boolean.
struct Key<'a>(&'a str);

macro_rules! parsed {
    ($($method:ident)*) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, StateError> {
            match self.0.parse().map(Data::Int).or_else(|_| self.0.parse().map(Data::Bool)) {
                Ok(data) => Reader { data: &data, gaps_left: &Cell::new(0) }.deserialize_any(visitor),
                Err(_) => self.deserialize_any(visitor),
            }
        })*
    };
}

impl<'de> Deserializer<'de> for Key<'_> {
    type Error = StateError;

    forward_to_deserialize_any! {
        f32 f64 char str string bytes byte_buf option unit unit_struct seq tuple tuple_struct map struct identifier
        ignored_any
    }

    parsed! {
        deserialize_bool deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, StateError> {
        visitor.visit_str(self.0)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, StateError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, StateError> {
        visitor.visit_enum(StrDeserializer::new(self.0))
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Anything)
    }
}

struct Anything;

impl<'de> Visitor<'de> for Anything {
    type Value = Data;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number, string, boolean, list or table")
    }

    fn visit_unit<E: Error>(self) -> Result<Data, E> {
        Ok(Data::Nil)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Data, E> {
        Ok(Data::Bool(value))
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Data, E> {
        Ok(Data::Int(number.into()))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Data, E> {
        Ok(Data::Int(number.into()))
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Data, E> {
        Data::float(number).map_err(E::custom)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Data, E> {
        Ok(Data::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Data, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Data::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Data, A::Error> {
        std::iter::from_fn(|| fields.next_entry().transpose()).collect::<Result<_, _>>().map(Data::Table)
    }
}
