//! The server's half: the lobby, and the host's own seat.

use super::channel::{PIECE_BYTES, Packet};
use super::countdown::Countdown;
use super::key::{Challenge, Proof};
use super::lobby::{Applicant, Lobby};
use super::message::{Claim, RequestId, ToGuest, ToHost, from_bytes, to_bytes, violation};
use super::setup::check_players;
use super::simulation::{Role, Simulation};
use super::snapshot::Lacks;
use super::spectators::Spectators;
use super::table::{Outbox, SeatTable};
use super::upload::Uploads;
use super::{Ending, Refusal, Rules, Seat, SeatKey, Session, Setup};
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
    lobby: Lobby,
    /// The host's own secret, from which it derives challenges. It is made when the first is needed.
    secret: Option<SeatKey>,
    table: SeatTable,
    takes_late_players: bool,
    spectators: Spectators,
    uploads: Uploads,
    outbox: Outbox,
}

impl<G: Rules> Host<G> {
    pub(super) fn new(pipe: ServerPipe, config: &Config) -> Self {
        let state = HostState {
            session: Session::new(),
            lobby: Lobby::default(),
            secret: None,
            table: SeatTable::default(),
            takes_late_players: false,
            spectators: Spectators::default(),
            uploads: Uploads::default(),
            outbox: Vec::new(),
        };
        Self { pipe, message_bytes: config.limits.message_bytes, state }
    }

    /// The guests that have [confirmed](super::Guest::confirm) for the next match, in the order of their seats.
    pub fn confirmed(&self) -> impl ExactSizeIterator<Item = ClientId> {
        self.state.lobby.applicants.iter().map(|applicant| applicant.client)
    }

    /// The guests that [watch](super::Guest::spectate) the match that is on.
    pub fn spectators(&self) -> impl ExactSizeIterator<Item = ClientId> {
        self.state.spectators.clients()
    }

    /// Begins a match with the guests that have confirmed. With the host and the bots they must be at least two, and
    /// within [`Rules::PLAYERS`].
    pub fn begin(&mut self, setup: Setup<G::Settings>) -> Result<(), Error> {
        let HostState { session, lobby: Lobby { applicants }, .. } = &mut self.state;
        if session.running().is_some() {
            return Err(Error::NotNow("a match is on, and must end before the next begins"));
        }
        if applicants.is_empty() && setup.bots == 0 {
            return Err(Error::NotNow("the host has nobody to play with: wait for a guest's `confirm`, or add a bot"));
        }
        let people = 1 + applicants.len();
        check_players::<G>(people.saturating_add(setup.bots), 2)?;
        let delay = match setup.rollback {
            Some(rollback) => rollback.delay,
            None => setup.delay.ticks(applicants.iter().map(|applicant| applicant.round_trip).collect(), G::HZ)?,
        };
        let config = setup.config::<G>(people, delay)?;
        let largest = config.settings.len().max(2 * PIECE_BYTES) + MESSAGE_OVERHEAD;
        Error::check_setting("limits.message_bytes", self.message_bytes as u64, largest as u64..=u64::MAX)?;
        let role = |seat: Seat| match seat.index() {
            0 => Role::Local,
            guest if guest < people => Role::Remote,
            _ => Role::Bot,
        };
        let mut sim = Simulation::new(config, role, None)?;
        (sim.shared, sim.countdown) = (true, Countdown::new(setup.countdown, Duration::ZERO));
        self.state.close();
        self.state.takes_late_players = setup.late_players;
        let HostState { session, lobby, table, spectators, uploads, .. } = &mut self.state;
        if let Some(ended) = &session.sim {
            uploads.outlive(ended);
        }
        spectators.begin(setup.spectators);
        table.seat(lobby.applicants.drain(..), &sim);
        session.begin(sim);
        Ok(())
    }

