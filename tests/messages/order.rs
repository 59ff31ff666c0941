//! Where messages stand among the state.

use crate::game::*;
use crate::rig::{BAD, Rig, config, pair};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use std::time::Duration;

everywhere!(
    a_packet_finds_the_record_that_was_added_in_its_tick,
    a_packet_finds_the_write_that_came_before_it,
    a_reply_finds_the_record_that_its_query_made,
    only_an_urgent_packet_overtakes_state,
);

/// Adds records that take about twenty flushes to send.
fn swamp(server: &mut GameServer, first: i64) {
    server.units.audience(0, To::All);
    (first..first + 100).for_each(|id| server.units.add(id, Unit { ballast: vec![7; 200], ..unit(0) }).unwrap());
}

fn a_packet_finds_the_record_that_was_added_in_its_tick(rig: &mut Rig) {
    let id = rig.connect();
    let mut read = 0;
    let mut read_all = |client: &mut GameClient| {
        for packet in client.down.messages() {
            assert!(client.units.get(packet.message.into()).is_some(), "unit {} is missing", packet.message);
            read += 1;
        }
        (read == 300).then_some(())
    };
    for first in [0, 100, 200] {
        swamp(rig.server(), first.into());
        (first..first + 100).rev().for_each(|unit| rig.server().down.send(id, &unit).unwrap());
        rig.step();
        read_all(rig.client(id));
    }
    rig.until(|rig| read_all(rig.client(id)));
}

fn a_packet_finds_the_write_that_came_before_it(rig: &mut Rig) {
    let id = rig.connect();
    swamp(rig.server(), 0);
    rig.until(|rig| (rig.client(id).units.len() == 100).then_some(()));
    // Every tick rewrites more than its budget, so the packets must get through an overload that never ends.
    let (mut tick, mut deaths) = (0, 0);
    rig.until(|rig| {
        let server = rig.server();
        (0..100).for_each(|unit| server.units.update(unit, |f| f.ballast(vec![tick as u8; 50])).unwrap());
        if tick < 50 {
            server.units.update((2 * tick).into(), |f| f.hp(0)).unwrap();
            server.down.send(id, &(2 * tick)).unwrap();
        }
        tick += 1;
        let client = rig.client(id);
        for died in client.down.messages() {
            assert_eq!(client.units.get(died.message.into()).unwrap().hp, 0);
            deaths += 1;
        }
        (deaths == 50).then_some(())
    });
}

fn a_reply_finds_the_record_that_its_query_made(rig: &mut Rig) {
    let id = rig.connect();
    let mut pending = rig.client(id).ask_server.ask(&Item { count: 0 }).unwrap();
    let query = rig.until(|rig| rig.server().ask_server.next_query());
    query.responder.answer(&99).unwrap();
    swamp(rig.server(), 0);
    assert_eq!(rig.until(|_| pending.try_take()), Ok(99));
    assert_eq!(rig.client(id).units.len(), 100);
}

fn only_an_urgent_packet_overtakes_state(rig: &mut Rig) {
    let id = rig.connect();
    rig.server().hold(id);
    swamp(rig.server(), 0);
    rig.server().down.send(id, &1).unwrap();
    rig.server().down_urgent.send(id, &2).unwrap();
    rig.until(|rig| rig.client(id).down_urgent.next_message());
    rig.run(30);
    assert_eq!((rig.client(id).units.len(), rig.client(id).down.next_message()), (0, None));
    rig.server().release(id);
    rig.until(|rig| rig.client(id).down.next_message());
    assert_eq!(rig.client(id).units.len(), 100);
}

#[test]
fn an_urgent_packet_does_not_wait_for_the_budget() {
    let (mut sim, id) = pair(config());
    swamp(sim.server(), 0);
    sim.server().down_urgent.send(id, &1).unwrap();
    sim.step();
    assert_eq!(heard(sim.client(id).down_urgent.messages()), [1]);
    assert!(sim.client(id).units.len() < 10);
}

#[test]
fn a_removal_may_show_before_the_packet_is_read() {
    let (mut sim, id) = pair(config());
    swamp(sim.server(), 0);
    sim.server().down.send(id, &99).unwrap();
    sim.step();
    sim.server().units.remove(99).unwrap();
    sim.run(40);
    assert_eq!((heard(sim.client(id).down.messages()), sim.client(id).units.len()), (vec![99], 99));
}

/// The mean age in ticks of what the client shows of `movers` newest fields, during five seconds.
fn staleness(link: Link, movers: i64, blob: bool) -> f64 {
    let mut sim = Sim::<Game>::new(5, Config::default());
    let id = sim.connect(link);
    sim.server().units.audience(0, To::All);
    (0..movers).for_each(|id| sim.server().units.add(id, unit(0)).unwrap());
    sim.run(90);
    if blob {
        sim.server().down_blob.send(id, &Blob::of(1 << 20)).unwrap();
    }
    // An odd factor changes every bit of the value, so that it cannot be sent short.
    let (scramble, unscramble) = (0x9e37_79b1_u32, 0x0e8b_2f51_u32);
    let mut ages = 0;
    for step in 1..=150_u32 {
        (0..movers).for_each(|id| sim.server().units.update(id, |f| f.step(step.wrapping_mul(scramble))).unwrap());
        sim.step();
        ages += sim.client(id).units.iter().map(|(_, unit)| step - unit.step.wrapping_mul(unscramble)).sum::<u32>();
    }
    assert_eq!(sim.client(id).down_blob.next_message(), None, "it should still be on its way");
    sim.set_link(id, Link::default());
    sim.run(if blob { 300 } else { 0 });
    assert_eq!(sim.client(id).down_blob.messages().count(), usize::from(blob));
    f64::from(ages) / 150.0 / movers as f64
}

#[test]
fn a_large_packet_does_not_starve_lossy_ones() {
    let (mut sim, id) = pair(config());
    sim.set_link(id, Link { bandwidth: Some(24_000), ..Link::default() });
    sim.server().down_blob.send(id, &Blob::of(1 << 20)).unwrap();
    sim.client(id).up_blob.send(&Blob::of(1 << 20)).unwrap();
    sim.run(30);
    // Each is more than the link carries in a tick.
    sim.server().down_full.send(id, &[1; 1000]).unwrap();
    sim.client(id).up_full.send(&[2; 1000]).unwrap();
    sim.run(6);
    assert_eq!((sim.client(id).down_full.messages().count(), sim.server().up_full.messages().count()), (1, 1));
}

#[test]
fn a_large_packet_does_not_hold_up_newest_fields() {
    let narrow = Link { latency: Duration::from_millis(20), bandwidth: Some(64_000), ..Link::default() };
    // With 350 movers the state alone takes two thirds of the link.
    for (link, movers) in [(narrow, 1), (narrow, 350), (Link { bandwidth: Some(64_000), ..BAD }, 100)] {
        let (alone, beside) = (staleness(link, movers, false), staleness(link, movers, true));
        assert!(beside <= alone + 1.5, "{movers} movers are {beside} ticks old beside the packet, and {alone} alone");
    }
}
