//! A server and a client on loopback, which stop once the client has seen a fighter walk.

use std::error::Error;
use std::time::Duration;

use lync::prelude::*;

#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Fighter {
    #[lync(len(1..=20))]
    pub name: String,
    #[lync(int(0..=100))]
    pub hp: u8,
    #[lync(quant(-512.0..=512.0, step = 0.1), newest)]
    pub pos: [f32; 3],
}

#[schema]
pub struct Game {
    pub fighters: Set<Fighter>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut server = GameServer::new(Config::default());
    let listener = server.listen("127.0.0.1:0")?;
    server.fighters.add(1, Fighter { name: "walker".into(), hp: 100, pos: [0.0; 3] })?;
    let mut client = GameClient::new();
    client.connect(listener.ticket())?;

    for _ in 0..300 {
        server.receive();
        server.fighters.edit(1, |fighter| fighter.pos[0] += 0.1)?;
        server.flush();
        client.receive();
        client.flush();
        if client.fighters.iter().any(|(_, fighter)| fighter.pos[0] > 3.0) {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(33));
    }
    Err("the client never saw the fighter walk".into())
}
