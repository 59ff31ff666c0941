//! Lync's encrypted connections, over QUIC.
//!
//! A server calls `listen` and hands out the listener's [`Ticket`]; a client passes that to [`Connect::connect`]. This
//! crate carries the runtime's bytes and knows nothing of their meaning.
//!
//! In WebAssembly the same call connects a page over WebTransport, and there is no server's side.

mod address;
mod connect;
mod error;
#[doc(hidden)]
pub mod policy;
mod ticket;

pub use address::Address;
pub use connect::{Connect, ConnectOptions};
#[doc(hidden)]
pub use error::SEND_ADVICE;
pub use error::{NetError, TicketError};
pub use ticket::Ticket;

cfg_select! {
    target_family = "wasm" => {
        mod browser;

        pub use browser::{Frame, WebTransport, every_frame};
    }
    _ => {
        #[doc(hidden)]
        pub mod closing;
        mod dial;
        mod driver;
        #[doc(hidden)]
        pub mod gauge;
        mod identity;
        mod listen;
        mod origins;
        mod private_file;
        mod renewal;
        mod resolve;
        #[doc(hidden)]
        pub mod runtime;
        #[doc(hidden)]
        pub mod tls;
        mod transport;

        #[doc(inline)]
        pub use closing::finish_closing;
        #[doc(hidden)]
        pub use driver::sim;
        pub use identity::Identity;
        pub use listen::{Listen, ListenOptions, Listener};
        pub use transport::QuicTransport;
    }
}
