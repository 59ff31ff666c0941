//! The directory itself, which `lync-lobby` runs. Use it to put one in a server of your own.

mod connections;
mod registry;
mod sharing;
mod throttle;

pub use sharing::{Share, ShareError};

use super::pake::{Confirmation, Credentials, KeyShare, Role, SessionKey};
use super::protocol::{Find, Found, ProtocolServer, Publish, Published};
use crate::Code;
use connections::Connections;
use foldhash::HashMap;
use lync_derive::Codec;
use lync_net::Ticket;
use lync_runtime::entry::Rate;
use lync_runtime::{ClientId, ClientQuery, Config, Limits, Reason, Responder, SchemaServer, Server, ServerEvent};
use registry::{Holder, Registry, RoomEntry};
use sharing::Outbox;
use std::time::Duration;
use throttle::Throttle;

const WRONG_CODES: Rate = Rate::one_in(Duration::from_secs(6), 10);
/// Whether a new room's code clashes tells as much as a guess does, so openings have a limit too.
const OPENINGS: Rate = Rate::one_in(Duration::from_secs(6), 256);

/// A lobby's settings.
#[derive(Clone, Debug)]
pub struct LobbyOptions {
    /// How long a host may be silent before its room is dropped: 10 seconds by default.
    pub timeout: Duration,
    /// The most rooms that it takes from hosts: 10,000 by default.
    pub max_rooms: usize,
    /// The most rooms from one address: 256 by default.
    pub rooms_per_address: usize,
    /// Whether it keeps [`Share`]s for other lobbies. If so, take them after each step.
    pub sharing: bool,
}

impl Default for LobbyOptions {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(10), max_rooms: 10_000, rooms_per_address: 256, sharing: false }
    }
}

/// Where an iroh relay is, and how to know it.
#[derive(Codec, Clone, Debug, PartialEq, Eq)]
#[lync(crate = crate::api)]
pub struct Relay {
    /// Its `https` URL.
    #[lync(len(1..=512))]
    pub url: String,
    /// The UDP port at which it tells peers their public addresses.
    pub quic_port: u16,
    /// Its self-signed certificate in DER, the only one that peers will trust.
    #[lync(len(1..=4096))]
    pub certificate: Vec<u8>,
}

/// Maps codes to hosts, and lists public rooms. It has no socket until its [`server`](Self::server) listens.
pub struct Lobby {
    server: ProtocolServer,
    options: LobbyOptions,
    relay: Option<Relay>,
    registry: Registry,
    connections: Connections,
    wrong_codes: Throttle,
    openings: Throttle,
    outbox: Outbox,
    /// The room of the host that this lobby runs in.
    own_room: Option<(Code, Credentials)>,
    /// The connections that have had their one key exchange, with its key until they try to confirm it.
    exchanges: HashMap<ClientId, Option<SessionKey>>,
}

impl Lobby {
    /// How many times a second to call [`step`](Self::step).
    pub const HZ: u32 = 50;

    /// A lobby with no rooms.
    pub fn new(options: LobbyOptions) -> Self {
        let limits = Limits {
            message_bytes: 32 << 10,
            messages_per_second: 10,
            bytes_per_second: 32 << 10,
            queued_bytes: 256 << 10,
            open_queries: 8,
            ..Limits::default()
        };
        let max_clients = options.max_rooms.saturating_mul(2).max(1024);
        let config = Config { tick_hz: Self::HZ, max_clients, timeout: options.timeout, limits, ..Config::default() };
        Self {
            server: ProtocolServer::new(config),
            relay: None,
            registry: Registry::default(),
            connections: Connections::new(options.rooms_per_address),
            wrong_codes: Throttle::new(WRONG_CODES),
            openings: Throttle::new(OPENINGS),
            outbox: Outbox::new(&options),
            own_room: None,
            exchanges: HashMap::default(),
            options,
        }
    }

    /// The directory inside a host, which takes no room but that host's.
    pub(super) fn embedded() -> Self {
        Self::new(LobbyOptions { max_rooms: 0, ..LobbyOptions::default() })
    }

    /// Lists the room of the host that this lobby runs in. `ticket` is the lobby's own.
    pub(super) fn set_own_room(&mut self, room: Publish, ticket: &Ticket) {
        let entry = RoomEntry::new(room, None);
        let game = &entry.invitation.advert.game.name;
        self.own_room = Some((entry.code(), Credentials::new(entry.code(), game, ticket)));
        self.registry.put(entry, Holder::Embedded);
    }

    /// The server, to `listen` with.
    pub fn server(&mut self) -> &mut Server {
        &mut self.server
    }

    /// Names the relay at which hosts wait for their guests. It applies to the rooms that are announced from now on.
    pub fn set_relay(&mut self, relay: Relay) -> Result<(), lync_runtime::Error> {
        lync_runtime::encode(&relay)?;
        self.relay = Some(relay);
        Ok(())
    }

    /// How many rooms it knows of, with those of other lobbies.
    pub fn rooms(&self) -> usize {
        self.registry.len()
    }

