use crate::game::*;

#[test]
fn a_client_sees_what_shares_an_area_with_it_and_nothing_flickers_while_one_does() {
    let (mut sim, [ann]) = yard_with(1, Config { budget: 1024, ..Config::default() });
    let id = sim.server().carts.spawn_with(cart(0.0), [YARD, BARN]).unwrap();
    sim.server().carts.spawn(cart(0.0)).unwrap();
    sim.step();
    assert_eq!(changes(&mut sim, ann), [("added", id)]);

    sim.server().areas.leave(ann, YARD);
    sim.server().areas.enter(ann, BARN);
    sim.step();
    sim.server().carts.move_to(id, BARN).unwrap();
    sim.step();
    sim.server().carts.move_to(id, Area(3)).unwrap();
    sim.server().areas.enter(ann, Area(3));
    sim.server().areas.leave(ann, BARN);
    sim.step();
    assert_eq!(changes(&mut sim, ann), []);

    sim.server().areas.leave(ann, Area(3));
    sim.step();
    assert_eq!(changes(&mut sim, ann), [("removed", id)]);
    assert_eq!(sim.client(ann).areas.iter().count(), 0);
}

#[test]
fn a_client_changes_area_by_asking_only_if_the_game_allows_it() {
    let (mut sim, [ann]) = yard(1);
    sim.server().signs.add_in(1, BARN, cart(0.0)).unwrap();
    assert_eq!(Vec::from_iter(sim.client(ann).areas.events()), [AreaEvent::Entered(YARD)]);
    sim.client(ann).areas.ask_to_enter(BARN).unwrap();
    sim.run(2);
    let refusal = AreaEvent::Refused { area: BARN, refusal: Refusal::NotAllowed };
    assert_eq!((Vec::from_iter(sim.client(ann).areas.events()), sim.client(ann).signs.len()), (vec![refusal], 0));

    sim.client(ann).areas.ask_to_enter(BARN).unwrap();
    sim.client(ann).areas.ask_to_leave(YARD).unwrap();
    sim.step_clients();
    sim.step_server_with(|server| server.areas.referee(|request| Verdict::allow_if(request.enter, "stay")));
    sim.step_clients();
    let expected = [AreaEvent::Entered(BARN), AreaEvent::Refused { area: YARD, refusal: veto("stay") }];
    assert_eq!(Vec::from_iter(sim.client(ann).areas.events()), expected);
    assert_eq!((sim.client(ann).signs.len(), sim.server().areas.of(ann)), (1, vec![YARD, BARN]));
}

#[test]
fn a_client_cannot_ask_its_way_into_areas_without_end() {
    let (mut sim, [ann]) = yard(1);
    (0..1000).for_each(|area| sim.client(ann).areas.ask_to_enter(Area(area)).unwrap());
    sim.step_clients();
    sim.step_server_with(|server| server.areas.referee(|_| Verdict::Allow));
    assert_eq!(sim.server().areas.of(ann).len(), ServerAreas::MAX_ASKED);
    sim.disconnect(ann);
    sim.step();
    assert_eq!(sim.server().areas.members(YARD), []);
}

#[test]
fn an_object_follows_its_owner_and_the_next_one() {
    let (mut sim, [ann, bob, cy]) = yard(1);
    sim.server().areas.leave(cy, YARD);
    [BARN, Area(3)].into_iter().for_each(|area| sim.server().areas.enter(cy, area));
    let id = spawned(&mut sim, ann, (Place::WithOwner, Orphan::Pass));
    sim.server().areas.leave(ann, YARD);
    sim.server().areas.enter(ann, BARN);
    sim.step();
    assert_eq!(
        [ann, bob, cy].map(|client| changes(&mut sim, client)),
        [vec![], vec![("removed", id)], vec![("added", id)]]
    );
    assert!(sim.client(ann).carts.owns(id));
    sim.disconnect(ann);
    sim.step();
    assert!(sim.client(cy).carts.owns(id));
    assert_eq!(Vec::from_iter(sim.server().carts.areas(id)), [BARN, Area(3)]);
}

#[test]
fn what_happens_in_other_areas_changes_neither_a_clients_bytes_nor_its_ids() {
    let play = |busy: bool| {
        let (mut sim, [ann, spy]) = yard(1);
        sim.server().areas.leave(spy, YARD);
        sim.server().areas.enter(spy, BARN);
        for tick in 0..100_u8 {
            for _ in 0..if busy { 30 } else { 0 } {
                let id = sim.client(spy).carts.spawn(cart(tick.into())).unwrap();
                sim.client(spy).carts.call(id, Callee::Everyone, Honk(1)).unwrap();
            }
            sim.client(ann).carts.spawn(cart(tick.into())).unwrap();
            sim.step();
        }
        (sim.digest(ann), Vec::from_iter(sim.client(ann).carts.owned()))
    };
    assert_eq!(play(true), play(false));
}

#[test]
fn a_schema_with_no_areas_is_one_room() {
    #[schema]
    struct Room {
        carts: Objects<Cart>,
    }
    let mut sim = Sim::<Room>::new(1, Config::default());
    sim.server().carts.spawn(cart(0.0)).unwrap();
    let [ann, bob] = [(); 2].map(|()| sim.connect(Link::default()));
    sim.step();
    let id = sim.client(ann).carts.spawn_with(cart(0.0), Orphan::Pass).unwrap();
    sim.run(2);
    sim.disconnect(ann);
    sim.step();
    assert!(sim.client(bob).carts.len() == 2 && sim.client(bob).carts.owns(id));
}
