//! Runs one seed after another, until enough ticks have been checked.

use crate::failure::Outcome;
use crate::game::play;
use crate::run::Report;
use crate::scenario::Scenario;

/// What an ordinary `cargo test` checks.
const DEFAULT_TICKS: u64 = 100_000;
/// A run goes on past a failure, since one fault often shows most plainly under a later seed.
const MAX_FAILURES: usize = 30;

/// Plays a scenario with and without secrets. Only the spy may be sent different bytes. Returns the ticks of both.
pub fn twins(scenario: Scenario, play: impl Fn(Scenario) -> Outcome<Report>) -> Outcome<u64> {
    let scenario = Scenario { storms: scenario.storms[..1].to_vec(), gap: 0, ..scenario };
    let [plain, secret] = [false, true].map(|secrets| play(Scenario { secrets: Some(secrets), ..scenario.clone() }));
    let (plain, secret) = (plain?, secret?);
    if let Some(tick) = plain.digests.iter().zip(&secret.digests).position(|(plain, secret)| plain != secret) {
        let tick = scenario.config.first_tick + tick as u64;
        fail!(Visible, "SOAK_SEED={}, tick {tick}: what a client cannot see has changed its bytes", scenario.seed);
    }
    Ok(plain.ticks + secret.ticks)
}

pub fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

/// Calls `play` with one seed after another. It returns the ticks that it has checked.
pub fn soak(default_ticks: u64, play: impl Fn(u64) -> Outcome<u64>) {
    let (first, wanted) = (setting("SOAK_SEED").unwrap_or(0), setting("SOAK_TICKS").unwrap_or(default_ticks));
    let (mut seed, mut ticks, mut failures) = (first, 0, 0);
    while ticks < wanted && failures < MAX_FAILURES {
        match play(seed) {
            Ok(more) => ticks += more,
            Err(failure) => {
                eprintln!("{:?}: {:.600}", failure.check, failure.text);
                (failures, ticks) = (failures + 1, ticks + 1);
            }
        }
        seed += 1;
        if seed % 1000 == 0 {
            eprintln!("{ticks} ticks before seed {seed}");
        }
    }
    eprintln!("{ticks} ticks under seeds {first}..{seed}, of which {failures} failed");
    assert_eq!(failures, 0, "replay a failure by setting its SOAK_SEED, with SOAK_TICKS=1");
}

#[test]
fn every_client_holds_what_the_models_say_under_many_seeds() {
    soak(DEFAULT_TICKS, |seed| match seed % 5 {
        4 => twins(Scenario::new(seed), play),
        _ => play(Scenario::new(seed)).map(|report| report.ticks),
    });
}

#[test]
fn a_set_ends_its_turn_at_the_same_place_whatever_the_spy_has_been_sent() {
    twins(Scenario::new(7084), play).map_err(|failure| failure.text).unwrap();
}
