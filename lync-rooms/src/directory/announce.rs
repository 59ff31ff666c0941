//! Keeps a host's room in its directory.

use super::lan::Beacon;
use super::lobby::Lobby;
use super::protocol::{Advert, Publish};
use super::registration::Registration;
use super::{Directory, DirectoryKind, listen_options};
use crate::{Code, RoomError, secret::Secret};
use lync_net::{Listen, ListenOptions, Ticket};
use std::{net::SocketAddr, time::Duration};

pub(crate) struct Announcer {
    room: Publish,
    /// Whether the room has changed since the directory was last told.
    stale: bool,
    backend: Backend,
    #[cfg(feature = "relay")]
    relay_listener: Option<crate::relay::RelayListener>,
}

enum Backend {
    Embedded { lobby: Box<Lobby>, ticket: Ticket, beacon: Option<Beacon> },
    Lobbies(Box<Registration>),
}

impl Announcer {
    pub fn start(directory: &Directory, advert: Advert) -> Result<Self, RoomError> {
        let room = Publish { secret: Secret::new(), revision: 0, advert, endpoint: None };
        let backend = match &directory.0 {
            DirectoryKind::At(tickets) => Backend::Lobbies(Box::new(Registration::new(tickets.clone()))),
            kind => {
                let mut lobby = Box::new(Lobby::embedded());
                let options = ListenOptions { linger: Duration::ZERO, ..listen_options() };
                let listener = lobby.server().listen_with(SocketAddr::new(directory.interface(), 0), options)?;
                let ticket = listener.ticket();
                let beacon =
                    (*kind == DirectoryKind::Lan).then(|| Beacon::open(&room.advert.game.name, &ticket)).transpose()?;
                Backend::Embedded { lobby, ticket, beacon }
            }
        };
        Ok(Self {
            room,
            stale: true,
            backend,
            #[cfg(feature = "relay")]
            relay_listener: None,
        })
    }

    /// Lets guests reach `server` through the relay of whichever lobby has the room.
    #[cfg(feature = "relay")]
    pub fn listen_at_relay(
        &mut self,
        server: &mut lync_runtime::Server,
        directory: &Directory,
    ) -> Result<(), RoomError> {
        if let Backend::Lobbies(_) = self.backend {
            let relay_listener =
                self.relay_listener.insert(crate::relay::RelayListener::attach(server, directory.interface())?);
            self.room.endpoint = Some(relay_listener.endpoint());
        }
        Ok(())
    }

    pub fn step(&mut self) {
        let stale = std::mem::take(&mut self.stale);
        match &mut self.backend {
            Backend::Embedded { lobby, ticket, beacon } => {
                if stale {
                    self.room.revision += 1;
                    lobby.set_own_room(self.room.clone(), ticket);
                }
                lobby.step();
                beacon.iter_mut().for_each(Beacon::answer_probes);
            }
            Backend::Lobbies(registration) => {
                let _relay = registration.step(&mut self.room, stale);
                #[cfg(feature = "relay")]
                if let Some((relay_listener, relay)) = self.relay_listener.as_mut().zip(_relay) {
                    relay_listener.serve(relay);
                }
            }
        }
    }

    pub fn advert(&self) -> &Advert {
        &self.room.advert
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Advert)) {
        change(&mut self.room.advert);
        self.stale = true;
    }

    pub fn code(&self) -> Code {
        self.room.secret.fingerprint().code()
    }

    /// Whether a directory has ever taken the room, after which its code stays the same.
    pub fn has_announced(&self) -> bool {
        match &self.backend {
            Backend::Embedded { .. } => true,
            Backend::Lobbies(registration) => registration.has_announced,
        }
    }

    /// Fails if every lobby has been tried, and none has ever taken the room.
    pub fn check_opening(&mut self) -> Result<(), RoomError> {
        match &mut self.backend {
            Backend::Embedded { .. } => Ok(()),
            Backend::Lobbies(registration) => registration.check_opening(),
        }
    }

    pub fn error(&self) -> Option<&RoomError> {
        match &self.backend {
            Backend::Embedded { beacon, .. } => beacon.as_ref()?.error.as_ref(),
            Backend::Lobbies(registration) => registration.error.as_ref(),
        }
    }

    pub fn directory(&self) -> Directory {
        Directory(DirectoryKind::At(match &self.backend {
            Backend::Embedded { ticket, .. } => vec![ticket.clone()],
            Backend::Lobbies(registration) => registration.tickets.clone(),
        }))
    }
}
