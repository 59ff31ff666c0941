//! Grids that are exact or have three axes, and records that are viewpoints.

use crate::common::*;
use crate::town::*;
use std::collections::HashSet;

const RADIUS: f32 = 40.0;
const MARGIN: f32 = 4.0;
const EXACT: Grid = Grid::new(32.0, RADIUS).margin(MARGIN).exact();

fn exact_town() -> (Sim<Town>, [ClientId; 2]) {
    let (mut sim, clients) = town();
    sim.server().signs.on_grid(EXACT, |sign| sign.at);
    sim.server().heroes.on_grid_as_viewers(EXACT, |hero| hero.at);
    (sim, clients)
}

#[test]
fn a_record_comes_into_sight_at_the_radius_and_goes_a_margin_beyond_whichever_side_moves() {
    for record_moves in [true, false] {
        let (mut sim, [ann, _]) = exact_town();
        let hero = sim.server().heroes.spawn(ann, body(0.0)).unwrap();
        sim.server().signs.add(1, body(0.0)).unwrap();
        let walk =
            [(88.0, false), (40.5, false), (40.0, true), (44.0, true), (44.5, false), (41.0, false), (1.0, true)];
        for (distance, is_seen) in walk {
            if record_moves {
                sim.server().signs.update(1, |f| f.at([0.0, -distance])).unwrap();
            } else {
                sim.server().heroes.update(hero, |f| f.at([-distance, 0.0])).unwrap();
            }
            assert_eq!(sim.server().signs.is_seen_by(1, ann), is_seen, "at {distance}");
            sim.step();
            assert_eq!(sim.client(ann).signs.contains(1), is_seen, "at {distance}");
        }
    }
}

#[test]
fn an_exact_grid_agrees_with_measuring_every_pair_while_all_of_them_move() {
    let (mut sim, clients) = exact_town();
    let (mut random, mut seen, mut sightings) = (fastrand::Rng::with_seed(1), HashSet::new(), 0);
    let mut wander = |body: &mut Body| {
        let reach = if random.u8(..20) == 0 { 100 } else { 3 };
        body.at = body.at.map(|at| (at + random.i32(-reach..=reach) as f32).clamp(-90.0, 90.0));
    };
    let heroes = clients.map(|client| sim.server().heroes.spawn(client, body(0.0)).unwrap());
    for id in 0..40 {
        sim.server().signs.add(id, body(0.0)).unwrap();
    }
    for tick in 0..300 {
        for id in (0..40).filter(|id| (id + tick) % 3 == 0) {
            sim.server().signs.edit(id, &mut wander).unwrap();
        }
        sim.server().heroes.edit(heroes[tick as usize % 2], &mut wander).unwrap();
        sim.step();
        for (client, hero) in clients.into_iter().zip(heroes) {
            let (server, copy) = sim.both(client);
            let eye = server.heroes.get(hero).unwrap().at;
            for (id, sign) in server.signs.iter() {
                let reach = if seen.remove(&(client, id)) { RADIUS + MARGIN } else { RADIUS };
                let is_seen = (sign.at[0] - eye[0]).hypot(sign.at[1] - eye[1]) <= reach;
                assert_eq!(copy.signs.contains(id), is_seen, "sign {id} in tick {tick}");
                if is_seen {
                    seen.insert((client, id));
                    sightings += 1;
                }
            }
        }
    }
    assert!((2000..20_000).contains(&sightings), "{sightings}");
}

#[test]
fn a_record_just_beyond_the_radius_costs_nothing_though_its_cell_is_in_view() {
    let bytes = |x: Option<f32>| {
        let (mut sim, [ann, _]) = exact_town();
        sim.server().heroes.spawn(ann, body(0.0)).unwrap();
        if let Some(x) = x {
            sim.server().signs.add(1, body(x)).unwrap();
        }
        sim.server().signs.add(2, body(35.0)).unwrap();
        for tick in 0..10 {
            for id in ids(sim.server().signs.iter()) {
                sim.server().signs.edit(id, |sign| sign.at[1] = tick as f32).unwrap();
            }
            sim.step();
        }
        sim.digest(ann)
    };
    assert_eq!(bytes(Some(41.0)), bytes(None));
    assert_ne!(bytes(Some(39.0)), bytes(None));
}

