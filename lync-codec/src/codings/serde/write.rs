//! Writes postcard's format so that equal values give equal bytes: hash tables are sorted, and there is one NaN.
//!
//! Sets compare bytes to find what has changed, and so do prediction and lockstep's hashes.

use postcard::ser_flavors::{AllocVec, Flavor};
use postcard::{Error, Result};
use serde::ser::{self, Serialize, Serializer};

pub fn write(value: impl Serialize) -> Result<Vec<u8>> {
    let mut writer = Writer { leaves: postcard::Serializer { output: AllocVec::new() } };
    value.serialize(&mut writer)?;
    writer.leaves.output.finalize()
}

struct Writer {
    leaves: postcard::Serializer<AllocVec>,
}

impl Writer {
    fn items<I: Iterator<Item: Serialize>>(&mut self, mut items: I) -> Result<()> {
        let (least, most) = items.size_hint();
        self.serialize_seq(most.filter(|&most| most == least))?;
        // Serde does not say whether a collection's order has a meaning, as an `IndexMap`'s has. Its iterator's name does.
        let name = std::any::type_name::<I>();
        if !name.starts_with("std::collections::hash") && !name.starts_with("hashbrown::") {
            return items.try_for_each(|item| item.serialize(&mut *self));
        }
        let mut sorted = items.map(write).collect::<Result<Vec<_>>>()?;
        sorted.sort_unstable();
        sorted.iter().try_for_each(|bytes| self.leaves.output.try_extend(bytes))
    }
}

macro_rules! leaves {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method(self, $($argument: $type),*) -> Result<()> {
            self.leaves.$method($($argument),*)
        }
    )*};
}

/// Postcard writes the count or the variant, if there is one, and the parts come back through the writer.
macro_rules! openings {
    ($($compound:ident: $method:ident($($argument:ident: $type:ty),*))*) => {$(
        type $compound = Self;

        fn $method(self, $($argument: $type),*) -> Result<Self> {
            self.leaves.$method($($argument),*)?;
            Ok(self)
        }
    )*};
}

impl Serializer for &mut Writer {
    type Ok = ();
    type Error = Error;

    leaves! {
        serialize_i8(value: i8) serialize_i16(value: i16) serialize_i32(value: i32) serialize_i64(value: i64)
        serialize_u8(value: u8) serialize_u16(value: u16) serialize_u32(value: u32) serialize_u64(value: u64)
        serialize_i128(value: i128) serialize_u128(value: u128) serialize_bool(value: bool)
        serialize_char(value: char) serialize_str(value: &str) serialize_bytes(value: &[u8])
        serialize_none() serialize_unit() serialize_unit_struct(name: &'static str)
        serialize_unit_variant(name: &'static str, index: u32, variant: &'static str)
    }

    openings! {
        SerializeSeq: serialize_seq(len: Option<usize>)
        SerializeMap: serialize_map(len: Option<usize>)
        SerializeTuple: serialize_tuple(len: usize)
        SerializeTupleStruct: serialize_tuple_struct(name: &'static str, len: usize)
        SerializeStruct: serialize_struct(name: &'static str, len: usize)
        SerializeTupleVariant: serialize_tuple_variant(name: &'static str, index: u32, variant: &'static str, len: usize)
        SerializeStructVariant: serialize_struct_variant(name: &'static str, index: u32, variant: &'static str, len: usize)
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn serialize_f32(self, value: f32) -> Result<()> {
        self.leaves.serialize_f32(if value.is_nan() { f32::NAN } else { value })
    }

    fn serialize_f64(self, value: f64) -> Result<()> {
        self.leaves.serialize_f64(if value.is_nan() { f64::NAN } else { value })
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        self.leaves.serialize_some(&())?;
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, index: u32, _: &str, value: &T) -> Result<()> {
        (index, value).serialize(self)
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<()> {
        self.items(items.into_iter())
    }

    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(self, entries: I) -> Result<()> {
        self.collect_seq(entries)
    }

    fn collect_str<T: std::fmt::Display + ?Sized>(self, value: &T) -> Result<()> {
        self.leaves.collect_str(value)
    }
}

macro_rules! compounds {
    ($($compound:ident: $($method:ident($($name:ty)?)),*;)*) => {$(
        impl ser::$compound for &mut Writer {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Result<()> {
                value.serialize(&mut **self)
            })*

            fn end(self) -> Result<()> {
                Ok(())
            }
        }
    )*};
}
compounds! {
    SerializeSeq: serialize_element();
    SerializeMap: serialize_key(), serialize_value();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeStruct: serialize_field(&str);
    SerializeTupleVariant: serialize_field();
    SerializeStructVariant: serialize_field(&str);
}
