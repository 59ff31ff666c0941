//! Deterministic games: every machine runs the same simulation, and only inputs cross the network.
//!
//! Implement [`Rules`] for the game's state, and put a [`Lockstep`] in the schema. The server's half is the [`Host`]
//! and each client's a [`Guest`]. Both dereference to a [`Session`], as a match with no network and a [`Replay`] are,
//! so one piece of code plays them all. A match waits for every input, or guesses and [rolls back](Rollback).

mod ahead;
mod application;
mod channel;
mod countdown;
mod desync;
mod determinism;
mod download;
mod event;
mod forecast;
mod guest;
mod host;
mod input_log;
mod key;
mod lobby;
mod message;
mod pace;
mod random;
mod replay;
mod rules;
mod saving;
mod session;
mod setup;
mod simulation;
mod snapshot;
mod spectators;
mod table;
mod upload;
mod watching;

pub use ahead::Rollbacks;
pub use determinism::{Nondeterminism, check_determinism, check_rollback};
pub use event::{Desync, Ending, Event, Refusal, Status};
pub use guest::Guest;
pub use host::Host;
pub use key::{KeyError, SeatKey};
pub use lync_runtime::rollback::{EffectEvent, EffectId, EffectStatus};
pub use random::Rng;
pub use replay::{Replay, ReplayError};
pub use rules::{Rules, Seat, Start, Unhashed, hash};
pub use saving::{MakesEffects, Saving};
pub use session::{Session, Turn, Turns};
pub use setup::{Delay, OnDrop, Rollback, Setup};

use lync_codec::{Codec, Describer};
use lync_runtime::{Config, Entry, Pipe};
use std::marker::PhantomData;

/// The most seats in a match, bots and the host included.
pub const MAX_PLAYERS: usize = 8;
/// The most guests that can watch a match.
pub const MAX_SPECTATORS: usize = 64;
/// The most bytes in a snapshot. A guest that joins a match with a larger state plays it from the first tick.
pub const MAX_SNAPSHOT_BYTES: usize = 16 << 20;
/// The most bytes in one encoded input.
pub const MAX_INPUT_BYTES: usize = 4096;
/// The most bytes in a match's encoded settings.
pub const MAX_SETTINGS_BYTES: usize = 512 << 10;
/// The most ticks in a match, which is over a year at 60 Hz. It then ends as [`Ending::Stopped`].
pub const MAX_TICKS: u32 = 1 << 31;

/// A schema entry for matches of the game `G`, one after another. The manual's `lockstep.md` has a whole game.
pub struct Lockstep<G>(PhantomData<G>);

impl<G: Rules> Entry for Lockstep<G> {
    type Server = Host<G>;
    type Client = Guest<G>;

    fn describe(describer: &mut Describer) {
        describer.note(format_args!("lockstep of {:?} version {} at {} Hz", G::NAME, G::VERSION, G::HZ));
        describer.note(format_args!("for {:?} players", G::PLAYERS));
        if G::ROLLBACK.is_some() {
            describer.note("with rollback");
        }
        if !G::SNAPSHOTS {
            describer.note("without snapshots");
        }
        describer.field("input", G::Input::describe);
        describer.field("settings", G::Settings::describe);
        describer.field("state", G::describe);
    }

    fn server(config: &Config) -> Host<G> {
        Host::new(Pipe::server(config), config)
    }

    fn client() -> Guest<G> {
        Guest::new(Pipe::client())
    }
}
