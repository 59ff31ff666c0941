//! The boundary between Lync and whatever carries its bytes.

mod send_limit;
mod sustained;

#[doc(hidden)]
pub use send_limit::SendLimit;

use crate::Reason;
use crate::sim::Link;
use std::net::SocketAddr;
use std::time::Duration;

/// A transport's name for one of its connections.
///
/// Keep the numbers small, since they index a table. One may be used again after its [`Incoming::Closed`] has been
/// reported, or after [`Transport::close`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ConnectionId(pub u32);

/// Something that happened on a connection.
#[derive(Clone, Debug, PartialEq)]
pub enum Incoming<'a> {
    /// The connection is ready, and the server is authenticated. This comes before any bytes.
    Opened,
    /// The next bytes of the reliable, ordered stream, cut anywhere.
    Stream(&'a [u8]),
    /// One whole datagram.
    Datagram(&'a [u8]),
    /// The connection ended, after all the bytes that it will ever deliver. A client's transport also reports this,
    /// with no `Opened` before it, when it fails to connect.
    Closed(Closure),
}

/// Why a transport's connection ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Closure {
    /// The peer closed it.
    ByPeer,
    /// The peer [closed it with this reason](Transport::close_with), and its stream may have been cut short.
    Goodbye(Reason),
    /// The peer went silent.
    TimedOut,
    /// It could not be made or kept. The text names the cause, for a person to read.
    Failed(String),
}

/// How much a connection can take at this moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SendCapacity {
    /// The bytes, stream and datagrams together, that it can send without building up a queue. On a live
    /// connection that is left alone, this must rise to at least 1,024.
    pub bytes: usize,
    /// The size of the largest datagram.
    pub datagram: usize,
}

/// Tells the time since it was made.
pub type Stopwatch = Box<dyn Fn() -> Duration + Send>;

/// Carries one reliable stream and datagrams, both ways, for each of its connections.
///
/// A server can have several transports, and a client has one, with one connection. No method may block. Dropping a
/// transport closes its connections as [`close`](Self::close) does.
pub trait Transport: Send {
    /// Hands over what has happened since the last call.
    fn receive(&mut self, handle: &mut dyn FnMut(ConnectionId, Incoming<'_>));

    /// The time since some fixed moment, or `None` from a transport that has no clock. With no clock at all, each
    /// flush counts as one tick.
    fn now(&self) -> Option<Duration>;

    /// Starts a stopwatch, if the transport's clock is a real one. With it, the time of a server's
    /// [local clients](crate::Server::local_transport) moves on between the server's ticks.
    fn stopwatch(&self) -> Option<Stopwatch> {
        None
    }

    /// How much the connection can take. Asked at most once in a flush, before anything is sent on that connection.
    fn send_capacity(&mut self, connection: ConnectionId) -> SendCapacity;

    /// The connection's smoothed round trip.
    fn round_trip(&self, connection: ConnectionId) -> Duration;

    /// The peer's address, if the connection has one.
    fn address(&self, _connection: ConnectionId) -> Option<SocketAddr> {
        None
    }

    /// A value that both ends of this connection compute alike and that no other connection has, such as TLS's exporter
    /// in RFC 9266. A proof that covers it cannot be passed on through another connection. A wrapper should forward it.
    fn channel_binding(&self, _connection: ConnectionId) -> Option<[u8; 32]> {
        None
    }

    /// Appends to the connection's stream. All of it is taken, even beyond the [`SendCapacity`].
    fn send_stream(&mut self, connection: ConnectionId, bytes: &[u8]);

    /// Sends a datagram, or loses it.
    fn send_datagram(&mut self, connection: ConnectionId, bytes: &[u8]);

    /// Delivers what is already on the stream, then ends the connection. Nothing more is reported about it.
    fn close(&mut self, connection: ConnectionId);

    /// As [`close`](Self::close), for a stream that ends with a goodbye for this `reason`. A transport that can give up
    /// on the rest of a stream tells the reason apart from it, so that the peer's can report [`Closure::Goodbye`]. A
    /// wrapper should forward it.
    fn close_with(&mut self, connection: ConnectionId, _reason: &Reason) {
        self.close(connection);
    }

    /// Ends a flush: everything sent since the last one should leave now.
    fn flush(&mut self);

    /// Makes one connection as bad as `link`, if this is a transport that can. Returns whether it is.
    #[doc(hidden)]
    fn impair(&mut self, _connection: ConnectionId, _link: Link) -> bool {
        false
    }
}
