use lync::prelude::*;

#[replicate]
#[derive(Clone)]
enum Phase {
    Lobby,
}

#[replicate]
#[derive(Clone)]
struct Score(u32);

#[derive(Codec)]
enum Never {}

#[schema]
struct Game(Set<Score>);

#[replicate]
fn fighter() {}

fn main() {}
