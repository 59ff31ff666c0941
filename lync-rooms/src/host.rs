//! The player whose machine runs the room.

use crate::admission::{Admission, Token};
use crate::directory::protocol::{Advert, Game};
use crate::directory::{Announcer, listen_options};
use crate::members::{RoomInfo, description};
use crate::waiting::sealed::Advance;
use crate::{Code, Directory, Guest, Peer, RoomError, RoomEvent, Setup};
use lync_net::{ListenOptions, QuicTransport};
use lync_runtime::__private::ServerExtension;
use lync_runtime::{Entry, Schema, SchemaServer, Server, ServerEntry, ServerParts, ServerValue, Value};
use std::fmt;
use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};

const OWN_SERVER: &str = "a host keeps the server that it was made with";

/// A room that is being played, on the machine that runs it.
///
/// It dereferences to the schema's server, so `&mut host` can go to any code that runs a dedicated one. The room lasts
/// until this is dropped.
pub struct Host<S: Schema> {
    server: Box<S::Server>,
    pub(crate) start_with: usize,
}

/// The room's work, which the server does in each `receive` and `flush`.
struct HostExtension {
    announcer: Announcer,
    admission: Admission,
    info: ServerValue<RoomInfo>,
}

impl HostExtension {
    fn update(&mut self, server: &mut Server) {
        if self.admission.update(server) {
            let guests: Vec<_> = self.admission.guests.iter().map(|&guest| guest.into()).collect();
            self.announcer.edit(|advert| advert.players = guests.len() + 1);
            self.edit_info(|info| info.guests = guests);
        }
    }

    fn edit_info(&mut self, change: impl FnOnce(&mut RoomInfo)) {
        self.info.edit(change).expect("the setup was checked");
    }
}

impl ServerExtension for HostExtension {}

impl ServerEntry for HostExtension {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        self.info.parts(parts);
    }

    fn received(&mut self, server: &mut Server) {
        self.update(server);
        self.announcer.step();
    }

    fn flushing(&mut self, server: &mut Server) {
        self.update(server);
    }
}

impl<S: Schema> Host<S> {
    pub(crate) fn open(game: Game, directory: &Directory, setup: Setup) -> Result<Self, RoomError> {
        let Setup { title, public, capacity, start_with, config, listen, advertise } = setup;
        let address = listen.unwrap_or(SocketAddr::new(directory.interface(), 0));
        let options = ListenOptions { advertise, ..listen_options() };
        let (transport, listener) = QuicTransport::listen(address, &config, options)?;

        let admission = Admission::new(capacity);
        let (pass, ticket) = (admission.pass, listener.ticket().to_string());
        let advert = Advert { game, title: title.clone(), public, open: true, players: 1, capacity, pass, ticket };
        let announcer = Announcer::start(directory, advert)?;
        let mut room = HostExtension { announcer, admission, info: Value::<RoomInfo>::server(&config) };
        room.edit_info(|info| (info.title, info.capacity) = (title, capacity));

        let mut server = Box::new(S::Server::extended(config, description::<S>(), Some(Box::new(room))));
        server.attach(transport);
        #[cfg(feature = "relay")]
        server
            .with_extension(|room: &mut HostExtension, server| room.announcer.listen_at_relay(server, directory))
            .expect(OWN_SERVER)?;
        Ok(Self { server, start_with })
    }

    /// Takes in what has arrived, and lets guests in. It is the server's own `receive`.
    pub fn receive(&mut self) {
        self.server.receive();
    }

    /// Sends what has changed, and advances the tick. It is the server's own `flush`.
    pub fn flush(&mut self) {
        self.server.flush();
    }

    /// Takes the room's events since the last call, or since it opened. The iterator does not borrow the host.
    pub fn events(&mut self) -> impl Iterator<Item = RoomEvent> + use<S> {
        self.with_room(|room, server| {
            room.update(server);
            room.admission.events.take()
        })
    }

    /// The code to give to friends.
    pub fn code(&self) -> Code {
        self.room().announcer.code()
    }

    /// The room's title.
    pub fn title(&self) -> &str {
        &self.room().announcer.advert().title
    }

    /// The most players, the host included.
    pub fn capacity(&self) -> usize {
        self.room().announcer.advert().capacity
    }

    /// How many players are in, the host included.
    pub fn players(&self) -> usize {
        self.guests().len() + 1
    }

    /// The guests, in the order in which they joined.
    pub fn guests(&self) -> &[Peer] {
        &self.room().admission.guests
    }

    /// Stops or resumes letting new players in. A closed room is not listed, and those who were in it can rejoin.
    pub fn set_open(&mut self, open: bool) {
        self.with_room(|room, _| {
            room.admission.open = open;
            room.announcer.edit(|advert| advert.open = open);
        });
    }

    /// The directory in which the code is found: the lobby, or the one in this host by its address. A guest needs it
    /// only where it cannot find the host's by itself.
    pub fn directory(&self) -> Directory {
        self.room().announcer.directory()
    }

    /// Why new guests cannot look the room up at present, if they cannot. Play goes on, and the host keeps trying.
    pub fn directory_error(&self) -> Option<&RoomError> {
        self.room().announcer.error()
    }

    /// A client for the host's own player, so that one piece of code can show the game to all. It is the player
    /// [`HOST`](crate::HOST) and takes no guest's place. The server reports it as `ServerEvent::Joined`, like any
    /// client. A second one replaces the first.
    pub fn own_client(&mut self) -> Guest<S> {
        let admission = &self.room().admission;
        let token = Token { pass: admission.pass, identity: admission.own };
        Guest::of_host(self.code(), &token, self.server.local_transport())
    }

    /// Ends the room: flushes once more, and tells the guests and the directory at once. Dropping does the same.
    pub fn leave(self) {}

    pub(crate) fn announced_code(&self) -> Option<Code> {
        self.room().announcer.has_announced().then(|| self.code())
    }

    fn room(&self) -> &HostExtension {
        self.server.extension().expect(OWN_SERVER)
    }

    fn with_room<R>(&mut self, change: impl FnOnce(&mut HostExtension, &mut Server) -> R) -> R {
        self.server.with_extension(change).expect(OWN_SERVER)
    }
}

impl<S: Schema> Advance for Host<S> {
    fn advance(&mut self) -> Result<bool, RoomError> {
        self.receive();
        self.with_room(|room, _| room.announcer.check_opening())?;
        if self.announced_code().is_none() || self.players() < self.start_with {
            self.flush();
            return Ok(false);
        }
        // The game has yet to hear of these guests. They wait for all that its first tick shows them.
        self.with_room(|room, server| {
            room.edit_info(|info| info.started = true);
            for guest in &room.admission.guests {
                server.catch_up(guest.client);
            }
        });
        Ok(true)
    }
}

impl<S: Schema> Deref for Host<S> {
    type Target = S::Server;

    fn deref(&self) -> &S::Server {
        &self.server
    }
}

impl<S: Schema> DerefMut for Host<S> {
    fn deref_mut(&mut self) -> &mut S::Server {
        &mut self.server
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
