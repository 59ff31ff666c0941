//! The socket as the driver sees it: read in batches, and never waited on.
//!
//! [`udp`] evens out the platforms' differences, with the help of [`arrivals`]. A client's packets go by [`roaming`].

mod arrivals;
mod roaming;
mod udp;

use crate::Address;
use bytes::BytesMut;
use parking_lot::Mutex;
use quinn_proto::{EcnCodepoint, Transmit};
use roaming::Roaming;
use std::{
    io::{self, ErrorKind},
    net::{IpAddr, SocketAddr},
    sync::Arc,
    sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed},
    time::Instant,
};
use udp::Udp;

/// The size of packet that QUIC requires every path to carry.
const SMALLEST_MTU: usize = 1200;

pub(super) struct Packet {
    pub(super) arrived: Instant,
    pub(super) from: SocketAddr,
    /// The address to answer from, where the socket has several.
    pub(super) to: Option<IpAddr>,
    pub(super) ecn: Option<EcnCodepoint>,
    pub(super) bytes: BytesMut,
}

pub(crate) struct Socket {
    udp: Arc<Udp>,
    /// A client's. It shares `udp`, and may open another.
    roaming: Option<Mutex<Roaming>>,
    failure: SendFailure,
    has_warned: AtomicBool,
}

/// The system's code for why the latest send failed, or 0 if it did not.
#[derive(Clone, Default)]
pub(crate) struct SendFailure(Arc<AtomicI32>);

impl SendFailure {
    pub(crate) fn get(&self) -> Option<io::Error> {
        Some(self.0.load(Relaxed)).filter(|&code| code != 0).map(io::Error::from_raw_os_error)
    }

    /// Writes only a change, since all of a server's workers share this.
    fn set(&self, code: i32) {
        if self.0.load(Relaxed) != code {
            self.0.store(code, Relaxed);
        }
    }
}

impl Socket {
    /// A server's socket.
    pub(crate) fn bind(address: SocketAddr) -> io::Result<Self> {
        Ok(Self::new(Udp::bind(address)?, None))
    }

    /// A client's socket, for the server at `remote`. It turns to the ticket's other addresses if that one stops
    /// working. This must be called inside a tokio runtime.
    pub(crate) fn towards(remote: SocketAddr, ticket_addresses: Vec<Address>) -> io::Result<Self> {
        let udp = roaming::bind_for(remote)?;
        let roaming = Roaming::new(udp.clone(), remote, ticket_addresses, tokio::runtime::Handle::current());
        Ok(Self::new(udp, Some(Mutex::new(roaming))))
    }

    fn new(udp: Arc<Udp>, roaming: Option<Mutex<Roaming>>) -> Self {
        Self { udp, roaming, failure: SendFailure::default(), has_warned: AtomicBool::new(false) }
    }

    pub(crate) fn local(&self) -> SocketAddr {
        self.udp.local
    }

    pub(crate) fn send_failure(&self) -> SendFailure {
        self.failure.clone()
    }

    /// About how many small packets the kernel holds between two drains.
    pub(super) fn capacity(&self) -> usize {
        self.udp.capacity
    }

    pub(super) fn may_fragment(&self) -> bool {
        self.udp.may_fragment()
    }

    pub(super) fn max_segments(&self) -> usize {
        self.udp.max_segments()
    }

    pub(super) fn close(&self) {
        match &self.roaming {
            Some(roaming) => roaming.lock().close(),
            None => self.udp.close(),
        }
    }

    /// Hands over the packets that have come since the drain at `previous`, stopping soon after `limit`.
    pub(super) fn drain(&self, previous: Instant, limit: usize, mut handle: impl FnMut(Packet)) {
        match &self.roaming {
            Some(roaming) => roaming.lock().drain(previous, limit, &mut handle),
            None => self.udp.drain(previous, limit, &mut handle),
        }
    }

    /// Says `false` if the kernel has no room for it now. To QUIC any other failure is a loss, which it repairs.
    pub(super) fn send(&self, transmit: &Transmit, bytes: &[u8]) -> bool {
        let outcome = match &self.roaming {
            Some(roaming) => roaming.lock().send(transmit, bytes),
            None => self.udp.send(transmit.destination, transmit, bytes),
        };
        match outcome {
            Ok(()) => self.failure.set(0),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
            Err(error) => self.on_failure(transmit, &error),
        }
        true
    }

    fn on_failure(&self, transmit: &Transmit, error: &io::Error) {
        let to = transmit.destination;
        tracing::debug!(%to, %error, "a packet could not be sent");
        // QUIC finds the largest size that a path takes by trying ones that may be too large.
        if transmit.segment_size.unwrap_or(transmit.size) > SMALLEST_MTU {
            return;
        }
        self.failure.set(error.raw_os_error().unwrap_or(0));
        // An attempt to connect reports the cause itself, and only if no other address works.
        let is_dialling = self.roaming.as_ref().is_some_and(|roaming| !roaming.lock().has_answered());
        if !is_dialling && !self.has_warned.swap(true, Relaxed) {
            tracing::warn!(%to, %error, "the system will not send a packet; {}", crate::SEND_ADVICE);
        }
    }
}
