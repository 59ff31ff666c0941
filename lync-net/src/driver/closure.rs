//! QUIC's reasons for ending a connection, in words that a player can act on.

use lync_runtime::{Closure, Printable, Reason};
use quinn_proto::{ConnectionError, TransportErrorCode as Code};
use rustls::AlertDescription as Alert;

pub(super) fn explain(error: &ConnectionError) -> Closure {
    let is = |code: Code, alert: Alert| code == Code::crypto(alert.into());
    let cause = match error {
        ConnectionError::ApplicationClosed(close) => {
            return Reason::from_bytes(&close.reason).map_or(Closure::ByPeer, Closure::Goodbye);
        }
        ConnectionError::TimedOut => return Closure::TimedOut,
        ConnectionError::Reset => "the peer no longer knows this connection; it may have restarted",
        ConnectionError::TransportError(ours) if is(ours.code, Alert::AccessDenied) => {
            "the server's key does not match the ticket; ask for its present ticket"
        }
        ConnectionError::TransportError(ours) if is(ours.code, Alert::UnknownCA) => {
            "no trusted authority vouches for the server; if it prints a ticket, connect with that"
        }
        ConnectionError::ConnectionClosed(theirs) if theirs.error_code == Code::CONNECTION_REFUSED => {
            "the server is taking no more connections"
        }
        ConnectionError::ConnectionClosed(theirs) if is(theirs.error_code, Alert::NoApplicationProtocol) => {
            "the server does not speak this version of Lync"
        }
        ConnectionError::ConnectionClosed(theirs) if theirs.error_code == Code::APPLICATION_ERROR => {
            "the peer gave up on the handshake"
        }
        // This can quote the peer.
        other => return Closure::Failed(Printable(&other.to_string()).to_string()),
    };
    Closure::Failed(cause.to_owned())
}
