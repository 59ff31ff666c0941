//! A predicted world over real QUIC on loopback.

#![cfg(feature = "net")]

use crate::game::*;
use lync::prelude::*;
use lync::rollback::EffectStatus;
use std::time::{Duration, Instant};

#[test]
fn a_player_pushes_a_ball_and_fires_a_rocket_over_quic() {
    let (mut server, mut client) = (GameServer::new(config()), GameClient::new());
    let listener = server.listen("127.0.0.1:0").unwrap();
    client.connect(listener.ticket()).unwrap();
    let ball = server.pitch.balls.insert(Ball { pos: [2.0, 0.0], vel: [0.0; 2] }).unwrap();
    let (started, mut keys, mut heard) = (Instant::now(), Keys::default(), Vec::new());
    while !(heard.contains(&Sound::Kick) && heard.contains(&Sound::Shot)) {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting");
        server.receive();
        for event in server.events() {
            if let ServerEvent::Joined { client, .. } = event {
                let car = server.pitch.cars.spawn(client, Car::default()).unwrap();
                server.pitch.cars.audience(car, client);
            }
        }
        server.flush();
        client.receive();
        if client.pitch.cars.own().is_some() && keys.run == [0, 0] {
            keys.run = [1, 0];
            keys.fire.tap();
        }
        client.pitch.input(&keys).unwrap();
        let confirmed = client.pitch.effects().filter(|event| event.status == EffectStatus::Confirmed);
        heard.extend(confirmed.map(|event| event.effect.effect));
        client.flush();
        std::thread::sleep(server.config().tick_period());
    }
    assert!(client.pitch.balls.predicted(ball).unwrap().pos[0] > 2.0);
    assert_eq!(client.pitch.rockets.withdrawn().count(), 0);
}
