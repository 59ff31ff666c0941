//! Who sees what.

use crate::world::*;
use lync::prelude::*;
use lync::sim::{Link, Sim};

fn three_clients() -> (Sim<World>, [ClientId; 3]) {
    let mut sim = Sim::<World>::new(3, Config::default());
    let clients = [(); 3].map(|()| sim.connect(Link::default()));
    sim.server().units.add(1, unit(0)).unwrap();
    (sim, clients)
}

fn viewers(sim: &mut Sim<World>, clients: [ClientId; 3]) -> [bool; 3] {
    sim.step();
    clients.map(|client| sim.client(client).units.contains(1))
}

#[test]
fn every_form_of_audience_reaches_exactly_its_clients() {
    let (mut sim, clients @ [a, b, c]) = three_clients();
    let group = sim.server().new_group();
    [b, c].into_iter().for_each(|client| sim.server().add_to_group(group, client));
    assert_eq!(viewers(&mut sim, clients), [false; 3]);
    for (to, expected) in [
        (To::All, [true, true, true]),
        (a.into(), [true, false, false]),
        (group.into(), [false, true, true]),
        ([a, c].into(), [true, false, true]),
        (To::from(a).and(group), [true, true, true]),
        (To::except(b), [true, false, true]),
        (To::except(group), [true, false, false]),
        (To::except(group).and(b), [true, true, false]),
        (To::except([a, b]), [false, false, true]),
        (To::except(a).and(group), [false, true, true]),
        (To::from(group).without(b), [false, false, true]),
        (To::except(group).with(c), [true, false, true]),
        (To::Nobody, [false, false, false]),
    ] {
        assert_eq!(clients.map(|client| sim.server().reaches(&to, client)), expected, "{to:?}");
        sim.server().units.audience(0, to.clone());
        assert_eq!(viewers(&mut sim, clients), expected, "{to:?}");
    }
}

#[test]
fn audiences_follow_groups_and_newcomers() {
    let (mut sim, clients @ [a, b, _]) = three_clients();
    let group = sim.server().new_group();
    sim.server().units.audience(0, To::except(group));
    sim.server().add_to_group(group, a);
    assert_eq!(viewers(&mut sim, clients), [false, true, true]);
    sim.server().remove_from_group(group, a);
    sim.server().add_to_group(group, b);
    let late = sim.connect(Link::default());
    assert_eq!(viewers(&mut sim, [a, b, late]), [true, false, true]);
    sim.disconnect(b);
    assert_eq!(sim.server().group_members(group).count(), 0);
    sim.server().add_to_group(group, a);
    sim.server().units.audience(0, group);
    assert_eq!(viewers(&mut sim, [a, late, late]), [true, false, false]);
    sim.server().remove_group(group);
    assert_eq!(viewers(&mut sim, [a; 3]), [false; 3]);
}

#[test]
fn hiding_a_key_from_a_client_overrides_its_groups() {
    let (mut sim, clients @ [a, b, c]) = three_clients();
    let group = sim.server().new_group();
    [a, b].into_iter().for_each(|client| sim.server().add_to_group(group, client));
    sim.server().units.audience(0, group);
    sim.server().units.hide(0, a);
    sim.server().units.show(0, c);
    assert_eq!(viewers(&mut sim, clients), [false, true, true]);
}

#[test]
fn with_key_equal_to_id_each_record_has_its_own_audience() {
    let (mut sim, [a, b, _]) = three_clients();
    let scouts = &mut sim.server().scouts;
    (1..=2).for_each(|id| scouts.add(id, Scout { level: 1 }).unwrap());
    scouts.audience(1, a);
    scouts.show(2, b);
    sim.step();
    assert_eq!([a, b].map(|client| told(&mut sim.client(client).scouts)), [["+1"], ["+2"]]);
}

#[test]
fn a_public_set_that_is_shut_stays_shut_while_it_is_empty() {
    let (mut sim, client) = watched(Config::default());
    sim.server().dots.audience((), To::Nobody);
    sim.run(3);
    sim.server().dots.add(1, dot(1)).unwrap();
    sim.run(3);
    assert!(sim.client(client).dots.is_empty());
}

#[test]
fn a_routing_key_moves_a_record_without_changing_it() {
    let (mut sim, [a, b, both]) = three_clients();
    let cells = &mut sim.server().cells;
    cells.audience((0, 0), [a, both]);
    cells.audience((0, 1), [b, both]);
    cells.add(1, (0, 0), dot(1)).unwrap();
    sim.step();
    [a, both].into_iter().for_each(|client| assert_eq!(told(&mut sim.client(client).cells), ["+1"]));
    sim.server().cells.route(1, (0, 1)).unwrap();
    sim.step();
    assert_eq!(sim.server().cells.key(1), Some(&(0, 1)));
    assert_eq!([a, b, both].map(|client| told(&mut sim.client(client).cells).concat()), ["-1", "+1", ""]);
}

