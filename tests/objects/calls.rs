use crate::game::*;

fn heard(sim: &mut Sim<Game>, client: ClientId) -> Vec<(i64, Option<ClientId>, u8)> {
    sim.client(client).carts.calls().map(|call| (call.id, call.from, call.call.0)).collect()
}

#[test]
fn a_call_reaches_those_that_it_names_if_they_see_the_object() {
    let (mut sim, clients @ [caller, owner, apart, blind]) = yard(1);
    [apart, blind].into_iter().for_each(|client| sim.server().areas.leave(client, YARD));
    sim.server().areas.enter(apart, BARN);
    [caller, blind].into_iter().for_each(|client| sim.server().areas.enter(client, Area(3)));
    let id = sim.server().carts.spawn_for(owner, cart(0.0), [YARD, BARN]).unwrap();
    sim.step();
    for (to, expected, server) in [
        (Callee::Server, vec![], 1),
        (Callee::Owner, vec![owner], 0),
        (Callee::Everyone, vec![caller, owner, apart], 0),
        (Callee::Others, vec![owner, apart], 0),
        (Callee::Neighbours, vec![caller, owner], 0),
        (Callee::OtherNeighbours, vec![owner], 0),
        (Callee::Client(apart), vec![apart], 0),
        (Callee::Client(blind), vec![], 0),
    ] {
        let before = sim.bytes_sent(blind);
        sim.client(caller).carts.call(id, to, Honk(7)).unwrap();
        sim.run(2);
        for client in clients {
            let expected = Vec::from_iter(expected.contains(&client).then_some((id, Some(caller), 7)));
            assert_eq!(heard(&mut sim, client), expected, "{to:?}");
        }
        assert_eq!((sim.server().carts.calls().count(), sim.bytes_sent(blind)), (server, before), "{to:?}");
    }
    sim.server().carts.give(id, None).unwrap();
    sim.client(caller).carts.call(id, Callee::Owner, Honk(7)).unwrap();
    sim.run(2);
    assert_eq!(sim.server().carts.calls().count(), 1);
}

#[test]
fn a_call_never_arrives_before_its_object_or_the_writes_before_it() {
    let (mut sim, [ann, bob]) = yard_with(1, Config { budget: 1024, ..Config::default() });
    sim.set_link(bob, rough());
    for _ in 0..40 {
        let id = sim.client(ann).carts.spawn(Cart { label: "x".repeat(1500), ..cart(0.0) }).unwrap();
        sim.client(ann).carts.update(id, |f| f.load(5)).unwrap();
        sim.client(ann).carts.call(id, Callee::Others, Honk(5)).unwrap();
    }
    let mut count = 0;
    for _ in 0..400 {
        sim.step();
        for (id, ..) in heard(&mut sim, bob) {
            assert_eq!(seen(&mut sim, bob, id).load, 5);
            count += 1;
        }
    }
    assert_eq!(count, 40);
}

#[test]
fn a_call_follows_who_sees_the_object_at_the_flush() {
    let (mut sim, [ann, bob]) = yard(1);
    let id = sim.server().carts.spawn_with(cart(0.0), YARD).unwrap();
    sim.step();
    sim.server().carts.call(id, Callee::Everyone, Honk(1)).unwrap();
    sim.server().areas.enter(bob, BARN);
    sim.server().carts.move_to(id, BARN).unwrap();
    sim.step();
    assert_eq!((heard(&mut sim, ann), heard(&mut sim, bob)), (vec![], vec![(id, None, 1)]));
}

#[test]
fn a_call_can_be_vetoed_by_the_referee_or_by_its_own_validation() {
    let (mut sim, [ann, bob]) = yard(1);
    let id = spawned(&mut sim, ann, Place::Usual);
    [1, 2, 250].into_iter().for_each(|volume| sim.client(bob).carts.call(id, Callee::Owner, Honk(volume)).unwrap());
    run_with(&mut sim, 2, |request| Verdict::allow_if(!matches!(request.action, Action::Call(_, Honk(1))), "hush"));
    assert_eq!(heard(&mut sim, ann), [(id, Some(bob), 2)]);
    assert_eq!(events(&mut sim, bob), ["hush", "too loud"].map(|reason| refused(id, Attempt::Call, veto(reason))));
}

