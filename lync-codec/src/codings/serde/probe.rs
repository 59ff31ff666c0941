//! Finds what a serde type expects at one place inside it, by letting it deserialise until it gets there.
//!
//! No value is ever finished, so this works for types that check their contents or contain themselves. The tracer of
//! `serde-reflection` must build whole values, and fails or recurses without end on such types.

use super::read::read_seed;
use postcard::{Error, Result};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};
use std::{any::type_name, cell::Cell};

/// The items before the wanted one in a tuple, and a map's key, must be given values. They are read from each of these
/// in turn: nothing and zero, then the least that is not, then the length of a UUID.
static FILLERS: [[u8; 256]; 3] = [[0; 256], [1; 256], [16; 256]];

type Names = &'static [&'static str];

/// A level of serde's data model.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Leaf(&'static str),
    Newtype,
    Option,
    List,
    Map,
    Tuple(usize),
    Struct(Names),
    Enum(Names),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Node {
    pub(super) kind: Kind,
    /// Tells when a type is met again inside itself.
    type_name: &'static str,
}

/// From a value to one of its parts.
#[derive(Clone, Copy)]
pub(super) enum Step {
    /// An item or a variant. A map's key is 0 and its value is 1, and the content of a wrapper is 0.
    Index(usize),
    /// A struct's field, which by its name can be reached without values for the others.
    Field(&'static str),
}

/// What `T` expects at the end of `path`, if it can be led there.
pub(super) fn probe<T: DeserializeOwned>(path: &[Step]) -> Option<Node> {
    FILLERS.iter().find_map(|filler| {
        let found = Cell::new(None);
        _ = T::deserialize(Probe { path, filler, found: &found });
        found.get()
    })
}

#[derive(Clone, Copy)]
struct Probe<'a> {
    /// The steps that are left.
    path: &'a [Step],
    filler: &'static [u8],
    found: &'a Cell<Option<Node>>,
}

impl<'a> Probe<'a> {
    /// Records what is here and stops, if this is the place. Otherwise gives the way on.
    fn arrive<Value>(self, kind: Kind) -> Result<Parts<'a>> {
        let Some((&step, path)) = self.path.split_first() else {
            self.found.set(Some(Node { kind, type_name: type_name::<Value>() }));
            return Err(Error::SerdeDeCustom);
        };
        Ok(Parts { step, inner: Self { path, ..self } })
    }

    fn leaf<Value>(self, name: &'static str) -> Result<Value> {
        self.arrive::<Value>(Kind::Leaf(name))?;
        Err(Error::SerdeDeCustom)
    }
}

macro_rules! leaves {
    ($($method:ident $name:literal)*) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
            self.leaf($name)
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    leaves!(deserialize_i8 "i8" deserialize_i16 "i16" deserialize_i32 "i32" deserialize_i64 "i64");
    leaves!(deserialize_u8 "u8" deserialize_u16 "u16" deserialize_u32 "u32" deserialize_u64 "u64");
    leaves!(deserialize_i128 "i128" deserialize_u128 "u128" deserialize_f32 "f32" deserialize_f64 "f64");
    leaves!(deserialize_str "string" deserialize_string "string" deserialize_char "char" deserialize_bool "bool");
    leaves!(deserialize_bytes "bytes" deserialize_byte_buf "bytes" deserialize_unit "nothing");
    leaves!(deserialize_any "any" deserialize_identifier "any" deserialize_ignored_any "any");

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self.arrive::<V::Value>(Kind::Option)?.inner)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self.arrive::<V::Value>(Kind::Newtype)?.inner)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(self.arrive::<V::Value>(Kind::List)?)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(self.arrive::<V::Value>(Kind::Map)?)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(self.arrive::<V::Value>(Kind::Tuple(len))?)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, fields: Names, visitor: V) -> Result<V::Value> {
        let parts = self.arrive::<V::Value>(Kind::Struct(fields))?;
        match parts.step {
            Step::Field(_) => visitor.visit_map(parts),
            Step::Index(_) => visitor.visit_seq(parts),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, variants: Names, visitor: V) -> Result<V::Value> {
        visitor.visit_enum(self.arrive::<V::Value>(Kind::Enum(variants))?)
    }
}

/// The parts of a value, of which one is wanted.
struct Parts<'a> {
    step: Step,
    inner: Probe<'a>,
}

impl Parts<'_> {
    fn next<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        match std::mem::replace(&mut self.step, Step::Index(0)) {
            Step::Index(0) => seed.deserialize(self.inner),
            Step::Index(index) => {
                self.step = Step::Index(index - 1);
                read_seed(seed, self.inner.filler)
            }
            Step::Field(name) => seed.deserialize(name.into_deserializer()),
        }
    }
}

impl<'de> de::SeqAccess<'de> for Parts<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        // A type that passes over its items' errors would otherwise ask for ever.
        if self.inner.found.get().is_some() { Ok(None) } else { self.next(seed).map(Some) }
    }
}

impl<'de> de::MapAccess<'de> for Parts<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.next(seed)
    }
}

impl<'de, 'a> de::EnumAccess<'de> for Parts<'a> {
    type Error = Error;
    type Variant = Probe<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Probe<'a>)> {
        let Step::Index(index) = self.step else { return Err(Error::SerdeDeCustom) };
        Ok((seed.deserialize((index as u32).into_deserializer())?, self.inner))
    }
}

impl<'de> de::VariantAccess<'de> for Probe<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        self.leaf("nothing")
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value> {
        self.deserialize_struct("", fields, visitor)
    }
}
