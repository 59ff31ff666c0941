use lync::prelude::*;

#[derive(Codec)]
struct Transform {
    #[lync(newest)]
    x: f32,
    #[lync(key)]
    cell: u8,
}

#[replicate]
#[derive(Clone)]
struct Moving {
    #[lync(newest)]
    x: f32,
}

#[replicate]
#[derive(Clone)]
struct Secret {
    #[lync(key)]
    team: u8,
}

#[replicate]
#[derive(Clone)]
struct Outer {
    moving: Option<Moving>,
    secret: Secret,
}

fn main() {}
