//! The laws that every codec obeys, as oracles for the other `codecs_*` modules.

use lync::codec::{BitCounter, BitReader, Custom, DecodeError, Describer, Sink, Source, ValueError};
use lync::prelude::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::fmt::Debug;

/// Declares newtypes with one attribute each: `Name: (attribute) Type;`.
macro_rules! newtypes {
    ($($name:ident: ($($attribute:tt)*) $type:ty;)*) => {$(
        #[derive(lync::Codec, Clone, Debug, PartialEq)]
        pub struct $name(#[lync($($attribute)*)] pub $type);
    )*};
}
pub(crate) use newtypes;

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::with_cases(256) }
}

/// Keeps each number with its width.
#[derive(Default)]
pub struct Puts(pub Vec<(u64, u32)>);

impl Sink for Puts {
    fn put(&mut self, value: u64, bits: u32) {
        assert!(bits == 64 || value >> bits == 0, "{value} does not fit in {bits} bits");
        self.0.push((value, bits));
    }
}

pub fn puts(value: &impl Codec) -> Vec<(u64, u32)> {
    let mut puts = Puts::default();
    value.encode(&mut puts).unwrap();
    puts.0
}

pub fn bits(value: &impl Codec) -> usize {
    let mut counter = BitCounter(0);
    value.encode(&mut counter).unwrap();
    counter.0
}

/// The value as a peer gets it, after checking all that must hold on the way.
pub fn sent<T: Codec + Debug>(value: &T) -> T {
    let (bytes, bits) = (lync::encode(value).unwrap(), bits(value));
    let widths: Vec<u32> = puts(value).into_iter().map(|(_, width)| width).collect();
    assert_eq!(widths.iter().sum::<u32>() as usize, bits, "the count differs from what is written");
    assert_eq!(bytes.len(), bits.div_ceil(8));
    let least = Describer::run(T::describe).lines()[0].bits.unwrap().min as usize;
    assert!((least..=T::MAX_BITS).contains(&bits), "{value:?} takes {bits} bits, outside what is described");
    let mut promised = Vec::new();
    assert!(!T::widths(&mut promised) || promised == widths, "{promised:?} was promised and {widths:?} put");
    assert!(lync::decode::<T>(&[&bytes[..], &[0]].concat()).is_err(), "a byte too many was accepted");
    assert!((0..bytes.len()).rev().take(20).all(|len| lync::decode::<T>(&bytes[..len]).is_err()));
    let decoded = lync::decode::<T>(&bytes).unwrap();
    assert_eq!(lync::encode(&decoded).unwrap(), bytes, "{value:?} came back as {decoded:?}, which has other bits");
    decoded
}

/// Checks that the value arrives as it is.
#[track_caller]
pub fn exact<T: Codec + Debug + PartialEq>(value: T) {
    assert_eq!(sent(&value), value);
}

/// The error for a value that does not fit, which writing and the mere check must agree on.
#[track_caller]
pub fn refusal(value: impl Codec) -> String {
    let error = lync::codec::encode(&value).expect_err("the value was accepted");
    assert_eq!(value.encode(&mut BitCounter(0)), Err(error.clone()));
    error.to_string()
}

/// Whether `bytes` start with a value. If so, they must be the very bits that this value encodes to.
pub fn accepts<T: Codec + Debug>(bytes: &[u8]) -> bool {
    let mut reader = BitReader::new(bytes);
    let Ok(value) = T::decode(&mut reader) else { return false };
    let mut again = BitReader::new(bytes);
    for (number, width) in puts(&value) {
        assert_eq!(again.take(width), Ok(number), "{bytes:?} is a second code for {value:?}");
    }
    assert_eq!(again.remaining(), reader.remaining(), "{bytes:?} is a second code for {value:?}");
    true
}

/// How many of all the codes of a small fixed-size codec are values.
pub fn count_values<T: Codec + Debug>() -> usize {
    (0..1u64 << T::MAX_BITS).filter(|code| accepts::<T>(&code.to_le_bytes())).count()
}

/// Bytes that are mostly small, so that lengths and codes are often valid.
pub fn noise() -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(prop_oneof![any::<u8>(), 0..4u8, Just(0)], 0..96)
}

/// Sends two bits, of which it reads only one, and halves the value each time.
struct Sloppy;

impl Custom for Sloppy {
    type Value = u8;
    const NAME: &'static str = "sloppy";
    const MAX_BITS: usize = 2;

    fn encode(value: &u8, sink: &mut impl Sink) -> Result<(), ValueError> {
        sink.put(u64::from(*value & 3), 2);
        Ok(())
    }

    fn decode(source: &mut impl Source) -> Result<u8, DecodeError> {
        Ok(source.take(2)? as u8 / 2)
    }
}

newtypes! {
    Drifting: (with = Sloppy) u8;
}

#[test]
#[should_panic(expected = "which has other bits")]
fn the_round_trip_oracle_catches_a_value_that_drifts() {
    sent(&Drifting(2));
}

#[test]
#[should_panic(expected = "is a second code for")]
fn the_decoding_oracle_catches_two_codes_for_one_value() {
    count_values::<Drifting>();
}

#[test]
fn errors_are_one_pointer_wide() {
    assert_eq!(size_of::<Result<(), ValueError>>(), size_of::<usize>());
    assert_eq!(size_of::<Result<(), DecodeError>>(), size_of::<usize>());
}

#[test]
fn padding_must_be_zero() {
    assert!(lync::decode::<bool>(&[0b01]).unwrap());
    assert!(lync::decode::<bool>(&[0b11]).is_err());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_bytes_are_an_error_or_the_one_code_of_a_value(bytes in noise()) {
        use lync_schemas::{every_codec::*, fighters_and_inventory::*};
        accepts::<Numbers>(&bytes);
        accepts::<NumbersPatch>(&bytes);
        accepts::<Geometry>(&bytes);
        accepts::<GeometryPatch>(&bytes);
        accepts::<Collections>(&bytes);
        accepts::<CollectionsPatch>(&bytes);
        accepts::<Composites>(&bytes);
        accepts::<Fighter>(&bytes);
        accepts::<Stack>(&bytes);
    }
}
