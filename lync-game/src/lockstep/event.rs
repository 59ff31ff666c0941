//! What a session tells the game about its match.

use super::{Seat, SeatKey};
use lync_codec::ClientId;
use lync_runtime::{Printable, Tick};
use serde::{Deserialize, Serialize};
use std::fmt;

/// Where a [`Session`](super::Session) stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status<'a> {
    /// No match has begun.
    Waiting,
    /// The match is on, or [counts down](super::Session::countdown) to its first tick.
    Playing,
    /// The match waits for the players that [`missing`](super::Session::missing) lists.
    Paused,
    /// This guest has joined late. It is getting a snapshot, or running through the ticks that have been played.
    CatchingUp {
        /// Where it will stop.
        until: Tick,
    },
    /// The match is over. Its last state and its replay stay until the next begins.
    Ended(&'a Ending),
}

/// Something that happened to a match, outside the game itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// On the host: a guest wants a seat in the next match.
    Confirmed(ClientId),
    /// On the host: a guest that had confirmed has changed its mind, or is gone.
    Withdrew(ClientId),
    /// On a guest: the host has no seat for it, or does not let it watch.
    Refused(Refusal),
    /// A match begins at tick 0, with its countdown if it has one. A guest that comes late, or has been restarted,
    /// must then [catch up](Status::CatchingUp).
    Started {
        /// This machine's first seat. A replay and a spectator have none.
        seat: Option<Seat>,
        /// On a guest: what to store, in order to [take the seat again](super::Guest::reclaim) after a restart.
        key: Option<SeatKey>,
    },
    /// A [late player](super::Setup::late_players) has taken a bot's seat. The match waits for it as for any other.
    Joined(Seat),
    /// A player has gone silent, and the match is paused.
    Reconnecting(Seat),
    /// That player is back, and has caught up.
    Returned(Seat),
    /// A bot has taken a player's seat. Each machine reports it as it confirms that tick.
    Replaced {
        /// The seat.
        seat: Seat,
        /// The tick of the bot's first input.
        tick: Tick,
    },
    /// The match is over.
    Ended {
        /// How many ticks this machine has played.
        tick: Tick,
        /// Why.
        ending: Ending,
    },
    /// The replay cannot be written any further, for this reason. The match goes on, and
    /// [`replay`](super::Session::replay) still has all that this machine has of it.
    RecordingFailed(String),
}

/// Why a guest gets no seat, or cannot watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// Every seat is spoken for.
    #[error("the match is full")]
    Full,
    /// A match is on. Confirm again when it has ended.
    #[error("the match has already begun")]
    Begun,
    /// The key holds no seat.
    #[error("the key holds no seat: its match has ended, or the seat has gone to a bot")]
    UnknownKey,
    /// The match has as many spectators as its [setup](super::Setup::spectators) allows, which by default is none.
    #[error("the match has no room for a spectator")]
    NoRoomToWatch,
    /// A spectator has connected again, and the host no longer has its match.
    #[error("the host no longer has the match that was being watched")]
    Over,
}

/// Why a match is over. Its `Display` shows control characters in a peer's or a file's text as escapes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Ending {
    // The order is part of the replay format.
    /// The game [is over](super::Rules::is_over).
    #[error("the game is over")]
    Finished,
    /// The host [ended](super::Host::end) it, or it was left where there is no network.
    #[error("the match was stopped")]
    Stopped,
    /// This player left, or stayed silent for the whole timeout.
    #[error("the player in {0} is gone")]
    Dropped(Seat),
    /// The players' states differ.
    #[error("{0}")]
    Desync(Desync),
    /// The state cannot be hashed, because the field that the text names is outside its codec.
    #[error("the game's state does not fit its codec: {}", Printable(.0))]
    Unhashable(String),
    /// A replay ends before its match did, or a spectator stops watching before then.
    #[error("the replay is cut short")]
    Cut,
    /// The rest of a replay fails its checksum.
    #[error("the rest of the replay is damaged")]
    Damaged,
    /// Playing a replay, or watching, gave another state than the one recorded, after so many ticks.
    #[error("the game plays differently from the replay by tick {0}")]
    Diverged(Tick),
}

impl Ending {
    /// Whether every seat that it names is in a match of so many players, so that a game can index by it.
    pub(super) fn fits(&self, players: usize) -> bool {
        match self {
            Self::Dropped(seat) => seat.index() < players,
            Self::Desync(Desync { odd, agreed, .. }) => odd.iter().chain(agreed).all(|seat| seat.index() < players),
            _ => true,
        }
    }
}

/// Whose states differ, and when that was found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Desync {
    /// How many ticks had been played at the first check that failed.
    pub tick: Tick,
    /// The players outside the largest group that agrees.
    pub odd: Vec<Seat>,
    /// That group. Of two as large, it is the one with the first seat.
    pub agreed: Vec<Seat>,
}

impl fmt::Display for Desync {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |seats: &[Seat]| seats.iter().map(Seat::to_string).collect::<Vec<_>>().join(", ");
        write!(
            f,
            "desync at tick {}: the state in {} differs from that in {}",
            self.tick,
            list(&self.odd),
            list(&self.agreed)
        )
    }
}
