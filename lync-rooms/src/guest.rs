//! A player in someone else's room.

use crate::directory::protocol::Game;
use crate::directory::{Invitation, Lookup};
use crate::door::{CLOSED, Token};
use crate::in_room::{BYPASSED, RoomClient};
use crate::secret::Secret;
use crate::waiting::sealed::Advance;
use crate::{Code, Directory, Peer, RoomError, RoomEvent, Waiting};
use lync_net::Connect;
use lync_runtime::{ClientEvent, PlayerId, Printable, Reason, Schema, SchemaClient, Server, Transport};
use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fmt, sync::Arc, time::Duration};

/// A room that is being played, on a guest's machine. It dereferences to the schema's client.
///
/// The guest stays until this is dropped, or until [`RoomEvent::Ended`].
pub struct Guest<S: Schema> {
    client: Box<RoomClient<S>>,
    code: Code,
    identity: Secret,
    /// Where the code is looked up. The host's own client has no such place.
    origin: Option<(Game, Directory)>,
    step: Step,
    /// Why the host could not be reached through its relay, while its own addresses are tried.
    relay_failure: Option<String>,
    relayed: Arc<AtomicBool>,
    player: Option<PlayerId>,
    title: String,
    guests: Vec<Peer>,
    events: VecDeque<RoomEvent>,
    /// What the client's clock must still be, unless the game has driven it directly.
    left_at: Duration,
}

enum Step {
    Looking(Box<Lookup>),
    /// With the host's own ticket, if that is still to be tried.
    Dialing(Option<String>),
    In,
    Out(Reason),
}

impl<S: Schema> Guest<S> {
    pub(crate) fn join(game: Game, directory: Directory, code: Code) -> Result<Self, RoomError> {
        let mut guest = Self::new(code, Secret::new(), Some((game, directory)));
        guest.look()?;
        Ok(guest)
    }

    pub(crate) fn of_host(code: Code, token: &Token, transport: impl Transport + 'static) -> Self {
        let mut guest = Self::new(code, token.identity, None);
        guest.client.set_token(token.to_bytes());
        guest.client.attach(transport);
        guest
    }

    fn new(code: Code, identity: Secret, origin: Option<(Game, Directory)>) -> Self {
        let (client, (title, guests, events, left_at)) = (Box::new(RoomClient::new()), Default::default());
        Self {
            client,
            code,
            identity,
            origin,
            step: Step::Dialing(None),
            relay_failure: None,
            relayed: Arc::default(),
            player: None,
            title,
            guests,
            events,
            left_at,
        }
    }

    /// Takes in what has arrived. Call it at the start of each tick or frame.
    ///
    /// # Panics
    /// If the game has called `receive` on the client inside, instead of here.
    pub fn receive(&mut self) {
        self.drive(SchemaClient::receive);
        self.attend();
    }

    /// Sends acknowledgements and messages. Call it at the end of each tick or frame.
    ///
    /// # Panics
    /// As [`receive`](Self::receive) does.
    pub fn flush(&mut self) {
        self.drive(SchemaClient::flush);
    }

    /// Takes the events since the last call, or since the guest came in. The iterator does not borrow the guest.
    pub fn events(&mut self) -> impl Iterator<Item = RoomEvent> + use<S> {
        self.drive(|_| {});
        self.attend();
        std::mem::take(&mut self.events).into_iter()
    }

    /// The room's code.
    pub fn code(&self) -> Code {
        self.code
    }

    /// The room's title, with any control characters as escapes.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// The most players, the host included.
    pub fn capacity(&self) -> usize {
        self.client.roll.get().map_or(0, |roll| roll.capacity)
    }

    /// How many players are in, the host and this one included.
    pub fn players(&self) -> usize {
        self.client.roll.get().map_or(0, |roll| roll.guests.len() + 1)
    }

    /// The other guests, in the order in which they joined.
    pub fn guests(&self) -> &[Peer] {
        &self.guests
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
        self.client.events().for_each(drop);
        self.events.retain(|event| !matches!(event, RoomEvent::Ended { .. }));
        self.look()?;
        Ok(Waiting(self))
    }

    /// Flushes once more, and tells the host at once. Dropping does the same.
    pub fn leave(self) {}

    fn look(&mut self) -> Result<(), RoomError> {
        let own = || RoomError::Setting("the host's own client cannot rejoin; ask the host for a new one".into());
        let (game, directory) = self.origin.as_ref().ok_or_else(own)?;
        self.step = Step::Looking(Box::new(Lookup::start(game.clone(), directory, self.code)?));
        Ok(())
    }

