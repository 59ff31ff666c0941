//! How well prediction is doing.

use crate::{Config, Error, Events, Tick};

/// The most corrections that are kept for a game that reads them.
const MAX_UNREAD: usize = 16_384;

/// How well a client has predicted, since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PredictionStats {
    /// The ticks for which the server's state was compared with the prediction.
    pub checked: u64,
    /// Those of them at which the prediction was wrong. For a `Predicted` record, a write of the server's counts only
    /// if it changes the steps' results.
    pub corrected: u64,
    /// How often ticks were played again: after a correction, or in a world after news of an input or a new pick.
    pub replays: u64,
    /// The ticks in all those replays.
    pub replayed_ticks: u64,
    /// In a world, the frames that put a replay off to stay within the [limits](super::ReplayLimits).
    pub deferred: u64,
    /// In a world, the checked ticks of which only a part had arrived.
    pub partial: u64,
}

/// One field that was predicted wrongly.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Correction {
    /// The tick at which it was wrong.
    pub tick: Tick,
    /// The set's name in its world, or for a `Predicted` set the name of its record.
    pub set: &'static str,
    /// The record's id.
    pub id: i64,
    /// The field's name, or [`EXISTENCE`](Self::EXISTENCE).
    pub field: &'static str,
    /// The greatest error in any of the field's numbers, or 1 if it is not made of numbers.
    pub size: f64,
}

impl Correction {
    /// Stands for the field when a record was there that should not have been, or the other way round.
    pub const EXISTENCE: &'static str = "(existence)";
}

/// A client's statistics, and the corrections that its game has not read.
#[derive(Default)]
pub struct Scorecard {
    pub(crate) stats: PredictionStats,
    unread: Events<Correction, MAX_UNREAD>,
    /// Whether the game has ever asked for corrections.
    is_read: bool,
}

impl Scorecard {
    #[inline]
    pub(crate) fn note(&mut self, correction: Correction) {
        // Most games never ask, and should not be warned that they are missing some.
        if self.is_read || !self.unread.is_full() {
            self.unread.push(correction);
        }
    }

    pub(crate) fn note_replay(&mut self, ticks: u64) {
        self.stats.replays += 1;
        self.stats.replayed_ticks += ticks;
    }

    pub(crate) fn corrections(&mut self) -> impl Iterator<Item = Correction> + use<> {
        self.is_read = true;
        self.unread.take()
    }
}

/// The server's log of steps that it has had to undo. A key that is held against a bound fails in every tick, which
/// must not fill the log.
pub struct UndoneSteps {
    quiet_ticks: u64,
    quiet_until: Tick,
}

impl UndoneSteps {
    const QUIET_SECONDS: u64 = 10;

    pub(crate) fn new(config: &Config) -> Self {
        Self { quiet_ticks: Self::QUIET_SECONDS * u64::from(config.tick_hz), quiet_until: Tick::ZERO }
    }

    pub(crate) fn log(&mut self, record: &'static str, tick: Tick, error: &Error) {
        if tick >= self.quiet_until {
            self.quiet_until = tick + self.quiet_ticks;
            tracing::warn!(record, %error, "a step was undone: keep what it writes within its codec");
        }
    }
}
