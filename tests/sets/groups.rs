//! Areas, cells and the viewers of records and keys, as audiences and as recipients.

use crate::common::*;
use crate::town::*;

fn readers(sim: &mut Sim<Town>, letter: i64) -> Vec<ClientId> {
    sim.step();
    those(sim, |client| client.letters.contains(letter))
}

#[test]
fn a_player_who_changes_room_is_moved_once() {
    type Move = fn(&mut TownServer, ClientId);
    let moves: [Move; 2] = [
        |server, client| {
            server.areas.leave(client, YARD);
            server.areas.enter(client, BARN);
        },
        |server, client| {
            server.remove_from_group(YARD, client);
            server.add_to_group(BARN, client);
        },
    ];
    for change_room in moves {
        let (mut sim, [ann, bob]) = town();
        let server = sim.server();
        for (id, area) in [(1, YARD), (2, BARN)] {
            server.signs.add_in(id, area, body(0.0)).unwrap();
            server.stalls.add(id, id as u8, body(0.0)).unwrap();
            server.stalls.audience(id as u8, area);
        }
        let cart = server.carts.spawn_for(ann, body(0.0), Place::WithOwner).unwrap();
        sim.run(2);
        change_room(sim.server(), ann);
        sim.server().shouts.send(BARN, &1).unwrap();
        assert_eq!(hearers(&mut sim), [ann, bob]);
        let client = sim.client(ann);
        assert_eq!([ids(client.signs.iter()), ids(client.stalls.iter())], [[2], [2]]);
        assert_eq!(Vec::from_iter(client.areas.iter()), [BARN]);
        assert_eq!(those(&mut sim, |client| client.carts.contains(cart)), [ann, bob]);
    }
}

#[test]
fn a_cell_is_an_audience_and_a_recipient() {
    let (mut sim, [ann, bob]) = town();
    let server = sim.server();
    server.letters.add(1, Letter::default()).unwrap();
    server.letters.audience(1, GRID.cell([105.0, 5.0]));
    for (near, far) in [(ann, bob), (bob, ann)] {
        sim.server().shouts.send(GRID.cell([105.0, 5.0]), &1).unwrap();
        sim.server().areas.look_from(near, GRID, [99.0, 0.0]).unwrap();
        sim.server().areas.look_from(far, GRID, [0.0, 0.0]).unwrap();
        assert_eq!(hearers(&mut sim), [near]);
        assert_eq!(readers(&mut sim, 1), [near]);
    }
}

#[test]
fn a_message_to_a_records_viewers_goes_by_the_moves_of_its_own_tick() {
    let (mut sim, [ann, bob]) = town();
    sim.server().signs.add_in(1, YARD, body(0.0)).unwrap();
    sim.step();
    let mut shout_then = |change: &dyn Fn(&mut TownServer)| {
        let viewers = sim.server().signs.viewers_of_record(1).unwrap();
        sim.server().shouts.send(viewers, &1).unwrap();
        change(sim.server());
        hearers(&mut sim)
    };
    assert_eq!(shout_then(&|_| ()), [ann]);
    assert_eq!(shout_then(&|server| server.areas.leave(ann, YARD)), []);
    assert_eq!(shout_then(&|server| server.signs.move_to(1, BARN).unwrap()), [bob]);
    let replace = |server: &mut TownServer| {
        server.areas.enter(ann, YARD);
        server.signs.remove(1).unwrap();
        server.signs.add_in(1, YARD, body(0.0)).unwrap();
    };
    assert_eq!(shout_then(&replace), [bob]);
}

