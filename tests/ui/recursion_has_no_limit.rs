use lync::prelude::*;

#[derive(Codec)]
struct Tree {
    #[lync(len(0..=4))]
    children: Vec<Tree>,
    next: Option<Box<Self>>,
}

#[derive(Codec)]
struct Chain {
    #[lync(recursive(depth = 100_000))]
    next: Option<Box<Chain>>,
}

fn main() {}
