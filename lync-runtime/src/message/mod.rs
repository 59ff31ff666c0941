//! Typed messages on top of pipes: packets, which go one way, and queries, which come back with a reply.

mod answering;
mod ask_client;
mod ask_server;
mod asking;
mod payload;
mod pending;
mod to_clients;
mod to_server;
mod travel;

pub use answering::Responder;
pub use ask_client::{AskClient, ClientAnswerer, ServerAsker, ServerQuery};
pub use ask_server::{AskServer, ClientAsker, ClientQuery, ServerAnswerer};
pub use asking::QUERY_TIMEOUT;
pub use pending::{Pending, QueryError};
pub use to_clients::{ClientReceiver, FromServer, ServerSender, ToClients};
pub use to_server::{ClientSender, FromClient, ServerReceiver, ToServer};
pub use travel::{Newest, Reliable, Travel, Unreliable, Urgent};

use crate::{Client, ClientPipe, Server, ServerPipe};

/// The typed side of a pipe on a server. The core runs it, so an entry that holds a message only has to list its parts.
pub(crate) trait ServerMailbox {
    /// Runs when the pipe holds what arrived, before any entry's `received`. `entry` is the index to report under.
    fn received(&mut self, pipe: &mut ServerPipe, server: &mut Server, entry: usize);

    /// Runs after every entry's `flushing`.
    fn flushing(&mut self, _pipe: &mut ServerPipe, _server: &mut Server) {}

    /// Runs after the last flush.
    fn shut_down(&mut self) {}
}

/// The typed side of a pipe on a client.
pub(crate) trait ClientMailbox {
    /// Runs when the pipe holds what arrived, before any entry's `received`.
    fn received(&mut self, pipe: &mut ClientPipe, client: &mut Client);

    /// Runs after every entry's `flushing`.
    fn flushing(&mut self, _pipe: &mut ClientPipe, _client: &mut Client) {}

    /// The size of the reliable messages that it keeps for the game, counted as queues do.
    fn unread_reliable(&self) -> usize {
        0
    }
}
