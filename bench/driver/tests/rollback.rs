//! Shows that the checks of the rollback cases can fail, on a library that needs no network.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use bench_driver::rollback::{FRAME, Kick, Motion, Pair, run};
use bench_driver::{Metric, Port, Scenario, Workload};

const HONEST: u8 = 0;
const SKIPS_EVERY_OTHER_ROLLBACK: u8 = 1;
const REPLAYS_TOO_LITTLE: u8 = 2;
const IGNORES_KICKS: u8 = 3;

/// The client sees the server's state of half a round trip ago, and predicts a round trip and two ticks from there.
struct Toy<const FAULT: u8> {
    states: VecDeque<Vec<Motion>>,
    depth: usize,
    frames: u32,
}

impl<const FAULT: u8> Pair for Toy<FAULT> {
    fn new(_: &Scenario, bodies: &[Motion], round_trip: Duration) -> Result<Self> {
        let round_trip = round_trip.div_duration_f64(FRAME).round() as usize;
        let depth = if FAULT == REPLAYS_TOO_LITTLE { 8 } else { round_trip + 2 };
        Ok(Self { states: vec![bodies.to_vec(); round_trip / 2].into(), depth, frames: 0 })
    }

    fn advance(&mut self) {
        self.frames += 1;
    }

    fn server_tick(&mut self, kicks: &[Kick], _: &mut Port) -> Result<()> {
        let mut bodies: Vec<_> = self.states[self.states.len() - 1].iter().map(|body| body.stepped()).collect();
        for &(index, vel) in kicks.iter().filter(|_| FAULT != IGNORES_KICKS) {
            bodies[index].vel = vel;
        }
        self.states.push_back(bodies);
        self.states.pop_front();
        Ok(())
    }

    fn client_frame(&mut self, _: u8, _: &mut Port) -> Result<u64> {
        let skips = FAULT == SKIPS_EVERY_OTHER_ROLLBACK && self.frames.is_multiple_of(2);
        Ok((self.states[0].len() * if skips { 1 } else { self.depth + 1 }) as u64)
    }

    fn predicted(&mut self) -> Result<Vec<Motion>> {
        Ok(self.states[0].iter().map(|&body| (0..=self.depth).fold(body, |body, _| body.stepped())).collect())
    }
}

fn scenario() -> Scenario {
    Scenario { records: 20, ticks: 20, ..Scenario::new(Workload::Rollback) }
}

fn error<const FAULT: u8>(scenario: &Scenario) -> String {
    run::<Toy<FAULT>>(scenario).unwrap_err().root_cause().to_string()
}

#[test]
fn a_library_gets_the_link_on_which_it_replays_ten_ticks() {
    assert_eq!(run::<Toy<HONEST>>(&scenario()).unwrap()[&Metric::Replayed], 10.0);
}

#[test]
fn a_library_that_rolls_back_less_often_or_less_far_fails() {
    assert_eq!(error::<SKIPS_EVERY_OTHER_ROLLBACK>(&scenario()), "only 10 of 20 frames rolled back");
    assert_eq!(error::<REPLAYS_TOO_LITTLE>(&scenario()), "a frame replayed 8.00 ticks");
}

#[test]
fn a_library_that_rolls_back_for_no_reason_fails() {
    assert_eq!(error::<HONEST>(&Scenario { movers: 0.0, ..scenario() }), "with no kicks, a frame made 11.00 steps");
}

#[test]
fn a_library_that_predicts_another_state_fails() {
    assert!(error::<IGNORES_KICKS>(&scenario()).contains("follows from none"));
}
