use crate::common::*;
use lync::rooms::{Rule, Rules};
use serde_json::{Value, json};

fn changes(party: &mut Party, peer: u64) -> Vec<String> {
    let text = |data: lync::rooms::Data| data.read::<Value>().unwrap();
    party
        .peer(peer)
        .changes()
        .map(|change| format!("{} {} {}", change.path, text(change.old), text(change.new)))
        .collect()
}

#[test]
fn one_star_is_one_level_and_two_are_any_number() {
    let cases: [(&str, &[&str]); 7] = [
        ("a.b.x", &["a.b.x"]),
        ("a.*", &["a.b", "a.x"]),
        ("a.*.x", &["a.b.x"]),
        ("a.b.**", &["a.b", "a.b.c", "a.b.c.x", "a.b.x"]),
        ("**.x", &["a.b.c.x", "a.b.x", "a.x", "x"]),
        ("a.**.*.**.x", &["a.b.c.x", "a.b.x"]),
        ("*.y", &[]),
    ];
    for (pattern, paths) in cases {
        let mut party = Party::open(2);
        (0..2).for_each(|peer| _ = party.peer(peer).watch(pattern).unwrap());
        party.write(1, "", json!({"a": {"b": {"c": {"x": 1}, "x": 2}, "x": 3}, "x": 4}));
        // A watch that begins late starts with what is there.
        party.peer(2).watch(pattern).unwrap();
        for peer in 0..3 {
            assert_eq!(party.peer(peer).changes().map(|change| change.path).collect::<Vec<_>>(), paths, "{pattern}");
        }
    }
}

#[test]
fn an_own_write_is_reported_at_once_and_only_once() {
    let mut party = Party::open(1);
    party.peer(1).watch("x").unwrap();
    party.peer(1).set("x", 1).unwrap();
    assert_eq!(changes(&mut party, 1), ["x null 1"]);
    party.settle();
    assert_eq!(changes(&mut party, 1), [""; 0]);
}

#[test]
fn a_table_is_reported_when_it_comes_and_goes_and_a_value_when_it_differs() {
    let mut party = Party::open(1);
    party.peer(1).watch("players.**").unwrap();
    let mut after = |path, value| {
        party.peer(0).set(path, value).unwrap();
        party.settle();
        changes(&mut party, 1)
    };
    assert_eq!(after("players.x", json!(1)), [r#"players null {"x":1}"#, "players.x null 1"]);
    assert_eq!(after("players", json!({"x": 1, "y": 2})), ["players.y null 2"]);
    assert_eq!(after("players", json!({"x": 1.0, "y": 2})), [""; 0]);
    assert_eq!(after("players", json!(5)), ["players {} 5", "players.x 1 null", "players.y 2 null"]);
}

#[test]
fn a_rollback_is_reported() {
    let mut party = Party::ruled(Rules::new(Rule::READ_ONLY), 1);
    party.peer(0).set("score", 1).unwrap();
    party.settle();
    party.peer(1).watch("score").unwrap();
    party.peer(1).set("score", 99).unwrap();
    assert_eq!(changes(&mut party, 1), ["score null 99"]);
    party.settle();
    assert_eq!(changes(&mut party, 1), ["score 99 1"]);
}

#[test]
fn each_watch_reports_under_its_own_name_until_it_is_ended() {
    let mut party = Party::open(0);
    let state = party.peer(0);
    let watches = ["x", "*", "**"].map(|pattern| state.watch(pattern).unwrap());
    state.set("x", 1).unwrap();
    state.unwatch(watches[1]);
    assert_eq!(state.changes().map(|change| change.watch).collect::<Vec<_>>(), [watches[0], watches[2]]);
}

#[test]
fn each_of_ten_thousand_watches_reports_its_own_entity_alone() {
    let mut party = Party::open(0);
    let state = party.peer(0);
    let patterns = (0..10_000).map(|id| format!("e.{id}.{}", ["x", "*", "**.x"][id % 3]));
    let watches: Vec<_> = patterns.map(|pattern| state.watch(pattern).unwrap()).collect();
    for (value, step) in [(1, 1), (2, 7)] {
        (0..10_000).step_by(step).for_each(|id| state.set(format!("e.{id}.x"), value).unwrap());
        let expected = (0..10_000).step_by(step).map(|id| (watches[id], format!("e.{id}.x")));
        assert!(state.changes().map(|change| (change.watch, change.path)).eq(expected));
    }
    watches[1..].iter().for_each(|&watch| state.unwatch(watch));
    state.remove("e").unwrap();
    assert_eq!(state.changes().map(|change| change.watch).collect::<Vec<_>>(), [watches[0]]);
}
