//! Records that take several flushes to send, and are written meanwhile.

use crate::world::*;
use lync::SampleKind;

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
