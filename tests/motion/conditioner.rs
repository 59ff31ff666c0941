use crate::game::*;
use lync::prelude::*;
use lync::sim::{Conditioned, Link, Sim};
use lync::{Pipe, Way};

#[schema]
struct Wire {
    pipe: Pipe,
}

fn connected(link: Link) -> (Sim<Wire>, WireClient) {
    let (mut sim, mut client) = (Sim::<Wire>::new(1, Config::default()), WireClient::new());
    client.attach(Conditioned::new(sim.transport(Link::default()), link));
    (0..60).for_each(|_| step(&mut sim, &mut client));
    assert!(client.is_connected());
    (sim, client)
}

fn step(sim: &mut Sim<Wire>, client: &mut WireClient) {
    client.flush();
    sim.step_server();
    client.receive();
}

#[test]
fn the_conditioner_delays_and_loses_both_ways_and_keeps_the_stream_whole() {
    let (mut sim, mut client) = connected(Link { loss: 0.2, ..steady(90) });
    assert_eq!(client.round_trip(), Some(ms(180)));
    let mut got: [[Vec<u16>; 2]; 2] = Default::default();
    for tick in 0..1100u16 {
        for way in [Way::Lossy, Way::Reliable].into_iter().filter(|_| tick < 1000) {
            client.pipe.send(way, &tick.to_le_bytes()).unwrap();
            sim.server().pipe.send(To::All, way, &tick.to_le_bytes()).unwrap();
        }
        step(&mut sim, &mut client);
        let up = sim.server().pipe.messages().map(|(_, message)| (0, message));
        for (side, message) in up.chain(client.pipe.messages().map(|message| (1, message))) {
            let sent = u16::from_le_bytes(message.bytes.try_into().unwrap());
            assert!(tick - sent >= 3 && (message.reliable || tick - sent == 3));
            got[side][usize::from(message.reliable)].push(sent);
        }
    }
    for [lossy, reliable] in got {
        assert!((740..860).contains(&lossy.len()), "{} arrived", lossy.len());
        assert!(reliable.into_iter().eq(0..1000));
    }
}

#[test]
fn a_goodbye_gets_through_the_conditioner_either_way() {
    let (mut sim, mut client) = connected(Link { loss: 0.5, ..steady(30) });
    let id = client.id().unwrap();
    sim.server().kick(id, "enough");
    (0..60).for_each(|_| step(&mut sim, &mut client));
    assert_eq!(client.events().last(), Some(ClientEvent::Disconnected { reason: Reason::Kicked("enough".into()) }));

    let (mut sim, client) = connected(Link { loss: 0.5, ..steady(30) });
    drop(client);
    sim.step();
    assert!(matches!(sim.server().events().last(), Some(ServerEvent::Left { reason: Reason::Quit, .. })));
}
