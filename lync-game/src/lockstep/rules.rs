//! What a game tells Lync about itself.

use super::{MAX_PLAYERS, Rng, Saving};
use lync_codec::{BitWriter, Codec, DecodeError, Describer, ExactWriter, Sink, Source, ValueError};
use lync_runtime::Error;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::{Deref, DerefMut, RangeInclusive};

/// A deterministic game: its whole state, and how inputs move it on.
///
/// The state is a [`Codec`] so that it can be [hashed](hash) alike on every platform. It is sent only as a snapshot, to
/// a machine that joins late.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no rules to play in lockstep",
    note = "write `impl lync::lockstep::Rules for {Self}`, with `NAME`, `Input`, `Settings`, `new` and `step`"
)]
pub trait Rules: Codec + Send + 'static {
    /// The game's name, of up to 255 bytes. Peers and replays with another are refused.
    const NAME: &'static str;
    /// Raise it whenever the same inputs would play differently. Peers and replays with another are refused.
    const VERSION: u32 = 1;
    /// Ticks in a second, from 1 to 1,000.
    const HZ: u32 = 60;
    /// How many seats a match can have, bots included, within 1 to 8.
    const PLAYERS: RangeInclusive<usize> = 1..=MAX_PLAYERS;
    /// `Some(Saving::by_clone())` lets a match be played with [rollback](super::Setup::rollback).
    const ROLLBACK: Option<Saving<Self>> = None;
    /// Whether a machine that joins late starts from a snapshot of the host's state. If not, it plays every tick.
    const SNAPSHOTS: bool = true;

    /// What one player does in one tick. The default means doing nothing.
    type Input: Codec + Clone + Default + Send;
    /// What the host chooses before the start, or `()`.
    type Settings: Codec + Send;

    /// The state before the first tick.
    fn new(start: &Start<Self::Settings>) -> Self;

    /// Plays one tick, with an input for each seat.
    fn step(&mut self, inputs: &[Self::Input]);

    /// Whether the game has reached its end, which ends the match.
    fn is_over(&self) -> bool {
        false
    }

    /// What a bot in this seat does. One machine asks, and the answer is delayed and sent like a player's input, so
    /// it need not be deterministic.
    fn bot(&self, _seat: Seat) -> Self::Input {
        Self::Input::default()
    }

    /// With rollback, what a player is taken to do until more of its inputs arrive: by default, the last again. Clear
    /// what lasts for only one tick, such as a key press.
    fn guess_input(last: &Self::Input) -> Self::Input {
        last.clone()
    }

    /// Rebuilds, in a state that has been read from a snapshot, all that its encoding leaves out, and returns `true`.
    ///
    /// Without it a snapshot is used only if it is certain to give the [same](Codec::same) state. One with an
    /// [`Unhashed`] part is not, and a machine that joins late then plays every tick.
    fn restore_unhashed(&mut self, _start: &Start<Self::Settings>) -> bool {
        false
    }
}

/// What is fixed before the first tick, and is the same on every machine.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Start<S> {
    /// The source of all the game's luck.
    pub seed: u64,
    /// How many seats there are, bots included.
    pub players: usize,
    /// The host's choices.
    pub settings: S,
}

impl<S> Start<S> {
    /// A generator for the game to keep in its state.
    pub fn rng(&self) -> Rng {
        Rng::new(self.seed)
    }
}

/// A player's place in a match: the host, then the guests in the order in which they confirmed, then the bots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u8")]
pub struct Seat(pub(super) u8);

impl Seat {
    /// The first seat.
    pub const HOST: Self = Self(0);

    /// Where this seat's input is among those of a tick.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub(super) fn all(players: usize) -> impl Iterator<Item = Self> {
        (0..players as u8).map(Self)
    }
}

impl TryFrom<u8> for Seat {
    type Error = Error;

    fn try_from(index: u8) -> Result<Self, Error> {
        Error::check_setting("seat", index.into(), 0..=MAX_PLAYERS as u64 - 1).map(|()| Self(index))
    }
}

impl fmt::Display for Seat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seat {}", self.0)
    }
}

/// The hash that players compare: XXH64, with seed 0, of the value's encoding, in which whatever a codec would
/// round or clamp is at its full width.
///
/// It is the same on every platform and in every release, which `std::hash::Hash` does not promise: that feeds a
/// hasher lengths and slices in the machine's own width and byte order.
pub fn hash(state: &impl Codec) -> Result<u64, Error> {
    Hashing::Exact.hash(state)
}

/// How a match's states are hashed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hashing {
    Exact,
    /// As the codecs would send the state. Replays of format version 1 have such hashes.
    Rounded,
}

impl Hashing {
    pub fn hash(self, state: &impl Codec) -> Result<u64, Error> {
        let mut bits = BitWriter::default();
        match self {
            Self::Exact => state.encode(&mut ExactWriter(&mut bits))?,
            Self::Rounded => state.encode(&mut bits)?,
        }
        Ok(xxhash_rust::xxh64::xxh64(bits.finish(), 0))
    }
}

/// A part of a game's state that the hash leaves out, such as a cache or particles. Play must not depend on it.
/// Snapshots leave it out too: see [`Rules::restore_unhashed`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unhashed<T>(pub T);

#[diagnostic::do_not_recommend]
impl<T: Default> Codec for Unhashed<T> {
    const MAX_BITS: usize = 0;

    fn encode(&self, _: &mut impl Sink) -> Result<(), ValueError> {
        Ok(())
    }

    fn decode(_: &mut impl Source) -> Result<Self, DecodeError> {
        Ok(Self::default())
    }

    fn describe(describer: &mut Describer) {
        describer.codec("unhashed", 0, 0);
    }
}

impl<T> Deref for Unhashed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Unhashed<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
