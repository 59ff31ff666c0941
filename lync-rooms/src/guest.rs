//! A player in someone else's room.

use crate::admission::{CLOSED, Token};
use crate::directory::protocol::Game;
use crate::directory::{Invitation, Lookup};
use crate::members::{RoomEvents, RoomInfo, description};
use crate::secret::Secret;
use crate::waiting::sealed::Advance;
use crate::{Code, Directory, Peer, RoomError, RoomEvent, Waiting};
use lync_net::{ConnectOptions, QuicTransport};
use lync_runtime::__private::ClientExtension;
use lync_runtime::{Client, ClientEntry, ClientParts, Entry, PlayerId, Printable, Reason};
use lync_runtime::{Schema, SchemaClient, Transport, Value, ValueView};
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fmt, sync::Arc};

const OWN_CLIENT: &str = "a guest keeps the client that it was made with";

/// A room that is being played, on a guest's machine.
///
/// It dereferences to the schema's client, so `&mut guest` can go to any code that runs one. The guest stays until this
/// is dropped, or until [`RoomEvent::Ended`].
pub struct Guest<S: Schema> {
    client: Box<S::Client>,
    code: Code,
    identity: Secret,
    /// Where the code is looked up. The host's own client has no directory.
    origin: Option<(Game, Directory)>,
    lookup: Option<Box<Lookup>>,
    /// The host's own ticket, to dial if the relay fails.
    fallback: Option<String>,
    /// Why the host could not be reached through its relay, while its own addresses are tried.
    relay_failure: Option<String>,
    relayed: Arc<AtomicBool>,
}

/// Turns changes of the room's record, and the end of the connection, into events in each `receive`.
struct GuestExtension {
    info: ValueView<RoomInfo>,
    player: Option<PlayerId>,
    title: String,
    guests: Vec<Peer>,
    events: RoomEvents,
    /// Whether the end of the last connection has been reported.
    ended: bool,
}

impl GuestExtension {
    fn update(&mut self, client: &Client) {
        // The last change can come with the host's goodbye, after which the client no longer knows its number.
        self.player = client.player().or(self.player);
        if self.info.changes().count() > 0
            && let Some(info) = self.info.get()
        {
            self.title = Printable(&info.title).to_string();
            let others = info.guests.iter().map(Peer::from).filter(|peer| Some(peer.player) != self.player);
            let before = std::mem::replace(&mut self.guests, others.collect());
            for &peer in before.iter().filter(|peer| !self.guests.contains(peer)) {
                self.events.push(RoomEvent::Left { peer, reason: None });
            }
            for &peer in self.guests.iter().filter(|peer| !before.contains(peer)) {
                self.events.push(RoomEvent::Joined(peer));
            }
        }
        if let Some(reason) = client.ended_by().filter(|_| !self.ended) {
            self.events.push(RoomEvent::Ended { reason: reason.clone() });
        }
        self.ended = client.ended_by().is_some();
    }
}

impl ClientExtension for GuestExtension {}

impl ClientEntry for GuestExtension {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.info.parts(parts);
    }

    fn received(&mut self, client: &mut Client) {
        self.update(client);
    }

    fn flushing(&mut self, client: &mut Client) {
        self.update(client);
    }
}

impl<S: Schema> Guest<S> {
    pub(crate) fn join(game: Game, directory: Directory, code: Code) -> Result<Self, RoomError> {
        let mut guest = Self::new(code, Secret::new(), Some((game, directory)));
        guest.start_lookup()?;
        Ok(guest)
    }

    pub(crate) fn of_host(code: Code, token: &Token, transport: impl Transport + 'static) -> Self {
        let mut guest = Self::new(code, token.identity, None);
        guest.client.set_token(token.to_bytes());
        guest.client.attach(transport);
        guest
    }

    fn new(code: Code, identity: Secret, origin: Option<(Game, Directory)>) -> Self {
        let room = GuestExtension {
            info: Value::<RoomInfo>::client(),
            player: None,
            title: String::new(),
            guests: Vec::new(),
            events: RoomEvents::default(),
            ended: false,
        };
        let client = Box::new(S::Client::extended(description::<S>(), Some(Box::new(room))));
        Self {
            client,
            code,
            identity,
            origin,
            lookup: None,
            fallback: None,
            relay_failure: None,
            relayed: Arc::default(),
        }
    }

    /// Takes in what has arrived. It is the client's own `receive`.
    pub fn receive(&mut self) {
        self.client.receive();
    }

    /// Sends acknowledgements and messages. It is the client's own `flush`.
    pub fn flush(&mut self) {
        self.client.flush();
    }

    /// Takes the room's events since the last call, or since the guest came in. The iterator does not borrow the guest.
    pub fn events(&mut self) -> impl Iterator<Item = RoomEvent> + use<S> {
        self.with_room(|room, client| {
            room.update(client);
            room.events.take()
        })
    }

    /// The room's code.
    pub fn code(&self) -> Code {
        self.code
    }

    /// The room's title, with any control characters as escapes.
    pub fn title(&self) -> &str {
        &self.room().title
    }

