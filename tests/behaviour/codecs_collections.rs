//! Strings, lists, maps, options, enums, recursion, and the user's own codecs.

use crate::codecs::{accepts, bits, count_values, exact, newtypes, noise, refusal, seeded, sent};
use lync::codec::{BitWriter, DecodeError, Sink};
use lync::prelude::*;
use lync_schemas::every_codec::{Order, Seconds, Stamped};
use proptest::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::marker::PhantomData;
use std::time::Duration;

#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Suit {
    Cups = 10,
    Coins = 500,
    Swords = -1,
}

#[derive(Codec, Clone, Debug, PartialEq)]
pub enum Sum {
    One,
    Of(#[lync(recursive(depth = 256))] Box<Sum>, #[lync(recursive(depth = 256))] Box<Self>),
}

#[derive(Codec, Clone, Debug, PartialEq)]
pub struct Tree<T, const WIDTH: usize> {
    value: T,
    #[lync(len(0..=WIDTH), recursive(depth = 3))]
    children: Vec<Self>,
}

#[derive(Codec, Clone, Debug, PartialEq)]
pub struct Handle<T>(u8, PhantomData<T>);

/// Contains itself only by way of `Lid`, though it names itself twice more.
#[derive(Codec, Clone, Debug, PartialEq)]
pub struct Chest {
    twin: Handle<Self>,
    locks: [bool; Self::LOCKS],
    #[lync(recursive(depth = 2))]
    lid: Option<Box<Lid>>,
}

impl Chest {
    const LOCKS: usize = 2;
}

#[derive(Codec, Clone, Debug, PartialEq)]
pub struct Lid(Chest);

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
pub struct Chain(Option<Box<Chain>>);

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(untagged)]
pub enum Untagged {
    Number(u8),
}

newtypes! {
    Name: (len(1..=20)) String;
    Text: (len(0..=u32::MAX)) String;
    Title: (len(0..=4)) Option<String>;
    Code: (len(0..=6), alphabet("ABCDE")) String;
    Digits: (len(2..=2), alphabet("0123456789")) Vec<u8>;
    Blob: (len(0..=u32::MAX)) Vec<u8>;
    Words: (len(0..=u32::MAX)) Vec<u64>;
    Nothings: (len(0..=u32::MAX)) Vec<()>;
    Rows: (len(0..=3), each(len(0..=3), each(int(0..=9)))) Vec<Vec<u8>>;
    Levels: (len(0..=3), each(int(0..=9)), clamp) Vec<i32>;
    Entry: (axes((len(0..=3), alphabet("xy")), varint, _)) (String, u32, bool);
    Boxed: (each(int(0..=9))) Box<u8>;
    Hashed: (len(0..=40), keys(len(0..=8)), each(varint)) HashMap<String, u32>;
    Sorted: (len(0..=40), keys(len(0..=8)), each(varint)) BTreeMap<String, u32>;
    BySuit: (len(0..=3)) HashMap<Suit, bool>;
    Merging: (len(0..=3), keys(int(0..=9), clamp)) BTreeMap<u8, bool>;
    Small: (len(0..=3)) BTreeSet<u8>;
    Many: (len(0..=u32::MAX)) HashSet<u16>;
    Waits: (with = Seconds) [Duration; 2];
    Foreign: (serde(len(0..=24))) (String, char);
    Nested: (serde(len(0..=1 << 20))) Chain;
    Unreadable: (serde(len(0..=8))) Untagged;
}

fn written(numbers: &[(u64, u32)]) -> Vec<u8> {
    let mut writer = BitWriter::default();
    numbers.iter().for_each(|&(value, bits)| writer.put(value, bits));
    writer.into_bytes()
}

