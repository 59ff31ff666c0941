//! Queries that a client asks and the server answers.

use super::answering::{Replies, ReplyKind, Responder};
use super::asking::{OpenQueries, Patience, QueryId};
use super::payload::{BadMessage, rest, validated};
use super::pending::{Pending, QueryError};
use super::{ClientMailbox, ServerMailbox};
use crate::client::Attachment;
use crate::pipe::{QueueLedger, Unread};
use crate::{Client, ClientEntry, ClientParts, ClientPipe, Config, Entry, Error, Reason, Received};
use crate::{Server, ServerEntry, ServerParts, ServerPipe, Tick, Way};
use lync_codec::{ClientId, Codec, Describer};
use std::marker::PhantomData;
use std::time::Duration;

/// An entry for queries from any client to the server: a request of type `Q`, and a reply of type `R`.
pub struct AskServer<Q, R>(PhantomData<(Q, R)>);

impl<Q: Codec + Send + 'static, R: Codec + Send + 'static> Entry for AskServer<Q, R> {
    type Server = ServerAnswerer<Q, R>;
    type Client = ClientAsker<Q, R>;

    fn describe(describer: &mut Describer) {
        describer.note("query to the server");
        describer.field("request", Q::describe);
        describer.field("reply", R::describe);
    }

    fn server(config: &Config) -> Self::Server {
        let mailbox = AnswererMailbox { unread: Unread::default(), replies: Replies::default() };
        ServerAnswerer { pipe: ServerPipe::new(config.limits), mailbox }
    }

    fn client() -> Self::Client {
        ClientAsker {
            pipe: ClientPipe::new(),
            next: QueryId::default(),
            mailbox: AskerMailbox { asked: OpenQueries::default(), unreplied: 0, attachment: Attachment::default() },
            request: PhantomData,
        }
    }
}

/// A query that a client asked, whose request has passed its codec and its `validate` functions.
#[derive(Debug)]
pub struct ClientQuery<Q, R> {
    /// The client whose connection it came on. It may have left since.
    pub client: ClientId,
    /// That client's `tick()` when it asked, as it claims, though never later than the server's own.
    pub tick: Tick,
    /// What it asks.
    pub request: Q,
    /// The way to answer.
    pub responder: Responder<R>,
}

/// The client's half of [`AskServer`].
pub struct ClientAsker<Q, R> {
    pipe: ClientPipe,
    next: QueryId,
    mailbox: AskerMailbox<R>,
    request: PhantomData<fn(Q)>,
}

impl<Q: Codec, R> ClientAsker<Q, R> {
    /// Sends `request` in the next flush, or once the client has connected, and gives the server
    /// [`QUERY_TIMEOUT`](super::QUERY_TIMEOUT) to answer.
    ///
    /// It fails, and sends nothing, if a field does not fit, the whole is over
    /// [`Limits::message_bytes`](crate::Limits::message_bytes), too much [waits](Error::QueueFull), or too many
    /// queries are [open](Error::TooManyQueries).
    pub fn ask(&mut self, request: &Q) -> Result<Pending<R>, Error> {
        self.start(request, Patience::ForAnswer)
    }

    /// As [`ask`](Self::ask), but the query ends within `timeout` of its flush, whatever holds it up.
    pub fn ask_within(&mut self, request: &Q, timeout: Duration) -> Result<Pending<R>, Error> {
        self.start(request, Patience::Within(timeout))
    }

    fn start(&mut self, request: &Q, patience: Patience) -> Result<Pending<R>, Error> {
        let most = self.pipe.limits.open_queries;
        if self.pipe.queues.lock().open_queries >= most {
            return Err(Error::TooManyQueries(most));
        }
        let send = |bytes: &[u8]| self.pipe.send(Way::Reliable, bytes).map(drop);
        // This attachment is a placeholder. The flush replaces it with the one that the request is sent on.
        let pending = self.mailbox.asked.ask((Attachment::default(), &mut self.next), request, patience, send)?;
        self.pipe.queues.lock().open_queries += 1;
        Ok(pending)
    }
}

impl<Q: 'static, R: Codec + Send + 'static> ClientEntry for ClientAsker<Q, R> {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        parts.add_mailbox(&mut self.pipe, &mut self.mailbox);
    }
}

/// The error that ends the queries that were sent on this attachment, or `None` while its connection lasts.
fn end_of(attachment: Attachment, client: &Client) -> Option<QueryError> {
    match client.last_reason() {
        _ if attachment != client.attachment() => Some(QueryError::ShutDown),
        _ if client.is_connected() || client.is_connecting() => None,
        Some(Reason::ShutDown | Reason::Quit) => Some(QueryError::ShutDown),
        _ => Some(QueryError::PeerLeft),
    }
}

struct AskerMailbox<R> {
    asked: OpenQueries<Attachment, R>,
    /// How many requests have been flushed on `attachment` and have had no reply. The server counts these as open.
    unreplied: usize,
    attachment: Attachment,
}

