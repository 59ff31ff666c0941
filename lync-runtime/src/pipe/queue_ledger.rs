//! How much waits for each peer, so that a reliable message which cannot be queued is refused when it is sent.

use super::OVERHEAD;
use crate::groups::Groups;
use crate::{Error, Limits, To};
use foldhash::HashMap;
use lync_codec::ClientId;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The name under which a client counts what waits for its server. No client has it.
pub(crate) const SERVER: ClientId = ClientId::from_raw(0);

/// A handle on the counts of one server or client.
///
/// Entries are fields beside the core, so `send` cannot borrow its queues, and a responder can be on another thread.
#[derive(Clone, Default)]
pub(crate) struct QueueLedger(Arc<Counts>);

#[derive(Default)]
struct Counts {
    queues: Mutex<Queues>,
    /// Whether any bytes may be counted as waiting. It is written under the lock, and read without.
    may_have_bytes: AtomicBool,
}

impl QueueLedger {
    pub fn new(limits: Limits, groups: Option<Groups>) -> Self {
        let queues = Mutex::new(Queues { limits, groups, ..Queues::default() });
        Self(Arc::new(Counts { queues, may_have_bytes: AtomicBool::new(false) }))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, Queues> {
        let queues = self.0.queues.lock().unwrap_or_else(PoisonError::into_inner);
        self.0.may_have_bytes.store(true, Relaxed);
        queues
    }

    /// Starts afresh from what a flush has left waiting. In a flush with no reliable messages it takes no lock.
    #[inline]
    pub fn restart(&self, waiting: impl AsRef<[(ClientId, usize)]>) {
        let waiting = waiting.as_ref();
        if !waiting.is_empty() || self.0.may_have_bytes.load(Relaxed) {
            let mut queues = self.lock();
            queues.restart(waiting);
            self.0.may_have_bytes.store(!waiting.is_empty(), Relaxed);
        }
    }
}

/// Each message counts as its bytes and `OVERHEAD`.
#[derive(Default)]
pub(crate) struct Queues {
    pub limits: Limits,
    groups: Option<Groups>,
    /// What the last flush left waiting for each peer, and what has been sent to it by name since.
    by_peer: HashMap<ClientId, usize>,
    /// The largest of those.
    longest: usize,
    /// What has been sent since the last flush to recipients that only the next will list. It counts for every peer.
    unrouted: usize,
    /// On a client, the queries that it has asked and has had no reply to, even if they have timed out.
    pub open_queries: usize,
    /// On a client, whether its connection has ended and no other has been attached.
    pub is_disconnected: bool,
}

impl Queues {
    fn restart(&mut self, waiting: &[(ClientId, usize)]) {
        self.by_peer.clear();
        (self.longest, self.unrouted) = (0, 0);
        for &(peer, bytes) in waiting {
            self.by_peer.insert(peer, bytes);
            self.longest = self.longest.max(bytes);
        }
    }

    pub fn waiting(&self, peer: ClientId) -> usize {
        self.by_peer.get(&peer).copied().unwrap_or(0) + self.unrouted
    }

    #[inline]
    fn check_behind(&self, waiting: usize, size: usize) -> Result<(), Error> {
        let limit = self.limits.queued_bytes;
        if waiting.saturating_add(size) <= limit { Ok(()) } else { Err(Error::QueueFull { size, waiting, limit }) }
    }

    /// Refuses a message for which this peer has no room.
    pub fn check_peer(&self, peer: ClientId, size: usize) -> Result<(), Error> {
        self.check_behind(self.waiting(peer), size)
    }

    /// Refuses a message for which none of `to` has room. One slow client must not stop it for the others.
    #[inline]
    pub fn check(&self, to: &To, size: usize) -> Result<(), Error> {
        if self.check_behind(self.longest + self.unrouted, size).is_ok() {
            return Ok(());
        }
        self.check_behind(self.shortest(to).unwrap_or(self.unrouted), size)
    }

    #[cold]
    fn shortest(&self, to: &To) -> Option<usize> {
        if let Some(clients) = to.list() {
            return clients.map(|client| self.waiting(client)).min();
        }
        let membership = self.groups.as_ref()?.lock();
        let mut recipients = membership.clients().filter(|&client| to.admits(client, &membership));
        let mut shortest = self.waiting(recipients.next()?);
        // The search ends at the first client for which nothing of its own waits.
        while shortest > self.unrouted
            && let Some(client) = recipients.next()
        {
            shortest = shortest.min(self.waiting(client));
        }
        Some(shortest)
    }

    #[inline]
    pub fn count_peer(&mut self, peer: ClientId, size: usize) {
        let waiting = self.by_peer.entry(peer).or_default();
        *waiting += size + OVERHEAD;
        self.longest = self.longest.max(*waiting);
    }

    #[inline]
    pub fn count(&mut self, to: &To, size: usize) {
        let Some(clients) = to.list() else {
            self.unrouted += size + OVERHEAD;
            return;
        };
        for client in clients {
            self.count_peer(client, size);
        }
    }
}