#[test]
fn a_last_message_about_a_removed_record_reaches_its_viewers_however_they_were_chosen() {
    let (mut sim, [ann, _]) = town();
    let server = sim.server();
    server.letters.add(1, Letter::default()).unwrap();
    server.letters.audience(1, ann);
    server.signs.on_grid(GRID.exact(), |sign| sign.at);
    server.signs.add(1, body(0.0)).unwrap();
    server.areas.look_from(ann, GRID.exact(), [0.0, 0.0]).unwrap();
    sim.step();
    let server = sim.server();
    server.shouts.send(server.letters.viewers_of_record(1).unwrap(), &1).unwrap();
    server.letters.remove(1).unwrap();
    assert_eq!(hearers(&mut sim), [ann]);
    let server = sim.server();
    server.shouts.send(server.signs.viewers_of_record(1).unwrap(), &1).unwrap();
    server.signs.remove(1).unwrap();
    assert_eq!(hearers(&mut sim), [ann]);
}

#[test]
fn a_records_viewers_are_the_audience_of_a_key_in_another_set_until_it_is_gone() {
    let (mut sim, [ann, bob]) = town();
    let server = sim.server();
    server.signs.add_in(1, YARD, body(0.0)).unwrap();
    server.letters.add(1, Letter::default()).unwrap();
    server.letters.audience(1, server.signs.viewers_of_record(1).unwrap());
    server.letters.add(2, Letter::default()).unwrap();
    server.letters.audience(2, server.letters.viewers_of(1).without(bob));
    assert_eq!([readers(&mut sim, 1), readers(&mut sim, 2)], [[ann], [ann]]);
    sim.server().signs.add_to_area(1, BARN).unwrap();
    assert_eq!([readers(&mut sim, 1), readers(&mut sim, 2)], [vec![ann, bob], vec![ann]]);
    sim.server().signs.remove(1).unwrap();
    sim.server().signs.add_in(1, YARD, body(0.0)).unwrap();
    assert_eq!([readers(&mut sim, 1), readers(&mut sim, 2)], [[], []]);
}

#[test]
fn a_keys_viewers_are_another_keys_audience_before_and_after_it_is_in_use() {
    let (mut sim, [ann, bob]) = town();
    let server = sim.server();
    server.letters.add(1, Letter::default()).unwrap();
    server.letters.audience(1, server.stalls.viewers_of(5));
    assert_eq!(readers(&mut sim, 1), []);
    sim.server().stalls.audience(5, BARN);
    assert_eq!(readers(&mut sim, 1), [bob]);
    sim.server().stalls.audience(5, To::Nobody);
    assert_eq!(readers(&mut sim, 1), []);
    sim.server().stalls.show(5, ann);
    assert_eq!(readers(&mut sim, 1), [ann]);
    sim.server().letters.show(1, bob);
    sim.server().stalls.hide(5, ann);
    assert_eq!(readers(&mut sim, 1), [bob]);
    sim.server().letters.audience(1, ann);
    sim.server().stalls.audience(5, To::All);
    assert_eq!(readers(&mut sim, 1), [ann]);
}

#[test]
fn a_key_that_took_the_viewers_of_an_id_loses_them_with_the_record() {
    let (mut sim, [ann, _]) = town();
    let server = sim.server();
    server.letters.add(1, Letter::default()).unwrap();
    server.letters.audience(1, ann);
    server.letters.add(2, Letter::default()).unwrap();
    server.letters.audience(2, server.letters.viewers_of(1));
    assert_eq!(readers(&mut sim, 2), [ann]);
    sim.server().letters.remove(1).unwrap();
    assert_eq!(readers(&mut sim, 2), []);
}

#[test]
fn keys_that_take_each_others_viewers_have_none() {
    let (mut sim, [ann, _]) = town();
    let server = sim.server();
    server.stalls.audience(5, ann);
    server.letters.add(1, Letter::default()).unwrap();
    server.letters.audience(1, server.stalls.viewers_of(5));
    assert_eq!(readers(&mut sim, 1), [ann]);
    let server = sim.server();
    server.stalls.audience(5, server.letters.viewers_of(1));
    assert_eq!(readers(&mut sim, 1), []);
}

