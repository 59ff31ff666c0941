use crate::common::*;
use lync::prelude::*;
use lync::rooms::{Attempt, Refusal, Rule, Rules, StateError};
use lync::sim::Link;
use serde_json::json;

#[test]
fn a_write_shows_at_once_to_its_writer_and_then_to_all() {
    let mut party = Party::open(2);
    party.peer(1).set("players.1.x", 4.5).unwrap();
    party.peer(0).set("round", json!({"name": "first", "over": false})).unwrap();
    assert_eq!((party.at(1, "players.1.x"), party.at(2, "players")), (json!(4.5), json!(null)));
    assert_eq!(party.peer(1).unanswered(), 1);
    party.settle();
    for peer in 0..3 {
        assert_eq!(
            party.at(peer, ""),
            json!({"players": {"1": {"x": 4.5}}, "round": {"name": "first", "over": false}})
        );
        assert_eq!((party.peer(peer).me(), party.peer(peer).unanswered()), (Some(PlayerId(peer)), 0));
    }
}

#[test]
fn a_table_replaces_its_subtree_and_nothing_deletes_it() {
    let mut party = Party::open(2);
    let steps = [
        ("a", json!({"b": {"c": 1}, "d": 2}), json!({"a": {"b": {"c": 1}, "d": 2}})),
        ("a", json!({"b": 7}), json!({"a": {"b": 7}})),
        ("a.b.c.d", json!(true), json!({"a": {"b": {"c": {"d": true}}}})),
        ("a.b.c.d.e", json!(null), json!({"a": {"b": {"c": {"d": true}}}})),
        ("a.b.c.d", json!(null), json!({"a": {}})),
        ("", json!({"z": []}), json!({"z": []})),
        ("", json!(null), json!({})),
    ];
    for (path, value, tree) in steps {
        party.peer(1).set(path, value).unwrap();
        assert_eq!(party.at(1, ""), tree);
        party.settle();
        (0..3).for_each(|peer| assert_eq!(party.at(peer, ""), tree));
    }
}

#[test]
fn a_late_joiner_gets_the_present_contents() {
    let mut party = Party::open(1);
    party.write(1, "board", json!({"old": 1, "kept": "x"}));
    party.write(1, "board.old", json!(null));
    party.sim.disconnect(client(1));
    let late = party.join();
    party.settle();
    assert_eq!(party.at(late, ""), json!({"board": {"kept": "x"}}));
}

#[test]
fn two_peers_make_different_children_of_a_missing_parent_at_once() {
    let mut party = Party::open(2);
    (0..3).for_each(|peer| party.peer(peer).set(format!("new.table.{peer}"), peer).unwrap());
    party.settle();
    for peer in 0..3 {
        assert_eq!((party.at(peer, "new"), party.events(peer)), (json!({"table": {"0": 0, "1": 1, "2": 2}}), vec![]));
    }
}

#[test]
fn a_writer_never_sees_its_own_older_value_again() {
    let mut party = Party::new(3, Config::default(), Rules::new(Rule::OPEN), 1, bad_link());
    for step in 0..200 {
        party.peer(1).set("x", step).unwrap();
        party.sim.step();
        assert_eq!(party.at(1, "x"), json!(step));
    }
}

#[test]
fn a_write_that_repeats_part_of_a_refused_one_still_counts() {
    let mut party = Party::ruled(Rules::new(Rule::OPEN).at("a.closed", Rule::READ_ONLY), 1);
    party.peer(1).set("a", json!({"closed": 1, "open": 2})).unwrap();
    party.peer(1).set("a.open", 2).unwrap();
    party.settle();
    (0..2).for_each(|peer| assert_eq!(party.at(peer, "a"), json!({"open": 2})));
}

#[test]
fn the_last_writes_of_a_guest_who_leaves_count() {
    let mut party = Party::open(1);
    party.settle();
    party.peer(1).set("farewell", true).unwrap();
    party.sim.client(client(1)).flush();
    party.sim.client(client(1)).disconnect();
    party.settle();
    assert_eq!(party.at(0, "farewell"), json!(true));
}

#[test]
fn a_guest_that_comes_back_has_lost_its_unanswered_writes_and_gets_what_it_missed() {
    let mut party = Party::open(1);
    party.write(1, "", json!({"gone": 1, "same": 2, "changed": 3}));
    party.peer(1).set("unsent", 4).unwrap();
    party.sim.disconnect(client(1));
    party.settle();
    assert_eq!(party.events(1), [refused("unsent", Attempt::Write, Refusal::Disconnected)]);
    assert_eq!(party.peer(1).set("x", 1), Err(StateError::NotConnected));

    party.peer(0).set("", json!({"same": 2, "changed": {"now": 5}})).unwrap();
    let old = party.sim.remove(client(1));
    let back = party.sim.try_connect(old, Link::default()).unwrap().raw();
    assert_eq!(party.write(back, "again", json!(6)), None);
    assert_eq!(party.at(back, ""), json!({"same": 2, "changed": {"now": 5}, "again": 6}));
    assert_eq!(party.at(0, ""), party.at(back, ""));
}

#[test]
fn a_guest_that_goes_to_another_host_keeps_nothing_of_the_first() {
    let (mut first, mut second) = (Party::open(1), Party::open(0));
    first.write(1, "", json!({"a": 1, "b": 2, "c": 3}));
    second.peer(0).set("", json!({"b": 5, "d": 6})).unwrap();
    let guest = second.sim.try_connect(first.sim.remove(client(1)), Link::default()).unwrap().raw();
    assert_eq!(second.write(guest, "e", json!(7)), None);
    assert_eq!(second.at(guest, ""), json!({"b": 5, "d": 6, "e": 7}));
}

#[test]
fn children_come_in_the_order_of_their_numbers_and_then_of_their_names() {
    let mut party = Party::open(0);
    party.peer(0).set("t", json!({"b": 1, "10": 1, "a": 1, "9": 1})).unwrap();
    assert_eq!(party.peer(0).children("t").unwrap(), ["9", "10", "a", "b"]);
    assert!(party.peer(0).children("t.a").unwrap().is_empty());
}
