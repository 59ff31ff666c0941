//! A Lync transport on the driver's link. The program for Bevy includes this file too.

use std::mem;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bench_driver::{Lane, Mailbox, Port, Scenario, Seat, TICK};
use lync::{ConnectionId, Incoming, SendCapacity, Transport};

/// No cap on bandwidth, as for the peers, and the datagram that a new QUIC connection has.
const CAPACITY: SendCapacity = SendCapacity { bytes: 1 << 24, datagram: 1162 };

/// Lync owns its transport, so the driver's port is lent to it for each tick.
#[derive(Clone, Default)]
pub struct Loan {
    port: Arc<Mutex<Port>>,
    /// The time, for a transport that has a clock.
    nanoseconds: Arc<AtomicU64>,
}

impl Loan {
    fn port(&self) -> MutexGuard<'_, Port> {
        self.port.lock().expect("only one thread runs")
    }

    #[allow(dead_code, reason = "the program for Bevy has no case with a clock")]
    pub fn advance(&self, time: Duration) {
        self.nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    pub fn during<T>(&self, port: &mut Port, tick: impl FnOnce() -> T) -> T {
        mem::swap(&mut *self.port(), port);
        let outcome = tick();
        mem::swap(&mut *self.port(), port);
        outcome
    }
}

/// Either end. On the server a connection's number is its seat; a client's only connection is number zero.
pub struct MemoryTransport {
    pub loan: Loan,
    /// The port's outbox from the first send until the flush, which saves a lock for every packet.
    outbox: Option<Mailbox>,
    /// A client's own seat.
    seat: Option<Seat>,
    /// By connection: whether it has opened, and its round trip.
    connections: Vec<(bool, Duration)>,
    /// Without one, each flush counts as a tick.
    has_clock: bool,
}

impl MemoryTransport {
    pub fn new(scenario: &Scenario, seat: Option<Seat>) -> Self {
        let connection = |seat| (false, TICK * scenario.round_trip(seat));
        let connections =
            seat.map_or_else(|| scenario.seats().map(connection).collect(), |seat| vec![connection(seat)]);
        Self { loan: Loan::default(), outbox: None, seat, connections, has_clock: false }
    }

    /// An end of a single connection, whose time is moved on through its loan.
    #[allow(dead_code, reason = "the program for Bevy has no case with a clock")]
    pub fn with_clock(seat: Option<Seat>, round_trip: Duration) -> Self {
        Self { loan: Loan::default(), outbox: None, seat, connections: vec![(false, round_trip)], has_clock: true }
    }

    fn send(&mut self, connection: ConnectionId, lane: Lane, bytes: &[u8]) {
        let outbox = self.outbox.get_or_insert_with(|| mem::take(&mut self.loan.port().outbox));
        outbox.push(self.seat.unwrap_or(Seat(connection.0)), lane, bytes);
    }
}

impl Transport for MemoryTransport {
    fn receive(&mut self, handle: &mut dyn FnMut(ConnectionId, Incoming<'_>)) {
        if self.seat.is_some() && !mem::replace(&mut self.connections[0].0, true) {
            handle(ConnectionId(0), Incoming::Opened);
        }
        for packet in self.loan.port().inbox.iter() {
            let connection = ConnectionId(if self.seat.is_some() { 0 } else { packet.seat.0 });
            if !mem::replace(&mut self.connections[connection.0 as usize].0, true) {
                handle(connection, Incoming::Opened);
            }
            let incoming = match packet.lane {
                Lane::Reliable(_) => Incoming::Stream(packet.bytes),
                Lane::Lossy(_) => Incoming::Datagram(packet.bytes),
            };
            handle(connection, incoming);
        }
    }

    fn now(&self) -> Option<Duration> {
        self.has_clock.then(|| Duration::from_nanos(self.loan.nanoseconds.load(Relaxed)))
    }

    fn send_capacity(&mut self, _: ConnectionId) -> SendCapacity {
        CAPACITY
    }

    fn round_trip(&self, connection: ConnectionId) -> Duration {
        self.connections[connection.0 as usize].1
    }

    fn send_stream(&mut self, connection: ConnectionId, bytes: &[u8]) {
        self.send(connection, Lane::Reliable(0), bytes);
    }

    fn send_datagram(&mut self, connection: ConnectionId, bytes: &[u8]) {
        self.send(connection, Lane::Lossy(0), bytes);
    }

    /// Nobody leaves during a run: the side that closes a connection also gets an event, which fails it.
    fn close(&mut self, _: ConnectionId) {}

    fn flush(&mut self) {
        if let Some(outbox) = self.outbox.take() {
            self.loan.port().outbox = outbox;
        }
    }
}