    /// Answers all that has been asked, and drops the rooms of hosts that have gone.
    pub fn step(&mut self) {
        self.server.receive();
        let now = self.server.now();
        for event in self.server.events() {
            match event {
                ServerEvent::Joined { client, .. } => self.connections.arrive(client, &mut self.server),
                ServerEvent::Left { client, .. } => self.on_disconnect(client),
                _ => {}
            }
        }
        for ClientQuery { client, request, responder, .. } in self.server.publish.queries() {
            answer(responder, self.publish(client, request));
        }
        for ClientQuery { client, request, responder, .. } in self.server.find.queries() {
            answer(responder, self.find(client, &request));
        }
        for ClientQuery { client, request, responder, .. } in self.server.exchange.queries() {
            answer(responder, Some(self.exchange(client, &request)));
        }
        for ClientQuery { client, request, responder, .. } in self.server.confirm.queries() {
            answer(responder, self.confirm(client, &request));
        }
        for ClientQuery { request, responder, .. } in self.server.list.queries() {
            answer(responder, Some(self.registry.list(request)));
        }
        self.connections.disconnect_idle(&mut self.server);
        self.registry.expire(now);
        self.outbox.renew(now);
        self.server.flush();
        metrics::gauge!("lync_lobby_rooms").set(self.rooms() as f64);
    }

    fn on_disconnect(&mut self, client: ClientId) {
        self.exchanges.remove(&client);
        if let Some(code) = self.connections.leave(client)
            && self.registry.remove(code, |holder| holder == Holder::Client(client))
        {
            self.outbox.changed(code);
        }
    }

    fn publish(&mut self, client: ClientId, room: Publish) -> Option<Published> {
        let entry = RoomEntry::new(room, self.relay.as_ref());
        let (code, source) = (entry.code(), self.connections.source(client)?);
        match self.connections.room(client) {
            Some(held) if held == code => {}
            Some(_) => {
                self.server.disconnect(client, Reason::Protocol("a connection can announce only one room".into()));
                return None;
            }
            None if self.options.max_rooms == 0 => return Some(Published::NotALobby),
            None if self.connections.rooms() >= self.options.max_rooms || self.connections.is_at_limit(source) => {
                return Some(Published::NoSpace);
            }
            None => match self.openings.wait(source, self.server.now()) {
                Some(wait) => return Some(Published::Wait(wait.into())),
                None => self.openings.spend(source, self.server.now()),
            },
        }
        if !self.registry.put(entry, Holder::Client(client)) {
            return Some(Published::Clash);
        }
        self.connections.hold(client, code);
        self.outbox.changed(code);
        Some(Published::Taken(self.relay.clone()))
    }

    /// A connection gets one exchange, so it costs the host about as much as its handshake did.
    fn exchange(&mut self, client: ClientId, theirs: &KeyShare) -> Option<KeyShare> {
        let (_, credentials) = self.own_room.as_ref()?;
        if self.connections.source(client).is_none() || self.exchanges.contains_key(&client) {
            return None;
        }
        let (exchange, ours) = credentials.start(Role::Host);
        self.exchanges.insert(client, exchange.finish(theirs));
        Some(ours)
    }

    fn confirm(&mut self, client: ClientId, theirs: &Confirmation) -> Option<(Found, Option<Confirmation>)> {
        let key = self.exchanges.get_mut(&client).and_then(Option::take);
        let key = key.filter(|key| key.is_confirmed_by(Role::Guest, theirs));
        let code = self.own_room.as_ref().filter(|_| key.is_some()).map(|(code, _)| *code);
        let found = self.guess(client, code)?;
        let ours = key.filter(|_| found.room.is_some()).map(|key| key.confirm(Role::Host));
        Some((found, ours))
    }

    fn find(&mut self, client: ClientId, Find { game, code }: &Find) -> Option<Found> {
        let is_right = self.registry.get(*code).is_some_and(|(entry, _)| entry.invitation.advert.game.name == *game);
        self.guess(client, is_right.then_some(*code))
    }

    /// Answers one guess at a code, which is `None` if it was wrong.
    fn guess(&mut self, client: ClientId, code: Option<Code>) -> Option<Found> {
        let (source, now) = (self.connections.source(client)?, self.server.now());
        // A right code must wait too, or the limit would hide nothing.
        if let Some(wait) = self.wrong_codes.wait(source, now) {
            return Some(Found { room: None, wait: Some(wait.into()) });
        }
        let room = code.and_then(|code| self.registry.get(code)).map(|(entry, _)| &entry.invitation);
        if room.is_none() {
            metrics::counter!("lync_lobby_wrong_codes").increment(1);
            self.wrong_codes.spend(source, now);
        }
        Some(Found { room: room.cloned(), wait: None })
    }
}

fn answer<R: lync_codec::Codec>(responder: Responder<R>, reply: Option<R>) {
    if let Some(Err(error)) = reply.map(|reply| responder.answer(&reply)) {
        tracing::error!(%error, "cannot answer");
    }
}

impl std::fmt::Debug for Lobby {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Lobby").field("rooms", &self.rooms()).finish_non_exhaustive()
    }
}
