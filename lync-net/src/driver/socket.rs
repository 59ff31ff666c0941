//! A UDP socket that is read in batches and never waited on.

use bytes::BytesMut;
use parking_lot::RwLock;
use quinn_proto::{EcnCodepoint, Transmit};
use quinn_udp::{BATCH_SIZE, RecvMeta, UdpSocketState};
use socket2::{Domain, Protocol, Type};
use std::{
    cell::Cell,
    io::{self, ErrorKind, IoSliceMut},
    net::{IpAddr, SocketAddr, UdpSocket},
    time::{Instant, SystemTime},
};

/// A tick's packets wait in the kernel. It grants what its settings allow, and charges only for what is used.
const KERNEL_BUFFER: usize = 16 << 20;
/// What the kernel charges for a small packet.
const PACKET_CHARGE: usize = 1024;
/// The kernel may join one sender's packets into a read of this size.
const READ: usize = 64 << 10;
/// The largest packet that the peer is told it may send.
const MAX_PACKET: usize = 1472;
/// Packets in one send, within the limit of a UDP payload.
const MAX_SEGMENTS: usize = 32;

thread_local! {
    /// For each thread and not each socket, since a process may hold thousands of clients.
    static READS: Cell<Option<Vec<u8>>> = const { Cell::new(None) };
}

/// Lends the thread's buffer. That may be gone already, for a transport that a thread-local holds when its thread ends.
fn with_reads(read: impl FnOnce(&mut [u8])) {
    let mut reads = READS.try_with(Cell::take).ok().flatten().unwrap_or_else(|| vec![0; BATCH_SIZE * READ]);
    read(&mut reads);
    _ = READS.try_with(|kept| kept.set(Some(reads)));
}

pub(super) struct Packet {
    pub(super) arrived: Instant,
    pub(super) from: SocketAddr,
    /// The address to answer from, where the socket has several.
    pub(super) to: Option<IpAddr>,
    pub(super) ecn: Option<EcnCodepoint>,
    pub(super) bytes: BytesMut,
}

pub(crate) struct Socket {
    /// Emptied by `close`, so that the port is free at once, whoever still holds this.
    udp: RwLock<Option<UdpSocket>>,
    state: UdpSocketState,
    local: SocketAddr,
    capacity: usize,
}

impl Socket {
    pub(crate) fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = socket2::Socket::new(Domain::for_address(address), Type::DGRAM, Some(Protocol::UDP))?;
        if address.is_ipv6() && address.ip().is_unspecified() {
            socket.set_only_v6(false)?;
        }
        // Linux trims a size that is too large, and the BSDs refuse it.
        let sizes = || (0..8).map(|halvings| KERNEL_BUFFER >> halvings);
        sizes().find(|&size| socket.set_recv_buffer_size(size).is_ok());
        sizes().find(|&size| socket.set_send_buffer_size(size).is_ok());
        socket.bind(&address.into())?;
        let capacity = socket.recv_buffer_size()? / PACKET_CHARGE;
        let udp = UdpSocket::from(socket);
        let (state, local) = (UdpSocketState::new((&udp).into())?, udp.local_addr()?);
        Ok(Self { udp: RwLock::new(Some(udp)), state, local, capacity })
    }

    pub(crate) fn local(&self) -> SocketAddr {
        self.local
    }

    /// About how many small packets the kernel holds between two drains.
    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(super) fn may_fragment(&self) -> bool {
        self.state.may_fragment()
    }

    pub(super) fn max_segments(&self) -> usize {
        self.state.max_gso_segments().min(MAX_SEGMENTS)
    }

    pub(super) fn close(&self) {
        *self.udp.write() = None;
    }

    /// Hands over the packets that have come since the drain at `previous`, stopping soon after `limit`.
    pub(super) fn drain(&self, previous: Instant, limit: usize, mut handle: impl FnMut(Packet)) {
        let Some(udp) = &*self.udp.read() else { return };
        with_reads(|reads| {
            let mut chunks = reads.chunks_mut(READ);
            let mut buffers: [_; BATCH_SIZE] =
                std::array::from_fn(|_| IoSliceMut::new(chunks.next().unwrap_or_default()));
            let mut metas = [RecvMeta::default(); BATCH_SIZE];
            let mut seen = 0;
            while seen < limit {
                let count = match self.state.recv(udp.into(), &mut buffers, &mut metas) {
                    Ok(count) => count,
                    // Windows reports here that some earlier packet found no one listening.
                    Err(error) if error.kind() == ErrorKind::ConnectionReset => {
                        seen += 1;
                        continue;
                    }
                    Err(_) => break,
                };
                let (now, clock) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
                for (meta, buffer) in metas.iter().zip(&buffers).take(count) {
                    // The kernel's stamp keeps the wait for the tick out of the round trip. It is by the wall clock,
                    // which can jump.
                    let age = meta.timestamp.map(|stamp| clock.saturating_sub(stamp)).unwrap_or_default();
                    let arrived = now - age.min(now - previous);
                    seen += meta.len.div_ceil(meta.stride.max(1)).max(1);
                    for bytes in buffer[..meta.len].chunks(meta.stride.max(1)).filter(|bytes| bytes.len() <= MAX_PACKET)
                    {
                        handle(Packet {
                            arrived,
                            from: meta.addr,
                            to: meta.dst_ip.filter(|_| self.local.ip().is_unspecified()),
                            ecn: meta.ecn.and_then(|ecn| EcnCodepoint::from_bits(ecn as u8)),
                            bytes: bytes.into(),
                        });
                    }
                }
                if count < BATCH_SIZE && cfg!(target_os = "linux") {
                    break;
                }
            }
        });
    }

    /// Says `false` if the kernel has no room for it now. Any other failure counts as loss, which QUIC repairs.
    pub(super) fn send(&self, transmit: &Transmit, bytes: &[u8]) -> bool {
        let Some(udp) = &*self.udp.read() else { return true };
        let transmit = quinn_udp::Transmit {
            destination: transmit.destination,
            ecn: transmit.ecn.and_then(|ecn| quinn_udp::EcnCodepoint::from_bits(ecn as u8)),
            contents: &bytes[..transmit.size],
            segment_size: transmit.segment_size,
            src_ip: transmit.src_ip,
        };
        match self.state.try_send(udp.into(), &transmit) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
            Err(error) => tracing::debug!(to = %transmit.destination, %error, "a packet could not be sent"),
            Ok(()) => {}
        }
        true
    }
}
