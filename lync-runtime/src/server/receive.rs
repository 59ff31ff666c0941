//! Taking in what clients send. None of it is trusted: an error ends that one connection.

use super::session::{JoinState, Session};
use super::{Server, ServerEvent};
use crate::ids::Seat;
use crate::parts::Section;
use crate::wire::{Buffers, Control, Frame, FrameWriter, Hello, next_section, take_message};
use crate::{Closure, Config, ConnectionId, Incoming, Reason, Received, ServerEntry, ServerParts, Tick};
use lync_codec::BitReader;
use std::time::Duration;

impl Server {
    /// The phases of a `receive`.
    pub(crate) fn receive_into(&mut self, entries: &mut [&mut dyn ServerEntry]) {
        let elapsed = self.transports.elapsed();
        self.now += elapsed.unwrap_or_default();
        self.transports.set_local_time(self.now);
        if self.transports.len() > 0 {
            self.missing_call.received(elapsed);
        }

        let mut parts = ServerParts::of(entries);
        for index in 0..self.transports.len() {
            let mut transport = self.transports.lend(index);
            transport.receive(&mut |connection, incoming| self.handle(index, connection, incoming, &mut parts));
            self.transports.give_back(index, transport);
        }
        if !self.leavers.is_empty() {
            self.read_leavers(&mut parts);
        }
        // Reports that have waited go ahead of those that the mailboxes are about to make.
        self.rejections
            .release(self.now, |rejection| self.events.push(ServerEvent::Rejected(rejection), &mut self.meter));
        for (entry, pipe, mailbox) in &mut parts.mailboxes {
            mailbox.received(parts.pipes[*pipe], self, *entry);
        }
        for pipe in &mut parts.pipes {
            pipe.sweep(self);
        }
        drop(parts);
        // A hello that arrived during a stall of the game has been read by now, so its client is not overdue.
        self.dismiss_overdue();
        self.say_goodbyes();
        for entry in entries {
            entry.run(crate::schema::Hook::Received, self);
        }
    }

    fn handle(&mut self, transport: usize, connection: ConnectionId, incoming: Incoming, parts: &mut ServerParts) {
        let seat = self.transports.seat(transport, connection);
        let closed = matches!(incoming, Incoming::Closed(_));
        if let Incoming::Stream(bytes) | Incoming::Datagram(bytes) = incoming {
            self.meter.bytes_received += bytes.len() as u64;
            self.buffers.note(|ledger| ledger.receive(seat, bytes.len()));
        }
        let outcome = match (incoming, seat) {
            (Incoming::Opened, None) => return self.open(transport, connection),
            (Incoming::Stream(bytes), Some(seat)) => self.handle_stream(seat, bytes, parts),
            (Incoming::Datagram(bytes), Some(seat)) => self.handle_datagram(seat, bytes, parts),
            // A client's own account of why it leaves could be anything.
            (Incoming::Closed(Closure::Goodbye(_)), _) => Err(Reason::Quit),
            (Incoming::Closed(closure), _) => Err(closure.into()),
            _ => Ok(()),
        };
        if let (Err(reason), Some(seat)) = (outcome, seat) {
            if closed && self.sessions[seat].join_state == JoinState::Leaving {
                self.outlast_connection(seat, reason);
            } else {
                self.dismiss(seat, reason);
            }
        }
        if closed {
            self.transports.cancel_goodbye(transport, connection);
        }
    }

    fn handle_stream(&mut self, seat: Seat, bytes: &[u8], parts: &mut ServerParts) -> Result<(), Reason> {
        let Session { peer, join_state, .. } = &mut self.sessions[seat];
        peer.reader.feed(bytes);
        // What comes from a leaver is read once in each `receive`.
        if *join_state != JoinState::Leaving {
            self.read_stream(seat, parts)?;
        }
        // Lync's own client gives up before this much waits. A piece's worth is allowed for its goodbye.
        let (session, most) = (&self.sessions[seat], self.config.limits.queued_bytes.saturating_mul(2));
        if session.join_state == JoinState::Leaving
            && session.peer.reader.unread().saturating_sub(FrameWriter::MAX_PIECE) > most
        {
            return Err(Reason::Limit(format!("over {most} bytes of messages came as the client left")));
        }
        Ok(())
    }

    pub(super) fn read_stream(&mut self, seat: Seat, parts: &mut ServerParts) -> Result<(), Reason> {
        let max_hello = self.handshakes.max_hello();
        while let Some(turn) = self.reader(seat).read_frames(max_hello, parts)? {
            match turn {
                Turn::Hello(hello) => self.greet(seat, hello)?,
                Turn::Leaving => self.start_leaving(seat),
            }
        }
        Ok(())
    }

