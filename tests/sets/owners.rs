//! Owners that are clients or players, and what each kind of set lets them do.

use crate::common::*;
use crate::town::*;

const ANN: PlayerId = PlayerId(70);
const BOB: PlayerId = PlayerId(80);

fn with_approval() -> Sim<Town> {
    Sim::new(1, Config { approval: true, ..Config::default() })
}

fn join(sim: &mut Sim<Town>, client: TownClient, player: PlayerId) -> ClientId {
    let client = sim.try_connect(client, Link::default()).unwrap();
    sim.server().approve(client, player).unwrap();
    sim.server().areas.enter(client, YARD);
    sim.run(SETTLE);
    client
}

/// Gives Ann, who need not be there, record 1 of the plain, predicted and object sets, and the purse.
fn endow(server: &mut TownServer) {
    server.plain.add(1, body(0.0)).unwrap();
    server.plain.give(1, ANN).unwrap();
    server.heroes.add(1, body(0.0)).unwrap();
    server.heroes.control(ANN, 1).unwrap();
    server.carts.add_in(1, YARD, body(0.0)).unwrap();
    server.carts.set_orphan(1, Orphan::Destroy).unwrap();
    server.carts.give(1, ANN).unwrap();
    server.purse.set(body(0.0)).unwrap();
    server.purse.give(ANN).unwrap();
}

/// Whether a client has each owner's field of the four, drives the hero and writes the cart.
fn rights(client: &TownClient) -> Vec<bool> {
    let records = [client.plain.get(1), client.heroes.get(1), client.carts.get(1), client.purse.get()];
    let fields = records.into_iter().flat_map(|body| [body.unwrap().ammo.is_some(), body.unwrap().fuel.is_some()]);
    fields.chain([client.heroes.own_id() == Some(1), client.carts.owns(1)]).collect()
}

/// Has a client move its hero and its cart, and returns whether the server saw each move.
fn moves(sim: &mut Sim<Town>, client: ClientId) -> [bool; 2] {
    let places = |server: &TownServer| [server.heroes.get(1).unwrap().at, server.carts.get(1).unwrap().at];
    let before = places(sim.server());
    sim.client(client).carts.edit(1, |cart| cart.at[0] += 1.0).unwrap();
    play(sim, SETTLE, &RUNNING);
    play(sim, SETTLE, &Keys::default());
    [0, 1].map(|index| places(sim.server())[index] != before[index])
}

#[test]
fn a_players_records_wait_for_it_and_are_its_again_after_a_reconnection() {
    for keeps_its_copy in [true, false] {
        let mut sim = with_approval();
        endow(sim.server());
        let bob = join(&mut sim, TownClient::new(), BOB);
        let mut copy = TownClient::new();
        for _ in 0..3 {
            let server = sim.server();
            assert_eq!([server.plain.owner(1), server.heroes.controller(1), server.carts.owner(1)], [None; 3]);
            assert_eq!(server.carts.given_to(1), Owner::Player(ANN));
            assert_eq!(sim.client(bob).carts.owner(1), None);
            let ann = join(&mut sim, copy, ANN);
            assert_eq!((rights(sim.client(ann)), rights(sim.client(bob))), (vec![true; 10], vec![false; 10]));
            assert_eq!(sim.client(bob).carts.owner(1), Some(ann));
            assert_eq!(moves(&mut sim, ann), [true; 2]);
            sim.disconnect(ann);
            let kept = sim.remove(ann);
            copy = if keeps_its_copy { kept } else { TownClient::new() };
            sim.run(3);
        }
    }
}

#[test]
fn a_connection_that_replaces_a_players_takes_over_its_records() {
    let mut sim = with_approval();
    let old = join(&mut sim, TownClient::new(), ANN);
    endow(sim.server());
    sim.run(SETTLE);
    assert_eq!(moves(&mut sim, old), [true; 2]);
    let new = join(&mut sim, TownClient::new(), ANN);
    assert_eq!(sim.client(old).ended_by(), Some(&Reason::Replaced));
    assert_eq!(rights(sim.client(new)), [true; 10]);
    assert_eq!(moves(&mut sim, new), [true; 2]);
    let plain = &sim.server().plain;
    assert_eq!([old, new].map(|client| plain.owned_by(client).count()), [0, 1]);
}

#[test]
fn a_copy_that_comes_back_as_another_player_loses_the_first_ones_fields() {
    let mut sim = with_approval();
    endow(sim.server());
    let ann = join(&mut sim, TownClient::new(), ANN);
    sim.disconnect(ann);
    let copy = sim.remove(ann);
    let bob = join(&mut sim, copy, BOB);
    assert_eq!(rights(sim.client(bob)), [false; 10]);
}

