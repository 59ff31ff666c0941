//! What the handshake sees inside a `serde(..)` field.

use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{Description, codec::Describer};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, net::SocketAddr, num::NonZeroU8};

/// The description of a `serde` field of the type `T`, which these items define.
macro_rules! shape {
    ($($item:item)*) => {{
        $(#[derive(Serialize, Deserialize)] #[allow(dead_code)] $item)*
        #[derive(Codec)]
        struct Holder(#[lync(serde(len(0..=99)))] T);
        Describer::run(Holder::describe)
    }};
}

macro_rules! game {
    ($module:ident { $($fields:tt)* }) => {
        mod $module {
            use super::*;

            #[derive(Serialize, Deserialize, Clone)]
            pub struct Purse { $($fields)* }

            #[replicate]
            #[derive(Clone)]
            pub struct Hero {
                #[lync(serde(len(0..=20)))]
                pub purse: Purse,
            }

            #[schema]
            pub struct Game {
                pub heroes: Set<Hero>,
            }
        }
    };
}
game!(ours { gold: u32, debt: u32 });
game!(theirs { debt: u32, gold: u32 });

#[test]
fn a_client_whose_serde_type_has_its_fields_in_another_order_is_refused() {
    let (mut sim, mut client) = (Sim::<ours::Game>::new(1, Config::default()), theirs::GameClient::new());
    client.attach(sim.transport(Link::default()));
    for _ in 0..10 {
        client.receive();
        client.flush();
        sim.step();
    }
    let Some(Reason::Schema(text)) = client.ended_by() else { panic!("{:?}", client.ended_by()) };
    assert!(text.contains("`heroes.purse.value.gold` (serde u32) where the client has `heroes.purse.value.debt`"));
}

/// It refuses every value, as a URL refuses all that a probe could make up.
#[derive(Serialize)]
struct Picky(String);

impl<'de> Deserialize<'de> for Picky {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Err(serde::de::Error::custom(String::deserialize(deserializer)?))
    }
}

#[test]
#[rustfmt::skip]
fn every_change_of_a_name_an_order_or_a_type_makes_a_difference_at_any_depth() {
    let all = [
        shape!(struct T { a: u8, b: u8 }),
        shape!(struct T { b: u8, a: u8 }),
        shape!(struct T { a: u8, b: i8 }),
        shape!(struct T { a: u8, b: Option<u8> }),
        shape!(struct T { a: u8, b: Vec<u8> }),
        shape!(struct T(u8, u16);),
        shape!(struct T(u16, u8);),
        shape!(enum T { A, B }),
        shape!(enum T { B, A }),
        shape!(enum T { A, B { x: u8, y: u8 } }),
        shape!(enum T { A, B { y: u8, x: u8 } }),
        shape!(struct T(BTreeMap<String, Vec<U>>); enum U { A(u8), B(u8, f32) }),
        shape!(struct T(BTreeMap<String, Vec<U>>); enum U { A(u8), B(f32, u8) }),
        shape!(struct T { first: Picky, then: U } struct U { a: u8, b: u8 }),
        shape!(struct T { first: Picky, then: U } struct U { b: u8, a: u8 }),
        shape!(struct T(NonZeroU8, SocketAddr, u8);),
        shape!(struct T(NonZeroU8, SocketAddr, i8);),
        shape!(struct T(U<u8>, U<u16>); struct U<V> { v: V }),
        shape!(struct T(U<u8>, U<u32>); struct U<V> { v: V }),
        shape!(enum T { More(Box<T>), End(u8) }),
        shape!(enum T { More(Box<T>), End(u16) }),
    ];
    for (i, server) in all.iter().enumerate() {
        assert!(!server.to_string().contains("unknown"), "{server}");
        for (j, client) in all.iter().enumerate() {
            assert_eq!(server.difference(client).is_some(), i != j, "{server}\n{client}");
        }
    }
}

#[test]
#[rustfmt::skip]
fn what_postcard_does_not_show_makes_no_difference() {
    assert_eq!(shape!(struct T { a: String, b: Vec<u8> }), shape!(struct T { a: Box<str>, b: U } struct U(Box<[u8]>);));
}

#[test]
fn a_description_that_was_pinned_without_the_inside_of_serde_types_still_compares() {
    let pinned = r#"{"version": 1, "lines": [
        {"path": "heroes", "codec": "set, struct", "bits": {"min": 5, "max": 165}},
        {"path": "heroes.purse", "codec": "serde(0..=20)", "bits": {"min": 5, "max": 165}}]}"#;
    let compare =
        |text: &str| ours::Game::description().difference(&serde_json::from_str::<Description>(text).unwrap());
    assert_eq!(compare(pinned), None);
    assert!(compare(&pinned.replace("0..=20", "0..=21")).is_some());
}