    fn handle_datagram(&mut self, seat: Seat, bytes: &[u8], parts: &mut ServerParts) -> Result<(), Reason> {
        if self.reader(seat).read_datagram(bytes, parts)? {
            self.sessions[seat].wake(seat, &mut self.active);
        }
        Ok(())
    }

    #[inline]
    fn reader(&mut self, seat: Seat) -> SessionReader<'_> {
        let Self { sessions, config, tick, now, buffers, .. } = self;
        SessionReader { session: &mut sessions[seat], config, tick: *tick, now: *now, buffers }
    }
}

/// A frame that changes what may follow it.
enum Turn {
    Hello(Hello),
    Leaving,
}

/// Parses one client's input, and delivers its messages to the pipes.
struct SessionReader<'a> {
    session: &'a mut Session,
    config: &'a Config,
    tick: Tick,
    now: Duration,
    buffers: &'a mut Buffers,
}

impl SessionReader<'_> {
    /// Reads the whole frames that have arrived. It stops at a turn, and when a leaving client's rates are spent.
    fn read_frames(self, max_hello: usize, parts: &mut ServerParts) -> Result<Option<Turn>, Reason> {
        let session = self.session;
        let (max_frame, max_message) = match session.join_state {
            JoinState::AwaitingHello => (max_hello, 0),
            JoinState::AwaitingApproval => (FrameWriter::MAX_PIECE, 0),
            JoinState::Joined | JoinState::Leaving => (FrameWriter::MAX_PIECE, self.config.limits.message_bytes),
        };
        let is_leaving = session.join_state == JoinState::Leaving;
        while (!is_leaving || session.allowance.has_room(self.now, self.config))
            && let Some(frame) = session.peer.reader.next(max_frame, max_message)?
        {
            match (frame, session.join_state) {
                (Frame::Control(bytes), JoinState::AwaitingHello) => {
                    return Ok(Some(Turn::Hello(Hello::from_bytes(bytes)?)));
                }
                (Frame::Control(bytes), _) => match Control::from_bytes(bytes)? {
                    Control::Read(bytes) => session.peer.messages.note_read(bytes),
                    Control::Leaving if session.join_state == JoinState::Joined => {
                        session.join_state = JoinState::Leaving;
                        return Ok(Some(Turn::Leaving));
                    }
                    Control::Goodbye(claim) => {
                        // A client's own account of why it leaves could be anything, so it is only logged.
                        tracing::debug!(client = %session.client, %claim, "client said goodbye");
                        return Err(Reason::Quit);
                    }
                    _ => return Err(unexpected()),
                },
                (Frame::Message { pipe, tick, bytes }, JoinState::Joined | JoinState::Leaving) => {
                    if is_leaving {
                        session.allowance.overdraw(bytes.len(), self.now, self.config);
                    } else {
                        session.allowance.spend(bytes.len(), self.now, self.config)?;
                    }
                    self.buffers.note(|ledger| ledger.receive_message(pipe, bytes.len()));
                    let message = Received { tick: tick.min(self.tick), reliable: true, bytes };
                    parts.pipes.get_mut(pipe).ok_or_else(unexpected)?.deliver(session.client, message)?;
                }
                _ => return Err(unexpected()),
            }
        }
        Ok(None)
    }

    /// Returns whether the datagram must be acknowledged.
    fn read_datagram(self, bytes: &[u8], parts: &mut ServerParts) -> Result<bool, Reason> {
        let session = self.session;
        if session.join_state != JoinState::Joined {
            // One that the stream overtook is as good as lost.
            return if session.join_state == JoinState::Leaving { Ok(false) } else { Err(unexpected()) };
        }
        let mut input = BitReader::new(bytes);
        let Some(header) = session.peer.read_header(&mut input, self.now)? else { return Ok(false) };
        let mut buffer = std::mem::take(&mut self.buffers.message);
        while let Some(section) = next_section(&mut input, parts.sections())? {
            let Section::Pipe(pipe) = section else { return Err(unexpected()) };
            let bytes = take_message(&mut input, &mut buffer)?;
            session.allowance.spend(bytes.len(), self.now, self.config)?;
            self.buffers.note(|ledger| ledger.receive_message(pipe.into(), bytes.len()));
            let message = Received { tick: header.tick.min(self.tick), reliable: false, bytes };
            parts.pipes[usize::from(pipe)].deliver(session.client, message)?;
        }
        self.buffers.message = buffer;
        session.peer.accept(header);
        Ok(true)
    }
}

fn unexpected() -> Reason {
    Reason::Protocol("a client may not send such a frame or datagram at this point".into())
}