#[test]
fn what_was_given_to_a_connection_does_not_pass_to_its_player() {
    let mut sim = with_approval();
    let ann = join(&mut sim, TownClient::new(), ANN);
    let server = sim.server();
    server.plain.add(1, body(0.0)).unwrap();
    server.plain.give(1, ann).unwrap();
    server.heroes.spawn(ann, body(0.0)).unwrap();
    server.carts.spawn_for(ann, body(0.0), YARD).unwrap();
    sim.run(3);
    let again = join(&mut sim, TownClient::new(), ANN);
    let client = sim.client(again);
    assert_eq!((client.plain.get(1).unwrap().ammo, client.heroes.len(), client.carts.len()), (None, 0, 0));
}

#[test]
fn a_players_hero_is_its_viewpoint_again_when_it_is_synced() {
    for grid in [GRID, GRID.exact()] {
        let mut sim = with_approval();
        sim.server().heroes.on_grid_as_viewers(grid, |hero| hero.at);
        sim.server().signs.on_grid(grid, |sign| sign.at);
        sim.server().heroes.spawn(ANN, body(100.0)).unwrap();
        sim.server().signs.add(1, body(103.0)).unwrap();
        sim.server().signs.add(2, body(0.0)).unwrap();
        for _ in 0..2 {
            let ann = sim.connect(Link::default());
            sim.server().approve(ann, ANN).unwrap();
            until(&mut sim, |sim| sim.client(ann).is_synced());
            assert_eq!(ids(sim.client(ann).signs.iter()), [1]);
        }
    }
}

#[test]
fn a_players_object_has_no_writer_while_the_player_does_not_see_it() {
    let mut sim = with_approval();
    endow(sim.server());
    let ann = join(&mut sim, TownClient::new(), ANN);
    sim.client(ann).carts.events().for_each(drop);
    sim.server().areas.leave(ann, YARD);
    sim.client(ann).carts.update(1, |f| f.hp(1)).unwrap();
    sim.run(3);
    assert_eq!((sim.server().carts.given_to(1), sim.server().carts.get(1).unwrap().hp), (Owner::Player(ANN), 100));
    assert!(sim.client(ann).carts.is_empty());
    sim.server().areas.enter(ann, YARD);
    sim.run(3);
    let events = Vec::from_iter(sim.client(ann).carts.events());
    assert_eq!(events, [OwnerEvent::Lost { id: 1 }, OwnerEvent::Gained { id: 1 }]);
    assert_eq!(sim.client(ann).carts.get(1), Some(&body(0.0)));
}

#[test]
fn a_player_drives_one_record_under_either_of_its_names() {
    let mut sim = with_approval();
    let ann = join(&mut sim, TownClient::new(), ANN);
    let heroes = &mut sim.server().heroes;
    let (walker, horse) = (heroes.spawn(ANN, body(0.0)).unwrap(), heroes.insert(body(0.0)).unwrap());
    heroes.control(ann, horse).unwrap();
    assert_eq!([heroes.controlled_by(ann), heroes.controlled_by(ANN)], [Some(horse); 2]);
    heroes.control(ann, walker).unwrap();
    assert_eq!([heroes.given_to(walker), heroes.given_to(horse)], [Owner::Player(ANN), Owner::Server]);
    sim.run(SETTLE);
    assert_eq!(sim.client(ann).heroes.own_id(), Some(walker));
}

#[test]
fn control_evicts_a_driver_unless_it_is_asked_not_to() {
    let (mut sim, [ann, bob]) = town();
    let car = sim.server().heroes.spawn(ann, body(0.0)).unwrap();
    sim.run(SETTLE);
    let heroes = &mut sim.server().heroes;
    heroes.control(ann, car).unwrap();
    assert_eq!([ann, bob].map(|client| heroes.control_if_free(client, car)), [Ok(true), Ok(false)]);
    assert_eq!(heroes.controller(car), Some(ann));
    heroes.control(bob, car).unwrap();
    assert_eq!((heroes.controlled_by(ann), heroes.owner(car)), (None, Some(bob)));
    sim.run(SETTLE);
    assert_eq!(those(&mut sim, |client| client.heroes.own_id() == Some(car)), [bob]);
    assert_eq!(those(&mut sim, |client| client.heroes.get(car).unwrap().ammo.is_some()), [bob]);
    sim.disconnect(ann);
    sim.step();
    sim.server().heroes.control(ANN, car).unwrap();
    sim.server().heroes.control(bob, car).unwrap();
}

#[test]
fn a_driver_predicts_its_owner_only_fields_and_nobody_else_is_sent_them() {
    let bytes = |fires| {
        let (mut sim, [ann, bob]) = town();
        let id = sim.server().heroes.spawn(ann, body(0.0)).unwrap();
        play(&mut sim, 100, &Keys::default());
        let corrected = sim.client(ann).heroes.stats().corrected;
        for _ in 0..20 {
            sim.step_server();
            sim.step_clients_with(|id, client| {
                client.heroes.input(&Keys { runs: false, fires: fires && id == ann }).unwrap()
            });
        }
        let (server, client) = sim.both(ann);
        assert_eq!(client.heroes.predicted().unwrap().ammo < server.heroes.get(id).unwrap().ammo, fires);
        assert_eq!(client.heroes.stats().corrected, corrected);
        sim.digest(bob)
    };
    assert_eq!(bytes(true), bytes(false));
}

