//! Fields of which only the latest value matters.

use crate::world::*;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use std::time::Duration;

#[test]
fn a_rate_that_does_not_divide_the_ticks_is_kept_and_is_the_same_for_all_viewers() {
    let (mut sim, early) = watched(Config::default());
    sim.server().dots.add(1, dot(0)).unwrap();
    sim.run(2);
    let late = sim.connect(Link::default());
    sim.step();
    let mut arrivals = Vec::new();
    for step in 0..=300 {
        sim.server().dots.update(1, |f| f.x(step as f32 + 1.0)).unwrap();
        sim.step();
        let [a, b] = [early, late].map(|client| sim.client(client).dots.get(1).unwrap().x);
        assert_eq!(a, b);
        arrivals.push(a);
    }
    assert_eq!(arrivals[0], 1.0, "the first change after a rest goes at once");
    arrivals.dedup();
    assert_eq!(arrivals.len(), 201);
}

#[test]
fn an_add_carries_a_value_that_is_never_published_and_the_joiner_still_ends_right() {
    let mut sim = Sim::<World>::new(1, Config { tick_hz: 200, ..Config::default() });
    sim.server().dots.add(1, dot(0)).unwrap();
    sim.step();
    let set = |sim: &mut Sim<World>, x| {
        sim.server().dots.update(1, |f| f.x(x)).unwrap();
        sim.step();
    };
    set(&mut sim, 1.0);
    let joiner = sim.connect(Link::default());
    set(&mut sim, 500.0);
    assert_eq!(sim.client(joiner).dots.get(1).unwrap().x, 500.0);
    set(&mut sim, 1.0);
    sim.run(10);
    assert_eq!(sim.client(joiner).dots.get(1).unwrap().x, 1.0);
}

#[test]
fn a_value_at_rest_is_not_sent_again_however_slow_the_link() {
    let (mut sim, _) = watched(Config::default());
    sim.server().units.add(1, unit(0)).unwrap();
    let client = sim.connect(Link { latency: Duration::from_millis(400), ..Link::default() });
    sim.server().units.audience(0, client);
    sim.run(40);
    assert!(cost(&mut sim, client, |server| server.units.update(1, |f| f.pos([3.0; 2])).unwrap()) > 0);
    assert_eq!((0..100).map(|_| cost(&mut sim, client, |_| ())).sum::<u64>(), 0);
}

#[test]
fn small_steps_cost_few_bits_and_one_teleport_does_not_widen_the_rest() {
    let (mut sim, client) = watched(Config::default());
    (0..100).for_each(|id| sim.server().units.add(id, unit(0)).unwrap());
    sim.run(3);
    let walk = |server: &mut WorldServer| (0..100).for_each(|id| server.units.edit(id, |f| f.pos[0] += 1.0).unwrap());
    let steady = cost(&mut sim, client, walk);
    assert!(steady < 65, "{steady} bytes for what is 375 whole");
    let with_teleport = cost(&mut sim, client, |server| {
        walk(server);
        server.units.update(50, |f| f.pos([-3000.0, 3000.0])).unwrap();
    });
    assert!(with_teleport <= steady + 7, "{with_teleport} against {steady}");
    let (server, client) = sim.both(client);
    assert!(server.units.iter().eq(client.units.iter()));
}

#[test]
fn a_jump_arrives_as_one_change_on_any_link() {
    let (mut sim, client) = watched(Config::default());
    sim.server().units.add(1, unit(0)).unwrap();
    sim.step();
    told(&mut sim.client(client).units);
    sim.set_link(client, bad_link());
    let mut jumps = 0;
    for tick in 0..600_u16 {
        // Each life has a lane of its own, so a position shows which life it belongs to.
        let life = (100 - tick / 10) as u8;
        let write = |f: UnitPatch| f.hp(life).pos([f32::from(tick), f32::from(100 - life) * 10.0]);
        let units = &mut sim.server().units;
        if tick % 10 == 0 { units.jump(1, write) } else { units.update(1, write) }.unwrap();
        sim.step();
        for change in sim.client(client).units.changes() {
            let Change::Changed { record, old, jump, .. } = change else { panic!("{change:?}") };
            assert_eq!(record.pos[1], f32::from(100 - record.hp) * 10.0);
            assert_eq!(jump, record.hp != old.hp);
            assert!(record.pos[0] > old.pos[0]);
            jumps += usize::from(jump);
        }
    }
    assert!(jumps > 40, "{jumps}");
}

#[test]
fn a_newest_field_of_varying_size_ends_on_its_last_value() {
    let (mut sim, client) = watched(Config::default());
    sim.set_link(client, bad_link());
    for tick in 0..100 {
        sim.server().dots.add(tick, dot(0)).unwrap();
        for id in tick.max(5) - 5..=tick {
            sim.server().dots.update(id, |f| f.emote((id % 4 != 0).then(|| format!("{id}:{tick}")))).unwrap();
        }
        sim.step();
    }
    sim.run(100);
    let (server, client) = sim.both(client);
    server.dots.iter().for_each(|(id, record)| assert_eq!(client.dots.get(id), Some(record)));
}

#[test]
fn newest_fields_still_arrive_where_no_datagram_can_hold_them() {
    let (mut sim, client) = watched(Config::default());
    (0..100).for_each(|id| sim.server().units.add(id, unit(0)).unwrap());
    for (round, mtu) in [1200, 40, 1200, 40, 1200].into_iter().enumerate() {
        sim.set_link(client, Link { mtu, ..Link::default() });
        for step in 0..5 {
            (0..100).for_each(|id| {
                sim.server().units.edit(id, |f| f.pos[id as usize % 2] += (round + step) as f32).unwrap()
            });
            sim.step();
            let (server, client) = sim.both(client);
            assert!(server.units.iter().eq(client.units.iter()), "round {round}, step {step}");
        }
    }
}
