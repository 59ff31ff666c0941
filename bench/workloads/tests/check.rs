use std::time::Duration;

use bench_workloads::{Feature, Plan, simulate};

#[test]
fn every_workload_passes_its_check_unless_the_server_plays_another_script() {
    for &feature in Feature::ALL {
        let plan = Plan::new(feature, 1, 7);
        simulate(plan, plan, Duration::default).unwrap_or_else(|error| panic!("{feature:?}: {error}"));
        assert!(simulate(Plan { seed: 8, ..plan }, plan, Duration::default).is_err(), "{feature:?}");
    }
}
