//! Queries that the server asks and one client answers.

use super::answering::{Replies, Responder};
use super::asking::{OpenQueries, Patience, QueryId};
use super::payload::{rest, validated};
use super::pending::{Pending, Promise, QueryError};
use super::{ClientMailbox, ServerMailbox};
use crate::client::Attachment;
use crate::pipe::{SERVER, ServerAsSender, Unread};
use crate::{Client, ClientEntry, ClientParts, ClientPipe, Config, Entry, Error, Reason, Received};
use crate::{Server, ServerEntry, ServerParts, ServerPipe, Tick, Way};
use foldhash::HashMap;
use lync_codec::{ClientId, Codec, Describer};
use std::marker::PhantomData;
use std::time::Duration;

/// How long a server waits for a reply that a client says is on its way. The client may be lying.
const MAX_REPLY_DELAY: Duration = Duration::from_secs(60);

/// An entry for queries from the server to one client: a request of type `Q`, and a reply of type `R`.
pub struct AskClient<Q, R>(PhantomData<(Q, R)>);

impl<Q: Codec + Send + 'static, R: Codec + Send + 'static> Entry for AskClient<Q, R> {
    type Server = ServerAsker<Q, R>;
    type Client = ClientAnswerer<Q, R>;

    fn describe(describer: &mut Describer) {
        describer.note("query to a client");
        describer.field("request", Q::describe);
        describer.field("reply", R::describe);
    }

    fn server(config: &Config) -> Self::Server {
        let mailbox = AskerMailbox { next: HashMap::default(), asked: OpenQueries::default(), closed: false };
        ServerAsker { pipe: ServerPipe::new(config.limits), mailbox, request: PhantomData }
    }

    fn client() -> Self::Client {
        ClientAnswerer {
            pipe: ClientPipe::new(),
            mailbox: AnswererMailbox {
                unread: Unread::default(),
                replies: Replies::default(),
                attachment: Attachment::default(),
            },
        }
    }
}

/// A query that the server asked.
#[derive(Debug)]
pub struct ServerQuery<Q, R> {
    /// The server's `tick()` when it asked.
    pub tick: Tick,
    /// What it asks.
    pub request: Q,
    /// The way to answer.
    pub responder: Responder<R>,
}

/// The server's half of [`AskClient`].
pub struct ServerAsker<Q, R> {
    pipe: ServerPipe,
    mailbox: AskerMailbox<R>,
    request: PhantomData<fn(Q)>,
}

impl<Q: Codec, R> ServerAsker<Q, R> {
    /// Sends `request` after the reliable state of the next flush, and gives the client
    /// [`QUERY_TIMEOUT`](super::QUERY_TIMEOUT) for a reply that passes its codec and its `validate` functions.
    ///
    /// It fails, and sends nothing, if a field does not fit, the whole is over
    /// [`Limits::message_bytes`](crate::Limits::message_bytes), or too much [waits](Error::QueueFull) for the client.
    pub fn ask(&mut self, client: ClientId, request: &Q) -> Result<Pending<R>, Error> {
        self.start(client, request, Patience::ForAnswer)
    }

    /// As [`ask`](Self::ask), but the query ends within `timeout` of its flush, whatever holds it up.
    pub fn ask_within(&mut self, client: ClientId, request: &Q, timeout: Duration) -> Result<Pending<R>, Error> {
        self.start(client, request, Patience::Within(timeout))
    }

    fn start(&mut self, client: ClientId, request: &Q, patience: Patience) -> Result<Pending<R>, Error> {
        let AskerMailbox { next, asked, closed } = &mut self.mailbox;
        if *closed {
            // The promise is dropped, which ends the query.
            return Ok(Promise::new().1);
        }
        let send = |bytes: &[u8]| self.pipe.send(client, Way::Reliable, bytes).map(drop);
        asked.ask((client, next.entry(client).or_default()), request, patience, send)
    }
}

impl<Q: 'static, R: Codec + Send + 'static> ServerEntry for ServerAsker<Q, R> {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        parts.add_mailbox(&mut self.pipe, &mut self.mailbox);
    }
}

