//! Lync's sets, audiences, flush and simulator, free of I/O.

mod transport;

pub use transport::{Closure, ConnectionId, Incoming, Room, Transport};
