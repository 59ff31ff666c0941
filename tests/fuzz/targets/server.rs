//! A server's input from a client that has joined. Whatever that client claims, an honest one must end up right.

#![no_main]

use fastrand::Rng;
use lync::prelude::*;
use lync_fuzz::game::{GameClient, GameServer, Unit, config, step_client, step_server};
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

    assert_has_what_it_may_see(&server, &honest);
}

/// The honest client owns nothing, so it has no `owner_only` field. References are compared by the ids that they lead
/// to.
fn assert_has_what_it_may_see(server: &GameServer, honest: &GameClient) {
    let client = honest.id().expect("the honest client is still in");
    let units = Vec::from_iter(server.units.iter().filter(|&(id, _)| server.units.is_seen_by(id, client)));
    assert_eq!(units.len(), honest.units.len());
    for (id, real) in units {
        let copy = honest.units.get(id).expect("the client has each unit that it may see");
        assert_eq!(*copy, Unit { orders: None, rival: copy.rival, ..real.clone() });
        let rival = server.units.resolve(real.rival).map(|(id, _)| id).filter(|&id| honest.units.contains(id));
        assert_eq!(honest.units.resolve(copy.rival).map(|(id, _)| id), rival);
    }
    for (id, real) in server.items.iter() {
        let holder = server.units.resolve(real.holder).map(|(id, _)| id).filter(|&id| honest.units.contains(id));
        let copy = honest.items.get(id);
        assert_eq!(copy.is_some(), holder.is_some() || real.holder == Reference::NONE);
        if let Some(copy) = copy {
            assert_eq!(honest.units.resolve(copy.holder).map(|(id, _)| id), holder);
            assert_eq!((copy.charges, copy.aimed_at), (None, Reference::NONE));
        }
    }
}

libfuzzer_sys::fuzz_target!(init: sow(seeds()), |input: &[u8]| fuzz(input));
