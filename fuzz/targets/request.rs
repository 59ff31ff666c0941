//! The start of a browser's HTTP/3 streams and datagrams, as bytes. `session` has them on a real connection.

#![no_main]

#[path = "../../lync-net/src/driver/http3.rs"]
#[allow(dead_code, reason = "only the readers take a peer's bytes")]
mod http3;
#[path = "../../tests/peers/raw.rs"]
#[allow(dead_code, reason = "it gives only the seeds")]
mod raw;

use http3::{MAX_HEAD, Reading, read_datagram, read_request, read_stream_header};
use lync_fuzz::{sow, within};

fn fuzz(input: &[u8]) {
    let head = &input[..input.len().min(MAX_HEAD)];
    within(head, 64 << 10, 8, || {
        let (early, whole) = (read_request(&head[..head.len() / 2]), read_request(head));
        assert!(early == Reading::Unfinished || early == whole, "more bytes changed {early:?} to {whole:?}");
        assert!(whole != Reading::Unfinished || head.len() < MAX_HEAD, "it waits for more than it may hold");
    });
    assert!(read_stream_header(input) != Reading::Unfinished || input.len() < 16);
    assert!(read_datagram(input).is_none_or(|content| content.len() < input.len()));
}

fn seeds() -> [Vec<u8>; 3] {
    [raw::request(raw::ORIGIN), [&[0x21, 1, 0], &raw::request("null")[..]].concat(), raw::STREAM_HEADER.into()]
}

libfuzzer_sys::fuzz_target!(init: sow(seeds()), |input: &[u8]| fuzz(input));
