//! Arrival times, where the kernel gives none. That is everywhere but on Linux and Android.
//!
//! A packet that was first seen in the game's next `receive` would add the wait for that tick to the round trip. So
//! one thread, for all the sockets of the process, reads packets as they come and notes the time. It does nothing else.

use super::{Packet, udp::Udp};
use parking_lot::{Mutex, MutexGuard};
use std::{
    future::poll_fn,
    io::{self, ErrorKind},
    sync::{Arc, LazyLock, Weak},
    task::{Context, Poll, ready},
    time::Instant,
};
use tokio::{
    io::Interest,
    net::UdpSocket,
    runtime::{Builder, Runtime},
    task::AbortHandle,
};

/// Packets that wait for a drain. Further ones are dropped, as the kernel would drop them.
const MAX_QUEUE: usize = 16 << 10;
/// Packets read from one socket before the others have their turn.
const TURN: usize = 64;

/// Not the runtime of the background tasks: that may be the game's and have no I/O, and handshakes keep it busy.
static WATCHER: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("lync-arrivals").enable_io().build());

pub(super) struct Arrivals {
    shared: Arc<Shared>,
    task: AbortHandle,
}

struct Shared {
    /// A second handle on the socket, which only tells when to read. It is here so that `stop` can close it at once.
    readiness: Mutex<Option<UdpSocket>>,
    queue: Mutex<Vec<Packet>>,
}

impl Arrivals {
    pub(super) fn watch(socket: &std::net::UdpSocket, udp: Weak<Udp>) -> io::Result<Self> {
        let runtime = WATCHER.as_ref().map_err(|cause| io::Error::other(cause.to_string()))?;
        let second = socket.try_clone()?;
        second.set_nonblocking(true)?;
        let _entered = runtime.enter();
        let readiness = Mutex::new(Some(UdpSocket::from_std(second)?));
        let shared = Arc::new(Shared { readiness, queue: Mutex::default() });
        let task = runtime.spawn({
            let shared = shared.clone();
            async move {
                while poll_fn(|context| shared.poll_turn(context, &udp)).await {
                    tokio::task::yield_now().await;
                }
            }
        });
        Ok(Self { shared, task: task.abort_handle() })
    }

    pub(super) fn queue(&self) -> MutexGuard<'_, Vec<Packet>> {
        self.shared.queue.lock()
    }

    pub(super) fn stop(&self) {
        *self.shared.readiness.lock() = None;
        self.task.abort();
    }
}

impl Shared {
    /// Waits for packets and queues some. Says whether the socket is still open.
    fn poll_turn(&self, context: &mut Context<'_>, udp: &Weak<Udp>) -> Poll<bool> {
        let readiness = self.readiness.lock();
        let (Some(socket), Some(udp)) = (&*readiness, udp.upgrade()) else { return Poll::Ready(false) };
        if ready!(socket.poll_recv_ready(context)).is_err() {
            return Poll::Ready(false);
        }
        // `WouldBlock` is how tokio is told to wait for the next packet.
        _ = socket.try_io(Interest::READABLE, || {
            let mut queue = self.queue.lock();
            let read = udp.read(Instant::now(), TURN, &mut |packet| {
                if queue.len() < MAX_QUEUE {
                    queue.push(packet);
                }
            });
            if read.reached_limit { Ok(()) } else { Err(ErrorKind::WouldBlock.into()) }
        });
        Poll::Ready(true)
    }
}
