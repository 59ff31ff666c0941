use lync::prelude::*;

fn polite(_: &u8, _: ClientId) -> bool {
    true
}

#[derive(Codec)]
struct Emote {
    #[lync(validate = polite)]
    number: u8,
}

fn main() {}
