//! The test mode that rolls back in every tick.

use crate::game::{Move, Tally};
use crate::table::setup;
use lync::lockstep::{Nondeterminism, Rules, Saving, Setup, Start, Unhashed, check_determinism, check_rollback};
use lync::prelude::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

#[derive(Codec, Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    /// `Clone` leaves a field out.
    Forgetful,
    /// Copies share what play depends on.
    Shared,
    /// What a snapshot leaves out is rebuilt wrongly.
    Unrestored,
}

#[derive(Codec, Clone, Debug)]
struct Fighter {
    combo: u32,
    hits: u32,
}

#[derive(Codec, Debug)]
struct Fight {
    flaw: Flaw,
    fighter: Fighter,
    /// The same as `hits`.
    cache: Unhashed<Arc<AtomicU32>>,
}

impl Clone for Fight {
    fn clone(&self) -> Self {
        let mut copy = Self { flaw: self.flaw, fighter: self.fighter.clone(), cache: self.cache.clone() };
        if self.flaw != Flaw::Shared {
            *copy.cache = Arc::new(self.cache.load(Ordering::Relaxed).into());
        }
        if self.flaw == Flaw::Forgetful {
            copy.fighter.combo = 0;
        }
        copy
    }
}

impl Rules for Fight {
    const NAME: &'static str = "fight";
    const ROLLBACK: Option<Saving<Self>> = Some(Saving::by_clone());
    type Input = bool;
    type Settings = Flaw;

    fn new(start: &Start<Flaw>) -> Self {
        Self { flaw: start.settings, fighter: Fighter { combo: 0, hits: 0 }, cache: Unhashed::default() }
    }

    fn step(&mut self, inputs: &[bool]) {
        self.fighter.combo = if inputs[0] { self.fighter.combo + 1 } else { 0 };
        self.fighter.hits = self.cache.fetch_add(inputs[0].into(), Ordering::Relaxed) + u32::from(inputs[0]);
    }

    fn restore_unhashed(&mut self, _: &Start<Flaw>) -> bool {
        if self.flaw != Flaw::Unrestored {
            self.cache.store(self.fighter.hits, Ordering::Relaxed);
        }
        true
    }
}

/// Holds the button from the tenth tick on.
fn script() -> impl FnMut(&Fight, lync::lockstep::Seat) -> bool {
    let mut ticks = 0;
    move |_, _| {
        ticks += 1;
        ticks >= 10
    }
}

fn verdict(flaw: Flaw) -> Result<(), String> {
    check_rollback(1, Setup::new(flaw), 100, script()).map_err(|error| error.to_string())
}

#[test]
fn a_game_that_is_saved_whole_passes() {
    assert_eq!(verdict(Flaw::None), Ok(()));
    let keys = |game: &Tally, _| Move { keys: (game.ticks / 7 % 15) as u8, ..Move::default() };
    assert_eq!(check_rollback(2, Setup { bots: 1, ..setup(Some(150)) }, 1000, keys), Ok(()));
}

#[test]
fn a_field_that_a_copy_forgets_or_shares_is_named_with_its_first_tick() {
    let start = "a run that rolls back differs from one that does not after 11 ticks";
    assert_eq!(verdict(Flaw::Forgetful), Err(format!("{start}: `fighter.combo` has 2 in one and 1 in the other")));
    assert_eq!(verdict(Flaw::Shared), Err(format!("{start}: `fighter.hits` has 2 in one and 18 in the other")));
    for flaw in [Flaw::Forgetful, Flaw::Shared] {
        assert_eq!(check_determinism(1, Setup::new(flaw), 100, script()), Ok(()), "only a rollback shows it");
    }
}

#[test]
fn a_cache_that_is_rebuilt_wrongly_after_a_snapshot_is_found() {
    let place = "`fighter.hits` has 2 in one and 1 in the other".into();
    let outcome = check_determinism(1, Setup::new(Flaw::Unrestored), 100, script());
    assert_eq!(outcome, Err(Nondeterminism::Restored { tick: Tick(11), place }));
}

#[test]
fn a_game_that_cannot_be_saved_is_refused() {
    #[derive(Codec, Debug)]
    struct Still;

    impl Rules for Still {
        const NAME: &'static str = "still";
        type Input = ();
        type Settings = ();

        fn new(_: &Start<()>) -> Self {
            Self
        }

        fn step(&mut self, _: &[()]) {}
    }

    let outcome = check_rollback::<Still>(1, Setup::new(()), 10, |_, _| ());
    assert!(matches!(outcome, Err(Nondeterminism::Refused(_))), "{outcome:?}");
}
