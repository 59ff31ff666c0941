//! The runs of the models of sets and messages.

use crate::failure::Outcome;
use crate::game::play;
pub use crate::repeat::soak;
use crate::run::Report;
use crate::scenario::Scenario;

/// What an ordinary `cargo test` checks.
const DEFAULT_TICKS: u64 = 100_000;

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
