use lync::prelude::*;

#[replicate]
#[derive(Clone)]
struct Body {
    #[lync(newest(hz = 0))]
    x: f32,
    #[lync(newest(10))]
    y: f32,
    #[lync(newest, hz = 10)]
    z: f32,
}

fn main() {}
