use lync::prelude::*;

#[derive(Clone)]
struct Loadout;

#[replicate]
#[derive(Clone)]
struct Fighter {
    name: String,
    loadout: Loadout,
    #[lync(len(0..=4))]
    tags: Vec<String>,
}

fn main() {}
