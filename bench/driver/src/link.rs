//! The simulated network. A library only fills and empties a [`Port`]; the carrying is not timed.

use std::ops::Range;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::{Scenario, Seat, TICK_HZ};

/// The network between the server and each client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// The least and greatest round trip in milliseconds. Each client draws its own, rounded up to whole ticks.
    pub round_trip: (u32, u32),
    /// The chance that a packet is lost, each way.
    pub loss: f64,
}

impl Scenario {
    /// One client's round trip, in ticks.
    pub fn round_trip(&self, seat: Seat) -> u32 {
        let (least, greatest) = self.link.round_trip;
        ticks(Rng::with_seed(!self.seed ^ u64::from(seat.0 + 1) << 32).u32(least..=greatest))
    }
}

impl Link {
    /// The longest round trip, in ticks.
    pub(crate) fn longest(&self) -> u32 {
        ticks(self.round_trip.1)
    }
}

/// Even on a perfect link, the server reads an answer no sooner than its next tick.
fn ticks(milliseconds: u32) -> u32 {
    (milliseconds * TICK_HZ).div_ceil(1000).max(1)
}

/// How a packet travels. The number is the library's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// In order with the other reliable packets. A loss delays it, and those behind it, by a round trip and a tick.
    Reliable(u8),
    /// It may be lost.
    Lossy(u8),
}

/// Bytes on their way to or from a client.
#[derive(Clone, Copy, Debug)]
pub struct Packet<'a> {
    /// The client at the other end, or the client itself.
    pub seat: Seat,
    /// How it travels.
    pub lane: Lane,
    /// All that counts as traffic.
    pub bytes: &'a [u8],
}

/// A tick's packets in one buffer, so that handing one over costs every library one copy and no allocation.
#[derive(Default)]
pub struct Mailbox {
    bytes: Vec<u8>,
    labels: Vec<(Seat, Lane, Range<usize>)>,
}

impl Mailbox {
    /// Adds a packet.
    #[inline]
    pub fn push(&mut self, seat: Seat, lane: Lane, bytes: &[u8]) {
        self.labels.push((seat, lane, self.bytes.len()..self.bytes.len() + bytes.len()));
        self.bytes.extend_from_slice(bytes);
    }

    /// The packet that was pushed after `index` others.
    #[inline]
    pub fn get(&self, index: usize) -> Option<Packet<'_>> {
        let (seat, lane, range) = self.labels.get(index)?.clone();
        Some(Packet { seat, lane, bytes: &self.bytes[range] })
    }

    /// The packets in order.
    pub fn iter(&self) -> impl Iterator<Item = Packet<'_>> {
        (0..).map_while(|index| self.get(index))
    }

    /// Forgets the packets and keeps the space.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.labels.clear();
    }
}

/// One end of the network, for one tick.
#[derive(Default)]
pub struct Port {
    /// What has arrived. It is gone after the tick.
    pub inbox: Mailbox,
    /// What is to be sent.
    pub outbox: Mailbox,
}

/// One direction of every client's link.
pub(crate) struct Pipes {
    pipes: Vec<Pipe>,
    loss: f64,
    rng: Rng,
}

struct Pipe {
    delay: u32,
    round_trip: u32,
    /// When the last reliable packet arrives.
    stream_due: u32,
    in_flight: Vec<(u32, Lane, Vec<u8>)>,
}

impl Pipes {
    /// The pipes to the clients, and those from them.
    pub fn both_ways(scenario: &Scenario) -> (Self, Self) {
        let round_trips: Vec<_> = scenario.seats().map(|seat| scenario.round_trip(seat)).collect();
        Self::new(&round_trips, scenario.link.loss, scenario.seed)
    }

    /// The same for clients with these round trips, in ticks.
    pub fn new(round_trips: &[u32], loss: f64, seed: u64) -> (Self, Self) {
        let mut rng = Rng::with_seed(!seed);
        let mut one_way = |delay: fn(u32) -> u32| {
            let pipe =
                |&round_trip| Pipe { delay: delay(round_trip), round_trip, stream_due: 0, in_flight: Vec::new() };
            Self { pipes: round_trips.iter().map(pipe).collect(), loss, rng: rng.fork() }
        };
        (one_way(|round_trip| round_trip / 2), one_way(|round_trip| round_trip.div_ceil(2)))
    }

    /// Empties the port, and returns how many bytes its outbox held.
    pub fn send(&mut self, now: u32, port: &mut Port) -> u64 {
        for Packet { seat, lane, bytes } in port.outbox.iter() {
            let pipe = &mut self.pipes[seat.index()];
            let mut due = now + pipe.delay;
            if let Lane::Reliable(_) = lane {
                while self.rng.f64() < self.loss {
                    due += pipe.round_trip + 1;
                }
                due = due.max(pipe.stream_due);
                pipe.stream_due = due;
            } else if self.rng.f64() < self.loss {
                continue;
            }
            pipe.in_flight.push((due, lane, bytes.to_vec()));
        }
        let sent = port.outbox.bytes.len();
        port.inbox.clear();
        port.outbox.clear();
        sent as u64
    }

    /// Puts what is due on one client's link into the port's inbox.
    pub fn deliver(&mut self, now: u32, seat: Seat, port: &mut Port) {
        for (_, lane, bytes) in self.pipes[seat.index()].in_flight.extract_if(.., |(due, ..)| *due <= now) {
            port.inbox.push(seat, lane, &bytes);
        }
    }
}
