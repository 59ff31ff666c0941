//! Opening and playing a recorded match.

mod format;
mod track;

pub(super) use format::{Block, BlockError, Recorder};
pub(super) use track::{Track, read_ticks};

use super::rules::Hashing;
use super::setup::MatchConfig;
use super::simulation::{Role, Simulation};
use super::{Ending, OnDrop, Rules, Session};
use format::{SIGNATURE, VERSION};
use lync_runtime::{Printable, Tick};
use std::time::Duration;

/// A recorded match of `G`: its seed, settings, inputs and hashes.
pub struct Replay<G: Rules> {
    config: MatchConfig,
    pub(super) track: Track<G::Input>,
    hashing: Hashing,
    ending: Ending,
}

/// Why a replay cannot be opened, or did not play as it was recorded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    /// The bytes do not start as a replay does.
    #[error("this is not a Lync replay")]
    NotAReplay,
    /// The file has a format version that this release does not know.
    #[error("this replay has format version {0}, and this release of Lync reads versions 1 to {VERSION}")]
    Format(u16),
    /// The file is cut or damaged before it says what it is a replay of.
    #[error("this replay is cut short or damaged in its header, so none of it can be played")]
    Header,
    /// It is of a game with another [`NAME`](Rules::NAME).
    #[error("this is a replay of \"{}\", not of \"{expected}\"", Printable(found))]
    Game {
        /// The file's game.
        found: String,
        /// This one.
        expected: &'static str,
    },
    /// It is of another [`VERSION`](Rules::VERSION) of the game.
    #[error("this is a replay of version {found} of \"{game}\", and this is version {expected}")]
    Version {
        /// The game's name.
        game: &'static str,
        /// The file's version.
        found: u32,
        /// This one.
        expected: u32,
    },
    /// The file is intact, but what it holds does not fit the game.
    #[error("the replay does not fit this game, which may have changed without a new `VERSION`: {0}")]
    Mismatch(String),
    /// Playing it gave another state than the one recorded, after so many ticks.
    #[error("{}", Ending::Diverged(*.0))]
    Diverged(Tick),
}

impl<G: Rules> Replay<G> {
    /// Reads a file's bytes. One that is cut or damaged opens as far as it is whole, and its
    /// [`ending`](Self::ending) says so.
    pub fn open(bytes: &[u8]) -> Result<Self, ReplayError> {
        let Some(rest) = bytes.strip_prefix(SIGNATURE) else {
            return Err(if SIGNATURE.starts_with(bytes) { ReplayError::Header } else { ReplayError::NotAReplay });
        };
        let (format, mut rest) = rest.split_first_chunk().ok_or(ReplayError::Header)?;
        let format = u16::from_le_bytes(*format);
        let hashing = Hashing::of_format(format).ok_or(ReplayError::Format(format))?;
        let mut replay = Self::from_header(Block::read(&mut rest).map_err(|_| ReplayError::Header)?, hashing)?;
        replay.ending = loop {
            match Block::read(&mut rest) {
                Ok(Block::Ticks { count, inputs, checks }) => {
                    replay.track.extend(count, inputs, checks).map_err(mismatch)?
                }
                Ok(Block::End(ending)) if ending.fits(replay.track.logs.len()) => break ending,
                Ok(Block::Header { .. } | Block::End(_)) | Err(BlockError::Damaged) => break Ending::Damaged,
                Err(BlockError::Cut) => break Ending::Cut,
            }
        };
        Ok(replay)
    }

    /// How many ticks it holds.
    pub fn ticks(&self) -> Tick {
        Tick(self.track.ticks().into())
    }

    /// How the match ended, or [`Ending::Cut`] or [`Ending::Damaged`] if the file does not get that far.
    pub fn ending(&self) -> &Ending {
        &self.ending
    }

    /// Each hash that was recorded, with how many ticks had been played.
    pub fn hashes(&self) -> impl DoubleEndedIterator<Item = (Tick, u64)> {
        self.track.checks.iter().map(|check| (Tick(check.tick.into()), check.hash))
    }

    /// A session that plays the match again, and ends as [`Ending::Diverged`] at a hash that differs. It asks for no
    /// input. To go faster, or to seek, tell [`advance`](Session::advance) that more time has passed.
    pub fn play(&self) -> Session<G> {
        let mut sim = Simulation::new(self.config.clone(), |_| Role::Remote, None).expect("`open` checked the terms");
        sim.logs.clone_from(&self.track.logs);
        sim.hashing = self.hashing;
        sim.stop = (self.track.ticks(), self.ending.clone());
        sim.expected = Some(self.track.checks.iter().copied().collect());
        let mut session = Session::new();
        session.begin(sim);
        session
    }

    /// Plays all of it at once. If every hash is as recorded, returns the session at its end.
    pub fn verify(&self) -> Result<Session<G>, ReplayError> {
        let mut session = self.play();
        if let Some(sim) = session.running() {
            // Nobody is there to read the effects.
            sim.catch_up_to = self.track.ticks();
        }
        loop {
            match session.ending() {
                Some(&Ending::Diverged(tick)) => return Err(ReplayError::Diverged(tick)),
                Some(ending) if *ending == self.ending => return Ok(session),
                Some(other) => return Err(mismatch(other)),
                None => _ = session.advance(Duration::from_secs(1), |_, _| G::Input::default()).map_err(mismatch)?,
            }
        }
    }

    fn from_header(header: Block, hashing: Hashing) -> Result<Self, ReplayError> {
        let Block::Header { game, version, hz, seed, players, settings } = header else {
            return Err(ReplayError::Header);
        };
        if game != G::NAME {
            return Err(ReplayError::Game { found: game[..game.floor_char_boundary(255)].into(), expected: G::NAME });
        } else if version != G::VERSION {
            return Err(ReplayError::Version { game: G::NAME, found: version, expected: G::VERSION });
        } else if hz != G::HZ {
            return Err(mismatch(format_args!("it has {hz} ticks a second, and the game {}", G::HZ)));
        }
        // Only the first three matter with no network.
        let (settings, wait) = (settings.to_vec(), Duration::from_secs(1));
        let config = MatchConfig {
            seed,
            players,
            people: players,
            settings,
            delay: 0,
            window: 0,
            check_every: 1,
            pause_after: wait,
            timeout: wait,
            on_drop: OnDrop::End,
        };
        config.check::<G>().map_err(mismatch)?;
        lync_codec::decode::<G::Settings>(&config.settings).map_err(|error| mismatch(error.in_field("settings")))?;
        Ok(Self { config, track: Track::new(players.into()), hashing, ending: Ending::Cut })
    }
}

impl<G: Rules> std::fmt::Debug for Replay<G> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut replay = f.debug_struct("Replay");
        replay
            .field("game", &G::NAME)
            .field("ticks", &self.track.ticks())
            .field("ending", &self.ending)
            .finish_non_exhaustive()
    }
}

fn mismatch(cause: impl ToString) -> ReplayError {
    ReplayError::Mismatch(cause.to_string())
}
