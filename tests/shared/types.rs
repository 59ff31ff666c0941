use crate::common::*;
use lync::PlayerId;
use lync::rooms::Data;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeMap;

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mood {
    Calm,
    Chasing(Option<u8>),
    Between(i8, i8),
    Hiding { well: bool },
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
struct Marker;

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
struct Hero {
    at: [f32; 2],
    title: Option<String>,
    slots: Vec<Option<char>>,
    empty: Vec<u8>,
    moods: Vec<Mood>,
    debts: BTreeMap<PlayerId, i64>,
    seen: BTreeMap<Mood, bool>,
    extremes: (u64, i64, f64),
    marker: Marker,
}

fn hero() -> Hero {
    Hero {
        at: [0.1, 3.0],
        title: None,
        slots: vec![None, Some('é'), None],
        empty: vec![],
        moods: vec![Mood::Calm, Mood::Chasing(None), Mood::Between(-1, 1), Mood::Hiding { well: true }],
        debts: [(PlayerId(10), -4), (PlayerId(9), 2)].into(),
        seen: [(Mood::Calm, true)].into(),
        extremes: (u64::MAX, i64::MIN, f64::MAX),
        marker: Marker,
    }
}

#[test]
fn serde_types_cross_whole_and_can_be_read_and_written_in_part() {
    let mut party = Party::open(2);
    party.peer(1).set("hero", hero()).unwrap();
    party.settle();
    assert_eq!(party.peer(2).get("hero"), Ok(Some(hero())));
    assert_eq!(party.peer(2).get("hero.at.1"), Ok(Some(3u8)));
    party.write(2, "hero.title", json!("the Bold"));
    party.write(2, "hero.empty.0", json!(8));
    assert_eq!(party.peer(1).get("hero"), Ok(Some(Hero { title: Some("the Bold".into()), empty: vec![8], ..hero() })));
}

#[test]
fn a_list_that_has_lost_an_item_reads_as_the_rest() {
    let mut party = Party::open(0);
    party.peer(0).set("list", (0..12).collect::<Vec<_>>()).unwrap();
    party.peer(0).remove("list.1").unwrap();
    assert_eq!(party.peer(0).get("list"), Ok(Some(vec![0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11])));
}

#[test]
fn an_item_that_is_set_to_none_keeps_its_place_and_the_others_theirs() {
    for (writer, place) in (0..2).flat_map(|writer| (0..3).map(move |place| (writer, place))) {
        let (mut party, mut seats) = (Party::open(2), [Some(11), Some(22), Some(33)]);
        party.peer(0).set("seats", seats).unwrap();
        party.settle();
        seats[place] = None;
        party.peer(writer).set(format!("seats.{place}"), None::<u32>).unwrap();
        assert_eq!(party.peer(writer).get("seats"), Ok(Some(seats)));
        party.settle();
        for peer in 0..3 {
            assert_eq!(party.peer(peer).get("seats"), Ok(Some(seats.to_vec())));
            assert_eq!(party.at(peer, "seats"), json!(seats));
            assert_eq!(party.peer(peer).get("seats"), Ok(Some(Vec::from_iter(seats.into_iter().flatten()))));
        }
    }
}

#[test]
fn a_gap_in_a_list_reads_as_none_up_to_a_limit() {
    let mut party = Party::open(1);
    party.write(1, "list", json!([1, 2, 3]));
    party.refusals(1, |state| _ = [state.remove("list.0"), state.set("list.4", 5)].map(Result::unwrap));
    let places = [None, Some(2), Some(3), None, Some(5)];
    assert_eq!(party.peer(0).get("list"), Ok(Some(places)));
    assert_eq!(party.peer(0).get("list"), Ok(Some(places.to_vec())));
    assert!(party.peer(0).get::<[u8; 3]>("list").unwrap_err().to_string().starts_with("`list.0`"));
    party.write(1, &format!("list.{}", u64::MAX), json!(6));
    assert!(party.peer(0).get::<Vec<Option<u8>>>("list").unwrap_err().to_string().contains("65536 gaps"));
    assert_eq!(party.peer(0).get("list"), Ok(Some(vec![2, 3, 5, 6])));
}

#[test]
fn keys_and_fields_that_hold_nothing_are_read_back() {
    #[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
    struct Sparse {
        votes: BTreeMap<u8, Option<bool>>,
        present: BTreeMap<String, ()>,
        units: Vec<()>,
        unit: (),
        anything: serde_json::Value,
        absent: Option<u8>,
    }
    let (votes, present) = ([(1, None), (2, Some(true))].into(), [("ada".into(), ())].into());
    let sparse = Sparse { votes, present, units: vec![(); 2], unit: (), anything: json!(null), absent: None };
    let mut party = Party::open(2);
    party.peer(1).set("sparse", &sparse).unwrap();
    party.settle();
    assert_eq!(party.peer(2).get("sparse"), Ok(Some(sparse)));
    assert_eq!(party.at(2, "sparse").get("absent"), None);
    assert_eq!(party.peer(2).children("sparse.votes").unwrap(), ["2"]);
}

#[test]
fn a_value_that_would_be_read_back_as_another_is_an_error() {
    #[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
    #[serde(untagged)]
    enum Key {
        Number(u8),
        Text(&'static str),
    }
    let mut party = Party::open(0);
    let error = party.peer(0).set("a", [Some(None::<u8>)]).unwrap_err();
    assert_eq!(error.to_string(), "`a.0`: `Some` of `None` or `()` would be read back as `None`");
    let error = party.peer(0).set("a", BTreeMap::from([(Key::Number(1), 1), (Key::Text("1"), 2)])).unwrap_err();
    assert_eq!(error.to_string(), "`a.1`: two keys have this name");
}

#[test]
fn a_value_of_the_wrong_type_is_an_error_that_names_the_field() {
    let mut party = Party::open(0);
    party.peer(0).set("hero", hero()).unwrap();
    let mut error_with = |value| {
        party.peer(0).set("hero.at", value).unwrap();
        party.peer(0).get::<Hero>("hero").unwrap_err().to_string()
    };
    assert_eq!(error_with(json!([0, "far"])), "`hero.at.1`: invalid type: string \"far\", expected f32");
    assert_eq!(error_with(json!([0, 1e300])), "`hero.at.1`: 1e300 is too large for an f32");
    assert_eq!(error_with(json!([0, 1, 2])), "`hero.at`: the list has too many items");
    assert_eq!(error_with(json!(null)), "`hero`: missing field `at`");
}

#[test]
fn a_value_that_cannot_be_stored_is_an_error_and_changes_nothing() {
    let mut party = Party::open(1);
    for peer in 0..2 {
        let state = party.peer(peer);
        state.set("hero", hero()).unwrap();
        let errors = [
            state.set("hero", Hero { at: [0.0, f32::NAN], ..hero() }),
            state.set("hero", json!({"a.b": 1})),
            state.set("hero", BTreeMap::from([((1, 2), 3)])),
            state.set("hero", u128::MAX >> 1),
            state.set("", 1),
        ];
        assert_eq!(
            errors.map(|error| error.unwrap_err().to_string()),
            [
                "`hero.at.1`: NaN is not a finite number",
                "`hero.a.b` is not a valid path: a table's key cannot be empty or have a dot in it",
                "`hero`: a map's key must be a string, a whole number or a boolean",
                "`hero`: 170141183460469231731687303715884105727 does not fit in 64 bits",
                "the root can only be a table",
            ]
        );
        assert_eq!(state.get("hero"), Ok(Some(hero())));
    }
}

fn seeded() -> ProptestConfig {
    ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_number_crosses_exactly(double: f64, single: f32, whole: i64, digits: i32, shift in 0..32, scale in 0..6) {
        let decimal = f64::from(digits >> shift) / 10f64.powi(scale);
        let numbers = (double, single, whole, digits >> shift, decimal, decimal as f32);
        let bytes = lync::encode(&Data::of(numbers).unwrap()).unwrap();
        prop_assert_eq!(lync::decode::<Data>(&bytes).unwrap().read(), Ok(numbers));
    }

    #[test]
    fn data_decoded_from_any_bits_can_be_sent_on(bytes: Vec<u8>) {
        if let Ok(data) = <Data as lync::Codec>::decode(&mut lync::codec::BitReader::new(&bytes)) {
            prop_assert_eq!(lync::decode(&lync::encode(&data).unwrap()), Ok(data));
        }
    }
}
