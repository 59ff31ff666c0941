use lync::prelude::*;

#[replicate]
struct Fighter {
    hp: u8,
}

fn main() {}
