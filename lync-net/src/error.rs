//! What can go wrong before there is a connection. Later failures arrive as events.

use std::{io, net::SocketAddr, path::PathBuf};

/// What to do when the system will not send a packet.
pub const SEND_ADVICE: &str = "check the network, the firewall and the program's permission to use the local network";

/// Why a server could not listen, or a client could not begin to connect.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NetError {
    /// The ticket could not be read.
    #[error(transparent)]
    Ticket(#[from] TicketError),
    /// The text is not a usable address.
    #[error("cannot use the address {text:?}: {problem}")]
    Address {
        /// The start of what was given.
        text: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// Another socket has the port.
    #[error("cannot listen on {0}: the port is in use; stop the program that has it, or choose another port")]
    PortInUse(SocketAddr),
    /// The system refused the socket for another reason.
    #[error("cannot open a UDP socket on {address}: {cause}")]
    Socket {
        /// The local address.
        address: SocketAddr,
        /// The system's reason.
        cause: io::Error,
    },
    /// An identity's file could not be read or written.
    #[error("cannot use the identity file {path:?}: {problem}")]
    IdentityFile {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// A key or certificate is unusable.
    #[error("{0}")]
    Credentials(String),
    /// An option is outside its limits.
    #[error("{0}")]
    Options(String),
    /// Lync's background threads could not start.
    #[error("cannot start Lync's network threads: {0}")]
    Threads(io::Error),
}

/// Why a text is not a ticket.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TicketError {
    /// There is no text.
    #[error("the ticket is empty")]
    Empty,
    /// The text is something else.
    #[error("this is not a ticket: a ticket starts with `lync1`, or is a host and port such as `example.com:4433`")]
    NotATicket,
    /// The text is far longer than any ticket.
    #[error("this is not a ticket: it is longer than {} bytes", crate::ticket::MAX_TEXT)]
    TooLong,
    /// Its end is missing.
    #[error("the ticket is cut short, or has lost some characters; copy all of it again")]
    CutShort,
    /// Its checksum or its content is wrong.
    #[error("the ticket is damaged: a character in it is wrong; copy it again")]
    Damaged,
    /// A later Lync wrote it.
    #[error("the ticket has format version {0}, and this program reads version {known}; update the program",
        known = crate::ticket::VERSION)]
    Newer(u8),
}
