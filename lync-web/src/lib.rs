//! Lync's client in a browser, over WebTransport.
//!
//! In WebAssembly this is `lync::net`, and `Connect::connect` takes the same ticket as it does elsewhere. Like
//! `lync-net`, whose server it joins, it carries the runtime's bytes and knows nothing of their meaning.

#![cfg(target_family = "wasm")]

mod connect;
mod dial;
mod frames;
mod js;
mod line;
mod transport;

pub use connect::{Connect, ConnectOptions};
pub use frames::{Frame, every_frame};
pub use lync_net::{Address, NetError, Ticket, TicketError};
pub use transport::WebTransport;