#[test]
fn a_message_to_a_records_viewers_is_as_exact_as_its_grid() {
    let (mut sim, [ann, bob]) = exact_town();
    let server = sim.server();
    server.heroes.spawn(ann, body(0.0)).unwrap();
    server.heroes.spawn(bob, body(-2.0)).unwrap();
    server.signs.add(1, body(39.0)).unwrap();
    server.shouts.send(server.signs.viewers_of_record(1).unwrap(), &1).unwrap();
    assert_eq!(hearers(&mut sim), [ann]);
}

#[test]
fn a_record_on_a_grid_is_also_seen_in_an_area_that_it_is_added_to() {
    for grid in [GRID, GRID.exact()] {
        let (mut sim, [ann, bob]) = town();
        let server = sim.server();
        server.signs.on_grid(grid, |sign| sign.at);
        server.areas.look_from(ann, grid, [0.0, 0.0]).unwrap();
        server.signs.add(1, body(0.0)).unwrap();
        let mut viewers_after = |change: fn(&mut TownServer) -> Result<(), Error>| {
            change(sim.server()).unwrap();
            sim.step();
            those(&mut sim, |client| client.signs.contains(1))
        };
        assert_eq!(viewers_after(|server| server.signs.add_to_area(1, BARN)), [ann, bob]);
        assert_eq!(viewers_after(|server| server.signs.update(1, |f| f.at([99.0, 0.0]))), [bob]);
        assert_eq!(viewers_after(|server| server.signs.remove_from_area(1, BARN)), []);
        assert_eq!(viewers_after(|server| server.signs.move_to(1, YARD)), [ann]);
        assert_eq!(viewers_after(|server| server.signs.move_to(1, Place::Usual)), []);
        assert_eq!(viewers_after(|server| server.signs.update(1, |f| f.at([1.0, 0.0]))), [ann]);
    }
}

#[test]
fn a_predicted_hero_sees_from_where_its_inputs_take_it() {
    let (mut sim, [ann, bob]) = exact_town();
    let hero = sim.server().heroes.spawn(ann, body(0.0)).unwrap();
    sim.server().signs.add(1, body(60.0)).unwrap();
    sim.server().areas.look_from(bob, EXACT, [-30.0, 0.0]).unwrap();
    play(&mut sim, SETTLE, &RUNNING);
    assert_eq!(those(&mut sim, |client| client.heroes.contains(hero)), [ann, bob]);
    assert_eq!(those(&mut sim, |client| client.signs.contains(1)), []);
    play(&mut sim, 100, &RUNNING);
    assert_eq!(those(&mut sim, |client| client.heroes.contains(hero)), [ann]);
    assert_eq!(those(&mut sim, |client| client.signs.contains(1)), [ann]);
    sim.server().heroes.control(bob, hero).unwrap();
    sim.step();
    assert_eq!(those(&mut sim, |client| client.signs.contains(1)), [bob]);
}

#[test]
fn a_clients_spawn_is_a_viewpoint_only_if_a_referee_allows_it() {
    for (verdict, gains_sight) in [(None, false), (Some(Verdict::Usual), false), (Some(Verdict::Allow), true)] {
        let (mut sim, [ann, _]) = town();
        let server = sim.server();
        server.carts.on_grid_as_viewers(GRID, |cart| cart.at);
        server.signs.on_grid(GRID, |sign| sign.at);
        server.areas.look_from(ann, GRID, [0.0, 0.0]).unwrap();
        server.signs.add(1, body(200.0)).unwrap();
        server.signs.add(2, body(-200.0)).unwrap();
        let run = |sim: &mut Sim<Town>| {
            for _ in 0..4 {
                sim.step_server_with(|server| {
                    if let Some(verdict) = &verdict {
                        server.carts.referee(|_| verdict.clone());
                    }
                });
                sim.step_clients();
            }
        };
        let [far, near] = [200.0, 0.0].map(|x| sim.client(ann).carts.spawn(body(x)).unwrap());
        run(&mut sim);
        assert_eq!([far, near].map(|id| sim.server().carts.contains(id)), [gains_sight, true]);
        sim.client(ann).carts.update(near, |f| f.at([-200.0, 0.0])).unwrap();
        run(&mut sim);
        assert_eq!(told(sim.client(ann).signs.changes()), if gains_sight { "+1 +2" } else { "" });
    }
}

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
struct Ship {
    at: [f32; 3],
    #[lync(follows(owner))]
    carrier: Reference<Ship>,
}

