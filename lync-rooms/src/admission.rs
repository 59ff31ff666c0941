//! Who is let into a room, and under which number.

use crate::members::RoomEvents;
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

pub(crate) struct Admission {
    pub pass: Secret,
    /// The identity of the host's own client.
    pub own: Secret,
    pub open: bool,
    pub guests: Vec<Peer>,
    pub events: RoomEvents,
    max_guests: usize,
    /// The number of each guest who is in or may rejoin, the oldest first.
    known: Vec<(Fingerprint, PlayerId)>,
    last_player: PlayerId,
}

impl Admission {
    pub fn new(capacity: usize) -> Self {
        Self {
            pass: Secret::new(),
            own: Secret::new(),
            open: true,
            guests: Vec::new(),
            events: RoomEvents::default(),
            max_guests: capacity - 1,
            known: Vec::new(),
            last_player: HOST,
        }
    }

    /// Answers the server's requests and follows its joins and leaves. Returns whether the guests have changed.
    pub fn update(&mut self, server: &mut Server) -> bool {
        let (mut requests, mut changed) = (VecDeque::new(), false);
        loop {
            for event in server.extension_events() {
                match event {
                    ServerEvent::Requested { client, token } => requests.push_back((client, token)),
                    ServerEvent::Joined { client, player: Some(player) } if player != HOST => {
                        self.guests.push(Peer { client, player });
                        self.events.push(RoomEvent::Joined(Peer { client, player }));
                        changed = true;
                    }
                    ServerEvent::Left { client, player: Some(player), reason } if player != HOST => {
                        self.guests.retain(|guest| guest.client != client);
                        if matches!(reason, Reason::Kicked(_)) {
                            self.known.retain(|&(_, known)| known != player);
                        }
                        let peer = Peer { client, player };
                        self.events.push(RoomEvent::Left { peer, reason: Some(reason) });
                        changed = true;
                    }
                    ServerEvent::Rejected(rejection) => self.events.push(RoomEvent::Rejected(rejection)),
                    _ => {}
                }
            }
            // One request at a time, so that each is judged after the join that the last one caused.
            let Some((client, token)) = requests.pop_front() else { return changed };
            match self.judge(&token, server) {
                // This fails only for a client that has gone again.
                Ok(player) => _ = server.approve(client, player),
                Err(reason) => server.disconnect(client, reason),
            }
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
        let is_connected = known.is_some_and(|player| server.client_of(player).is_some());
        match known {
            None if !self.open => Err(Reason::Refused(CLOSED.into())),
            _ if !is_connected && self.guests.len() == self.max_guests => Err(Reason::Full),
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
    use crate::directory::protocol::{Protocol, ProtocolClient, ProtocolServer};
    use lync_runtime::__private::ServerExtension;
    use lync_runtime::{Config, Schema, SchemaClient, SchemaServer, ServerEntry, ServerParts};

    /// Makes the server keep events for an extension, which the test reads in its place.
    struct Empty;

    impl ServerExtension for Empty {}

    impl ServerEntry for Empty {
        fn parts<'a>(&'a mut self, _: &mut ServerParts<'a>) {}
    }

    #[test]
    fn a_guest_whose_old_connection_lingers_takes_its_own_place_in_a_full_room() {
        let config = Config { approval: true, ..Config::default() };
        let mut server = ProtocolServer::extended(config, Protocol::description(), Some(Box::new(Empty)));
        let (mut admission, returning) = (Admission::new(2), Secret::new());
        let _clients = [returning, Secret::new(), returning].map(|identity| {
            let mut client = ProtocolClient::new();
            client.set_token(Token { pass: admission.pass, identity }.to_bytes());
            client.attach(server.local_transport());
            for _ in 0..3 {
                client.receive();
                client.flush();
                server.receive();
                admission.update(&mut server);
                server.flush();
            }
            client
        });
        let [RoomEvent::Joined(old), RoomEvent::Left { peer, reason }, RoomEvent::Joined(new)] =
            &Vec::from_iter(admission.events.take())[..]
        else {
            panic!("the stranger got in, or the guest did not")
        };
        assert_eq!((peer, reason, new.player), (old, &Some(Reason::Replaced), old.player));
        assert_eq!(admission.guests, [*new]);
    }
}
