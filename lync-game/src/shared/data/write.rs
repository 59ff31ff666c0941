//! From serde types to [`Data`], in the shapes that JSON would have. Unlike JSON's, this refuses NaN, which would
//! otherwise become nothing and so delete its path.

use super::{Data, State, StateError};
use serde::ser::{self, Error, Serialize, Serializer};
use std::collections::btree_map::Entry;

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Nil => serializer.serialize_unit(),
            Self::Bool(value) => value.serialize(serializer),
            &Self::Int(number) => match (i64::try_from(number), u64::try_from(number)) {
                (Ok(number), _) => number.serialize(serializer),
                (_, Ok(number)) => number.serialize(serializer),
                _ => number.serialize(serializer),
            },
            Self::Float(number) => number.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Table(fields) => fields.serialize(serializer),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Writer {
    depth: usize,
    /// Makes `None` an error, which tells it from the other values that are nothing.
    refuses_none: bool,
}

impl Writer {
    fn deeper(self) -> Result<Self, StateError> {
        match self.depth < State::MAX_DEPTH {
            true => Ok(Self { depth: self.depth + 1, ..self }),
            false => Err(StateError::custom(format_args!("it is over {} levels deep", State::MAX_DEPTH))),
        }
    }

    fn begin(self, data: Data, variant: Option<&'static str>) -> Result<Container, StateError> {
        let writer = if variant.is_some() { self.deeper()? } else { self };
        Ok(Container { writer, data, variant, key: String::new() })
    }
}

fn tagged(variant: &str, content: Data) -> Data {
    Data::Table([(variant.to_owned(), content)].into())
}

macro_rules! numbers {
    ($make:ident: $($method:ident $type:ty),*) => {
        $(fn $method(self, number: $type) -> Result<Data, StateError> {
            Data::$make(number.into()).map_err(StateError::custom)
        })*
    };
}

impl Serializer for Writer {
    type Ok = Data;
    type Error = StateError;
    type SerializeSeq = Container;
    type SerializeTuple = Container;
    type SerializeTupleStruct = Container;
    type SerializeTupleVariant = Container;
    type SerializeMap = Container;
    type SerializeStruct = Container;
    type SerializeStructVariant = Container;

    numbers!(int: serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64, serialize_i128 i128);
    numbers!(int: serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64);
    numbers!(float: serialize_f32 f32, serialize_f64 f64);

    fn serialize_u128(self, number: u128) -> Result<Data, StateError> {
        let too_large = |_| StateError::custom(format_args!("{number} does not fit in 64 bits"));
        self.serialize_u64(number.try_into().map_err(too_large)?)
    }

    fn serialize_bool(self, value: bool) -> Result<Data, StateError> {
        Ok(Data::Bool(value))
    }

    fn serialize_char(self, letter: char) -> Result<Data, StateError> {
        Ok(Data::Text(letter.into()))
    }

