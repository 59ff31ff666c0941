//! What the host and its guests say to each other.
//!
//! The host's state is a set of [`Cell`]s. A guest's message is a row of [`Request`]s, which both sides count from the
//! start of the connection, and each message of the host's is one [`HostMessage`].

use super::{Attempt, Data, Refusal, State, StateError, lync, path};
use lync_codec::{BitCounter, Codec};
use lync_derive::{Codec, replicate};

/// How many paths a connection keeps a short number for.
pub(super) const ALIASES: usize = 4096;
/// The most bytes that go round a path and its data, in a request or a notice.
const ENVELOPE: usize = 24;

/// One of the things that can be at a path. They are independent of each other.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq)]
#[lync(crate = lync)]
pub(super) enum Aspect {
    /// A mark of the tree.
    Value,
    /// The id of the player who holds the lock.
    Holder,
    /// The length of the queue.
    Length,
    /// Its first item.
    Front,
}

#[derive(Codec, Clone, Debug, PartialEq)]
#[lync(crate = lync)]
pub(super) struct CellKey {
    pub aspect: Aspect,
    #[lync(len(0..=State::MAX_PATH))]
    pub path: String,
}

/// It has just two fields, since a change names its field in as few bits as there are to choose from.
#[replicate]
#[derive(Clone, Debug, PartialEq)]
#[lync(crate = lync)]
pub(super) struct Cell {
    pub place: CellKey,
    pub data: Data,
}

#[derive(Codec)]
#[lync(crate = lync)]
pub(super) struct Request {
    #[lync(varint)]
    pub alias: u16,
    /// What the alias stands for from now on.
    #[lync(len(0..=State::MAX_PATH))]
    pub path: Option<String>,
    /// The names of fields are in the description that games pin, so this one keeps its name.
    pub deed: Operation,
}

#[derive(Codec)]
#[lync(crate = lync)]
pub(super) enum Operation {
    Write(Data),
    Lock,
    Unlock,
    Push(Data),
    Pop,
    Emit(Data),
}

impl Operation {
    /// How a refusal names it. An unlock is never refused.
    pub fn attempt(&self) -> Option<Attempt> {
        Some(match self {
            Self::Write(_) => Attempt::Write,
            Self::Lock => Attempt::Lock,
            Self::Unlock => return None,
            Self::Push(_) => Attempt::Push,
            Self::Pop => Attempt::Pop,
            Self::Emit(_) => Attempt::Emit,
        })
    }

    fn data(&self) -> &Data {
        match self {
            Self::Write(data) | Self::Push(data) | Self::Emit(data) => data,
            Self::Lock | Self::Unlock | Self::Pop => &Data::Nil,
        }
    }

    pub fn size(&self, path: &str) -> usize {
        self.data().size(path.len())
    }

    /// Refuses what no peer may ask for. The host holds its guests to this too.
    pub fn check(&self, path: &str) -> Result<(), StateError> {
        path::check(path)?;
        match self {
            Self::Write(data) => data.check_at(path),
            _ if path.is_empty() => Err(path::invalid(path, "a lock, queue or event needs a name")),
            _ => Ok(()),
        }
    }

    /// Refuses what is too large to cross a pipe whose messages have up to `message_bytes`.
    pub fn check_size(&self, path: &str, message_bytes: usize) -> Result<(), StateError> {
        let within = |size, limit| match size <= limit {
            true => Ok(()),
            false => Err(StateError::TooLarge { path: path.to_owned(), size, limit }),
        };
        within(self.size(path), State::MAX_SIZE)?;
        let mut bits = BitCounter(0);
        self.data().encode(&mut bits).map_err(|error| StateError::value(path, error.reason()))?;
        within(ENVELOPE + path.len() + bits.0.div_ceil(8), message_bytes)
    }
}

#[derive(Codec)]
#[lync(crate = lync)]
pub(super) enum HostMessage {
    /// This many more requests are dealt with. The last had this outcome, and the others were done.
    Answer(#[lync(varint)] u32, Outcome),
    /// The lock that the request with this number asked for.
    Granted(#[lync(varint)] u64),
    Named {
        #[lync(varint)]
        from: u64,
        #[lync(len(1..=State::MAX_PATH))]
        name: String,
        payload: Data,
    },
}

#[derive(Codec)]
#[lync(crate = lync)]
pub(super) enum Outcome {
    Done,
    Refused(Refusal),
    Popped(Option<Data>),
}
