//! Packets from clients to the server.

use super::ServerMailbox;
use super::payload::{BadMessage, Encoder, UndecodedPacket, open, validated};
use super::travel::{Mode, Reliable, Travel};
use crate::pipe::Unread;
use crate::{ClientEntry, ClientParts, ClientPipe, Config, Entry, Error, Reason, Received};
use crate::{Server, ServerEntry, ServerParts, ServerPipe, Tick};
use foldhash::HashMap;
use lync_codec::{ClientId, Codec, Describer};
use std::collections::BTreeMap;
use std::marker::PhantomData;

/// An entry for packets of type `T` from any client to the server, which [travel](Travel) as `W` says.
pub struct ToServer<T, W = Reliable>(PhantomData<(T, W)>);

impl<T: Codec + Send + 'static, W: Travel> Entry for ToServer<T, W> {
    type Server = ServerReceiver<T, W>;
    type Client = ClientSender<T, W>;

    const MISTAKE: Option<&'static str> = W::MODE.mistake::<T>();

    fn describe(describer: &mut Describer) {
        const { lync_codec::__private::refuse(Self::MISTAKE) };
        W::MODE.describe::<T>("to the server", describer);
    }

    fn server(config: &Config) -> Self::Server {
        let mailbox = Mailbox {
            unread: Unread::default(),
            newest: BTreeMap::new(),
            serials: HashMap::default(),
            travel: PhantomData,
        };
        ServerReceiver { pipe: ServerPipe::new(config.limits), mailbox }
    }

    fn client() -> Self::Client {
        let mut pipe = ClientPipe::new();
        if let Mode::Newest(hz) = W::MODE {
            pipe.keep_newest(hz);
        }
        ClientSender { pipe, encoder: Encoder::default(), types: PhantomData }
    }
}

/// A packet that a client sent, which has passed its codec and its `validate` functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FromClient<T> {
    /// The client whose connection it came on. It may have left since.
    pub client: ClientId,
    /// That client's `tick()` when it sent this, as it claims, though never later than the server's own.
    pub tick: Tick,
    /// The content.
    pub message: T,
}

/// The client's half of [`ToServer`].
pub struct ClientSender<T, W = Reliable> {
    pipe: ClientPipe,
    encoder: Encoder,
    types: PhantomData<fn(T, W)>,
}

impl<T: Codec, W: Travel> ClientSender<T, W> {
    /// Sends `message` in the next flush. Until the client has connected it waits, unless it is unreliable.
    ///
    /// It fails, and sends nothing, if a field does not fit or the whole is over
    /// [`Limits::message_bytes`](crate::Limits::message_bytes). A reliable packet also fails with
    /// [`Error::QueueFull`] if too much waits already, and with [`Error::Disconnected`] if the connection has ended.
    #[inline]
    pub fn send(&mut self, message: &T) -> Result<(), Error> {
        if W::MODE.way().is_reliable() && self.pipe.queues.lock().is_disconnected {
            return Err(Error::Disconnected);
        }
        self.encoder.encode(|_| (), message, |bytes| self.pipe.send(W::MODE.way(), bytes).map(drop))
    }
}

impl<T: 'static, W: Travel> ClientEntry for ClientSender<T, W> {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.pipe.parts(parts);
    }
}

/// The server's half of [`ToServer`].
pub struct ServerReceiver<T, W = Reliable> {
    pipe: ServerPipe,
    mailbox: Mailbox<T, W>,
}

impl<T, W> ServerReceiver<T, W> {
    /// Takes all the packets that have arrived, each client's oldest first. The iterator does not borrow the server.
    pub fn messages(&mut self) -> impl Iterator<Item = FromClient<T>> + use<T, W> {
        self.mailbox.unread.take().chain(std::mem::take(&mut self.mailbox.newest).into_values())
    }

    /// Takes one packet, and leaves the others.
    pub fn next_message(&mut self) -> Option<FromClient<T>> {
        self.mailbox.unread.pop().or_else(|| Some(self.mailbox.newest.pop_first()?.1))
    }
}

impl<T: Codec + Send + 'static, W: Travel> ServerEntry for ServerReceiver<T, W> {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        parts.add_mailbox(&mut self.pipe, &mut self.mailbox);
    }
}

struct Mailbox<T, W> {
    unread: Unread<ClientId, FromClient<T>>,
    /// Stands in for `unread` when only each client's newest packet counts.
    newest: BTreeMap<ClientId, FromClient<T>>,
    /// The serial of each client's newest packet so far.
    serials: HashMap<ClientId, u64>,
    travel: PhantomData<W>,
}

impl<T: Codec, W: Travel> Mailbox<T, W> {
    /// The packet's content, unless a newer one has overtaken it.
    fn check(&mut self, client: ClientId, packet: Received) -> Result<Option<FromClient<T>>, BadMessage> {
        let UndecodedPacket { tick, serial, content } = open(packet, W::MODE.is_newest())?;
        if W::MODE.is_newest() {
            let newest = self.serials.entry(client).or_default();
            if serial <= *newest {
                return Ok(None);
            }
            *newest = serial;
        }
        Ok(Some(FromClient { client, tick, message: validated(content, client)? }))
    }

    fn keep(&mut self, message: FromClient<T>, size: usize, server: &Server) -> Result<(), Reason> {
        if W::MODE.is_newest() {
            self.newest.insert(message.client, message);
            return Ok(());
        }
        self.unread.push(message.client, size, message, &server.config().limits)
    }
}

impl<T: Codec, W: Travel> ServerMailbox for Mailbox<T, W> {
    fn received(&mut self, pipe: &mut ServerPipe, server: &mut Server, entry: usize) {
        self.unread.sweep(server.now(), server.config().timeout, |client| !server.is_connected(client));
        if server.mostly_left(self.newest.len()) {
            self.newest.retain(|&client, _| server.is_connected(client));
        }
        // Once a client is disconnected its later messages are dropped, or the game would read a sequence with a gap in
        // it.
        let mut disconnected = foldhash::HashSet::default();
        for (client, packet) in pipe.messages() {
            match self.check(client, packet) {
                Ok(Some(message)) if !disconnected.contains(&client) => {
                    if let Err(reason) = self.keep(message, packet.bytes.len(), server) {
                        server.disconnect(client, reason);
                        disconnected.insert(client);
                    }
                }
                Ok(_) => {}
                Err(fault) => fault.report(server, client, entry),
            }
        }
        if server.mostly_left(self.serials.len()) {
            self.serials.retain(|&client, _| server.is_connected(client));
        }
    }
}
