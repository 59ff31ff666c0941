//! `lync::decode`, for every codec. What it accepts must encode again, to bytes that then stay the same.

#![no_main]

use lync::prelude::*;
use lync_fuzz::game::{Item, Probe, Unit, assert_printable};
use lync_fuzz::{sow, within};
use lync_schemas::every_codec::*;
use std::collections::BTreeMap;

/// As deep as a type can be.
#[derive(Codec)]
struct Chain(#[lync(recursive(depth = 256))] Option<Box<Chain>>);

/// With bounds that no input comes near, so that only the input's size can limit what is allocated.
#[derive(Codec)]
enum Roomy {
    Bytes(#[lync(len(0..=4_000_000_000))] Vec<u8>),
    Text(#[lync(len(0..=4_000_000_000), alphabet("ab"))] String),
    Rows(#[lync(len(0..=4_000_000_000), each(len(0..=1)))] Vec<Vec<u64>>),
    Map(#[lync(len(0..=4_000_000_000), keys(varint))] BTreeMap<u64, bool>),
    Foreign(#[lync(serde(len(0..=4_000_000_000)))] Vec<Option<String>>),
}

/// Returns the value's own bytes, if `bytes` are a value.
fn check<T: Codec>(bytes: &[u8]) -> Option<Vec<u8>> {
    let value = lync::decode::<T>(bytes).inspect_err(assert_printable).ok()?;
    let first = lync::encode(&value).expect("a decoded value fits its codec");
    let again = lync::decode::<T>(&first).and_then(|value| lync::encode(&value)).expect("an encoding decodes");
    assert_eq!(first, again, "{} drifts", std::any::type_name::<T>());
    Some(first)
}

type RoundTrip = fn(&[u8]) -> Option<Vec<u8>>;

const TYPES: [RoundTrip; 13] = [
    check::<Numbers>,
    check::<Geometry>,
    check::<Collections>,
    check::<Composites>,
    check::<NumbersPatch>,
    check::<GeometryPatch>,
    check::<CollectionsPatch>,
    check::<Stamped<Order>>,
    check::<Unit>,
    check::<Probe>,
    check::<Item>,
    check::<Chain>,
    check::<Roomy>,
];

/// For each type, the encodings of the values that runs of one byte happen to be.
fn seeds() -> impl Iterator<Item = Vec<u8>> {
    (0..).zip(TYPES).flat_map(|(index, check)| {
        let runs = (0..=255).flat_map(|byte| (0..200).map(move |length| vec![byte; length]));
        runs.filter_map(move |run| Some([vec![index], check(&run)?].concat())).take(10)
    })
}

fn fuzz(input: &[u8]) {
    if let Some((&index, bytes)) = input.split_first() {
        // One bit can be an empty `Vec`, in a list that has room for as many again, and two values are held.
        within(input, 64 << 10, 8 * 24 * 4, || drop(TYPES[usize::from(index) % TYPES.len()](bytes)));
    }
}

libfuzzer_sys::fuzz_target!(init: sow(seeds()), |input: &[u8]| fuzz(input));
