//! The player whose machine runs the room.

use crate::directory::protocol::{Advert, Game};
use crate::directory::{Announcer, listen_options};
use crate::door::{Door, Token};
use crate::in_room::{BYPASSED, Roll, RoomServer};
use crate::waiting::sealed::Advance;
use crate::{Code, Directory, Guest, Peer, RoomError, RoomEvent, Setup};
use lync_net::{Listen, ListenOptions};
use lync_runtime::{Schema, SchemaServer, Tick};
use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::{fmt, time::Duration};

/// A room that is being played, on the machine that runs it. It dereferences to the schema's server.
///
/// The room lasts until this is dropped.
pub struct Host<S: Schema> {
    // First, so that the code is withdrawn before the drop waits for the guests.
    announcer: Announcer,
    server: Box<RoomServer<S>>,
    door: Door,
    /// What the server's tick and clock must still be, unless the game has driven it directly.
    left_at: (Tick, Duration),
    pub(crate) start_with: usize,
}

impl<S: Schema> Host<S> {
    pub(crate) fn open(game: Game, directory: &Directory, setup: Setup) -> Result<Self, RoomError> {
        let Setup { title, public, capacity, start_with, config, listen, advertise } = setup;
        let mut server = Box::new(RoomServer::<S>::new(config));
        let address = listen.unwrap_or(SocketAddr::new(directory.interface(), 0));
        let listener = server.listen_with(address, ListenOptions { advertise, ..listen_options() })?;
        let (door, ticket) = (Door::new(capacity), listener.ticket().to_string());
        let advert = Advert { game, title, public, open: true, players: 1, capacity, pass: door.pass, ticket };
        let announcer = Announcer::start(directory, advert)?;
        #[cfg(feature = "relay")]
        let announcer = announcer.with_relay(&mut server, directory)?;
        let left_at = (server.tick(), server.now());
        let mut host = Self { announcer, server, door, left_at, start_with };
        let title = host.title().to_owned();
        host.edit_roll(|roll| (roll.title, roll.capacity) = (title, capacity));
        Ok(host)
    }

    /// Takes in what has arrived, and lets guests in. Call it at the start of each tick.
    ///
    /// # Panics
    /// If the game has called `receive` or `flush` on the server inside, instead of here.
    pub fn receive(&mut self) {
        self.drive(SchemaServer::receive);
        self.attend();
        self.announcer.step();
    }

    /// Sends what has changed, and advances the tick. Call it at the end of each tick.
    ///
    /// # Panics
    /// As [`receive`](Self::receive) does.
    pub fn flush(&mut self) {
        self.attend();
        self.drive(SchemaServer::flush);
    }

    /// Takes the events since the last call, or since the room opened. The iterator does not borrow the host.
    pub fn events(&mut self) -> impl Iterator<Item = RoomEvent> + use<S> {
        self.drive(|_| {});
        self.attend();
        std::mem::take(&mut self.door.events).into_iter()
    }

    /// The code to give to friends.
    pub fn code(&self) -> Code {
        self.announcer.code()
    }

    /// The room's title.
    pub fn title(&self) -> &str {
        &self.announcer.advert().title
    }

    /// The most players, the host included.
    pub fn capacity(&self) -> usize {
        self.announcer.advert().capacity
    }

    /// How many players are in, the host included.
    pub fn players(&self) -> usize {
        self.guests().len() + 1
    }

    /// The guests, in the order in which they joined.
    pub fn guests(&self) -> &[Peer] {
        &self.door.guests
    }

    /// Stops or resumes letting new players in. A closed room is not listed, and those who were in it can rejoin.
    pub fn set_open(&mut self, open: bool) {
        self.door.open = open;
        self.announcer.edit(|advert| advert.open = open);
    }

    /// The directory in which the code is found: the lobby, or the one in this host by its address. A guest needs it
    /// only where it cannot find the host's by itself.
    pub fn directory(&self) -> Directory {
        self.announcer.directory()
    }

    /// Why new guests cannot look the room up at present, if they cannot. Play goes on, and the host keeps trying.
    pub fn directory_error(&self) -> Option<&RoomError> {
        self.announcer.trouble()
    }

    /// A client for the host's own player, so that one piece of code can show the game to all. It is the player
    /// [`HOST`](crate::HOST) and takes no guest's place. A second one replaces the first.
    pub fn own_client(&mut self) -> Guest<S> {
        let token = Token { pass: self.door.pass, identity: self.door.own };
        Guest::of_host(self.code(), &token, self.server.local_transport())
    }

    /// Ends the room: flushes once more, and tells the guests and the directory at once. Dropping does the same.
    pub fn leave(self) {}

    pub(crate) fn announced_code(&self) -> Option<Code> {
        self.announcer.has_announced().then(|| self.code())
    }

    fn drive(&mut self, step: impl FnOnce(&mut RoomServer<S>)) {
        assert!(self.left_at == (self.server.tick(), self.server.now()), "{BYPASSED}");
        step(&mut self.server);
        self.left_at = (self.server.tick(), self.server.now());
    }

    fn attend(&mut self) {
        if self.door.attend(&mut self.server) {
            let (guests, players) = (self.guests().iter().map(|&guest| guest.into()).collect(), self.players());
            self.edit_roll(|roll| roll.guests = guests);
            self.announcer.edit(|advert| advert.players = players);
        }
    }

    fn edit_roll(&mut self, change: impl FnOnce(&mut Roll)) {
        self.server.roll.edit(change).expect("the setup was checked");
    }
}

impl<S: Schema> Advance for Host<S> {
    fn advance(&mut self) -> Result<bool, RoomError> {
        self.receive();
        self.announcer.check_opening()?;
        let started = self.announcer.has_announced() && self.players() >= self.start_with;
        // The game's first tick comes before the flush that lets the guests begin.
        match started {
            true => self.edit_roll(|roll| roll.started = true),
            false => self.flush(),
        }
        Ok(started)
    }
}

impl<S: Schema> Deref for Host<S> {
    type Target = S::Server;

    fn deref(&self) -> &S::Server {
        &self.server.game
    }
}

impl<S: Schema> DerefMut for Host<S> {
    fn deref_mut(&mut self) -> &mut S::Server {
        &mut self.server.game
    }
}

impl<S: Schema> Drop for Host<S> {
    fn drop(&mut self) {
        // A panic may have left the game's state half written.
        if !std::thread::panicking() {
            self.server.shut_down();
        }
    }
}

impl<S: Schema> fmt::Debug for Host<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("title", &self.title()).field("guests", &self.guests()).finish_non_exhaustive()
    }
}
