//! Random writes that overlap in every way, held against plain JSON.

use crate::common::*;
use fastrand::Rng;
use lync::prelude::*;
use lync::rooms::{Data, Rule, Rules, State};
use serde_json::{Value, json};
use std::collections::BTreeMap;

const NAMES: [&str; 3] = ["a", "b", "0"];

fn path(random: &mut Rng) -> String {
    Vec::from_iter((0..random.usize(1..4)).map(|_| NAMES[random.usize(..3)])).join(".")
}

fn value(random: &mut Rng, depth: u32) -> Value {
    match random.u8(..if depth == 0 { 2 } else { 5 }) {
        0 => json!(random.u8(..3)),
        1 => json!("long ".repeat(random.usize(..60))),
        2 => Value::from_iter((0..random.usize(..3)).map(|_| value(random, depth - 1))),
        _ => {
            let names = NAMES.map(|name| random.bool().then_some(name));
            Value::from_iter(names.into_iter().flatten().map(|name| (name, value(random, depth - 1))))
        }
    }
}

/// Each single value by its path.
fn leaves(path: &str, value: &Value) -> Vec<(String, Value)> {
    let under = |name: &str, value| leaves(format!("{path}.{name}").trim_start_matches('.'), value);
    match value {
        Value::Null => vec![],
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(index, item)| under(&index.to_string(), item)).collect()
        }
        Value::Object(fields) => fields.iter().flat_map(|(name, field)| under(name, field)).collect(),
        single => vec![(path.to_owned(), single.clone())],
    }
}

fn contents(state: &State) -> BTreeMap<String, Value> {
    leaves("", &state.get("").unwrap().unwrap()).into_iter().collect()
}

/// Writes at random, and checks what the writer sees at once.
fn scribble(state: &mut State, random: &mut Rng) {
    let (path, value) = (path(random), if random.u8(..5) == 0 { json!(null) } else { value(random, 2) });
    let is_under = |inner: &str, outer: &str| format!("{inner}.").starts_with(&format!("{outer}."));
    let mut expected = contents(state);
    expected.retain(|at, _| !is_under(at, &path) && (value.is_null() || !is_under(&path, at)));
    expected.extend(leaves(&path, &value));
    state.set(&path, &value).unwrap();
    assert_eq!(state.get(&path).unwrap().unwrap_or(json!(null)), value);
    if state.is_host() {
        assert_eq!(contents(state), expected);
    }
}

#[test]
fn overlapping_writes_refusals_and_a_binding_budget_end_in_equal_trees_and_true_watches() {
    for seed in 0..30 {
        let rules = Rules::new(Rule::OPEN).at("a.b", Rule::READ_ONLY).at("a.b.a", Rule::OPEN).at("b.0", Rule::HIDDEN);
        let mut party = Party::new(seed, Config { budget: 1024, ..Config::default() }, rules, 3, bad_link());
        let (mut random, mut watched) = (Rng::with_seed(seed), vec![BTreeMap::new(); 4]);
        (0..4).for_each(|peer| _ = party.peer(peer).watch("**").unwrap());
        for tick in 0..250 {
            for (peer, watched) in (0..).zip(&mut watched) {
                let state = party.peer(peer);
                (0..if tick < 60 { random.u8(..3) } else { 0 }).for_each(|_| scribble(state, &mut random));
                for change in state.changes() {
                    let is_single = |data: &Data| !matches!(data, Data::Nil | Data::List(_) | Data::Table(_));
                    let old = Some(change.old).filter(is_single).map(|old| old.read::<Value>().unwrap());
                    assert_eq!(watched.remove(&change.path), old, "seed {seed}");
                    watched.extend(is_single(&change.new).then(|| (change.path, change.new.read().unwrap())));
                }
                assert_eq!(*watched, contents(state), "seed {seed}");
            }
            party.sim.step();
        }
        let mut readable = contents(party.peer(0));
        readable.retain(|path, _| !path.starts_with("b.0"));
        let late = party.join();
        party.sim.run(20);
        assert_eq!(contents(party.peer(late)), readable, "seed {seed}");
        (1..4).for_each(|guest| assert_eq!(party.at(guest, ""), party.at(late, ""), "seed {seed}"));
    }
}
