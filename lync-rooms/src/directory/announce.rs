//! Keeps a host's room in its directory.

use super::lan::Beacon;
use super::lobby::Lobby;
use super::protocol::{Advert, Publish};
use super::registration::Registration;
use super::{Directory, Place, listen_options};
use crate::{Code, RoomError, secret::Secret};
use lync_net::{Listen, ListenOptions, Ticket};
use std::{net::SocketAddr, time::Duration};

pub(crate) struct Announcer {
    room: Publish,
    /// Whether the room has changed since the directory was last told.
    stale: bool,
    home: Home,
    #[cfg(feature = "relay")]
    porch: Option<crate::relay::Porch>,
}

enum Home {
    Embedded { lobby: Box<Lobby>, ticket: Ticket, beacon: Option<Beacon> },
    Lobbies(Box<Registration>),
}

impl Announcer {
    pub fn start(directory: &Directory, advert: Advert) -> Result<Self, RoomError> {
        let room = Publish { secret: Secret::new(), edition: 0, advert, endpoint: None };
        let home = match &directory.0 {
            Place::At(tickets) => Home::Lobbies(Box::new(Registration::new(tickets.clone()))),
            place => {
                let mut lobby = Box::new(Lobby::embedded());
                let options = ListenOptions { linger: Duration::ZERO, ..listen_options() };
                let listener = lobby.server().listen_with(SocketAddr::new(directory.interface(), 0), options)?;
                let ticket = listener.ticket();
                let beacon =
                    (*place == Place::Lan).then(|| Beacon::open(&room.advert.game.name, &ticket)).transpose()?;
                Home::Embedded { lobby, ticket, beacon }
            }
        };
        Ok(Self {
            room,
            stale: true,
            home,
            #[cfg(feature = "relay")]
            porch: None,
        })
    }

    /// Lets guests reach `server` through the relay of whichever lobby has the room.
    #[cfg(feature = "relay")]
    pub fn listen_at_relay(
        &mut self,
        server: &mut lync_runtime::Server,
        directory: &Directory,
    ) -> Result<(), RoomError> {
        if let Home::Lobbies(_) = self.home {
            let porch = self.porch.insert(crate::relay::Porch::attach(server, directory.interface())?);
            self.room.endpoint = Some(porch.endpoint());
        }
        Ok(())
    }

    pub fn step(&mut self) {
        let stale = std::mem::take(&mut self.stale);
        match &mut self.home {
            Home::Embedded { lobby, ticket, beacon } => {
                if stale {
                    self.room.edition += 1;
                    lobby.set_own_room(self.room.clone(), ticket);
                }
                lobby.step();
                beacon.iter().for_each(Beacon::answer_probes);
            }
            Home::Lobbies(registration) => {
                let _relay = registration.step(&mut self.room, stale);
                #[cfg(feature = "relay")]
                if let Some((porch, relay)) = self.porch.as_mut().zip(_relay) {
                    porch.serve(relay);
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
        match &self.home {
            Home::Embedded { .. } => true,
            Home::Lobbies(registration) => registration.has_announced,
        }
    }

    /// Fails if every lobby has been tried, and none has ever taken the room.
    pub fn check_opening(&mut self) -> Result<(), RoomError> {
        match &mut self.home {
            Home::Embedded { .. } => Ok(()),
            Home::Lobbies(registration) => registration.check_opening(),
        }
    }

    pub fn trouble(&self) -> Option<&RoomError> {
        match &self.home {
            Home::Embedded { .. } => None,
            Home::Lobbies(registration) => registration.trouble.as_ref(),
        }
    }

    pub fn directory(&self) -> Directory {
        Directory(Place::At(match &self.home {
            Home::Embedded { ticket, .. } => vec![ticket.clone()],
            Home::Lobbies(registration) => registration.tickets.clone(),
        }))
    }
}
