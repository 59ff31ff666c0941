//! Cost follows what changes, not what once existed or what is still to come.

use crate::fairness::{Map, Prop};
use crate::world::{bad_link, tight, told};
use lync::Published;
use lync::prelude::*;
use lync::sim::{Link, Sim};

const CROWD: i64 = 6000;

fn survivors() -> impl Iterator<Item = i64> {
    (0..CROWD).step_by(50)
}

/// A client that sees key 0, under which every `step`th id is.
fn crowded(step: usize, link: Link) -> (Sim<Map>, ClientId) {
    let mut sim = Sim::<Map>::new(1, Config::default());
    let client = sim.connect(link);
    sim.server().props.audience(0, client);
    (0..CROWD).step_by(step).for_each(|id| sim.server().props.add(id, 0, Prop::default()).unwrap());
    sim.run(60);
    (sim, client)
}

fn thin_out(sim: &mut Sim<Map>) {
    (0..CROWD).filter(|id| id % 50 != 0).for_each(|id| drop(sim.server().props.remove(id)));
}

fn move_survivors(sim: &mut Sim<Map>, stamp: u32) {
    survivors().for_each(|id| sim.server().props.update(id, |prop| prop.stamp(stamp)).unwrap());
    sim.step();
    sim.server().check_invariants().unwrap();
}

#[test]
fn the_survivors_of_a_mass_removal_cost_the_bytes_of_a_fresh_set() {
    let [fresh, thinned] = [50, 1].map(|step| {
        let (mut sim, client) = crowded(step, Link::default());
        thin_out(&mut sim);
        sim.run(45);
        let before = sim.bytes_sent(client);
        (1..=30).for_each(|stamp| move_survivors(&mut sim, stamp));
        sim.bytes_sent(client) - before
    });
    assert!(thinned < fresh * 5 / 4, "{thinned} bytes, and {fresh} in a fresh set");
}

#[test]
fn gathering_the_survivors_tells_the_game_only_of_what_it_wrote() {
    let (mut sim, client) = crowded(1, Link::default());
    thin_out(&mut sim);
    sim.run(3);
    told(&mut sim.client(client).props);
    for stamp in 1..60 {
        survivors()
            .for_each(|id| sim.server().props.update(id, |prop| prop.stamp(stamp * u32::from(id == 100))).unwrap());
        sim.step();
        assert_eq!(told(&mut sim.client(client).props), ["~100"]);
        let published = Vec::from_iter(sim.server().props.published());
        assert!(matches!(published[..], [Published::Changed { id: 100, .. }]), "at {stamp}");
    }
}

#[test]
fn gathering_the_survivors_is_right_on_a_bad_link_and_owes_nothing_to_hidden_records() {
    let [alone, beside_hidden] = [0, 3000].map(|hidden| {
        let (mut sim, client) = crowded(1, bad_link());
        (CROWD..CROWD + hidden).for_each(|id| sim.server().props.add(id, 1, Prop::default()).unwrap());
        sim.step();
        (CROWD..CROWD + hidden).filter(|id| id % 9 != 0).for_each(|id| drop(sim.server().props.remove(id)));
        sim.step();
        thin_out(&mut sim);
        let mut latest = vec![0; CROWD as usize];
        for stamp in 1..=70 {
            sim.server().props.add(-i64::from(stamp), 0, Prop::default()).unwrap();
            move_survivors(&mut sim, stamp);
            for id in survivors() {
                let held = sim.client(client).props.get(id).unwrap().stamp;
                assert!((std::mem::replace(&mut latest[id as usize], held)..=stamp).contains(&held));
            }
        }
        sim.run(60);
        assert!(survivors().all(|id| sim.client(client).props.get(id).unwrap().stamp == 70));
        assert_eq!(sim.client(client).props.len(), survivors().count() + 70);
        sim.digest(client)
    });
    assert_eq!(alone, beside_hidden);
}

/// A server with a record under each of many keys that everyone sees, and of `hidden` more that nobody does.
fn many_keys(hidden: i64) -> Sim<Map> {
    let mut sim = Sim::<Map>::new(1, tight());
    for id in 0..CROWD + hidden {
        sim.server().props.add(id, id, Prop::default()).unwrap();
        sim.server().props.audience(id, if id < CROWD { To::All } else { To::Nobody });
    }
    sim.server().props.key_priority(CROWD - 1, Priority::HIGH);
    sim.step();
    sim
}

#[test]
fn a_join_of_many_keys_is_synced_only_with_all_of_them_and_loses_none_that_moves() {
    let [alone, beside_hidden] = [0, 1000].map(|hidden| {
        let mut sim = many_keys(hidden);
        let client = sim.connect(Link::default());
        (CROWD..CROWD + hidden).for_each(|id| sim.server().props.audience(id, To::except(client)));
        sim.step();
        assert!(sim.client(client).props.contains(CROWD - 1) && sim.client(client).props.contains(0));
        assert_eq!(sim.client(client).progress().total, CROWD as u64);
        sim.server().props.route(0, CROWD - 2).unwrap();
        sim.server().props.audience(CROWD - 3, To::Nobody);
        while !sim.client(client).is_synced() {
            sim.step();
            sim.server().check_invariants().unwrap();
            assert!(sim.client(client).props.contains(0));
        }
        assert_eq!(sim.client(client).props.len(), CROWD as usize - 1);
        sim.digest(client)
    });
    assert_eq!(alone, beside_hidden);
}

#[test]
fn a_join_whose_first_keys_have_gone_out_of_sight_still_waits_for_the_rest() {
    let mut sim = many_keys(0);
    let client = sim.connect(Link::default());
    sim.step();
    (0..2000).for_each(|id| sim.server().props.audience(id, To::Nobody));
    while !sim.client(client).is_synced() {
        sim.step();
    }
    assert_eq!(sim.client(client).props.len(), CROWD as usize - 2000);
}

#[test]
fn a_key_that_is_hidden_in_the_middle_of_a_join_does_not_count_in_its_progress() {
    let [alone, beside_hidden] = [0, 500].map(|hidden| {
        let mut sim = many_keys(0);
        let client = sim.connect(Link::default());
        sim.step();
        sim.server().props.audience(CROWD - 2, To::Nobody);
        sim.step();
        (CROWD..CROWD + hidden).for_each(|id| sim.server().props.add(id, CROWD - 2, Prop::default()).unwrap());
        sim.server().catch_up(client);
        sim.step();
        (sim.client(client).progress().total, sim.digest(client))
    });
    assert_eq!(alone, beside_hidden);
}

#[test]
fn a_client_that_keeps_rejoining_a_group_of_many_keys_is_owed_each_once() {
    let mut sim = many_keys(0);
    let group = sim.server().new_group();
    (0..CROWD).for_each(|id| sim.server().props.audience(id, group));
    let client = sim.connect(Link::default());
    for _ in 0..3 {
        sim.server().add_to_group(group, client);
        sim.step();
        sim.server().remove_from_group(group, client);
        sim.step();
    }
    sim.server().add_to_group(group, client);
    sim.server().catch_up(client);
    sim.step();
    assert_eq!(sim.client(client).progress().total, CROWD as u64);
}

#[test]
fn a_shutdown_in_the_middle_of_a_join_of_many_keys_delivers_them_all() {
    let mut sim = many_keys(0);
    let client = sim.connect(Link::default());
    sim.run(2);
    sim.server().shut_down();
    sim.run(2);
    assert_eq!(sim.client(client).props.len(), CROWD as usize);
}
