//! How a rider is drawn, predicted and rewound.

use crate::game::{bad, ms, steady};
use crate::riders::*;
use lync::motion::{Pose2, Posed};
use lync::prelude::*;
use lync::sim::{Link, Sim, Turn};

const GO: Pedals = Pedals { go: true, aim: None };

/// Two players whose clocks have settled.
fn yard(seed: u64, link: Link) -> (Sim<Yard>, [ClientId; 2]) {
    let mut sim = Sim::<Yard>::new(seed, Config { tick_hz: 60, ..Config::default() });
    let players = [(); 2].map(|()| sim.connect(link));
    sim.run_for(ms(3000), |_| ());
    (sim, players)
}

#[test]
fn a_rider_never_slides_against_its_parent_whichever_is_predicted() {
    let (mut sim, [driver, _]) = yard(1, bad());
    let (seat, server) = (Pose2::new([1.0, 0.5], 0.3), sim.server());
    server.lifts.add(1, Lift::at(500.0, 0.0)).unwrap();
    let car = server.cars.spawn(driver, Car { deck: server.lifts.reference(1).unwrap(), ..Car::at(2.0, 0.0) }).unwrap();
    let gunner = Gunner { pos: seat.position, angle: seat.angle, seat: server.cars.reference(car).unwrap() };
    server.gunners.add(1, gunner).unwrap();
    let (mut ticks, mut frames) = (0, 0);
    sim.run_for(ms(6000), |turn| match turn {
        Turn::Server(server) => {
            ticks += 1;
            move_lifts(server);
        }
        Turn::Client(_, client) => {
            client.cars.input(&Pedals { go: ticks > 180, aim: None }).unwrap();
            let Ok(gunner) = client.gunners.world_pose(1, (&client.cars, &client.lifts)) else { return };
            let (Ok(car), Some(lift)) = (client.cars.world_pose(car, &client.lifts), client.lifts.get(1)) else {
                return;
            };
            assert!(distance(gunner, car * seat) < 2e-3 && (gunner.angle - (car * seat).angle).abs() < 1e-3);
            assert!(ticks > 180 || distance(car, lift.pose() * Pose2::at([2.0, 0.0])) < 2e-3);
            frames += 1;
        }
    });
    assert!(frames > 650);
    assert_eq!(sim.client(driver).cars.stats().corrected, 0, "a moving parent is no reason for a correction");
}

#[test]
fn a_seated_rider_costs_no_bytes() {
    let bytes = |gunners: i64| {
        let (mut sim, [driver, watcher]) = yard(1, steady(20));
        let server = sim.server();
        let car = server.cars.spawn(driver, Car::at(0.0, 0.0)).unwrap();
        for id in 0..gunners {
            let seat = server.cars.reference(car).unwrap();
            server.gunners.add(id, Gunner { seat, ..Gunner::at(1.0, 0.0) }).unwrap();
        }
        let drive = |turn: Turn<Yard>| {
            if let Turn::Client(_, client) = turn {
                client.cars.input(&GO).unwrap();
            }
        };
        sim.run_for(ms(1000), drive);
        let before = sim.bytes_sent(watcher);
        sim.run_for(ms(2000), drive);
        sim.bytes_sent(watcher) - before
    };
    assert_eq!(bytes(20), bytes(0));
}

/// What a car's driver and a watcher draw of it, as it goes from the ground to a lift, to another and back, far from
/// the origin. `write` puts it on a lift or on none.
fn ferry(seed: u64, link: Link, write: fn(&mut YardServer, i64, Reference<Lift>)) -> [Vec<Pose2>; 2] {
    let (mut sim, players) = yard(seed, link);
    let server = sim.server();
    server.lifts.add(1, Lift::at(490.0, 300.0)).unwrap();
    server.lifts.add(2, Lift { angle: 0.1, ..Lift::at(495.0, 310.0) }).unwrap();
    let car = server.cars.spawn(players[0], Car::at(500.0, 300.0)).unwrap();
    let (mut ticks, mut paths) = (0, [Vec::new(), Vec::new()]);
    sim.run_for(ms(10_500), |turn| match turn {
        Turn::Server(server) => {
            ticks += 1;
            move_lifts(server);
            if ticks % 60 == 0 {
                write(server, car, server.lifts.reference(ticks / 60 % 3).unwrap_or_default());
            }
        }
        Turn::Client(player, client) => {
            client.cars.input(&Pedals::default()).unwrap();
            if ticks > 40 {
                let drawn = client.cars.world_pose(car, &client.lifts).unwrap();
                paths[usize::from(player == players[1])].push(drawn);
            }
        }
    });
    paths
}

