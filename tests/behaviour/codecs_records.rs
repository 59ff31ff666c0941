//! What the macros generate: records, patches, schemas and `validate`.

use crate::codecs::{bits, exact, sent};
use lync::codec::{BitReader, BitWriter, Delivery, Fields, Keying};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{Patch, Record};
use lync_schemas::every_codec::{Collections, Composites, Geometry, Numbers};
use lync_schemas::fighters_and_inventory::{Fighter, FighterPatch, Gear, Loadout, Side, Skirmish, Stack};
use std::collections::BTreeMap;

pub fn fighter() -> Fighter {
    let loadout = Loadout { weapon: Gear::Bow, spare: None };
    Fighter { name: "io".into(), side: Side::Raiders, health: 80, loadout, position: [1.0, -2.0], facing: 0.0 }
}

#[test]
fn a_record_knows_its_fields_and_its_key() {
    let fields: Vec<_> = Fighter::FIELDS.iter().map(|field| (field.name, field.delivery, field.max_bits)).collect();
    assert_eq!(fields[2], ("health", Delivery::Reliable, 7));
    assert_eq!(fields[4], ("position", Delivery::Newest { hz: Some(15) }, 28));
    assert_eq!(fields[5], ("facing", Delivery::Newest { hz: None }, 8));
    assert_eq!([Fighter::KEYING, Geometry::KEYING, Numbers::KEYING], [Keying::Field(1), Keying::Id, Keying::Public]);
    assert_eq!((Fighter::NAME, fighter().key(7)), ("Fighter", Side::Raiders));
}

#[test]
fn a_field_has_widths_only_if_they_never_vary() {
    let widths: Vec<_> = (0..8).map(|field| Geometry::field_widths(field).unwrap()).collect();
    let expected: [&[u32]; 8] =
        [&[15; 3], &[6, 16, 32], &[6, 6], &[8, 8], &[2, 10, 10, 10], &[10; 3], &[2, 8, 8, 8], &[16, 16]];
    assert_eq!(widths, expected);
    assert!((0..Collections::FIELDS.len()).all(|field| Collections::field_widths(field).is_none()));
    assert!((0..Composites::FIELDS.len()).all(|field| Composites::field_widths(field).is_none()));
    assert_eq!([Stack::field_widths(0), Stack::field_widths(1), Fighter::field_widths(3)], [None, Some(vec![2]), None]);
    assert_eq!(Holder::<(Side, [Loose; 2])>::field_widths(1), Some(vec![1, 32, 32]));
}

#[test]
fn fields_are_sent_copied_and_compared_one_by_one() {
    let (from, mut to) = (Fighter { name: "eos".into(), health: 3, facing: -0.0, ..fighter() }, fighter());
    let differing = |to: &Fighter| (0..6).filter(|&field| !to.same_field(&from, field)).collect::<Vec<_>>();
    assert_eq!(differing(&to), [0, 2, 5]);
    assert!(to.decode_field(2, &mut BitReader::new(&[127])).is_err());
    assert_eq!(to, fighter());

    let mut writer = BitWriter::default();
    from.encode_field(2, &mut writer).unwrap();
    to.decode_field(2, &mut BitReader::new(writer.finish())).unwrap();
    to.copy_field(&from, 0);
    assert_eq!(differing(&to), [5]);
}

#[test]
fn a_patch_costs_a_bit_for_each_field_and_the_values_that_it_names() {
    let patch = FighterPatch::default().health(5).position([3.0, 4.0]);
    assert_eq!((patch.health, patch.side), (Some(5), None));
    assert_eq!((Patch::fields(&patch), bits(&patch)), (Fields::one(2) | Fields::one(4), 6 + 7 + 28));
    assert_eq!(format!("{patch:?}"), "FighterPatch { health: 5, position: [3.0, 4.0] }");

    let mut record = fighter();
    sent(&patch).apply(&mut record);
    assert_eq!(record, Fighter { health: 5, position: [3.0, 4.0], ..fighter() });
    assert_eq!(lync::encode(&FighterPatch::of(&record, Patch::fields(&patch))).unwrap(), lync::encode(&patch).unwrap());
    assert_eq!(patch.health(101).check().unwrap_err().to_string(), "`health`: 101 is outside 0..=100");
}

#[test]
fn a_nan_or_infinite_position_is_refused_by_name_and_changes_nothing() {
    let mut sim = Sim::<Skirmish>::new(1, Config::default());
    let fighters = &mut sim.server().fighters;
    fighters.add(1, fighter()).unwrap();
    for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        let errors = [
            fighters.add(2, Fighter { position: [0.0, bad], ..fighter() }),
            fighters.update(1, |f| f.health(1).position([0.0, bad])),
            fighters.edit(1, |f| (f.health, f.position[1]) = (1, bad)),
        ];
        for error in errors.map(|result| result.unwrap_err().to_string()) {
            assert!(error.contains(&format!("position[1]`: {bad} is outside -250.0..=250.0")), "{error}");
        }
    }
    assert_eq!(fighters.iter().collect::<Vec<_>>(), [(1, &fighter())]);
}

