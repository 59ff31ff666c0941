//! One connection: a stream each way, and datagrams.

use super::congestion::GaugedCubic;
use super::endpoint::{RelayEndpoint, WINDOW};
use bytes::Bytes;
use iroh::TransportAddr;
use iroh::endpoint::{Connection, ConnectionError, PathId, ReadError, RecvStream};
use lync_net::policy::{self, BACKLOG_FULL, LINGER, MAX_BACKLOG, MAX_GOODBYE};
use lync_runtime::{Closure, Incoming, Reason, SendCapacity};
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};

const SILENCE_CHECK: Duration = Duration::from_millis(20);
/// Bounds the time that one `receive` gives to a peer that keeps sending.
const MAX_READS: usize = 4096;

/// The path that a connection uses at present.
#[derive(Clone, Copy, Default)]
pub(super) struct Path {
    /// `None` through the relay.
    pub address: Option<SocketAddr>,
    pub round_trip: Duration,
    id: Option<PathId>,
}

impl Path {
    fn of(connection: &Connection) -> Option<Self> {
        let paths = connection.paths();
        let path = paths.iter().find(|path| path.is_selected())?;
        let address = if let TransportAddr::Ip(address) = path.remote_addr() { Some(*address) } else { None };
        Some(Self { address, round_trip: path.rtt(), id: Some(path.id()) })
    }
}

/// Dropping it delivers what was flushed, then ends the connection.
pub(super) struct RelayConnection {
    connection: Connection,
    incoming: Option<RecvStream>,
    pub path: Path,
    /// The controller of that path, as of the last `read`.
    congestion: Option<Box<GaugedCubic>>,
    unflushed: Vec<u8>,
    writer: mpsc::UnboundedSender<Bytes>,
    /// Stream bytes that QUIC has not taken yet.
    backlog: Arc<AtomicUsize>,
    /// About how many stream bytes have not left yet, and all that had left when that was reckoned.
    unsent: (usize, u64),
    /// Dropping it tells the task that the game is done. It can carry the bytes of a goodbye first.
    closed: Option<oneshot::Sender<Vec<u8>>>,
}

/// The outcome of `future` if it has one already. All that are polled so can be given up without loss.
fn ready<T>(future: impl Future<Output = T>) -> Option<T> {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(outcome) => Some(outcome),
        Poll::Pending => None,
    }
}

impl RelayConnection {
    /// The connection holds `open` until it has ended.
    pub fn start(connection: Connection, port: Arc<RelayEndpoint>, open: Arc<()>, runtime: &Handle) -> Self {
        let ((writer, mut chunks), (closed, was_closed)) = (mpsc::unbounded_channel(), oneshot::channel());
        let backlog = Arc::<AtomicUsize>::default();
        let (quic, written) = (connection.clone(), backlog.clone());
        runtime.spawn(async move {
            let deliver = async {
                // A peer that takes no more may still be sending its last messages, so only the game closes.
                if write(&quic, &mut chunks, &written).await.is_none() {
                    while chunks.recv().await.is_some() {}
                }
            };
            let mut goodbye = Vec::new();
            let give_up = async {
                goodbye = was_closed.await.unwrap_or_default();
                if !goodbye.is_empty() {
                    tokio::spawn(send_goodbye(quic.clone(), goodbye.clone()));
                }
                _ = timeout(LINGER, silence(&quic)).await;
            };
            tokio::select! {
                // The game's stream must be opened first, since the peer tells the two apart by their order.
                biased;
                () = deliver => {}
                () = give_up => {}
            }
            quic.close(0u32.into(), &goodbye);
            drop((open, port));
        });
        let (incoming, path, congestion, unflushed, unsent) = Default::default();
        Self { connection, incoming, path, congestion, unflushed, writer, backlog, unsent, closed: Some(closed) }
    }

