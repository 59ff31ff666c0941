//! The part of a server that no entry owns: its clients, groups, transports and tick.

mod admission;
mod flush;
mod messages;
mod meter;
mod probe;
mod receive;
mod rejections;
mod roster;
mod scheduler;
mod session;
mod watchdog;

pub use probe::Probe;
pub use rejections::Rejection;
pub(crate) use roster::{Roster, RosterChange};

use crate::attached::Attached;
use crate::extension::ServerExtension;
use crate::ids::Seat;
use crate::shared::Shared;
use crate::sim::Network;
use crate::slab::Slab;
use crate::wire::{Buffers, Hello};
use crate::{Config, GroupId, PlayerId, Reason, Tick, To, Transport};
use admission::Departure;
use foldhash::HashMap;
use lync_codec::{ClientId, Description};
use meter::Meter;
use probe::Recorder;
use rejections::Rejections;
use session::{CatchUp, Session};
use std::collections::VecDeque;
use std::time::Duration;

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
    /// A client is in. Its state starts to flow at the next flush.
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

/// One of a server's transports.
struct Port {
    attached: Attached,
    /// By connection.
    seats: Vec<Option<Seat>>,
}

/// The clients, groups and tick of a server. The server that `#[schema]` generates dereferences to this.
///
/// A call that names a client who has left, or a group that was removed, does nothing. Dropping the server says
/// goodbye to its clients.
pub struct Server {
    config: Config,
    description: Description,
    /// The names of the schema's entries.
    entries: &'static [&'static str],
    /// The most bytes in a client's first frame.
    max_hello: usize,
    tick: Tick,
    now: Duration,
    /// Taken out while it runs.
    pub(crate) extension: Option<Box<dyn ServerExtension>>,
    /// The events that the extension has not read yet, if there is an extension.
    pub(crate) extension_events: Option<Vec<ServerEvent>>,
    transports: Vec<Port>,
    local: Option<Network>,
    roster: Roster,
    sessions: Slab<Seat, Session>,
    players: HashMap<PlayerId, ClientId>,
    /// The only sessions that the next flush looks at, besides those that it wakes.
    active: Vec<Seat>,
    /// When each recent connection must have joined by.
    deadlines: VecDeque<(Duration, ClientId)>,
    departures: Vec<Departure>,
    events: VecDeque<ServerEvent>,
    /// How many times the events have been read.
    polls: u64,
    rejections: Rejections,
    meter: Meter,
    recorder: Option<Box<Recorder>>,
    /// Memory for listing the recipients of one message after another.
    recipients: Vec<Seat>,
    closed: bool,
    buffers: Buffers,
    shared: Shared,
}

impl Server {
    /// The most events that are kept for a game that does not read them; past it the oldest are dropped.
    pub const MAX_EVENTS: usize = 1 << 16;

