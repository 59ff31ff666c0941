use lync::prelude::*;

#[derive(Codec, Clone)]
enum Team {
    Red,
}

#[replicate]
#[derive(Clone)]
struct Fighter {
    #[lync(key)]
    team: Team,
}

fn main() {}