struct AskerMailbox<R> {
    next: HashMap<ClientId, QueryId>,
    asked: OpenQueries<ClientId, R>,
    /// Whether the server has shut down, so that no flush is left to end a query.
    closed: bool,
}

impl<R: Codec> ServerMailbox for AskerMailbox<R> {
    fn received(&mut self, pipe: &mut ServerPipe, server: &mut Server, entry: usize) {
        self.asked.start_clocks(server.now(), |client| server.message_queue(client));
        let extended = server.now().saturating_add(MAX_REPLY_DELAY);
        for (client, reply) in pipe.messages() {
            if let Err(fault) = self.asked.reply(client, reply.bytes, extended, |answer| validated(answer, client)) {
                fault.report(server, client, entry);
            }
        }
        self.asked.expire(server.now(), |client| (!server.is_connected(client)).then_some(QueryError::PeerLeft));
    }

    fn flushing(&mut self, _: &mut ServerPipe, server: &mut Server) {
        self.asked.flush(|client| server.is_connected(client).then_some(client).ok_or(QueryError::PeerLeft));
        if server.mostly_left(self.next.len()) {
            self.next.retain(|&client, _| server.is_connected(client));
        }
    }

    fn shut_down(&mut self) {
        (self.closed, self.asked) = (true, OpenQueries::default());
    }
}

/// The client's half of [`AskClient`].
pub struct ClientAnswerer<Q, R> {
    pipe: ClientPipe,
    mailbox: AnswererMailbox<Q, R>,
}

impl<Q, R> ClientAnswerer<Q, R> {
    /// Takes all the queries that have arrived, oldest first. The iterator does not borrow the client.
    pub fn queries(&mut self) -> impl Iterator<Item = ServerQuery<Q, R>> + use<Q, R> {
        self.mailbox.unread.take()
    }

    /// Takes the oldest query, and leaves the others.
    pub fn next_query(&mut self) -> Option<ServerQuery<Q, R>> {
        self.mailbox.unread.pop()
    }
}

impl<Q: Codec + Send + 'static, R: 'static> ClientEntry for ClientAnswerer<Q, R> {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        parts.add_mailbox(&mut self.pipe, &mut self.mailbox);
    }
}

struct AnswererMailbox<Q, R> {
    unread: Unread<ServerAsSender, ServerQuery<Q, R>>,
    replies: Replies,
    /// The connection that the unread queries came on.
    attachment: Attachment,
}

impl<Q: Codec, R> AnswererMailbox<Q, R> {
    fn read(&mut self, pipe: &mut ClientPipe) -> Result<(), Reason> {
        let (limits, queues) = (pipe.limits, pipe.queues.clone());
        for Received { tick, bytes, .. } in pipe.messages() {
            let (responder, input) = self.replies.open(self.attachment.0, bytes, (&queues, SERVER))?;
            let query = ServerQuery { tick, request: rest(input)?, responder };
            self.unread.push(ServerAsSender::RELIABLE, bytes.len(), query, &limits)?;
        }
        Ok(())
    }
}

impl<Q: Codec, R> ClientMailbox for AnswererMailbox<Q, R> {
    fn received(&mut self, pipe: &mut ClientPipe, client: &mut Client) {
        if std::mem::replace(&mut self.attachment, client.attachment()) != client.attachment() {
            self.unread = Unread::default();
        }
        if let Err(reason) = self.read(pipe) {
            client.disconnect_with(reason);
        }
    }

    fn flushing(&mut self, pipe: &mut ClientPipe, client: &mut Client) {
        self.replies.announce_delays(
            |origin| client.message_queue().filter(|_| origin == client.attachment().0),
            |_, notice| drop(pipe.send_anyway(Way::Urgent, notice)),
        );
        // A reply to a query from an earlier connection is dropped. A new connection numbers its queries afresh, so the
        // server would match the reply to the wrong one.
        for (origin, bytes) in self.replies.take() {
            if origin == client.attachment().0 && client.is_connected() && !bytes.is_empty() {
                pipe.send_anyway(Way::Reliable, &bytes).expect("its responder checked the size");
            }
        }
    }

    fn unread_reliable(&self) -> usize {
        self.unread.weight(ServerAsSender::RELIABLE)
    }
}
