//! A match over QUIC on loopback.

use crate::game::{NetClient, NetServer};
use crate::table::{Machine, setup};
use lync::lockstep::{Ending, Status};
use lync::prelude::*;
use std::time::{Duration, Instant};

#[test]
fn a_guest_restarts_in_the_middle_of_a_match_and_both_end_alike() {
    let mut server = NetServer::new(Config { tick_hz: 60, ..Config::default() });
    let listener = server.listen("127.0.0.1:0").unwrap();
    let connect = || {
        let mut client = NetClient::new();
        client.connect(listener.ticket()).unwrap();
        client
    };
    let (mut client, mut crashed) = (connect(), None);
    client.game.confirm();
    let (mut host, mut guest, began) = (Machine::new(1), Machine::new(2), Instant::now());
    while client.game.ending().is_none() {
        assert!(began.elapsed() < Duration::from_secs(60), "{:?}", client.game.status());
        server.receive();
        if server.game.status() == Status::Waiting && server.game.confirmed().len() == 1 {
            server.game.begin(setup(Some(300))).unwrap();
        }
        host.frame(&mut server.game);
        server.flush();

        client.receive();
        guest.frame(&mut client.game);
        client.flush();
        if crashed.is_none() && client.game.tick() > Tick(150) {
            let key = client.game.key().unwrap();
            crashed = Some(std::mem::replace(&mut client, connect()));
            client.game.reclaim(key);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    assert_eq!(client.game.ending(), Some(&Ending::Finished));
    assert!(host.turns == guest.turns && client.game.hashes().eq(server.game.hashes()));
    drop(server);
}
