//! The part of a server that no entry owns: its clients, groups, transports and tick.

mod admission;
mod events;
mod flush;
mod groups;
mod handshake;
mod leaving;
mod messages;
mod meter;
mod passengers;
mod probe;
mod receive;
mod rejections;
mod relations;
mod reveal;
mod roster;
mod scheduler;
mod session;
#[cfg(test)]
mod tests;
mod transports;
mod vouching;
mod watchdog;

pub use probe::Probe;
pub use rejections::Rejection;
pub use relations::MAX_FOLLOW_DEPTH;
pub(crate) use roster::{Roster, RosterChange};

use crate::extension::ServerExtension;
use crate::ids::Seat;
use crate::missing_call::MissingCall;
use crate::pipe::QueueLedger;
use crate::shared::Shared;
use crate::slab::Slab;
use crate::wire::Buffers;
use crate::{Config, PlayerId, Reason, Tick, To, Transport};
use events::EventQueue;
use handshake::Handshakes;
use leaving::Leaver;
use lync_codec::{ClientId, Description};
use meter::Meter;
use probe::Recorder;
use rejections::Rejections;
use relations::Relations;
use session::{CatchUp, Session};
use std::fmt;
use std::time::Duration;
use transports::Transports;

/// Something that the game should know about its clients.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ServerEvent {
    /// With [`Config::approval`], a client asks to be let in. Answer, now or later, with [`Server::approve`] or
    /// [`Server::refuse`].
    Requested {
        /// The client.
        client: ClientId,
        /// What it presented, unchecked.
        token: Vec<u8>,
    },
    /// A client is in. Its catch-up starts at the first flush after the game has read this.
    Joined {
        /// The client.
        client: ClientId,
        /// The id that it was approved with.
        player: Option<PlayerId>,
    },
    /// A client that had joined is gone.
    Left {
        /// The client.
        client: ClientId,
        /// The id that it was approved with.
        player: Option<PlayerId>,
        /// Why.
        reason: Reason,
    },
    /// A client is gone without ever joining: it was refused, gave up or took too long.
    TurnedAway {
        /// The client.
        client: ClientId,
        /// Why.
        reason: Reason,
    },
    /// A client's message was dropped as invalid. After a burst of eight, a client causes one of these a second.
    Rejected(Rejection),
}

/// The clients, groups and tick of a server. The server that `#[schema]` generates dereferences to this.
///
/// A call that names a client who has left, or a group that was removed, does nothing. Dropping the server says
/// goodbye to its clients.
pub struct Server {
    config: Config,
    /// The names of the schema's entries.
    entries: &'static [&'static str],
    tick: Tick,
    tick_period: Duration,
    now: Duration,
    /// Taken out while it runs.
    pub(crate) extension: Option<Box<dyn ServerExtension>>,
    transports: Transports,
    handshakes: Handshakes,
    roster: Roster,
    sessions: Slab<Seat, Session>,
    relations: Relations,
    /// The only sessions that the next flush looks at, besides those that it wakes.
    active: Vec<Seat>,
    leavers: Vec<Leaver>,
    pub(crate) events: EventQueue,
    rejections: Rejections,
    meter: Meter,
    recorder: Option<Box<Recorder>>,
    /// Memory for listing the recipients of one message after another.
    recipients: Vec<Seat>,
    queues: QueueLedger,
    /// Whether it has shut down.
    closed: bool,
    missing_call: MissingCall,
    buffers: Buffers,
    shared: Shared,
}

impl Server {
    /// The most events that are kept for a game that does not read them; past it the oldest are dropped.
    pub const MAX_EVENTS: usize = EventQueue::MAX;

