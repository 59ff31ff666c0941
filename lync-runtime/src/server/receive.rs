//! Taking in what clients send. None of it is trusted: an error ends that one connection.

use super::Server;
use super::session::JoinState;
use crate::ids::Seat;
use crate::parts::Section;
use crate::wire::{Control, Frame, FrameWriter, Hello, next_section, take_message};
use crate::{ConnectionId, Incoming, Reason, Received, ServerEntry, ServerParts};
use lync_codec::BitReader;

impl Server {
    pub(crate) fn receive_into(&mut self, entries: &mut [&mut dyn ServerEntry]) {
        let elapsed = self.transports.iter_mut().filter_map(|port| port.attached.elapsed()).max();
        self.now += elapsed.unwrap_or_default();
        if let Some(network) = &self.local {
            network.set_time(self.now, self.transports.iter().find_map(|port| port.attached.transport.stopwatch()));
        }

        let mut parts = ServerParts::of(entries);
        for index in 0..self.transports.len() {
            let mut transport = self.transports[index].attached.lend();
            transport.receive(&mut |connection, incoming| self.handle(index, connection, incoming, &mut parts));
            self.transports[index].attached.transport = transport;
        }
        self.release_rejections();
        for (entry, pipe, mailbox) in &mut parts.mailboxes {
            mailbox.received(parts.pipes[*pipe], self, *entry);
        }
        parts.pipes.iter_mut().for_each(|pipe| pipe.sweep(self));
        drop(parts);
        self.dismiss_latecomers();
        self.say_goodbyes();
        entries.iter_mut().for_each(|entry| entry.received(self));
    }

    fn handle(&mut self, transport: usize, connection: ConnectionId, incoming: Incoming, parts: &mut ServerParts) {
        let seat = self.transports[transport].seats.get(connection.0 as usize).copied().flatten();
        let closed = matches!(incoming, Incoming::Closed(_));
        if let Incoming::Stream(bytes) | Incoming::Datagram(bytes) = incoming {
            self.meter.bytes_received += bytes.len() as u64;
            self.buffers.note(|ledger| ledger.receive(seat, bytes.len()));
        }
        let outcome = match (incoming, seat) {
            (Incoming::Opened, None) => return self.open(transport, connection),
            (Incoming::Stream(bytes), Some(seat)) => self.read_stream(seat, bytes, parts),
            (Incoming::Datagram(bytes), Some(seat)) => self.read_datagram(seat, bytes, parts),
            (Incoming::Closed(closure), _) => Err(closure.into()),
            _ => Ok(()),
        };
        if let (Err(reason), Some(seat)) = (outcome, seat) {
            self.dismiss(seat, reason);
        }
        if closed {
            // The transport may give this number to a new connection, which must not get the goodbye.
            self.departures.retain(|gone| (gone.transport, gone.peer.connection) != (transport, connection));
        }
    }

    fn read_stream(&mut self, seat: Seat, bytes: &[u8], parts: &mut ServerParts) -> Result<(), Reason> {
        self.sessions[seat].peer.reader.feed(bytes);
        loop {
            let (session, limits) = (&mut self.sessions[seat], &self.config.limits);
            let (max_frame, max_message) = match session.join_state {
                JoinState::AwaitingHello => (self.max_hello, 0),
                JoinState::AwaitingApproval => (FrameWriter::MAX_PIECE, 0),
                JoinState::Joined => (FrameWriter::MAX_PIECE, limits.message_bytes),
            };
            match (session.peer.reader.next(max_frame, max_message)?, session.join_state) {
                (None, _) => return Ok(()),
                (Some(Frame::Control(bytes)), JoinState::AwaitingHello) => {
                    let hello = Hello::from_bytes(bytes)?;
                    self.greet(seat, hello)?;
                }
                (Some(Frame::Control(bytes)), _) => {
                    return Err(match Control::from_bytes(bytes)? {
                        // A client's own account of why it leaves could be anything, so it is only logged.
                        Control::Goodbye(claim) => {
                            tracing::debug!(client = %session.client, %claim, "client said goodbye");
                            Reason::Quit
                        }
                        _ => unexpected(),
                    });
                }
                (Some(Frame::Message { pipe, tick, bytes }), JoinState::Joined) => {
                    session.allowance.spend(bytes.len(), self.now, &self.config)?;
                    self.buffers.note(|ledger| ledger.hear(pipe, bytes.len()));
                    let message = Received { tick: tick.min(self.tick), reliable: true, bytes };
                    parts.pipes.get_mut(pipe).ok_or_else(unexpected)?.deliver(session.client, message)?;
                }
                (Some(_), _) => return Err(unexpected()),
            }
        }
    }

    fn read_datagram(&mut self, seat: Seat, bytes: &[u8], parts: &mut ServerParts) -> Result<(), Reason> {
        let session = &mut self.sessions[seat];
        if session.join_state != JoinState::Joined {
            return Err(unexpected());
        }
        let mut input = BitReader::new(bytes);
        let Some(body) = session.peer.read_header(&mut input, self.now)? else { return Ok(()) };
        let mut buffer = [0; crate::pipe::MAX_LOSSY_STAMPED];
        while let Some(section) = next_section(&mut input, parts.sections())? {
            let Section::Pipe(pipe) = section else { return Err(unexpected()) };
            let bytes = take_message(&mut input, &mut buffer)?;
            session.allowance.spend(bytes.len(), self.now, &self.config)?;
            self.buffers.note(|ledger| ledger.hear(pipe.into(), bytes.len()));
            let message = Received { tick: body.tick.min(self.tick), reliable: false, bytes };
            parts.pipes[usize::from(pipe)].deliver(session.client, message)?;
        }
        session.peer.accept(body);
        session.wake(seat, &mut self.active);
        Ok(())
    }
}

fn unexpected() -> Reason {
    Reason::Protocol("a client may not send such a frame or datagram at this point".into())
}
