use lync::prelude::*;

#[derive(Codec)]
struct Fighter {
    #[lync(quantt(0.0..=1.0, step = 0.1))]
    speed: f32,
    #[lync(lenn(0..=8))]
    name: String,
    #[lync(range(0..=100))]
    hp: u8,
    #[lync(compress)]
    mana: u8,
}

fn main() {}
