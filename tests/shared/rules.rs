use crate::common::*;
use lync::prelude::*;
use lync::rooms::Refusal::{Forbidden, NotOpen, Protected};
use lync::rooms::{Access, Attempt, Rule, Rules, Simple, StateError};
use lync::sim::{Link, Sim};
use serde_json::json;

#[test]
fn nothing_can_be_written_until_the_host_states_the_root_rule() {
    let mut party = Party { sim: Sim::new(1, Config::default()) };
    let guest = party.join();
    assert_eq!(party.peer(0).set("x", 1), Err(StateError::NotOpen));
    assert_eq!(party.write(guest, "x", json!(1)), Some(NotOpen));
    assert_eq!(party.peer(guest).open(Rules::new(Rule::OPEN)), Err(StateError::NotHost));
}

#[test]
fn a_refused_write_is_rolled_back_and_the_writer_is_told_the_path() {
    let mut party = Party::ruled(Rules::new(Rule::OPEN).at("scores", Rule::READ_ONLY), 2);
    party.peer(0).set("scores.1", 3).unwrap();
    party.peer(1).set("scores.1.bonus", 99).unwrap();
    party.peer(1).set("name", "one").unwrap();
    assert_eq!(party.at(1, "scores"), json!({"1": {"bonus": 99}}));
    party.settle();
    assert_eq!(party.events(1), [refused("scores.1.bonus", Attempt::Write, Forbidden)]);
    (0..3).for_each(|peer| assert_eq!(party.at(peer, ""), json!({"scores": {"1": 3}, "name": "one"})));
}

#[test]
fn the_nearest_rule_decides_and_a_name_prevails_over_a_star() {
    let rules = Rules::new(Rule::READ_ONLY)
        .at("players.{player}", Rule::OWNED)
        .at("players.*.score", Rule::READ_ONLY)
        .at("players.anyone", Rule::OPEN);
    let mut party = Party::ruled(rules, 2);
    let allowed = ["players.1", "players.1.bag.gold", "players.anyone.x"];
    let forbidden = ["x", "players", "players.2.x", "players.0", "players.01", "players.+1", "players.1.score.deep"];
    allowed.iter().for_each(|path| assert_eq!(party.write(1, path, json!({})), None, "{path}"));
    forbidden.iter().for_each(|path| assert_eq!(party.write(1, path, json!({})), Some(Forbidden), "{path}"));
}

#[test]
fn replacing_or_deleting_a_parent_cannot_get_round_a_childs_rule() {
    let mut party =
        Party::ruled(Rules::new(Rule::OPEN).at("a.b.score", Rule::READ_ONLY).at("p.{player}", Rule::OWNED), 2);
    assert_eq!(party.write(1, "a", json!({"b": {"score": 9}})), Some(Protected));
    let tree = json!({"a": {"b": {"score": 1}}, "p": {"2": "two"}});
    party.peer(0).set("", &tree).unwrap();
    party.settle();
    for path in ["", "a", "a.b", "p"] {
        for value in [json!(null), json!({}), json!({"b": {"score": 2}})] {
            assert_eq!(party.write(1, path, value), Some(Protected), "{path}");
            (0..3).for_each(|peer| assert_eq!(party.at(peer, ""), tree));
        }
    }
    assert_eq!(party.write(1, "a.b", json!(0)), Some(Protected));
    assert_eq!(party.write(1, "a.b", json!({"score": 1, "x": 2})), None, "the score stays as it is");
}

#[test]
fn writing_under_a_closed_value_cannot_turn_it_into_a_table() {
    let mut party = Party::ruled(Rules::new(Rule::READ_ONLY).at("a.b", Rule::OPEN), 1);
    party.peer(0).set("a", 1).unwrap();
    party.settle();
    assert_eq!(party.write(1, "a.b", json!(2)), Some(Protected));
    (0..2).for_each(|peer| assert_eq!(party.at(peer, "a"), json!(1)));
}

