//! A ticket as text. An input that starts with a zero is a ticket's content instead, which gets a good checksum.

#![no_main]

use data_encoding::BASE32_NOPAD;
use lync::net::Ticket;
use lync_fuzz::game::assert_printable;
use lync_fuzz::{sow, within};

fn seal(version: u8, fields: &[u8]) -> String {
    let mut bytes = [&[version][..], &(fields.len() as u16).to_be_bytes(), fields].concat();
    bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
    format!("lync1{}", BASE32_NOPAD.encode(&bytes))
}

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    ["127.0.0.1:4433", "[::1]:9", "localhost:4433"].into_iter().flat_map(|address| {
        let ticket: Ticket = address.parse().expect("an address is a ticket");
        let text = ticket.with_certificate_hashes(&[[7; 32]]).expect("one hash is allowed").to_string();
        let bytes = BASE32_NOPAD.decode(text[5..].to_uppercase().as_bytes()).expect("a ticket is in base 32");
        let content = [&[0, bytes[0]], &bytes[3..bytes.len() - 4]].concat();
        [address.into(), format!("Join \"{text}\", please.").into(), text.into(), content]
    })
}

fn fuzz(input: &[u8]) {
    let text = match input {
        [0, version, fields @ ..] => seal(*version, fields),
        _ => String::from_utf8_lossy(input).into_owned(),
    };
    within(input, 16 << 10, 32, || match text.parse::<Ticket>() {
        Ok(ticket) => {
            ticket.addresses().iter().for_each(assert_printable);
            assert_eq!(ticket.to_string().parse(), Ok(ticket));
        }
        Err(error) => assert_printable(&error),
    });
}

libfuzzer_sys::fuzz_target!(init: sow(seeds()), |input: &[u8]| fuzz(input));