    /// Hands over what has arrived, and fails once the connection has ended.
    pub fn read(&mut self, handle: &mut dyn FnMut(Incoming<'_>)) -> Result<(), Closure> {
        let flow = self.read_stream(handle);
        let datagrams = std::iter::from_fn(|| ready(self.connection.read_datagram())?.ok());
        // An empty one is a probe.
        for datagram in datagrams.take(MAX_READS).filter(|datagram| !datagram.is_empty()) {
            handle(Incoming::Datagram(&datagram));
        }
        self.path = Path::of(&self.connection).unwrap_or(self.path);
        self.congestion = self.path.id.and_then(|id| self.connection.congestion_state(id)?.into_any().downcast().ok());
        if self.backlog.load(Relaxed) > MAX_BACKLOG {
            return Err(Closure::Failed(BACKLOG_FULL.into()));
        }
        flow.map_err(|closure| self.read_goodbye().map_or(closure, Closure::Goodbye))
    }

    /// The reason that the peer sent ahead of its stream, if it did.
    fn read_goodbye(&self) -> Option<Reason> {
        let (mut stream, mut goodbye) = (ready(self.connection.accept_uni())?.ok()?, Vec::new());
        while goodbye.len() < MAX_GOODBYE
            && let Some(Ok(Some(bytes))) = ready(stream.read_chunk(MAX_GOODBYE))
        {
            goodbye.extend(bytes);
        }
        Reason::from_bytes(&goodbye)
    }

    fn read_stream(&mut self, handle: &mut dyn FnMut(Incoming<'_>)) -> Result<(), Closure> {
        if self.incoming.is_none() {
            self.incoming = ready(self.connection.accept_uni()).transpose().map_err(explain)?;
        }
        let Some(stream) = &mut self.incoming else { return Ok(()) };
        for chunk in std::iter::from_fn(|| ready(stream.read_chunk(usize::MAX))).take(MAX_READS) {
            match chunk {
                Ok(Some(bytes)) => handle(Incoming::Stream(&bytes)),
                Ok(None) => return Err(Closure::ByPeer),
                Err(ReadError::ConnectionLost(error)) => return Err(explain(error)),
                Err(error) => return Err(Closure::Failed(error.to_string())),
            }
        }
        Ok(())
    }

    pub fn channel_binding(&self) -> Option<[u8; 32]> {
        let mut binding = [0; 32];
        self.connection.export_keying_material(&mut binding, policy::CHANNEL_BINDING, &[]).ok()?;
        Some(binding)
    }

    pub fn send_capacity(&mut self) -> SendCapacity {
        if self.unsent.0 > 0 {
            let sent = self.connection.stats().udp_tx.bytes;
            let since = sent.saturating_sub(self.unsent.1);
            self.unsent = (self.unsent.0.saturating_sub(since.try_into().unwrap_or(usize::MAX)), sent);
        }
        let datagrams = WINDOW.saturating_sub(self.connection.datagram_send_buffer_space());
        // Datagrams pass the stream inside QUIC, so they keep their share unless the stream is very far behind.
        let stream = self.unsent.0.max(self.backlog.load(Relaxed));
        let allowance = self.congestion.as_ref().map(|congestion| congestion.allowance(Instant::now().into_std()));
        SendCapacity {
            bytes: allowance
                .map_or(0, |allowance| allowance.offer(datagrams, stream, stream.saturating_sub(2 * WINDOW))),
            datagram: self.connection.max_datagram_size().unwrap_or(0),
        }
    }

    pub fn send_stream(&mut self, bytes: &[u8]) {
        self.unflushed.extend(bytes);
    }

    pub fn send_datagram(&self, bytes: &[u8]) {
        _ = self.connection.send_datagram(Bytes::copy_from_slice(bytes));
    }

    pub fn flush(&mut self) {
        if self.congestion.as_ref().is_some_and(|congestion| congestion.start_probe(Instant::now().into_std())) {
            self.send_datagram(&[]);
        }
        if !self.unflushed.is_empty() {
            self.unsent.0 += self.unflushed.len();
            self.backlog.fetch_add(self.unflushed.len(), Relaxed);
            // The task is gone only if the connection is, which the next `read` reports.
            _ = self.writer.send(std::mem::take(&mut self.unflushed).into());
        }
    }

    /// Ends it as a drop does, and tells the peer the reason even if the stream is never delivered.
    pub fn close_with(mut self, reason: &Reason) {
        self.flush();
        if let Some(closed) = self.closed.take() {
            _ = closed.send(reason.to_bytes());
        }
    }
}

impl Drop for RelayConnection {
    fn drop(&mut self) {
        self.flush();
    }
}

/// Writes the stream to its end, and waits for the peer to confirm it.
async fn write(quic: &Connection, chunks: &mut mpsc::UnboundedReceiver<Bytes>, backlog: &AtomicUsize) -> Option<()> {
    let mut stream = quic.open_uni().await.ok()?;
    while let Some(chunk) = chunks.recv().await {
        let mut rest = &chunk[..];
        while !rest.is_empty() {
            let taken = stream.write(rest).await.ok()?;
            backlog.fetch_sub(taken, Relaxed);
            rest = &rest[taken..];
        }
    }
    stream.finish().ok()?;
    stream.stopped().await.ok().map(drop)
}

/// Sends a goodbye on a stream of its own, which overtakes the other. It gives up when the connection ends.
async fn send_goodbye(quic: Connection, goodbye: Vec<u8>) -> Option<()> {
    let mut stream = quic.open_uni().await.ok()?;
    stream.set_priority(1).ok()?;
    stream.write_all(&goodbye).await.ok()
}

/// Finishes once the peer has sent nothing for longer than it is worth waiting.
async fn silence(quic: &Connection) {
    let (mut heard, mut since) = (0, Instant::now());
    while since.elapsed() < policy::patience(Path::of(quic).unwrap_or_default().round_trip) {
        let packets = quic.stats().udp_rx.datagrams;
        if std::mem::replace(&mut heard, packets) != packets {
            since = Instant::now();
        }
        sleep(SILENCE_CHECK).await;
    }
}

fn explain(error: ConnectionError) -> Closure {
    match error {
        ConnectionError::ApplicationClosed(close) => {
            Reason::from_bytes(&close.reason).map_or(Closure::ByPeer, Closure::Goodbye)
        }
        ConnectionError::TimedOut => Closure::TimedOut,
        other => Closure::Failed(other.to_string()),
    }
}
