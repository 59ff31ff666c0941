//! What a peer is told, besides changes of the tree.

use super::{Data, Refusal};
use lync_runtime::PlayerId;

/// Something that happened. By the time that it is read, the tree has every write that the host took before it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum StateEvent {
    /// Another peer called [`emit`](super::State::emit).
    Named {
        /// Who, as the host knows from the connection.
        from: PlayerId,
        /// The event's name.
        name: String,
        /// What came with it.
        payload: Data,
    },
    /// This peer now holds a lock that it asked for.
    Granted {
        /// The lock's path.
        path: String,
    },
    /// The host has [broken](super::State::break_lock) a lock that this peer held, so it holds it no more.
    LockBroken {
        /// The lock's path.
        path: String,
    },
    /// The answer to a [`pop`](super::State::pop). Answers come in the order of the calls.
    Popped {
        /// The queue's path.
        path: String,
        /// The item, which no other peer gets, or `None` if the queue was empty.
        item: Option<Data>,
    },
    /// A guest's request came to nothing. A write has been rolled back.
    Refused {
        /// The path that the call named, or the event's name.
        path: String,
        /// The kind of call.
        attempt: Attempt,
        /// Why.
        refusal: Refusal,
    },
}

/// A kind of request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Attempt {
    /// `set` or `remove`.
    Write,
    /// `lock`.
    Lock,
    /// `push`.
    Push,
    /// `pop`.
    Pop,
    /// `emit`.
    Emit,
}

/// The events that the game has not read, up to a size of 32 MiB.
#[derive(Default)]
pub(super) struct Events(lync_runtime::entry::Events<StateEvent, { 32 << 20 }>);

impl Events {
    pub fn push(&mut self, event: StateEvent) {
        let size = size(&event);
        self.0.append(event, size);
        self.0.trim();
    }

    /// Forgets a grant that was given up before it was read, so that the game does not act on it.
    pub fn withdraw_grant(&mut self, lock: &str) {
        self.0.withdraw(|event| matches!(event, StateEvent::Granted { path } if path == lock));
    }

    pub fn lock_broken(&mut self, path: String) {
        self.withdraw_grant(&path);
        self.push(StateEvent::LockBroken { path });
    }

    pub fn take(&mut self) -> impl Iterator<Item = StateEvent> + use<> {
        self.0.take()
    }
}

/// News of locks and items counts for nothing, and so is never dropped: each needs a call of this peer's own.
fn size(event: &StateEvent) -> usize {
    match event {
        StateEvent::Named { name, payload, .. } => payload.size(name.len()),
        StateEvent::Refused { path, .. } => Data::Nil.size(path.len()),
        StateEvent::Granted { .. } | StateEvent::LockBroken { .. } | StateEvent::Popped { .. } => 0,
    }
}
