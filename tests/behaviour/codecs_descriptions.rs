//! Descriptions: what they tell apart, how they say it, and the pinned ones in `schemas/pinned`.

mod serde_fields;

use lync::Description;
use lync::codec::Describer;
use lync::prelude::*;
use lync_schemas::fighters_and_inventory::{Skirmish, Stack};
use std::{env, fs, path::Path};

/// The description of a schema whose one entry, `units`, has records with these fields.
macro_rules! units {
    ($(#[$option:meta])? { $($fields:tt)* }) => {{
        #[replicate]
        $(#[$option])?
        #[derive(Clone)]
        struct Unit { $($fields)* }
        #[schema]
        struct Game { units: Set<Unit> }
        Game::description()
    }};
}

fn difference(server: &Description, client: &Description) -> String {
    server.difference(client).expect("the descriptions are alike").to_string()
}

#[test]
fn each_schema_matches_its_pinned_description() {
    for schema in lync_schemas::ALL.iter().chain(crate::layers::PINNED) {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("schemas/pinned/{}.json", schema.name));
        let present = (schema.description)();
        if env::var_os("LYNC_PIN").is_some() {
            fs::write(&path, serde_json::to_string_pretty(&present).unwrap() + "\n").unwrap();
        }
        let advice = "If that is meant, run `LYNC_PIN=1 cargo test --test behaviour pinned` and commit the file.";
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}. {advice}", path.display()));
        let pinned: Description = serde_json::from_str(&text).unwrap();
        if let Some(difference) = present.difference(&pinned) {
            panic!("{} would refuse a client built as pinned: {difference}. {advice}", schema.name);
        }
    }
}

#[test]
fn other_bounds_of_the_same_width_are_a_difference_that_names_the_field() {
    let (server, client) = (units!({ #[lync(int(0..=120))] hp: u8 }), units!({ #[lync(int(0..=100))] hp: u8 }));
    let expected = "`units.hp` is `int(0..=120)` on the server but `int(0..=100)` on the client";
    assert_eq!(difference(&server, &client), expected);
}

#[test]
fn every_part_of_an_attribute_makes_a_difference() {
    let all = [
        units!({ x: u8 }),
        units!({ x: i8 }),
        units!({ y: u8 }),
        units!({ x: Option<u8> }),
        units!({ x: [u8; 1] }),
        units!({ x: u8, y: () }),
        units!({ y: (), x: u8 }),
        units!(#[lync(key = id)] { x: u8 }),
        units!({ #[lync(key)] x: u8 }),
        units!({ #[lync(newest)] x: u8 }),
        units!({ #[lync(newest(hz = 5))] x: u8 }),
        units!({ #[lync(newest(hz = 6))] x: u8 }),
        units!({ #[lync(varint)] x: u8 }),
        units!({ #[lync(quant(0.0..=1.0, step = 0.1))] x: f32 }),
        units!({ #[lync(quant(0.0..=1.0, step = 0.11))] x: f32 }),
        units!({ #[lync(quant(0.0..=1.1, step = 0.1))] x: f32 }),
        units!({ #[lync(len(0..=5))] x: String }),
        units!({ #[lync(len(0..=6))] x: String }),
        units!({ #[lync(len(0..=6))] x: Vec<u8> }),
        units!({ #[lync(len(0..=6), alphabet("ab"))] x: String }),
        units!({ #[lync(len(0..=6), alphabet("ba"))] x: String }),
    ];
    for (i, server) in all.iter().enumerate() {
        for (j, client) in all.iter().enumerate() {
            assert_eq!(server.difference(client).is_some(), i != j, "{server}\n{client}");
        }
    }
}

#[test]
fn what_the_wire_does_not_show_makes_no_difference() {
    const TOP: u16 = 9;
    assert_eq!(units!({ #[lync(int(0..=9))] x: u8 }), units!({ #[lync(int(0..=TOP), clamp)] x: i64 }));
}

#[test]
fn a_variant_or_field_that_one_side_lacks_is_named() {
    #[derive(Codec, Clone)]
    enum Two {
        Axe,
        Bow,
    }
    #[derive(Codec, Clone)]
    enum Three {
        Axe,
        Bow,
        Club,
    }
    let (server, client) = (units!({ arm: Three, hp: u8 }), units!({ arm: Two, hp: u8 }));
    let expected = "the server has `units.arm.Club` (variant) where the client has `units.hp` (u8)";
    assert_eq!(difference(&server, &client), expected);
    let expected = "the server has nothing more where the client has `units.hp` (u8)";
    assert_eq!(difference(&units!({ arm: Two }), &client), expected);
}

#[test]
fn a_difference_in_size_alone_is_found_at_the_field_and_not_its_parent() {
    let sized = |bits| {
        Describer::run(|describer| {
            describer.codec("struct", bits, bits);
            describer.field("x", |describer| describer.codec("mine", bits, bits));
        })
    };
    assert_eq!(
        difference(&sized(3), &sized(4)),
        "`x` is `mine` in 3 bits on the server but `mine` in 4 bits on the client"
    );
}

#[test]
fn a_peers_text_is_escaped_and_cut_short() {
    let text = "\x1b[2J\n\u{202e}".repeat(10_000);
    let odd = Describer::run(|describer| describer.field(&text, |describer| describer.note(&text)));
    for shown in [difference(&Skirmish::description(), &odd), difference(&odd, &Skirmish::description())] {
        assert!(shown.len() < 2000 && shown.chars().all(|letter| (' '..='~').contains(&letter)), "{shown:?}");
    }
}

#[test]
fn a_description_survives_serde_and_a_newer_format_is_refused_by_name() {
    let ours = Skirmish::description();
    assert_eq!(postcard::from_bytes::<Description>(&postcard::to_allocvec(&ours).unwrap()).unwrap(), ours);
    let error = serde_json::from_str::<Description>(r#"{"version": 2, "tree": {}}"#).unwrap_err();
    assert!(error.to_string().contains("has format version 2, and this release of Lync reads version 1"), "{error}");
}

#[test]
fn a_description_prints_what_each_field_costs() {
    let table = Describer::run(|describer| describer.field("stack", Stack::describe)).to_string();
    let expected = [
        "field                   bits  codec",
        "stack               16 to 81  struct",
        "stack.owner          8 to 73  key, client id",
        "stack.gear                 2  enum",
    ];
    assert_eq!(table.lines().take(4).collect::<Vec<_>>(), expected);
}
