//! Packets from the server to its clients.

use super::payload::{Encoder, UndecodedPacket, open, rest};
use super::travel::{Mode, Reliable, Travel};
use super::{ClientMailbox, ServerMailbox};
use crate::client::Attachment;
use crate::pipe::{ServerAsSender, Unread};
use crate::{Client, ClientEntry, ClientParts, ClientPipe, Config, Entry, Error, Reason, Recipients};
use crate::{Server, ServerEntry, ServerParts, ServerPipe, Tick};
use lync_codec::{Codec, Describer};
use std::marker::PhantomData;

/// An entry for packets of type `T` from the server to any of its clients, which [travel](Travel) as `W` says.
pub struct ToClients<T, W = Reliable>(PhantomData<(T, W)>);

impl<T: Codec + Send + 'static, W: Travel> Entry for ToClients<T, W> {
    type Server = ServerSender<T, W>;
    type Client = ClientReceiver<T, W>;

    const MISTAKE: Option<&'static str> = W::MODE.mistake::<T>();

    fn describe(describer: &mut Describer) {
        const { lync_codec::__private::refuse(Self::MISTAKE) };
        W::MODE.describe::<T>("to clients", describer);
    }

    fn server(config: &Config) -> Self::Server {
        let mut pipe = ServerPipe::new(config.limits);
        if let Mode::Newest(hz) = W::MODE {
            pipe.keep_newest(hz);
        }
        ServerSender { pipe, encoder: Encoder::default(), mailbox: RejectAll, types: PhantomData }
    }

    fn client() -> Self::Client {
        let mailbox = Mailbox { unread: Unread::default(), newest: None, latest_tick: Tick::ZERO, travel: PhantomData };
        ClientReceiver { pipe: ClientPipe::new(), mailbox }
    }
}

/// A packet that the server sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FromServer<T> {
    /// The server's `tick()` when it sent this.
    pub tick: Tick,
    /// The content.
    pub message: T,
}

/// The server's half of [`ToClients`].
pub struct ServerSender<T, W = Reliable> {
    pipe: ServerPipe,
    encoder: Encoder,
    mailbox: RejectAll,
    types: PhantomData<fn(T, W)>,
}

impl<T: Codec, W: Travel> ServerSender<T, W> {
    /// Sends `message` in the next flush, to those who are among `to` then. It is encoded once for all of them.
    ///
    /// It fails, and sends nothing, if a field does not fit or the whole is over
    /// [`Limits::message_bytes`](crate::Limits::message_bytes). A reliable packet also fails, with
    /// [`Error::QueueFull`], if none of `to` has room for it.
    #[inline]
    pub fn send(&mut self, to: impl Into<Recipients>, message: &T) -> Result<(), Error> {
        self.encoder.encode(|_| (), message, |bytes| self.pipe.send(to, W::MODE.way(), bytes).map(drop))
    }
}

impl<T: 'static, W: Travel> ServerEntry for ServerSender<T, W> {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        parts.add_mailbox(&mut self.pipe, &mut self.mailbox);
    }
}

/// Rejects whatever a client sends on a pipe that is only for the server's packets. Lync's own client never does.
struct RejectAll;

impl ServerMailbox for RejectAll {
    fn received(&mut self, pipe: &mut ServerPipe, server: &mut Server, entry: usize) {
        for (client, _) in pipe.messages() {
            server.reject(client, entry, "", "only the server sends these");
        }
    }
}

/// The client's half of [`ToClients`].
pub struct ClientReceiver<T, W = Reliable> {
    pipe: ClientPipe,
    mailbox: Mailbox<T, W>,
}

impl<T, W> ClientReceiver<T, W> {
    /// Takes all the packets that have arrived, oldest first. The iterator does not borrow the client.
    pub fn messages(&mut self) -> impl Iterator<Item = FromServer<T>> + use<T, W> {
        self.mailbox.unread.take()
    }

    /// Takes the packets that were sent in `tick` or before, and leaves the others. With the tick of a set's render
    /// time, each is read when the drawing reaches it. A [`Newest`](super::Newest) packet is replaced by the next
    /// meanwhile, so read those with [`messages`](Self::messages).
    pub fn messages_through(&mut self, tick: Tick) -> impl Iterator<Item = FromServer<T>> + use<T, W> {
        // A later tick than the connection has come to is another server's, which the drawing will never reach.
        let latest = self.mailbox.latest_tick;
        self.mailbox.unread.take_if(|packet| packet.tick <= tick || packet.tick > latest).into_iter()
    }

    /// Takes the oldest packet, and leaves the others.
    pub fn next_message(&mut self) -> Option<FromServer<T>> {
        self.mailbox.unread.pop()
    }
}

impl<T: Codec + Send + 'static, W: Travel> ClientEntry for ClientReceiver<T, W> {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        parts.add_mailbox(&mut self.pipe, &mut self.mailbox);
    }
}

struct Mailbox<T, W> {
    unread: Unread<ServerAsSender, FromServer<T>>,
    /// The connection and tick of the newest packet so far.
    newest: Option<(Attachment, Tick)>,
    latest_tick: Tick,
    travel: PhantomData<W>,
}

impl<T: Codec, W: Travel> Mailbox<T, W> {
    fn read(&mut self, pipe: &mut ClientPipe, attachment: Attachment) -> Result<(), Reason> {
        let limits = pipe.limits;
        for packet in pipe.messages() {
            let UndecodedPacket { tick, content, .. } = open(packet, W::MODE.is_newest())?;
            if W::MODE.is_newest() {
                if Some((attachment, tick)) <= self.newest {
                    continue;
                }
                self.newest = Some((attachment, tick));
                self.unread.pop();
            }
            let message = FromServer { tick, message: rest(content)? };
            self.unread.push(ServerAsSender { reliable: packet.reliable }, packet.bytes.len(), message, &limits)?;
        }
        Ok(())
    }
}

impl<T: Codec, W: Travel> ClientMailbox for Mailbox<T, W> {
    fn received(&mut self, pipe: &mut ClientPipe, client: &mut Client) {
        self.latest_tick = client.tick();
        if let Err(reason) = self.read(pipe, client.attachment()) {
            client.disconnect_with(reason);
        }
    }

    fn unread_reliable(&self) -> usize {
        self.unread.weight(ServerAsSender::RELIABLE)
    }
}
