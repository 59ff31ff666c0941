//! The connections to a lobby: where each is from, and which room it holds.

use super::throttle::Source;
use crate::Code;
use foldhash::HashMap;
use lync_runtime::{ClientId, Reason, Server};
use std::collections::VecDeque;
use std::time::Duration;

/// The connections that one address may have beside those of its rooms.
const INQUIRIES_PER_ADDRESS: usize = 256;
/// How long a connection may stay without a room. A guest's is over in a few round trips.
const MAX_IDLE: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Count {
    connections: usize,
    rooms: usize,
}

pub(super) struct Connections {
    /// The address is that of the handshake, which proved it.
    by_client: HashMap<ClientId, (Source, Option<Code>)>,
    counts: HashMap<Source, Count>,
    deadlines: VecDeque<(Duration, ClientId)>,
    rooms: usize,
    rooms_per_address: usize,
}

impl Connections {
    pub fn new(rooms_per_address: usize) -> Self {
        let (by_client, counts, deadlines, rooms) = Default::default();
        Self { by_client, counts, deadlines, rooms, rooms_per_address }
    }

    pub fn arrive(&mut self, client: ClientId, server: &mut Server) {
        let source = Source::of(server.address(client));
        let count = self.counts.entry(source).or_default();
        if count.connections - count.rooms >= INQUIRIES_PER_ADDRESS {
            return server.disconnect(client, Reason::Limit("too many connections from one address".into()));
        }
        count.connections += 1;
        self.by_client.insert(client, (source, None));
        self.deadlines.push_back((server.now() + MAX_IDLE, client));
    }

    /// Forgets a connection, and gives the room that it held.
    pub fn leave(&mut self, client: ClientId) -> Option<Code> {
        let (source, room) = self.by_client.remove(&client)?;
        let count = self.counts.get_mut(&source)?;
        count.connections -= 1;
        count.rooms -= usize::from(room.is_some());
        self.rooms -= usize::from(room.is_some());
        if count.connections == 0 {
            self.counts.remove(&source);
        }
        room
    }

    pub fn hold(&mut self, client: ClientId, code: Code) {
        if let Some((source, room @ None)) = self.by_client.get_mut(&client) {
            *room = Some(code);
            self.counts.entry(*source).or_default().rooms += 1;
            self.rooms += 1;
        }
    }

    pub fn source(&self, client: ClientId) -> Option<Source> {
        Some(self.by_client.get(&client)?.0)
    }

    pub fn room(&self, client: ClientId) -> Option<Code> {
        self.by_client.get(&client)?.1
    }

    pub fn rooms(&self) -> usize {
        self.rooms
    }

    pub fn is_at_limit(&self, source: Source) -> bool {
        self.counts.get(&source).is_some_and(|count| count.rooms >= self.rooms_per_address)
    }

    pub fn disconnect_idle(&mut self, server: &mut Server) {
        while let Some((_, client)) = self.deadlines.pop_front_if(|(deadline, _)| *deadline <= server.now()) {
            if self.room(client).is_none() {
                server.disconnect(client, Reason::TimedOut);
            }
        }
    }
}
