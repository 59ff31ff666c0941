use lync::prelude::*;

#[replicate]
#[derive(Clone)]
struct Fighter {
    hp: u8,
}

#[schema]
struct Game {
    fighters: Fighter,
}

fn main() {}
