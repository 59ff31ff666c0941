use lync::prelude::*;

#[schema]
struct Game {
    pings: ToClients<u8, bool>,
}

fn main() {}
