//! Golden bytes. A change here breaks every build that is already in players' hands.

use crate::codecs::{newtypes, puts};
use crate::codecs_records::fighter;
use lync::prelude::*;
use lync_schemas::every_codec::{Order, Seconds};
use lync_schemas::fighters_and_inventory::FighterPatch;
use std::collections::HashMap;
use std::f32::consts::FRAC_PI_2;
use std::time::Duration;

newtypes! {
    Int: (int(-10..=10)) i8;
    Varint: (varint) i32;
    Half: (half) f32;
    Quant: (quant(-512.0..=512.0, step = 0.1)) f32;
    Angle: (angle(step = 0.025)) f32;
    Unit: (unit(bits = 16)) [f32; 3];
    Quat: (quat(bits = 8)) [f32; 4];
    Text: (len(0..=255)) String;
    Letters: (len(0..=15), alphabet("0123456789abcdef")) String;
    List: (len(1..=16), each(int(0..=15))) Vec<u8>;
    Map: (len(0..=255)) HashMap<u8, u8>;
    With: (with = Seconds) Duration;
    Serde: (serde(len(0..=255))) (u16, char);
}

#[track_caller]
fn golden(value: impl Codec, bytes: &[u8]) {
    assert_eq!(lync::encode(&value).unwrap(), bytes);
}

#[test]
fn numbers_have_their_golden_bytes() {
    golden((true, false, true), &[0b101]);
    golden(0x1234u16, &[0x34, 0x12]);
    golden(-1i16, &[0xff, 0x7f]);
    golden(1usize, &[1, 0, 0, 0, 0, 0, 0, 0]);
    golden(Int(3), &[13]);
    golden(Varint(-150), &[0xab, 0x02]);
    golden(ClientId::from_raw(300), &[0xac, 0x02]);
    golden(1.0f32, &[0, 0, 0x80, 0x3f]);
    golden(-2.0f64, &[0, 0, 0, 0, 0, 0, 0, 0xc0]);
    golden(Half(1.5), &[0x00, 0x3e]);
    golden(Quant(0.1), &5121u16.to_le_bytes());
    golden(Angle(FRAC_PI_2), &[192]);
}

#[test]
fn directions_and_rotations_have_their_golden_bytes() {
    golden(Unit([0.6, 0.0, 0.8]), &[127 + 54, 127]);
    golden(Unit([0.0, -0.6, -0.8]), &[127 + 73, 0]);
    assert_eq!(puts(&Quat([0.0, -0.8, 0.0, 0.6])), [(1, 2), (127, 8), (127, 8), (127 - 108, 8)]);
    golden(Quat([0.0, 0.0, 0.0, 1.0]), &[0xff, 0xfd, 0xfd, 0x01]);
}

#[test]
fn collections_have_their_golden_bytes() {
    golden(Text("hé".into()), &[3, b'h', 0xc3, 0xa9]);
    golden(Letters("c0f".into()), &[0xc3, 0xf0]);
    golden(List(vec![1, 2, 3]), &[0x12, 0x32]);
    golden(Map([(9, 90), (1, 10), (5, 50)].into()), &[3, 1, 10, 5, 50, 9, 90]);
    golden((None::<u8>, Some(0x3fu8)), &[0xfe, 0x00]);
    golden(Order::Move { to: [1, 0], run: true }, &[0x06, 0x00, 0x04]);
    golden(With(Duration::from_secs(0x123)), &[0x23, 0x01]);
    golden(Serde((300, 'a')), &[4, 0xac, 0x02, 1, b'a']);
}

#[test]
fn a_record_and_a_patch_have_their_golden_bytes() {
    let name = [(1, 5), (b'i'.into(), 8), (b'o'.into(), 8)];
    let rest = [(1, 1), (80, 7), (1, 2), (0, 1), (5020, 14), (4960, 14), (128, 8)];
    assert_eq!(puts(&fighter()), [&name[..], &rest].concat());
    golden(fighter(), &[0x21, 0xed, 0x2d, 0x34, 0x9c, 0x13, 0xd8, 0x04, 0x08]);
    golden(FighterPatch::default().health(80), &[0x84, 0x02]);
}
