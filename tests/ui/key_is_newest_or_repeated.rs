use lync::prelude::*;

#[replicate]
#[derive(Clone)]
struct Unreliable {
    #[lync(key, newest)]
    team: u8,
}

#[replicate]
#[derive(Clone)]
struct Twice {
    #[lync(key)]
    team: u8,
    #[lync(key)]
    room: u8,
}

#[replicate(key = id)]
#[derive(Clone)]
struct AlsoById {
    #[lync(key)]
    team: u8,
}

#[replicate(key = team)]
#[derive(Clone)]
struct ByName {
    team: u8,
}

fn main() {}
