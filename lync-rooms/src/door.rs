//! Who is let into a room, and under which number.

use crate::secret::{Fingerprint, Secret};
use crate::{HOST, Peer, RoomEvent};
use lync_derive::Codec;
use lync_runtime::{PlayerId, Reason, Server, ServerEvent};
use std::collections::VecDeque;

/// The refusal that a guest reports as [`RoomError::Closed`](crate::RoomError::Closed).
pub(crate) const CLOSED: &str = "the room is closed to new players";
/// How many guests who have left can still come back under their old number.
const REMEMBERED: usize = 1024;

/// What a guest presents.
#[derive(Codec)]
#[lync(crate = crate::api)]
pub(crate) struct Token {
    /// From the directory, in return for the code. So codes can be tried only there, where trying is limited.
    pub pass: Secret,
    /// The guest's own, by which it is known again.
    pub identity: Secret,
}

impl Token {
    pub fn to_bytes(&self) -> Vec<u8> {
        lync_runtime::encode(self).expect("any bytes fit")
    }
}

pub(crate) struct Door {
    pub pass: Secret,
    /// The identity of the host's own client.
    pub own: Secret,
    pub open: bool,
    pub guests: Vec<Peer>,
    pub events: VecDeque<RoomEvent>,
    places: usize,
    /// The oldest first.
    known: Vec<(Fingerprint, PlayerId)>,
    last_player: PlayerId,
}

impl Door {
    pub fn new(capacity: usize) -> Self {
        let (guests, events, known) = Default::default();
        let (pass, own) = (Secret::new(), Secret::new());
        Self { pass, own, open: true, guests, events, places: capacity - 1, known, last_player: HOST }
    }

    /// Acts on the server's events, and says whether the guests have changed.
    pub fn attend(&mut self, server: &mut Server) -> bool {
        let mut changed = false;
        let mut events: VecDeque<ServerEvent> = server.events().collect();
        let mut requests = VecDeque::new();
        loop {
            // Each request is judged after all the comings and goings before it.
            let event = match events.pop_front() {
                Some(ServerEvent::Requested { client, token }) => {
                    requests.push_back((client, token));
                    continue;
                }
                Some(ServerEvent::Joined { client, player: Some(player) }) if player != HOST => {
                    self.guests.push(Peer { client, player });
                    RoomEvent::Joined(Peer { client, player })
                }
                Some(ServerEvent::Left { client, player: Some(player), reason }) if player != HOST => {
                    self.guests.retain(|guest| guest.client != client);
                    if matches!(reason, Reason::Kicked(_)) {
                        self.known.retain(|&(_, known)| known != player);
                    }
                    RoomEvent::Left { peer: Peer { client, player }, reason: Some(reason) }
                }
                Some(ServerEvent::Rejected(rejection)) => RoomEvent::Rejected(rejection),
                Some(_) => continue,
                None => {
                    let Some((client, token)) = requests.pop_front() else { return changed };
                    match self.judge(&token, server) {
                        // This fails only for a client that has gone again.
                        Ok(player) => _ = server.approve(client, player),
                        Err(reason) => server.disconnect(client, reason),
                    }
                    events.extend(server.events());
                    continue;
                }
            };
            changed |= !matches!(event, RoomEvent::Rejected(_));
            if self.events.len() == Server::MAX_EVENTS {
                self.events.pop_front();
            }
            self.events.push_back(event);
        }
    }

    fn judge(&mut self, token: &[u8], server: &Server) -> Result<PlayerId, Reason> {
        let token = lync_runtime::decode::<Token>(token).ok();
        let token = token.filter(|token| token.pass.fingerprint() == self.pass.fingerprint());
        let identity = token.ok_or_else(|| Reason::Refused("this room is joined by its code".into()))?.identity;
        let identity = identity.fingerprint();
        if identity == self.own.fingerprint() {
            return Ok(HOST);
        }
        let known = self.known.iter().find(|(known, _)| *known == identity).map(|&(_, player)| player);
        let has_place = known.is_some_and(|player| server.client_of(player).is_some());
        match known {
            None if !self.open => Err(Reason::Refused(CLOSED.into())),
            _ if !has_place && self.guests.len() == self.places => Err(Reason::Full),
            Some(player) => Ok(player),
            None => {
                if self.known.len() >= self.guests.len() + REMEMBERED
                    && let Some(oldest) = self.known.iter().position(|&(_, player)| server.client_of(player).is_none())
                {
                    self.known.remove(oldest);
                }
                self.last_player.0 += 1;
                self.known.push((identity, self.last_player));
                Ok(self.last_player)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::directory::protocol::{ProtocolClient, ProtocolServer};
    use lync_runtime::{Config, SchemaClient, SchemaServer};

    #[test]
    fn a_guest_whose_old_connection_lingers_takes_its_own_place_in_a_full_room() {
        let mut server = ProtocolServer::new(Config { approval: true, ..Config::default() });
        let (mut door, returning) = (Door::new(2), Secret::new());
        let _clients = [returning, Secret::new(), returning].map(|identity| {
            let mut client = ProtocolClient::new();
            client.set_token(Token { pass: door.pass, identity }.to_bytes());
            client.attach(server.local_transport());
            for _ in 0..3 {
                client.receive();
                client.flush();
                server.receive();
                door.attend(&mut server);
                server.flush();
            }
            client
        });
        let [RoomEvent::Joined(old), RoomEvent::Left { peer, reason }, RoomEvent::Joined(new)] =
            &Vec::from(door.events)[..]
        else {
            panic!("the stranger got in, or the guest did not")
        };
        assert_eq!((peer, reason, new.player), (old, &Some(Reason::Replaced), old.player));
        assert_eq!(door.guests, [*new]);
    }
}
