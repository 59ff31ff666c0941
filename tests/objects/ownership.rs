use crate::game::*;

#[test]
fn writes_from_an_earlier_tenure_are_dropped_when_ownership_goes_there_and_back() {
    for ticks_with_bob in [0, 1, 2] {
        let (mut sim, [ann, bob]) = yard(1);
        let id = spawned(&mut sim, ann, Place::Usual);
        sim.set_link(ann, lag(6));
        sim.client(ann).carts.update(id, |f| f.pos([5.0, 5.0]).load(5)).unwrap();
        sim.step();
        sim.client(ann).carts.destroy(id).unwrap();
        sim.step();
        sim.server().carts.give(id, bob).unwrap();
        sim.run(ticks_with_bob);
        sim.server().carts.give(id, ann).unwrap();
        sim.run(20);
        assert_eq!((sim.server().carts.get(id).cloned(), seen(&mut sim, ann, id)), (Some(cart(0.0)), cart(0.0)));
        assert_eq!(events(&mut sim, ann)[..2], [OwnerEvent::Lost { id }, OwnerEvent::Gained { id }]);
        sim.client(ann).carts.update(id, |f| f.pos([6.0, 6.0]).load(6)).unwrap();
        sim.run(10);
        assert_eq!((seen(&mut sim, bob, id).pos, seen(&mut sim, bob, id).load), ([6.0, 6.0], 6));
    }
}

#[test]
fn only_the_owner_can_write_destroy_or_hand_over() {
    let (mut sim, [ann, bob]) = yard(1);
    let id = spawned(&mut sim, ann, Place::Usual);
    let (carts, not_owner) = (&mut sim.client(bob).carts, Err(Error::NotOwner { record: "Cart", id }));
    assert_eq!(carts.update(id, |f| f.load(1)), not_owner);
    assert_eq!(carts.destroy(id).map(drop), not_owner);
    assert_eq!(carts.hand_over(id, bob), not_owner);
}

#[test]
fn a_former_owner_that_has_not_heard_yet_changes_nothing() {
    let (mut sim, [ann, bob]) = yard(1);
    let id = spawned(&mut sim, ann, Place::Usual);
    sim.set_link(ann, lag(5));
    sim.server().carts.give(id, bob).unwrap();
    sim.client(ann).carts.update(id, |f| f.pos([5.0, 5.0]).load(5)).unwrap();
    sim.run(20);
    assert_eq!(sim.server().carts.get(id), Some(&cart(0.0)));
    assert_eq!(seen(&mut sim, ann, id), Cart { ammo: None, fuel: None, ..cart(0.0) });
}

#[test]
fn a_claim_is_refused_unless_the_referee_allows_it_and_the_first_of_two_wins() {
    let (mut sim, [ann, bob]) = yard(1);
    let id = sim.server().carts.spawn_with(cart(0.0), YARD).unwrap();
    sim.step();
    sim.client(ann).carts.claim(id).unwrap();
    sim.run(2);
    assert_eq!(events(&mut sim, ann), [refused(id, Attempt::Claim, Refusal::NotAllowed)]);

    [ann, bob].into_iter().for_each(|client| sim.client(client).carts.claim(id).unwrap());
    run_with(&mut sim, 2, |request| Verdict::allow_if(request.objects.owner(request.id).is_none(), "taken"));
    assert_eq!(events(&mut sim, ann), [OwnerEvent::Gained { id }]);
    assert_eq!(events(&mut sim, bob), [refused(id, Attempt::Claim, veto("taken"))]);
    assert_eq!(
        Vec::from_iter(sim.server().carts.events()),
        [ObjectEvent::OwnerChanged { id, from: None, to: Some(ann) }]
    );
}

#[test]
fn a_new_owner_starts_from_the_last_values_of_the_old_one() {
    for seed in 0..20 {
        let (mut sim, [ann, bob]) = yard(seed);
        let id = spawned(&mut sim, ann, Place::Usual);
        [ann, bob].into_iter().for_each(|client| sim.set_link(client, rough()));
        sim.client(ann).carts.update(id, |f| f.pos([3.0, 4.0]).ammo(Some(2)).fuel(Some(1))).unwrap();
        sim.step();
        sim.client(ann).carts.hand_over(id, bob).unwrap();
        while events(&mut sim, bob).is_empty() {
            sim.step();
        }
        assert_eq!(seen(&mut sim, bob, id), Cart { pos: [3.0, 4.0], ammo: Some(2), fuel: Some(1), ..cart(0.0) });
    }
}

