//! What the host and its guests say to each other.
//!
//! The host's state is a set of [`Cell`]s. A guest's message is a row of [`Request`]s, which both sides count from the
//! start of the connection, or one [`Receipt`]. Each message of the host's is one [`Notice`].

use super::{Attempt, Data, Refusal, State, StateError, lync, path};
use lync_codec::{BitCounter, BitReader, BitWriter, Codec, DecodeError, Sink, Source};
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
    alias: u16,
    /// What the alias stands for from now on.
    #[lync(len(0..=State::MAX_PATH))]
    path: Option<String>,
    /// The names of fields are in the description that games pin, so this one keeps its name.
    deed: Deed,
}

/// An [`Operation`] on the wire. After a write of nothing, one more bit says whether it is a removal.
#[derive(Codec)]
#[lync(crate = lync)]
enum Deed {
    Write(Data),
    Lock,
    Unlock,
    Push(Data),
    Pop,
    Emit(Data),
}

impl Request {
    /// The operation must have been checked.
    pub fn write(alias: u16, path: Option<String>, op: Operation, out: &mut BitWriter) {
        let is_removal = matches!(op, Operation::Write(None));
        let deed = match op {
            Operation::Write(data) => Deed::Write(data.unwrap_or_default()),
            Operation::Lock => Deed::Lock,
            Operation::Unlock => Deed::Unlock,
            Operation::Push(data) => Deed::Push(data),
            Operation::Pop => Deed::Pop,
            Operation::Emit(data) => Deed::Emit(data),
        };
        let request = Self { alias, path, deed };
        request.encode(out).expect("it was checked");
        if matches!(request.deed, Deed::Write(Data::Nil)) {
            out.put_bool(is_removal);
        }
    }

    /// The alias, the path that it now stands for, and the operation.
    pub fn read(input: &mut BitReader) -> Result<(u16, Option<String>, Operation), DecodeError> {
        let Self { alias, path, deed } = Self::decode(input)?;
        let op = match deed {
            Deed::Write(Data::Nil) if input.take_bool()? => Operation::Write(None),
            Deed::Write(data) => Operation::Write(Some(data)),
            Deed::Lock => Operation::Lock,
            Deed::Unlock => Operation::Unlock,
            Deed::Push(data) => Operation::Push(data),
            Deed::Pop => Operation::Pop,
            Deed::Emit(data) => Operation::Emit(data),
        };
        Ok((alias, path, op))
    }
}

/// A guest's random name for the items that it pops on one connection.
#[derive(Codec, Clone, Copy, PartialEq, Eq)]
#[lync(crate = lync)]
pub(super) struct ReceiptKey([u8; 16]);

impl ReceiptKey {
    pub fn generate() -> Self {
        let mut bytes = [0; _];
        getrandom::fill(&mut bytes).expect("the operating system has a source of randomness");
        Self(bytes)
    }
}

/// Tells the host how many popped items have arrived. The first comes before a connection's first pop.
#[derive(Codec, Clone, Copy)]
#[lync(crate = lync)]
pub(super) struct Receipt {
    pub key: ReceiptKey,
    #[lync(varint)]
    pub arrived: u64,
    /// Whether no more can arrive, because the connection that they were popped on is over for the guest.
    pub is_final: bool,
}

impl Receipt {
    /// No request begins with this, since it would be an alias past the last.
    const MARK: [u8; 2] = [0xff; 2];

    pub fn to_message(self) -> Vec<u8> {
        [&Self::MARK[..], &lync_codec::encode(&self).expect("any receipt can be encoded")].concat()
    }

    /// The receipt that a message is, unless it is a row of requests.
    pub fn from_message(message: &[u8]) -> Result<Option<Self>, DecodeError> {
        message.strip_prefix(&Self::MARK).map(lync_codec::decode).transpose()
    }
}

pub(super) enum Operation {
    /// `None` removes the path. A write of [`Data::Nil`] does too, unless the path is an item of a list.
    Write(Option<Data>),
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
            Self::Write(Some(data)) | Self::Push(data) | Self::Emit(data) => data,
            Self::Write(None) | Self::Lock | Self::Unlock | Self::Pop => &Data::Nil,
        }
    }

    pub fn size(&self, path: &str) -> usize {
        self.data().size(path.len())
    }

    /// Refuses what no peer may ask for. The host holds its guests to this too.
    pub fn check(&self, path: &str) -> Result<(), StateError> {
        path::check(path)?;
        match self {
            Self::Write(_) => self.data().check_at(path),
            _ if path.is_empty() => Err(path::invalid(path, "a lock, queue or event needs a name")),
            _ => Ok(()),
        }
    }

    /// Refuses what is too large to cross a pipe whose messages have up to `message_bytes`. Returns the most bytes that
    /// it can take there.
    pub fn check_size(&self, path: &str, message_bytes: usize) -> Result<usize, StateError> {
        let within = |size, limit| match size <= limit {
            true => Ok(size),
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
pub(super) enum Notice {
    Message(HostMessage),
    /// The lock that was granted under this number is broken.
    Broken(#[lync(varint)] u64),
    /// [`Quotas::bytes_per_second`](super::Quotas::bytes_per_second) from now on. Until this comes it is the default.
    Rate(#[lync(varint)] u64),
}

#[derive(Codec)]
#[lync(crate = lync)]
pub(super) enum HostMessage {
    /// This many more requests are dealt with. The last had this outcome, and the others were done.
    Answer(#[lync(varint)] u32, Outcome),
    /// The lock that was asked for under this number. Both sides count the requests for locks.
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
