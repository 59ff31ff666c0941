//! Ids that a set hands out, and ids that are used again.

use crate::common::*;
use crate::town::*;
use lync::motion::Appearance;

#[test]
fn new_ids_skip_those_that_are_taken_and_never_come_twice() {
    let (mut sim, _) = town();
    let server = sim.server();
    let first = server.plain.new_id();
    assert_eq!(first, 1 << 32);
    server.plain.add(first + 1, body(0.0)).unwrap();
    assert_eq!(server.plain.insert(body(0.0)), Ok(first + 2));
    server.plain.clear();
    assert_eq!(server.plain.insert(body(0.0)), Ok(first + 3));
    assert!(server.plain.insert(body(1e9)).is_err());
    assert_eq!(server.plain.len(), 1);
    assert_eq!(server.stalls.insert(7, body(0.0)), Ok(first));
}

#[test]
fn a_spawned_hero_gets_a_free_id() {
    let (mut sim, [ann, _]) = town();
    for id in 0..10 {
        sim.server().heroes.add(id, body(0.0)).unwrap();
    }
    let id = sim.server().heroes.spawn(ann, body(0.0)).unwrap();
    sim.run(SETTLE);
    assert_eq!((sim.client(ann).heroes.own_id(), sim.client(ann).heroes.len()), (Some(id), 11));
}

#[test]
fn with_the_id_as_key_a_later_record_starts_with_no_viewers() {
    for (gap, clears) in [(0, false), (2, false), (0, true), (2, true)] {
        let (mut sim, [ann, bob]) = town();
        sim.server().letters.add(1, Letter { text: 1 }).unwrap();
        sim.server().letters.audience(1, ann);
        sim.step();
        if clears {
            sim.server().letters.clear();
        } else {
            sim.server().letters.remove(1).unwrap();
        }
        sim.run(gap);
        sim.server().letters.add(1, Letter { text: 2 }).unwrap();
        sim.server().letters.show(1, bob);
        sim.step();
        assert_eq!(those(&mut sim, |client| client.letters.contains(1)), [bob]);
        sim.server().letters.remove(1).unwrap();
        sim.run(2);
        assert_eq!(sim.server().letters.key_count(), 0);
    }
}

#[test]
fn a_later_record_has_none_of_the_earlier_ones_owner_or_areas() {
    let (mut sim, [ann, bob]) = town();
    let signs = &mut sim.server().signs;
    signs.add_in(1, YARD, body(0.0)).unwrap();
    signs.add_to_area(1, BARN).unwrap();
    signs.give(1, ann).unwrap();
    sim.step();
    assert_eq!(told(sim.client(ann).signs.changes()), "+1");
    sim.server().signs.remove(1).unwrap();
    sim.server().signs.add_in(1, YARD, body(0.0)).unwrap();
    sim.step();
    assert_eq!(sim.server().signs.given_to(1), Owner::Server);
    assert_eq!(told(sim.client(ann).signs.changes()), "-1 +1");
    assert_eq!(sim.client(ann).signs.get(1).unwrap().ammo, None);
    assert!(sim.client(bob).signs.is_empty());
}

#[test]
fn a_later_record_is_not_drawn_as_a_movement_of_the_earlier() {
    let (mut sim, [ann, _]) = town();
    sim.server().birds.add(1, body(0.0)).unwrap();
    sim.run(100);
    assert_eq!(sim.client(ann).birds.appearances().count(), 1);
    sim.server().birds.remove(1).unwrap();
    sim.server().birds.add(1, body(100.0)).unwrap();
    let mut drawn = Vec::new();
    for _ in 0..SETTLE {
        sim.step();
        let birds = &sim.client(ann).birds;
        assert_eq!(birds.latest().get(1).unwrap().at[0], 100.0);
        drawn.push(birds.get(1).unwrap().at[0]);
    }
    drawn.dedup();
    assert_eq!(drawn, [0.0, 100.0]);
    let appearances = Vec::from_iter(sim.client(ann).birds.appearances());
    assert!(matches!(appearances[..], [Appearance::Removed { .. }, Appearance::Added { .. }]), "{appearances:?}");
}

#[test]
fn removing_a_driven_record_ends_its_control() {
    let (mut sim, [ann, _]) = town();
    let id = sim.server().heroes.spawn(ann, body(0.0)).unwrap();
    play(&mut sim, 100, &RUNNING);
    sim.server().heroes.remove(id).unwrap();
    sim.server().heroes.add(id, body(-100.0)).unwrap();
    for _ in 0..SETTLE {
        play(&mut sim, 1, &RUNNING);
        assert_eq!(sim.client(ann).heroes.own_id(), None);
    }
    assert_eq!(sim.client(ann).heroes.get(id).unwrap().at[0], -100.0);
    sim.disconnect(ann);
    sim.step();
    assert_eq!(sim.server().heroes.get(id), Some(&body(-100.0)));
}

#[test]
fn a_driver_does_not_ease_from_one_record_to_the_next_with_its_id() {
    let (mut sim, [ann, _]) = town();
    sim.set_link(ann, lag(3));
    let id = sim.server().heroes.spawn(ann, body(0.0)).unwrap();
    sim.run(150);
    sim.server().heroes.remove(id).unwrap();
    sim.server().heroes.add(id, body(2.0)).unwrap();
    sim.server().heroes.control(ann, id).unwrap();
    let mut drawn = Vec::new();
    for _ in 0..SETTLE {
        sim.step();
        drawn.extend(sim.client(ann).heroes.own().map(|hero| hero.at[0]));
    }
    drawn.dedup();
    assert_eq!(drawn, [0.0, 2.0]);
}

#[test]
fn requests_that_were_meant_for_an_earlier_object_do_not_touch_the_later() {
    let (mut sim, [ann, _]) = town();
    sim.set_link(ann, lag(3));
    let add = |server: &mut TownServer| {
        server.carts.add_in(1, YARD, body(0.0)).unwrap();
        server.carts.give(1, ann).unwrap();
    };
    add(sim.server());
    sim.run(10);
    sim.client(ann).carts.events().for_each(drop);
    let carts = &mut sim.client(ann).carts;
    carts.update(1, |f| f.hp(1).at([9.0, 9.0])).unwrap();
    carts.call(1, Callee::Server, 7).unwrap();
    carts.remove_from_area(1, YARD).unwrap();
    sim.server().carts.call(1, Callee::Owner, 8).unwrap();
    sim.server().carts.remove(1).unwrap();
    add(sim.server());
    sim.run(20);
    let (server, client) = sim.both(ann);
    assert_eq!([server.carts.get(1), client.carts.get(1)], [Some(&body(0.0)); 2]);
    assert_eq!((server.carts.calls().count(), client.carts.calls().count()), (0, 0));
    let events = Vec::from_iter(client.carts.events().take(2));
    assert_eq!(events, [OwnerEvent::Lost { id: 1 }, OwnerEvent::Gained { id: 1 }]);
    client.carts.call(1, Callee::Server, 9).unwrap();
    sim.run(10);
    assert_eq!(sim.server().carts.calls().count(), 1);
}
