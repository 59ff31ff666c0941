//! From a code to its room.

use super::inquiry::{Inquiry, QUERY_TIME, Request, single};
use super::pake::{Credentials, Role};
use super::protocol::{Find, Found, Game, Invitation, Millis, ProtocolClient};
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
        let (find, is_lan) = (Find { game: name.clone(), code }, *directory == Directory::lan());
        // The player chose the directories that have tickets, but anyone can answer on a LAN.
        let ask = move |client: &mut ProtocolClient, ticket: &_| match is_lan {
            true => find_secretly(client, &Credentials::new(code, &find.game, ticket)),
            false => single(client.find.ask_within(&find, QUERY_TIME)),
        };
        let inquiry = Inquiry::start(&name, directory, Box::new(ask))?;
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

/// Asks for the room by [key exchange](super::pake), and believes only a host that proves that it has the code.
fn find_secretly(client: &mut ProtocolClient, credentials: &Credentials) -> Request<Found> {
    const FITS: &str = "shares and confirmations have fixed lengths";
    let (exchange, share) = credentials.start(Role::Guest);
    let mut their_share = client.exchange.ask_within(&share, QUERY_TIME).expect(FITS);
    let (mut exchange, mut confirming) = (Some(exchange), None);
    Box::new(move |client| {
        if confirming.is_none() {
            let key = match their_share.try_take()? {
                Ok(share) => share.and_then(|share| exchange.take()?.finish(&share)),
                Err(error) => return Some(Err(error)),
            };
            let Some(key) = key else { return Some(Ok(Found::default())) };
            confirming = Some((client.confirm.ask_within(&key.confirm(Role::Guest), QUERY_TIME).expect(FITS), key));
        }
        let (reply, key) = confirming.as_mut()?;
        Some(reply.try_take()?.map(|(found, confirmation)| {
            let is_genuine = confirmation.is_some_and(|confirmation| key.is_confirmed_by(Role::Host, &confirmation));
            Found { room: found.room.filter(|_| is_genuine), ..found }
        }))
    })
}

#[cfg(test)]
mod tests;
