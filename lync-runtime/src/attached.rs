//! A transport that a server or client owns, and the time that it tells.

use crate::{ConnectionId, Incoming, SendCapacity, Transport};
use std::time::Duration;

/// A transport, and what its clock last read.
pub(crate) struct Attached {
    pub transport: Box<dyn Transport>,
    last_read: Option<Duration>,
}

impl Attached {
    pub fn new(transport: impl Transport + 'static) -> Self {
        Self { last_read: transport.now(), transport: Box::new(transport) }
    }

    /// The time since the last call, if the transport has a clock.
    pub fn elapsed(&mut self) -> Option<Duration> {
        let now = self.transport.now()?;
        Some(now.saturating_sub(self.last_read.replace(now).unwrap_or(now)))
    }

    /// Takes the transport out, so that its input can be handled with all else at hand. Put it back afterwards.
    pub fn lend(&mut self) -> Box<dyn Transport> {
        std::mem::replace(&mut self.transport, Box::new(NoTransport))
    }

    pub fn has_clock(&self) -> bool {
        self.last_read.is_some()
    }
}

/// Stands in for a transport that is lent out, or for that of a connection which has closed.
#[derive(Default)]
pub(crate) struct NoTransport;

impl Transport for NoTransport {
    fn receive(&mut self, _: &mut dyn FnMut(ConnectionId, Incoming<'_>)) {}

    fn now(&self) -> Option<Duration> {
        None
    }

    fn send_capacity(&mut self, _: ConnectionId) -> SendCapacity {
        SendCapacity { bytes: 0, datagram: 0 }
    }

    fn round_trip(&self, _: ConnectionId) -> Duration {
        Duration::ZERO
    }

    fn send_stream(&mut self, _: ConnectionId, _: &[u8]) {}

    fn send_datagram(&mut self, _: ConnectionId, _: &[u8]) {}

    fn close(&mut self, _: ConnectionId) {}

    fn flush(&mut self) {}
}
