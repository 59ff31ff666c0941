//! One socket and its shards, shared between the game's thread and the background tasks.

use super::{
    batch::Batch,
    port::Port,
    settings::{CLIENT_TICK, ServerSettings, shard_of},
    shard::{Outcome, Shard},
    socket::Packet,
};
use parking_lot::{Mutex, MutexGuard};
use quinn_proto::crypto::rustls::QuicClientConfig;
use std::{
    net::SocketAddr,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{
    runtime::Handle,
    sync::{Notify, oneshot},
};

/// Packets read in one drain, and waiting for one shard. A flood is left to the kernel to drop.
const MAX_PACKETS: usize = 16 << 10;
/// The shortest and the longest pause between background turns; it doubles while nothing happens.
const URGENT_PAUSE: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(8));
const STALLED_PAUSE: (Duration, Duration) = (Duration::from_millis(10), Duration::from_millis(80));
/// Bounds on how long after its last flush a game counts as stalled.
const PATIENCE: (Duration, Duration) = (Duration::from_millis(60), Duration::from_millis(150));

/// Locks are taken in this order: a worker's `state`, `last_drain`, a worker's `inbox`.
pub(super) struct Hub {
    port: Arc<dyn Port>,
    /// When the socket was last drained. Held throughout a drain, which keeps each sender's packets in order.
    last_drain: Mutex<Instant>,
    workers: Vec<Worker>,
    tick: Duration,
    patience: Duration,
}

/// One shard, and what its background task shares with the game's thread.
struct Worker {
    state: Mutex<WorkerState>,
    inbox: Mutex<Vec<Packet>>,
    wake: Notify,
}

struct WorkerState {
    shard: Shard,
    last_flush: Option<Instant>,
    /// The game has flushed, and left the sending to the background task.
    flush_due: bool,
    /// The background task is taking short pauses, and need not be woken for urgent work.
    polling: bool,
    stopped: bool,
}

impl Hub {
    pub(super) fn server(port: Arc<dyn Port>, settings: &ServerSettings) -> Arc<Self> {
        let shards = (0..settings.workers).map(|index| Shard::server(port.clone(), settings, index)).collect();
        Self::new(port, shards, settings.tick)
    }

    /// Also returns where the outcome of the handshake will be told.
    pub(super) fn client(
        port: Arc<dyn Port>,
        crypto: Arc<QuicClientConfig>,
        remote: SocketAddr,
        name: &str,
    ) -> Result<(Arc<Self>, oneshot::Receiver<Outcome>), String> {
        let (shard, handshake) = Shard::client(port.clone(), crypto, remote, name)?;
        Ok((Self::new(port, vec![shard], CLIENT_TICK), handshake))
    }

    fn new(port: Arc<dyn Port>, shards: Vec<Shard>, tick: Duration) -> Arc<Self> {
        let worker = |shard| Worker {
            state: Mutex::new(WorkerState {
                shard,
                last_flush: None,
                flush_due: false,
                polling: false,
                stopped: false,
            }),
            inbox: Mutex::default(),
            wake: Notify::new(),
        };
        Arc::new(Self {
            last_drain: Mutex::new(port.now()),
            port,
            workers: shards.into_iter().map(worker).collect(),
            tick,
            patience: (2 * tick).clamp(PATIENCE.0, PATIENCE.1),
        })
    }

    /// Starts a background task for each shard.
    pub(super) fn spawn_workers(self: &Arc<Self>, runtime: &Handle) {
        for index in 0..self.workers() {
            runtime.spawn(self.clone().run_worker(index));
        }
    }

    pub(super) fn workers(&self) -> usize {
        self.workers.len()
    }

    /// Moves what the kernel holds into the shards' inboxes.
    pub(super) fn drain(&self) {
        let mut last_drain = self.last_drain.lock();
        let previous = std::mem::replace(&mut *last_drain, self.port.now());
        let (mut packets, mut bytes) = (0, 0);
        self.port.drain(previous, MAX_PACKETS, &mut |packet| {
            (packets, bytes) = (packets + 1, bytes + packet.bytes.len() as u64);
            let mut inbox = self.workers[shard_of(&packet.bytes, self.workers())].inbox.lock();
            if inbox.len() < MAX_PACKETS {
                inbox.push(packet);
            }
        });
        if packets > 0 {
            metrics::counter!("lync_net_packets_received").increment(packets);
            metrics::counter!("lync_net_bytes_received").increment(bytes);
        }
    }

    pub(super) fn wake_for_packets(&self, index: usize) {
        let worker = &self.workers[index];
        if !worker.inbox.lock().is_empty() {
            worker.wake.notify_one();
        }
    }

    /// Lets the game's thread work on a shard, after any flush that the background task has not got to.
    pub(super) fn with_shard<R>(&self, index: usize, work: impl FnOnce(&mut Shard) -> R) -> R {
        let mut state = self.workers[index].state.lock();
        self.finish_flush(index, &mut state);
        let result = work(&mut state.shard);
        self.unlock(index, state);
        result
    }

