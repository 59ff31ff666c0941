use crate::common::*;
use lync::prelude::*;
use lync::rooms::{Refusal, Rule, Rules, State, StateError, StateEvent};
use lync::sim::Link;
use std::time::Duration;

#[test]
fn items_leave_in_order_and_each_goes_to_one_peer() {
    let mut party = Party::open(2);
    (10..13).for_each(|item| party.peer(1).push("jobs", item).unwrap());
    party.settle();
    for peer in 0..3 {
        assert_eq!((party.peer(peer).queue_len("jobs"), party.peer(peer).peek("jobs")), (3, Ok(Some(10))));
    }
    [0, 1, 2, 2].into_iter().for_each(|peer| party.peer(peer).pop("jobs").unwrap());
    party.settle();
    assert_eq!(party.events(0), [popped("jobs", Some(10))]);
    assert_eq!(party.events(1), [popped("jobs", Some(11))]);
    assert_eq!(party.events(2), [popped("jobs", Some(12)), popped("jobs", None)]);
    assert_eq!((party.peer(1).queue_len("jobs"), party.peer(1).peek::<u8>("jobs")), (0, Ok(None)));
}

#[test]
fn a_guest_who_has_already_left_takes_no_item() {
    let mut party = Party::open(1);
    party.peer(0).push("jobs", 1).unwrap();
    party.settle();
    party.peer(1).pop("jobs").unwrap();
    party.sim.client(client(1)).flush();
    party.sim.client(client(1)).disconnect();
    party.settle();
    assert_eq!(party.peer(0).queue_len("jobs"), 1);
}

#[test]
fn a_value_a_lock_and_a_queue_at_one_path_leave_each_other_alone() {
    let mut party = Party::open(1);
    let state = party.peer(1);
    [state.set("a.b", 1), state.push("a.b", 2), state.lock("a.b"), state.remove("a")]
        .into_iter()
        .for_each(Result::unwrap);
    party.settle();
    let state = party.peer(1);
    assert_eq!((state.get::<u8>("a.b"), state.peek("a.b"), state.holds("a.b")), (Ok(None), Ok(Some(2)), true));
}

#[test]
fn the_host_clears_a_queue_which_frees_its_quota_and_leaves_a_pop_on_its_way_nothing() {
    let mut party = Party::open(1);
    party.peer(0).quotas().unwrap().guest_bytes = 150;
    party.peer(0).push("jobs.later", 0).unwrap();
    let push_three = |state: &mut State| (0..3).for_each(|item| state.push("jobs", item).unwrap());
    assert_eq!(party.refusals(1, push_three), [Refusal::Full]);
    assert_eq!(party.peer(1).clear_queue("jobs"), Err(StateError::NotHost));
    party.peer(1).pop("jobs").unwrap();
    assert_eq!([(); 2].map(|()| party.peer(0).clear_queue("jobs")), [Ok(2), Ok(0)]);
    party.settle();
    assert_eq!(party.events(1), [popped("jobs", None)]);
    assert_eq!((party.peer(1).queue_len("jobs"), party.peer(1).peek::<u8>("jobs")), (0, Ok(None)));
    assert_eq!(party.peer(1).queue_len("jobs.later"), 1);
    assert_eq!(party.refusals(1, push_three), [Refusal::Full]);
}

#[test]
fn no_item_is_lost_or_given_out_twice_whenever_a_connection_ends() {
    let link = Link { latency: Duration::from_millis(50), ..Link::default() };
    let down = Link { loss: 1.0, ..link };
    for (way, ends_at) in (0..4).flat_map(|way| (0..10).map(move |tick| (way, tick))) {
        let (mut party, mut taken) = (Party::new(1, Config::default(), Rules::new(Rule::OPEN), 1, link), Vec::new());
        (0..8).for_each(|item| party.peer(0).push("jobs", item).unwrap());
        for _ in 0..ends_at {
            party.peer(1).pop("jobs").unwrap();
            party.sim.step();
        }
        match way {
            0 => party.sim.client(client(1)).disconnect(),
            1 => party.sim.cable(client(1)).cut(),
            2 => party.sim.cable(client(1)).set_links(down, link),
            _ => party.sim.cable(client(1)).set_links(down, down),
        }
        party.sim.run(10);
        let mut guest = 1;
        if way > 0 {
            let old = party.sim.remove(client(1));
            guest = party.sim.try_connect(old, link).unwrap().raw();
            party.sim.run(10);
        }
        (0..8).for_each(|_| party.peer(0).pop("jobs").unwrap());
        for event in [guest, 0].into_iter().flat_map(|peer| party.events(peer)) {
            if let StateEvent::Popped { item: Some(item), .. } = event {
                taken.push(item.read::<u8>().unwrap());
            }
        }
        assert_eq!(taken, Vec::from_iter(0..8), "ending in way {way} at tick {ends_at}");
    }
}

#[test]
fn an_item_that_never_arrived_does_not_come_back_to_a_queue_that_was_cleared() {
    let mut party = Party::open(1);
    party.peer(0).push("jobs", 1).unwrap();
    party.peer(1).pop("jobs").unwrap();
    party.sim.step_clients();
    party.sim.step_server();
    assert_eq!(party.peer(0).clear_queue("jobs"), Ok(0));
    party.sim.client(client(1)).disconnect();
    party.settle();
    assert_eq!(party.peer(0).queue_len("jobs"), 0);
}