    fn serialize_str(self, text: &str) -> Result<Data, StateError> {
        Data::check_text(text.len()).map(|()| Data::Text(text.into())).map_err(StateError::custom)
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<Data, StateError> {
        self.collect_seq(bytes)
    }

    fn serialize_none(self) -> Result<Data, StateError> {
        if self.refuses_none { Err(StateError::custom("it is `None`")) } else { Ok(Data::Nil) }
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Data, StateError> {
        match value.serialize(self)? {
            Data::Nil => Err(StateError::custom("`Some` of `None` or `()` would be read back as `None`")),
            data => Ok(data),
        }
    }

    fn serialize_unit(self) -> Result<Data, StateError> {
        Ok(Data::Nil)
    }

    fn serialize_unit_struct(self, _: &str) -> Result<Data, StateError> {
        Ok(Data::table())
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Result<Data, StateError> {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<Data, StateError> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T>(self, _: &str, _: u32, variant: &str, value: &T) -> Result<Data, StateError>
    where
        T: Serialize + ?Sized,
    {
        Ok(tagged(variant, value.serialize(self.deeper()?).map_err(|error| error.under(variant))?))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Container, StateError> {
        self.begin(Data::List(Vec::new()), None)
    }

    fn serialize_tuple(self, _: usize) -> Result<Container, StateError> {
        self.serialize_seq(None)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Container, StateError> {
        self.serialize_seq(None)
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, name: &'static str, _: usize) -> Result<Container, StateError> {
        self.begin(Data::List(Vec::new()), Some(name))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Container, StateError> {
        self.begin(Data::table(), None)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Container, StateError> {
        self.serialize_map(None)
    }

    fn serialize_struct_variant(self, _: &str, _: u32, name: &'static str, _: usize) -> Result<Container, StateError> {
        self.begin(Data::table(), Some(name))
    }
}

/// A list or table that is being filled.
pub(super) struct Container {
    writer: Writer,
    data: Data,
    variant: Option<&'static str>,
    /// The key of a map whose value comes next.
    key: String,
}

impl Container {
    fn add_item(&mut self, value: &(impl Serialize + ?Sized)) -> Result<(), StateError> {
        if let Data::List(items) = &mut self.data {
            items.push(value.serialize(self.writer.deeper()?).map_err(|error| error.under(&items.len().to_string()))?);
        }
        Ok(())
    }

    /// A struct's field that is `None` is left out, since serde reads a missing one so. It does not do that for `()`.
    fn add_field(&mut self, name: &str, value: &(impl Serialize + ?Sized)) -> Result<(), StateError> {
        let data = value.serialize(self.writer.deeper()?).map_err(|error| error.under(name))?;
        let is_none = data == Data::Nil && value.serialize(Writer { refuses_none: true, ..self.writer }).is_err();
        if is_none { Ok(()) } else { self.insert(name.to_owned(), data) }
    }

    fn insert(&mut self, name: String, data: Data) -> Result<(), StateError> {
        let Data::Table(fields) = &mut self.data else { return Ok(()) };
        match fields.entry(name) {
            Entry::Occupied(entry) => Err(StateError::value(entry.key(), "two keys have this name")),
            Entry::Vacant(entry) => {
                entry.insert(data);
                Ok(())
            }
        }
    }

    fn finish(self) -> Result<Data, StateError> {
        Ok(if let Some(variant) = self.variant { tagged(variant, self.data) } else { self.data })
    }
}

macro_rules! containers {
    ($($kind:ident::$method:ident($($name:ident)?) => $add:ident),*) => {
        $(impl ser::$kind for Container {
            type Ok = Data;
            type Error = StateError;

            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &str,)? value: &T) -> Result<(), StateError> {
                self.$add($($name,)? value)
            }

            fn end(self) -> Result<Data, StateError> {
                self.finish()
            }
        })*
    };
}

containers! {
    SerializeSeq::serialize_element() => add_item,
    SerializeTuple::serialize_element() => add_item,
    SerializeTupleStruct::serialize_field() => add_item,
    SerializeTupleVariant::serialize_field() => add_item,
    SerializeStruct::serialize_field(name) => add_field,
    SerializeStructVariant::serialize_field(name) => add_field
}

impl ser::SerializeMap for Container {
    type Ok = Data;
    type Error = StateError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), StateError> {
        self.key = match key.serialize(self.writer)? {
            Data::Text(text) => text,
            Data::Int(number) => number.to_string(),
            Data::Bool(value) => value.to_string(),
            _ => return Err(StateError::custom("a map's key must be a string, a whole number or a boolean")),
        };
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), StateError> {
        let key = std::mem::take(&mut self.key);
        let data = value.serialize(self.writer.deeper()?).map_err(|error| error.under(&key))?;
        self.insert(key, data)
    }

    fn end(self) -> Result<Data, StateError> {
        self.finish()
    }
}