#[test]
fn a_length_takes_the_fewest_bits_and_counts_bytes() {
    assert_eq!(
        [bits(&Name("ada".into())), bits(&Title(None)), bits(&Title(Some("é".into())))],
        [5 + 24, 1, 1 + 3 + 16]
    );
    assert_eq!([bits(&Code("BAD".into())), bits(&Digits(b"42".into()))], [3 + 3 * 3, 2 * 4]);
    exact((Name("a".into()), Name("a".repeat(20)), Code("".into()), Digits(b"09".into()), Boxed(Box::new(9))));
    exact((Entry(("yx".into(), 300, true)), Nothings(vec![(); 3]), Rows(vec![vec![], vec![9; 3], vec![0]])));
}

#[test]
fn a_refusal_names_the_place_the_value_and_what_is_allowed() {
    assert_eq!(refusal(Name("".into())), r#""" has 0 bytes, outside 1..=20"#);
    assert_eq!(refusal(Title(Some("\x1b[2Jé".into()))), r#""\u{1b}[2Jé" has 6 bytes, outside 0..=4"#);
    assert!(refusal(Name("x".repeat(1_000_000))).len() < 100);
    assert_eq!(refusal(Code("ABé".into())), r#""ABé" has 'é', which is not in "ABCDE""#);
    assert_eq!(refusal(Rows(vec![vec![]; 4])), "a length of 4 is outside 0..=3");
    assert_eq!(refusal(Rows(vec![vec![], vec![1, 2, 10]])), "`[1][2]`: 10 is outside 0..=9");
    let order = Order::Sequence(vec![Order::Hold, Order::Move { to: [0, -1], run: true }]);
    assert_eq!(refusal(Stamped { tick: 0, value: order }), "`value.Sequence[1].Move.to[1]`: -1 is outside 0..=255");
    assert_eq!(refusal(Waits([Duration::ZERO, Duration::from_secs(5000)])), "`[1]`: 5000s is longer than 4095s");
}

#[test]
fn clamp_reaches_the_elements_but_never_the_length() {
    assert_eq!(sent(&Levels(vec![-1, 10])).0, [0, 9]);
    assert_eq!(refusal(Levels(vec![0; 4])), "a length of 4 is outside 0..=3");
}

#[test]
fn codes_that_no_value_has_are_refused() {
    assert_eq!((Suit::MAX_BITS, count_values::<Suit>(), count_values::<Digits>()), (2, 3, 100));
    assert!(lync::decode::<Name>(&written(&[(0, 5), (0xff, 8)])).unwrap_err().to_string().contains("UTF-8"));
    assert!(lync::decode::<Title>(&written(&[(1, 1), (5, 3), (0, 40)])).is_err());
    assert!(lync::decode::<Nothings>(&written(&[(1, 32), (1, 1)])).is_err());
    let set = |a, b| lync::decode::<Small>(&written(&[(2, 2), (a, 8), (b, 8)])).is_ok();
    assert_eq!([set(1, 2), set(2, 1), set(1, 1)], [true, false, false]);
    let error = lync::codec::decode::<Stamped<[Suit; 2]>>(&written(&[(0, 8), (0, 2), (3, 2)])).unwrap_err();
    assert_eq!(error.path(), "value[1]");
}

#[test]
fn a_length_of_gigabytes_is_refused_before_any_element_is_read() {
    fn error<T: Codec>() -> Option<DecodeError> {
        lync::codec::decode::<T>(&[0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0]).err()
    }
    let errors = [error::<Text>(), error::<Blob>(), error::<Words>(), error::<Nothings>(), error::<Many>()];
    assert_eq!(errors, std::array::from_fn(|_| Some(DecodeError::cut_short())));
}

#[test]
fn keys_that_would_merge_are_refused() {
    exact(BySuit([(Suit::Swords, true), (Suit::Cups, false)].into()));
    assert!(refusal(Merging([(10, true), (11, false)].into())).contains("two keys have the same encoding"));
}

#[test]
fn a_recursive_type_stops_at_its_depth_in_both_directions() {
    let sum = |depth| (0..depth).fold(Sum::One, |sum, _| Sum::Of(Box::new(Sum::One), Box::new(sum)));
    assert!(refusal(sum(257)).ends_with("a depth of 257 is past the limit of 256"));
    assert!(lync::decode::<Sum>(&[0xff; 100_000]).unwrap_err().to_string().ends_with("the limit of 256"));
    // Each failure above gave its levels back.
    exact(sum(256));

    let leaf = Tree::<_, 2> { value: Suit::Cups, children: vec![] };
    let tree = |levels| (1..levels).fold(leaf.clone(), |tree, _| Tree { children: vec![tree; 2], ..leaf.clone() });
    exact(tree(3));
    assert!(refusal(tree(4)).starts_with("`children[0].children[0].children[0].children`"));
}

#[test]
fn two_types_can_contain_each_other_and_a_handle_is_not_recursion() {
    let chest = |inner: Option<Chest>| Chest {
        twin: Handle(1, PhantomData),
        locks: [true, false],
        lid: inner.map(|inner| Box::new(Lid(inner))),
    };
    exact(chest(Some(chest(None))));
    assert!(refusal(chest(Some(chest(Some(chest(None)))))).starts_with("`lid.lid.lid`: a depth of 3"));
}

#[test]
fn serde_refuses_what_the_other_side_could_not_read() {
    exact(Nested((0..20).fold(Chain(None), |chain, _| Chain(Some(Box::new(chain))))));
    assert_eq!(refusal(Foreign(("x".repeat(30), 'y'))), "a length of 33 is outside 0..=24");
    assert!(refusal(Unreadable(Untagged::Number(1))).ends_with("it needs a self-describing format"));
    let mut deep = BitWriter::default();
    deep.put(1 << 20, 21);
    deep.put_bytes(&vec![1; 1 << 20]);
    assert!(lync::decode::<Nested>(deep.finish()).unwrap_err().to_string().ends_with("nested too deeply"));
}

fn order() -> impl Strategy<Value = Order> {
    let simple = prop_oneof![
        Just(Order::Hold),
        any::<u64>().prop_map(|id| Order::Follow(ClientId::from_raw(id))),
        ([0..=255, 0..=255], any::<bool>()).prop_map(|(to, run)| Order::Move { to, run }),
    ];
    simple.prop_recursive(3, 16, 4, |inner| prop::collection::vec(inner, 1..=4).prop_map(Order::Sequence))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn strings_and_lists_are_exact(
        name in "\\PC{1,5}",
        code in "[A-E]{0,6}",
        blob: Vec<u8>,
        words: Vec<u64>,
        flag: Option<bool>,
    ) {
        exact((flag, Name(name.clone()), Code(code), Blob(blob), Words(words), Text(name.repeat(20))));
    }

    #[test]
    fn a_map_has_the_same_bits_whatever_its_order(map in prop::collection::btree_map("[a-c]{0,8}", any::<u32>(), 0..40)) {
        let hashed = Hashed(map.clone().into_iter().collect());
        prop_assert_eq!(lync::encode(&hashed).unwrap(), lync::encode(&Sorted(map.clone())).unwrap());
        prop_assert!(hashed.same(&sent(&hashed)));
        exact((hashed, Many(map.values().map(|&value| value as u16).collect()), Sorted(map)));
    }

    #[test]
    fn enums_and_generics_are_exact_and_the_same_only_when_equal(tick: u32, a in order(), b in order()) {
        prop_assert!(a.same(&a.clone()));
        prop_assert_eq!(a.same(&b), a == b);
        exact(Stamped { tick, value: (a, Some(b)) });
    }

    #[test]
    fn custom_and_serde_codecs_are_exact(seconds in [0..4096u64, 0..4096u64], text in "\\PC{0,4}", letter: char) {
        exact((Waits(seconds.map(Duration::from_secs)), Foreign((text, letter))));
    }

    #[test]
    fn no_collection_has_two_codes(bytes in noise()) {
        accepts::<(Name, Title, Code)>(&bytes);
        accepts::<(Rows, Entry)>(&bytes);
        accepts::<Hashed>(&bytes);
        accepts::<(BySuit, Small)>(&bytes);
        accepts::<(Order, Sum, Tree<bool, 3>)>(&bytes);
    }
}