#[test]
fn writing_owner_only_fields_costs_nothing_while_the_owner_does_not_see_the_record() {
    let bytes = |area: Area, writes: bool| {
        let (mut sim, [ann, bob]) = town();
        let server = sim.server();
        server.signs.add_in(1, area, body(0.0)).unwrap();
        server.signs.give(1, ann).unwrap();
        server.heroes.add_in(1, area, body(0.0)).unwrap();
        server.heroes.give(1, ann).unwrap();
        sim.run(5);
        for round in (0..6).filter(|_| writes) {
            sim.server().signs.update(1, |f| f.ammo(Some(round)).fuel(Some(round))).unwrap();
            sim.server().heroes.jump(1, |f| f.ammo(Some(round))).unwrap();
        }
        sim.run(5);
        [ann, bob].map(|client| sim.digest(client))
    };
    assert_eq!(bytes(BARN, true), bytes(BARN, false));
    assert_ne!(bytes(YARD, true)[0], bytes(YARD, false)[0]);
}

#[test]
fn it_takes_a_referee_for_an_owner_to_change_the_areas_of_its_object() {
    let (mut sim, [ann, bob]) = town();
    let allow = |sim: &mut Sim<Town>| {
        sim.step_clients();
        sim.step_server_with(|server| server.carts.referee(|_| Verdict::Allow));
        sim.run(2);
    };
    let id = sim.client(ann).carts.spawn(body(0.0)).unwrap();
    sim.client(ann).carts.add_to_area(id, BARN).unwrap();
    sim.client(ann).carts.remove_from_area(id, YARD).unwrap();
    sim.run(3);
    let refused = |attempt| OwnerEvent::Refused { id, attempt, refusal: Refusal::NotAllowed };
    let events = [OwnerEvent::Gained { id }, refused(Attempt::AddToArea), refused(Attempt::RemoveFromArea)];
    assert_eq!(Vec::from_iter(sim.client(ann).carts.events()), events);
    sim.client(ann).carts.add_to_area(id, BARN).unwrap();
    allow(&mut sim);
    assert_eq!(those(&mut sim, |client| client.carts.contains(id)), [ann, bob]);
    assert_eq!(sim.client(bob).carts.remove_from_area(id, BARN), Err(Error::NotOwner { record: "Body", id }));
    sim.client(ann).carts.remove_from_area(id, BARN).unwrap();
    allow(&mut sim);
    assert_eq!(those(&mut sim, |client| client.carts.contains(id)), [ann]);
    sim.client(ann).carts.remove_from_area(id, YARD).unwrap();
    allow(&mut sim);
    assert!(sim.server().carts.is_empty() && sim.client(ann).carts.is_empty(), "it was an orphan");
}

#[test]
fn no_client_can_place_an_object_where_the_small_ids_are_reserved() {
    let (mut sim, [ann, _]) = town();
    sim.server().carts.reserve_small_ids();
    sim.client(ann).carts.place(7, body(0.0), YARD).unwrap();
    sim.run(3);
    let refused = OwnerEvent::Refused { id: 7, attempt: Attempt::Place, refusal: Refusal::Quota };
    assert_eq!(Vec::from_iter(sim.client(ann).carts.events()), [refused]);
    assert_eq!(sim.server().carts.add(7, body(0.0)), Ok(()));
}

#[test]
fn a_referee_can_allow_any_area_up_to_the_limit() {
    let (mut sim, [ann, _]) = town();
    let id = sim.client(ann).carts.spawn(body(0.0)).unwrap();
    for area in 0..Place::MAX_AREAS as u64 {
        sim.client(ann).carts.add_to_area(id, Area(100 + area)).unwrap();
    }
    for _ in 0..3 {
        sim.step_server_with(|server| server.carts.referee(|_| Verdict::Allow));
        sim.step_clients();
    }
    assert_eq!(sim.server().carts.areas(id).count(), Place::MAX_AREAS);
    let refused = OwnerEvent::Refused { id, attempt: Attempt::AddToArea, refusal: Refusal::Quota };
    assert_eq!(sim.client(ann).carts.events().last(), Some(refused));
}

#[test]
fn edit_returns_what_its_closure_does() {
    let (mut sim, [ann, _]) = town();
    let spend = |body: &mut Body| std::mem::replace(&mut body.hp, 7);
    let id = sim.client(ann).carts.spawn(body(0.0)).unwrap();
    assert_eq!(sim.client(ann).carts.edit(id, spend), Ok(100));
    sim.server().heroes.add(1, body(0.0)).unwrap();
    assert_eq!([sim.server().heroes.edit(1, spend), sim.server().heroes.edit(1, spend)], [Ok(100), Ok(7)]);
    assert_eq!(sim.server().purse.edit(spend), Ok(0));
}
