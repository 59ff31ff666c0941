use lync::prelude::*;

#[derive(Codec, Clone)]
struct Slot {
    item: Reference<Item>,
}

#[replicate]
#[derive(Clone)]
struct Item {
    optional: Option<Reference<Item>>,
    #[lync(len(0..=4))]
    listed: Vec<Reference<Item>>,
    wrapped: Slot,
    #[lync(newest)]
    aimed_at: Reference<Item>,
}

fn main() {}
