//! Why a call failed, and why the host turned a request down.

use super::lync;
use lync_derive::Codec;
use lync_runtime::Printable;

/// Why a call on a [`State`](super::State) failed. A call that fails changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    /// The text cannot be a path, a pattern or an event's name.
    #[error("`{}` is not a valid path: {cause}", Printable(.path))]
    Path {
        /// The text, cut short if it is very long.
        path: String,
        /// What is wrong with it.
        cause: &'static str,
    },
    /// A value cannot be stored, or cannot be read as the type that was asked for.
    #[error("{}{}", location(.path), Printable(.cause))]
    Value {
        /// Where, down to the field.
        path: String,
        /// What is wrong with it.
        cause: String,
    },
    /// A guest's write, a queue's item or an event is over its limit.
    #[error("{}the size is {size} bytes, and the limit is {limit}", location(.path))]
    TooLarge {
        /// The path, or the event's name.
        path: String,
        /// Its size.
        size: usize,
        /// The most that is allowed.
        limit: usize,
    },
    /// The host has not stated the rules.
    #[error("the state has no rules yet: the host must call `open` first")]
    NotOpen,
    /// A guest made a call that only the host can.
    #[error("only the host can set the rules and quotas, clear a queue or break a lock")]
    NotHost,
    /// The guest has no connection.
    #[error("the guest is not connected")]
    NotConnected,
    /// The guest has [too much](super::State::MAX_BACKLOG) that the host has not answered yet. On the host, a guest
    /// has too much waiting for it to be sent another event.
    #[error("too many calls are waiting to be sent or answered")]
    Backlog,
    /// This peer already holds the lock, or is waiting for it.
    #[error("the lock at `{}` was already asked for", Printable(.0))]
    AlreadyAsked(String),
    /// This peer neither holds the lock nor is waiting for it.
    #[error("the lock at `{}` was not asked for", Printable(.0))]
    NotAsked(String),
}

fn location(path: &str) -> String {
    if path.is_empty() { String::new() } else { format!("`{}`: ", Printable(path)) }
}

impl StateError {
    pub(super) fn value(path: &str, cause: impl ToString) -> Self {
        Self::Value { path: path.to_owned(), cause: cause.to_string() }
    }

    /// The same error as seen from the table above, or from the root.
    pub(super) fn under(self, parent: &str) -> Self {
        match self {
            Self::Value { path, cause } if path.is_empty() => Self::Value { path: parent.to_owned(), cause },
            Self::Value { path, cause } => Self::Value { path: super::path::join(parent, &path), cause },
            other => other,
        }
    }
}

impl serde::ser::Error for StateError {
    fn custom<T: std::fmt::Display>(cause: T) -> Self {
        Self::value("", cause)
    }
}

impl serde::de::Error for StateError {
    fn custom<T: std::fmt::Display>(cause: T) -> Self {
        Self::value("", cause)
    }
}

/// Why a guest's request came to nothing.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[lync(crate = lync)]
#[non_exhaustive]
pub enum Refusal {
    /// The path's own rule forbids it.
    #[error("the path's rule does not allow it")]
    Forbidden,
    /// The write would replace another path, inside or above it, whose rule forbids that.
    #[error("it would replace a path whose rule does not allow that")]
    Protected,
    /// The host has not stated the rules.
    #[error("the host has not opened the state")]
    NotOpen,
    /// The guest is over [`Quotas::bytes_per_second`](super::Quotas::bytes_per_second), or the share of it that
    /// can be events.
    #[error("the guest is over the quota `bytes_per_second`")]
    TooFast,
    /// It would pass one of the [`Quotas`](super::Quotas) on what is stored.
    #[error("it would pass the quota `guest_bytes` or `all_guests_bytes`")]
    Full,
    /// The guest is at [`Quotas::locks`](super::Quotas::locks).
    #[error("the guest is at the quota `locks`")]
    TooManyLocks,
    /// The connection ended before the answer came, so the host may have acted. A lock that was held is lost.
    #[error("the connection ended")]
    Disconnected,
}