    pub(crate) fn new(config: Config, description: Description, entries: &'static [&'static str]) -> Self {
        if let Err(error) = config.check() {
            panic!("{error}");
        }
        if let Some(path) = description.unprotected_field() {
            panic!(
                "`{path}` is `owner_only`, but its entry would send it to others: use `Owned`, `Located` or `Objects`"
            );
        }
        let hello = Hello { description, token: Vec::new() };
        Self {
            max_hello: 2 * hello.to_bytes().len() + 4 * Hello::MAX_TOKEN,
            description: hello.description,
            entries,
            tick: config.first_tick,
            config,
            now: Duration::ZERO,
            extension: None,
            extension_events: None,
            transports: Vec::new(),
            local: None,
            roster: Roster::default(),
            sessions: Slab::default(),
            players: HashMap::default(),
            active: Vec::new(),
            deadlines: VecDeque::new(),
            departures: Vec::new(),
            events: VecDeque::new(),
            polls: 0,
            rejections: Rejections::default(),
            meter: Meter::default(),
            recorder: None,
            recipients: Vec::new(),
            closed: false,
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
        self.transports.push(Port { attached: Attached::new(transport), seats: Vec::new() });
    }

    /// A connection for a client in this process, such as the host's own player: give it to
    /// [`Client::attach`](crate::Client::attach). Nothing is lost or delayed, and the client is otherwise like any other.
    pub fn local_transport(&mut self) -> impl Transport + use<> {
        let network = self.local.clone().unwrap_or_else(|| {
            let network = Network::in_process();
            self.attach(network.server_end());
            network
        });
        self.local.insert(network).dial(Default::default())
    }

    /// Takes the events since the last call. The iterator does not borrow the server.
    pub fn events(&mut self) -> impl Iterator<Item = ServerEvent> + use<> {
        self.polls += 1;
        std::mem::take(&mut self.events).into_iter()
    }

    /// The clients that have joined and not left.
    pub fn clients(&self) -> impl Iterator<Item = ClientId> {
        self.roster.joined().map(|seat| self.roster.client(seat))
    }

    /// How many clients have joined and not left.
    pub fn client_count(&self) -> usize {
        self.roster.joined_count()
    }

    /// A number that changes whenever a client joins or leaves. An entry that keeps something for each client looks
    /// them over only then.
    pub fn turnover(&self) -> u64 {
        self.roster.turnover
    }

    /// Whether this client has joined and not left.
    pub fn is_connected(&self, client: ClientId) -> bool {
        self.roster.seat(client).is_some_and(|seat| self.roster.has_joined(seat))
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
        self.players.get(&player).copied()
    }

    /// The round trip to this client, as its transport measures it.
    pub fn round_trip(&self, client: ClientId) -> Option<Duration> {
        let session = self.session(client)?;
        Some(self.transports[session.transport].attached.transport.round_trip(session.peer.connection))
    }

    /// The smoothed time that this client takes to acknowledge a datagram: the round trip, and both sides' waits for
    /// their next tick or frame.
    pub fn answer_time(&self, client: ClientId) -> Option<Duration> {
        self.session(client)?.peer.flight.answer_time()
    }

    /// Where this client's packets come from at present, if its transport knows.
    pub fn address(&self, client: ClientId) -> Option<std::net::SocketAddr> {
        let session = self.session(client)?;
        self.transports[session.transport].attached.transport.address(session.peer.connection)
    }

    /// The [channel binding](Transport::channel_binding) of this client's connection, if its transport has one.
    pub fn channel_binding(&self, client: ClientId) -> Option<[u8; 32]> {
        let session = self.session(client)?;
        self.transports[session.transport].attached.transport.channel_binding(session.peer.connection)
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

    /// Makes an empty group.
    pub fn new_group(&mut self) -> GroupId {
        self.roster.new_group()
    }

    /// Empties a group for good, and frees what it costs.
    pub fn remove_group(&mut self, group: GroupId) {
        self.roster.remove_group(group);
    }

    /// Puts a client in a group. Audiences follow at the next flush.
    pub fn add_to_group(&mut self, group: GroupId, client: ClientId) {
        self.roster.set_member(group, client, true);
    }

    /// Takes a client out of a group. Audiences follow at the next flush.
    pub fn remove_from_group(&mut self, group: GroupId, client: ClientId) {
        self.roster.set_member(group, client, false);
    }

    /// The clients in a group.
    pub fn group_members(&self, group: GroupId) -> impl Iterator<Item = ClientId> {
        self.roster.members(group).map(|seat| self.roster.client(seat))
    }

    /// Sends this client no state, and so no reliable message that must follow state, until it is
    /// [released](Self::release). Changes merge meanwhile.
    pub fn hold(&mut self, client: ClientId) {
        self.change_session(client, |session| session.held = true);
    }

    /// Ends a [`hold`](Self::hold).
    pub fn release(&mut self, client: ClientId) {
        self.change_session(client, |session| session.held = false);
    }

    /// Turns this client's `is_synced()` false until it has everything that is visible at the next flush.
    pub fn catch_up(&mut self, client: ClientId) {
        self.change_session(client, |session| session.catch_up = CatchUp::Starting);
    }

    /// Whether this client has been sent all of its latest catch-up.
    pub fn is_synced(&self, client: ClientId) -> bool {
        self.session(client).is_some_and(|session| session.catch_up == CatchUp::Done)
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
        if let Some(events) = &mut self.extension_events {
            events.push(event.clone());
            if matches!(event, ServerEvent::Requested { .. }) {
                return;
            }
        }
        if self.events.len() == Self::MAX_EVENTS {
            self.events.pop_front();
            self.meter.event_dropped();
        }
        self.events.push_back(event);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.dismiss_all();
    }
}
