//! What a peer is told, besides changes of the tree.

use super::{Data, Refusal};
use lync_runtime::PlayerId;
use std::collections::VecDeque;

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

/// The events that the game has not read.
#[derive(Default)]
pub(super) struct Events {
    unread: VecDeque<StateEvent>,
    /// The size of those that may be dropped. Grants and items never are: only this peer's own calls cause them.
    size: usize,
}

impl Events {
    const MAX_SIZE: usize = 32 << 20;

    pub fn push(&mut self, event: StateEvent) {
        self.size += size(&event);
        self.unread.push_back(event);
        if self.size > Self::MAX_SIZE {
            tracing::warn!("the game does not read the shared state's events, so the oldest were dropped");
            // Half go at once, so that making room takes constant time for each event.
            self.unread.retain(|event| {
                let freed = if self.size > Self::MAX_SIZE / 2 { size(event) } else { 0 };
                self.size -= freed;
                freed == 0
            });
        }
    }

    /// Forgets a grant that was given up before it was read, so that the game does not act on it.
    pub fn withdraw_grant(&mut self, lock: &str) {
        let is_it = |event: &StateEvent| matches!(event, StateEvent::Granted { path } if path == lock);
        if let Some(index) = self.unread.iter().rposition(is_it) {
            self.unread.remove(index);
        }
    }

    pub fn take(&mut self) -> VecDeque<StateEvent> {
        std::mem::take(self).unread
    }
}

fn size(event: &StateEvent) -> usize {
    match event {
        StateEvent::Named { name, payload, .. } => payload.size(name.len()),
        StateEvent::Refused { path, .. } => Data::Nil.size(path.len()),
        StateEvent::Granted { .. } | StateEvent::Popped { .. } => 0,
    }
}
