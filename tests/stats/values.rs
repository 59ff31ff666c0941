//! The values that were seen, and tighter codecs.

use crate::counted;
use crate::game::{Order, ship};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::stats::Inspect;
use std::collections::BTreeMap;

#[test]
fn a_range_takes_in_every_published_value_even_one_that_lasts_a_tick() {
    let (mut sim, _) = counted(Config::default(), [Link::default()]);
    let mut random = fastrand::Rng::with_seed(3);
    (0..300).for_each(|id| sim.server().ships.add(id, ship(id as u8 % 2, "Tern")).unwrap());
    let (mut least, mut greatest) = ([0.0f32, 0.0, 100.0], [0.0f32, 0.0, 100.0]);
    for _ in 0..20 {
        for id in 0..300 {
            let values =
                [random.i32(-9000..7000) as f32 / 4.0, random.f32() * 90.0 - 60.0, random.u16(50..9000).into()];
            let [x, heat, hull] = values;
            sim.server().ships.update(id, |ship| ship.position([x, 0.0]).heat(heat).hull(hull as u16)).unwrap();
            for (at, value) in values.into_iter().enumerate() {
                (least[at], greatest[at]) = (least[at].min(value), greatest[at].max(value));
            }
        }
        sim.step();
        let stats = sim.server().stats().unwrap();
        let seen = ["ships.position", "ships.heat", "ships.hull"].map(|path| &stats.field(path).unwrap().values[0]);
        assert_eq!((seen.map(|seen| seen.least as f32), seen.map(|seen| seen.greatest as f32)), (least, greatest));
    }
}

#[test]
fn a_tighter_codec_comes_with_what_it_would_have_saved() {
    let (mut sim, _) = counted(Config::default(), [Link::default(); 2]);
    sim.server().ships.add(1, ship(0, "Tern")).unwrap();
    sim.step();
    for step in 1..=9 {
        let order = Order::Dock { bay: if step % 2 == 0 { 0 } else { 200 } };
        let position = [step as f32, -0.5];
        sim.server().ships.update(1, |ship| ship.hull(10 * step).position(position).heat(1.5).order(order)).unwrap();
        sim.step();
    }
    let stats = sim.server().stats().unwrap();
    let tighter = |path| stats.field(path).unwrap().values[0].tighter.clone().map(|t| (t.codec, t.bits, t.bits_saved));
    assert_eq!(tighter("ships.hull"), Some(("int(10..=100)".into(), 7, 2 * 10 * 9)));
    assert_eq!(tighter("ships.name"), Some(("len(4..=4)".into(), 0, 2 * 7)));
    // Only the add would shrink, since datagrams carry the low bits alone.
    assert_eq!(tighter("ships.position"), Some(("quant(-0.5..=9.0, step = 0.25)".into(), 6, 2 * 2 * 9)));
    assert_eq!(tighter("ships.heat").unwrap().0, "quant(0.0..=1.5, step = 0.01)");
    assert_eq!(tighter("ships.order"), None);
    assert_eq!(stats.field("ships.order").unwrap().values[0].path, "ships.order.Dock.bay");
}

#[derive(Codec, Clone, Debug, PartialEq)]
struct Cargo {
    #[lync(half)]
    wear: f32,
    #[lync(quant(-0.35..=10.0, step = 0.1))]
    tons: Option<f64>,
    sealed: bool,
}

#[replicate]
#[derive(Clone, Debug, PartialEq)]
struct Everything {
    signed: (i8, i64, u64),
    #[lync(len(0..=8), alphabet("ab\"\\\n), "))]
    code: String,
    #[lync(len(0..=4))]
    hold: Vec<Cargo>,
    #[lync(len(0..=4))]
    prices: BTreeMap<u8, Order>,
    #[lync(quat(bits = 10))]
    facing: [f32; 4],
    #[lync(angle(step = 0.01))]
    turret: f32,
    outcome: Result<Option<u8>, ClientId>,
    #[lync(len(0..=5000))]
    essay: String,
}

#[schema]
struct Museum {
    things: Set<Everything>,
}

#[test]
fn a_record_is_shown_from_its_description_alone() {
    let mut sim = Sim::<Museum>::new(1, Config::default());
    let client = sim.connect(Link::default());
    let thing = Everything {
        signed: (-128, -5, u64::MAX),
        code: "b\"\\\n) ".into(),
        hold: vec![Cargo { wear: 0.5, tons: Some(2.3), sealed: true }, Cargo { wear: 0.0, tons: None, sealed: false }],
        prices: [(1, Order::Follow(-70_000)), (2, Order::Dock { bay: 9 }), (3, Order::Idle)].into(),
        facing: [0.0, 0.0, 0.0, 1.0],
        turret: 0.0,
        outcome: Err(ClientId::from_raw(300)),
        essay: "\x1b[2J".repeat(1000),
    };
    sim.server().things.add(1, thing).unwrap();
    sim.step();
    sim.server().keep_stats();
    let shown = sim.server().sight(client, "things", 1).unwrap().record.fields;
    let expected = [
        "(-128, -5, 18446744073709551615)",
        r#""b\"\\\n) ""#,
        "[(wear: <16 bits>, tons: 2.3, sealed: true), (wear: <16 bits>, tons: None, sealed: false)]",
        "[(keys: 1, values: Follow(-70000)), (keys: 2, values: Dock(bay: 9)), (keys: 3, values: Idle)]",
        "[0.0, 0.0, 0.0, 1.0]",
        "0.0",
        "Err(300)",
    ];
    assert_eq!(shown[..7], expected);
    assert!(shown[7].len() < 600 && !shown[7].contains('\x1b') && shown[7].ends_with("… <32013 bits in all>"));
    let stats = sim.server().stats().unwrap();
    let seen: Vec<_> = stats.field("things.hold").unwrap().values.iter().map(|v| (&*v.path, v.greatest)).collect();
    assert_eq!(seen, [("things.hold", 2.0), ("things.hold.tons", 2.3)]);
}

/// A codec that was written by hand, and describes nothing.
#[derive(Clone, Debug, Default, PartialEq)]
struct Mute;

impl lync::codec::Codec for Mute {
    const MAX_BITS: usize = 3;

    fn encode(&self, sink: &mut impl lync::codec::Sink) -> Result<(), lync::codec::ValueError> {
        sink.put(5, 3);
        Ok(())
    }

    fn decode(source: &mut impl lync::codec::Source) -> Result<Self, lync::codec::DecodeError> {
        source.take(3).map(|_| Self)
    }

    fn describe(_: &mut lync::codec::Describer) {}
}

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
struct Round {
    mute: Mute,
    number: u8,
}

#[schema]
struct Rounds {
    round: Value<Round>,
    past: Routed<Round, u8>,
}

#[test]
fn a_codec_that_describes_nothing_shifts_no_other_field() {
    let mut sim = Sim::<Rounds>::new(1, Config::default());
    sim.server().keep_stats();
    let client = sim.connect(Link::default());
    sim.server().past.add(1, 4, Round { mute: Mute, number: 7 }).unwrap();
    sim.step();
    assert_eq!(sim.server().sight(client, "past", 1).unwrap().record.fields, ["… <3 bits in all>", "7"]);
    let stats = sim.server().stats().unwrap();
    assert_eq!(["round.mute", "round.number"].map(|path| stats.field(path).unwrap().bits_sent), [3, 8]);
}
