use lync::prelude::*;

#[derive(Codec)]
struct Fighter {
    #[lync(int(0..=9))]
    speed: f32,
    #[lync(quant(0.0..=1.0, step = 0.1))]
    hp: u8,
    #[lync(len(0..=4))]
    level: u8,
    #[lync(quat(bits = 9))]
    rotation: [f32; 3],
    #[lync(axes(half, half))]
    position: [f32; 3],
    #[lync(varint)]
    target: Option<f32>,
}

fn main() {}
