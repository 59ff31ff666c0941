//! The outcome of one query, which is settled exactly once.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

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
    #[error("the connection ended before the reply came, or there was none")]
    PeerLeft,
    /// The server shut down, or the asking client disconnected itself or was dropped.
    #[error("the query was ended by a shutdown")]
    ShutDown,
}

enum State<R> {
    Open(Option<Waker>),
    Ended(Result<R, QueryError>),
    Taken,
}

/// Locks a mutex, poisoned or not. Nothing can panic while one of these is half changed, so its content is still valid.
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

/// The half of a query that supplies its outcome. Dropping it ends the query too, so none stays open for ever.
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
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl<R> Drop for Promise<R> {
    fn drop(&mut self) {
        self.settle(Err(QueryError::ShutDown));
    }
}
