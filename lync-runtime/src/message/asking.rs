//! The side of a query that asks, which sees to it that each one ends exactly once.

use crate::wire::WriteNumbers;
use foldhash::HashMap;
use lync_codec::BitWriter;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::hash::Hash;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// How long `ask` waits for a reply.
pub const QUERY_TIMEOUT: Duration = Duration::from_secs(10);

/// Why a query ended without a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueryError {
    /// No reply came in time. The peer may still have acted on the request.
    #[error("the query timed out")]
    TimedOut,
    /// The peer dropped its [`Responder`](super::Responder), or the server rejected a client's request or reply.
    #[error("the query was dropped unanswered")]
    Unanswered,
    /// The connection to the peer ended, or there was none.
    #[error("the peer left before it answered")]
    PeerLeft,
    /// The server shut down, or the asking client disconnected itself or was dropped.
    #[error("the query was ended by a shutdown")]
    ShutDown,
}

/// Numbers one asker's queries to one peer, so that it tells nothing of those to others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct QueryId(pub u64);

impl QueryId {
    const ORDER: u32 = 7;

    pub fn write(self, out: &mut BitWriter) {
        out.put_gamma(self.0, Self::ORDER);
    }

    pub fn read(input: &mut lync_codec::BitReader) -> Result<Self, lync_codec::DecodeError> {
        crate::wire::ReadNumbers::take_gamma(input, Self::ORDER).map(Self)
    }
}

enum State<R> {
    Open(Option<Waker>),
    Ended(Result<R, QueryError>),
    Taken,
}

/// Nothing can panic while one of these is locked and half changed, so poison means nothing.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A query that has been asked. Poll it with [`try_take`](Self::try_take), or await it on any executor.
///
/// It makes progress when the game loop calls `receive` and `flush`. Dropping it discards the outcome; the request
/// is sent all the same.
#[must_use = "the reply arrives here"]
pub struct Pending<R>(Arc<Mutex<State<R>>>);

impl<R> Pending<R> {
    /// The outcome, once: it is `None` while the query is open, and again after it has been taken.
    pub fn try_take(&mut self) -> Option<Result<R, QueryError>> {
        let mut state = lock(&self.0);
        match std::mem::replace(&mut *state, State::Taken) {
            State::Ended(outcome) => return Some(outcome),
            other => *state = other,
        }
        None
    }

    /// Whether the query has not ended yet.
    pub fn is_open(&self) -> bool {
        matches!(*lock(&self.0), State::Open(_))
    }
}

impl<R> Future for Pending<R> {
    type Output = Result<R, QueryError>;

    /// # Panics
    /// If the outcome has been taken already.
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let State::Open(waker) = &mut *lock(&self.0) {
            *waker = Some(context.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(self.try_take().expect("a query's outcome can be taken only once"))
    }
}

impl<R> fmt::Debug for Pending<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").field("open", &self.is_open()).finish()
    }
}

/// The right to end a query. It cannot be lost, since dropping it ends the query too.
pub(super) struct Promise<R>(Arc<Mutex<State<R>>>);

impl<R> Promise<R> {
    pub fn new() -> (Self, Pending<R>) {
        let state = Arc::new(Mutex::new(State::Open(None)));
        (Self(state.clone()), Pending(state))
    }

    pub fn end(self, outcome: Result<R, QueryError>) {
        self.settle(outcome);
    }

    fn settle(&self, outcome: Result<R, QueryError>) {
        let mut state = lock(&self.0);
        let State::Open(waker) = &mut *state else { return };
        let waker = waker.take();
        *state = State::Ended(outcome);
        drop(state);
        waker.into_iter().for_each(Waker::wake);
    }
}

impl<R> Drop for Promise<R> {
    fn drop(&mut self) {
        self.settle(Err(QueryError::ShutDown));
    }
}

/// The queries that have left for peers of type `P`, and have not ended.
pub(super) struct Asked<P, R> {
    /// Each with its deadline. A peer with none has no entry.
    open: HashMap<P, BTreeMap<QueryId, (Promise<R>, Duration)>>,
    deadlines: BTreeSet<(Duration, P, QueryId)>,
    /// Those whose time starts at the next `receive`, with their timeouts. Until then the clock still shows the last
    /// `receive`, and a game that has been loading since then would use their time up.
    flushed: Vec<(P, QueryId, Promise<R>, Duration)>,
}

impl<P, R> Default for Asked<P, R> {
    fn default() -> Self {
        Self { open: HashMap::default(), deadlines: BTreeSet::new(), flushed: Vec::new() }
    }
}

impl<P: Copy + Ord + Hash, R> Asked<P, R> {
    pub fn add(&mut self, peer: P, id: QueryId, promise: Promise<R>, timeout: Duration) {
        self.flushed.push((peer, id, promise, timeout));
    }

    /// Starts the time of the queries that have been added. It comes before their replies are read.
    pub fn start_clocks(&mut self, now: Duration) {
        for (peer, id, promise, timeout) in self.flushed.drain(..) {
            let deadline = now.saturating_add(timeout);
            self.open.entry(peer).or_default().insert(id, (promise, deadline));
            self.deadlines.insert((deadline, peer, id));
        }
    }

    /// Takes out a query, unless it has ended or never was.
    pub fn take(&mut self, peer: P, id: QueryId) -> Option<Promise<R>> {
        let queries = self.open.get_mut(&peer)?;
        let (promise, deadline) = queries.remove(&id)?;
        if queries.is_empty() {
            self.open.remove(&peer);
        }
        self.deadlines.remove(&(deadline, peer, id));
        Some(promise)
    }

    /// Ends the queries to each peer that `gone` has an error for, and then those whose time is up.
    pub fn expire(&mut self, now: Duration, gone: impl Fn(P) -> Option<QueryError>) {
        self.open.retain(|&peer, queries| {
            let Some(error) = gone(peer) else { return true };
            for (id, (promise, deadline)) in std::mem::take(queries) {
                self.deadlines.remove(&(deadline, peer, id));
                promise.end(Err(error));
            }
            false
        });
        while let Some(&(_, peer, id)) = self.deadlines.first().filter(|(deadline, ..)| *deadline <= now) {
            self.take(peer, id).expect("a deadline is an open query's").end(Err(QueryError::TimedOut));
        }
    }
}
