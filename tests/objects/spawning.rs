use crate::game::*;
use std::collections::HashSet;

#[test]
fn a_spawn_can_be_used_at_once_and_never_flickers() {
    let (mut sim, [ann, bob]) = yard(1);
    sim.set_link(ann, rough());
    let id = sim.client(ann).carts.spawn(cart(1.0)).unwrap();
    assert_eq!(changes(&mut sim, ann), [("added", id)]);
    sim.client(ann).carts.update(id, |f| f.pos([2.0, 3.0]).load(4)).unwrap();
    assert_eq!(changes(&mut sim, ann), [("changed", id)]);
    for _ in 0..90 {
        sim.step();
        assert_eq!(changes(&mut sim, ann), []);
    }
    assert_eq!(events(&mut sim, ann), [OwnerEvent::Gained { id }]);
    assert_eq!(seen(&mut sim, bob, id), Cart { pos: [2.0, 3.0], load: 4, ammo: None, fuel: None, ..cart(0.0) });
    assert_eq!((sim.client(bob).carts.owner(id), sim.server().carts.owner(id)), (Some(ann), Some(ann)));
    assert_eq!(Vec::from_iter(sim.server().carts.events()), [ObjectEvent::Spawned { id, by: ann }]);
}

#[test]
fn a_refused_spawn_is_undone_with_its_reason() {
    let (mut sim, [ann, bob]) = yard(1);
    let id = sim.client(ann).carts.spawn(cart(1.0)).unwrap();
    changes(&mut sim, ann);
    run_with(&mut sim, 3, |_| Verdict::refuse("no\x1b[2J"));
    assert_eq!(events(&mut sim, ann), [refused(id, Attempt::Spawn, veto("no\x1b[2J"))]);
    assert_eq!(veto("no\x1b[2J").to_string(), "no\\u{1b}[2J");
    assert_eq!(changes(&mut sim, ann), [("removed", id)]);
    assert!(sim.server().carts.is_empty() && changes(&mut sim, bob).is_empty() && !sim.client(ann).carts.owns(id));
}

#[test]
fn the_quota_counts_a_spawn_until_it_is_destroyed_whoever_owns_it() {
    let (mut sim, [ann, bob]) = yard(1);
    sim.server().carts.quotas().per_client = 1;
    let first = spawned(&mut sim, ann, Place::Usual);
    sim.client(ann).carts.hand_over(first, bob).unwrap();
    let second = sim.client(ann).carts.spawn(cart(0.0)).unwrap();
    sim.run(3);
    assert!(events(&mut sim, ann).contains(&refused(second, Attempt::Spawn, Refusal::Quota)));
    sim.client(bob).carts.destroy(first).unwrap();
    sim.run(2);
    let third = spawned(&mut sim, ann, Place::Usual);
    assert!(sim.server().carts.contains(third));
}

#[test]
fn clients_that_come_and_go_cannot_leave_objects_without_end() {
    let (mut sim, [ann, bob]) = yard(1);
    sim.server().carts.quotas().all_clients = 1;
    spawned(&mut sim, ann, Orphan::Return);
    sim.disconnect(ann);
    let id = sim.client(bob).carts.spawn(cart(0.0)).unwrap();
    sim.run(3);
    assert_eq!(events(&mut sim, bob), [refused(id, Attempt::Spawn, Refusal::Quota)]);
}

#[test]
fn ids_are_topped_up_before_they_run_out_and_never_repeat() {
    let (mut sim, clients) = yard::<2>(1);
    let mut ids = HashSet::new();
    clients.iter().for_each(|&client| sim.set_link(client, lag(5)));
    for _ in 0..250 {
        for client in clients.repeat(20) {
            let id = sim.client(client).carts.spawn(cart(0.0)).unwrap();
            sim.client(client).carts.destroy(id).unwrap();
            assert!(ids.insert(id));
        }
        assert!(ids.insert(sim.server().carts.spawn(cart(0.0)).unwrap()));
        sim.step();
    }
    sim.run(20);
    assert_eq!(sim.server().carts.len(), 250);
    assert!(clients.iter().all(|&client| events(&mut sim, client).is_empty()));
}

#[test]
fn a_client_with_no_ids_or_a_bad_value_gets_an_error_and_nothing_is_sent() {
    assert_eq!(GameClient::new().carts.spawn(cart(0.0)), Err(Error::OutOfIds));
    let (mut sim, [ann]) =
        yard_with(1, Config { limits: lync::Limits { message_bytes: 500, ..Default::default() }, ..Config::default() });
    let carts = &mut sim.client(ann).carts;
    assert!(carts.spawn(cart(f32::NAN)).unwrap_err().to_string().contains("pos"));
    assert!(matches!(carts.spawn(Cart { label: "x".repeat(600), ..cart(0.0) }), Err(Error::TooLarge { .. })));
    let id = spawned(&mut sim, ann, Place::Usual);
    let carts = &mut sim.client(ann).carts;
    assert!(matches!(carts.update(id, |f| f.label("x".repeat(600))), Err(Error::TooLarge { .. })));
    assert!(carts.update(id, |f| f.heat(1).load(101)).unwrap_err().to_string().contains("load"));
    sim.run(3);
    assert_eq!(Vec::from_iter(sim.server().carts.iter()), [(id, &cart(0.0))]);
}

