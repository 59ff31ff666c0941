use lync::prelude::*;

#[replicate]
#[derive(Codec, Clone)]
struct Fighter {
    #[lync(varint)]
    hp: u8,
}

fn main() {}
