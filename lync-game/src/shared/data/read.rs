//! From [`Data`] to serde types.

use super::{Data, StateError};
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde::forward_to_deserialize_any;
use std::{borrow::Cow, fmt};

pub(super) struct Reader<'a>(pub &'a Data);

/// Hands out the children of a list or table, and names the one that fails.
struct Children<'a, I> {
    rest: I,
    current: (Cow<'a, str>, &'a Data),
}

impl<'a, I: Iterator<Item = (Cow<'a, str>, &'a Data)>> Children<'a, I> {
    fn new(rest: I) -> Self {
        Self { rest, current: ("".into(), &Data::Nil) }
    }

    fn advance(&mut self) -> bool {
        self.rest.next().map(|next| self.current = next).is_some()
    }

    fn read<'de, T: DeserializeSeed<'de>>(&self, seed: T) -> Result<T::Value, StateError> {
        seed.deserialize(Reader(self.current.1)).map_err(|error| error.under(&self.current.0))
    }

    fn visit_as_list<'de, V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, StateError> {
        let value = visitor.visit_seq(&mut self)?;
        if self.advance() { Err(StateError::custom("the list has too many items")) } else { Ok(value) }
    }
}

impl<'de, 'a, I: Iterator<Item = (Cow<'a, str>, &'a Data)>> SeqAccess<'de> for Children<'a, I> {
    type Error = StateError;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, StateError> {
        self.advance().then(|| self.read(seed)).transpose()
    }
}

impl<'de, 'a, I: Iterator<Item = (Cow<'a, str>, &'a Data)>> MapAccess<'de> for Children<'a, I> {
    type Error = StateError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, StateError> {
        self.advance().then(|| seed.deserialize(Key(&self.current.0))).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, StateError> {
        self.read(seed)
    }
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = StateError;

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f64 char str string bytes byte_buf unit tuple tuple_struct struct
        identifier ignored_any
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, StateError> {
        match self.0 {
            Data::Nil => visitor.visit_unit(),
            &Data::Bool(value) => visitor.visit_bool(value),
            &Data::Int(number) => match (u64::try_from(number), i64::try_from(number)) {
                (Ok(number), _) => visitor.visit_u64(number),
                (_, Ok(number)) => visitor.visit_i64(number),
                _ => visitor.visit_i128(number),
            },
            &Data::Float(number) => visitor.visit_f64(number),
            Data::Text(text) => visitor.visit_str(text),
            Data::List(_) => Children::new(self.0.children()).visit_as_list(visitor),
            Data::Table(_) => self.deserialize_map(visitor),
        }
    }

    /// Serde would round another peer's huge number to infinity.
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, StateError> {
        match self.0 {
            &Data::Float(number) if (number as f32).is_infinite() => {
                Err(StateError::custom(format_args!("{number:e} is too large for an f32")))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, StateError> {
        if *self.0 == Data::Nil { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, StateError> {
        if *self.0 == Data::table() { visitor.visit_unit() } else { self.deserialize_any(visitor) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, StateError> {
        visitor.visit_newtype_struct(self)
    }

    /// A table whose names are all numbers reads as a list in their order, as does a list that has lost an item.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, StateError> {
        let Data::Table(fields) = self.0 else { return self.deserialize_any(visitor) };
        if fields.keys().any(|name| name.parse::<u64>().is_err()) {
            return self.deserialize_any(visitor);
        }
        let mut items: Vec<_> = self.0.children().collect();
        items.sort_by_cached_key(|(name, _)| name.parse::<u64>().ok());
        Children::new(items.into_iter()).visit_as_list(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, StateError> {
        match self.0.is_container() {
            true => visitor.visit_map(Children::new(self.0.children())),
            false => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, StateError> {
        match self.0 {
            Data::Text(variant) => visitor.visit_enum(StrDeserializer::new(variant)),
            Data::Table(fields) if fields.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Children::new(self.0.children())))
            }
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
                Ok(data) => Reader(&data).deserialize_any(visitor),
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