#[test]
fn an_object_cannot_go_to_a_client_that_does_not_see_it() {
    let (mut sim, [ann, bob]) = yard(1);
    let id = spawned(&mut sim, ann, Place::Usual);
    sim.server().areas.leave(bob, YARD);
    assert_eq!(sim.server().carts.give(id, bob), Err(Error::OutOfSight { client: bob, id }));
    sim.client(ann).carts.hand_over(id, bob).unwrap();
    sim.run(2);
    assert_eq!(events(&mut sim, ann), [refused(id, Attempt::HandOver, Refusal::OutOfSight)]);
}

#[test]
fn an_orphan_passes_on_returns_or_is_destroyed_however_its_owner_goes() {
    let ways: [fn(&mut Sim<Game>, ClientId); 2] = [Sim::disconnect, |sim, id| sim.server().areas.leave(id, YARD)];
    for go in ways {
        let (mut sim, [ann, far, bob, cy]) = yard(1);
        sim.server().areas.leave(far, YARD);
        let policies = [Orphan::Pass, Orphan::Pass, Orphan::Return, Orphan::Destroy];
        let [first, second, returned, destroyed] = policies.map(|orphan| spawned(&mut sim, ann, orphan));
        go(&mut sim, ann);
        sim.step();
        let carts = &mut sim.server().carts;
        assert_eq!([second, first, returned].map(|id| carts.owner(id)), [Some(bob), Some(cy), None]);
        assert!(carts.contains(returned) && !carts.contains(destroyed));
        assert!(carts.events().any(|it| it == ObjectEvent::Destroyed { id: destroyed, record: cart(0.0), owner: ann }));
        assert_eq!((events(&mut sim, ann).len(), events(&mut sim, cy)), (4, vec![OwnerEvent::Gained { id: first }]));

        [bob, cy].into_iter().for_each(|client| go(&mut sim, client));
        sim.step();
        assert_eq!([first, second].map(|id| sim.server().carts.owner(id)), [None, None]);
    }
}

#[test]
fn an_owner_is_told_nothing_of_what_is_written_as_it_loses_sight() {
    let digest = |load| {
        let (mut sim, [ann]) = yard(1);
        let id = spawned(&mut sim, ann, Orphan::Return);
        sim.server().carts.update(id, |f| f.load(load).ammo(Some(load))).unwrap();
        sim.server().carts.move_to(id, BARN).unwrap();
        sim.run(5);
        sim.digest(ann)
    };
    assert_eq!(digest(1), digest(2));
}

#[test]
fn the_server_can_destroy_what_a_client_owns() {
    let (mut sim, [ann]) = yard(1);
    let id = spawned(&mut sim, ann, Place::Usual);
    sim.server().carts.destroy(id).unwrap();
    sim.step();
    assert_eq!((events(&mut sim, ann), changes(&mut sim, ann)), (vec![OwnerEvent::Lost { id }], vec![("removed", id)]));
}

#[test]
fn an_orphan_goes_by_the_policy_that_was_set_last() {
    let (mut sim, [ann, bob]) = yard(1);
    let [kept, doomed] = [Orphan::Destroy, Orphan::Pass].map(|orphan| spawned(&mut sim, ann, orphan));
    sim.server().carts.set_orphan(kept, Orphan::Pass).unwrap();
    sim.server().carts.set_orphan(doomed, Orphan::Destroy).unwrap();
    sim.disconnect(ann);
    sim.step();
    assert!(sim.client(bob).carts.owned().eq([kept]));
    assert!(matches!(sim.server().carts.set_orphan(doomed, Orphan::Pass), Err(Error::IdAbsent { .. })));
}

#[test]
fn what_waited_for_an_object_that_a_client_never_got_does_not_reach_the_next_with_its_id() {
    let (mut sim, [ann]) = yard(1);
    sim.server().hold(ann);
    for x in [1.0, 2.0] {
        let carts = &mut sim.server().carts;
        carts.clear();
        carts.add_in(9, YARD, cart(x)).unwrap();
        carts.give(9, ann).unwrap();
        carts.call(9, Callee::Everyone, Honk(x as u8)).unwrap();
        sim.run(2);
    }
    sim.server().release(ann);
    sim.run(3);
    assert_eq!((events(&mut sim, ann), seen(&mut sim, ann, 9)), (vec![OwnerEvent::Gained { id: 9 }], cart(2.0)));
    assert_eq!(Vec::from_iter(sim.client(ann).carts.calls().map(|call| call.call)), [Honk(2)]);
}
