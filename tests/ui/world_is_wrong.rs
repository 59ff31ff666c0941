use lync::objects::Objects;
use lync::prelude::*;
use lync::rollback::{Bodies, World};

#[replicate]
#[derive(Clone)]
struct Ball {
    #[lync(newest(hz = 10))]
    x: f32,
}

#[replicate]
#[derive(Clone)]
struct Crate {
    x: f32,
}

#[derive(World)]
struct Pitch {
    balls: Bodies<Ball>,
    crates: Bodies<Crate, Objects<Crate>>,
}

fn main() {}
