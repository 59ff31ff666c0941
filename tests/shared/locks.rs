use crate::common::*;
use lync::prelude::*;
use lync::rooms::{Attempt, Refusal, StateError, StateEvent};
use serde_json::json;

#[test]
fn a_lock_is_granted_in_order_of_asking_with_the_writes_of_the_holder_before() {
    let (mut party, order) = (Party::open(3), [2, 0, 3, 1]);
    for peer in order {
        party.peer(peer).lock("door").unwrap();
        party.settle();
    }
    let mut last = json!(null);
    for holder in order {
        for peer in 0..4 {
            assert_eq!(party.events(peer), Vec::from_iter((peer == holder).then(|| granted("door"))));
            assert_eq!(party.peer(peer).holds("door"), peer == holder);
            assert_eq!(party.peer(peer).holder("door"), Some(PlayerId(holder)));
        }
        assert_eq!(party.at(holder, "door"), std::mem::replace(&mut last, json!(holder)));
        party.peer(holder).set("door", holder).unwrap();
        party.peer(holder).unlock("door").unwrap();
        party.settle();
    }
    assert_eq!(party.peer(1).holder("door"), None);
}

#[test]
fn a_lock_is_freed_when_its_holder_leaves_and_skips_those_who_gave_up_or_left() {
    let mut party = Party::open(4);
    (1..=4).for_each(|guest| party.peer(guest).lock("door").unwrap());
    party.settle();
    party.peer(2).unlock("door").unwrap();
    party.sim.disconnect(client(3));
    party.settle();
    party.sim.disconnect(client(1));
    party.settle();
    let lost = || vec![refused("door", Attempt::Lock, Refusal::Disconnected)];
    assert_eq!([1, 2, 3, 4].map(|guest| party.events(guest)), [lost(), vec![], lost(), vec![granted("door")]]);
    assert!(!party.peer(1).holds("door"));
}

#[test]
fn the_grant_of_a_request_that_was_given_up_does_not_pass_for_the_next() {
    let mut party = Party::open(1);
    party.peer(1).lock("door").unwrap();
    party.sim.step_clients();
    party.sim.step_server();
    party.peer(0).lock("door").unwrap();
    party.peer(1).unlock("door").unwrap();
    party.peer(1).lock("door").unwrap();
    party.settle();
    assert_eq!((party.events(0), party.events(1)), (vec![granted("door")], vec![]));
    assert!(!party.peer(1).holds("door"));
}

#[test]
fn asking_twice_or_freeing_anothers_lock_is_an_error() {
    let mut party = Party::open(1);
    for peer in 0..2 {
        assert_eq!(party.peer(peer).unlock("door"), Err(StateError::NotAsked("door".into())));
        party.peer(peer).lock("door").unwrap();
        assert_eq!(party.peer(peer).lock("door"), Err(StateError::AlreadyAsked("door".into())));
    }
}

#[test]
fn the_host_breaks_a_lock_and_it_goes_to_the_next_in_line() {
    let (mut party, order) = (Party::open(2), [1, 0, 2]);
    assert_eq!(party.peer(0).break_lock("door"), Ok(None));
    for peer in order {
        party.peer(peer).lock("door").unwrap();
        party.settle();
    }
    assert_eq!(party.peer(2).break_lock("door"), Err(StateError::NotHost));
    for holder in order {
        assert_eq!(party.events(holder), [granted("door")]);
        assert_eq!(party.peer(0).break_lock("door"), Ok(Some(PlayerId(holder))));
        party.settle();
        assert_eq!(party.events(holder), [StateEvent::LockBroken { path: "door".into() }]);
        assert!(!party.peer(holder).has_asked("door"));
    }
    assert_eq!(party.peer(1).holder("door"), None);
    party.peer(1).lock("door").unwrap();
    party.settle();
    assert_eq!(party.events(1), [granted("door")]);
}

#[test]
fn a_broken_lock_takes_its_unread_grant_with_it_and_spares_a_later_request() {
    let mut party = Party::open(1);
    party.peer(1).lock("door").unwrap();
    party.settle();
    party.peer(0).break_lock("door").unwrap();
    party.settle();
    assert_eq!(party.events(1), [StateEvent::LockBroken { path: "door".into() }]);

    party.peer(1).lock("door").unwrap();
    party.settle();
    party.peer(0).break_lock("door").unwrap();
    party.peer(1).unlock("door").unwrap();
    party.peer(1).lock("door").unwrap();
    party.settle();
    assert_eq!((party.events(1), party.peer(1).holds("door")), (vec![granted("door")], true));
}
