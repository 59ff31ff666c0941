//! The part of a client that no entry owns: its connection, tick and catch-up.

mod datagrams;
mod flush;
mod pacer;
mod receive;
mod references;
mod whole_ticks;

#[cfg(feature = "game")]
pub(crate) use whole_ticks::Currency;
pub use whole_ticks::WholeTicks;

use crate::attached::Attached;
use crate::extension::ClientExtension;
use crate::missing_call::MissingCall;
use crate::pipe::QueueLedger;
use crate::shared::Shared;
use crate::wire::{Buffers, Control, Hello, MessageQueue, Peer, Welcome};
use crate::{Config, PlayerId, Reason, SendCapacity, Tick, Transport};
use datagrams::Datagrams;
use lync_codec::{ClientId, Description};
use pacer::Pacer;
use std::fmt;
use std::time::Duration;

/// Something that the game should know about its connection.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ClientEvent {
    /// The server has let the client in.
    Connected {
        /// The server's name for this connection.
        client: ClientId,
        /// The id that the server approved it with.
        player: Option<PlayerId>,
    },
    /// A catch-up is complete, and [`Client::is_synced`] has turned true.
    Synced,
    /// The connection has ended, or could not be made. The client's copy of the state stays as it was.
    Disconnected {
        /// Why.
        reason: Reason,
    },
}

/// How far a catch-up has come, for a loading screen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// The records that have arrived, never more than `total`.
    pub received: u64,
    /// The records that were on their way when the catch-up began.
    pub total: u64,
    /// Whether it is complete.
    pub synced: bool,
}

impl Progress {
    /// From 0 to 1, and 1 only when the catch-up is complete.
    pub fn fraction(self) -> f32 {
        if self.synced { 1.0 } else { (self.received as f32 / self.total.max(1) as f32).min(0.99) }
    }
}

/// Counts a client's connections, so that what belongs to one is not taken for the next one's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Attachment(pub u64);

/// A connection that is being made or is up.
struct Connection {
    attached: Attached,
    peer: Peer,
    /// Whether the transport has connected.
    open: bool,
    welcome: Option<Welcome>,
    datagrams: Datagrams,
    /// The state frames since the last one that was acknowledged.
    unacknowledged: u32,
    pacer: Pacer,
    /// What the transport has said that this flush can send.
    capacity: Option<SendCapacity>,
    /// The size of all the reliable messages that have arrived, and how much of it the server knows to have been read.
    delivered: u64,
    reported: u64,
}

/// The connection of a client. The client that `#[schema]` generates dereferences to this.
///
/// Dropping the client says goodbye to its server.
pub struct Client {
    hello: Hello,
    /// It is taken out during each `receive`, and is too large to move.
    connection: Option<Box<Connection>>,
    attachment: Attachment,
    /// Why the last connection ended. Unlike `ended_by` it outlasts an `attach`, for the queries that were still open.
    last_reason: Option<Reason>,
    /// The transport that was last closed, kept so that it can go on delivering the goodbye.
    closing: Option<Attached>,
    tick: Tick,
    tick_hz: u32,
    tick_period: Duration,
    now: Duration,
    progress: Progress,
    ended_by: Option<Reason>,
    events: Vec<ClientEvent>,
    missing_call: MissingCall,
    /// How many times the game has called `receive`.
    receives: u64,
    references: references::ReferenceResolver,
    queues: QueueLedger,
    buffers: Buffers,
    shared: Shared,
    /// Taken out while it runs.
    pub(crate) extension: Option<Box<dyn ClientExtension>>,
}

impl Client {
    /// The most bytes in a token.
    pub const MAX_TOKEN: usize = Hello::MAX_TOKEN;

    pub(crate) fn new(description: Description) -> Self {
        Self {
            hello: Hello { description, token: Vec::new() },
            connection: None,
            attachment: Attachment::default(),
            last_reason: None,
            closing: None,
            tick: Tick::ZERO,
            tick_hz: Config::default().tick_hz,
            tick_period: Config::default().tick_period(),
            now: Duration::ZERO,
            progress: Progress::default(),
            ended_by: None,
            events: Vec::new(),
            missing_call: MissingCall::new("client"),
            receives: 0,
            references: Default::default(),
            queues: QueueLedger::default(),
            buffers: Buffers::default(),
            shared: Shared::default(),
            extension: None,
        }
    }

    /// Sets what the client presents to a server that [approves](Config::approval) its clients. A token of over
    /// [`MAX_TOKEN`](Self::MAX_TOKEN) bytes ends the connection with [`Reason::Limit`].
    pub fn set_token(&mut self, token: impl Into<Vec<u8>>) {
        self.hello.token = token.into();
    }

    /// Starts to connect over `transport`, leaving any earlier connection.
    ///
    /// The client keeps its copy of the state, and by the time it is synced `changes()` has told exactly what differs.
    pub fn attach(&mut self, transport: impl Transport + 'static) {
        self.disconnect();
        self.attachment.0 += 1;
        self.queues.lock().is_disconnected = false;
        (self.progress, self.ended_by) = (Progress::default(), None);
        self.connection = Some(Box::new(Connection {
            attached: Attached::new(transport),
            peer: Peer::new(crate::ConnectionId(0)),
            open: false,
            welcome: None,
            datagrams: Datagrams::default(),
            unacknowledged: 0,
            pacer: Pacer::default(),
            capacity: None,
            delivered: 0,
            reported: 0,
        }));
    }

