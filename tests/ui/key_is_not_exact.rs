use lync::prelude::*;

#[replicate]
#[derive(Clone)]
struct Optional {
    #[lync(key)]
    team: Option<u8>,
}

#[replicate]
#[derive(Clone)]
struct Float {
    #[lync(key)]
    height: f32,
}

#[replicate]
#[derive(Clone)]
struct Quantised {
    #[lync(key, quant(0.0..=9.0, step = 1.0))]
    height: f32,
}

#[replicate]
#[derive(Clone)]
struct Custom {
    #[lync(key, serde(len(4..=4)))]
    address: std::net::Ipv4Addr,
}

#[derive(Codec, Clone, Debug, PartialEq, Eq, Hash)]
enum Place {
    Lobby,
    Room(u8),
}

#[replicate]
#[derive(Clone)]
struct WithData {
    #[lync(key)]
    place: Place,
}

fn main() {}