    fn dial(&mut self, invitation: Invitation) -> Result<(), RoomError> {
        self.client.set_token(Token { pass: invitation.advert.pass, identity: self.identity }.to_bytes());
        #[cfg(feature = "relay")]
        if let Some((route, (_, directory))) = invitation.relayed.zip(self.origin.as_ref()) {
            self.client.attach(crate::relay::dial(route, directory.interface(), self.relayed.clone())?);
            self.step = Step::Dialing(Some(invitation.advert.ticket));
            return Ok(());
        }
        self.dial_directly(&invitation.advert.ticket)
    }

    fn dial_directly(&mut self, ticket: &str) -> Result<(), RoomError> {
        self.client.connect(ticket)?;
        (self.step, self.relayed) = (Step::Dialing(None), Arc::default());
        Ok(())
    }

    fn drive(&mut self, step: impl FnOnce(&mut RoomClient<S>)) {
        assert!(self.left_at == self.client.now(), "{BYPASSED}");
        step(&mut self.client);
        self.left_at = self.client.now();
    }

    fn attend(&mut self) {
        if self.client.roll.changes().count() > 0 {
            self.read_roll();
        }
        for event in self.client.events() {
            match event {
                ClientEvent::Connected { .. } => self.step = Step::In,
                ClientEvent::Disconnected { reason } => {
                    self.events.push_back(RoomEvent::Ended { reason: reason.clone() });
                    self.step = Step::Out(reason);
                }
                _ => {}
            }
        }
    }

    fn read_roll(&mut self) {
        let Some(roll) = self.client.roll.get() else { return };
        self.title = Printable(&roll.title).to_string();
        // The last roll can come with the host's goodbye, after which the client no longer knows its number.
        let me = self.client.player().or(self.player);
        let guests: Vec<Peer> = roll.guests.iter().map(Peer::from).filter(|peer| Some(peer.player) != me).collect();
        let left = self.guests.iter().filter(|peer| !guests.contains(peer));
        let joined = guests.iter().filter(|peer| !self.guests.contains(peer));
        self.events.extend(left.map(|&peer| RoomEvent::Left { peer, reason: None }));
        self.events.extend(joined.map(|&peer| RoomEvent::Joined(peer)));
        self.events.drain(..self.events.len().saturating_sub(Server::MAX_EVENTS));
        (self.guests, self.player) = (guests, me);
    }
}

impl<S: Schema> Advance for Guest<S> {
    fn advance(&mut self) -> Result<bool, RoomError> {
        if let Step::Looking(lookup) = &mut self.step {
            let Some(invitation) = lookup.poll().transpose()? else { return Ok(false) };
            self.dial(invitation)?;
        }
        let was_in = matches!(self.step, Step::In);
        let spare = if let Step::Dialing(spare) = &self.step { spare.clone() } else { None };
        self.receive();
        if let (Step::Out(Reason::Transport(cause)), Some(ticket)) = (&self.step, spare) {
            self.relay_failure = Some(cause.clone());
            self.events.pop_back();
            self.dial_directly(&ticket)?;
        }
        let started = self.client.is_synced() && self.client.roll.get().is_some_and(|roll| roll.started);
        match &self.step {
            Step::Out(_) | Step::In if started => Ok(true),
            Step::Out(Reason::Transport(cause))
                if let Some(earlier) = self.relay_failure.as_ref().filter(|_| !was_in) =>
            {
                Err(RoomError::Unreachable(Reason::Transport(format!("{earlier}; {cause}"))))
            }
            Step::Out(reason) => Err(explain(reason.clone(), was_in)),
            _ => {
                self.flush();
                Ok(false)
            }
        }
    }
}

fn explain(reason: Reason, was_in: bool) -> RoomError {
    match reason {
        Reason::Full => RoomError::Full,
        Reason::Refused(text) if text == CLOSED => RoomError::Closed,
        Reason::Schema(_) | Reason::Version { .. } => RoomError::Build(reason),
        Reason::Transport(_) | Reason::TimedOut if !was_in => RoomError::Unreachable(reason),
        _ => RoomError::Ended(reason),
    }
}

impl<S: Schema> Deref for Guest<S> {
    type Target = S::Client;

    fn deref(&self) -> &S::Client {
        &self.client.game
    }
}

impl<S: Schema> DerefMut for Guest<S> {
    fn deref_mut(&mut self) -> &mut S::Client {
        &mut self.client.game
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
        f.debug_struct("Guest").field("title", &self.title).field("guests", &self.guests).finish_non_exhaustive()
    }
}
