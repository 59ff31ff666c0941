//! From a ticket to a client's transport.

use crate::{NetError, WebTransport};
use lync_runtime::Client;
use std::time::Duration;

/// How a client connects. Once it has, the server's timeout applies to both sides.
#[derive(Clone, Debug)]
pub struct ConnectOptions {
    /// How long to wait for the server's answer: 10 seconds by default.
    pub timeout: Duration,
}

impl Default for ConnectOptions {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(10) }
    }
}

/// Lets a client join a server over WebTransport.
pub trait Connect {
    /// Begins to connect, given a [`Ticket`](crate::Ticket) or its text, and returns at once. A ticket that cannot be
    /// read is an error here; how the attempt ends is an event.
    fn connect(&mut self, ticket: impl ToString) -> Result<(), NetError> {
        self.connect_with(ticket, ConnectOptions::default())
    }

    /// [`connect`](Self::connect), with options.
    fn connect_with(&mut self, ticket: impl ToString, options: ConnectOptions) -> Result<(), NetError>;
}

impl Connect for Client {
    fn connect_with(&mut self, ticket: impl ToString, options: ConnectOptions) -> Result<(), NetError> {
        self.attach(WebTransport::connect(ticket, options)?);
        Ok(())
    }
}
