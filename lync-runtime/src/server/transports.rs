//! A server's transports, which client is on each of their connections, and the goodbyes that they have to carry.

use crate::attached::{Attached, NoTransport};
use crate::ids::Seat;
use crate::sim::{Conditioned, Link, Network};
use crate::wire::Peer;
use crate::{ConnectionId, Reason, Tick, Transport};
use std::time::Duration;

struct Entry {
    attached: Attached,
    /// By connection.
    seats: Vec<Option<Seat>>,
}

/// The end of a connection. It is queued, because a transport cannot be written to while it is handing over input.
pub(super) struct Goodbye {
    pub transport: usize,
    pub peer: Peer,
    /// The tick through which the client has been sent its state. Reliable messages up to it go before the goodbye.
    pub through: Tick,
    pub reason: Reason,
}

#[derive(Default)]
pub(super) struct Transports {
    entries: Vec<Entry>,
    /// The network of the clients in this process, once there has been one.
    local: Option<Network>,
    goodbyes: Vec<Goodbye>,
    none: NoTransport,
}

impl Transports {
    /// The index for a session that has outlasted its connection. What is sent there goes nowhere.
    pub const NONE: usize = usize::MAX;

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn attach(&mut self, transport: impl Transport + 'static) {
        self.entries.push(Entry { attached: Attached::new(transport), seats: Vec::new() });
    }

    /// Makes a connection within this process, and returns the client's end.
    pub fn dial_local(&mut self) -> impl Transport + use<> {
        let network = self.local.clone().unwrap_or_else(|| {
            let network = Network::in_process();
            self.attach(network.server_end());
            network
        });
        self.local.insert(network).dial(Link::default())
    }

    pub fn get(&self, index: usize) -> &dyn Transport {
        self.entries.get(index).map_or(&self.none, |entry| &*entry.attached.transport)
    }

    #[inline]
    pub fn get_mut(&mut self, index: usize) -> &mut dyn Transport {
        self.entries.get_mut(index).map_or(&mut self.none, |entry| &mut *entry.attached.transport)
    }

    /// Takes a transport out while its input is handled. [`give_back`](Self::give_back) must follow.
    #[inline]
    pub fn lend(&mut self, index: usize) -> Box<dyn Transport> {
        self.entries[index].attached.lend()
    }

    #[inline]
    pub fn give_back(&mut self, index: usize, transport: Box<dyn Transport>) {
        self.entries[index].attached.transport = transport;
    }

    #[inline]
    pub fn has_clock(&self) -> bool {
        self.entries.iter().any(|entry| entry.attached.has_clock())
    }

    /// The time since the last call, if any transport has a clock.
    #[inline]
    pub fn elapsed(&mut self) -> Option<Duration> {
        self.entries.iter_mut().filter_map(|entry| entry.attached.elapsed()).max()
    }

    /// Tells the clients in this process the server's time.
    #[inline]
    pub fn set_local_time(&self, now: Duration) {
        if let Some(network) = &self.local {
            network.set_time(now, self.entries.iter().find_map(|entry| entry.attached.transport.stopwatch()));
        }
    }

    #[inline]
    pub fn seat(&self, index: usize, connection: ConnectionId) -> Option<Seat> {
        *self.entries.get(index)?.seats.get(connection.0 as usize)?
    }

    pub fn set_seat(&mut self, index: usize, connection: ConnectionId, seat: Option<Seat>) {
        let Some(Entry { seats, .. }) = self.entries.get_mut(index) else { return };
        seats.resize(seats.len().max(connection.0 as usize + 1), None);
        seats[connection.0 as usize] = seat;
    }

    /// Adds a link's delay and loss to a connection. Returns false if its transport has no clock to time them by.
    pub fn impair(&mut self, index: usize, connection: ConnectionId, link: Link) -> bool {
        let Some(Entry { attached, .. }) = self.entries.get_mut(index) else { return false };
        if !attached.has_clock() {
            return false;
        }
        if !attached.transport.impair(connection, link) {
            attached.transport = Box::new(Conditioned::on_demand(attached.lend()));
            attached.transport.impair(connection, link);
        }
        true
    }

    pub fn queue_goodbye(&mut self, goodbye: Goodbye) {
        self.goodbyes.push(goodbye);
    }

    /// Drops the goodbye for a connection that has closed, since the transport may give its number to a new one.
    pub fn cancel_goodbye(&mut self, index: usize, connection: ConnectionId) {
        self.goodbyes.retain(|goodbye| (goodbye.transport, goodbye.peer.connection) != (index, connection));
    }

    #[inline]
    pub fn has_goodbyes(&self) -> bool {
        !self.goodbyes.is_empty()
    }

    /// Sends the queued goodbyes and closes their connections. Returns the bytes that were sent.
    pub fn send_goodbyes(&mut self) -> usize {
        let mut sent = 0;
        for Goodbye { transport, peer, through, reason } in std::mem::take(&mut self.goodbyes) {
            sent += peer.close(self.get_mut(transport), through, &reason);
        }
        sent
    }

    #[inline]
    pub fn flush(&mut self) {
        for entry in &mut self.entries {
            entry.attached.transport.flush();
        }
    }
}