#[test]
fn what_a_guest_may_not_read_makes_no_difference_to_its_bytes() {
    let digest = |secret: Option<&str>| {
        let mut party =
            Party::ruled(Rules::new(Rule::OPEN).at("t.deck", Rule::HIDDEN).at("hands.{player}", Rule::PRIVATE), 2);
        for step in 0..20 {
            if let Some(path) = secret {
                let host = party.peer(0);
                host.set(format!("{path}.{step}"), step).unwrap();
                host.push(path, step).unwrap();
                host.lock(format!("{path}.{step}")).unwrap();
            }
            party.peer(0).set(format!("open.{step}"), step).unwrap();
            // Neither may a guess at the secret tell whether it was right.
            assert_eq!(party.write(1, "t", json!({"deck": {"0": 0}})), Some(Protected));
            assert_eq!(party.write(1, "hands", json!(null)), Some(Protected));
        }
        party.sim.digest(client(1))
    };
    assert_eq!(digest(Some("t.deck")), digest(None));
    assert_eq!(digest(Some("hands.2")), digest(None));
    assert_ne!(digest(Some("hands.1")), digest(None));
}

#[test]
fn each_guest_reads_only_what_its_rules_allow() {
    let inbox = Rule { read: Access::Host, write: Access::Everyone };
    let rules = Rules::new(Rule::HIDDEN).at("hands.{player}", Rule::PRIVATE).at("deck.size", Rule::READ_ONLY);
    let mut party = Party::ruled(rules.at("votes", inbox), 2);
    party.peer(0).set("", json!({"hands": {"1": [7], "2": [8]}, "deck": {"size": 1, "cards": [9]}})).unwrap();
    assert_eq!(party.write(1, "votes.a", json!(true)), None);
    assert_eq!(party.at(1, ""), json!({"hands": {"1": [7]}, "deck": {"size": 1}}));
    assert_eq!(party.at(0, "votes"), json!({"a": true}));
    assert_eq!((party.write(1, "votes.a", json!(null)), party.at(0, "votes")), (None, json!(null)));
}

#[test]
fn locks_and_queues_obey_the_rules() {
    let inbox = Rule { read: Access::Host, write: Access::Everyone };
    let mut party = Party::ruled(Rules::new(Rule::READ_ONLY).at("deck", Rule::HIDDEN).at("inbox", inbox), 1);
    for path in ["shown", "deck"] {
        party.peer(0).push(path, 5).unwrap();
        let calls = |state: &mut lync::rooms::State| {
            _ = [state.lock(path), state.push(path, 6), state.pop(path)].map(Result::unwrap)
        };
        assert_eq!(party.refusals(1, calls), [Forbidden; 3]);
        assert!(!party.peer(1).has_asked(path));
    }
    assert_eq!(
        party.refusals(1, |state| _ = [state.push("inbox", 6), state.pop("inbox")].map(Result::unwrap)),
        [Forbidden]
    );
    let mut lengths = |peer| ["shown", "deck", "inbox"].map(|path| party.peer(peer).queue_len(path));
    assert_eq!((lengths(0), lengths(1)), ([1, 1, 1], [1, 0, 0]));
    assert_eq!((party.peer(1).peek("shown"), party.peer(1).peek::<u8>("deck")), (Ok(Some(5)), Ok(None)));
}

#[test]
fn new_rules_show_and_hide_what_is_there() {
    let hiding = |path| Rules::new(Rule::OPEN).at(path, Rule::HIDDEN);
    let mut party = Party::ruled(hiding("a"), 1);
    party.peer(0).set("", json!({"a": [1], "b": [2], "c": 3})).unwrap();
    party.peer(0).push("a", 4).unwrap();
    party.settle();
    party.peer(0).open(hiding("b")).unwrap();
    party.settle();
    assert_eq!((party.at(1, ""), party.peer(1).queue_len("a")), (json!({"a": [1], "c": 3}), 1));
}

