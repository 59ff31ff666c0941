use crate::common::*;
use serde_json::{Value, json};

/// The bytes that one write of a guest's takes to the host, and from there to another guest.
fn cost(party: &mut Party, path: &str, value: &Value) -> (u64, u64) {
    let sent = |party: &mut Party| (party.sim.client(client(1)).bytes_sent(), party.sim.bytes_sent(client(2)));
    let before = sent(party);
    party.write(1, path, value.clone());
    let after = sent(party);
    (after.0 - before.0, after.1 - before.1)
}

#[test]
fn changing_one_number_costs_at_most_eight_bytes_whatever_the_path() {
    let costs = ["x".to_owned(), ["a_name_of_thirty_letters_or_so"; 32].join(".")].map(|path| {
        let mut party = Party::open(2);
        party.write(1, &path, json!(0));
        [json!(1), json!(-300), json!(20_000), json!(12.5), json!(51.3f32)].map(|value| cost(&mut party, &path, &value))
    });
    assert_eq!(costs[0], costs[1]);
    assert!(costs[0].iter().all(|&(up, down)| (1..=8).contains(&up) && (1..=8).contains(&down)), "{costs:?}");
}

#[test]
fn writing_the_same_value_sends_nothing() {
    let mut party = Party::open(2);
    party.write(1, "a.b", json!([1, "two"]));
    party.sim.run(10);
    party.peer(0).set("a", json!({"b": [1, "two"]})).unwrap();
    assert_eq!(cost(&mut party, "a", &json!({"b": [1.0, "two"]})), (0, 0));
}

#[test]
fn a_guest_that_writes_one_value_in_every_frame_sends_it_once() {
    let mut party = Party::open(1);
    (0..5).for_each(|_| party.peer(1).set("x", 1).unwrap());
    assert_eq!(party.peer(1).unanswered(), 1);
}

#[test]
fn replacing_a_table_costs_its_readers_only_what_differs() {
    let mut party = Party::open(2);
    let table = |x| json!({"name": "a name that stays the same", "x": x, "y": 2});
    party.write(1, "hero", table(1));
    assert!(cost(&mut party, "hero", &table(2)).1 <= 8);
}
