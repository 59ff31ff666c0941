use lync::prelude::*;

type Holder = Reference<Item>;

#[replicate]
#[derive(Clone)]
struct Item {
    within: Holder,
}

fn main() {}
