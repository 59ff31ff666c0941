//! What keeps moving, and what comes first, while thousands of keys load or unload.

use crate::world::*;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use std::time::Duration;

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prop {
    pub level: u32,
    #[lync(newest)]
    pub stamp: u32,
}

#[schema]
pub struct Map {
    pub props: Routed<Prop, i64>,
    pub others: Routed<Prop, i64>,
}

const MOVERS: std::ops::Range<i64> = -5..0;

/// A client with five records in each set, each under a key of its own.
fn map(link: Link) -> (Sim<Map>, ClientId) {
    let mut sim = Sim::<Map>::new(1, tight());
    let client = sim.connect(link);
    let server = sim.server();
    for (set, id) in MOVERS.flat_map(|id| [(0, id), (1, id)]) {
        let set = if set == 0 { &mut server.props } else { &mut server.others };
        set.add(id, id, Prop::default()).unwrap();
        set.audience(id, To::All);
    }
    sim.run(20);
    (sim, client)
}

fn scatter(server: &mut MapServer, ids: std::ops::Range<i64>, priority: Priority) {
    for id in ids {
        server.props.add(id, id, Prop::default()).unwrap();
        server.props.audience(id, To::All);
        server.props.key_priority(id, priority);
    }
}

/// Writes the movers in every tick until the client has `count` props. Returns the ticks that this took, and the most
/// that a newest and an ordinary field were behind.
fn move_until(sim: &mut Sim<Map>, client: ClientId, count: usize) -> (u32, [u32; 2]) {
    let start = sim.server().props.get(-1).unwrap().stamp;
    let (mut tick, mut worst) = (start, [0; 2]);
    while sim.client(client).props.len() != count {
        tick += 1;
        for id in MOVERS {
            sim.server().props.update(id, |prop| prop.stamp(tick).level(tick)).unwrap();
            sim.server().others.update(id, |prop| prop.stamp(tick).level(tick)).unwrap();
        }
        sim.step();
        let client = sim.client(client);
        for prop in MOVERS.flat_map(|id| [client.props.get(id).unwrap(), client.others.get(id).unwrap()]) {
            worst = [worst[0].max(tick - prop.stamp), worst[1].max(tick - prop.level)];
        }
    }
    (tick - start, worst)
}

#[test]
fn what_a_client_has_keeps_changing_while_many_keys_load_at_any_priority() {
    for priority in [Priority::NORMAL, Priority::HIGH] {
        let (mut sim, client) = map(Link::default());
        scatter(sim.server(), 0..5000, priority);
        let (ticks, worst) = move_until(&mut sim, client, 5005);
        assert!(ticks > 50 && worst[0] <= 1 && worst[1] <= 2, "{worst:?} ticks behind, of {ticks}");
    }
}

#[test]
fn newest_fields_keep_moving_while_many_keys_load_on_a_narrow_link() {
    let link = Link { bandwidth: Some(16_000), latency: Duration::from_millis(20), ..Link::default() };
    let (mut sim, client) = map(link);
    scatter(sim.server(), 0..3000, Priority::NORMAL);
    let (ticks, [worst, _]) = move_until(&mut sim, client, 3005);
    // Until the transport has found out how narrow the link is, its queue accounts for seven of these ticks.
    assert!(ticks > 50 && worst <= 9, "{worst} ticks behind, of {ticks}");
}

#[test]
fn newest_fields_keep_moving_while_many_keys_unload() {
    let (mut sim, client) = map(Link::default());
    scatter(sim.server(), 0..5000, Priority::NORMAL);
    move_until(&mut sim, client, 5005);
    (0..5000).for_each(|id| sim.server().props.audience(id, To::Nobody));
    let (ticks, [worst, _]) = move_until(&mut sim, client, 5);
    assert!(ticks > 10 && worst <= 1, "{worst} ticks behind, of {ticks}");
}

#[test]
fn a_value_that_passes_a_run_of_removals_never_reaches_the_record_that_had_its_slot() {
    let (mut sim, client) = map(Link::default());
    scatter(sim.server(), 0..5000, Priority::NORMAL);
    move_until(&mut sim, client, 5005);
    sim.server().props.update(-1, |prop| prop.stamp(7)).unwrap();
    sim.step();
    (0..5000).for_each(|id| sim.server().props.audience(id, To::Nobody));
    sim.step();
    sim.server().props.remove(-1).unwrap();
    sim.server().props.add(-100, -1, Prop::default()).unwrap();
    for stamp in 1000..1040 {
        sim.server().props.update(-100, |prop| prop.stamp(stamp)).unwrap();
        sim.step();
        assert!(sim.client(client).props.get(-1).is_none_or(|prop| prop.stamp == 7));
    }
    assert_eq!(sim.client(client).props.get(-100).unwrap().stamp, 1039);
}

#[test]
fn crowds_of_keys_share_a_load_by_their_priorities() {
    let (mut sim, client) = map(Link::default());
    sim.server().hold(client);
    scatter(sim.server(), 0..2000, Priority::NORMAL);
    scatter(sim.server(), 2000..4000, Priority::HIGH);
    sim.step();
    sim.server().release(client);
    sim.run(5);
    let [normal, high] =
        [0..2000, 2000..4000].map(|ids| ids.filter(|&id| sim.client(client).props.contains(id)).count() as f32);
    assert!((3.0..5.0).contains(&(high / normal)), "{high} and {normal}");
}

#[test]
fn a_key_that_is_raised_or_shown_late_in_a_load_does_not_wait_for_the_crowd() {
    let (mut sim, client) = map(Link::default());
    scatter(sim.server(), 0..5000, Priority::NORMAL);
    sim.run(5);
    sim.server().props.key_priority_for(4999, client, Priority::HIGH);
    scatter(sim.server(), 5000..5005, Priority::HIGH);
    sim.run(2);
    assert!((4999..5005).all(|id| sim.client(client).props.contains(id)) && sim.client(client).props.len() < 1000);
}
