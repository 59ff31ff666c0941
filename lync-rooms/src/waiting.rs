//! The second stage: a room that is filling, or one that is being looked for.

use crate::{Code, Directory, Guest, Host, RoomError};
use lync_runtime::Schema;
use std::fmt;

/// A [`Host`] or a [`Guest`].
pub trait Side: sealed::Advance {}

impl<S: Schema> Side for Host<S> {}
impl<S: Schema> Side for Guest<S> {}

pub(crate) mod sealed {
    pub trait Advance {
        /// Does one frame's waiting, and says whether play can begin.
        fn advance(&mut self) -> Result<bool, crate::RoomError>;
    }
}

/// A host that waits for players, or a guest that waits to be in a room where play has begun.
#[must_use = "dropping it cancels it"]
pub struct Waiting<T>(pub(crate) T);

/// What a [`Waiting`] has become.
#[derive(Debug)]
#[must_use = "dropping it leaves the room"]
pub enum Stage<T> {
    /// Poll it again in the next frame.
    Waiting(Waiting<T>),
    /// Play has begun.
    Playing(T),
}

impl<T: Side> Waiting<T> {
    /// Receives and flushes once. Call it in each tick or frame; it never waits for the network.
    pub fn poll(mut self) -> Result<Stage<T>, RoomError> {
        Ok(if self.0.advance()? { Stage::Playing(self.0) } else { Stage::Waiting(self) })
    }

    /// Gives up, and tells the others at once. Dropping does the same.
    pub fn cancel(self) {}
}

impl<S: Schema> Waiting<Host<S>> {
    /// The code to give to friends, once the directory has taken the room. On a LAN that is from the start.
    pub fn code(&self) -> Option<Code> {
        self.0.announced_code()
    }

    /// See [`Host::directory`].
    pub fn directory(&self) -> Directory {
        self.0.directory()
    }

    /// How many players are in, the host included.
    pub fn players(&self) -> usize {
        self.0.players()
    }

    /// The schema's server, to set up what the first guests will see.
    pub fn server(&mut self) -> &mut S::Server {
        &mut self.0
    }

    /// Begins play with whoever is in, at the first poll at which the room has a code.
    pub fn start(&mut self) {
        self.0.start_with = 1;
    }
}

impl<S: Schema> Waiting<Guest<S>> {
    /// How many players are in, the host included, once this one is.
    pub fn players(&self) -> Option<usize> {
        Some(self.0.players()).filter(|&players| players > 0 && self.0.is_connected())
    }

    /// The schema's client, to set it up or to ask for its `progress()`.
    pub fn client(&mut self) -> &mut S::Client {
        &mut self.0
    }
}

impl<T: fmt::Debug> fmt::Debug for Waiting<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Waiting").field(&self.0).finish()
    }
}
