//! How clients come and go.

use super::session::{CatchUp, JoinState, Session};
use super::{Server, ServerEvent};
use crate::ids::Seat;
use crate::wire::{Control, Hello, Peer, Welcome};
use crate::{ConnectionId, Error, PlayerId, Reason, Tick};
use lync_codec::ClientId;

/// However small the game, this many connections can be in their handshake or waiting for approval.
const MIN_WAITING_ROOM: usize = 1024;

/// A connection that is still to be told goodbye, which cannot happen while its transport is handing over input.
pub(super) struct Departure {
    pub transport: usize,
    pub peer: Peer,
    through: Tick,
    reason: Reason,
}

impl Server {
    /// Lets in a client that [asked](ServerEvent::Requested), as this player. If the player is already connected,
    /// that older connection ends with [`Reason::Replaced`].
    ///
    /// If the server has filled up meanwhile, the client is told so and the result is [`Error::Full`].
    pub fn approve(&mut self, client: ClientId, player: PlayerId) -> Result<(), Error> {
        let seat =
            self.roster.seat(client).filter(|&seat| self.sessions[seat].join_state == JoinState::AwaitingApproval);
        let seat = seat.ok_or(Error::NotWaiting(client))?;
        if let Some(older) = self.client_of(player) {
            self.disconnect(older, Reason::Replaced);
        }
        self.admit(seat, Some(player)).map_err(|reason| {
            self.disconnect(client, reason);
            Error::Full
        })
    }

    /// Turns a client away, and tells it why.
    pub fn refuse(&mut self, client: ClientId, reason: impl Into<String>) {
        self.disconnect(client, Reason::Refused(reason.into()));
    }

    /// Puts a client out at once, and tells it why. What was not flushed yet does not reach it.
    pub fn kick(&mut self, client: ClientId, reason: impl Into<String>) {
        self.disconnect(client, Reason::Kicked(reason.into()));
    }

    /// Ends a client's connection at once, with any reason. An entry uses it for a client that breaks its rules.
    pub fn disconnect(&mut self, client: ClientId, reason: Reason) {
        if let Some(seat) = self.roster.seat(client) {
            self.dismiss(seat, reason);
            self.say_goodbyes();
        }
    }

    pub(super) fn open(&mut self, transport: usize, connection: ConnectionId) {
        let waiting = self.roster.len() - self.roster.joined_count();
        if self.closed || waiting >= self.config.max_clients.max(MIN_WAITING_ROOM) {
            let reason = if self.closed { Reason::ShutDown } else { Reason::Full };
            self.meter.left(false, &reason);
            self.departures.push(Departure { transport, peer: Peer::new(connection), through: Tick::ZERO, reason });
            return;
        }
        let (seat, client) = self.roster.arrive();
        self.sessions.put(seat, Session::new(client, transport, connection, self.now, &self.config));
        self.buffers.note(|ledger| ledger.open(seat, self.tick, 0));
        self.deadlines.push_back((self.now.saturating_add(self.config.timeout), client));
        let seats = &mut self.transports[transport].seats;
        seats.resize(seats.len().max(connection.0 as usize + 1), None);
        seats[connection.0 as usize] = Some(seat);
    }

    pub(super) fn greet(&mut self, seat: Seat, hello: Hello) -> Result<(), Reason> {
        if let Some(difference) = self.description.difference(&hello.description) {
            return Err(Reason::Schema(difference.to_string()));
        }
        if hello.token.len() > Hello::MAX_TOKEN {
            return Err(Reason::Limit(format!("a token can have at most {} bytes", Hello::MAX_TOKEN)));
        }
        if !self.config.approval {
            return self.admit(seat, None);
        }
        // A full server still asks the game, since this may be a player who is replacing a dead connection.
        self.sessions[seat].join_state = JoinState::AwaitingApproval;
        self.report(ServerEvent::Requested { client: self.roster.client(seat), token: hello.token });
        Ok(())
    }

