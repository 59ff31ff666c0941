//! The runs of the whole game: at random, and with a mishap at every step of each handshake, hand-over and ending.

use crate::plan::{Act, Mishap, Plan, Round, ms};
use crate::play;
use lync_soak::failure::Outcome;
use lync_soak::repeat::{setting, soak};
use std::time::Duration;

/// What an ordinary `cargo test` checks.
const DEFAULT_TICKS: u64 = 6000;

/// Returns the ticks of a game that passes every check.
fn judge(plan: Plan, name: &str) -> Outcome<u64> {
    let report = play(plan);
    let mut failures = report.failures.into_iter().map(|failure| failure.within(name));
    let Some(first) = failures.next() else { return Ok(report.ticks) };
    failures.for_each(|failure| eprintln!("{:?}: {:.600}", failure.check, failure.text));
    Err(first)
}

#[test]
fn a_whole_game_keeps_every_promise_under_many_seeds() {
    soak(DEFAULT_TICKS, |seed| judge(Plan::new(seed), &format!("SOAK_SEED={seed}")));
}

#[test]
fn a_whole_game_keeps_every_promise_over_quic() {
    soak(DEFAULT_TICKS / 4, |seed| judge(Plan::new(seed).over_quic(), &format!("SOAK_SEED={seed}")));
}

/// Plays `round` once for each turn of either side in the `time` from `start`, with a mishap at that turn. Unless it
/// `is_last`, all must then come to agree.
///
/// An ordinary run cuts the connection at each turn, and tries the other mishaps at one turn in eight each. A long run
/// tries them all, and over QUIC as well.
fn sweep(round: &Round, is_last: bool, start: u64, time: u64) {
    let mishaps = [Mishap::Cut, Mishap::Quit, Mishap::Kick, Mishap::Vanish, Mishap::Outage(ms(700))];
    let (is_long, mut failed) = (setting("SOAK_TICKS").is_some(), 0);
    let turns = Plan::fair(Vec::new()).turns(ms(start)..ms(start + time));
    for (step, at) in turns.into_iter().enumerate() {
        for (kind, mishap) in mishaps.into_iter().enumerate() {
            if !is_long && kind != 0 && step % 8 != 2 * (kind - 1) {
                continue;
            }
            let mut rounds = vec![round.clone()];
            rounds[0].acts.push((at, Act::Mishap(0, mishap)));
            if !is_last {
                rounds.push(Round { length: Duration::ZERO, acts: Vec::new() });
            }
            let plan = Plan { seed: step as u64, ..Plan::fair(rounds) };
            let over_quic = is_long.then(|| (plan.clone().over_quic(), " over QUIC"));
            for (plan, way) in [(plan, "")].into_iter().chain(over_quic) {
                if let Err(failure) = judge(plan, &format!("{mishap:?} before the turn of {at:.3?}{way}")) {
                    eprintln!("{:?}: {}", failure.check, failure.text);
                    failed += 1;
                }
            }
        }
    }
    assert_eq!(failed, 0);
}

fn round(length: u64, acts: &[(u64, Act)]) -> Round {
    Round { length: ms(length), acts: acts.iter().map(|&(at, act)| (ms(at), act)).collect() }
}

#[test]
fn a_join_can_break_at_any_step() {
    sweep(&round(500, &[(0, Act::Rocks(50))]), false, 0, 500);
}

#[test]
fn a_hand_over_can_break_at_any_step() {
    sweep(&round(1400, &[(500, Act::Give(0)), (700, Act::HandOver(1)), (950, Act::Claim(0))]), false, 500, 700);
}

#[test]
fn a_change_of_driver_and_a_hold_can_break_at_any_step() {
    sweep(&round(1000, &[(500, Act::Drive(0)), (650, Act::Hold(0, ms(100))), (750, Act::Drive(1))]), false, 500, 450);
}

#[test]
fn a_match_can_break_at_any_step_from_its_start_to_its_verdict() {
    sweep(&round(1500, &[(600, Act::BeginMatch(8))]), false, 500, 900);
}

#[test]
fn a_match_that_the_host_stops_can_break_at_any_step() {
    sweep(&round(1500, &[(600, Act::BeginMatch(100)), (900, Act::EndMatch)]), false, 900, 550);
}

#[test]
fn a_shutdown_can_break_at_any_step() {
    sweep(&round(900, &[(600, Act::BeginMatch(100)), (850, Act::Rocks(50))]), true, 800, 250);
}
