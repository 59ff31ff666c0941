//! What the host decides before a match.

use super::{MAX_SETTINGS_BYTES, MAX_SPECTATORS, Rules, key};
use lync_runtime::Error;
use serde::{Deserialize, Serialize};
use std::time::Duration;

const MAX_DELAY: u32 = 1000;
const MAX_ROLLBACK_DELAY: u32 = 2;
const MAX_WINDOW: u32 = 128;
const MAX_COUNTDOWN_MILLISECONDS: u64 = 10 * 60 * 1000;
const DAY_IN_MILLISECONDS: u64 = 24 * 60 * 60 * 1000;

/// The host's choices for one match: `Setup { bots: 1, ..Setup::new(settings) }`.
#[derive(Clone, Debug, PartialEq)]
pub struct Setup<S> {
    /// The game's own settings.
    pub settings: S,
    /// The seed: a random one by default.
    pub seed: Option<u64>,
    /// How many bots play from the start, in the last seats: none by default.
    pub bots: usize,
    /// Whether a guest that confirms during the match takes the seat of one of those bots: not by default.
    pub late_players: bool,
    /// How long after it is given an input is played: 5 ticks by default. A match with no network has no delay,
    /// and one with rollback has [its own](Rollback::delay).
    pub delay: Delay,
    /// Whether to guess the inputs that have not come, instead of waiting for them: not by default. The game needs
    /// [`Rules::ROLLBACK`].
    pub rollback: Option<Rollback>,
    /// How many guests can [watch](super::Guest::spectate) at a time: none by default, and at most 64.
    pub spectators: usize,
    /// How long after the beginning the first tick is played: at once by default, and after ten minutes at most. Each
    /// machine can ask [how long is left](super::Session::countdown).
    pub countdown: Duration,
    /// How often states are hashed and compared: once a second by default, and at most once a tick.
    pub check_every: Duration,
    /// How long a player can be silent before it is reported as reconnecting: half a second by default.
    pub pause_after: Duration,
    /// How long a player can be silent before it loses its seat: 30 s by default, and at most a day.
    pub timeout: Duration,
    /// What happens when a player loses its seat or leaves: by default the match ends.
    pub on_drop: OnDrop,
}

/// How long after it is given an input is played.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delay {
    /// This many ticks, from 1 to 1,000.
    Ticks(u32),
    /// Enough for the slowest way between two players, as measured at the start, and three lost packets in a row.
    FromRoundTrip,
}

/// How a match with rollback plays: `Rollback { delay: 0, ..Rollback::default() }`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rollback {
    /// How many ticks after it is given an input is played, from 0 to 2: 1 by default. Each tick of it makes every
    /// rollback one tick shorter.
    pub delay: u32,
    /// The most ticks that are played on guesses, from 1 to 128: 16 by default. Past it the match stalls.
    pub window: u32,
}

impl Default for Rollback {
    fn default() -> Self {
        Self { delay: 1, window: 16 }
    }
}

/// What happens when a player is gone for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnDrop {
    /// The match ends.
    End,
    /// A bot takes the seat. Without the host, each guest plays on alone, with bots in all the other seats.
    Bot,
}

/// A [`Setup`] with everything decided, as the guests get it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct MatchConfig {
    pub seed: u64,
    pub players: u8,
    /// How many of the first seats have had a person. It rises when a late player joins.
    pub people: u8,
    pub settings: Vec<u8>,
    pub delay: u32,
    /// The most ticks that are played on guesses, which is zero without rollback.
    pub window: u32,
    pub check_every: u32,
    pub pause_after: Duration,
    pub timeout: Duration,
    pub on_drop: OnDrop,
}

impl<S> Setup<S> {
    /// The defaults, with these settings.
    pub fn new(settings: S) -> Self {
        Self {
            settings,
            seed: None,
            bots: 0,
            late_players: false,
            delay: Delay::Ticks(5),
            rollback: None,
            spectators: 0,
            countdown: Duration::ZERO,
            check_every: Duration::from_secs(1),
            pause_after: Duration::from_millis(500),
            timeout: Duration::from_secs(30),
            on_drop: OnDrop::End,
        }
    }