    fn admit(&mut self, seat: Seat, player: Option<PlayerId>) -> Result<(), Reason> {
        if self.roster.joined_count() >= self.config.max_clients {
            return Err(Reason::Full);
        }
        self.roster.join(seat);
        let session = &mut self.sessions[seat];
        let (client, tick, limits) = (session.client, self.tick - 1, self.config.limits.for_clients());
        let welcome = Welcome { client, player, tick, tick_hz: self.config.tick_hz, limits };
        session.peer.start(tick);
        session.peer.say(&Control::Welcome(welcome).to_bytes());
        (session.join_state, session.player) = (JoinState::Joined, player);
        session.catch_up =
            if player.is_some() { CatchUp::Starting } else { CatchUp::Unannounced { polls: self.polls } };
        session.wake(seat, &mut self.active);
        self.players.extend(player.map(|player| (player, client)));
        tracing::info!(%client, ?player, "client joined");
        self.meter.joined();
        self.report(ServerEvent::Joined { client, player });
        Ok(())
    }

    /// Forgets a client, and queues its goodbye.
    pub(super) fn dismiss(&mut self, seat: Seat, reason: Reason) {
        let session = self.sessions.take(seat);
        let (client, player, through) = (session.client, session.player, session.sent_through(self.tick - 1));
        self.roster.leave(seat);
        self.buffers.note(|ledger| ledger.close(seat, session.peer.bytes_sent));
        self.transports[session.transport].seats[session.peer.connection.0 as usize] = None;
        if let Some(player) = player {
            self.players.remove(&player);
        }
        tracing::info!(%client, %reason, "client left");
        self.meter.left(session.join_state == JoinState::Joined, &reason);
        self.report(match session.join_state {
            JoinState::Joined => ServerEvent::Left { client, player, reason: reason.clone() },
            JoinState::AwaitingHello | JoinState::AwaitingApproval => {
                ServerEvent::TurnedAway { client, reason: reason.clone() }
            }
        });
        self.departures.push(Departure { transport: session.transport, peer: session.peer, through, reason });
    }

    pub(super) fn say_goodbyes(&mut self) {
        for Departure { transport, peer, through, reason } in self.departures.drain(..) {
            let sent = peer.close(&mut *self.transports[transport].attached.transport, through, &reason);
            self.buffers.note(|ledger| ledger.bytes_to_departed += sent as u64);
        }
    }

    pub(super) fn dismiss_latecomers(&mut self) {
        while let Some(&(deadline, client)) = self.deadlines.front() {
            match self.roster.seat(client).filter(|&seat| !self.roster.has_joined(seat)) {
                Some(_) if deadline >= self.now => break,
                Some(seat) => self.dismiss(seat, Reason::TimedOut),
                None => {}
            }
            self.deadlines.pop_front();
        }
    }

    pub(super) fn dismiss_all(&mut self) {
        let seats: Vec<Seat> = self.sessions.iter().map(|(seat, _)| seat).collect();
        seats.into_iter().for_each(|seat| self.dismiss(seat, Reason::ShutDown));
        self.say_goodbyes();
        self.transports.iter_mut().for_each(|port| port.attached.transport.flush());
        self.meter.export();
    }

    /// Sends a joined client its welcome ahead of the flush, for the simulator, which tells its user of the join.
    pub(crate) fn welcome_now(&mut self, client: ClientId) {
        let Some(seat) = self.roster.seat(client).filter(|&seat| self.roster.has_joined(seat)) else { return };
        let session = &mut self.sessions[seat];
        session.catch_up = CatchUp::Starting;
        session.peer.send_control(&mut *self.transports[session.transport].attached.transport);
        self.meter.bytes_sent += session.peer.bytes_sent;
    }

    /// The client on a connection of the first transport, which in the simulator is the simulated one.
    pub(crate) fn client_on(&self, connection: ConnectionId) -> Option<ClientId> {
        Some(self.roster.client((*self.transports.first()?.seats.get(connection.0 as usize)?)?))
    }
}