    /// Ends the match for all, at the same tick: once the inputs that the host has given are played and the last
    /// hashes compared. Go on with the loop until it has [ended](super::Event::Ended).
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
        self.state.unseat(Some(seat));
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
        match from_bytes(message.bytes)? {
            ToHost::Inputs(bytes) => self.read_inputs(client, &bytes)?,
            ToHost::Confirm(request, seed) => {
                self.stop_serving(client);
                let key = seed.key(server.channel_binding(client));
                if let Err(refusal) = self.confirm(client, request, key) {
                    self.outbox.push((client, ToGuest::Refused(request, refusal)));
                }
            }
            ToHost::Leave => {
                self.stop_serving(client);
                self.lobby.remove(|applicant| applicant.client == client, &mut self.session);
                let seat = self.table.guest_of(client).map(|guest| guest.seat);
                self.unseat(seat);
            }
            ToHost::AskForChallenge => {
                let challenge = self.challenge(client, server.channel_binding(client));
                self.outbox.push((client, ToGuest::Challenge(challenge)));
            }
            ToHost::Claim(request, Claim { proof, epoch, lacks }) => {
                self.stop_serving(client);
                let proves = self.verifier(client, proof, server);
                if let Err(refusal) = self.claim(client, request, proves, (epoch, lacks)) {
                    self.outbox.push((client, ToGuest::Refused(request, refusal)));
                }
            }
            ToHost::Resign(Claim { proof, epoch, .. }) => {
                let proves = self.verifier(client, proof, server);
                self.lobby.remove(|applicant| proves(applicant.key), &mut self.session);
                self.unseat(self.table.seat_of(proves, epoch));
            }
            ToHost::Spectate(_, _) if self.table.guest_of(client).is_some() => {
                return Err(violation("a guest that has a seat cannot watch"));
            }
            ToHost::Spectate(request, bookmark) => {
                self.stop_serving(client);
                self.lobby.remove(|applicant| applicant.client == client, &mut self.session);
                self.spectators.add(client, request, bookmark);
            }
            ToHost::Received(bytes) => {
                if self.uploads.acknowledge(client, bytes as usize)
                    && let (Some(guest), Some(sim)) = (self.table.guest_of(client), self.session.running())
                {
                    guest.note_loading(sim);
                }
            }
            ToHost::Checks(checks) => {
                if let Some(sim) = self.session.running() {
                    self.table.report(client, checks, sim)?;
                }
                self.close();
            }
        }
        Ok(())
    }

    /// Stops sending a client the match that it was in, as it has asked for something else.
    fn stop_serving(&mut self, client: ClientId) {
        self.spectators.remove(|spectator| spectator == client);
        self.uploads.cancel(client);
    }

    fn confirm(&mut self, client: ClientId, request: RequestId, key: SeatKey) -> Result<(), Refusal> {
        match self.session.running() {
            Some(sim) if self.takes_late_players => {
                let applicant = Applicant { client, request, key, round_trip: Duration::ZERO };
                return self.table.seat_late(applicant, sim, &mut self.uploads, &mut self.outbox);
            }
            Some(_) => return Err(Refusal::Begun),
            None => {}
        }
        self.lobby.remove(|applicant| applicant.client == client, &mut self.session);
        if self.lobby.applicants.len() + 1 >= *G::PLAYERS.end() {
            return Err(Refusal::Full);
        }
        self.lobby.add(client, request, key, &mut self.session);
        Ok(())
    }

    /// Gives a connection what its key holds: a seat, a place in the lobby, or the news of how its match ended.
    fn claim(
        &mut self,
        client: ClientId,
        request: RequestId,
        proves: impl Fn(SeatKey) -> bool,
        (epoch, lacks): (Option<u32>, Lacks),
    ) -> Result<(), Refusal> {
        if let Some(farewell) = epoch.and_then(|epoch| self.table.farewell(&proves, epoch)) {
            self.outbox.push((client, farewell));
            return Ok(());
        }
        if let Some(sim) = self.session.running() {
            return self.table.claim(
                (client, request),
                proves,
                (epoch, lacks),
                sim,
                &mut self.uploads,
                &mut self.outbox,
            );
        }
        if self.lobby.claim(client, request, proves, &mut self.session) { Ok(()) } else { Err(Refusal::UnknownKey) }
    }

    fn unseat(&mut self, seat: Option<Seat>) {
        if let (Some(seat), Some(sim)) = (seat, self.session.running()) {
            self.table.unseat(seat, sim, &mut self.outbox);
        }
    }

    /// What this connection must sign to prove a key.
    fn challenge(&mut self, client: ClientId, binding: Option<[u8; 32]>) -> Challenge {
        self.secret.get_or_insert_with(SeatKey::generate).challenge(client, binding)
    }

    /// Tells whether a key is the one that a connection's proof was made with.
    fn verifier(&mut self, client: ClientId, proof: Proof, server: &Server) -> impl Fn(SeatKey) -> bool + use<G> {
        let binding = server.channel_binding(client);
        let (challenge, is_relayed) = (self.challenge(client, binding), proof.is_relayed(binding));
        move |key| !is_relayed && key.verifies(challenge, &proof)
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
        self.lobby.update(server, &mut self.session);
        if !self.spectators.is_empty() {
            self.spectators.remove(|client| !server.is_connected(client));
        }
        for guest in &mut self.table.guests {
            guest.client.take_if(|client| !server.is_connected(*client));
        }
    }

    /// Answers spectators, and queues the next pieces for them and for the players that have joined late.
    fn serve(&mut self, server: &Server) {
        let Self { session, table, spectators, uploads, outbox, .. } = self;
        spectators.update(session.sim.as_ref(), table, uploads, outbox);
        if let Some(sim) = &session.sim {
            uploads.send(sim, server, outbox);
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
        let mut send = |server: &mut Server, client, way, bytes: &[u8]| {
            if let Err(error) = self.pipe.send_anyway(client, way, bytes) {
                server.disconnect(client, Reason::Limit(error.to_string()));
            }
        };
        if let Some(sim) = session.running() {
            sim.countdown.end_frame();
            table.update(sim, outbox);
            table.relay(sim, |client, packet| match packet {
                Packet::Datagram(bytes) => send(server, client, Way::Lossy, bytes),
                Packet::Piece(bytes) => outbox.push((client, ToGuest::Inputs(bytes.into()))),
            });
        }
        self.state.close();
        if !(self.state.spectators.is_empty() && self.state.uploads.is_empty()) {
            self.state.serve(server);
        }
        for (client, message) in self.state.outbox.drain(..) {
            send(server, client, Way::Urgent, &to_bytes(&message));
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