#[schema]
struct Space {
    ships: Set<Ship>,
}

fn ship(at: [f32; 3]) -> Ship {
    Ship { at, carrier: Reference::NONE }
}

#[test]
fn a_grid_on_three_axes_goes_by_height_too() {
    let cubes = GRID.three_axes();
    for (grid, expected) in [(cubes, vec![0, 1, 2]), (cubes.exact(), vec![0, 1])] {
        let (mut sim, [ann]) = start::<Space, 1>(Config::default());
        let ships = &mut sim.server().ships;
        ships.on_grid_as_viewers(grid, |ship| ship.at);
        for (id, at) in (0..).zip([[0.0; 3], [4.0, 4.0, -4.0], [4.0, 4.0, 5.0], [0.0, 0.0, 50.0]]) {
            ships.add(id, ship(at)).unwrap();
        }
        ships.give(0, ann).unwrap();
        sim.step();
        assert_eq!(ids(sim.client(ann).ships.iter()), expected);
        sim.server().ships.update(0, |f| f.at([0.0, 0.0, 45.0])).unwrap();
        sim.step();
        assert_eq!(ids(sim.client(ann).ships.iter()), [0, 3]);
    }
}

#[test]
fn a_viewpoint_that_follows_an_owner_changes_hands_in_the_same_flush() {
    for grid in [GRID.three_axes(), GRID.three_axes().exact()] {
        let (mut sim, [ann, bob]) = start::<Space, 2>(Config::default());
        let ships = &mut sim.server().ships;
        ships.on_grid_as_viewers(grid, |ship| ship.at);
        ships.add(0, ship([0.0; 3])).unwrap();
        ships.add(1, Ship { carrier: ships.reference(0).unwrap(), ..ship([100.0; 3]) }).unwrap();
        ships.add(2, ship([101.0; 3])).unwrap();
        for (owner, other) in [(ann, bob), (bob, ann)] {
            sim.server().ships.give(0, owner).unwrap();
            sim.step();
            assert_eq!([owner, other].map(|client| sim.client(client).ships.len()), [3, 0]);
        }
    }
}

#[test]
fn a_last_message_on_an_exact_grid_goes_by_where_the_record_was_when_it_was_removed() {
    let (mut sim, [ann, bob]) = exact_town();
    sim.server().heroes.spawn(ann, body(0.0)).unwrap();
    sim.server().heroes.spawn(bob, body(300.0)).unwrap();
    sim.server().signs.add(1, body(300.0)).unwrap();
    sim.step();
    let server = sim.server();
    server.signs.update(1, |f| f.at([1.0, 0.0])).unwrap();
    server.signs.add(2, body(2.0)).unwrap();
    for id in [1, 2] {
        server.shouts.send(server.signs.viewers_of_record(id).unwrap(), &0).unwrap();
        server.signs.remove(id).unwrap();
    }
    sim.step();
    assert_eq!([ann, bob].map(|client| sim.client(client).shouts.messages().count()), [2, 0]);
}

#[test]
fn an_army_of_viewpoints_sees_exactly_what_is_near_any_of_them() {
    let (mut sim, [ann, _]) = town();
    let server = sim.server();
    server.signs.on_grid(EXACT, |sign| sign.at);
    server.plain.on_grid_as_viewers(EXACT, |unit| unit.at);
    let mut random = fastrand::Rng::with_seed(1);
    let mut scatter = |count| Vec::from_iter((0..count).map(|_| [(); 2].map(|()| f32::from(random.i16(-500..500)))));
    let (units, signs): (Vec<[f32; 2]>, Vec<[f32; 2]>) = (scatter(100), scatter(500));
    for &at in &units {
        let id = server.plain.insert(Body { at, ..body(0.0) }).unwrap();
        server.plain.give(id, ann).unwrap();
    }
    for (id, &at) in (0..).zip(&signs) {
        server.signs.add(id, Body { at, ..body(0.0) }).unwrap();
    }
    sim.run(5);
    let is_near = |[x, y]: [f32; 2]| units.iter().any(|unit| (unit[0] - x).hypot(unit[1] - y) <= RADIUS);
    let near = Vec::from_iter((0..).zip(&signs).filter(|&(_, &at)| is_near(at)).map(|(id, _)| id));
    assert!((100..400).contains(&near.len()));
    assert_eq!(ids(sim.client(ann).signs.iter()), near);
}
