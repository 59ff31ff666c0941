//! A server's input from a client that has joined. Whatever that client claims, an honest one must end up right.

#![no_main]

use fastrand::Rng;
use lync::prelude::*;
use lync_fuzz::game::{GameClient, GameServer, config, step_client, step_server};
use lync_fuzz::traffic::{HANDSHAKE, conversations};
use lync_fuzz::{script, sow, wire::Wire, within};

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    conversations().map(|traffic| script::write(&traffic.to_server[1..]))
}

fn fuzz(input: &[u8]) {
    let (mut server, mut honest, wire) = (GameServer::new(config(false)), GameClient::new(), Wire::default());
    let (mut game, mut random) = (Rng::with_seed(0), Rng::with_seed(1));
    server.attach(wire.clone());
    HANDSHAKE.to_server[0].iter().for_each(|packet| wire.feed(packet.clone()));
    step_server(&mut server, &mut game, false);
    honest.attach(server.local_transport());

    let mut tick = |busy| {
        step_server(&mut server, &mut game, busy);
        step_client(&mut honest, &mut random);
        wire.take_sent();
    };
    within(input, 256 << 10, 128, || script::play(input, &wire, || tick(true)));
    (0..10).for_each(|_| tick(false));

    let id = honest.id().expect("the honest client is still in");
    let visible =
        server.units.iter().filter(|&(unit, _)| server.reaches(server.units.audience_of_record(unit).unwrap(), id));
    assert_eq!(
        visible.inspect(|&(unit, record)| assert_eq!(honest.units.get(unit), Some(record))).count(),
        honest.units.len()
    );
}

libfuzzer_sys::fuzz_target!(init: sow(seeds()), |input: &[u8]| fuzz(input));
