//! A browser's HTTP/3 request, as bytes for the reader that the server uses. `session` has it on a real connection.

#![no_main]

#[path = "../../peers/raw.rs"]
#[allow(dead_code, reason = "it gives only the seeds")]
mod raw;

use lync_fuzz::{sow, within};
use web_transport_proto::ConnectRequest;

/// The most that the server reads of a request.
const MAX_HEAD: usize = 8 << 10;

fn fuzz(input: &[u8]) {
    let head = &input[..input.len().min(MAX_HEAD)];
    within(head, 1 << 20, 8, || _ = ConnectRequest::decode(&mut &*head));
}

fn seeds() -> [Vec<u8>; 2] {
    [raw::request(raw::ORIGIN), [&[0x21, 1, 0], &raw::request("null")[..]].concat()]
}

libfuzzer_sys::fuzz_target!(init: sow(seeds()), |input: &[u8]| fuzz(input));