/// Neither `Debug` nor `PartialEq`.
#[derive(Codec, Clone)]
struct Loose(f32);

#[replicate]
#[derive(Clone)]
struct Holder<T> {
    #[lync(key, int(0..=Self::TEAMS))]
    team: u8,
    held: T,
}

impl<T> Holder<T> {
    const TEAMS: u8 = 3;
}

#[derive(Codec, Clone, Debug, PartialEq, Eq, Hash)]
struct RoomName(#[lync(len(1..=8))] String);

/// Its fields are named like the methods and variables of generated code.
#[replicate]
#[derive(Clone, Debug, PartialEq)]
struct Awkward {
    #[lync(key)]
    key: RoomName,
    r#type: u8,
    default: u8,
    clone: u8,
    fields: u8,
    apply: u8,
    encode: u8,
    value: u8,
    #[cfg(any())]
    absent: NoSuchType,
    #[cfg_attr(test, lync(int(0..=1)))]
    is_new: u8,
}

#[replicate]
#[derive(Clone)]
struct Opaque {
    loose: Loose,
}

#[replicate]
#[derive(Clone, Debug, PartialEq)]
struct Marker;

#[schema]
struct Odd {
    __core: Set<Awkward>,
    r#type: Set<Holder<Loose>>,
    flush: Set<Marker>,
    opaque: Set<Opaque>,
}

#[test]
fn any_name_and_any_shape_of_record_replicates() {
    let mut sim = Sim::<Odd>::new(1, Config::default());
    let (client, key) = (sim.connect(Link::default()), RoomName("hall".into()));
    let record = Awkward {
        key: key.clone(),
        r#type: 1,
        default: 2,
        clone: 3,
        fields: 4,
        apply: 5,
        encode: 6,
        value: 7,
        is_new: 0,
    };
    let server = sim.server();
    server.__core.audience(key, client);
    server.__core.add(1, record.clone()).unwrap();
    server.__core.update(1, |f| f.r#type(9).clone(9).default(9)).unwrap();
    assert!(server.__core.update(1, |f| f.is_new(2)).is_err());
    server.r#type.audience(3, client);
    server.r#type.add(1, Holder { team: 3, held: Loose(0.5) }).unwrap();
    server.flush.add(1, Marker).unwrap();
    server.opaque.add(1, Opaque { loose: Loose(1.5) }).unwrap();
    sim.step();

    let client = sim.client(client);
    assert_eq!(client.__core.get(1), Some(&Awkward { r#type: 9, clone: 9, default: 9, ..record }));
    assert_eq!((client.r#type.get(1).unwrap().held.0, client.opaque.get(1).unwrap().loose.0), (0.5, 1.5));
    assert_eq!((client.flush.get(1), Awkward::FIELDS[1].name), (Some(&Marker), "type"));
}

mod renamed {
    pub use lync as network;
}

#[derive(Codec, Debug, PartialEq)]
#[lync(crate = renamed::network)]
struct Elsewhere(#[lync(varint)] u32, bool);

#[test]
fn the_crate_can_go_by_another_name() {
    exact(Elsewhere(300, true));
}

fn is_quiet(text: &str, _: ClientId) -> Result<(), &'static str> {
    if text.contains('!') { Err("no shouting") } else { Ok(()) }
}

#[derive(Codec, Debug, PartialEq)]
struct Line(#[lync(len(0..=8), validate = is_quiet)] String);

#[derive(Codec, Debug, PartialEq)]
enum Speech {
    Silence,
    Lines(#[lync(len(0..=2))] Vec<Option<Line>>),
    Notes(#[lync(len(0..=2))] BTreeMap<u8, Box<[Line; 1]>>),
}

#[derive(Codec, Debug, PartialEq)]
#[lync(validate = Self::is_own)]
struct Post {
    author: ClientId,
    speech: Speech,
}

impl Post {
    fn is_own(&self, sender: ClientId) -> Result<(), String> {
        if self.author == sender { Ok(()) } else { Err(format!("client {sender} is not the author")) }
    }
}

#[test]
fn validate_runs_at_any_depth_with_the_sender_and_only_when_asked() {
    let [author, other] = [1, 2].map(ClientId::from_raw);
    let verdict = |speech, sender| sent(&Post { author, speech }).validate(sender).map_err(|error| error.to_string());
    let lines = |text: &str| Speech::Lines(vec![None, Some(Line(text.into()))]);
    assert_eq!(verdict(lines("hi"), author), Ok(()));
    assert_eq!(verdict(lines("hi!"), author).unwrap_err(), "`speech.Lines[1]`: no shouting");
    let notes = Speech::Notes([(0, Box::new([Line("!".into())]))].into());
    assert_eq!(verdict(notes, author).unwrap_err(), "`speech.Notes.values[0]`: no shouting");
    assert_eq!(verdict(Speech::Silence, other).unwrap_err(), "client 2 is not the author");
}
