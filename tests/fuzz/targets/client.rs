//! A client's input from a server that has let it in.

#![no_main]

use fastrand::Rng;
use lync::prelude::*;
use lync_fuzz::game::{GameClient, step_client};
use lync_fuzz::traffic::{HANDSHAKE, conversations};
use lync_fuzz::{script, sow, wire::Wire, within};

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    conversations().map(|traffic| script::write(&traffic.to_client[1..]))
}

fn fuzz(input: &[u8]) {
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
        let held = client.units.iter().inspect(|&(id, _)| _ = client.units.known_through(id));
        assert_eq!(held.filter(|&(id, _)| client.units.contains(id)).count(), client.units.len());
    }
}

libfuzzer_sys::fuzz_target!(init: sow(seeds()), |input: &[u8]| fuzz(input));
