//! All that one end remembers about a connection, and the headers of its datagrams.

use super::acks::{self, ReceivedNumbers};
use super::flight::Flight;
use super::frames::{FrameReader, FrameWriter};
use super::messages::MessageQueue;
use super::numbers::{ReadNumbers, WriteNumbers, widen};
use super::{Buffers, Control, Packer};
use crate::parts::{Section, Sections};
use crate::{ConnectionId, Reason, SendCapacity, Tick, Transport};
use lync_codec::{BitReader, BitWriter, DecodeError, Sink, Source};
use std::time::Duration;

/// A client acknowledges at least one state frame in this many. The server needs no acknowledgement of a frame that
/// changes only reliable fields, except to know that the client is still reading.
pub(crate) const FRAMES_PER_ACK: u32 = 16;

/// The other end of a connection: what it has been sent, what it has confirmed, and what waits for it.
pub(crate) struct Peer {
    pub connection: ConnectionId,
    pub flight: Flight,
    pub received: ReceivedNumbers,
    pub messages: MessageQueue,
    pub reader: FrameReader,
    pub(super) writer: FrameWriter,
    /// Control frames that go first in the next flush.
    pub(super) control: Vec<u8>,
    /// Whether the next flush must acknowledge something.
    pub owes_ack: bool,
    /// The tick of the last state frame that was sent.
    pub state_sent: Tick,
    /// The tick of the last state frame that the client has applied, as far as this end knows.
    pub state_applied: Tick,
    /// The latest tick on a datagram that arrived.
    latest_tick: Tick,
    pub bytes_sent: u64,
    pub bytes_received: u64,
}

/// The header of a datagram that carries sections.
#[derive(Clone, Copy)]
pub(crate) struct BodyHeader {
    pub number: u64,
    pub tick: Tick,
}

impl Peer {
    pub fn new(connection: ConnectionId) -> Self {
        Self {
            connection,
            flight: Flight::default(),
            received: ReceivedNumbers::default(),
            messages: MessageQueue::default(),
            reader: FrameReader::default(),
            writer: FrameWriter::default(),
            control: Vec::new(),
            owes_ack: false,
            state_sent: Tick::ZERO,
            state_applied: Tick::ZERO,
            latest_tick: Tick::ZERO,
            bytes_sent: 0,
            bytes_received: 0,
        }
    }

    /// Starts every counter at the tick of the welcome, which both ends know.
    pub fn start(&mut self, tick: Tick) {
        (self.flight, self.received) = (Flight::starting_at(tick), ReceivedNumbers::starting_at(tick.0));
        (self.reader.tick, self.writer.tick) = (tick, tick);
        (self.state_sent, self.state_applied, self.latest_tick) = (tick, tick, tick);
    }

    /// Queues a control frame.
    pub fn say(&mut self, frame: &[u8]) {
        FrameWriter::control(&mut self.control, frame);
    }

    /// Sends the control frames alone, during the handshake.
    pub fn send_control(&mut self, transport: &mut dyn Transport) {
        if !self.control.is_empty() {
            self.bytes_sent += self.control.len() as u64;
            transport.send_stream(self.connection, &std::mem::take(&mut self.control));
        }
    }

    /// Whether a flush has anything to send, apart from state.
    #[inline]
    pub fn has_unsent(&self) -> bool {
        self.owes_ack || !self.messages.is_empty() || !self.control.is_empty()
    }

    /// A word from each of its parts that a flush uses and that [`has_unsent`](Self::has_unsent) may not read.
    #[inline]
    pub fn prefetch_word(&self) -> u64 {
        self.flight.next() ^ self.writer.tick.0 ^ self.control.len() as u64 ^ self.messages.unsent() as u64
    }

    /// Sends the reliable messages that may leave and a goodbye, whatever the capacity, and closes the connection.
    /// Returns the bytes of those.
    pub fn close(mut self, transport: &mut dyn Transport, through: Tick, reason: &Reason) -> usize {
        let (mut buffers, capacity) = (Buffers::default(), SendCapacity { bytes: usize::MAX / 16, datagram: 0 });
        let mut out = Packer::new(&mut self, transport, &mut buffers, capacity, Tick::ZERO, Duration::ZERO);
        out.reliable_messages(through, |_| true);
        out.control(&Control::Goodbye(reason.clone().shortened()));
        let sent = out.finish();
        transport.close_with(self.connection, reason);
        sent
    }

