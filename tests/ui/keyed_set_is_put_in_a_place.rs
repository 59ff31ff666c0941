use lync::prelude::*;
use lync::{Area, Grid};

#[replicate]
#[derive(Clone)]
struct Unit {
    #[lync(key)]
    team: u8,
    at: [f32; 2],
}

#[schema]
struct Game {
    keyed: Set<Unit>,
    routed: Routed<Unit, u8>,
}

fn main() {
    let mut server = GameServer::new(Config::default());
    server.keyed.on_grid(Grid::new(10.0, 7.0), |unit| unit.at);
    server.routed.move_to(1, Area(1)).unwrap();
}
