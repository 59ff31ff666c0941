//! The runs of the riding model, and the proof that its checks can fail.

use super::{Harbour, Plant, RidingModel};
use crate::failure::{Check, Outcome};
use crate::run::{Report, run};
use crate::scenario::Scenario;
use crate::seeds::{soak, twins};
use crate::world::World;

/// What an ordinary `cargo test` checks.
const DEFAULT_TICKS: u64 = 4000;

/// Smooth sets keep time, and a predicted record's report is not cut to fit the smallest datagrams.
fn scenario(seed: u64) -> Scenario {
    Scenario { gap: 0, timed: true, calm_mtu: 600, ..Scenario::new(seed) }
}

fn play(scenario: Scenario, plant: Option<Plant>) -> Outcome<Report> {
    let mut world = World::<Harbour>::new(scenario);
    let model = RidingModel::new(&mut world, plant);
    run(world, vec![Box::new(model)])
}

#[test]
fn every_rider_is_in_its_parents_frame_under_many_seeds() {
    soak(DEFAULT_TICKS, |seed| match seed % 3 {
        2 => twins(scenario(seed), |scenario| play(scenario, None)),
        _ => play(scenario(seed), None).map(|report| report.ticks),
    });
}

fn is_caught(plant: Plant, check: Check) {
    let fails = |seed| {
        let scenario = Scenario { storms: vec![150], overload: false, ..scenario(seed) };
        play(scenario, Some(plant)).is_err_and(|failure| failure.check == check)
    };
    assert!((0..20).any(fails), "twenty runs with {plant:?} passed the check {check:?}");
}

#[test]
fn a_boarding_that_moves_the_rider_is_caught() {
    is_caught(Plant::UnconvertedPose, Check::Value);
}

#[test]
fn a_pose_that_is_drawn_in_the_wrong_frame_is_caught() {
    is_caught(Plant::HastyParent, Check::Frame);
}

#[test]
fn a_rider_that_should_be_hidden_is_caught() {
    is_caught(Plant::HiddenRiders, Check::Leak);
}

#[test]
fn a_driven_rider_is_drawn_neither_across_a_jump_nor_with_another_holder_of_its_id_or_its_parents() {
    for seed in [104, 109, 233, 381] {
        play(scenario(seed), None).map_err(|failure| failure.text).unwrap();
    }
}