    /// Leaves the server, after the reliable messages that were flushed.
    pub fn disconnect(&mut self) {
        self.disconnect_with(Reason::Quit);
    }

    /// The same with any reason. An entry uses it for a server that breaks its rules.
    pub fn disconnect_with(&mut self, reason: Reason) {
        let Some(connection) = self.connection.take() else { return };
        let Connection { mut attached, mut peer, open, welcome, .. } = *connection;
        self.queues.lock().is_disconnected = true;
        // What waited goes with the connection, and must not keep messages from the next.
        self.queues.restart([]);
        if welcome.is_none() {
            // A server takes no message from a client that it has not let in.
            peer.messages = MessageQueue::default();
        } else if peer.messages.unsent() > 0 {
            peer.say(&Control::Leaving.to_bytes());
        }
        if open {
            peer.close(&mut *attached.transport, Tick::NEVER, &reason);
            attached.transport.flush();
            self.closing = Some(attached);
        }
        tracing::info!(%reason, "disconnected");
        self.last_reason = Some(reason.clone());
        self.ended_by = Some(reason.clone());
        self.events.push(ClientEvent::Disconnected { reason });
    }

    /// Takes the events since the last call. The iterator does not borrow the client.
    pub fn events(&mut self) -> impl Iterator<Item = ClientEvent> + use<> {
        std::mem::take(&mut self.events).into_iter()
    }

    /// Whether the server has let the client in, and the connection is still up.
    pub fn is_connected(&self) -> bool {
        self.welcome().is_some()
    }

    /// Whether the client has a connection that the server has not let in yet.
    pub fn is_connecting(&self) -> bool {
        self.connection.is_some() && !self.is_connected()
    }

    /// Why the last connection ended, until another is attached. It is for entries, since the events are the game's.
    pub fn ended_by(&self) -> Option<&Reason> {
        self.ended_by.as_ref()
    }

    /// The server's name for this client, while it is connected.
    pub fn id(&self) -> Option<ClientId> {
        Some(self.welcome()?.client)
    }

    /// The id that the server approved this client with, while it is connected.
    pub fn player(&self) -> Option<PlayerId> {
        self.welcome()?.player
    }

    /// Whether the client has everything that was visible when it joined, or when the server last asked it to catch up.
    pub fn is_synced(&self) -> bool {
        self.progress.synced
    }

    /// How far the present catch-up has come.
    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// The latest server tick that the client has heard of.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// The server's flushes in a second, once the client has connected.
    pub fn tick_hz(&self) -> u32 {
        self.tick_hz
    }

    /// The time that the client has spent connecting and connected, as of the last `receive`. It is virtual in the
    /// simulator.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// The round trip to the server, as the transport measures it.
    pub fn round_trip(&self) -> Option<Duration> {
        let connection = self.connection.as_ref().filter(|connection| connection.open)?;
        Some(connection.attached.transport.round_trip(connection.peer.connection))
    }

    /// The [channel binding](Transport::channel_binding) of the connection, if its transport has one.
    pub fn channel_binding(&self) -> Option<[u8; 32]> {
        let connection = self.connection.as_ref().filter(|connection| connection.open)?;
        connection.attached.transport.channel_binding(connection.peer.connection)
    }

    /// The smoothed time that the server takes to acknowledge a datagram: the round trip, and both sides' waits for
    /// their next tick or frame.
    pub fn answer_time(&self) -> Option<Duration> {
        self.connection.as_ref()?.peer.flight.answer_time()
    }

    /// The recent flushes that arrived whole.
    pub fn whole_ticks(&self) -> WholeTicks {
        self.whole_tick_tracker().map(|tracker| tracker.of_all_sets.whole).unwrap_or_default()
    }

    /// A tick through which every state frame that the server has sent has been applied.
    #[cfg(feature = "game")]
    pub(crate) fn streamed_through(&self) -> Tick {
        let Some(connection) = &self.connection else { return Tick::ZERO };
        connection.datagrams.whole_ticks.streamed.max(connection.peer.state_applied)
    }

    pub(crate) fn whole_tick_tracker(&self) -> Option<&whole_ticks::WholeTickTracker> {
        Some(&self.connection.as_ref()?.datagrams.whole_ticks)
    }

    /// All the bytes that the present connection has handed to its transport.
    pub fn bytes_sent(&self) -> u64 {
        self.connection.as_ref().map_or(0, |connection| connection.peer.bytes_sent)
    }

    /// All the bytes that the present connection has had from its transport.
    pub fn bytes_received(&self) -> u64 {
        self.connection.as_ref().map_or(0, |connection| connection.peer.bytes_received)
    }

    pub(crate) fn attachment(&self) -> Attachment {
        self.attachment
    }

    pub(crate) fn last_reason(&self) -> Option<&Reason> {
        self.last_reason.as_ref()
    }

    /// The client's one value of the type `T`, which starts as its default. Entries keep here what they have in common.
    pub fn shared<T: Default + Send + 'static>(&mut self) -> &mut T {
        self.shared.get()
    }

    fn welcome(&self) -> Option<&Welcome> {
        self.connection.as_ref()?.welcome.as_ref()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("id", &self.id())
            .field("tick", &self.tick)
            .field("synced", &self.is_synced())
            .field("ended_by", &self.ended_by)
            .finish_non_exhaustive()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.disconnect();
    }
}
