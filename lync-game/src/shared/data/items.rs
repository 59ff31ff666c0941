//! Reading a list that has empty places: gaps in its numbers, and items that hold nothing.
//!
//! An `Option` reads such a place as `None`, so the items after it keep their places. A type that cannot hold nothing
//! skips it.

use super::read::Reader;
use super::{Data, StateError};
use serde::de::{DeserializeSeed, Deserializer, Error, SeqAccess, Visitor};
use std::cell::Cell;
use std::iter::Peekable;

/// The most gaps that one read fills. A single item with a high number could otherwise take any amount of memory.
pub(super) const MAX_GAPS: usize = 1 << 16;

pub(super) struct Items<'a, I: Iterator> {
    /// The items that are left, in order, each with its number.
    rest: Peekable<I>,
    /// The number of the next place.
    place: u64,
    /// Whether it is a tuple or an array, in which no place can be skipped.
    is_fixed: bool,
    /// Whether skipping has run past the last item.
    ran_out: bool,
    gaps_left: &'a Cell<usize>,
}

impl<'a, I: Iterator<Item = (u64, &'a Data)>> Items<'a, I> {
    pub fn new(items: I, is_fixed: bool, gaps_left: &'a Cell<usize>) -> Self {
        Self { rest: items.peekable(), place: 0, is_fixed, ran_out: false, gaps_left }
    }

    pub fn visit<'de, V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, StateError> {
        let value = visitor.visit_seq(&mut self)?;
        if self.rest.peek().is_some() { Err(StateError::custom("the list has too many items")) } else { Ok(value) }
    }

    /// Reads the next place, which holds nothing if it is a gap.
    fn read_place<T>(&mut self, read: impl FnOnce(Reader<'a>) -> Result<T, StateError>) -> Result<T, StateError> {
        let place = self.place;
        if self.rest.peek().is_some_and(|&(number, _)| number <= place) {
            return self.read_item(read);
        }
        let too_many = || StateError::custom(format_args!("the lists have over {MAX_GAPS} gaps in their numbers"));
        self.gaps_left.set(self.gaps_left.get().checked_sub(1).ok_or_else(too_many)?);
        self.read((place, &Data::Nil), read)
    }

    /// Reads the next item, past any gaps.
    fn read_item<T>(&mut self, read: impl FnOnce(Reader<'a>) -> Result<T, StateError>) -> Result<T, StateError> {
        let Some(item) = self.rest.next() else {
            self.ran_out = true;
            return Err(StateError::custom("the list has no more items"));
        };
        self.read(item, read)
    }

    /// Reads the next item that holds something.
    fn read_value<T>(&mut self, read: impl FnOnce(Reader<'a>) -> Result<T, StateError>) -> Result<T, StateError> {
        while self.rest.next_if(|(_, data)| matches!(data, Data::Nil)).is_some() {}
        self.read_item(read)
    }

    fn read<T>(
        &mut self,
        (number, data): (u64, &'a Data),
        read: impl FnOnce(Reader<'a>) -> Result<T, StateError>,
    ) -> Result<T, StateError> {
        self.place = number.saturating_add(1);
        read(Reader { data, gaps_left: self.gaps_left }).map_err(|error| error.under(&number.to_string()))
    }
}

impl<'de, 'a, I: Iterator<Item = (u64, &'a Data)>> SeqAccess<'de> for Items<'a, I> {
    type Error = StateError;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, StateError> {
        if self.rest.peek().is_none() {
            return Ok(None);
        }
        let item = match self.is_fixed {
            true => self.read_place(|reader| seed.deserialize(reader)),
            false => seed.deserialize(&mut *self),
        };
        if self.ran_out { Ok(None) } else { item.map(Some) }
    }
}

/// Each method moves on as `$read` does, and is then answered by what it finds there.
macro_rules! forward {
    ($read:ident: $($method:ident($($argument:ident: $type:ty),*))*) => {
        $(fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, StateError> {
            self.$read(|reader| reader.$method($($argument,)* visitor))
        })*
    };
}

/// The next element, whose type says by the method that it calls whether it can hold nothing.
impl<'de, 'a, I: Iterator<Item = (u64, &'a Data)>> Deserializer<'de> for &mut Items<'a, I> {
    type Error = StateError;

    forward!(read_place: deserialize_option());
    forward!(read_item: deserialize_any() deserialize_ignored_any() deserialize_unit());
    forward! {
        read_value:
        deserialize_bool() deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128() deserialize_f32()
        deserialize_f64() deserialize_char() deserialize_str() deserialize_string() deserialize_bytes()
        deserialize_byte_buf() deserialize_seq() deserialize_map() deserialize_identifier()
        deserialize_unit_struct(name: &'static str)
        deserialize_tuple(len: usize)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, StateError> {
        visitor.visit_newtype_struct(self)
    }
}