#[test]
fn boarding_changing_parents_and_alighting_neither_glide_nor_pop() {
    let board = |server: &mut YardServer, car, lift| server.cars.board(car, lift, &server.lifts).unwrap();
    // The same by hand, with nothing to say that it is a jump.
    let update = |server: &mut YardServer, car, lift| {
        let frame = server.lifts.resolve(lift).map(|(_, lift)| lift.pose()).unwrap_or_default();
        let local = frame.inverse() * server.cars.world_pose(car, &server.lifts).unwrap();
        server.cars.update(car, |f| f.deck(lift).pos(local.position).angle(local.angle)).unwrap();
    };
    for seed in 0..12 {
        let link = if seed == 0 { steady(75) } else { Link { loss: 0.1, ..bad() } };
        for path in ferry(seed, link, if seed % 2 == 0 { board } else { update }) {
            // The driver's timeline is over a dozen frames from the lifts', and the frames are hundreds apart.
            assert!(longest_step(&path) < 3.5, "seed {seed}: a step of {}", longest_step(&path));
            assert!(distance(path[0], path[path.len() - 1]) > 5.0 * FAST);
        }
    }
}

#[test]
fn a_change_of_parent_that_is_also_a_teleport_shows_at_once() {
    let respawn = |server: &mut YardServer, car, lift: Reference<Lift>| {
        let pos = if lift == Reference::NONE { [-1000.0, 0.0] } else { [0.0, 0.0] };
        server.cars.update(car, |f| f.deck(lift).pos(pos)).unwrap();
    };
    for path in ferry(3, bad(), respawn) {
        assert!(path.iter().all(|pose| pose.position[0] > 400.0 || (pose.position[0] + 1000.0).abs() < 0.01));
        assert!(path.iter().any(|pose| pose.position[0] < 0.0));
    }
}

#[test]
fn a_rider_that_changes_hands_as_it_boards_is_not_blended_across_frames() {
    let take_turns = |server: &mut YardServer, car, lift| {
        server.cars.board(car, lift, &server.lifts).unwrap();
        let player = server.clients().min().unwrap();
        match server.cars.controller(car) {
            Some(_) => server.cars.release(player),
            None => server.cars.control(player, car).unwrap(),
        }
    };
    for seed in 0..6 {
        let [path, _] = ferry(seed, bad(), take_turns);
        assert!(longest_step(&path) < 3.5, "seed {seed}: a step of {}", longest_step(&path));
    }
}

#[test]
fn a_removed_parent_drops_its_rider_where_it_was_on_every_screen() {
    for seed in 0..6 {
        let (mut sim, players) = yard(seed, bad());
        let server = sim.server();
        let car = server.cars.spawn(players[0], Car::at(500.0, 300.0)).unwrap();
        server.gunners.add(1, Gunner { seat: server.cars.reference(car).unwrap(), ..Gunner::at(1.0, 0.0) }).unwrap();
        let (mut ticks, mut last, mut paths) = (0, Pose2::default(), [Vec::new(), Vec::new()]);
        sim.run_for(ms(4000), |turn| match turn {
            Turn::Server(server) => {
                ticks += 1;
                if ticks == 120 {
                    last = server.gunners.world_pose(1, &server.cars).unwrap();
                    server.cars.remove(car).unwrap();
                }
            }
            Turn::Client(player, client) => {
                client.cars.input(&GO).unwrap();
                if ticks > 60 {
                    let drawn = client.gunners.world_pose(1, &client.cars).unwrap();
                    paths[usize::from(player == players[1])].push(drawn);
                }
            }
        });
        assert_eq!(sim.server().gunners.get(1).unwrap().seat, Reference::NONE);
        for path in paths {
            assert!(longest_step(&path) < 3.5, "seed {seed}: a step of {}", longest_step(&path));
            assert!(distance(path[path.len() - 1], last) < 0.01);
        }
    }
}

#[test]
fn a_rider_is_rewound_to_where_each_shooter_drew_it() {
    let (mut sim, [driver, _]) = yard(1, steady(75));
    let server = sim.server();
    server.lifts.add(1, Lift::at(500.0, 0.0)).unwrap();
    let car = server.cars.spawn(driver, Car { deck: server.lifts.reference(1).unwrap(), ..Car::at(2.0, 0.0) }).unwrap();
    server.gunners.add(1, Gunner { seat: server.cars.reference(car).unwrap(), ..Gunner::at(1.0, 0.0) }).unwrap();
    let (mut ticks, mut shots) = (0, 0);
    sim.run_for(ms(5000), |turn| match turn {
        Turn::Server(server) => {
            ticks += 1;
            move_lifts(server);
            server.gunners.update(1, |f| f.pos([(ticks as f32 * 0.1).sin(), 0.0])).unwrap();
            for input in server.cars.step() {
                let Some(aim) = input.aim.map(Pose2::at) else { continue };
                let parents = (server.cars.seen_by(&input), server.lifts.seen_by(&input));
                let seen = server.gunners.seen_by(&input).world_pose(1, &parents).unwrap();
                // A driver's own car is as it is now, which is up to one step from where it was drawn.
                let slack = if input.client() == driver { 1.1 * FAST / 60.0 } else { 2e-3 };
                assert!(distance(seen, aim) < slack, "{} off", distance(seen, aim));
                assert!(distance(server.gunners.world_pose(1, (&server.cars, &server.lifts)).unwrap(), aim) > 0.5);
                shots += 1;
            }
        }
        Turn::Client(_, client) => {
            let drawn = client.gunners.world_pose(1, (&client.cars, &client.lifts)).ok().filter(|_| ticks > 90);
            client.cars.input(&Pedals { go: true, aim: drawn.map(|pose| pose.position) }).unwrap();
        }
    });
    assert!(shots > 350);
}

