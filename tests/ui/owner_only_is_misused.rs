use lync::prelude::*;

#[replicate]
#[derive(Clone)]
struct Soldier {
    #[lync(owner_only)]
    ammo: u8,
    #[lync(owner_only, serde(len(0..=8)))]
    orders: Option<u8>,
}

#[derive(Codec)]
struct Report {
    #[lync(owner_only)]
    ammo: Option<u8>,
}

#[replicate]
#[derive(Clone)]
struct Purse {
    #[lync(owner_only)]
    coins: Option<u8>,
}

#[replicate]
#[derive(Clone)]
struct Trader {
    purse: Purse,
}

fn main() {}