    /// The most players, the host included.
    pub fn capacity(&self) -> usize {
        self.room().info.get().map_or(0, |info| info.capacity)
    }

    /// How many players are in, the host and this one included.
    pub fn players(&self) -> usize {
        self.room().info.get().map_or(0, |info| info.guests.len() + 1)
    }

    /// The other guests, in the order in which they joined.
    pub fn guests(&self) -> &[Peer] {
        &self.room().guests
    }

    /// Whether the connection runs through a relay at present. It can change at any time, and costs only latency.
    pub fn is_relayed(&self) -> bool {
        self.relayed.load(Relaxed)
    }

    /// Begins to come back as the same player, as after [`Reason::TimedOut`]. The client keeps its copy of the state,
    /// and takes its old place even if the host has not yet noticed that it was gone.
    pub fn rejoin(mut self) -> Result<Waiting<Self>, RoomError> {
        self.client.disconnect();
        self.relay_failure = None;
        self.start_lookup()?;
        Ok(Waiting(self))
    }

    /// Flushes once more, and tells the host at once. Dropping does the same.
    pub fn leave(self) {}

    fn start_lookup(&mut self) -> Result<(), RoomError> {
        let own = || RoomError::Setting("the host's own client cannot rejoin; ask the host for a new one".into());
        let (game, directory) = self.origin.as_ref().ok_or_else(own)?;
        self.lookup = Some(Box::new(Lookup::start(game.clone(), directory, self.code)?));
        Ok(())
    }

    fn dial(&mut self, invitation: Invitation) -> Result<(), RoomError> {
        self.client.set_token(Token { pass: invitation.advert.pass, identity: self.identity }.to_bytes());
        #[cfg(feature = "relay")]
        if let Some((route, (_, directory))) = invitation.relayed.zip(self.origin.as_ref()) {
            let transport = crate::relay::dial(route, directory.interface(), self.relayed.clone())?;
            self.attach(transport, Some(invitation.advert.ticket));
            return Ok(());
        }
        self.dial_directly(&invitation.advert.ticket)
    }

    fn dial_directly(&mut self, ticket: &str) -> Result<(), RoomError> {
        self.relayed = Arc::default();
        self.attach(QuicTransport::connect(ticket, ConnectOptions::default())?, None);
        Ok(())
    }

    /// Starts a connection, and forgets the unread end of the one before, which the game must not take for this one's.
    fn attach(&mut self, transport: impl Transport + 'static, fallback: Option<String>) {
        self.fallback = fallback;
        self.client.attach(transport);
        self.client.events().for_each(drop);
        self.with_room(|room, _| {
            room.events.withdraw(|event| matches!(event, RoomEvent::Ended { .. }));
            room.ended = false;
        });
    }

    fn room(&self) -> &GuestExtension {
        self.client.extension().expect(OWN_CLIENT)
    }

    fn with_room<R>(&mut self, change: impl FnOnce(&mut GuestExtension, &mut Client) -> R) -> R {
        self.client.with_extension(change).expect(OWN_CLIENT)
    }
}

impl<S: Schema> Advance for Guest<S> {
    fn advance(&mut self) -> Result<bool, RoomError> {
        if let Some(lookup) = &mut self.lookup {
            let Some(invitation) = lookup.poll().transpose()? else { return Ok(false) };
            self.lookup = None;
            self.dial(invitation)?;
        }
        let was_in = self.client.is_connected();
        self.receive();
        if self.client.is_synced() && self.room().info.get().is_some_and(|info| info.started) {
            return Ok(true);
        }
        match self.client.ended_by().cloned() {
            None => {}
            Some(Reason::Transport(cause)) if !was_in => {
                let Some(ticket) = self.fallback.take() else {
                    let causes: Vec<_> = self.relay_failure.take().into_iter().chain([cause]).collect();
                    return Err(RoomError::Unreachable(Reason::Transport(causes.join("; "))));
                };
                self.relay_failure = Some(cause);
                self.dial_directly(&ticket)?;
            }
            Some(reason) => return Err(explain(reason, was_in)),
        }
        self.flush();
        Ok(false)
    }
}

fn explain(reason: Reason, was_in: bool) -> RoomError {
    match reason {
        Reason::Full => RoomError::Full,
        Reason::Refused(text) if text == CLOSED => RoomError::Closed,
        Reason::Schema(_) | Reason::Version { .. } => RoomError::Build(reason),
        Reason::TimedOut if !was_in => RoomError::Unreachable(reason),
        _ => RoomError::Ended(reason),
    }
}

impl<S: Schema> Deref for Guest<S> {
    type Target = S::Client;

    fn deref(&self) -> &S::Client {
        &self.client
    }
}

impl<S: Schema> DerefMut for Guest<S> {
    fn deref_mut(&mut self) -> &mut S::Client {
        &mut self.client
    }
}

impl<S: Schema> Drop for Guest<S> {
    fn drop(&mut self) {
        if self.client.is_connected() && !std::thread::panicking() {
            self.client.flush();
        }
    }
}

impl<S: Schema> fmt::Debug for Guest<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guest").field("title", &self.title()).field("guests", &self.guests()).finish_non_exhaustive()
    }
}
