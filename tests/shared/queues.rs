use crate::common::*;
use lync::SchemaClient;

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