    /// Takes in a shard's inbox and does what is urgent. Says whether any packet came or went.
    pub(super) fn catch_up(&self, index: usize, shard: &mut Shard) -> bool {
        self.take_inbox(index, shard) | shard.serve_urgent()
    }

    /// The game's thread sends for the first shard, and the background tasks for the others.
    pub(super) fn flush(&self, index: usize, batch: &mut Batch) {
        let mut state = self.workers[index].state.lock();
        state.shard.take_commands(batch);
        state.last_flush = Some(self.port.now());
        state.flush_due = true;
        if index == 0 {
            self.finish_flush(index, &mut state);
        }
        self.unlock(index, state);
    }

    /// Receives and sends once for a dropped transport, and stops it if no peer is worth waiting for or its time has
    /// `expired`. Returns whether it has stopped.
    pub(super) fn linger(&self, expired: bool) -> bool {
        let finished = !self.still_delivering() || expired;
        if finished {
            self.stop();
        }
        finished
    }

    fn still_delivering(&self) -> bool {
        self.drain();
        self.workers.iter().enumerate().fold(false, |delivering, (index, worker)| {
            let shard = &mut worker.state.lock().shard;
            self.catch_up(index, shard);
            shard.serve_all();
            delivering || shard.is_delivering()
        })
    }

    fn stop(&self) {
        for worker in &self.workers {
            let mut state = worker.state.lock();
            state.shard.abandon_all();
            state.stopped = true;
            worker.wake.notify_one();
        }
        self.port.close();
    }

    fn take_inbox(&self, index: usize, shard: &mut Shard) -> bool {
        let mut inbox = self.workers[index].inbox.lock();
        if inbox.is_empty() {
            return false;
        }
        let capacity = inbox.len();
        let packets = std::mem::replace(&mut *inbox, Vec::with_capacity(capacity));
        drop(inbox);
        packets.into_iter().for_each(|packet| shard.on_packet(packet));
        true
    }

    fn finish_flush(&self, index: usize, state: &mut WorkerState) {
        if std::mem::take(&mut state.flush_due) {
            // No timer may run out for want of a packet that has in fact arrived.
            if self.port.now() > *self.last_drain.lock() + self.patience {
                self.drain();
            }
            self.take_inbox(index, &mut state.shard);
            state.shard.serve_all();
        }
    }

    fn unlock(&self, index: usize, mut state: MutexGuard<'_, WorkerState>) {
        let must_wake = state.flush_due || (state.shard.is_urgent() && !std::mem::replace(&mut state.polling, true));
        drop(state);
        if must_wake {
            self.workers[index].wake.notify_one();
        }
    }

    async fn run_worker(self: Arc<Self>, index: usize) {
        let mut pause = Duration::ZERO;
        while let Some(next) = self.turn(index, pause) {
            pause = next;
            if pause.is_zero() {
                tokio::task::yield_now().await;
            } else {
                let _ = tokio::time::timeout(pause, self.workers[index].wake.notified()).await;
            }
        }
    }

    /// Whether a shard's background task has been told to cut its pause short, for whoever stands in for that task.
    pub(super) fn take_wake(&self, index: usize) -> bool {
        pin!(self.workers[index].wake.notified()).enable()
    }

    /// The background task's turn, after a `pause`. Returns the next one, or `None` once no more will be needed.
    pub(super) fn turn(&self, index: usize, pause: Duration) -> Option<Duration> {
        let mut state = self.workers[index].state.lock();
        if state.stopped || state.shard.is_finished() {
            return None;
        }
        self.finish_flush(index, &mut state);
        let until_stalled = state.last_flush.and_then(|flush| self.patience.checked_sub(self.port.now() - flush));
        let shard = &mut state.shard;
        let overflow = self.time_to_overflow(shard.connections());
        if until_stalled.is_none() || shard.is_urgent() || overflow.is_some() {
            self.drain();
        }
        let active = self.catch_up(index, shard);
        if until_stalled.is_none() {
            shard.serve_all();
        }
        let back_off =
            |(least, most): (Duration, Duration)| if active { least } else { (2 * pause).clamp(least, most) };
        let next = match until_stalled {
            _ if shard.can_admit() => Duration::ZERO,
            _ if shard.is_urgent() => back_off(URGENT_PAUSE),
            Some(left) => left.max(URGENT_PAUSE.0),
            None => back_off(STALLED_PAUSE),
        };
        state.polling = state.shard.is_urgent();
        // If the game is waiting, it goes next.
        MutexGuard::unlock_fair(state);
        Some(overflow.map_or(next, |overflow| next.min(overflow)))
    }

    /// How soon the kernel's buffer may fill, if that is within a tick. Each connection sends a few packets a tick, and
    /// since they answer the same flush they come bunched in about a quarter of it.
    fn time_to_overflow(&self, connections: usize) -> Option<Duration> {
        let (packets, capacity) = (3 * connections * self.workers(), self.port.capacity());
        (packets > capacity).then(|| (self.tick / 4).mul_f64(capacity as f64 / packets as f64).max(URGENT_PAUSE.0))
    }
}
