//! The first stage: in no room.

use crate::directory::protocol::Game;
use crate::setup::label;
use crate::{Browsing, Code, Cursor, Directory, Guest, Host, RoomError, Setup, Waiting};
use lync_runtime::Schema;
use std::{fmt, marker::PhantomData};

/// A player who is in no room, of a game with the schema `S`. It holds no socket.
pub struct Idle<S> {
    game: Game,
    directory: Directory,
    schema: PhantomData<fn(S)>,
}

impl<S: Schema> Idle<S> {
    /// Starts with rooms on the local network. Players find only the rooms of the same `game`, and join only those of
    /// the same `version`.
    pub fn new(game: &str, version: &str) -> Result<Self, RoomError> {
        let game = Game { name: label("the game's name", game)?, version: label("the game's version", version)? };
        Ok(Self { game, directory: Directory::lan(), schema: PhantomData })
    }

    /// Hosts and looks for rooms in another directory, such as a lobby.
    pub fn directory(self, directory: Directory) -> Self {
        Self { directory, ..self }
    }

    /// Begins to open a room, and returns at once.
    pub fn host(&self, setup: Setup) -> Result<Waiting<Host<S>>, RoomError> {
        Host::open(self.game.clone(), &self.directory, setup.checked()?).map(Waiting)
    }

    /// Begins to join the room with this [`Code`], or with this text of one, and returns at once.
    pub fn join(&self, code: impl ToString) -> Result<Waiting<Guest<S>>, RoomError> {
        let code: Code = code.to_string().parse()?;
        Guest::join(self.game.clone(), self.directory.clone(), code).map(Waiting)
    }

    /// Begins to fetch the first page of this game's public rooms, and returns at once.
    pub fn browse(&self) -> Result<Browsing, RoomError> {
        Browsing::start(self.game.clone(), &self.directory, None)
    }

    /// Begins to fetch the page that an earlier one named as its [`next`](crate::Page::next).
    pub fn browse_from(&self, cursor: Cursor) -> Result<Browsing, RoomError> {
        Browsing::start(self.game.clone(), &self.directory, Some(cursor))
    }
}

impl<S> Clone for Idle<S> {
    fn clone(&self) -> Self {
        Self { game: self.game.clone(), directory: self.directory.clone(), schema: PhantomData }
    }
}

impl<S> fmt::Debug for Idle<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Idle").field("game", &self.game).field("directory", &self.directory).finish()
    }
}
