use lync::prelude::*;

fn polite(_: &u8, _: ClientId) -> Result<(), &'static str> {
    Ok(())
}

#[derive(Codec, Clone)]
struct Emote(#[lync(validate = polite)] u8);

#[derive(Codec, Clone)]
struct Twig(#[lync(len(0..=2), recursive(depth = 4))] Vec<(Emote, Twig)>);

#[derive(Codec, Clone)]
struct Branch(#[lync(len(0..=2), recursive(depth = 4))] Vec<(Twig, Branch)>);

#[derive(Codec, Clone)]
struct Trunk(#[lync(len(0..=2), recursive(depth = 4))] Vec<(Branch, Trunk)>);

#[replicate]
#[derive(Clone)]
struct Tree {
    trunk: Trunk,
}

#[schema]
struct Game {
    trees: Set<Tree>,
}

fn main() {
    GameClient::new();
}
