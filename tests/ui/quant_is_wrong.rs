use lync::prelude::*;

#[derive(Codec)]
struct Body {
    #[lync(quant(0.0..=1.0, step = 0.0))]
    a: f32,
    #[lync(quant(1.0..=-1.0, step = 0.1))]
    b: f32,
    #[lync(quant(0.0..=1e9, step = 0.001))]
    c: f32,
    #[lync(quant(0.0..=f32::INFINITY, step = 1.0))]
    d: f32,
}

fn main() {}
