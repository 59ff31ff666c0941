use lync::motion::Smooth;
use lync::objects::{Located, Objects};
use lync::prelude::*;

#[replicate(key = id)]
#[derive(Clone)]
struct Card {
    rank: u8,
}

#[schema]
struct Game {
    located: Located<Card>,
    objects: Objects<Card>,
    smooth: Smooth<Card, Located<Card>>,
}

fn main() {}
