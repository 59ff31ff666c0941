//! Riders in a predicted world, which board and alight in its step.

use crate::game::{bad, ms, steady};
use crate::riders::*;
use lync::motion::{Pose2, Posed};
use lync::prelude::*;
use lync::rollback::{Bodies, PredictedWorld, Simulate, World, WorldStep};
use lync::sim::{Link, Sim, Turn};

/// Lifts beyond this on the second axis are not predicted.
const UNPICKED: f32 = 1000.0;

#[derive(World)]
struct Dock {
    lifts: Bodies<Lift>,
    cars: Bodies<Car>,
}

impl Simulate for Dock {
    /// A press takes the player's car to the next lift, or from the last to the ground.
    type Input = bool;
    type Effect = ();
    type External = ();

    fn step(&mut self, step: &mut WorldStep<Self>) {
        for (_, lift) in self.lifts.iter_mut() {
            lift.set_pose(lift.pose() * Pose2::new([FAST * step.dt, 0.0], 0.01 * step.dt));
        }
        for input in step.inputs().iter().filter(|input| input.pressed(|press| *press)) {
            let Some((id, &mut Car { deck, .. })) = self.cars.driven_mut(input) else { continue };
            let next = self.lifts.resolve(deck).map_or(1, |(id, _)| id + 1);
            match self.lifts.reference(next) {
                Some(lift) => self.cars.board(id, lift, &self.lifts).unwrap(),
                None => self.cars.alight(id, &self.lifts).unwrap(),
            }
        }
    }

    fn pick(&mut self, _: ClientId) {
        self.lifts.predict_where(|lift| lift.pos[1] < UNPICKED);
    }
}

#[schema]
struct Port {
    dock: PredictedWorld<Dock>,
}

struct Crossing {
    sim: Sim<Port>,
    driver: ClientId,
    /// What the driver and a watcher drew, and whether the car was riding.
    paths: [Vec<(Pose2, bool)>; 2],
    /// The frames in which the driver pressed.
    presses: Vec<usize>,
}

/// A car that changes parents once a second, on a course at `y`.
fn cross(seed: u64, link: Link, y: f32) -> Crossing {
    let mut sim = Sim::<Port>::new(seed, Config { tick_hz: 60, ..Config::default() });
    let [driver, _] = [(); 2].map(|()| sim.connect(link));
    let dock = &mut sim.server().dock;
    dock.lifts.add(1, Lift::at(450.0, y)).unwrap();
    dock.lifts.add(2, Lift { angle: 0.05, ..Lift::at(460.0, y + 5.0) }).unwrap();
    let car = dock.cars.spawn(driver, Car::at(500.0, y)).unwrap();
    sim.run_for(ms(3000), |_| ());
    let (mut paths, mut presses) = ([Vec::new(), Vec::new()], Vec::new());
    sim.run_for(ms(7500), |turn| {
        let Turn::Client(player, client) = turn else { return };
        let path = &mut paths[usize::from(player != driver)];
        let is_pressing = player == driver && path.len() % 60 == 30 && path.len() < 400;
        if is_pressing {
            presses.push(path.len());
        }
        client.dock.input(&is_pressing).unwrap();
        let drawn = client.dock.cars.world_pose(car, &client.dock.lifts).unwrap();
        path.push((drawn, client.dock.cars.get(car).unwrap().deck != Reference::NONE));
    });
    Crossing { sim, driver, paths, presses }
}

#[test]
fn a_step_that_boards_a_predicted_parent_shows_at_once_and_is_wrong_only_by_rounding() {
    let Crossing { mut sim, driver, paths: [path, _], presses } = cross(1, steady(75), 300.0);
    let riding = Vec::from_iter(presses.iter().map(|&press| path[press + 1].1));
    assert_eq!(riding, [true, true, false, true, true, false, true]);
    // The rounding of a lift's angle is multiplied by the car's distance from it.
    for correction in sim.client(driver).dock.corrections() {
        assert!(correction.field != "deck" && correction.size < 0.02, "{correction:?}");
    }
}

#[test]
fn a_step_that_changes_the_parent_neither_glides_nor_pops_whatever_is_predicted() {
    for (seed, y) in (0..8).zip([300.0, UNPICKED + 300.0].into_iter().cycle()) {
        let Crossing { mut sim, paths, .. } = cross(seed, bad(), y);
        let dock = &sim.server().dock;
        assert_eq!(dock.cars.iter().next().unwrap().1.deck, dock.lifts.reference(1).unwrap());
        for path in paths {
            let path = Vec::from_iter(path.iter().map(|&(pose, _)| pose));
            assert!(longest_step(&path) < 3.5, "seed {seed}: a step of {}", longest_step(&path));
            assert!(distance(path[0], path[path.len() - 1]) > 4.0 * FAST);
        }
    }
}
