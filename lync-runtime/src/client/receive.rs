//! Taking in what the server sends. Bytes that make no sense end the connection.

use super::pacer::Pacer;
use super::references::ReferenceResolver;
use super::{Client, ClientEvent, Connection, Progress};
use crate::parts::Section;
use crate::pipe::OVERHEAD;
use crate::schema::Hook;
use crate::wire::{Control, FRAMES_PER_ACK, Frame, Welcome, next_section};
use crate::{ClientEntry, ClientParts, Config, ConnectionId, Incoming, Reason, Received, Tick};
use lync_codec::BitReader;

impl Client {
    pub(crate) fn receive_into(&mut self, entries: &mut [&mut dyn ClientEntry]) {
        let mut parts = ClientParts::of(entries);
        if let Some(mut connection) = self.connection.take() {
            connection.capacity = None;
            let elapsed = connection.attached.elapsed();
            self.now += elapsed.unwrap_or_default();
            self.missing_call.received(elapsed);
            let mut transport = connection.attached.lend();
            let mut outcome = Ok(());
            transport.receive(&mut |id, incoming| {
                connection.open &= !matches!(incoming, Incoming::Closed(_));
                if outcome.is_ok() {
                    outcome = self.handle(&mut connection, id, incoming, &mut parts);
                }
            });
            // Early datagrams are applied even after a goodbye, since the server counts on every value that was
            // acknowledged.
            let outcome = outcome.and(connection.datagrams.catch_up_with_stream(&connection.peer, &mut parts));
            self.references.show_arrivals(&mut parts);
            connection.attached.transport = transport;
            self.connection = Some(connection);
            if let Err(reason) = outcome {
                self.disconnect_with(reason);
            }
        }
        for (pipe, mailbox) in &mut parts.mailboxes {
            mailbox.received(parts.pipes[*pipe], self);
        }
        self.receives += 1;
        if self.receives.is_multiple_of(crate::shrink::PERIOD) {
            for (mirror, sink) in &mut parts.sets {
                mirror.shrink(&mut **sink);
            }
        }
        drop(parts);
        for entry in entries.iter_mut() {
            entry.run(Hook::Received, self);
        }
    }

    fn handle(
        &mut self,
        connection: &mut Connection,
        id: ConnectionId,
        incoming: Incoming,
        parts: &mut ClientParts,
    ) -> Result<(), Reason> {
        let peer = &mut connection.peer;
        match incoming {
            Incoming::Opened => {
                (connection.open, peer.connection) = (true, id);
                if self.hello.token.len() > Self::MAX_TOKEN {
                    return Err(Reason::Limit(format!("a token can have at most {} bytes", Self::MAX_TOKEN)));
                }
                peer.say(&self.hello.to_bytes());
            }
            Incoming::Stream(bytes) => {
                peer.bytes_received += bytes.len() as u64;
                peer.reader.feed(bytes);
                self.read_frames(connection, parts)?;
            }
            // A datagram that overtakes the welcome is ignored, so the server counts it as lost.
            Incoming::Datagram(bytes) => {
                peer.bytes_received += bytes.len() as u64;
                if connection.welcome.is_some() {
                    self.tick = self.tick.max(connection.datagrams.read(bytes, peer, parts, self.now)?);
                }
            }
            Incoming::Closed(closure) => return Err(closure.into()),
        }
        Ok(())
    }

