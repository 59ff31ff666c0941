//! Writes that come faster than a link or a quota can take them.

use crate::common::*;
use lync::prelude::*;
use lync::rooms::{Quotas, Rule, Rules, State, StateEvent};
use lync::sim::{Link, Turn};
use serde_json::json;
use std::time::Duration;

fn narrow(bandwidth: u32) -> Link {
    Link { latency: Duration::from_millis(20), bandwidth: Some(bandwidth), ..Link::default() }
}

/// `writer` sets so many paths to the time in each of its frames, and emits an event. Returns the greatest age, in
/// milliseconds, that a value had at the other peer once the first seconds were over.
fn greatest_age(party: &mut Party, writer: u64, paths: u32, seconds: u64) -> u64 {
    let mut greatest = 0;
    for step in 0..seconds * 100 {
        let now = party.sim.now().as_millis() as u64;
        let write = |state: &mut State| {
            (0..paths).for_each(|path| state.set(format!("t.{path}"), now).unwrap());
            state.emit("written", ()).unwrap();
        };
        party.sim.run_for(Duration::from_millis(10), |turn| match turn {
            Turn::Server(server) if writer == 0 => write(&mut server.state),
            Turn::Client(_, client) if writer == 1 => write(&mut client.state),
            _ => {}
        });
        if step > 300 && step % 10 == 0 {
            let times: Vec<u64> = party.peer(1 - writer).get("t").unwrap().unwrap();
            greatest = greatest.max(now - times.iter().min().unwrap());
        }
    }
    assert_eq!(party.events(writer), []);
    party.sim.run(90);
    assert_eq!((party.at(1, ""), party.peer(1).unanswered()), (party.at(0, ""), 0));
    greatest
}

#[test]
fn what_either_side_wrote_last_is_never_far_behind_on_a_narrow_link() {
    for writer in [1, 0] {
        let mut party = Party::new(1, Config::default(), Rules::new(Rule::OPEN), 1, narrow(8000));
        let age = greatest_age(&mut party, writer, 100, 10);
        println!("what peer {writer} wrote was at most {age} ms old");
        assert!(age < 600, "{age} ms for peer {writer}");
    }
}

#[test]
fn a_guest_that_writes_in_every_frame_is_neither_refused_nor_dropped_at_any_frame_rate() {
    for hz in [5.0, 3000.0] {
        let mut party = Party::open(1);
        party.peer(0).quotas().unwrap().bytes_per_second = 100_000;
        party.sim.set_frame_rate(client(1), hz);
        let mut frames = 0;
        party.sim.run_for(Duration::from_secs(15), |turn| {
            if let Turn::Client(_, guest) = turn {
                frames += 1;
                guest.state.set("frames", frames).unwrap();
            }
        });
        party.sim.run(5);
        assert_eq!((party.events(1), party.at(0, "frames")), (vec![], json!(frames)));
    }
}

/// A guest that has used up its rate, so that its next calls wait.
fn throttled() -> Party {
    let mut party = Party::open(1);
    party.peer(0).set_quotas(Quotas { bytes_per_second: 10_000, ..Quotas::default() }).unwrap();
    party.settle();
    party.peer(1).set("large", "x".repeat(50_000)).unwrap();
    party.settle();
    party
}

#[test]
fn calls_that_had_to_wait_reach_the_host_even_if_the_guest_leaves_at_once() {
    let mut party = throttled();
    for step in 0..10 {
        party.peer(1).set("step", step).unwrap();
        party.peer(1).push("steps", step).unwrap();
        party.sim.step();
    }
    assert_eq!(party.at(0, "step"), json!(null), "they do wait");
    party.sim.client(client(1)).disconnect();
    party.settle();
    assert_eq!((party.at(0, "step"), party.peer(0).queue_len("steps")), (json!(9), 10));
}

#[test]
fn merging_changes_no_result() {
    const NAMES: [&str; 3] = ["a", "0", "1"];
    let outcome = |seed, mut party: Party| {
        let mut random = fastrand::Rng::with_seed(seed);
        for step in 0..60 {
            let path = Vec::from_iter((0..random.usize(1..3)).map(|_| NAMES[random.usize(..3)])).join(".");
            let state = party.peer(1);
            match random.u8(..9) {
                0 => state.remove(&path),
                1 => state.set(&path, None::<u8>),
                2 => state.set(&path, [step, step]),
                3 => state.set(&path, json!({"a": step})),
                4 if state.has_asked(&path) => state.unlock(&path),
                4 => state.lock(&path),
                5 => state.emit(&path, step),
                _ => state.set(&path, step),
            }
            .unwrap();
            if step % 4 == 0 {
                party.sim.step();
            }
        }
        party.sim.run(90);
        party.peer(0).remove("large").unwrap();
        party.settle();
        assert_eq!((party.at(1, ""), party.peer(1).unanswered()), (party.at(0, ""), 0));
        assert!(party.events(1).iter().all(|event| matches!(event, StateEvent::Granted { .. })));
        (party.at(0, ""), party.events(0), NAMES.map(|name| party.peer(1).holds(name)))
    };
    for seed in 0..100 {
        assert_eq!(outcome(seed, throttled()), outcome(seed, Party::open(1)), "seed {seed}");
    }
}

#[test]
fn a_write_is_not_taken_for_needless_because_of_what_an_earlier_host_had() {
    let (mut first, mut second) = (Party::open(1), Party::open(0));
    first.write(1, "ready", json!(true));
    let guest = second.sim.try_connect(first.sim.remove(client(1)), Link::default()).unwrap().raw();
    assert_eq!(second.write(guest, "ready", json!(true)), None);
    assert_eq!(second.at(0, "ready"), json!(true));
}
