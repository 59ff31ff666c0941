use lync::prelude::*;

#[derive(Codec)]
struct Fighter {
    #[lync(int(0..=9), varint)]
    hp: u8,
    #[lync(varint, varint)]
    mana: u8,
    #[lync(len(0..=4), half)]
    samples: Vec<f32>,
    #[lync(alphabet("abc"))]
    code: String,
    #[lync(clamp)]
    level: u8,
}

fn main() {}
