//! The runtime's [`Transport`], for a page.

use super::{connection::WebConnection, dial::dial, js};
use crate::{ConnectOptions, NetError};
use lync_runtime::{ConnectionId, Incoming, Reason, SendCapacity, Transport};
use send_wrapper::SendWrapper;
use std::{rc::Rc, time::Duration};

/// The transport that `connect` attaches. Make one yourself to wrap it first, say to add latency.
///
/// It stays on the thread that made it.
pub struct WebTransport {
    connection: SendWrapper<Rc<WebConnection>>,
    /// The stream's bytes since the last flush, which leave as one write.
    unflushed: Vec<u8>,
    closed: bool,
}

impl WebTransport {
    /// Begins to connect, as [`Connect::connect_with`](crate::Connect::connect_with) does, without attaching the
    /// connection to a client.
    pub fn connect(ticket: impl ToString, options: ConnectOptions) -> Result<Self, NetError> {
        let connection = Rc::default();
        dial(&connection, ticket.to_string().parse()?, options.timeout);
        Ok(Self { connection: SendWrapper::new(connection), unflushed: Vec::new(), closed: false })
    }

    fn write_stream(&mut self) {
        if !self.unflushed.is_empty() {
            self.connection.send_stream(&std::mem::take(&mut self.unflushed));
        }
    }
}

impl Transport for WebTransport {
    fn receive(&mut self, handle: &mut dyn FnMut(ConnectionId, Incoming<'_>)) {
        self.connection.receive(&mut |incoming| handle(ConnectionId(0), incoming));
    }

    fn now(&self) -> Option<Duration> {
        Some(js::now())
    }

    fn send_capacity(&mut self, _: ConnectionId) -> SendCapacity {
        self.connection.send_capacity()
    }

    fn round_trip(&self, _: ConnectionId) -> Duration {
        self.connection.round_trip.get()
    }

    fn send_stream(&mut self, _: ConnectionId, bytes: &[u8]) {
        self.unflushed.extend(bytes);
    }

    fn send_datagram(&mut self, _: ConnectionId, bytes: &[u8]) {
        // A datagram that leaves behind the stream seldom has to wait for it at the other end.
        self.write_stream();
        self.connection.send_datagram(bytes);
    }

    fn close(&mut self, _: ConnectionId) {
        if !std::mem::replace(&mut self.closed, true) {
            self.flush();
            self.connection.close();
        }
    }

    fn close_with(&mut self, connection: ConnectionId, _: &Reason) {
        self.connection.say_goodbye();
        self.close(connection);
    }

    fn flush(&mut self) {
        self.write_stream();
        self.connection.mark();
    }
}

impl Drop for WebTransport {
    fn drop(&mut self) {
        self.close(ConnectionId(0));
    }
}
