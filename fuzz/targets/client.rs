//! A client's input from a server that has let it in.

#![no_main]

use fastrand::Rng;
use lync::prelude::*;
use lync_fuzz::game::{GameClient, step_client};
use lync_fuzz::traffic::{HANDSHAKE, conversations};
use lync_fuzz::{script, sow, wire::Wire, within};

libfuzzer_sys::fuzz_target!(init: sow(conversations().map(|traffic| script::write(&traffic.to_client[1..]))), |input: &[u8]| {
    let (mut client, mut random) = (GameClient::new(), Rng::with_seed(0));
    client.units.keep_samples();
    // The second connection finds what the first one left.
    for _ in 0..=input.len() % 2 {
        let wire = Wire::default();
        client.attach(wire.clone());
        HANDSHAKE.to_client[0].iter().for_each(|packet| wire.feed(packet.clone()));
        // A few bytes can open a page at its last slot.
        within(input, 64 << 10, 2048, || {
            script::play(input, &wire, || {
                step_client(&mut client, &mut random);
                wire.take_sent();
            });
        });
        assert_eq!(client.units.iter().filter(|&(id, _)| client.units.known_through(id).is_some()).count(), client.units.len());
    }
});