#[test]
fn a_party_that_is_added_to_an_exception_is_included() {
    let (mut sim, [ann, bob]) = town();
    let cat = sim.connect(Link::default());
    sim.run(2);
    let cases = [
        (To::except(ann).and(bob), vec![bob, cat]),
        (To::except([ann, bob]), vec![cat]),
        (To::except([YARD, BARN]).and(ann), vec![ann, cat]),
        (To::except(ann).and(YARD), vec![bob, cat]),
    ];
    sim.server().letters.add(1, Letter::default()).unwrap();
    for (to, expected) in cases {
        sim.server().letters.audience(1, to.clone());
        sim.server().shouts.send(to, &1).unwrap();
        assert_eq!(hearers(&mut sim), expected);
        assert_eq!(readers(&mut sim, 1), expected);
    }
}

#[schema]
struct Field {
    trees: Located<Body>,
    carts: Objects<Body>,
}

#[test]
fn without_an_areas_entry_a_grid_hides_nothing_of_other_sets_and_named_areas_count() {
    let (mut sim, [ann, bob]) = start::<Field, 2>(Config::default());
    let server = sim.server();
    server.trees.on_grid(GRID, |tree| tree.at);
    server.carts.add(1, body(0.0)).unwrap();
    server.carts.add_in(2, YARD, body(0.0)).unwrap();
    server.add_to_group(YARD, ann);
    sim.step();
    assert_eq!([ann, bob].map(|client| ids(sim.client(client).carts.iter())), [vec![1, 2], vec![1]]);
}

#[test]
fn the_viewers_of_a_record_that_an_earlier_flush_removed_are_nobody() {
    for is_replaced in [false, true] {
        let (mut sim, _) = town();
        sim.server().signs.add_in(1, YARD, body(0.0)).unwrap();
        sim.server().signs.add_in(2, YARD, body(0.0)).unwrap();
        let viewers = sim.server().signs.viewers_of_record(1).unwrap();
        sim.step();
        sim.server().signs.remove(1).unwrap();
        sim.step();
        if is_replaced {
            sim.server().signs.add_in(1, BARN, body(0.0)).unwrap();
            sim.server().signs.remove(1).unwrap();
        }
        sim.server().shouts.send(viewers, &1).unwrap();
        assert_eq!(hearers(&mut sim), []);
    }
}

#[test]
fn a_last_message_about_a_record_keyed_by_id_follows_a_derived_audience_to_the_flush() {
    let (mut sim, [ann, bob]) = town();
    let server = sim.server();
    server.signs.add_in(1, BARN, body(0.0)).unwrap();
    server.letters.add(7, Letter::default()).unwrap();
    server.letters.audience(7, server.signs.viewers_of_record(1).unwrap());
    sim.step();
    let server = sim.server();
    server.signs.move_to(1, YARD).unwrap();
    server.shouts.send(server.letters.viewers_of_record(7).unwrap(), &0).unwrap();
    server.letters.remove(7).unwrap();
    sim.step();
    assert_eq!([ann, bob].map(|client| sim.client(client).shouts.messages().count()), [1, 0]);
}

#[test]
fn an_area_that_is_added_to_a_record_stays_when_the_owner_that_it_goes_with_leaves_it() {
    let (mut sim, [ann, _]) = town();
    let server = sim.server();
    for id in [1, 2] {
        server.signs.add_in(id, Place::WithOwner, body(0.0)).unwrap();
        server.signs.give(id, ann).unwrap();
    }
    server.signs.add_to_area(1, YARD).unwrap();
    server.signs.remove_from_area(2, YARD).unwrap();
    assert!(server.signs.is_seen_by(2, ann));
    server.areas.leave(ann, YARD);
    server.areas.enter(ann, BARN);
    sim.step();
    assert_eq!([1, 2].map(|id| Vec::from_iter(sim.server().signs.areas(id))), [vec![YARD, BARN], vec![BARN]]);
}
