//! The first bytes that a server or a client gets. The input's first byte picks the side, and whether to approve.

#![no_main]

use fastrand::Rng;
use lync::prelude::*;
use lync_fuzz::game::{GameClient, GameServer, config, step_client, step_server};
use lync_fuzz::traffic::conversations;
use lync_fuzz::{script, sow, wire::Wire, within};

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    conversations().take(6).flat_map(|traffic| {
        let sides = [(0, &traffic.to_server), (1, &traffic.to_server), (2, &traffic.to_client)];
        sides.map(|(side, ticks)| [vec![side], script::write(&ticks[..3])].concat())
    })
}

fn fuzz(input: &[u8]) {
    let Some((side, script)) = input.split_first() else { return };
    let (wire, mut random) = (Wire::default(), Rng::with_seed(0));
    if side % 3 == 2 {
        let mut client = GameClient::new();
        client.attach(wire.clone());
        within(input, 64 << 10, 2048, || script::play(script, &wire, || step_client(&mut client, &mut random)));
    } else {
        let mut server = GameServer::new(config(side % 3 == 1));
        server.attach(wire.clone());
        within(input, 256 << 10, 128, || script::play(script, &wire, || step_server(&mut server, &mut random, true)));
    }
}

libfuzzer_sys::fuzz_target!(init: sow(seeds()), |input: &[u8]| fuzz(input));
