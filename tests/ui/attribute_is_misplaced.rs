use lync::prelude::*;

#[derive(Codec)]
#[lync(len(0..=8))]
struct Name(u8);

#[derive(Codec)]
enum Event {
    #[lync(varint)]
    Hit(u32),
}

#[replicate]
#[derive(Clone)]
struct Path {
    #[lync(len(0..=8), each(newest))]
    points: Vec<u8>,
}

fn main() {}
