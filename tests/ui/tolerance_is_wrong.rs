use lync::prelude::*;

#[replicate]
#[derive(Clone)]
struct Ship {
    #[lync(len(0..=8), tolerance = 0.1)]
    name: String,
}

#[derive(Codec, Clone)]
struct Hull {
    #[lync(tolerance = 0.1)]
    width: f32,
}

fn main() {}
