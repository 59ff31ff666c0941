//! The server's half: the lobby, and the host's own seat.

use super::channel::{PIECE_BYTES, Packet};
use super::message::{ToGuest, ToHost, from_bytes, to_bytes, violation};
use super::setup::check_players;
use super::simulation::{Role, Simulation};
use super::table::{Outbox, SeatTable};
use super::{Ending, Event, Refusal, Rules, Seat, Session, Setup};
use lync_codec::ClientId;
use lync_runtime::{Config, Error, Reason, Received, Server, ServerEntry, ServerParts, ServerPipe, Way};
use std::ops::{Deref, DerefMut};
use std::time::Duration;

/// More than a message needs beside its settings or inputs.
const MESSAGE_OVERHEAD: usize = 256;

/// The server's half of a [`Lockstep`](super::Lockstep). It plays in the first seat, through the [`Session`] that it
/// dereferences to.
pub struct Host<G: Rules> {
    pipe: ServerPipe,
    message_bytes: usize,
    state: HostState<G>,
}

struct HostState<G: Rules> {
    session: Session<G>,
    /// The guests for the next match, with their round trips.
    lobby: Vec<(ClientId, Duration)>,
    table: SeatTable,
    outbox: Outbox,
}

impl<G: Rules> Host<G> {
    pub(super) fn new(pipe: ServerPipe, config: &Config) -> Self {
        let state =
            HostState { session: Session::new(), lobby: Vec::new(), table: SeatTable::default(), outbox: Vec::new() };
        Self { pipe, message_bytes: config.limits.message_bytes, state }
    }

    /// The guests that have [confirmed](super::Guest::confirm) for the next match, in the order of their seats.
    pub fn confirmed(&self) -> impl ExactSizeIterator<Item = ClientId> {
        self.state.lobby.iter().map(|&(client, _)| client)
    }

    /// Begins a match with the guests that have confirmed. With the host and the bots they must be at least two, and
    /// within [`Rules::PLAYERS`].
    pub fn begin(&mut self, setup: Setup<G::Settings>) -> Result<(), Error> {
        let HostState { session, lobby, .. } = &mut self.state;
        if session.running().is_some() {
            return Err(Error::NotNow("a match is on, and must end before the next begins"));
        }
        if lobby.is_empty() && setup.bots == 0 {
            return Err(Error::NotNow("the host has nobody to play with: wait for a guest's `confirm`, or add a bot"));
        }
        let people = 1 + lobby.len();
        check_players::<G>(people.saturating_add(setup.bots), 2)?;
        let delay = setup.delay.ticks(lobby.iter().map(|&(_, round_trip)| round_trip).collect(), G::HZ)?;
        let config = setup.config::<G>(people, delay)?;
        let largest = config.settings.len().max(2 * PIECE_BYTES) + MESSAGE_OVERHEAD;
        Error::check_setting("limits.message_bytes", self.message_bytes as u64, largest as u64..=u64::MAX)?;
        let role = |seat: Seat| match seat.index() {
            0 => Role::Local,
            guest if guest < people => Role::Remote,
            _ => Role::Bot,
        };
        let mut sim = Simulation::new(config, role, None)?;
        sim.shared = true;
        self.state.close();
        let HostState { session, lobby, table, .. } = &mut self.state;
        table.seat(lobby.drain(..).map(|(client, _)| client), &sim);
        session.begin(sim);
        Ok(())
    }

    /// Ends the match for all, at the same tick: once the inputs that the host has given are played and the last
    /// hashes compared. Go on with the loop until it has [ended](Event::Ended).
    pub fn end(&mut self) {
        if let Some(sim) = self.state.session.running() {
            sim.stop_at(sim.len(Seat::HOST), Ending::Stopped);
        }
    }

    /// Leaves the match at once. After the next flush the guests do as [`Setup::on_drop`] says, without waiting.
    pub fn leave(&mut self) {
        let HostState { session, table, outbox, .. } = &mut self.state;
        if let Some(sim) = session.running() {
            sim.end(Ending::Dropped(Seat::HOST));
            table.dismiss(sim, ToGuest::HostLeft, outbox);
        }
        session.settle();
    }

    /// Takes a guest's seat away now, as the timeout would. Its connection stays open.
    pub fn unseat(&mut self, seat: Seat) {
        let HostState { session, table, outbox, .. } = &mut self.state;
        if let Some(sim) = session.running() {
            table.unseat(seat, sim, outbox);
        }
    }

    /// The connection that holds a seat in the match that is on.
    pub fn client(&self, seat: Seat) -> Option<ClientId> {
        self.state.table.guests.iter().find(|guest| guest.seat == seat)?.client
    }

    /// The seat that a connection holds in the match that is on.
    pub fn seat_of(&self, client: ClientId) -> Option<Seat> {
        Some(self.state.table.guests.iter().find(|guest| guest.client == Some(client))?.seat)
    }
}

