use crate::common::*;
use lync::codec::Describer;
use lync::prelude::*;
use lync::rooms::{Quotas, Refusal, Rule, Rules, Shared, State, StateError};
use lync::sim::Link;
use lync::{ClientEntry, ClientParts, ClientPipe, Entry, Limits, Pipe, View, Way};
use serde_json::{Value, json};

fn limited(quotas: Quotas) -> Party {
    let mut party = Party::open(2);
    party.peer(0).set_quotas(quotas).unwrap();
    party
}

#[test]
fn a_bad_path_is_an_error_that_names_the_cause() {
    let (deep, long) = (["a"; State::MAX_DEPTH].join("."), "é".repeat(State::MAX_PATH / 2));
    let mut party = Party::open(1);
    for path in [&deep, &long] {
        assert_eq!((party.write(1, path, json!(1)), party.at(0, path)), (None, json!(1)));
    }
    let mut error = |path: &str, value: Value| party.peer(1).set(path, value).unwrap_err().to_string();
    assert!(error(&deep, json!({"a": 1})).ends_with("it is over 32 levels deep"));
    assert!(error(&long, json!([1])).ends_with("it has over 1,024 bytes"));
    assert!(error("a.*", json!(1)).ends_with("only for watches and rules"));
    assert_eq!(error("\x1b[2J.", json!(1)), r"`\u{1b}[2J.` is not a valid path: it has an empty name");
}

#[test]
fn data_crosses_up_to_its_limits_and_is_an_error_past_them() {
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    let mut party = Party::open(1);
    party.peer(1).push("q", nested(State::MAX_DEPTH)).unwrap();
    assert!(party.peer(1).push("q", nested(State::MAX_DEPTH + 1)).unwrap_err().to_string().contains("32 levels"));
    assert_eq!(party.write(1, "text", json!("x".repeat(State::MAX_TEXT))), None);
    assert!(party.peer(0).set("text", "x".repeat(State::MAX_TEXT + 1)).unwrap_err().to_string().contains("65536"));
    assert!(matches!(party.peer(1).set("list", vec![0; 20_000]), Err(StateError::TooLarge { .. })));
    party.peer(0).set("list", vec![0; 20_000]).unwrap();
    party.sim.run(60);
    assert_eq!(party.peer(1).peek("q"), Ok(Some(nested(State::MAX_DEPTH))));
    assert_eq!(party.at(1, ""), party.at(0, ""));
}

#[test]
fn requests_are_split_to_fit_a_small_limit_on_messages() {
    let config = Config { limits: Limits { message_bytes: 100, ..Limits::default() }, ..Config::default() };
    let mut party = Party::new(1, config, Rules::new(Rule::OPEN), 1, Link::default());
    assert!(matches!(party.peer(0).emit("e", "x".repeat(100)), Err(StateError::TooLarge { limit: 100, .. })));
    assert_eq!(party.refusals(1, |state| (0..200).for_each(|n| state.set(format!("t.{n}"), n).unwrap())), []);
    assert_eq!(party.peer(0).children("t").unwrap().len(), 200);
}

#[test]
fn a_guest_can_write_more_paths_than_it_has_short_names_for() {
    let mut party = Party::open(1);
    for round in 0..2 {
        party.refusals(1, |state| (0..5000).for_each(|n| state.set(format!("t.{n}"), n + round).unwrap()));
        assert_eq!(party.peer(0).get("t"), Ok(Some(Vec::from_iter(round..5000 + round))));
    }
}

#[test]
fn calls_over_a_rate_that_the_guest_has_not_heard_of_are_refused_but_an_unlock_never_is() {
    let mut party = Party::open(2);
    party.settle();
    party.peer(1).lock("x").unwrap();
    (1..100).for_each(|n| party.peer(1).set("x", n).unwrap());
    party.peer(1).unlock("x").unwrap();
    party.sim.step_clients();
    party.peer(0).quotas().unwrap().bytes_per_second = 650;
    assert_eq!(party.refusals(1, |_| ()), [Refusal::TooFast; 20]);
    assert_eq!((party.at(1, "x"), party.peer(0).holder("x")), (json!(79), None));
    assert_eq!(party.write(2, "x", json!(0)), None);
    party.sim.run(30);
    assert_eq!(party.write(1, "x", json!(1)), None);
}

#[test]
fn refused_attempts_to_delete_a_large_table_use_up_the_rate() {
    let mut party = Party::ruled(Rules::new(Rule::OPEN).at("map.0", Rule::READ_ONLY), 1);
    party.peer(0).set_quotas(Quotas { bytes_per_second: 20_000, ..Quotas::default() }).unwrap();
    party.peer(0).set("map", vec![0; 1000]).unwrap();
    let refusals = party.refusals(1, |state| (0..100).for_each(|n| state.set("map", n).unwrap()));
    assert_eq!(refusals, [[Refusal::Protected; 3].as_slice(), &[Refusal::TooFast; 97]].concat());
}

