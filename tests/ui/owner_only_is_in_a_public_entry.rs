use lync::prelude::*;

#[replicate]
#[derive(Clone, Default)]
struct Purse {
    #[lync(owner_only)]
    coins: Option<u8>,
}

#[schema]
struct Game {
    set: Set<Purse>,
    value: Value<Purse>,
    routed: lync::Routed<Purse, u8>,
}

fn main() {}
