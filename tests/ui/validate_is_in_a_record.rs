use lync::prelude::*;

fn polite(_: &u8, _: ClientId) -> Result<(), &'static str> {
    Ok(())
}

#[replicate]
#[derive(Clone)]
struct Direct {
    #[lync(validate = polite)]
    emote: u8,
}

#[derive(Codec, Clone)]
struct Emote(#[lync(validate = polite)] u8);

#[derive(Codec, Clone)]
enum Pose {
    Still,
    Waving((bool, Emote)),
}

#[derive(Codec, Clone)]
struct Tree {
    #[lync(len(0..=2), recursive(depth = 4))]
    children: Vec<(Emote, Tree)>,
}

#[replicate]
#[derive(Clone)]
struct Nested {
    #[lync(len(0..=4))]
    poses: Vec<Option<Pose>>,
    tree: Tree,
}

fn main() {}
