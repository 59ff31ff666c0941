use lync::prelude::*;

#[replicate]
#[derive(Clone)]
struct Ship {
    #[lync(len(0..=8), linear)]
    name: String,
    #[lync(angle(step = 0.01), linear)]
    heading: f32,
    #[lync(quat(bits = 10), angular)]
    spin: [f32; 4],
    #[lync(linear, stepped)]
    size: f32,
}

#[derive(Codec, Clone)]
struct Hull {
    #[lync(linear)]
    width: f32,
}

fn main() {}