#[test]
fn what_guests_store_is_bounded_and_freed_again() {
    let mut party = limited(Quotas { guest_bytes: 1500, all_guests_bytes: 2500, ..Quotas::default() });
    let text = |letter: &str| json!(letter.repeat(1000));
    assert_eq!(party.write(1, "a", text("a")), None);
    assert_eq!(party.write(1, "a", text("b")), None);
    assert_eq!(party.write(1, "b", text("b")), Some(Refusal::Full));
    assert_eq!(party.refusals(1, |state| state.push("q", text("q")).unwrap()), [Refusal::Full]);
    assert_eq!(party.refusals(2, |state| state.push("q", text("q")).unwrap()), []);
    let third = party.join();
    assert_eq!(party.write(third, "c", text("c")), Some(Refusal::Full));
    party.peer(0).pop("q").unwrap();
    party.peer(0).remove("a").unwrap();
    assert_eq!((party.write(third, "c", text("c")), party.write(1, "b", text("b"))), (None, None));
}

#[test]
fn the_tables_that_a_deep_path_makes_on_its_way_count_against_the_quota() {
    let stored = |depth: usize, call: fn(&mut State, String)| {
        let mut party = limited(Quotas { guest_bytes: 20_000, ..Quotas::default() });
        let path = |first: usize| format!("{first}{}", ".a".repeat(depth - 1));
        400 - party.refusals(1, |state| (0..400).for_each(|first| call(state, path(first)))).len()
    };
    for call in [|state: &mut State, at| state.set(at, 1).unwrap(), |state: &mut State, at| state.push(at, 1).unwrap()]
    {
        assert_eq!([4, State::MAX_DEPTH].map(|depth| stored(depth, call)), [275, 10]);
    }
}

#[test]
fn a_guests_locks_and_its_backlog_are_bounded() {
    let mut party = limited(Quotas { locks: 2, ..Quotas::default() });
    assert_eq!(
        party.refusals(1, |state| ["a", "b", "c"].iter().for_each(|path| state.lock(path).unwrap())),
        [Refusal::TooManyLocks]
    );
    let error = (0..100).find_map(|_| party.peer(1).emit("e", "x".repeat(State::MAX_TEXT)).err());
    assert_eq!(error, Some(StateError::Backlog));
}

#[replicate]
#[derive(Clone)]
struct NoCell {
    unused: bool,
}

/// Passes for shared state in the handshake, and sends whatever bytes it is given.
struct Raw(View<NoCell>, ClientPipe);

impl Entry for Raw {
    type Server = State;
    type Client = Self;

    fn describe(describer: &mut Describer) {
        Shared::describe(describer);
    }
    fn server(config: &Config) -> State {
        Shared::server(config)
    }
    fn client() -> Self {
        Self(Set::<NoCell>::client(), Pipe::client())
    }
}

impl ClientEntry for Raw {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.0.parts(parts);
        self.1.parts(parts);
    }
}

#[schema]
struct Modified {
    state: Raw,
}

#[test]
fn spoilt_requests_end_their_own_connection_and_change_nothing_that_is_closed() {
    let mut sim = lync::sim::Sim::<Modified>::new(1, Config::default());
    sim.server()
        .state
        .open(Rules::new(Rule::HIDDEN).at("a", Rule { write: lync::rooms::Access::Everyone, ..Rule::HIDDEN }))
        .unwrap();
    sim.server().state.set("b", 1).unwrap();
    let (mut random, mut put_out, mut stayed) = (fastrand::Rng::with_seed(1), 0, 0);
    for _ in 0..3000 {
        let guest = sim.connect(Link::default());
        let path = [&b"a"[..], b"b", b"a.", b"", b"a.*"][random.usize(..5)];
        // An alias, the path that it stands for, and then noise.
        let mut bits = lync::codec::BitWriter::default();
        lync::codec::Sink::put(&mut bits, 1 << 8 | (path.len() as u64) << 9, 20);
        lync::codec::Sink::put_bytes(&mut bits, path);
        (0..random.usize(1..6)).for_each(|_| lync::codec::Sink::put(&mut bits, random.u64(..16), 4));
        sim.client(guest).state.1.send(Way::Reliable, bits.finish()).unwrap();
        sim.run(2);
        *(if sim.server().is_connected(guest) { &mut stayed } else { &mut put_out }) += 1;
        drop(sim.remove(guest));
    }
    assert!(put_out > 100 && stayed > 10, "{put_out} were put out and {stayed} stayed");
    assert_eq!(sim.server().state.get("b"), Ok(Some(1)));
}

#[test]
fn a_request_over_the_rate_is_refused_before_any_work_goes_into_it() {
    #[derive(Codec)]
    struct Write(#[lync(varint)] u16, #[lync(len(0..=1024))] Option<String>, #[lync(int(0..=5))] u8, lync::rooms::Data);
    // Only a look at every path in it shows that this is no valid write.
    let data = lync::rooms::Data::of(json!({"fine": [0, 0, 0], "not.fine": 0})).unwrap();
    let request = lync::encode(&Write(0, Some("a".repeat(1000)), 0, data)).unwrap();
    for (bytes_per_second, stays) in [(100, true), (1 << 20, false)] {
        let mut sim = lync::sim::Sim::<Modified>::new(1, Config::default());
        sim.server().state.open(Rules::new(Rule::OPEN)).unwrap();
        sim.server().state.quotas().unwrap().bytes_per_second = bytes_per_second;
        let guest = sim.connect(Link::default());
        sim.client(guest).state.1.send(Way::Reliable, &request).unwrap();
        sim.run(2);
        assert_eq!((sim.server().is_connected(guest), sim.server().state.children("")), (stays, Ok(vec![])));
    }
}
