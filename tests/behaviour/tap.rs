//! A transport that shows a test all the bytes that pass through it.

use lync::{ConnectionId, Incoming, SendCapacity, Transport};
use std::time::Duration;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Sent,
    Received,
}

/// Wraps a transport. The function gets the bytes as the receiving side would: as a piece of the stream, or a datagram.
pub struct Tap<T, F>(pub T, pub F);

impl<T: Transport, F: FnMut(Direction, &Incoming) + Send> Transport for Tap<T, F> {
    fn receive(&mut self, handle: &mut dyn FnMut(ConnectionId, Incoming<'_>)) {
        self.0.receive(&mut |connection, incoming| {
            self.1(Direction::Received, &incoming);
            handle(connection, incoming);
        });
    }

    fn now(&self) -> Option<Duration> {
        self.0.now()
    }

    fn send_capacity(&mut self, connection: ConnectionId) -> SendCapacity {
        self.0.send_capacity(connection)
    }

    fn round_trip(&self, connection: ConnectionId) -> Duration {
        self.0.round_trip(connection)
    }

    fn send_stream(&mut self, connection: ConnectionId, bytes: &[u8]) {
        self.1(Direction::Sent, &Incoming::Stream(bytes));
        self.0.send_stream(connection, bytes);
    }

    fn send_datagram(&mut self, connection: ConnectionId, bytes: &[u8]) {
        self.1(Direction::Sent, &Incoming::Datagram(bytes));
        self.0.send_datagram(connection, bytes);
    }

    fn close(&mut self, connection: ConnectionId) {
        self.0.close(connection);
    }

    fn flush(&mut self) {
        self.0.flush();
    }
}