    pub(crate) fn new(config: Config, description: Description, entries: &'static [&'static str]) -> Self {
        if let Err(error) = config.check() {
            panic!("{error}");
        }
        if let Some(leak) = description.leak() {
            panic!("{leak}");
        }
        let roster = Roster::default();
        Self {
            entries,
            queues: QueueLedger::new(config.limits, Some(roster.groups().clone())),
            tick: config.first_tick,
            tick_period: config.tick_period(),
            config,
            now: Duration::ZERO,
            extension: None,
            transports: Transports::default(),
            handshakes: Handshakes::new(description),
            roster,
            sessions: Slab::default(),
            relations: Relations::default(),
            active: Vec::new(),
            leavers: Vec::new(),
            events: EventQueue::default(),
            rejections: Rejections::default(),
            meter: Meter::default(),
            recorder: None,
            recipients: Vec::new(),
            closed: false,
            missing_call: MissingCall::new("server"),
            buffers: Buffers::default(),
            shared: Shared::default(),
        }
    }

    /// The settings that the server was made with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The tick that the next flush will carry, and so the tick of what is being written now.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// The time since the server began, as of the last `receive`. It is virtual in the simulator.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// Starts to take clients from `transport`, beside any others.
    pub fn attach(&mut self, transport: impl Transport + 'static) {
        self.transports.attach(transport);
    }

    /// A connection for a client in this process, such as the host's own player: give it to
    /// [`Client::attach`](crate::Client::attach). Nothing is lost or delayed, and the client is otherwise like any
    /// other.
    pub fn local_transport(&mut self) -> impl Transport + use<> {
        self.transports.dial_local()
    }

    /// Takes the events since the last call. The iterator does not borrow the server.
    pub fn events(&mut self) -> impl Iterator<Item = ServerEvent> + use<> {
        self.events.take(self.tick)
    }

    /// The clients that have joined and not left.
    pub fn clients(&self) -> impl Iterator<Item = ClientId> {
        self.roster.joined().map(|seat| self.roster.client(seat))
    }

    /// How many clients have joined and not left.
    pub fn client_count(&self) -> usize {
        self.roster.joined_count()
    }

    /// A number that changes whenever a client joins or leaves. An entry that keeps something for each client need only
    /// look for departures when it has changed.
    pub fn turnover(&self) -> u64 {
        self.roster.turnover
    }

    /// Whether this client has joined and not left.
    pub fn is_connected(&self, client: ClientId) -> bool {
        self.roster.seat(client).is_some_and(|seat| self.roster.has_joined(seat))
    }

    /// Whether this client has a connection, even one that has not joined yet.
    #[cfg(feature = "game")]
    pub(crate) fn has_seat(&self, client: ClientId) -> bool {
        self.roster.seat(client).is_some()
    }

    /// Whether this client is connected and is in `to` at present.
    pub fn reaches(&self, to: &To, client: ClientId) -> bool {
        self.roster.seat(client).is_some_and(|seat| self.roster.has_joined(seat) && to.includes(seat, &self.roster))
    }

    /// The id that this client was approved with.
    pub fn player(&self, client: ClientId) -> Option<PlayerId> {
        self.session(client)?.player
    }

    /// The client that this player is connected as.
    pub fn client_of(&self, player: PlayerId) -> Option<ClientId> {
        self.roster.groups().lock().client_of(player)
    }

    /// The round trip to this client, as its transport measures it.
    pub fn round_trip(&self, client: ClientId) -> Option<Duration> {
        let session = self.session(client)?;
        Some(self.transports.get(session.transport).round_trip(session.peer.connection))
    }

    /// The smoothed time that this client takes to acknowledge a datagram: the round trip, and both sides' waits for
    /// their next tick or frame.
    pub fn answer_time(&self, client: ClientId) -> Option<Duration> {
        self.session(client)?.peer.flight.answer_time()
    }

    /// Where this client's packets come from at present, if its transport knows.
    pub fn address(&self, client: ClientId) -> Option<std::net::SocketAddr> {
        let session = self.session(client)?;
        self.transports.get(session.transport).address(session.peer.connection)
    }

    /// The [channel binding](Transport::channel_binding) of this client's connection, if its transport has one.
    pub fn channel_binding(&self, client: ClientId) -> Option<[u8; 32]> {
        let session = self.session(client)?;
        self.transports.get(session.transport).channel_binding(session.peer.connection)
    }

    /// All the bytes that have been handed to this client's transport.
    pub fn bytes_sent(&self, client: ClientId) -> Option<u64> {
        Some(self.session(client)?.peer.bytes_sent)
    }

    /// The tick through which all the reliable state that this client may see has been sent. It keeps advancing
    /// when the budget binds.
    pub fn sent_through(&self, client: ClientId) -> Option<Tick> {
        Some(self.session(client)?.sent_through(self.tick - 1))
    }

    /// Sends this client no state, and so no reliable message that must follow state, until it is
    /// [released](Self::release). Changes merge meanwhile.
    pub fn hold(&mut self, client: ClientId) {
        self.change_session(client, |session| session.held = true);
    }

    /// Ends a [`hold`](Self::hold). A catch-up that is under way then covers all that is visible at the next flush.
    pub fn release(&mut self, client: ClientId) {
        self.change_session(client, |session| {
            if std::mem::take(&mut session.held) && session.catch_up != CatchUp::Done {
                session.catch_up.restart();
            }
        });
    }

    /// Turns this client's `is_synced()` false until it has everything that is visible at the next flush.
    pub fn catch_up(&mut self, client: ClientId) {
        self.change_session(client, |session| session.catch_up.restart());
    }

    /// Whether this client has been sent all of its latest catch-up.
    pub fn is_synced(&self, client: ClientId) -> bool {
        self.session(client).is_some_and(|session| session.catch_up == CatchUp::Done)
    }

    /// Whether a client is sent what it may see. One that is held is not, nor one that the game has yet to hear of.
    #[cfg(feature = "game")]
    pub(crate) fn is_sent_state(&self, client: ClientId) -> bool {
        self.session(client)
            .is_some_and(|session| !session.held && !matches!(session.catch_up, CatchUp::Unannounced { .. }))
    }

    /// Whether a table with this many clients in it must be mostly of those who have left, and so is worth pruning.
    pub(crate) fn mostly_left(&self, clients: usize) -> bool {
        clients > 2 * self.roster.len() + 64
    }

    /// Counts a query that a client has asked, until [`close_query`](Self::close_query).
    pub(crate) fn open_query(&mut self, client: ClientId) -> Result<(), Reason> {
        let Some(seat) = self.roster.seat(client) else { return Ok(()) };
        self.sessions[seat].allowance.open_query(&self.config.limits)
    }

    pub(crate) fn close_query(&mut self, client: ClientId) {
        if let Some(seat) = self.roster.seat(client) {
            self.sessions[seat].allowance.close_query();
        }
    }

    /// The server's one value of the type `T`, which starts as its default. Entries keep here what they have in common.
    pub fn shared<T: Default + Send + 'static>(&mut self) -> &mut T {
        self.shared.get()
    }

    fn session(&self, client: ClientId) -> Option<&Session> {
        Some(&self.sessions[self.roster.seat(client)?])
    }

    fn change_session(&mut self, client: ClientId, change: impl FnOnce(&mut Session)) {
        if let Some(seat) = self.roster.seat(client) {
            change(&mut self.sessions[seat]);
            self.sessions[seat].wake(seat, &mut self.active);
        }
    }

    fn report(&mut self, event: ServerEvent) {
        self.events.push(event, &mut self.meter);
    }

    /// Reports that a message to the schema's entry of this index was dropped.
    pub(crate) fn reject(&mut self, client: ClientId, entry: usize, field: &str, cause: &str) {
        let entry = self.entries.get(entry).copied().unwrap_or_default();
        self.meter.messages_rejected += 1;
        if let Some(rejection) = self.rejections.add(client, entry, field, cause, self.now) {
            self.report(ServerEvent::Rejected(rejection));
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("tick", &self.tick)
            .field("clients", &self.client_count())
            .field("shut_down", &self.closed)
            .finish_non_exhaustive()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.dismiss_all();
    }
}