    /// Starts a datagram with the acknowledgement that is owed.
    #[inline]
    pub(super) fn write_ack(&mut self, out: &mut BitWriter) {
        self.owes_ack = false;
        out.put_bool(true);
        self.received.write(out);
        // Only a client reports `state_applied`. It sends no state, so on a client alone that tick passes `state_sent`.
        let tells_state = self.state_applied > self.state_sent;
        out.put_bool(tells_state);
        if tells_state {
            out.put(self.state_applied.0 & 0xffff_ffff, 32);
        }
    }

    /// The size of what [`write_body`](Self::write_body) would write.
    #[inline]
    pub(super) fn body_bits(&self, tick: Tick) -> usize {
        2 + if self.flight.has_short_header(tick) { 32 } else { self.long_header_bits(tick) }
    }

    fn long_header_bits(&self, tick: Tick) -> usize {
        super::gamma_bits(self.flight.next(), 24) + super::gamma_bits(tick.0, 24)
    }

    #[inline]
    pub(super) fn write_body(&mut self, out: &mut BitWriter, tick: Tick, now: Duration) {
        if self.flight.has_short_header(tick) {
            out.put(0b01 | (self.flight.next() & 0xffff) << 2 | (tick.0 & 0xffff) << 18, 34);
        } else {
            out.put(0b11, 2);
            out.put_gamma(self.flight.next(), 24);
            out.put_gamma(tick.0, 24);
        }
        self.flight.open(tick, now);
    }

    /// Takes in a datagram's acknowledgement. Returns its body, unless it has none or is a duplicate.
    pub fn read_header(&mut self, input: &mut BitReader, now: Duration) -> Result<Option<BodyHeader>, DecodeError> {
        let has_ack = input.take_bool()?;
        if has_ack {
            acks::read(input, self.flight.next(), |numbers| self.flight.ack(numbers, now))?;
            if input.take_bool()? {
                let behind = (self.state_sent.0 as u32).wrapping_sub(input.take(32)? as u32);
                self.state_applied = self.state_applied.max(self.state_sent - behind.into());
            }
        }
        if !input.take_bool()? {
            input.finish()?;
            return if has_ack { Ok(None) } else { Err(DecodeError::invalid("a datagram says nothing")) };
        }
        let body = if input.take_bool()? {
            BodyHeader { number: input.take_gamma(24)?, tick: Tick(input.take_gamma(24)?) }
        } else {
            let number = widen(input.take(16)?, self.received.end());
            BodyHeader { number, tick: Tick(widen(input.take(16)?, self.latest_tick.0)) }
        };
        if body.tick > Tick::LAST || body.number > Tick::LAST.0 {
            return Err(DecodeError::invalid("a datagram's number or tick is out of range"));
        }
        self.latest_tick = self.latest_tick.max(body.tick);
        Ok((!self.received.has_seen(body.number)).then_some(body))
    }

    /// Records a datagram as received, so that the next flush acknowledges it.
    pub fn accept(&mut self, body: BodyHeader) {
        self.received.insert(body.number);
        self.owes_ack = true;
    }
}

/// Reads the start of the next section of a datagram or state frame. The zeros that pad the last byte end the list.
#[inline]
pub(crate) fn next_section(input: &mut BitReader, sections: Sections) -> Result<Option<Section>, DecodeError> {
    if input.peek() & 1 == 0 {
        return input.finish().map(|()| None);
    }
    let number = input.take(1 + sections.bits())? >> 1;
    sections.section(number as usize).map(Some).ok_or_else(|| DecodeError::invalid("a section belongs to no entry"))
}

/// Reads a pipe's section of a datagram.
pub(crate) fn take_message<'a>(input: &mut BitReader, buffer: &'a mut Vec<u8>) -> Result<&'a [u8], DecodeError> {
    let size = input.take_at_most(4, crate::pipe::MAX_LOSSY_STAMPED, "the size of a lossy message")?;
    if buffer.len() < size {
        buffer.resize(size, 0);
    }
    input.take_bytes(&mut buffer[..size])?;
    Ok(&buffer[..size])
}
