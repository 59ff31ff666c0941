//! The side of a query that asks, on a server or a client. It sees to it that each query ends.

use super::answering::ReplyKind;
use super::payload::Encoder;
use super::pending::{Pending, Promise, QueryError};
use crate::Error;
use crate::wire::{MessageQueue, QueueMark, ReadNumbers, WriteNumbers};
use foldhash::HashMap;
use lync_codec::{BitReader, BitWriter, Codec, DecodeError};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::Hash;
use std::time::Duration;

/// How long `ask` gives the peer to answer. Time in which the request or the reply waits to be sent does not count.
pub const QUERY_TIMEOUT: Duration = Duration::from_secs(10);

/// The number of a query. Each peer has its own sequence, so a number reveals nothing of the queries to others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct QueryId(pub u64);

impl QueryId {
    const ORDER: u32 = 7;

    pub fn write(self, out: &mut BitWriter) {
        out.put_gamma(self.0, Self::ORDER);
    }

    pub fn read(input: &mut BitReader) -> Result<Self, DecodeError> {
        input.take_gamma(Self::ORDER).map(Self)
    }
}

/// When a query times out.
#[derive(Clone, Copy)]
pub(super) enum Patience {
    /// [`QUERY_TIMEOUT`] after the request has left its queue, unless the peer has answered by then.
    ForAnswer,
    /// This long after its flush, whatever holds it up.
    Within(Duration),
}

/// A query that does not count as open yet, with its peer.
type Waiting<P, R> = (P, QueryId, Promise<R>, Patience);

struct OpenQuery<R> {
    promise: Promise<R>,
    deadline: Duration,
    /// Whether the peer can still put the deadline off, by saying that its reply is on its way.
    may_be_delayed: bool,
}

/// The queries to peers of type `P` that have not ended.
pub(super) struct OpenQueries<P, R> {
    encoder: Encoder,
    unflushed: Vec<Waiting<P, R>>,
    /// The timeouts of these start at the next `receive`. Until then the clock still shows the last `receive`, so a
    /// game that has been loading since then would find them already expired.
    flushed: Vec<Waiting<P, R>>,
    /// A peer with none has no entry.
    open: HashMap<P, BTreeMap<QueryId, OpenQuery<R>>>,
    /// Those whose time starts when their peer's queue has sent all that is ahead of the mark.
    queued: HashMap<P, VecDeque<(QueueMark, QueryId)>>,
    deadlines: BTreeSet<(Duration, P, QueryId)>,
}

impl<P, R> Default for OpenQueries<P, R> {
    fn default() -> Self {
        Self {
            encoder: Encoder::default(),
            unflushed: Vec::new(),
            flushed: Vec::new(),
            open: HashMap::default(),
            queued: HashMap::default(),
            deadlines: BTreeSet::new(),
        }
    }
}

impl<P: Copy + Ord + Hash, R> OpenQueries<P, R> {
    /// Hands `send` the bytes of a request, under the number `next`, which then moves on.
    pub fn ask(
        &mut self,
        (peer, next): (P, &mut QueryId),
        request: &impl Codec,
        patience: Patience,
        send: impl FnOnce(&[u8]) -> Result<(), Error>,
    ) -> Result<Pending<R>, Error> {
        self.encoder.encode(|out| next.write(out), request, send)?;
        let (promise, pending) = Promise::new();
        self.unflushed.push((peer, *next, promise, patience));
        next.0 += 1;
        Ok(pending)
    }

    /// How many have been asked since the last flush.
    pub fn unflushed(&self) -> usize {
        self.unflushed.len()
    }

    /// Notes that the requests are leaving. `route` gives the peer that each one goes to, or the error that ends it.
    pub fn flush(&mut self, route: impl Fn(P) -> Result<P, QueryError>) {
        for (peer, id, promise, patience) in self.unflushed.drain(..) {
            match route(peer) {
                Ok(peer) => self.flushed.push((peer, id, promise, patience)),
                Err(error) => promise.end(Err(error)),
            }
        }
    }

    /// Ends the query that a reply is for, if it is open. `read` decodes the answer, and if that fails the query ends
    /// unanswered. A notice that the reply is delayed moves the deadline to `extended` instead. Returns which it was.
    pub fn reply<E: From<DecodeError>>(
        &mut self,
        peer: P,
        bytes: &[u8],
        extended: Duration,
        read: impl FnOnce(BitReader) -> Result<R, E>,
    ) -> Result<ReplyKind, E> {
        let mut input = BitReader::new(bytes);
        let (id, kind) = ReplyKind::read(&mut input)?;
        if kind == ReplyKind::Delayed {
            self.set_deadline(peer, id, extended, false);
            return Ok(kind);
        }
        let Some(promise) = self.take(peer, id) else { return Ok(kind) };
        let (answer, checked) = match (kind == ReplyKind::Answer).then(|| read(input)).transpose() {
            Ok(answer) => (answer, Ok(kind)),
            Err(fault) => (None, Err(fault)),
        };
        promise.end(answer.ok_or(QueryError::Unanswered));
        checked
    }

    /// Starts the timeouts of the queries that have been flushed or have left. It must be called before replies are
    /// read, since only then do those queries count as open.
    pub fn start_clocks<'a>(&mut self, now: Duration, queue_of: impl Fn(P) -> Option<&'a MessageQueue>) {
        for (peer, id, promise, patience) in self.flushed.drain(..) {
            let deadline = match (patience, queue_of(peer)) {
                (Patience::ForAnswer, Some(queue)) if !queue.has_sent(queue.end()) => {
                    self.queued.entry(peer).or_default().push_back((queue.end(), id));
                    Duration::MAX
                }
                (Patience::ForAnswer, _) => now.saturating_add(QUERY_TIMEOUT),
                (Patience::Within(timeout), _) => now.saturating_add(timeout),
            };
            let may_be_delayed = matches!(patience, Patience::ForAnswer);
            self.open.entry(peer).or_default().insert(id, OpenQuery { promise, deadline, may_be_delayed });
            self.deadlines.insert((deadline, peer, id));
        }
        let mut queued = std::mem::take(&mut self.queued);
        queued.retain(|&peer, marks| {
            let Some(queue) = queue_of(peer) else { return false };
            while let Some((_, id)) = marks.pop_front_if(|(mark, _)| queue.has_sent(*mark)) {
                self.set_deadline(peer, id, now.saturating_add(QUERY_TIMEOUT), true);
            }
            !marks.is_empty()
        });
        self.queued = queued;
    }

    /// Moves a query's deadline, if that can still be done.
    fn set_deadline(&mut self, peer: P, id: QueryId, deadline: Duration, may_be_delayed: bool) {
        let query = self.open.get_mut(&peer).and_then(|queries| queries.get_mut(&id));
        if let Some(query) = query.filter(|query| query.may_be_delayed) {
            self.deadlines.remove(&(query.deadline, peer, id));
            self.deadlines.insert((deadline, peer, id));
            (query.deadline, query.may_be_delayed) = (deadline, may_be_delayed);
        }
    }

    /// Takes out a query, unless it has ended or never was.
    fn take(&mut self, peer: P, id: QueryId) -> Option<Promise<R>> {
        let queries = self.open.get_mut(&peer)?;
        let OpenQuery { promise, deadline, .. } = queries.remove(&id)?;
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
            for (id, OpenQuery { promise, deadline, .. }) in std::mem::take(queries) {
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
