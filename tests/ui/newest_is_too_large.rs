use lync::prelude::*;

#[replicate]
#[derive(Clone)]
struct Fits {
    #[lync(len(1000..=1000), newest)]
    blob: Vec<u8>,
}

#[replicate]
#[derive(Clone)]
struct Overflows {
    #[lync(len(1000..=1000), newest)]
    blob: Vec<u8>,
    #[lync(newest)]
    flag: bool,
    #[lync(newest)]
    other: bool,
}

fn main() {}
