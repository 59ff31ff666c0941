//! Runs one seed after another, until enough ticks have been checked.

use crate::failure::Outcome;

/// A run goes on past a failure, since one fault often shows most plainly under a later seed.
const MAX_FAILURES: usize = 30;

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
