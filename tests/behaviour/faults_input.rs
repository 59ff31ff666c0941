//! Bytes that no honest peer would send. They end that one connection, with a reason, and the others play on.

use crate::faults_rig::{Packet, Rig};
use crate::world::*;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{Limits, Way};

/// Lets `misbehave` use a rig beside an honest client, which must not notice. Returns why the server dropped the rig.
fn beside_an_honest_client(misbehave: impl FnOnce(&mut Rig)) -> Option<Reason> {
    let mut rig = Rig::new(Config::default());
    let honest = rig.sim.connect(Link::default());
    rig.server().units.add(5, unit(0)).unwrap();
    rig.run(2);
    rig.server().units.update(5, |f| f.pos([1.0, 0.0])).unwrap();
    rig.run(2);
    misbehave(&mut rig);
    for step in 2..5 {
        rig.server().units.update(5, |f| f.hp(step).pos([step.into(), 0.0])).unwrap();
        rig.run(1);
        let (server, client) = rig.sim.both(honest);
        assert_eq!(client.units.get(5), server.units.get(5));
    }
    rig.left()
}

fn noise(seed: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..random.usize(1..60)).map(|_| random.u8(..)).collect()
}

#[test]
fn one_bad_write_between_two_good_ones_spoils_neither() {
    let (mut sim, client) = watched(Config::default());
    (1..=3).for_each(|id| sim.server().units.add(id, unit(0)).unwrap());
    sim.step();
    let units = &mut sim.server().units;
    units.update(1, |f| f.hp(1).note("first".into())).unwrap();
    units.update(1, |f| f.note("bad".into()).hp(101)).unwrap_err();
    units.jump(2, |f| f.team(9).pos([f32::NAN, 0.0])).unwrap_err();
    units.edit(2, |unit| (unit.hp, unit.pos[1]) = (2, f32::INFINITY)).unwrap_err();
    units.add(4, Unit { hp: 200, ..unit(0) }).unwrap_err();
    units.update(3, |f| f.pos([3.0, 3.0])).unwrap();
    sim.step();
    let held: Vec<_> = (1..=4).map(|id| sim.client(client).units.get(id).cloned()).collect();
    let (first, last) = (Unit { hp: 1, note: "first".into(), ..unit(0) }, Unit { pos: [3.0, 3.0], ..unit(0) });
    assert_eq!(held, [Some(first), Some(unit(0)), Some(last), None]);
}

#[test]
fn a_bound_that_differs_within_the_same_width_is_refused_by_name_on_both_sides() {
    macro_rules! game {
        ($module:ident, $most:literal) => {
            mod $module {
                use lync::prelude::*;
                #[replicate]
                #[derive(Clone)]
                pub struct Knight {
                    #[lync(int(0..=$most))]
                    pub hp: u8,
                }
                #[schema]
                pub struct Game {
                    pub knights: Set<Knight>,
                }
            }
        };
    }
    game!(new, 120);
    game!(old, 100);
    let (mut sim, mut client) = (Sim::<new::Game>::new(1, Config::default()), old::GameClient::new());
    client.attach(sim.transport(Link::default()));
    for _ in 0..3 {
        client.receive();
        client.flush();
        sim.step();
    }
    let Some(ClientEvent::Disconnected { reason }) = client.events().last() else { panic!("the client was let in") };
    let text = reason.to_string();
    assert!(["knights.hp", "0..=120", "0..=100"].iter().all(|part| text.contains(part)), "{text}");
    assert!(
        matches!(sim.server().events().last(), Some(ServerEvent::TurnedAway { reason: told, .. }) if told == reason)
    );
}

#[test]
fn an_empty_or_cut_datagram_ends_only_the_connection_that_sent_it() {
    for length in 0..3 {
        let reason = beside_an_honest_client(|rig| rig.inject(&Packet::Datagram(rig.last_sent()[..length].to_vec())));
        assert!(matches!(reason, Some(Reason::Protocol(_))), "{length} bytes gave {reason:?}");
    }
}

#[test]
fn random_bytes_from_a_client_harm_nobody_else() {
    for packet in [Packet::Datagram, Packet::Stream] {
        let reasons = (0..100).filter_map(|seed| beside_an_honest_client(|rig| rig.inject(&packet(noise(seed)))));
        let refused = reasons.filter(|reason| matches!(reason, Reason::Protocol(_) | Reason::Limit(_))).count();
        // The rest happen to be the start of a frame, a duplicate or a message.
        assert!(refused >= 25, "only {refused} of 100 were refused");
    }
}

