//! The bytes of a generated identity's X.509 certificate.
//!
//! Tickets hold their hash, so they are a stored format, and are written here where no library's update can change them.

use ring::signature::Ed25519KeyPair;
use std::ops::Range;

const INTEGER: u8 = 0x02;
const BIT_STRING: u8 = 0x03;
const OCTET_STRING: u8 = 0x04;
const IDENTIFIER: u8 = 0x06;
const UTF8_STRING: u8 = 0x0c;
const UTC_TIME: u8 = 0x17;
const GENERALIZED_TIME: u8 = 0x18;
const SEQUENCE: u8 = 0x30;
const SET: u8 = 0x31;
const DNS_NAME: u8 = 0x82;
const VERSION: u8 = 0xa0;
const EXTENSIONS: u8 = 0xa3;

const ED25519: &[u8] = &[0x2b, 0x65, 0x70];
const COMMON_NAME: &[u8] = &[0x55, 0x04, 0x03];
const ALTERNATIVE_NAMES: &[u8] = &[0x55, 0x1d, 0x11];

/// A certificate for a DER `public_key`, `valid` between two Unix times. Nothing checks its names or who signed it, and
/// unlike the key's own ECDSA, Ed25519 signs the same way twice.
pub(crate) fn issue(public_key: &[u8], serial: u64, valid: Range<u64>, signer: &Ed25519KeyPair) -> Vec<u8> {
    let sequence = |parts: &[&[u8]]| element(SEQUENCE, &parts.concat());
    let algorithm = sequence(&[&element(IDENTIFIER, ED25519)]);
    let name = sequence(&[&element(IDENTIFIER, COMMON_NAME), &element(UTF8_STRING, b"rcgen self signed cert")]);
    let name = sequence(&[&element(SET, &name)]);
    let hosts = element(OCTET_STRING, &sequence(&[&element(DNS_NAME, b"lync.invalid")]));
    let signed = sequence(&[
        &element(VERSION, &integer(2)),
        &integer(serial),
        &algorithm,
        &name,
        &sequence(&[&time(valid.start), &time(valid.end)]),
        &name,
        public_key,
        &element(EXTENSIONS, &sequence(&[&sequence(&[&element(IDENTIFIER, ALTERNATIVE_NAMES), &hosts])])),
    ]);
    sequence(&[&signed, &algorithm, &element(BIT_STRING, &[&[0], signer.sign(&signed).as_ref()].concat())])
}

fn element(tag: u8, content: &[u8]) -> Vec<u8> {
    let [high, low] = (content.len() as u16).to_be_bytes();
    let head: &[u8] = match content.len() {
        ..0x80 => &[tag, low],
        0x80..0x100 => &[tag, 0x81, low],
        _ => &[tag, 0x82, high, low],
    };
    [head, content].concat()
}

/// In the fewest bytes that leave the sign bit clear.
fn integer(value: u64) -> Vec<u8> {
    let value = u128::from(value);
    element(INTEGER, &value.to_be_bytes()[(value.leading_zeros() as usize - 1) / 8..])
}

fn time(unix: u64) -> Vec<u8> {
    let (mut year, mut month, mut day) = (1970u64, 1, unix / 86_400);
    loop {
        let length = match month {
            2 => 28 + u64::from(year.is_multiple_of(if year.is_multiple_of(100) { 400 } else { 4 })),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        let Some(later) = day.checked_sub(length) else { break };
        (year, month, day) = (year + month / 12, month % 12 + 1, later);
    }
    let text = format!("{year}{month:02}{:02}{:02}{:02}{:02}Z", day + 1, unix / 3600 % 24, unix / 60 % 60, unix % 60);
    if year < 2050 { element(UTC_TIME, &text.as_bytes()[2..]) } else { element(GENERALIZED_TIME, text.as_bytes()) }
}
