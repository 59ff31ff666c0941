//! From a code to its room.

use super::inquiry::Inquiry;
use super::protocol::{Find, Found, Game, Invitation, Millis};
use crate::{Code, Directory, RoomError};
use lync_runtime::Printable;

pub(crate) struct Lookup {
    inquiry: Inquiry<Found>,
    version: String,
    code: Code,
    wait: Option<Millis>,
}

impl Lookup {
    pub fn start(Game { name, version }: Game, directory: &Directory, code: Code) -> Result<Self, RoomError> {
        let find = Find { game: name.clone(), code };
        let inquiry = Inquiry::start(&name, directory, Box::new(move |to, time| to.find.ask_within(&find, time)))?;
        Ok(Self { inquiry, version, code, wait: None })
    }

    pub fn poll(&mut self) -> Option<Result<Invitation, RoomError>> {
        let mut invitation = None;
        let done = self.inquiry.poll(|Found { room, wait }| {
            invitation = invitation.take().or(room);
            self.wait = self.wait.or(wait);
        });
        Some(match (invitation, done) {
            (Some(invitation), _) if invitation.advert.game.version == self.version => Ok(invitation),
            (Some(invitation), _) => {
                let host = Printable(&invitation.advert.game.version).to_string();
                Err(RoomError::Version { host, guest: self.version.clone() })
            }
            (None, Ok(false)) => return None,
            (None, Ok(true)) => Err(self.wait.map_or(RoomError::WrongCode(self.code), RoomError::from)),
            (None, Err(error)) => Err(error),
        })
    }
}
