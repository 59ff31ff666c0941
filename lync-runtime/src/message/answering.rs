//! The side of a query that answers, from any thread and at any later tick.

use super::asking::QueryId;
use super::payload::Encoder;
use super::pending::lock;
use crate::Error;
use crate::pipe::QueueLedger;
use crate::wire::MessageQueue;
use lync_codec::{BitReader, BitWriter, ClientId, Codec, DecodeError, Sink, Source};
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, Weak};

/// Names the connection that a request came on: a client's id, or the number of a client's attachment.
pub(super) type Origin = u64;

type Encoded = Vec<(Origin, QueryId, Vec<u8>)>;

/// What a message from the side that answers says of a query.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ReplyKind {
    /// The answer follows.
    Answer,
    Unanswered,
    /// A reply has been made, and waits behind state or other messages. This notice has overtaken those.
    Delayed,
}

impl ReplyKind {
    fn write(self, id: QueryId, out: &mut BitWriter) {
        id.write(out);
        out.put_bool(self == Self::Answer);
        if self != Self::Answer {
            out.put_bool(self == Self::Delayed);
        }
    }

    /// Reads the start of a reply.
    pub fn read(input: &mut BitReader) -> Result<(QueryId, Self), DecodeError> {
        let id = QueryId::read(input)?;
        if input.take_bool()? {
            return Ok((id, Self::Answer));
        }
        Ok((id, if input.take_bool()? { Self::Delayed } else { Self::Unanswered }))
    }
}

#[derive(Default)]
pub(super) struct Replies {
    unflushed: Arc<Mutex<Encoded>>,
    /// Those that the last flush queued.
    flushed: Vec<(Origin, QueryId)>,
}

impl Replies {
    /// Reads the start of a query. Returns the way to answer it, and the request. `queue` is where the reply will be
    /// counted, and under which name.
    pub fn open<'a, R>(
        &self,
        origin: Origin,
        bytes: &'a [u8],
        queue: (&QueueLedger, ClientId),
    ) -> Result<(Responder<R>, BitReader<'a>), DecodeError> {
        let mut input = BitReader::new(bytes);
        let (id, replies) = (QueryId::read(&mut input)?, Arc::downgrade(&self.unflushed));
        Ok((Responder { replies, origin, id, queues: queue.0.clone(), peer: queue.1, reply: PhantomData }, input))
    }

    /// Takes the replies for a flush.
    pub fn take(&mut self) -> impl Iterator<Item = (Origin, Vec<u8>)> + use<> {
        let replies = std::mem::take(&mut *lock(&self.unflushed));
        self.flushed.extend(replies.iter().map(|&(origin, id, _)| (origin, id)));
        replies.into_iter().map(|(origin, _, bytes)| (origin, bytes))
    }

    /// Has `send` tell the asker of each reply that the last flush may have left in its queue, so that the query does
    /// not time out though it has been answered.
    pub fn announce_delays<'a>(
        &mut self,
        queue_of: impl Fn(Origin) -> Option<&'a MessageQueue>,
        mut send: impl FnMut(Origin, &[u8]),
    ) {
        for (origin, id) in self.flushed.drain(..) {
            if queue_of(origin).is_some_and(|queue| !queue.has_sent(queue.end())) {
                let mut notice = BitWriter::default();
                ReplyKind::Delayed.write(id, &mut notice);
                send(origin, notice.finish());
            }
        }
    }
}

/// The way to answer one query. It can be kept for a later tick or moved to another thread.
///
/// Dropping it ends the query with [`QueryError::Unanswered`](super::QueryError::Unanswered).
pub struct Responder<R> {
    /// Where the reply goes. It is emptied once the query has been answered, so that dropping this sends no second
    /// reply.
    replies: Weak<Mutex<Encoded>>,
    origin: Origin,
    id: QueryId,
    queues: QueueLedger,
    peer: ClientId,
    reply: PhantomData<fn(R)>,
}

impl<R: Codec> Responder<R> {
    /// Sends `reply` in the next flush, unless the asker has left. From a server, it comes after the reliable state
    /// of that flush.
    ///
    /// If a field does not fit, the whole is over [`Limits::message_bytes`](crate::Limits::message_bytes), or too
    /// much [waits](Error::QueueFull) for the asker, the error says so and the query ends unanswered.
    pub fn answer(mut self, reply: &R) -> Result<(), Error> {
        let bytes = self.encode(ReplyKind::Answer, reply)?;
        self.post(bytes);
        Ok(())
    }
}

impl<R> Responder<R> {
    fn encode(&self, kind: ReplyKind, reply: &impl Codec) -> Result<Vec<u8>, Error> {
        let accept = |bytes: &[u8]| {
            let mut queues = self.queues.lock();
            Error::check_size("a reply", bytes.len(), queues.limits.message_bytes)?;
            if kind == ReplyKind::Answer {
                queues.check_peer(self.peer, bytes.len())?;
            }
            queues.count_peer(self.peer, bytes.len());
            Ok(bytes.to_vec())
        };
        Encoder::default().encode(|out| kind.write(self.id, out), reply, accept)
    }

    fn post(&mut self, bytes: Vec<u8>) {
        if let Some(replies) = std::mem::take(&mut self.replies).upgrade() {
            lock(&replies).push((self.origin, self.id, bytes));
        }
    }
}

impl<R> Drop for Responder<R> {
    fn drop(&mut self) {
        if self.replies.strong_count() > 0 {
            // If even this is over the size limit, an empty reply is posted. That is never sent, but it makes the flush
            // count the query as closed.
            self.post(self.encode(ReplyKind::Unanswered, &()).unwrap_or_default());
        }
    }
}

impl<R> fmt::Debug for Responder<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Responder").finish_non_exhaustive()
    }
}
