//! What must be the same on every platform and in every release. Never change a value here.

use crate::table::seat;
use lync::lockstep::{Desync, Ending, Event, Replay, Rng, Rules, Start, Unhashed, hash};
use lync::prelude::*;

#[derive(Codec, Clone, Default)]
pub struct Stick {
    #[lync(int(-1..=1))]
    push: i8,
    jump: bool,
}

#[derive(Codec)]
pub struct Walk {
    #[lync(len(0..=8))]
    places: Vec<i32>,
    stride: u8,
    rng: Rng,
}

impl Rules for Walk {
    const NAME: &'static str = "walk";
    const VERSION: u32 = 3;
    const HZ: u32 = 20;
    type Input = Stick;
    type Settings = u8;

    fn new(start: &Start<u8>) -> Self {
        Self { places: vec![0; start.players], stride: start.settings, rng: start.rng() }
    }

    fn step(&mut self, inputs: &[Stick]) {
        for (place, stick) in self.places.iter_mut().zip(inputs) {
            *place +=
                i32::from(stick.push) * i32::from(self.stride) + if stick.jump { self.rng.range(-9..=9) } else { 0 };
        }
    }
}

/// Three players, of whom the last is replaced by a bot, until the host stops the match.
const VERSION_1: &str = "
    4c594e43504c4159010012000000000477616c6b0314bcb5e2b3c5c604030105dc2804262a0000000114101645a6935501164d1ab11c34b9
    5e56000200f8d29c81a5cfcc8cc40114b6f19495eaaebacea5010d28c7831f00000001141036850a1461d0a4d179b410311e1d3e00012890
    bbcce5ccd8e2bef5010cfd682a14000000010505560c071b00012deab7f2dd83c88c8c8701afaa9c1e0200000002014a6fdeed";

fn bytes_of(text: &str) -> Vec<u8> {
    let digits = text.split_whitespace().collect::<String>();
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}

#[test]
fn a_replay_of_format_version_1_opens_and_plays() {
    let bytes = bytes_of(VERSION_1);
    let mut session = Replay::<Walk>::open(&bytes).unwrap().verify().unwrap();
    assert_eq!((session.tick(), session.ending()), (Tick(45), Some(&Ending::Stopped)));
    assert_eq!(session.game().unwrap().places, [-14, -29, -19]);
    assert!(session.events().any(|event| event == Event::Replaced { seat: seat(2), tick: Tick(27) }));
    assert_eq!(session.replay().unwrap(), bytes, "it is still written so");
}

#[derive(Codec)]
struct Drift {
    #[lync(quant(0.0..=100.0, step = 1.0))]
    place: f32,
}

impl Rules for Drift {
    const NAME: &'static str = "drift";
    const HZ: u32 = 10;
    type Input = bool;
    type Settings = ();

    fn new(_: &Start<()>) -> Self {
        Self { place: 0.0 }
    }

    fn step(&mut self, inputs: &[bool]) {
        self.place += if inputs[0] { 0.375 } else { 0.125 };
    }

    fn is_over(&self) -> bool {
        self.place > 5.0
    }
}

/// One match, with hashes of the rounded state and with hashes of the exact one.
const DRIFTS: [&str; 2] = [
    "4c594e43504c415901000c00000000056472696674010a01010018dfd36f1a000000010a01260200e8ce94d8ad89aa9ae9010ab2
     cef5b4edc7f6dc642dd62e2d0f00000001040100010e8fae829a81b5c5ff50efe8d740020000000200283537e2",
    "4c594e43504c415902000c00000000056472696674010a01010018dfd36f19000000010a01260200b4bdcbe7d5dfe9f73a0aa3ab
     9afbddc2d7aa70c55c516a0f00000001040100010ec1869a83fedaf78918eb026e58020000000200283537e2",
];

#[test]
fn each_format_version_is_verified_with_the_hashes_that_it_was_written_with() {
    let [rounded, exact] = DRIFTS.map(|text| Replay::<Drift>::open(&bytes_of(text)).unwrap().verify().unwrap());
    assert_eq!([&rounded, &exact].map(|session| session.game().unwrap().place), [5.25; 2]);
    assert_eq!([&rounded, &exact].map(|session| session.replay().unwrap()), DRIFTS.map(bytes_of));
    assert_eq!(exact.hashes().next_back().unwrap().1, hash(&5.25f32).unwrap());
    assert_eq!(rounded.hashes().next_back().unwrap().1, hash(&5u8).unwrap());
}

#[test]
fn each_ending_keeps_its_number_in_a_replay() {
    let endings = [
        (Ending::Finished, &[0][..]),
        (Ending::Stopped, &[1]),
        (Ending::Dropped(seat(5)), &[2, 5]),
        (Ending::Desync(Desync { tick: Tick(40), odd: vec![seat(1)], agreed: vec![seat(0)] }), &[3, 40, 1, 1, 1, 0]),
        (Ending::Unhashable("x".into()), &[4, 1, b'x']),
        (Ending::Cut, &[5]),
        (Ending::Damaged, &[6]),
        (Ending::Diverged(Tick(9)), &[7, 9]),
    ];
    endings.into_iter().for_each(|(ending, bytes)| assert_eq!(postcard::from_bytes(bytes), Ok(ending)));
}

#[test]
fn the_generator_gives_the_reference_output_of_pcg32() {
    let mut rng = Rng::new(42);
    assert_eq!([(); 4].map(|()| rng.u32()), [0xa15c02b7, 0x7b47f409, 0xba1d3330, 0x83d2f293]);
    assert_eq!(Rng::new(42).u64(), 0x7b47f409_a15c02b7);
    assert_eq!(lync::decode::<Rng>(&lync::encode(&rng).unwrap()).unwrap().u32(), 0xbfa4784b);
}

#[test]
fn ranges_choices_and_shuffles_follow_from_that_output() {
    let mut rng = Rng::new(42);
    assert_eq!(rng.below(1000), 0xa15c02b7 % 1000);
    assert_eq!(rng.range(-3..=3), 0x7b47f409 % 7 - 3);
    assert_eq!(rng.range(i32::MIN..=i32::MAX), 0x3a1d3330);
    assert_eq!(rng.choose(&[0, 1, 2, 3, 4]), Some(&(0x83d2f293_u32 % 5)));
    assert_eq!(rng.choose::<u8>(&[]), None);
    assert!(rng.chance(12, 16) && !Rng::new(42).chance(7, 16));
    let mut items = [0, 1, 2, 3];
    Rng::new(42).shuffle(&mut items);
    assert_eq!(items, [1, 2, 0, 3]);
    // The second output is among those that would make low numbers likelier, and is passed over.
    let mut rng = Rng::new(42);
    assert_eq!([(); 2].map(|()| rng.below(0x8000_0001)), [0x215c02b6, 0x3a1d332f]);
}

#[test]
fn the_hash_is_xxh64_of_the_encoding() {
    assert_eq!(hash(&Unhashed(vec![1, 2, 3])), Ok(0xef46db3751d8e999));
    assert_eq!(hash(b"abc"), Ok(0x44bc2cf5ad770999));
}
