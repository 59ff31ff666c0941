//! What a peer's bytes can cost a decoder.

use crate::codecs::{exact, newtypes, refusal, seeded, sent};
use lync::codec::{BitWriter, Sink};
use lync::prelude::*;
use proptest::prelude::*;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
pub struct Cached {
    #[serde(skip)]
    memory: [u64; 32],
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
pub enum Every {
    Unit,
    Newtype(Option<Box<Every>>),
    Tuple(i128, char, ()),
    Struct { flag: bool, list: Vec<(u16, String)>, map: BTreeMap<i8, Vec<u8>> },
}

/// The room that a map would reserve, if it took the sender's word for its length.
#[derive(Serialize, Clone, Debug, PartialEq)]
pub struct Trusting(usize);

impl<'de> Deserialize<'de> for Trusting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(0))
    }
}

impl<'de> Visitor<'de> for Trusting {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self, A::Error> {
        Ok(Self(map.size_hint().unwrap_or(0)))
    }
}

/// Each level of it takes two bits on the wire, and kilobytes of stack.
#[derive(Codec, Debug)]
pub struct Heavy {
    #[lync(recursive(depth = 256))]
    inner: Option<Box<Heavy>>,
    cargo: Option<[u64; 2048]>,
}

#[derive(Codec, Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sets(#[lync(len(0..=2), recursive(depth = 64))] BTreeSet<Sets>);

newtypes! {
    Units: (serde(len(0..=255))) Vec<()>;
    UnitMap: (serde(len(0..=255))) BTreeMap<(), ()>;
    Caches: (serde(len(0..=255))) Vec<Vec<Cached>>;
    Hint: (serde(len(0..=255))) Trusting;
    Shapes: (serde(len(0..=65535))) Vec<Every>;
}

/// A `serde(len(0..=255))` field that holds what postcard makes of `content`.
fn forged(content: impl Serialize) -> Vec<u8> {
    let bytes = postcard::to_allocvec(&content).unwrap();
    [&[bytes.len() as u8], &bytes[..]].concat()
}

#[test]
fn a_few_bytes_cannot_stand_for_billions_of_empty_items() {
    let errors = [
        lync::decode::<Units>(&forged(u32::MAX)).unwrap_err(),
        lync::decode::<UnitMap>(&forged(u32::MAX)).unwrap_err(),
        lync::decode::<Caches>(&forged(vec![127u8; 200])).unwrap_err(),
    ];
    errors.iter().for_each(|error| assert!(error.to_string().contains("too many items"), "{error}"));
    exact(Units(vec![(); 256]));
    assert!(refusal(Units(vec![(); 300])).contains("too many items"));
}

#[test]
fn a_serde_type_is_never_told_to_reserve_much() {
    assert_eq!(lync::decode::<Hint>(&forged(3u8)).unwrap().0.0, 3);
    assert!(lync::decode::<Hint>(&forged(200u32)).unwrap().0.0 <= 64);
    assert!(lync::decode::<Hint>(&forged(u32::MAX)).is_err());
}

#[test]
fn large_levels_are_refused_before_they_exhaust_the_stack() {
    assert!(lync::decode::<Heavy>(&[0xff; 64]).unwrap_err().to_string().contains("of stack"));
    assert!(sent(&Heavy { inner: None, cargo: Some([7; 2048]) }).cargo.is_some());
}

#[test]
fn keys_inside_keys_do_not_double_the_work_at_each_level() {
    exact((1..64).fold(Sets(BTreeSet::new()), |inner, _| Sets([inner, Sets(BTreeSet::new())].into())));
}

fn every() -> impl Strategy<Value = Every> {
    let simple = prop_oneof![
        Just(Every::Unit),
        any::<(i128, char)>().prop_map(|(number, letter)| Every::Tuple(number, letter, ())),
        (any::<bool>(), prop::collection::vec((any::<u16>(), "\\PC{0,3}"), 0..3), any::<(i8, Vec<u8>)>())
            .prop_map(|(flag, list, entry)| Every::Struct { flag, list, map: [entry].into() }),
    ];
    simple.prop_recursive(3, 8, 1, |inner| prop::option::of(inner.prop_map(Box::new)).prop_map(Every::Newtype))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_serde_field_holds_the_bytes_of_postcard(shapes in prop::collection::vec(every(), 0..8)) {
        let (bytes, mut expected) = (postcard::to_allocvec(&shapes).unwrap(), BitWriter::default());
        expected.put(bytes.len() as u64, 16);
        expected.put_bytes(&bytes);
        prop_assert_eq!(lync::encode(&Shapes(shapes.clone())).unwrap(), expected.finish());
        exact(Shapes(shapes));
    }
}
