//! The runs of the objects' model, and the proof that its checks can fail.

use super::{Game, ObjectModel, Plant};
use crate::failure::{Check, Outcome};
use crate::repeat::setting;
use crate::run::{Report, run};
use crate::scenario::Scenario;
use crate::world::World;

fn play(seed: u64, plant: Option<Plant>) -> Outcome<Report> {
    // Objects end with their connection, so a shutdown leaves nothing to compare.
    let scenario = Scenario { gap: 0, shuts_down: false, timed: false, ..Scenario::new(seed) };
    let mut world = World::<Game>::new(Scenario { max_clients: scenario.max_clients + 1, ..scenario });
    let model = ObjectModel::new(&mut world, plant);
    run(world, vec![Box::new(model)])
}

#[test]
fn every_object_has_one_owner_that_sees_it_and_alone_writes_it_under_many_seeds() {
    let (first, wanted) = (setting("SOAK_SEED").unwrap_or(0), setting("SOAK_TICKS").unwrap_or(40_000));
    let (mut seed, mut ticks) = (first, 0);
    while ticks < wanted {
        ticks += play(seed, None).unwrap_or_else(|failure| panic!("{:?}: {}", failure.check, failure.text)).ticks;
        seed += 1;
    }
    eprintln!("{ticks} ticks of objects under seeds {first}..{seed}");
}

#[test]
fn each_planted_fault_is_caught() {
    for (plant, check) in [
        (Plant::Forgery, Check::Author),
        (Plant::OldTenure, Check::Tenure),
        (Plant::SecondOwner, Check::Owner),
        (Plant::Orphan, Check::Orphan),
        (Plant::SameId, Check::Id),
    ] {
        let caught = |seed| play(seed, Some(plant)).is_err_and(|failure| failure.check == check);
        assert!((0..40).any(caught), "forty runs with {plant:?} passed the check {check:?}");
    }
}
