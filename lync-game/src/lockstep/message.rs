//! What the host and a guest tell each other reliably. Inputs travel in datagrams, as `channel` writes them.

use super::key::{Challenge, KeySeed, Proof};
use super::setup::MatchConfig;
use super::simulation::StateHash;
use super::snapshot::Lacks;
use super::{Ending, Refusal, Seat};
use lync_runtime::Reason;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Numbers a guest's requests for a seat, so that it can tell which one an answer is for.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct RequestId(pub u32);

#[derive(Serialize, Deserialize)]
pub(super) enum ToHost {
    /// Asks for a seat in the next match, which the key of this seed will hold.
    Confirm(RequestId, KeySeed),
    /// Gives up the confirmation, the seat or the place among the spectators that this connection has.
    Leave,
    /// Asks for the [`Challenge`] with which to prove a key.
    AskForChallenge,
    /// A packet that is too large for a datagram.
    Inputs(Vec<u8>),
    Checks(Checks),
    /// Asks for the confirmation or the seat that an earlier connection had.
    Claim(RequestId, Claim),
    /// Gives that up.
    Resign(Claim),
    /// Asks to watch the match that is on or the next, or else to go on with the one that an earlier connection had.
    Spectate(RequestId, Option<Bookmark>),
    /// Acknowledges so many more bytes of snapshots, history and live ticks.
    Received(u32),
}

/// How much of which match a spectator has got.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Bookmark {
    pub match_id: u8,
    pub seed: u64,
    pub ticks: u32,
    pub checks: u32,
    pub lacks: Lacks,
}

/// A guest's next hashes.
#[derive(Serialize, Deserialize)]
pub(super) struct Checks {
    pub match_id: u8,
    pub hashes: Vec<StateHash>,
    /// Whether it has halted and will have no more.
    pub halted: bool,
    /// Why its state has no hash, if that is what halted it.
    pub unhashable: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Claim {
    pub proof: Proof,
    /// A guest that still has the match says which epoch its inputs belong to.
    pub epoch: Option<u32>,
    /// What that guest had not got when its connection ended.
    pub lacks: Lacks,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum ToGuest {
    Refused(RequestId, Refusal),
    Begin(Begin),
    Inputs(Vec<u8>),
    /// A player has been silent for so long, or is back.
    Away {
        seat: Seat,
        silence: Option<Duration>,
    },
    /// A player that was reconnecting is not waited for any more.
    Gone(Seat),
    /// Halt at this tick, and send the last hash.
    Stop {
        tick: u32,
        ending: Ending,
    },
    /// The match is over, at least for this guest.
    Over(Ending),
    /// The host has left for good.
    HostLeft,
    Challenge(Challenge),
    /// This claim may be one that a newer connection has overtaken. A guest that is still there makes it again.
    ClaimAgain(RequestId),
    /// A late player has joined, so that this many seats have had a person.
    People(u8),
    Watch(Watch),
    /// The next bytes of a snapshot.
    Snapshot(Piece),
    /// The next bytes of the replay's blocks up to that snapshot.
    History(Piece),
    /// For a spectator, the next bytes of the replay's blocks from where it started.
    Live(Vec<u8>),
}

/// A part of something that is too large for one message.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Piece {
    pub bytes: Vec<u8>,
    pub is_last: bool,
}

/// Lets a guest watch.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Watch {
    pub match_id: u8,
    pub request: RequestId,
    pub config: MatchConfig,
    /// How many ticks the host has confirmed.
    pub tick: u32,
    pub countdown: Duration,
    /// Whether a snapshot follows.
    pub has_snapshot: bool,
}

/// Gives a guest its seat, at the start or after a claim.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Begin {
    /// Tells this match's packets from late ones of the match before.
    pub match_id: u8,
    pub seat: Seat,
    pub request: RequestId,
    /// Rises whenever the seat goes on from the host's log, after which inputs that the host never got are void.
    pub epoch: u32,
    pub config: MatchConfig,
    /// How many of the seat's inputs the host has.
    pub logged: u32,
    /// How many checks the host does not need from this guest.
    pub compared: u32,
    /// How long is left before the first tick.
    pub countdown: Duration,
    /// Whether a snapshot follows.
    pub has_snapshot: bool,
}

pub(super) fn to_bytes(message: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(message).expect("a message has nothing that postcard refuses")
}

pub(super) fn from_bytes<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Reason> {
    match postcard::take_from_bytes(bytes) {
        Ok((message, [])) => Ok(message),
        _ => Err(violation("a message cannot be read")),
    }
}

pub(super) fn violation(what: impl std::fmt::Display) -> Reason {
    Reason::Protocol(format!("lockstep: {what}"))
}