    fn read_frames(&mut self, connection: &mut Connection, parts: &mut ClientParts) -> Result<(), Reason> {
        loop {
            let Connection { peer, welcome, unacknowledged, .. } = connection;
            let max_message = welcome.as_ref().map_or(0, |welcome| welcome.limits.message_bytes);
            match (peer.reader.next(*Config::BUDGETS.end(), max_message)?, welcome.is_some()) {
                (None, _) => return Ok(()),
                (Some(Frame::State(tick, bytes)), true) => {
                    *unacknowledged += 1;
                    if self.read_state(tick, bytes, parts)? || *unacknowledged == FRAMES_PER_ACK {
                        (peer.owes_ack, *unacknowledged) = (true, 0);
                    }
                    peer.state_applied = tick;
                }
                (Some(Frame::Message { pipe, tick, bytes }), true) => {
                    self.tick = self.tick.max(tick);
                    connection.delivered += (bytes.len() + OVERHEAD) as u64;
                    parts.pipes.get_mut(pipe).ok_or_else(unexpected)?.deliver(Received {
                        tick,
                        reliable: true,
                        bytes,
                    })?;
                }
                (Some(Frame::Control(bytes)), welcomed) => match (Control::from_bytes(bytes)?, welcomed) {
                    (Control::Goodbye(reason), _) => return Err(reason.shortened()),
                    (Control::Welcome(welcome), false) => self.accept_welcome(connection, welcome, parts)?,
                    (Control::CatchUp(total), true) => self.start_catch_up(total),
                    (Control::Synced, true) => self.finish_catch_up(parts),
                    _ => return Err(unexpected()),
                },
                (Some(_), false) => return Err(unexpected()),
            }
        }
    }

    fn accept_welcome(
        &mut self,
        connection: &mut Connection,
        welcome: Welcome,
        parts: &mut ClientParts,
    ) -> Result<(), Reason> {
        let Welcome { client, player, tick, tick_hz, limits } = welcome;
        let config = Config { tick_hz, limits, ..Config::default() };
        config.check().map_err(|error| Reason::Protocol(error.to_string()))?;
        if tick > Tick::LAST {
            return Err(Reason::Protocol("the welcome's tick is out of range".into()));
        }
        (self.tick, self.tick_hz, self.tick_period) = (tick, tick_hz, config.tick_period());
        connection.peer.start(tick);
        connection.welcome = Some(welcome);
        self.references = ReferenceResolver::default();
        for (mirror, sink) in &mut parts.sets {
            mirror.restart(&mut **sink, tick_hz);
        }
        for pipe in &mut parts.pipes {
            pipe.limits = limits;
        }
        self.queues.lock().limits = limits;
        connection.pacer = Pacer::new(&limits, self.queued_bytes());
        tracing::info!(%client, "connected");
        self.events.push(ClientEvent::Connected { client, player });
        Ok(())
    }

    /// Applies a state frame. Returns whether the server needs to hear that it has arrived.
    fn read_state(&mut self, tick: Tick, bytes: &[u8], parts: &mut ClientParts) -> Result<bool, Reason> {
        self.tick = self.tick.max(tick);
        let (mut input, mut wants_ack) = (BitReader::new(bytes), false);
        while let Some(section) = next_section(&mut input, parts.sections())? {
            let Section::Set(set) = section else { return Err(unexpected()) };
            let (mirror, sink) = &mut parts.sets[usize::from(set)];
            let applied = mirror.read_op(&mut input, &mut **sink, tick)?;
            wants_ack |= applied.wants_ack;
            self.progress.received = self.progress.total.min(self.progress.received.saturating_add(applied.added));
        }
        self.references.show_arrivals(parts);
        Ok(wants_ack)
    }

    /// If one is under way already, what has arrived goes on counting, so that a loading bar does not start again.
    fn start_catch_up(&mut self, to_come: u64) {
        let received = if self.progress.synced { 0 } else { self.progress.received };
        self.progress = Progress { received, total: received.saturating_add(to_come), synced: false };
    }

    fn finish_catch_up(&mut self, parts: &mut ClientParts) {
        for (mirror, sink) in &mut parts.sets {
            mirror.sweep(&mut **sink, self.tick);
        }
        self.references.show_arrivals(parts);
        for (_, sink) in &mut parts.sets {
            sink.drop_replaced(self.tick);
        }
        self.progress = Progress { received: self.progress.total, synced: true, ..self.progress };
        // Consecutive `Synced` events are merged, so that they cannot pile up in a game that never reads its events.
        if self.events.last() != Some(&ClientEvent::Synced) {
            self.events.push(ClientEvent::Synced);
        }
    }
}

fn unexpected() -> Reason {
    Reason::Protocol("a server may not send such a frame at this point".into())
}