#[test]
fn the_owner_is_the_player_that_a_guest_was_approved_as() {
    let mut sim = Sim::<Simple>::new(1, Config { approval: true, ..Config::default() });
    sim.server().state.open(Rules::new(Rule::READ_ONLY).at("{player}", Rule::OWNED)).unwrap();
    for player in [2, 1, 0].map(PlayerId) {
        let guest = sim.connect(Link::default());
        sim.server().approve(guest, player).unwrap();
    }
    let mut party = Party { sim };
    party.settle();
    assert_eq!([1, 2].map(|guest| party.write(guest, "2", json!(guest))), [None, Some(Forbidden)]);
    assert_eq!(party.write(3, "x", json!(1)), Some(Forbidden), "the host's id is not the host's power");
}

#[test]
fn what_a_guest_owned_is_deleted_after_it_leaves_unless_its_id_can_come_back() {
    for approval in [false, true] {
        let rules = Rules::new(Rule::OPEN)
            .at("players.{player}", Rule::OWNED)
            .at("players.*.score", Rule::READ_ONLY)
            .at("rounds.*.{player}", Rule::PRIVATE)
            .at("hands.{player}", Rule { read: Access::Owner, write: Access::Host });
        let mut party = Party::new(1, Config { approval, ..Config::default() }, rules, 2, Link::default());
        for guest in (1..=2).filter(|_| approval) {
            party.sim.server().approve(client(guest), PlayerId(guest)).unwrap();
        }
        party.peer(0).set("", json!({"players": {"1": {"score": 3}}, "hands": {"1": 7}})).unwrap();
        party.settle();
        for (guest, path) in [(1, "players.1.x"), (2, "players.2.x"), (1, "rounds.a.1"), (1, "board")] {
            assert_eq!(party.write(guest, path, json!(1)), None);
        }
        party.refusals(1, |state| state.push("players.1.orders", 1).unwrap());
        let before = party.at(0, "");
        party.sim.step_server_with(|server| server.kick(client(1), "bye"));
        party.sim.step_server_with(|server| {
            assert!(server.events().any(|event| matches!(event, ServerEvent::Left { .. })));
            assert_eq!(server.state.get(""), Ok(Some(before.clone())), "the game can still read it");
        });
        party.settle();
        let after = json!({"players": {"2": {"x": 1}}, "hands": {"1": 7}, "board": 1});
        assert_eq!(party.at(0, ""), if approval { before } else { after });
        assert_eq!(party.peer(2).queue_len("players.1.orders"), usize::from(approval));
    }
}

#[test]
fn a_mistake_in_a_rule_is_named() {
    let mistakes = [
        ("players.*", Rule::OWNED, "needs `{player}`"),
        ("players.{id}", Rule::OPEN, "the only name in braces"),
        ("{player}.{player}", Rule::OWNED, "twice"),
        ("a.**", Rule::OPEN, "takes no `**`"),
        ("deck*", Rule::HIDDEN, "a whole name"),
        ("", Rule::HIDDEN, "the very same paths"),
    ];
    for (pattern, rule, cause) in mistakes {
        let error = Party::open(0).peer(0).open(Rules::new(Rule::OPEN).at(pattern, rule)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_guests_private_values_tell_nothing_of_anothers() {
    let digest = |cards: u32| {
        let mut party = Party::ruled(Rules::new(Rule::HIDDEN).at("hands.{player}", Rule::PRIVATE), 2);
        for round in 0..3 {
            party.peer(0).set(format!("hands.2.{round}"), Vec::from_iter(0..cards)).unwrap();
            party.peer(0).set(format!("hands.1.{round}"), round).unwrap();
            party.settle();
        }
        assert_eq!(party.peer(1).children("hands.1").unwrap().len(), 3);
        party.sim.digest(client(1))
    };
    assert_eq!(digest(1), digest(5));
}