#[test]
fn a_flood_of_calls_is_refused_and_puts_nobody_out() {
    for to in [Callee::Others, Callee::Server] {
        let (mut sim, [ann, bob]) = yard(1);
        let id = spawned(&mut sim, bob, Place::Usual);
        let made = (0..70_000).take_while(|_| sim.client(ann).carts.call(id, to, Honk(1)).is_ok()).count();
        assert!(matches!(sim.client(ann).carts.call(id, to, Honk(1)), Err(Error::TooFast { .. })));
        sim.client(bob).carts.call(id, Callee::Server, Honk(2)).unwrap();
        let mut count = 0;
        for _ in 0..10 {
            sim.step();
            count += heard(&mut sim, bob).len();
        }
        assert!(sim.client(bob).is_connected() && sim.client(ann).is_connected());
        assert_eq!(events(&mut sim, bob), []);
        count += sim.server().carts.calls().filter(|call| call.from == Some(ann)).count();
        assert!(made > 5000 && count == made && events(&mut sim, ann).is_empty(), "{count} of {made} arrived");
    }
}

#[test]
fn a_client_that_never_reads_calls_stays_and_keeps_the_latest() {
    let (mut sim, [ann, bob]) = yard(1);
    let id = spawned(&mut sim, bob, Place::Usual);
    for tick in 0..1400 {
        (0..50).for_each(|_| sim.client(ann).carts.call(id, Callee::Others, Honk((tick / 10) as u8)).unwrap());
        sim.step();
    }
    sim.run(2);
    assert!(sim.client(bob).is_connected() && events(&mut sim, ann).is_empty());
    let calls = heard(&mut sim, bob);
    assert_eq!((calls.len(), calls.last()), (65_536, Some(&(id, Some(ann), 139))));
}

#[test]
fn a_client_that_reads_in_every_frame_misses_no_call_however_many_come_at_once() {
    let (mut sim, [ann]) = yard(1);
    let id = spawned(&mut sim, ann, Place::Usual);
    (0..70_000).for_each(|_| sim.server().carts.call(id, Callee::Everyone, Honk(1)).unwrap());
    sim.step();
    assert_eq!(heard(&mut sim, ann).len(), 70_000);
}

#[test]
fn a_call_or_claim_with_no_connection_is_refused_but_a_level_can_be_placed_ahead() {
    let (mut sim, [ann, bob]) = yard(1);
    let id = spawned(&mut sim, bob, Place::Usual);
    sim.disconnect(ann);
    sim.step();
    let mut client = sim.remove(ann);
    assert!(matches!(client.carts.call(id, Callee::Server, Honk(1)), Err(Error::Disconnected)));
    client.carts.place(7, cart(0.0), YARD).unwrap();
    assert!(matches!(client.carts.claim(id), Err(Error::Disconnected)));
    client.flush();
    let ann = sim.try_connect(client, Link::default()).unwrap();
    sim.server().areas.enter(ann, YARD);
    run_with(&mut sim, 3, |_| Verdict::Allow);
    assert_eq!(sim.server().carts.calls().count(), 0);
    assert_eq!([id, 7].map(|id| sim.server().carts.owner(id)), [Some(bob), Some(ann)]);
}

#[test]
fn a_call_tells_the_tick_of_the_flush_that_sent_it() {
    let (mut sim, [ann, bob]) = yard(1);
    let id = spawned(&mut sim, ann, Place::Usual);
    sim.set_link(bob, lag(5));
    let tick = sim.server().tick();
    sim.server().carts.call(id, Callee::Everyone, Honk(1)).unwrap();
    sim.run(10);
    assert_eq!(Vec::from_iter(sim.client(bob).carts.calls().map(|call| call.tick)), [tick]);
}

#[test]
fn a_call_just_before_its_object_is_destroyed_arrives_unless_another_takes_the_id() {
    let (mut sim, [ann, bob, blind]) = yard(1);
    sim.server().areas.leave(blind, YARD);
    let id = spawned(&mut sim, ann, Place::Usual);
    let before = sim.bytes_sent(blind);
    sim.client(bob).carts.call(id, Callee::Owner, Honk(1)).unwrap();
    sim.client(bob).flush();
    sim.step_server_with(|server| {
        server.carts.referee(|_| Verdict::Usual);
        server.carts.call(id, Callee::Everyone, Honk(2)).unwrap();
        server.carts.destroy(id).unwrap();
    });
    sim.step_clients();
    assert_eq!(heard(&mut sim, ann), [(id, Some(bob), 1), (id, None, 2)]);
    assert_eq!((heard(&mut sim, bob), sim.bytes_sent(blind)), (vec![(id, None, 2)], before));

    for ticks_between in [0, 1] {
        sim.server().carts.add_in(7, YARD, cart(0.0)).unwrap();
        sim.step();
        sim.server().carts.call(7, Callee::Everyone, Honk(3)).unwrap();
        sim.server().carts.destroy(7).unwrap();
        (0..ticks_between).for_each(|_| sim.step_server());
        sim.server().carts.add_in(7, YARD, cart(1.0)).unwrap();
        sim.step();
        assert_eq!(heard(&mut sim, bob), []);
        sim.server().carts.destroy(7).unwrap();
    }
}