#[test]
fn a_client_cannot_spawn_into_an_area_that_it_is_not_in() {
    let (mut sim, [ann]) = yard(1);
    let id = sim.client(ann).carts.spawn_with(cart(0.0), [YARD, BARN]).unwrap();
    sim.run(3);
    assert_eq!(events(&mut sim, ann), [refused(id, Attempt::Spawn, Refusal::OutOfSight)]);
}

#[test]
fn the_server_spawns_for_itself_and_for_a_client() {
    let (mut sim, [ann]) = yard(1);
    let own = sim.server().carts.spawn_with(cart(1.0), YARD).unwrap();
    let hers = sim.server().carts.spawn_for(ann, cart(2.0), Place::WithOwner).unwrap();
    assert!(matches!(sim.server().carts.spawn_for(ann, cart(2.0), BARN), Err(Error::OutOfSight { .. })));
    sim.step();
    assert_eq!(events(&mut sim, ann), [OwnerEvent::Gained { id: hers }]);
    assert_eq!((seen(&mut sim, ann, own).ammo, seen(&mut sim, ann, hers)), (None, cart(2.0)));
}

#[test]
fn a_level_object_exists_once_and_only_the_server_can_destroy_it() {
    let (mut sim, [ann, bob]) = yard(1);
    sim.client(ann).carts.place(7, cart(1.0), Orphan::Destroy).unwrap();
    sim.client(bob).carts.place(7, cart(2.0), Place::Usual).unwrap();
    sim.run(3);
    assert_eq!(sim.server().carts.place(7, cart(3.0), YARD), Ok(false));
    assert_eq!((seen(&mut sim, bob, 7).pos, sim.server().carts.len()), ([1.0, 0.0], 1));
    assert_eq!(sim.client(ann).carts.destroy(7), Err(Error::LevelObject(7)));
    sim.disconnect(ann);
    sim.step();
    sim.server().carts.destroy(7).unwrap();

    sim.client(bob).carts.place(7, cart(2.0), Place::Usual).unwrap();
    sim.run(3);
    assert!(sim.server().carts.is_empty(), "a later loader brought it back");
    sim.server().carts.clear();
    assert_eq!(sim.server().carts.place(7, cart(3.0), YARD), Ok(true));
}

#[test]
fn a_large_level_is_placed_in_one_tick() {
    let (mut sim, [ann]) = yard(1);
    (0..30_000).for_each(|id| sim.client(ann).carts.place(id, cart(0.0), Place::Usual).unwrap());
    sim.run(80);
    assert_eq!((sim.server().carts.len(), sim.client(ann).carts.owned().count()), (30_000, 30_000));
}

#[test]
fn a_client_that_reconnects_keeps_nothing_of_its_old_tenures() {
    let (mut sim, [ann]) = yard(1);
    let kept = spawned(&mut sim, ann, Orphan::Return);
    sim.client(ann).carts.update(kept, |f| f.load(5)).unwrap();
    let unconfirmed = sim.client(ann).carts.spawn(cart(0.0)).unwrap();
    let copy = sim.remove(ann);
    let ann = sim.try_connect(copy, Link::default()).unwrap();
    sim.server().areas.enter(ann, YARD);
    sim.run(3);
    assert_eq!(events(&mut sim, ann), [OwnerEvent::Lost { id: unconfirmed }, OwnerEvent::Lost { id: kept }]);
    // The write left with the old connection's goodbye.
    let seen = Cart { load: 5, ammo: None, fuel: None, ..cart(0.0) };
    assert_eq!(Vec::from_iter(sim.client(ann).carts.iter()), [(kept, &seen)]);
    let fresh = spawned(&mut sim, ann, Place::Usual);
    assert!(sim.server().carts.contains(fresh));
}

#[test]
fn a_client_can_spawn_from_the_frame_in_which_it_is_synced_until_its_connection_ends() {
    for seed in 0..40 {
        let mut sim = Sim::<Game>::new(seed, Config { budget: 1024, ..Config::default() });
        for id in 0..seed as i64 {
            sim.server().signs.add_in(id, YARD, Cart { label: "x".repeat(150), ..cart(0.0) }).unwrap();
        }
        let ann = sim.connect(Link { bandwidth: Some(5000), mtu: 32 + 8 * seed as usize, ..rough() });
        sim.server().areas.enter(ann, YARD);
        assert!(!sim.client(ann).carts.can_spawn());
        while !sim.client(ann).is_synced() {
            sim.step();
        }
        assert!(sim.client(ann).carts.can_spawn(), "seed {seed}");
        while sim.client(ann).carts.can_spawn() {
            sim.client(ann).carts.spawn(cart(0.0)).unwrap();
        }
        assert_eq!(sim.client(ann).carts.spawn(cart(0.0)), Err(Error::OutOfIds));
    }
    let (mut sim, [ann]) = yard(1);
    sim.disconnect(ann);
    sim.step();
    assert!(!sim.client(ann).carts.can_spawn());
}
