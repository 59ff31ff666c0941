use lync::prelude::*;

#[derive(Codec, Clone)]
struct Fighter {
    hp: u8,
}

#[schema]
struct Game {
    fighters: Set<Fighter>,
}

fn main() {}
