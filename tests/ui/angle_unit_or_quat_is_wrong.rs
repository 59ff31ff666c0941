use lync::prelude::*;

#[derive(Codec)]
struct Body {
    #[lync(angle(step = 5.0))]
    heading: f32,
    #[lync(unit(bits = 2))]
    normal: [f32; 3],
    #[lync(quat(bits = 32))]
    rotation: [f32; 4],
}

fn main() {}
