use lync::prelude::*;

#[derive(Codec)]
struct Room {
    #[lync(len(8..=1))]
    name: String,
    #[lync(len(0..=usize::MAX))]
    blob: Vec<u8>,
    #[lync(len(4..=4), alphabet("a-z0-9"))]
    code: String,
    #[lync(len(4..=4), alphabet("äö"))]
    word: String,
}

fn main() {}