impl<G: Rules> HostState<G> {
    #[inline]
    fn handle(&mut self, client: ClientId, message: Received, server: &Server) -> Result<(), Reason> {
        if !message.reliable {
            return self.read_inputs(client, message.bytes);
        }
        let Self { session, lobby, table, outbox } = self;
        let in_lobby = lobby.iter().position(|&(guest, _)| guest == client);
        let mut refusal = None;
        match (from_bytes(message.bytes)?, session.running()) {
            (ToHost::Inputs(bytes), _) => return self.read_inputs(client, &bytes),
            (ToHost::Confirm, Some(_)) => refusal = table.guest_of(client).is_none().then_some(Refusal::Begun),
            (ToHost::Confirm, None) if in_lobby.is_some() => {}
            (ToHost::Confirm, None) if lobby.len() + 1 >= *G::PLAYERS.end() => refusal = Some(Refusal::Full),
            (ToHost::Confirm, None) => {
                lobby.push((client, Duration::ZERO));
                session.report(Event::Confirmed(client));
            }
            (ToHost::Leave, Some(sim)) => {
                if let Some(seat) = table.guest_of(client).map(|guest| guest.seat) {
                    table.unseat(seat, sim, outbox);
                }
            }
            (ToHost::Leave, None) => {
                if let Some(index) = in_lobby {
                    session.report(Event::Withdrew(lobby.remove(index).0));
                }
            }
            (ToHost::Reclaim, _) => match table.challenge(client) {
                Ok(challenge) => outbox.push((client, ToGuest::Challenge(challenge))),
                Err(unknown) => refusal = Some(unknown),
            },
            (ToHost::Claim { proof, epoch }, Some(sim)) if !proof.is_relayed(server.channel_binding(client)) => {
                refusal = table.claim(client, (proof, epoch), sim, outbox).err()
            }
            (ToHost::Claim { .. }, _) => refusal = Some(Refusal::UnknownKey),
            (ToHost::Checks { match_id, checks, halted }, Some(sim)) => {
                table.report(client, (match_id, checks, halted), sim)?
            }
            (ToHost::Checks { .. }, None) => {}
        }
        outbox.extend(refusal.map(|refusal| (client, ToGuest::Refused(refusal))));
        Ok(())
    }

    /// Packets from a client with no seat are not held against it: it may have had one when it sent them.
    #[inline]
    fn read_inputs(&mut self, client: ClientId, bytes: &[u8]) -> Result<(), Reason> {
        match (self.table.guest_of(client), self.session.running()) {
            (Some(guest), Some(sim)) => guest.channel.read(bytes, sim, Some(client)).map_err(violation),
            _ => Ok(()),
        }
    }

    /// Notices who is no longer connected.
    #[inline]
    fn drop_disconnected(&mut self, server: &Server) {
        self.lobby.retain_mut(|(client, round_trip)| {
            *round_trip = server.round_trip(*client).unwrap_or_default();
            if !server.is_connected(*client) {
                self.session.report(Event::Withdrew(*client));
            }
            server.is_connected(*client)
        });
        for guest in &mut self.table.guests {
            guest.client.take_if(|client| !server.is_connected(*client));
        }
    }

    /// Tells the guests of a match that has ended.
    #[inline]
    fn close(&mut self) {
        if let Some(sim @ Simulation { ending: Some(ending), .. }) = &self.session.sim
            && !self.table.guests.is_empty()
        {
            self.table.dismiss(sim, ToGuest::Over(ending.clone()), &mut self.outbox);
        }
    }
}

impl<G: Rules> ServerEntry for Host<G> {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        self.pipe.parts(parts);
    }

    fn received(&mut self, server: &mut Server) {
        let mut offenders = Vec::new();
        for (client, message) in self.pipe.messages() {
            if !offenders.contains(&client)
                && let Err(reason) = self.state.handle(client, message, server)
            {
                offenders.push(client);
                server.disconnect(client, reason);
            }
        }
        self.state.drop_disconnected(server);
    }

    fn flushing(&mut self, server: &mut Server) {
        let HostState { session, table, outbox, .. } = &mut self.state;
        let mut send = |client, way, bytes: &[u8]| {
            if let Err(error) = self.pipe.send(client, way, bytes) {
                server.disconnect(client, Reason::Limit(error.to_string()));
            }
        };
        if let Some(sim) = session.running() {
            table.update(sim, outbox);
            table.relay(sim, |client, packet| match packet {
                Packet::Datagram(bytes) => send(client, Way::Lossy, bytes),
                Packet::Piece(bytes) => outbox.push((client, ToGuest::Inputs(bytes.into()))),
            });
        }
        self.state.close();
        for (client, message) in self.state.outbox.drain(..) {
            send(client, Way::Urgent, &to_bytes(&message));
        }
        self.state.session.settle();
    }
}

impl<G: Rules> Deref for Host<G> {
    type Target = Session<G>;

    fn deref(&self) -> &Session<G> {
        &self.state.session
    }
}

impl<G: Rules> DerefMut for Host<G> {
    fn deref_mut(&mut self) -> &mut Session<G> {
        &mut self.state.session
    }
}
