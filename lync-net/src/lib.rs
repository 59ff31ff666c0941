//! Lync's encrypted connections, over QUIC.
//!
//! A server calls [`Listen::listen`] and hands out the listener's [`Ticket`]; a client passes that to
//! [`Connect::connect`]. This crate carries the runtime's bytes and knows nothing of their meaning.
//!
//! In a browser it has only tickets and errors, and `lync-web` does the connecting.

mod address;
#[cfg(not(target_family = "wasm"))]
mod connect;
#[cfg(not(target_family = "wasm"))]
mod driver;
mod error;
#[cfg(not(target_family = "wasm"))]
mod identity;
#[cfg(not(target_family = "wasm"))]
mod listen;
#[cfg(not(target_family = "wasm"))]
mod origins;
#[cfg(not(target_family = "wasm"))]
mod renewal;
#[cfg(not(target_family = "wasm"))]
mod resolve;
#[cfg(not(target_family = "wasm"))]
mod runtime;
mod ticket;
#[cfg(not(target_family = "wasm"))]
mod tls;
#[cfg(not(target_family = "wasm"))]
mod transport;

pub use address::Address;
#[cfg(not(target_family = "wasm"))]
pub use connect::{Connect, ConnectOptions};
pub use error::{NetError, TicketError};
#[cfg(not(target_family = "wasm"))]
pub use identity::Identity;
#[cfg(not(target_family = "wasm"))]
pub use listen::{Listen, ListenOptions, Listener};
pub use ticket::Ticket;
#[cfg(not(target_family = "wasm"))]
pub use transport::QuicTransport;
