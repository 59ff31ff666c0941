//! The side of a query that answers, from any thread and at any later tick.

use super::asking::QueryId;
use super::payload::Encoder;
use super::pending::lock;
use crate::Error;
use lync_codec::{BitReader, Codec, DecodeError, Sink, Source};
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, Weak};

/// Names the connection that a request came on: a client's id, or the number of a client's attachment.
pub(super) type Origin = u64;

type Encoded = Vec<(Origin, Vec<u8>)>;

/// Replies that wait for the next flush.
#[derive(Default)]
pub(super) struct Replies(Arc<Mutex<Encoded>>);

impl Replies {
    /// Reads the start of a query. Returns the way to answer it, and the request.
    pub fn open<'a, R>(
        &self,
        origin: Origin,
        bytes: &'a [u8],
        max_bytes: usize,
    ) -> Result<(Responder<R>, BitReader<'a>), DecodeError> {
        let mut input = BitReader::new(bytes);
        let id = QueryId::read(&mut input)?;
        Ok((Responder { replies: Arc::downgrade(&self.0), origin, id, max_bytes, reply: PhantomData }, input))
    }

    pub fn take(&self) -> Encoded {
        std::mem::take(&mut lock(&self.0))
    }
}

/// Reads the start of a reply: its query, and whether an answer follows.
pub(super) fn read_reply(input: &mut BitReader) -> Result<(QueryId, bool), DecodeError> {
    Ok((QueryId::read(input)?, input.take_bool()?))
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
    max_bytes: usize,
    reply: PhantomData<fn(R)>,
}

impl<R: Codec> Responder<R> {
    /// Sends `reply` in the next flush, unless the asker has left. From a server, it comes after the reliable state
    /// of that flush.
    ///
    /// If a field does not fit, or the whole is over [`Limits::message_bytes`](crate::Limits::message_bytes), the
    /// error says so and the query ends unanswered.
    pub fn answer(mut self, reply: &R) -> Result<(), Error> {
        let bytes = self.encode(true, reply)?;
        self.post(bytes);
        Ok(())
    }
}

impl<R> Responder<R> {
    fn encode(&self, answered: bool, reply: &impl Codec) -> Result<Vec<u8>, Error> {
        let header = |out: &mut lync_codec::BitWriter| {
            self.id.write(out);
            out.put_bool(answered);
        };
        Encoder::default().encode(header, reply, |bytes| {
            Error::check_size("a reply", bytes.len(), self.max_bytes).map(|()| bytes.to_vec())
        })
    }

    fn post(&mut self, bytes: Vec<u8>) {
        if let Some(replies) = std::mem::take(&mut self.replies).upgrade() {
            lock(&replies).push((self.origin, bytes));
        }
    }
}

impl<R> Drop for Responder<R> {
    fn drop(&mut self) {
        if self.replies.strong_count() > 0 {
            // If even this is over the size limit, an empty reply is posted. That is never sent, but it makes the flush
            // count the query as closed.
            self.post(self.encode(false, &()).unwrap_or_default());
        }
    }
}

impl<R> fmt::Debug for Responder<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Responder").finish_non_exhaustive()
    }
}
