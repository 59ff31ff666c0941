//! A host's connection to a lobby, and its moves from one lobby to the next.

use super::connect_options;
use super::inquiry::{QUERY_TIME, why_it_ended};
use super::lobby::Relay;
use super::protocol::{ProtocolClient, Publish, Published};
use crate::{RoomError, secret::Secret};
use lync_net::{Connect, Ticket};
use lync_runtime::{Pending, SchemaClient};
use std::time::{Duration, Instant};

/// The least time between two changes that a lobby is told of. Those in between merge.
const CHANGE_GAP: Duration = Duration::from_millis(250);
/// The rest after each round of all the lobbies. Up to as much again is added, so that hosts do not return as one.
const RETRY_DELAY: Duration = Duration::from_secs(1);

pub(super) struct Registration {
    pub tickets: Vec<Ticket>,
    pub has_announced: bool,
    pub error: Option<RoomError>,
    /// The lobbies that have been given up, which also says whose turn it is.
    failures: usize,
    client: Option<ProtocolClient>,
    pending: Option<Pending<Published>>,
    stale: bool,
    not_before: Instant,
}

impl Registration {
    pub fn new(tickets: Vec<Ticket>) -> Self {
        let (error, client, pending) = Default::default();
        let not_before = Instant::now();
        Self { tickets, has_announced: false, error, failures: 0, client, pending, stale: true, not_before }
    }

    /// Gives the lobby's relay each time that it takes the room.
    pub fn step(&mut self, room: &mut Publish, changed: bool) -> Option<Relay> {
        self.stale |= changed;
        self.publish(room).unwrap_or_else(|error| {
            tracing::warn!(%error, "the room is in no lobby");
            self.failures += 1;
            (self.error, self.client, self.pending, self.stale) = (Some(error), None, None, true);
            if self.failures.is_multiple_of(self.tickets.len()) {
                let [chance] = crate::secret::random();
                self.not_before = Instant::now() + RETRY_DELAY + RETRY_DELAY * chance.into() / 256;
            }
            None
        })
    }

    pub fn check_opening(&mut self) -> Result<(), RoomError> {
        let hopeless = !self.has_announced && self.failures >= self.tickets.len();
        self.error.take_if(|_| hopeless).map_or(Ok(()), Err)
    }

    fn publish(&mut self, room: &mut Publish) -> Result<Option<Relay>, RoomError> {
        if self.stale && self.pending.is_none() && Instant::now() >= self.not_before {
            let client = match &mut self.client {
                Some(client) => client,
                None => {
                    let client = self.client.insert(ProtocolClient::new());
                    client.connect_with(&self.tickets[self.failures % self.tickets.len()], connect_options())?;
                    client
                }
            };
            room.revision += 1;
            self.pending = Some(client.publish.ask_within(room, QUERY_TIME).expect("the setup was checked"));
            (self.stale, self.not_before) = (false, Instant::now() + CHANGE_GAP);
        }
        let Some(client) = &mut self.client else { return Ok(None) };
        client.receive();
        client.flush();
        if let Some(cause) = why_it_ended(client) {
            return Err(RoomError::Directory(cause));
        }
        let Some(reply) = self.pending.as_mut().and_then(Pending::try_take) else { return Ok(None) };
        self.pending = None;
        let refusal = |cause: &str| Err(RoomError::Directory(cause.into()));
        match reply.map_err(|error| RoomError::Directory(error.to_string()))? {
            Published::Taken(relay) => {
                (self.has_announced, self.error) = (true, None);
                Ok(relay)
            }
            Published::Clash if !self.has_announced => {
                (room.secret, self.stale) = (Secret::new(), true);
                Ok(None)
            }
            Published::Clash => refusal("another room has taken this one's code"),
            Published::NoSpace => refusal("the lobby has as many rooms as it allows, in all or from this address"),
            Published::NotALobby => refusal("the ticket is that of a player's room, which lists no others"),
            Published::Wait(wait) => Err(wait.into()),
        }
    }
}
