use lync::prelude::*;

#[derive(Codec)]
struct Voice {
    #[lync(len(0..=1000))]
    samples: Vec<u8>,
}

#[schema]
struct Game {
    just_fits: ToClients<[u8; 1000], Unreliable>,
    reliable: ToClients<Voice>,
    heard: ToClients<Voice, Unreliable>,
    spoken: ToServer<Voice, Newest<20>>,
}

fn main() {}
