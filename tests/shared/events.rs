use crate::common::*;
use lync::prelude::*;
use lync::rooms::{Data, Rule, Rules, StateEvent};
use serde_json::json;

#[test]
fn an_event_goes_to_everyone_but_its_sender_and_is_not_stored() {
    for sender in [0, 1] {
        let mut party = Party::open(2);
        party.peer(sender).emit("boom", json!({"any.key": [1, 2]})).unwrap();
        party.settle();
        party.join();
        party.settle();
        let payload = Data::of(json!({"any.key": [1, 2]})).unwrap();
        let event = StateEvent::Named { from: PlayerId(sender), name: "boom".into(), payload };
        for peer in 0..4 {
            assert_eq!(party.events(peer), Vec::from_iter((peer != sender && peer != 3).then(|| event.clone())));
        }
    }
}

#[test]
fn an_event_follows_all_of_a_write_that_is_larger_than_the_budget() {
    let mut party = Party::new(5, Config { budget: 1024, ..Config::default() }, Rules::new(Rule::OPEN), 2, bad_link());
    let map: Vec<u32> = (0..2000).collect();
    party.peer(1).set("map", &map).unwrap();
    party.peer(1).emit("loaded", ()).unwrap();
    let mut partial = 0;
    while party.events(2).is_empty() {
        partial += u32::from(!party.peer(2).children("map").unwrap().is_empty());
        party.sim.step();
        assert!(partial < 500);
    }
    assert!(partial > 5, "the budget did not bind");
    assert_eq!(party.peer(2).get("map"), Ok(Some(map)));
}

#[test]
fn unread_events_are_bounded_and_never_at_the_cost_of_an_item() {
    let mut party = Party::open(1);
    party.peer(0).push("queue", 1).unwrap();
    party.peer(1).pop("queue").unwrap();
    party.settle();
    for _ in 0..600 {
        party.peer(0).emit("noise", "x".repeat(60_000)).unwrap();
        party.sim.step();
    }
    let events = party.events(1);
    assert_eq!(events[0], popped("queue", Some(1)));
    assert!((250..560).contains(&events.len()), "{}", events.len());
}

#[test]
fn a_guest_that_floods_events_is_refused_and_puts_out_no_slower_guest() {
    let mut party = Party::open(2);
    party.sim.set_link(client(2), lync::sim::Link { bandwidth: Some(250_000), ..Default::default() });
    let (mut refusals, mut heard) = (0, 0);
    for _ in 0..900 {
        party.peer(1).emit("noise", "x".repeat(33_000)).unwrap();
        party.sim.step();
        refusals += party.events(1).len();
        heard += party.events(2).len();
        party.events(0);
    }
    assert!(party.sim.server().is_connected(client(2)));
    assert!(heard > 100 && refusals > 700, "{heard} were heard and {refusals} refused");
    party.refusals(1, |_| ());
    assert_eq!(party.write(1, "x", json!(1)), None);
}
