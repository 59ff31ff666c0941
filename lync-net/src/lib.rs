//! Lync's encrypted connections, over QUIC.
//!
//! A server calls [`Listen::listen`] and hands out the listener's [`Ticket`]; a client passes that to
//! [`Connect::connect`]. This crate carries the runtime's bytes and knows nothing of their meaning.

mod address;
mod connect;
mod driver;
mod error;
mod identity;
mod listen;
mod runtime;
mod ticket;
mod tls;
mod transport;

pub use address::Address;
pub use connect::{Connect, ConnectOptions};
pub use error::{NetError, TicketError};
pub use identity::Identity;
pub use listen::{Listen, ListenOptions, Listener};
pub use ticket::Ticket;
pub use transport::QuicTransport;