impl<R> AskerMailbox<R> {
    /// Stops counting up to `count` of the unreplied requests, and all of them if their connection has ended.
    fn close(&mut self, count: usize, queues: &QueueLedger, client: &Client) {
        let has_ended = end_of(std::mem::replace(&mut self.attachment, client.attachment()), client).is_some();
        let closed = if has_ended { self.unreplied } else { count.min(self.unreplied) };
        if closed > 0 {
            self.unreplied -= closed;
            queues.lock().open_queries -= closed;
        }
    }
}

impl<R: Codec> ClientMailbox for AskerMailbox<R> {
    fn received(&mut self, pipe: &mut ClientPipe, client: &mut Client) {
        let (attachment, mut replies) = (client.attachment(), 0);
        self.asked.start_clocks(client.now(), |sent_on| client.message_queue().filter(|_| sent_on == attachment));
        for reply in pipe.messages() {
            // A server's word that it has answered is enough, however long the state ahead of the reply takes.
            match self.asked.reply(attachment, reply.bytes, Duration::MAX, rest) {
                Ok(kind) => replies += usize::from(kind != ReplyKind::Delayed),
                Err(error) => {
                    client.disconnect_with(error.into());
                    break;
                }
            }
        }
        self.close(replies, &pipe.queues, client);
        self.asked.expire(client.now(), |attachment| end_of(attachment, client));
    }

    fn flushing(&mut self, pipe: &mut ClientPipe, client: &mut Client) {
        self.close(0, &pipe.queues, client);
        self.unreplied += self.asked.unflushed();
        let end = end_of(client.attachment(), client);
        self.asked.flush(|_| end.map_or(Ok(client.attachment()), Err));
        if end.is_some() {
            // Each of these requests has just ended with an error, and must not reach a later connection.
            pipe.outbox.clear();
            self.close(0, &pipe.queues, client);
        }
    }
}

/// The server's half of [`AskServer`].
pub struct ServerAnswerer<Q, R> {
    pipe: ServerPipe,
    mailbox: AnswererMailbox<Q, R>,
}

impl<Q, R> ServerAnswerer<Q, R> {
    /// Takes all the queries that have arrived, oldest first. The iterator does not borrow the server.
    pub fn queries(&mut self) -> impl Iterator<Item = ClientQuery<Q, R>> + use<Q, R> {
        self.mailbox.unread.take()
    }

    /// Takes the oldest query, and leaves the others.
    pub fn next_query(&mut self) -> Option<ClientQuery<Q, R>> {
        self.mailbox.unread.pop()
    }
}

impl<Q: Codec + Send + 'static, R: 'static> ServerEntry for ServerAnswerer<Q, R> {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        parts.add_mailbox(&mut self.pipe, &mut self.mailbox);
    }
}

struct AnswererMailbox<Q, R> {
    unread: Unread<ClientId, ClientQuery<Q, R>>,
    replies: Replies,
}

impl<Q: Codec, R> AnswererMailbox<Q, R> {
    /// Takes in a request. Each [`Responder`] counts as an open query until its reply is flushed.
    fn read(
        &mut self,
        client: ClientId,
        query: Received,
        queues: &QueueLedger,
        server: &mut Server,
    ) -> Result<Result<(), Reason>, BadMessage> {
        let limits = server.config().limits;
        let (responder, input) = self.replies.open(client.raw(), query.bytes, (queues, client))?;
        if let Err(reason) = server.open_query(client) {
            return Ok(Err(reason));
        }
        let request = validated(input, client)?;
        let size = query.bytes.len();
        Ok(self.unread.push(client, size, ClientQuery { client, tick: query.tick, request, responder }, &limits))
    }
}

impl<Q: Codec, R> ServerMailbox for AnswererMailbox<Q, R> {
    fn received(&mut self, pipe: &mut ServerPipe, server: &mut Server, entry: usize) {
        self.unread.sweep(server.now(), server.config().timeout, |client| !server.is_connected(client));
        // A client that has left has no count of open queries, and nobody to take the replies.
        let queues = pipe.queues.clone();
        for (client, query) in pipe.messages() {
            match server.is_connected(client).then(|| self.read(client, query, &queues, server)) {
                Some(Err(fault)) => fault.report(server, client, entry),
                Some(Ok(Err(reason))) => server.disconnect(client, reason),
                Some(Ok(Ok(()))) | None => {}
            }
        }
    }

    fn flushing(&mut self, pipe: &mut ServerPipe, server: &mut Server) {
        self.replies.announce_delays(
            |origin| server.message_queue(ClientId::from_raw(origin)),
            |origin, notice| drop(pipe.send_anyway(ClientId::from_raw(origin), Way::Urgent, notice)),
        );
        for (origin, bytes) in self.replies.take() {
            let client = ClientId::from_raw(origin);
            server.close_query(client);
            if !bytes.is_empty() {
                pipe.send_anyway(client, Way::Reliable, &bytes).expect("its responder checked the size");
            }
        }
    }
}
