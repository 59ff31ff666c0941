//! Entries that are made of several sets and pipes.

use lync::motion::Smooth;
use lync::objects::Owned;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::stats::Inspect;

#[replicate]
#[derive(Clone, Debug, PartialEq)]
struct Hero {
    #[lync(quant(0.0..=100.0, step = 0.5), newest, linear)]
    x: f32,
    #[lync(owner_only)]
    gold: Option<u16>,
}

#[replicate]
#[derive(Clone, Debug, PartialEq)]
struct Ball {
    #[lync(quant(0.0..=100.0, step = 0.5), newest, linear)]
    x: f32,
}

#[schema]
struct Quest {
    heroes: Owned<Hero>,
    balls: Smooth<Ball>,
}

#[test]
fn an_owner_only_field_is_counted_and_shown_for_its_owner_alone() {
    let mut sim = Sim::<Quest>::new(1, Config::default());
    sim.server().keep_stats();
    let [owner, other] = [(); 2].map(|()| sim.connect(Link::default()));
    sim.server().heroes.add(1, Hero { x: 1.0, gold: Some(700) }).unwrap();
    sim.server().heroes.give(1, owner).unwrap();
    sim.server().balls.add(1, Ball { x: 2.0 }).unwrap();
    sim.run(10);
    let stats = sim.server().stats().unwrap();
    assert_eq!(stats.bytes_sent, sim.bytes_sent(owner) + sim.bytes_sent(other));
    assert_eq!(stats.field("balls.x").unwrap().bits_sent, 2 * 8);
    let [mine, theirs] = [owner, other].map(|client| stats.client(client).unwrap().entry_bits[0]);
    assert!(mine >= theirs + 16, "{mine} and {theirs}");
    let shown = [owner, other].map(|client| sim.server().sight(client, "heroes", 1).unwrap().record.fields);
    assert_eq!(shown, [["1.0", "700"], ["1.0", "None"]]);
    assert_eq!(sim.server().holdings(other, "heroes", 0, 10).unwrap().records[0].fields, shown[1]);
    assert!(stats.field("heroes.gold").unwrap().codec.starts_with("owner_only, "));
}