#[test]
fn a_cut_or_random_packet_from_a_server_ends_the_connection_with_a_reason() {
    let mut refused = 0;
    for seed in 0..200 {
        let mut rig = Rig::new(Config::default());
        rig.server().units.add(5, unit(0)).unwrap();
        rig.run(2);
        rig.server().units.update(5, |f| f.pos([900.0, -900.0])).unwrap();
        let [Packet::Datagram(whole)] = &rig.intercept()[..] else { panic!("a move is one datagram") };
        let cut = whole.get(..seed as usize).filter(|cut| cut.len() < whole.len());
        let random = || [Packet::Datagram, Packet::Stream][seed as usize % 2](noise(seed));
        rig.deliver([cut.map_or_else(random, |cut| Packet::Datagram(cut.to_vec()))]);
        let is_refused = matches!(rig.disconnected(), Some(Reason::Protocol(_) | Reason::Limit(_)));
        assert!(is_refused || cut.is_none(), "a datagram cut to {seed} bytes was taken");
        refused += usize::from(is_refused);
    }
    assert!(refused >= 80, "only {refused} of 200 were refused");
}

#[test]
fn a_length_of_gigabytes_is_refused_before_its_content_comes() {
    // A state frame, a message, a piece of one and a control frame, each of four gigabytes.
    for tag in [0, 1, 4, 6] {
        let header = Packet::Stream(vec![tag, 0x80, 0x80, 0x80, 0x80, 0x10]);
        let mut rig = Rig::new(Config::default());
        rig.deliver([header.clone()]);
        for reason in [rig.disconnected(), beside_an_honest_client(|rig| rig.inject(&header))] {
            assert!(matches!(reason, Some(Reason::Protocol(_) | Reason::Limit(_))), "tag {tag} gave {reason:?}");
        }
    }
}

#[test]
fn a_flood_of_small_messages_ends_only_the_connection_that_sent_it() {
    // Each has 900 empty messages. A datagram's are 9 bits each, after a header with its number.
    let on_stream = |_| Packet::Stream([1, 0].repeat(900));
    let in_datagram = |number: u64| {
        let header = (0..35).map(|bit| (0b010 | number << 3) >> bit & 1);
        let bits = Vec::from_iter(header.chain([1, 1, 0, 1, 1, 0, 0, 0, 0].repeat(900)));
        Packet::Datagram(
            bits.chunks(8).map(|byte| byte.iter().rev().fold(0, |all, &bit| all << 1 | bit as u8)).collect(),
        )
    };
    for forge in [on_stream, in_datagram] {
        let reason = beside_an_honest_client(|rig| {
            for number in 100..160 {
                rig.inject(&forge(number));
                rig.run(1);
                rig.server().pipe.messages().for_each(drop);
            }
        });
        assert_eq!(reason, Some(Reason::Limit("more than 2000 messages a second".into())));
    }
}

#[test]
fn a_false_acknowledgement_harms_only_the_client_that_sent_it() {
    // Any datagram number and any state frame, each claimed with all that came before it.
    for claim in [0u64, 1, 9, 300, 0x7fff, 0x8000, 0xffff] {
        let bits = 1 | u128::from(claim) << 1 | 0b11 << 17 | 1 << 27 | 1 << 40 | u128::from(claim) << 41;
        let reason = beside_an_honest_client(|rig| rig.inject(&Packet::Datagram(bits.to_le_bytes()[..10].to_vec())));
        assert_eq!(reason, None, "the claim is well formed");
    }
}

#[test]
fn the_highest_limits_overflow_nothing() {
    let (most, rate) = (usize::MAX, u32::MAX);
    let limits = Limits {
        message_bytes: most,
        messages_per_second: rate,
        bytes_per_second: rate,
        unread_messages: most,
        queued_bytes: most,
        ..Limits::default()
    };
    let timeout = std::time::Duration::MAX;
    let (mut sim, client) = watched(Config { limits, timeout, max_clients: most, ..Config::default() });
    sim.server().pipe.send(client, Way::Reliable, b"down").unwrap();
    sim.client(client).pipe.send(Way::Reliable, b"up").unwrap();
    sim.run(2);
    assert_eq!((sim.client(client).pipe.messages().count(), sim.server().pipe.messages().count()), (1, 1));
}
