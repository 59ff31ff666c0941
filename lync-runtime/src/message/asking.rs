//! The side of a query that asks, on a server or a client. It sees to it that each query ends.

use super::answering::read_reply;
use super::payload::Encoder;
use super::pending::{Pending, Promise, QueryError};
use crate::Error;
use crate::wire::{ReadNumbers, WriteNumbers};
use foldhash::HashMap;
use lync_codec::{BitReader, BitWriter, Codec, DecodeError};
use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::time::Duration;

/// How long `ask` waits for a reply.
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

/// A query whose timeout has not started to run, with its peer and that timeout.
type Waiting<P, R> = (P, QueryId, Promise<R>, Duration);

/// The queries to peers of type `P` that have not ended.
pub(super) struct OpenQueries<P, R> {
    encoder: Encoder,
    unflushed: Vec<Waiting<P, R>>,
    /// The timeouts of these start at the next `receive`. Until then the clock still shows the last `receive`, so a
    /// game that has been loading since then would find them already expired.
    flushed: Vec<Waiting<P, R>>,
    /// Each with its deadline. A peer with none has no entry.
    open: HashMap<P, BTreeMap<QueryId, (Promise<R>, Duration)>>,
    deadlines: BTreeSet<(Duration, P, QueryId)>,
}

impl<P, R> Default for OpenQueries<P, R> {
    fn default() -> Self {
        Self {
            encoder: Encoder::default(),
            unflushed: Vec::new(),
            flushed: Vec::new(),
            open: HashMap::default(),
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
        timeout: Duration,
        send: impl FnOnce(&[u8]) -> Result<(), Error>,
    ) -> Result<Pending<R>, Error> {
        self.encoder.encode(|out| next.write(out), request, send)?;
        let (promise, pending) = Promise::new();
        self.unflushed.push((peer, *next, promise, timeout));
        next.0 += 1;
        Ok(pending)
    }

    /// Notes that the requests are leaving. `route` gives the peer that each one goes to, or the error that ends it.
    pub fn flush(&mut self, route: impl Fn(P) -> Result<P, QueryError>) {
        for (peer, id, promise, timeout) in self.unflushed.drain(..) {
            match route(peer) {
                Ok(peer) => self.flushed.push((peer, id, promise, timeout)),
                Err(error) => promise.end(Err(error)),
            }
        }
    }

    /// Ends the query that a reply is for, if it is open. `read` decodes the answer, and if that fails the query ends
    /// unanswered.
    pub fn reply<E: From<DecodeError>>(
        &mut self,
        peer: P,
        bytes: &[u8],
        read: impl FnOnce(BitReader) -> Result<R, E>,
    ) -> Result<(), E> {
        let mut input = BitReader::new(bytes);
        let (id, answered) = read_reply(&mut input)?;
        let Some(promise) = self.take(peer, id) else { return Ok(()) };
        let (answer, checked) = match answered.then(|| read(input)).transpose() {
            Ok(answer) => (answer, Ok(())),
            Err(fault) => (None, Err(fault)),
        };
        promise.end(answer.ok_or(QueryError::Unanswered));
        checked
    }

    /// Starts the timeouts of the queries that have been flushed. It must be called before replies are read, since only
    /// then do those queries count as open.
    pub fn start_clocks(&mut self, now: Duration) {
        for (peer, id, promise, timeout) in self.flushed.drain(..) {
            let deadline = now.saturating_add(timeout);
            self.open.entry(peer).or_default().insert(id, (promise, deadline));
            self.deadlines.insert((deadline, peer, id));
        }
    }

    /// Takes out a query, unless it has ended or never was.
    fn take(&mut self, peer: P, id: QueryId) -> Option<Promise<R>> {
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