#[test]
fn a_record_that_changes_key_along_with_its_viewer_never_vanishes() {
    let (mut sim, client) = watched(tight());
    sim.server().units.add(1, unit(0)).unwrap();
    sim.step();
    told(&mut sim.client(client).units);
    sim.set_link(client, bad_link());
    sim.server().units.audience(200, client);
    crowd(sim.server(), 200, 40);
    for team in 1..100 {
        let units = &mut sim.server().units;
        units.update(1, |f| f.team(team).pos([team.into(), 0.0])).unwrap();
        units.audience(team - 1, To::Nobody);
        units.audience(team, client);
        sim.step();
        assert!(!told(&mut sim.client(client).units).iter().any(|sign| sign == "-1" || sign == "+1"));
    }
    until(&mut sim, 200, |sim| {
        sim.client(client).units.get(1).is_some_and(|unit| (unit.team, unit.pos[0]) == (99, 99.0))
    });
}

#[test]
fn a_removal_overtakes_the_backlog_and_tells_nothing_of_its_own_flush() {
    let (mut sim, client) = watched(tight());
    sim.server().units.add(1, unit(0)).unwrap();
    sim.server().units.audience(1, client);
    crowd(sim.server(), 1, 50);
    until(&mut sim, 5, |sim| told(&mut sim.client(client).units).contains(&"+1".into()));
    sim.server().units.update(1, |f| f.hp(13).pos([13.0; 2])).unwrap();
    sim.server().units.audience(0, To::Nobody);
    sim.step();
    let first = sim.client(client).units.changes().next();
    assert!(matches!(first, Some(Change::Removed { id: 1, record, .. }) if *record == unit(0)), "{first:?}");
}

#[test]
fn a_key_is_forgotten_once_it_has_no_records_and_no_possible_viewer() {
    let (mut sim, [a, b, _]) = three_clients();
    let units = &mut sim.server().units;
    units.audience(0, a);
    units.audience(1, b);
    units.audience(2, To::Nobody);
    sim.step();
    assert_eq!(sim.server().units.key_count(), 2);
    sim.disconnect(a);
    sim.disconnect(b);
    sim.step();
    assert_eq!(sim.server().units.key_count(), 1);
    sim.server().units.remove(1).unwrap();
    sim.step();
    assert_eq!(sim.server().units.key_count(), 0);
}

/// The hash of all that a viewer of teams 0 and 1 is sent, while `noisy_team` is busy.
fn digest_beside(noisy_team: Option<u8>) -> u64 {
    let (mut sim, client) = watched(tight());
    let other = sim.connect(Link::default());
    sim.set_link(client, bad_link());
    sim.server().units.audience(7, other);
    for tick in 0..200 {
        let units = &mut sim.server().units;
        if let Some(team) = noisy_team {
            (0..3).for_each(|n| units.add(1000 + 3 * tick + n, unit(team)).unwrap());
            units.update(1000 + tick, |f| f.hp(1).pos([tick as f32; 2])).unwrap();
            _ = units.remove(999 + tick);
            units.audience(8 + tick as u8, other);
        }
        units.audience(1, if tick % 20 < 15 { client.into() } else { To::Nobody });
        units.add(tick, Unit { note: "n".repeat(300), ..unit(tick as u8 % 2) }).unwrap();
        (0..tick).step_by(3).for_each(|id| _ = units.update(id, |f| f.pos([tick as f32, id as f32])));
        _ = units.remove(tick - 50);
        sim.step();
    }
    sim.digest(client)
}

#[test]
fn hidden_keys_make_no_difference_to_the_bytes() {
    assert_eq!(digest_beside(Some(7)), digest_beside(None));
    assert_ne!(digest_beside(Some(1)), digest_beside(None));
}

#[test]
fn hidden_records_make_no_difference_to_where_records_go_after_a_clear() {
    let digest = |hidden: i64| {
        let (mut sim, client) = watched(Config::default());
        (0..hidden).for_each(|id| sim.server().units.add(1000 + id, unit(9)).unwrap());
        for id in 0..400 {
            if id == 200 {
                (0..hidden).for_each(|id| _ = sim.server().units.remove(1000 + id).unwrap());
                sim.step();
            }
            sim.server().units.add(id, unit(0)).unwrap();
        }
        sim.run(3);
        sim.server().units.clear();
        (0..400).for_each(|id| sim.server().units.add(id, unit(0)).unwrap());
        sim.run(3);
        sim.digest(client)
    };
    assert_eq!(digest(0), digest(300));
}

#[test]
fn a_client_that_is_in_or_out_by_name_stays_so_when_a_group_is_listed_afterwards() {
    let (mut sim, client) = watched(Config::default());
    let server = sim.server();
    let group = server.new_group();
    server.add_to_group(group, client);
    server.units.audience(1, To::from(client).without(client).and(group));
    server.units.audience(2, To::All.with(client).and(group));
    (1..=2).for_each(|team| server.units.add(team.into(), unit(team)).unwrap());
    sim.step();
    assert_eq!(told(&mut sim.client(client).units), ["+2"]);
}
