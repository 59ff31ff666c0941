use lync::prelude::*;

#[derive(Codec)]
struct Meter<T> {
    #[lync(int(0..=1000))]
    level: T,
}

#[derive(Codec)]
struct Fighter {
    fits: Meter<u16>,
    overflows: Meter<u8>,
}

fn main() {}
