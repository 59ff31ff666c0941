//! Maps and sets.
//!
//! Entries are sent in the order of their keys' encoded bytes. So equal maps give equal bits, no hasher's order shows,
//! and a key needs no `Ord`. A set is a map whose values are `()`.

use super::length::{Len, Length, Padding};
use crate::coding::{Coding, Plain, Setting};
use crate::facts::{Facts, Marks};
use crate::{BitWriter, ClientId, DecodeError, Describer, ExactWriter, Sink, Source, ValueError};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;

/// What the maps and sets of the standard library have in common.
trait Map: Default {
    type Key;
    type Value;
    const IS_SET: bool;

    fn entries(&self) -> impl ExactSizeIterator<Item = (&Self::Key, &Self::Value)>;
    fn find(&self, key: &Self::Key) -> Option<(&Self::Key, &Self::Value)>;
    /// Adds an entry, and tells whether its key is new.
    fn add(&mut self, key: Self::Key, value: Self::Value) -> bool;
}

/// The coding of any [`Map`], with `K` for its keys and `V` for its values.
struct Entries<F, const N: usize, K, V>(PhantomData<(F, K, V)>);

fn in_key(error: ValueError) -> ValueError {
    error.in_field("keys")
}

fn in_value(error: ValueError) -> ValueError {
    error.in_field("values")
}

#[diagnostic::do_not_recommend]
impl<M: Map, K, V, F: Setting<Length, N>, const N: usize> Coding<M> for Entries<F, N, K, V>
where
    K: Coding<M::Key>,
    V: Coding<M::Value>,
{
    const FACTS: Facts = F::VALUE.of(Padding::added_to(K::FACTS.then(V::FACTS)));
    const MARKS: Marks = K::MARKS.and(V::MARKS);

    fn encode(map: &M, sink: &mut impl Sink) -> Result<(), ValueError> {
        F::VALUE.put(map.entries().len(), sink)?;
        if sink.only_counts() && K::FACTS.keyable {
            return map.entries().try_for_each(|(key, value)| {
                const { Padding::of(K::FACTS.then(V::FACTS)) }.put(sink);
                K::encode(key, sink).map_err(in_key)?;
                V::encode(value, sink).map_err(in_value)
            });
        }
        // Each key is encoded once. Twice would double the work at every level of a key that contains such a map.
        let (mut keys, mut entries) = (BitWriter::default(), Vec::with_capacity(map.entries().len()));
        for (key, value) in map.entries() {
            let start = keys.len();
            match sink.is_exact() {
                true => K::encode(key, &mut ExactWriter(&mut keys)).map_err(in_key)?,
                false => K::encode(key, &mut keys).map_err(in_key)?,
            }
            let bits = keys.len() - start;
            entries.push((start / 8..keys.finish().len(), bits, value));
        }
        let keys = keys.finish();
        entries.sort_unstable_by_key(|(range, ..)| &keys[range.clone()]);
        if entries.windows(2).any(|pair| keys[pair[0].0.clone()] == keys[pair[1].0.clone()]) {
            return Err(in_key(ValueError::invalid("two keys have the same encoding, so one would be lost")));
        }
        entries.into_iter().try_for_each(|(range, bits, value)| {
            const { Padding::of(K::FACTS.then(V::FACTS)) }.put(sink);
            let (whole, rest) = keys[range].split_at(bits / 8);
            sink.put_bytes(whole);
            rest.iter().for_each(|&last| sink.put(last.into(), bits as u32 % 8));
            V::encode(value, sink).map_err(in_value)
        })
    }

    fn decode(source: &mut impl Source) -> Result<M, DecodeError> {
        let len = F::VALUE.take(K::FACTS.then(V::FACTS).min_bits, source)?;
        let (mut map, mut previous, mut present) = (M::default(), BitWriter::default(), BitWriter::default());
        for index in 0..len {
            const { Padding::of(K::FACTS.then(V::FACTS)) }.take(source)?;
            let key = K::decode(source).map_err(|error| error.in_field("keys"))?;
            present.clear();
            match source.is_exact() {
                true => K::encode(&key, &mut ExactWriter(&mut present)).map_err(DecodeError::invalid)?,
                false => K::encode(&key, &mut present).map_err(DecodeError::invalid)?,
            }
            let value = V::decode(source).map_err(|error| error.in_field("values"))?;
            if (index > 0 && present.finish() <= previous.finish()) || !map.add(key, value) {
                return Err(DecodeError::invalid("a key is repeated or out of order"));
            }
            std::mem::swap(&mut previous, &mut present);
        }
        Ok(map)
    }

    fn describe(describer: &mut Describer) {
        let kind = if M::IS_SET { "set" } else { "map" };
        describer.facts(format_args!("{kind}({})", F::VALUE), <Self as Coding<M>>::FACTS);
        describer.field("keys", K::describe);
        if !M::IS_SET {
            describer.field("values", V::describe);
        }
    }

    fn same(a: &M, b: &M) -> bool {
        let is_in_b = |(key, value)| b.find(key).is_some_and(|other| K::same(key, other.0) && V::same(value, other.1));
        a.entries().len() == b.entries().len() && a.entries().all(is_in_b)
    }

    fn validate(map: &M, sender: ClientId) -> Result<(), ValueError> {
        map.entries().try_for_each(|(key, value)| {
            K::validate(key, sender).map_err(in_key)?;
            V::validate(value, sender).map_err(in_value)
        })
    }
}

macro_rules! maps {
    ($($map:ty, $set:ty, [$($params:tt)*];)*) => {$(
        impl<V, $($params)*> Map for $map {
            type Key = T;
            type Value = V;
            const IS_SET: bool = false;

            fn entries(&self) -> impl ExactSizeIterator<Item = (&T, &V)> {
                self.iter()
            }

            fn find(&self, key: &T) -> Option<(&T, &V)> {
                self.get_key_value(key)
            }

            fn add(&mut self, key: T, value: V) -> bool {
                self.insert(key, value).is_none()
            }
        }

        impl<$($params)*> Map for $set {
            type Key = T;
            type Value = ();
            const IS_SET: bool = true;

            fn entries(&self) -> impl ExactSizeIterator<Item = (&T, &())> {
                self.iter().map(|key| (key, &()))
            }

            fn find(&self, key: &T) -> Option<(&T, &())> {
                self.get(key).map(|key| (key, &()))
            }

            fn add(&mut self, key: T, (): ()) -> bool {
                self.insert(key)
            }
        }

        impl<V, K: Coding<T>, E: Coding<V>, F: Setting<Length, N>, const N: usize, $($params)*> Coding<$map>
            for Len<F, N, E, K>
        {
            forward!($map => Entries<F, N, K, E>);
        }

        impl<E: Coding<T>, F: Setting<Length, N>, const N: usize, $($params)*> Coding<$set> for Len<F, N, E> {
            forward!($set => Entries<F, N, E, Plain>);
        }
    )*};
}
maps! {
    HashMap<T, V, S>, HashSet<T, S>, [T: Eq + Hash, S: BuildHasher + Default];
    BTreeMap<T, V>, BTreeSet<T>, [T: Ord];
}