    /// Decides the rest, for so many people and this delay.
    pub(super) fn config<G: Rules<Settings = S>>(&self, people: usize, delay: u32) -> Result<MatchConfig, Error>
    where
        S: lync_codec::Codec,
    {
        let players = people.saturating_add(self.bots);
        check_players::<G>(players, 1)?;
        check_countdown(self.countdown)?;
        Error::check_setting("spectators", self.spectators as u64, 0..=MAX_SPECTATORS as u64)?;
        if let Some(Rollback { delay, window }) = self.rollback {
            Error::check_setting("rollback.delay", delay.into(), 0..=MAX_ROLLBACK_DELAY.into())?;
            Error::check_setting("rollback.window", window.into(), 1..=MAX_WINDOW.into())?;
        }
        let config = MatchConfig {
            seed: self.seed.unwrap_or_else(key::entropy),
            players: players as u8,
            people: people as u8,
            settings: lync_runtime::encode(&self.settings)?,
            delay,
            window: self.rollback.map_or(0, |rollback| rollback.window),
            check_every: ((self.check_every.as_secs_f64() * f64::from(G::HZ)).round() as u32).max(1),
            pause_after: self.pause_after,
            timeout: self.timeout,
            on_drop: self.on_drop,
        };
        config.check::<G>().map(|()| config)
    }
}

impl<S: Default> Default for Setup<S> {
    fn default() -> Self {
        Self::new(S::default())
    }
}

impl Delay {
    /// The delay in ticks, for guests with these round trips to the host.
    pub(super) fn ticks(self, mut round_trips: Vec<Duration>, hz: u32) -> Result<u32, Error> {
        const SPARE: u32 = 3;
        if let Self::Ticks(ticks) = self {
            return Error::check_setting("delay", ticks.into(), 1..=MAX_DELAY.into()).map(|()| ticks);
        }
        // Between two guests an input takes half of each round trip, and on each leg it may wait for a frame.
        round_trips.sort_unstable();
        let leg =
            |round_trip: &Duration| (round_trip.as_secs_f64() / 2.0 * f64::from(hz)).min(MAX_DELAY.into()) as u32 + 1;
        Ok((round_trips.iter().rev().take(2).map(leg).sum::<u32>() + SPARE).min(MAX_DELAY))
    }
}

impl MatchConfig {
    pub fn check<G: Rules>(&self) -> Result<(), Error> {
        check_players::<G>(self.players.into(), 1)?;
        Error::check_setting("delay", self.delay.into(), 0..=MAX_DELAY.into())?;
        Error::check_setting("rollback.window", self.window.into(), 0..=MAX_WINDOW.into())?;
        if self.window > 0 {
            check_saving::<G>()?;
        }
        Error::check_setting("check_every, in ticks", self.check_every.into(), 1..=u32::MAX.into())?;
        Error::check_setting("timeout, in ms", milliseconds(self.timeout), 1..=DAY_IN_MILLISECONDS)?;
        Error::check_setting("pause_after, in ms", milliseconds(self.pause_after), 1..=DAY_IN_MILLISECONDS)?;
        Error::check_size("an encoding of the settings", self.settings.len(), MAX_SETTINGS_BYTES)
    }
}

pub(super) fn check_players<G: Rules>(players: usize, fewest: usize) -> Result<(), Error> {
    Error::check_setting("players", players as u64, fewest.max(*G::PLAYERS.start()) as u64..=*G::PLAYERS.end() as u64)
}

pub(super) fn check_saving<G: Rules>() -> Result<(), Error> {
    match G::ROLLBACK {
        Some(_) => Ok(()),
        None => Err(Error::NotNow(
            "this game cannot be rolled back: set its `Rules::ROLLBACK` to `Some(Saving::by_clone())`",
        )),
    }
}

pub(super) fn check_countdown(countdown: Duration) -> Result<(), Error> {
    Error::check_setting("countdown, in ms", milliseconds(countdown), 0..=MAX_COUNTDOWN_MILLISECONDS)
}

fn milliseconds(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}
