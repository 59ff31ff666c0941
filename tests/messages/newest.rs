//! Packets of which only the latest matters.

use crate::game::*;
use crate::rig::{Rig, config, pair};
use lync::prelude::*;
use lync::sim::{Link, Sim};

everywhere!(an_older_packet_never_follows_a_newer_and_the_last_arrives, a_packet_of_a_thousand_bytes_arrives);

fn an_older_packet_never_follows_a_newer_and_the_last_arrives(rig: &mut Rig) {
    let (id, mut seen) = (rig.connect(), [const { Vec::new() }; 4]);
    let mut next = 0;
    rig.until(|rig| {
        let client = rig.client(id);
        seen[0].extend(heard(client.down_newest.messages()));
        seen[1].extend(heard(client.down_paced.messages()));
        seen[2].extend(told(rig.server().up_newest.messages()));
        seen[3].extend(told(rig.server().up_paced.messages()));
        if next <= 200 {
            rig.server().down_newest.send(id, &next).unwrap();
            rig.server().down_paced.send(id, &next).unwrap();
            rig.client(id).up_newest.send(&next).unwrap();
            rig.client(id).up_paced.send(&next).unwrap();
            next += 1;
        }
        seen.iter().all(|seen| seen.last() == Some(&200)).then_some(())
    });
    assert!(seen.iter().all(|seen| seen.len() > 2 && seen.is_sorted_by(|a, b| a < b)), "{seen:?}");
    rig.run(60);
    assert_eq!((rig.client(id).down_newest.next_message(), rig.server().up_newest.next_message()), (None, None));
}

fn a_packet_of_a_thousand_bytes_arrives(rig: &mut Rig) {
    let id = rig.connect();
    rig.server().down_full.send(id, &[1; 1000]).unwrap();
    rig.client(id).up_full.send(&[2; 1000]).unwrap();
    assert_eq!(rig.until(|rig| rig.client(id).down_full.next_message()).message, [1; 1000]);
    assert_eq!(rig.until(|rig| rig.server().up_full.next_message()).message, [2; 1000]);
}

#[test]
fn the_last_packet_is_sent_again_if_it_was_lost_and_then_no_more() {
    let (mut sim, id) = pair(config());
    sim.set_link(id, Link { loss: 1.0, ..Link::default() });
    let sent_at = sim.server().tick();
    sim.server().down_newest.send(id, &1).unwrap();
    sim.client(id).up_newest.send(&2).unwrap();
    sim.run(30);
    sim.set_link(id, Link::default());
    sim.run(60);
    assert_eq!(sim.client(id).down_newest.next_message(), Some(FromServer { tick: sent_at, message: 1 }));
    assert_eq!(told(sim.server().up_newest.messages()), [2]);
    let bytes = |sim: &mut Sim<Game>| (sim.bytes_sent(id), sim.client(id).bytes_sent());
    let at_rest = bytes(&mut sim);
    sim.run(60);
    assert_eq!(bytes(&mut sim), at_rest);
}

#[test]
fn a_rate_holds_and_the_first_packet_after_a_rest_goes_at_once() {
    let (mut sim, id) = pair(config());
    for _ in 0..2 {
        let (mut down, mut up) = (Vec::new(), Vec::new());
        for number in 0..300 {
            sim.server().down_paced.send(id, &number).unwrap();
            sim.client(id).up_paced.send(&number).unwrap();
            sim.step();
            down.extend(heard(sim.client(id).down_paced.messages()));
            up.extend(told(sim.server().up_paced.messages()));
        }
        assert_eq!((down.len(), up.len()), (120, 120));
        assert_eq!((&down[..4], &up[..4]), (&[0, 3, 5, 8][..], &[0, 3, 5, 8][..]));
        sim.run(10);
        assert_eq!(heard(sim.client(id).down_paced.messages()), [299]);
        assert_eq!(told(sim.server().up_paced.messages()), [299]);
    }
}

#[test]
fn each_client_has_its_own_latest() {
    let mut sim = Sim::<Game>::new(1, config());
    let [a, b] = [sim.connect(Link::default()), sim.connect(Link::default())];
    sim.server().down_newest.send(To::All, &1).unwrap();
    sim.server().down_newest.send(b, &2).unwrap();
    for (id, number) in [(a, 3), (b, 4), (a, 5)] {
        sim.client(id).up_newest.send(&number).unwrap();
        sim.step();
    }
    sim.step();
    assert_eq!([a, b].map(|id| heard(sim.client(id).down_newest.messages())), [[1], [2]]);
    assert_eq!(told(sim.server().up_newest.messages()), [5, 4]);
}

#[test]
fn a_client_that_draws_thousands_of_frames_a_second_stays_within_its_limits() {
    let (mut sim, id) = pair(config());
    for number in 0..30_000 {
        sim.client(id).up_newest.send(&number).unwrap();
        sim.client(id).flush();
        sim.run(usize::from(number % 1000 == 999));
    }
    sim.run(2);
    assert_eq!(told(sim.server().up_newest.messages()), [29_999]);
}

#[test]
fn a_new_connection_starts_afresh() {
    let (mut old, id) = pair(Config { first_tick: Tick(1000), ..config() });
    old.server().down_newest.send(id, &1).unwrap();
    old.client(id).up_newest.send(&1).unwrap();
    old.step();
    let mut sim = Sim::<Game>::new(2, config());
    let id = sim.try_connect(old.remove(id), Link::default()).unwrap();
    sim.server().down_newest.send(id, &2).unwrap();
    sim.run(30);
    assert_eq!(heard(sim.client(id).down_newest.messages()), [2]);
    assert_eq!(sim.server().up_newest.next_message(), None);
}

#[test]
fn the_last_packet_arrives_on_a_path_whose_datagrams_are_too_small_for_it() {
    let (mut sim, id) = pair(config());
    sim.set_link(id, Link { mtu: 500, ..Link::default() });
    for last in [1, 2] {
        for value in [0, last] {
            sim.server().down_full.send(id, &[value; 1000]).unwrap();
            sim.client(id).up_full.send(&[value; 1000]).unwrap();
            sim.step();
        }
        sim.run(30);
        assert_eq!(heard(sim.client(id).down_full.messages()), [[last; 1000]]);
        assert_eq!(told(sim.server().up_full.messages()), [[last; 1000]]);
    }
}
