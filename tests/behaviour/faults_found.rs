//! Faults that were found by the soak test, the fuzzers or a reading of the code, each as the smallest case that shows it.

use crate::faults_rig::{Packet, Rig};
use crate::time::Metronome;
use crate::world::*;
use lync::SampleKind;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use std::time::Duration;

#[schema]
struct Timed {
    units: Set<Unit>,
    metronome: Metronome,
}

fn large(letter: &str) -> String {
    letter.repeat(5000)
}

#[test]
fn a_large_record_is_added_with_what_changed_while_it_was_on_its_way() {
    let (mut sim, client) = watched(tight());
    sim.client(client).units.keep_samples();
    sim.server().units.add(5, Unit { note: large("a"), ..unit(0) }).unwrap();
    sim.run(2);
    sim.server().units.update(5, |f| f.hp(1).pos([7.0, 7.0])).unwrap();
    sim.run(10);
    let (server, client) = sim.both(client);
    let samples: Vec<_> = client.units.samples().map(|sample| sample.kind).collect();
    assert!(matches!(&samples[..], [SampleKind::Added(added)] if Some(added) == server.units.get(5)));
}

#[test]
fn large_jumps_that_come_faster_than_they_can_be_sent_still_arrive_and_each_is_whole() {
    let (mut sim, client) = watched(tight());
    sim.server().units.add(5, Unit { note: large("0"), hp: 0, ..unit(0) }).unwrap();
    let mut seen = Vec::new();
    for tick in 1..100u8 {
        sim.step();
        if let Some(held) = sim.client(client).units.get(5) {
            assert_eq!(held.note, large(&(held.hp % 10).to_string()));
            assert_eq!(held.pos[0], f32::from(held.hp));
            seen.push(held.hp);
        }
        let note = large(&(tick % 10).to_string());
        sim.server().units.jump(5, |f| f.hp(tick).note(note).pos([tick.into(), 0.0])).unwrap();
    }
    seen.dedup();
    assert!(seen.len() > 10, "{seen:?}");
}

#[test]
fn sent_through_waits_for_a_large_change_that_was_made_during_a_transfer() {
    // The transfer ends at each place in a flush.
    for size in (5000..6000).step_by(50) {
        let (mut sim, client) = watched(tight());
        sim.server().units.audience(1, client);
        sim.server().units.add(5, Unit { note: "a".repeat(size), ..unit(0) }).unwrap();
        sim.step();
        let written = sim.server().tick();
        sim.server().units.update(5, |f| f.note(large("b"))).unwrap();
        sim.run(2);
        crowd(sim.server(), 1, 30);
        until(&mut sim, 100, |sim| sim.server().sent_through(client) >= Some(written));
        assert!(sim.client(client).units.get(5).is_some_and(|held| held.note == large("b")), "{size} bytes");
    }
}

#[test]
fn shutting_down_sends_a_value_that_was_waiting_for_its_rate() {
    let (mut sim, client) = watched(Config { tick_hz: 120, ..Config::default() });
    for x in [1.0, 2.0] {
        sim.server().round.update(|f| f.x(x)).unwrap();
        sim.step();
    }
    assert_eq!(sim.client(client).round.get().unwrap().x, 1.0);
    sim.server().shut_down();
    sim.step();
    assert_eq!(sim.client(client).round.get().unwrap().x, 2.0);
}

#[test]
fn a_datagram_that_waits_for_its_add_is_applied_even_if_the_goodbye_comes_with_that() {
    let mut rig = Rig::new(Config::default());
    rig.server().units.add(5, unit(0)).unwrap();
    let add = rig.intercept();
    rig.server().units.update(5, |f| f.pos([4.0, 0.0])).unwrap();
    rig.run(2);
    rig.server().shut_down();
    let goodbye = rig.collect();
    assert!(!goodbye.iter().any(Packet::is_datagram));
    rig.deliver([add, goodbye].concat());
    assert_eq!(rig.disconnected(), Some(Reason::ShutDown));
    assert_eq!(rig.client.units.get(5).unwrap().pos, [4.0, 0.0]);
}

#[test]
fn hidden_records_make_no_difference_to_where_records_go_after_a_clear() {
    let digest = |hidden: i64| {
        let (mut sim, client) = watched(Config::default());
        (0..hidden).for_each(|id| sim.server().units.add(1000 + id, unit(9)).unwrap());
        for id in 0..400 {
            if id == 200 {
                (0..hidden).for_each(|id| _ = sim.server().units.remove(1000 + id).unwrap());
                sim.step();
            }
            sim.server().units.add(id, unit(0)).unwrap();
        }
        sim.run(3);
        sim.server().units.clear();
        (0..400).for_each(|id| sim.server().units.add(id, unit(0)).unwrap());
        sim.run(3);
        sim.digest(client)
    };
    assert_eq!(digest(0), digest(300));
}

#[test]
fn a_client_can_join_a_server_that_has_run_past_the_highest_first_tick() {
    let (mut sim, _) = watched(Config { first_tick: Tick(1 << 52), ..Config::default() });
    let client = sim.connect(Link::default());
    sim.step();
    assert!(sim.client(client).is_synced());
}

#[test]
fn a_record_that_is_between_two_keys_is_not_known_through_a_datagram_that_missed_it() {
    for seed in 0..40 {
        let mut sim = Sim::<Timed>::new(seed, tight());
        let client = sim.connect(Link { jitter: Duration::from_millis(200), ..Link::default() });
        (0..2).for_each(|team| sim.server().units.audience(team, client));
        sim.server().units.add(5, unit(0)).unwrap();
        for tick in 1..60u8 {
            // Its position is the tick, so the view may vouch for no later one than it has heard of.
            sim.server().units.update(5, |f| f.pos([tick.into(), 0.0])).unwrap();
            if tick == 30 {
                sim.server().units.update(5, |f| f.team(1).note(large("a"))).unwrap();
            }
            sim.step();
            let units = &sim.client(client).units;
            if let Some((held, known)) = units.get(5).zip(units.known_through(5)) {
                assert_eq!(held.pos[0], known.0 as f32, "seed {seed}");
            }
        }
    }
}

#[test]
fn a_record_of_an_earlier_connection_is_not_known_through_a_tick_of_the_next() {
    let mut sim = Sim::<Timed>::new(1, Config::default());
    let first = sim.connect(Link::default());
    sim.server().units.audience(0, To::All);
    sim.server().units.add(5, unit(0)).unwrap();
    sim.run(3);
    sim.disconnect(first);
    sim.server().units.remove(5).unwrap();
    let copy = sim.remove(first);
    let second = sim.try_connect(copy, Link::default()).unwrap();
    sim.server().hold(second);
    sim.run(3);
    let units = &sim.client(second).units;
    assert_eq!((units.contains(5), units.known_through(5)), (true, None));
}
