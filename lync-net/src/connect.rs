//! How a client joins, on any platform.

use crate::NetError;
use lync_runtime::__private::AnyClient;
use std::time::Duration;

#[cfg(not(target_family = "wasm"))]
use crate::QuicTransport as Connection;
#[cfg(target_family = "wasm")]
use crate::WebTransport as Connection;

/// How a client connects. Once it has, the server's timeout applies to both sides. A page has only `timeout`.
#[derive(Clone, Debug)]
pub struct ConnectOptions {
    /// How long to wait for the server's answer, looking up its name included: 10 seconds by default.
    pub timeout: Duration,
    /// The PEM certificates of the authorities to trust when the ticket pins no key. By default, those that Mozilla
    /// trusts.
    #[cfg(not(target_family = "wasm"))]
    pub authorities: Option<String>,
    /// The longest that a dropped client goes on delivering what was flushed: 2 seconds by default.
    #[cfg(not(target_family = "wasm"))]
    pub linger: Duration,
    /// The tokio runtime for background work, with its timers enabled. By default Lync starts its own.
    #[cfg(not(target_family = "wasm"))]
    pub runtime: Option<tokio::runtime::Handle>,
}

impl Default for ConnectOptions {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(10),
            #[cfg(not(target_family = "wasm"))]
            authorities: None,
            #[cfg(not(target_family = "wasm"))]
            linger: crate::policy::LINGER,
            #[cfg(not(target_family = "wasm"))]
            runtime: None,
        }
    }
}

/// Lets a client join a server: over QUIC, or from a page over WebTransport.
pub trait Connect {
    /// Begins to connect, given a [`Ticket`](crate::Ticket) or its text, and returns at once. A ticket that cannot be
    /// read is an error here; how the attempt ends is an event.
    fn connect(&mut self, ticket: impl ToString) -> Result<(), NetError> {
        self.connect_with(ticket, ConnectOptions::default())
    }

    /// [`connect`](Self::connect), with options.
    fn connect_with(&mut self, ticket: impl ToString, options: ConnectOptions) -> Result<(), NetError>;
}

impl<C: AnyClient> Connect for C {
    fn connect_with(&mut self, ticket: impl ToString, options: ConnectOptions) -> Result<(), NetError> {
        self.attach_transport(Connection::connect(ticket, options)?);
        Ok(())
    }
}
