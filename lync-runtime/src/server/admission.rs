//! How clients come and go. Each step keeps the roster, the sessions, the transports and the game's events in
//! agreement.

use super::session::{CatchUp, JoinState, Session};
use super::transports::Goodbye;
use super::{Server, ServerEvent};
use crate::ids::Seat;
use crate::wire::{Control, Hello, Peer, Welcome};
use crate::{ConnectionId, Error, PlayerId, Reason, Tick};
use lync_codec::ClientId;

/// However small the game, this many connections can be in their handshake or waiting for approval.
const MIN_PENDING: usize = 1024;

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
        if self.closed || waiting >= self.config.max_clients.max(MIN_PENDING) {
            let reason = if self.closed { Reason::ShutDown } else { Reason::Full };
            self.meter.left(false, &reason);
            self.transports.queue_goodbye(Goodbye {
                transport,
                peer: Peer::new(connection),
                through: Tick::ZERO,
                reason,
            });
            return;
        }
        let (seat, client) = self.roster.arrive();
        self.sessions.put(seat, Session::new(client, transport, connection, self.now, &self.config));
        self.buffers.note(|ledger| ledger.open(seat, self.tick, 0));
        self.handshakes.begin(client, self.now.saturating_add(self.config.timeout));
        self.transports.set_seat(transport, connection, Some(seat));
    }

    pub(super) fn greet(&mut self, seat: Seat, hello: Hello) -> Result<(), Reason> {
        self.handshakes.verify(&hello)?;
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
        self.roster.join(seat, player);
        let session = &mut self.sessions[seat];
        let (client, tick, limits) = (session.client, self.tick - 1, self.config.limits.for_clients());
        let welcome = Welcome { client, player, tick, tick_hz: self.config.tick_hz, limits };
        session.peer.start(tick);
        session.peer.say(&Control::Welcome(welcome).to_bytes());
        (session.join_state, session.player) = (JoinState::Joined, player);
        // A game that approves a client without reading its events knows of that client already.
        let is_known = player.is_some() && !self.events.reads.are_regular(self.tick, self.config.tick_hz);
        session.catch_up =
            if is_known { CatchUp::Starting } else { CatchUp::Unannounced { reads: self.events.reads.count } };
        session.wake(seat, &mut self.active);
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
        self.transports.set_seat(session.transport, session.peer.connection, None);
        tracing::info!(%client, %reason, "client left");
        self.meter.left(session.join_state.is_in_game(), &reason);
        self.report(match session.join_state {
            JoinState::Joined | JoinState::Leaving => ServerEvent::Left { client, player, reason: reason.clone() },
            JoinState::AwaitingHello | JoinState::AwaitingApproval => {
                ServerEvent::TurnedAway { client, reason: reason.clone() }
            }
        });
        self.transports.queue_goodbye(Goodbye { transport: session.transport, peer: session.peer, through, reason });
    }

    #[inline]
    pub(super) fn say_goodbyes(&mut self) {
        if self.transports.has_goodbyes() {
            let sent = self.transports.send_goodbyes();
            self.buffers.note(|ledger| ledger.bytes_to_departed += sent as u64);
        }
    }

    pub(super) fn dismiss_overdue(&mut self) {
        while let Some(seat) = self.handshakes.pop_overdue(self.now, &self.roster) {
            self.dismiss(seat, Reason::TimedOut);
        }
    }

    pub(super) fn dismiss_all(&mut self) {
        let seats: Vec<Seat> = self.sessions.iter().map(|(seat, _)| seat).collect();
        for seat in seats {
            self.dismiss(seat, Reason::ShutDown);
        }
        self.say_goodbyes();
        self.transports.flush();
        self.meter.export();
    }

    /// Sends a joined client its welcome without waiting for a flush, so that the simulator's `connect` takes no time.
    /// That call tells the game of the client, so its catch-up need not wait for the game to read its events.
    pub(crate) fn welcome_now(&mut self, client: ClientId) {
        let Some(seat) = self.roster.seat(client).filter(|&seat| self.roster.has_joined(seat)) else { return };
        let session = &mut self.sessions[seat];
        session.catch_up = CatchUp::Starting;
        session.peer.send_control(self.transports.get_mut(session.transport));
        self.meter.bytes_sent += session.peer.bytes_sent;
    }

    /// The client on a connection of the first transport, which in the simulator is the simulated one.
    pub(crate) fn client_on(&self, connection: ConnectionId) -> Option<ClientId> {
        Some(self.roster.client(self.transports.seat(0, connection)?))
    }
}
