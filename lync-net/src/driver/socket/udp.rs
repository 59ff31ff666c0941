//! One of the system's UDP sockets, made to behave alike on every platform.

use super::{Packet, arrivals::Arrivals};
use parking_lot::RwLock;
use quinn_proto::{EcnCodepoint, Transmit};
use quinn_udp::{BATCH_SIZE, RecvMeta, UdpSocketState};
use socket2::{Domain, Protocol, Type};
use std::{
    cell::Cell,
    io::{self, ErrorKind, IoSliceMut},
    net::{SocketAddr, UdpSocket},
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    sync::{Arc, OnceLock},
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
/// Packets in one send, within the limit of a UDP payload. Windows offers such segmented sends too, but some of its
/// drivers drop them and report nothing (Mozilla's bugs 1978821 and 1979279).
const MAX_SEGMENTS: usize = if cfg!(windows) { 1 } else { 32 };
/// After this many segmented sends have failed where single packets did not, no more are made.
const MAX_OFFLOAD_FAILURES: u32 = 4;

thread_local! {
    /// For each thread and not each socket, since a process may hold thousands of clients.
    static READS: Cell<Option<Vec<u8>>> = const { Cell::new(None) };
}

/// Lends the thread's buffer. That may be gone already, for a transport that a thread-local holds when its thread ends.
fn with_reads<R>(read: impl FnOnce(&mut [u8]) -> R) -> R {
    let mut reads = READS.try_with(Cell::take).ok().flatten().unwrap_or_else(|| vec![0; BATCH_SIZE * READ]);
    let result = read(&mut reads);
    _ = READS.try_with(|kept| kept.set(Some(reads)));
    result
}

pub(super) struct Udp {
    /// Emptied by `close`, so that the port is free at once, whoever still holds this.
    socket: RwLock<Option<UdpSocket>>,
    /// `None` where the system refuses an option that `quinn_udp` asks for, as Wine 8 does for IPv4. Packets then go
    /// one at a time, through the standard library.
    state: Option<UdpSocketState>,
    pub(super) local: SocketAddr,
    /// About how many small packets the kernel holds between two drains.
    pub(super) capacity: usize,
    offload_failures: AtomicU32,
    /// Set by the first packet that comes without the time of its arrival.
    arrivals: OnceLock<Option<Arrivals>>,
}

/// How a [`Udp::read`] ended.
pub(super) struct Read {
    pub(super) reached_limit: bool,
    is_unstamped: bool,
}

impl Udp {
    pub(super) fn bind(address: SocketAddr) -> io::Result<Arc<Self>> {
        let socket = socket2::Socket::new(Domain::for_address(address), Type::DGRAM, Some(Protocol::UDP))?;
        if address.is_ipv6() && address.ip().is_unspecified() {
            socket.set_only_v6(false)?;
        }
        // Linux trims a size that is too large, and the BSDs refuse it.
        let sizes = || (0..8).map(|halvings| KERNEL_BUFFER >> halvings);
        sizes().find(|&size| socket.set_recv_buffer_size(size).is_ok());
        sizes().find(|&size| socket.set_send_buffer_size(size).is_ok());
        socket.bind(&address.into())?;
        socket.set_nonblocking(true)?;
        let capacity = socket.recv_buffer_size()? / PACKET_CHARGE;
        let socket = UdpSocket::from(socket);
        let state = UdpSocketState::new((&socket).into())
            .inspect_err(|cause| tracing::debug!(%cause, "the system refuses a socket option; doing without"));
        Ok(Arc::new(Self {
            state: state.ok(),
            local: socket.local_addr()?,
            socket: RwLock::new(Some(socket)),
            capacity,
            offload_failures: AtomicU32::new(0),
            arrivals: OnceLock::new(),
        }))
    }

    pub(super) fn may_fragment(&self) -> bool {
        self.state.as_ref().is_none_or(UdpSocketState::may_fragment)
    }

    pub(super) fn max_segments(&self) -> usize {
        match &self.state {
            Some(state) if self.offload_failures.load(Relaxed) < MAX_OFFLOAD_FAILURES => {
                state.max_gso_segments().clamp(1, MAX_SEGMENTS)
            }
            _ => 1,
        }
    }

    pub(super) fn close(&self) {
        *self.socket.write() = None;
        if let Some(Some(arrivals)) = self.arrivals.get() {
            arrivals.stop();
        }
    }

    /// Hands over the packets that have come since the drain at `previous`, stopping soon after `limit`.
    pub(super) fn drain(self: &Arc<Self>, previous: Instant, limit: usize, handle: &mut impl FnMut(Packet)) {
        if let Some(Some(arrivals)) = self.arrivals.get() {
            // Holding the queue keeps the watcher from reading, and so keeps the packets in order.
            let mut queue = arrivals.queue();
            let waiting = std::mem::take(&mut *queue);
            let rest = limit.saturating_sub(waiting.len());
            waiting.into_iter().for_each(&mut *handle);
            self.read(previous, rest, handle);
        } else if self.read(previous, limit, handle).is_unstamped
            && let Some(socket) = &*self.socket.read()
        {
            self.arrivals.get_or_init(|| {
                let watching = Arrivals::watch(socket, Arc::downgrade(self));
                watching
                    .inspect_err(|cause| tracing::warn!(%cause, "round trips will include the wait for a tick"))
                    .ok()
            });
        }
    }

    /// Reads from the kernel. No packet is said to have arrived before `earliest`.
    pub(super) fn read(&self, earliest: Instant, limit: usize, handle: &mut impl FnMut(Packet)) -> Read {
        let mut read = Read { reached_limit: false, is_unstamped: false };
        let Some(socket) = &*self.socket.read() else { return read };
        with_reads(|reads| {
            let mut chunks = reads.chunks_mut(READ);
            let mut buffers: [_; BATCH_SIZE] =
                std::array::from_fn(|_| IoSliceMut::new(chunks.next().unwrap_or_default()));
            let mut metas = [RecvMeta::default(); BATCH_SIZE];
            let mut seen = 0;
            while seen < limit {
                let count = match self.receive(socket, &mut buffers, &mut metas) {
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
                    let age = meta.timestamp.map(|stamp| clock.saturating_sub(stamp));
                    read.is_unstamped |= age.is_none();
                    let arrived = now - age.unwrap_or_default().min(now - earliest);
                    seen += meta.len.div_ceil(meta.stride.max(1)).max(1);
                    for bytes in buffer[..meta.len].chunks(meta.stride.max(1)).filter(|bytes| bytes.len() <= MAX_PACKET)
                    {
                        handle(Packet {
                            arrived,
                            from: unmapped(meta.addr),
                            to: meta.dst_ip.filter(|_| self.local.ip().is_unspecified()),
                            ecn: meta.ecn.and_then(|ecn| EcnCodepoint::from_bits(ecn as u8)),
                            bytes: bytes.into(),
                        });
                    }
                }
                if count < BATCH_SIZE && self.state.is_some() && cfg!(target_os = "linux") {
                    break;
                }
            }
            read.reached_limit = seen >= limit;
            read
        })
    }

    fn receive(&self, socket: &UdpSocket, buffers: &mut [IoSliceMut<'_>], metas: &mut [RecvMeta]) -> io::Result<usize> {
        if let Some(state) = &self.state {
            return state.recv(socket.into(), buffers, metas);
        }
        let meta = &mut metas[0];
        (meta.len, meta.addr) = socket.recv_from(&mut buffers[0])?;
        meta.stride = meta.len;
        Ok(1)
    }

    /// Sends what QUIC has built, to `destination` and not to the address that it named.
    pub(super) fn send(&self, destination: SocketAddr, transmit: &Transmit, bytes: &[u8]) -> io::Result<()> {
        let Some(socket) = &*self.socket.read() else { return Ok(()) };
        let whole = quinn_udp::Transmit {
            destination: match destination {
                SocketAddr::V4(peer) if self.local.is_ipv6() => (peer.ip().to_ipv6_mapped(), peer.port()).into(),
                _ => destination,
            },
            ecn: transmit.ecn.and_then(|ecn| quinn_udp::EcnCodepoint::from_bits(ecn as u8)),
            contents: &bytes[..transmit.size],
            segment_size: transmit.segment_size,
            // QUIC keeps the address that a client first called, even once the client has moved to the other family.
            src_ip: transmit.src_ip.filter(|ip| ip.to_canonical().is_ipv4() == destination.is_ipv4()),
        };
        let send = |transmit: &quinn_udp::Transmit<'_>| match &self.state {
            Some(state) => state.try_send(socket.into(), transmit),
            None => socket.send_to(transmit.contents, transmit.destination).map(drop),
        };
        let Some(segment_size) = whole.segment_size else { return send(&whole) };
        let failure = match self.state.as_ref().map(|_| send(&whole)) {
            Some(Err(failure)) if failure.kind() != ErrorKind::WouldBlock => Some(failure),
            Some(outcome) => return outcome,
            None => None,
        };
        for contents in whole.contents.chunks(segment_size) {
            send(&quinn_udp::Transmit { contents, segment_size: None, ..whole })?;
        }
        if let Some(cause) = failure
            && self.offload_failures.fetch_add(1, Relaxed) + 1 == MAX_OFFLOAD_FAILURES
        {
            tracing::info!(%cause, "segmentation offload fails here, so packets go one at a time");
        }
        Ok(())
    }
}

/// An IPv6 socket shows an IPv4 peer at a mapped address. QUIC must see it as IPv4, or it takes a NAT's change of port
/// for a new path, and starts over with its congestion window, round trip and packet size.
fn unmapped(address: SocketAddr) -> SocketAddr {
    match address.ip().to_canonical() {
        ip if ip.is_ipv4() => SocketAddr::new(ip, address.port()),
        _ => address,
    }
}