#[test]
fn a_rewound_rider_is_on_the_parent_of_its_time_and_not_on_a_later_holder_of_the_id() {
    let (mut sim, _) = yard(1, steady(10));
    let server = sim.server();
    server.lifts.add(1, Lift::at(100.0, 0.0)).unwrap();
    server.cars.add(1, Car { deck: server.lifts.reference(1).unwrap(), ..Car::at(2.0, 0.0) }).unwrap();
    let then = server.tick();
    sim.run(3);
    sim.server().lifts.remove(1).unwrap();
    sim.server().lifts.add(1, Lift::at(-100.0, 0.0)).unwrap();
    sim.run(3);
    let server = sim.server();
    for lifts_at in [then - 2, then, server.tick()] {
        let lifts = server.lifts.history().at(lifts_at.into());
        let seen = server.cars.history().at(then.into()).world_pose(1, &lifts).unwrap();
        assert!(distance(seen, Pose2::at([102.0, 0.0])) < 2e-3);
    }
}

#[test]
fn a_client_on_a_thin_budget_never_reads_a_pose_in_the_wrong_frame() {
    for seed in 0..4 {
        let mut sim = Sim::<Yard>::new(seed, Config { budget: 1024, ..Config::default() });
        let (mut random, server) = (fastrand::Rng::with_seed(seed), sim.server());
        server.lifts.on_grid(lync::Grid::new(5.0, 40.0), |lift| lift.pos);
        let lift = |id: i64| Lift::at(500.0 + (id % 30) as f32, (id / 30 % 20) as f32);
        for id in 0..3000 {
            server.lifts.add(id, lift(id)).unwrap();
        }
        for id in 0..40 {
            server.cars.add(id, Car { deck: server.lifts.reference(id * 15).unwrap(), ..Car::default() }).unwrap();
        }
        let player = sim.connect(bad());
        sim.server().look_from(player, lync::Grid::new(5.0, 40.0), [515.0, 10.0]).unwrap();
        let mut drawn = 0;
        sim.run_for(ms(8000), |turn| match turn {
            Turn::Server(server) => {
                let (car, next) = (random.i64(0..40), random.i64(0..3000));
                if let Some((old, _)) = server.lifts.resolve(server.cars.get(car).unwrap().deck) {
                    server.lifts.remove(old).unwrap();
                    server.lifts.add(old, lift(old)).unwrap();
                }
                server.cars.board(car, server.lifts.reference(next).unwrap(), &server.lifts).unwrap();
            }
            Turn::Client(_, client) => {
                for pose in client.cars.iter().filter_map(|(id, _)| client.cars.world_pose(id, &client.lifts).ok()) {
                    assert!((470.0..560.0).contains(&pose.position[0]), "seed {seed}: drawn at {pose:?}");
                    drawn += 1;
                }
            }
        });
        assert!(drawn > 5000, "{drawn}");
    }
}

#[test]
fn a_change_of_hands_is_not_blended_across_a_ride_that_the_set_has_not_told_of() {
    for seed in 0..8 {
        let (mut sim, [player, _]) = yard(seed, Link { loss: 0.3, ..bad() });
        sim.server().lifts.add(1, Lift::at(0.0, 0.0)).unwrap();
        sim.server().cars.add(1, Car::at(100.0, 0.0)).unwrap();
        let mut ticks = 0;
        sim.run_for(ms(6000), |turn| match turn {
            Turn::Server(server) => {
                ticks += 1;
                let (lift, cars) = (server.lifts.reference(1).unwrap(), &mut server.cars);
                match ticks % 40 {
                    0 => cars.update(1, |f| f.deck(lift)).unwrap(),
                    1 => cars.update(1, |f| f.deck(Reference::NONE).pos([100.0, (ticks / 40 * 100) as f32])).unwrap(),
                    2 if ticks / 40 % 2 == 0 => cars.release(player),
                    2 => cars.control(player, 1).unwrap(),
                    _ => {}
                }
            }
            Turn::Client(_, client) => {
                client.cars.input(&Pedals::default()).unwrap();
                let Ok(Pose2 { position: [_, y], .. }) = client.cars.world_pose(1, &client.lifts) else { return };
                assert!((y - (y / 100.0).round() * 100.0).abs() < 0.01, "seed {seed}: drawn at {y}");
            }
        });
    }
}
