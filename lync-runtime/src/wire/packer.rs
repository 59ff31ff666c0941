//! Fills one flush's stream bytes and datagrams for one peer, within a limit.

use super::frames::FrameWriter;
use super::numbers::{WriteNumbers, gamma_bits};
use super::time::Prerequisites;
use super::{Control, Message, Peer, Token, Waiting};
use crate::parts::{Section, Sections};
use crate::pipe::Way;
use crate::stats::Ledger;
use crate::{Config, SendCapacity, Tick, Transport};
use lync_codec::{BitWriter, Sink};
use std::time::Duration;

/// The buffers that a packer writes into. They are reused for every peer.
#[derive(Default)]
pub(crate) struct Buffers {
    pub sections: Sections,
    stream: Vec<u8>,
    state: BitWriter,
    datagram: BitWriter,
    /// Memory for one lossy message after another, as they arrive.
    pub message: Vec<u8>,
    pub ledger: Option<Box<Ledger>>,
}

impl Buffers {
    /// Counts something, if statistics are kept.
    #[inline(always)]
    pub fn note(&mut self, count: impl FnOnce(&mut Ledger)) {
        if let Some(ledger) = &mut self.ledger {
            count(ledger);
        }
    }
}

/// Sections are written into the state frame or into the open datagram. A datagram is sent as soon as it is full, and
/// the stream's bytes at the end.
pub(crate) struct Packer<'a> {
    pub peer: &'a mut Peer,
    pub tick: Tick,
    transport: &'a mut dyn Transport,
    buffers: &'a mut Buffers,
    now: Duration,
    capacity: SendCapacity,
    /// The most bytes that the whole flush may have. It differs for state and for messages.
    limit: usize,
    /// The number of this flush's first datagram.
    first_datagram: u64,
    /// The bytes of the datagrams that are finished.
    sealed: usize,
    /// Whether the open datagram has its number and tick, or only an acknowledgement.
    has_body: bool,
    /// How many bits are known to fit in the open datagram, which saves working that out for each section. Whatever
    /// uses up bytes elsewhere resets it to zero.
    spare: usize,
    state_overhead: usize,
    /// The bits of the datagrams' sections.
    carried: usize,
    /// How many bits, of those and of the state frame, have been charged to a set in the ledger.
    charged: usize,
}

impl<'a> Packer<'a> {
    #[inline(always)]
    pub fn new(
        peer: &'a mut Peer,
        transport: &'a mut dyn Transport,
        buffers: &'a mut Buffers,
        capacity: SendCapacity,
        tick: Tick,
        now: Duration,
    ) -> Self {
        if !peer.control.is_empty() {
            buffers.stream.extend(std::mem::take(&mut peer.control));
        }
        if peer.owes_ack && capacity.bytes.min(capacity.datagram) > 0 {
            peer.write_ack(&mut buffers.datagram);
        }
        let state_overhead = peer.writer.state_overhead(tick, capacity.bytes.min(*Config::BUDGETS.end()));
        Self {
            first_datagram: peer.flight.next(),
            peer,
            tick,
            transport,
            buffers,
            now,
            capacity,
            limit: capacity.bytes,
            sealed: 0,
            has_body: false,
            spare: 0,
            state_overhead,
            carried: 0,
            charged: 0,
        }
    }

    #[inline(always)]
    pub fn note(&mut self, count: impl FnOnce(&mut Ledger)) {
        self.buffers.note(count);
    }

    /// Charges this set, in the statistics, for all that was written since the last call. That is right only because
    /// sets are written before anything else.
    #[inline(always)]
    pub fn charge(&mut self, set: u16) {
        if let Some(ledger) = &mut self.buffers.ledger {
            let written = self.carried + self.buffers.state.len();
            ledger.charge(Section::Set(set), written - std::mem::replace(&mut self.charged, written));
        }
    }

    /// Limits the whole flush, including what is already written, to `bytes` or to the connection's capacity.
    pub fn limit(&mut self, bytes: usize) {
        (self.limit, self.spare) = (bytes.min(self.capacity.bytes), 0);
    }

    #[inline]
    pub fn used(&self) -> usize {
        self.used_without_state() + if self.buffers.state.is_empty() { 0 } else { self.state_bytes() }
    }

    /// Whether the flush has `stop` bytes. A set with no competitor passes `usize::MAX`, which skips the counting.
    #[inline(always)]
    pub fn has_reached(&self, stop: usize) -> bool {
        stop != usize::MAX && self.used() >= stop
    }

    #[inline]
    fn used_without_state(&self) -> usize {
        // An acknowledgement with no body is followed by one more bit, which says so.
        let datagram = match self.buffers.datagram.len() {
            0 => 0,
            bits => (bits - usize::from(self.has_body)) / 8 + 1,
        };
        self.buffers.stream.len() + self.sealed + datagram
    }

    #[inline]
    fn state_bytes(&self) -> usize {
        self.state_overhead + self.buffers.state.len().div_ceil(8)
    }

    #[inline]
    fn section_bits(&self) -> usize {
        1 + self.buffers.sections.bits() as usize
    }

    #[inline]
    fn section_code(&self, section: Section) -> (u64, u32) {
        (self.buffers.sections.number(section) << 1 | 1, self.section_bits() as u32)
    }

    /// How many bits one more section of the state frame can hold.
    #[inline]
    pub fn state_room(&self) -> usize {
        let bytes = self.limit.saturating_sub(self.used_without_state() + self.state_overhead);
        (bytes * 8).saturating_sub(self.buffers.state.len() + self.section_bits())
    }

    /// Starts a section of the state frame. The caller keeps to [`state_room`](Self::state_room).
    #[inline]
    pub fn state(&mut self, set: u16) -> &mut BitWriter {
        let (code, bits) = self.section_code(Section::Set(set));
        self.buffers.state.put(code, bits);
        self.spare = 0;
        &mut self.buffers.state
    }

    /// Writes a section of the state frame, and takes it back if it does not fit.
    #[inline]
    pub fn try_state(&mut self, set: u16, write: impl FnOnce(&mut BitWriter)) -> bool {
        let (before, capacity) = (self.buffers.state.len(), self.state_room() + self.section_bits());
        write(self.state(set));
        let fits = self.buffers.state.len() - before <= capacity;
        if !fits {
            self.buffers.state.truncate(before);
        }
        fits
    }

    /// Whether a section of this size could go in a datagram of its own, in a flush with little else in it.
    #[inline]
    pub fn could_carry(&self, bits: usize, budget: usize) -> bool {
        const LITTLE_ELSE: usize = 10;
        let size = (1 + self.peer.body_bits(self.tick) + self.section_bits() + bits).div_ceil(8);
        size <= self.capacity.datagram.min(budget - LITTLE_ELSE)
    }

    /// Starts a section of `bits` bits in a datagram, if it fits. With a token, the caller is told if the datagram is
    /// lost.
    #[inline(always)]
    pub fn datagram(&mut self, section: Section, token: Option<u32>, bits: usize) -> Option<&mut BitWriter> {
        self.datagram_after(section, token, (0, 0), bits)
    }

    /// The same for a section that starts with the code `head`, of at most 32 bits, and has `bits` more.
    #[inline(always)]
    pub fn datagram_after(
        &mut self,
        section: Section,
        token: Option<u32>,
        (head, head_bits): (u64, u32),
        bits: usize,
    ) -> Option<&mut BitWriter> {
        let bits = self.section_bits() + head_bits as usize + bits;
        if bits > self.spare {
            self.reserve(bits)?;
        }
        self.spare -= bits;
        self.carried += bits;
        if let Some(value) = token {
            self.peer.flight.carry(Token { section, value });
        }
        let (code, bits) = self.section_code(section);
        self.buffers.datagram.put(code | head << bits, bits + head_bits);
        Some(&mut self.buffers.datagram)
    }

    fn reserve(&mut self, bits: usize) -> Option<()> {
        let spare = |out: &Self| {
            let open = out.buffers.datagram.len();
            let bytes = (out.limit + open.div_ceil(8)).saturating_sub(out.used()).min(out.capacity.datagram);
            (8 * bytes).saturating_sub(open)
        };
        if !self.has_body || bits > spare(self) {
            self.open_datagram(bits)?;
        }
        self.spare = spare(self);
        Some(())
    }

    fn open_datagram(&mut self, bits: usize) -> Option<()> {
        let (bits, open) = (self.peer.body_bits(self.tick) + bits, self.buffers.datagram.len());
        let joins_ack = open > 0 && !self.has_body && (open + bits).div_ceil(8) <= self.capacity.datagram;
        let size = (bits + if joins_ack { open } else { 1 }).div_ceil(8);
        let grown = size - if joins_ack { (open + 1).div_ceil(8) } else { 0 };
        if size > self.capacity.datagram || self.used() + grown > self.limit {
            return None;
        }
        if !joins_ack {
            self.seal();
            self.buffers.datagram.put_bool(false);
        }
        self.peer.write_body(&mut self.buffers.datagram, self.tick, self.now);
        self.has_body = true;
        self.note(|ledger| ledger.account().datagrams += 1);
        Some(())
    }

    #[inline]
    fn seal(&mut self) {
        if !self.buffers.datagram.is_empty() {
            if !std::mem::take(&mut self.has_body) {
                self.buffers.datagram.put_bool(false);
            }
            let bytes = self.buffers.datagram.finish();
            self.sealed += bytes.len();
            self.transport.send_datagram(self.peer.connection, bytes);
            self.buffers.datagram.clear();
        }
    }

    /// Ends the state frame, which the control frames and messages that follow depend on.
    #[inline]
    pub fn end_state(&mut self) {
        let Buffers { stream, state, .. } = self.buffers;
        if !state.is_empty() {
            self.peer.writer.state(stream, self.tick, state.finish());
            self.peer.state_sent = self.tick;
            state.clear();
        }
    }

    pub fn control(&mut self, control: &Control) {
        self.spare = 0;
        FrameWriter::control(&mut self.buffers.stream, &control.to_bytes());
    }

    /// Writes the time section, which counts the datagrams of this flush before its own. If nothing waits, it says that
    /// the peer has everything through this tick, provided that it has
    /// the last state frame and every datagram from the oldest one still in flight.
    pub fn time(&mut self, waiting: &Waiting) {
        let (oldest, state_age) =
            (self.peer.flight.oldest_unacked_with_tokens(), self.tick.since(self.peer.state_sent));
        let needs = |next: u64| Prerequisites { datagrams: oldest.map_or(0, |oldest| next - oldest), state_age };
        let sections = self.buffers.sections;
        let (next, first) = (self.peer.flight.next(), self.first_datagram);
        let bits = gamma_bits(next - first, 0) + waiting.bits(needs(next + 1), sections);
        if self.datagram(Section::Time, None, bits).is_some() {
            let next = self.peer.flight.next();
            self.buffers.datagram.put_gamma(next - 1 - first, 0);
            waiting.write(&mut self.buffers.datagram, needs(next), sections);
        }
    }

    /// Sends this flush's lossy messages. `dropped` gets those that do not fit, or that `admit` holds back.
    #[inline]
    pub fn lossy_messages(&mut self, mut admit: impl FnMut(&Message) -> bool, mut dropped: impl FnMut(&Message)) {
        if self.peer.messages.lossy.is_empty() {
            return;
        }
        let mut lossy = std::mem::take(&mut self.peer.messages.lossy);
        for message in lossy.drain(..) {
            let (size, token) = (message.bytes.len(), (message.way == Way::Tracked).then_some(message.receipt.0));
            let before = self.carried;
            let bits = gamma_bits(size as u64, 4) + 8 * size;
            // `admit` counts what it accepts, so it is not asked about a message that is plainly too large.
            if self.used() + size <= self.limit
                && admit(&message)
                && let Some(out) = self.datagram(Section::Pipe(message.pipe), token, bits)
            {
                out.put_gamma(size as u64, 4);
                out.put_bytes(&message.bytes);
            } else {
                dropped(&message);
            }
            self.buffers.note(|ledger| ledger.charge(Section::Pipe(message.pipe), self.carried - before));
        }
        self.peer.messages.lossy = lossy;
    }

    /// Sends what fits of the reliable messages that need no state later than `through`. `admit` is asked once
    /// for each, with its size, and can hold it back.
    #[inline]
    pub fn reliable_messages(&mut self, through: Tick, mut admit: impl FnMut(usize) -> bool) {
        self.spare = 0;
        if self.peer.messages.unsent() == 0 {
            return;
        }
        self.limit -= self.peer.messages.headroom(self.limit.saturating_sub(self.used()));
        self.overtaking_messages(&mut admit);
        while let Some((message, sent)) = self.peer.messages.pop(through, &mut admit) {
            let capacity = self.limit.saturating_sub(self.used() + FrameWriter::MESSAGE_OVERHEAD);
            let (rest, size) = (&message.bytes[sent..], capacity.min(FrameWriter::MAX_PIECE));
            let (pipe, before) = (message.pipe, self.buffers.stream.len());
            if capacity == 0 {
                self.peer.messages.started = Some((message, sent));
                break;
            } else if rest.len() <= size {
                self.peer.writer.message(&mut self.buffers.stream, message.pipe, message.tick, rest);
            } else {
                FrameWriter::piece(&mut self.buffers.stream, &rest[..size]);
                self.peer.messages.started = Some((message, sent + size));
            }
            let bytes = self.buffers.stream.len() - before;
            self.note(|ledger| ledger.charge(Section::Pipe(pipe), 8 * bytes));
        }
        self.peer.messages.shrink();
    }

    /// Sends the urgent messages that fit whole, ahead of the rest of a message that is going in pieces.
    fn overtaking_messages(&mut self, mut admit: impl FnMut(usize) -> bool) {
        loop {
            let room = self.limit.saturating_sub(self.used() + FrameWriter::MESSAGE_OVERHEAD);
            let fits = |size| size < room.min(FrameWriter::MAX_PIECE) && admit(size);
            let Some(Message { pipe, tick, bytes, .. }) = self.peer.messages.pop_overtaking(fits) else { return };
            let before = self.buffers.stream.len();
            self.peer.writer.message_between(&mut self.buffers.stream, pipe, tick, &bytes);
            let written = self.buffers.stream.len() - before;
            self.note(|ledger| ledger.charge(Section::Pipe(pipe), 8 * written));
        }
    }

    /// A fast path for a peer that is owed no state, as when one message goes to every client of a quiet game. If the
    /// peer is owed only a few reliable messages, this sends them and returns true. Otherwise it does nothing.
    #[inline]
    pub fn messages_alone(
        peer: &mut Peer,
        transport: &mut dyn Transport,
        buffers: &mut Buffers,
        capacity: SendCapacity,
    ) -> bool {
        let alone = !peer.owes_ack && peer.control.is_empty() && peer.messages.can_leave_at_once(capacity.bytes);
        if alone {
            peer.messages.write_all(&mut peer.writer, &mut buffers.stream, |pipe, bytes| {
                if let Some(ledger) = &mut buffers.ledger {
                    ledger.charge(Section::Pipe(pipe), 8 * bytes);
                }
            });
            transport.send_stream(peer.connection, &buffers.stream);
            peer.bytes_sent += buffers.stream.len() as u64;
            buffers.stream.clear();
        }
        alone
    }

    /// Hands the rest to the transport. Returns the bytes of the whole flush.
    #[inline]
    pub fn finish(mut self) -> usize {
        let used = self.used();
        if !self.buffers.stream.is_empty() {
            self.transport.send_stream(self.peer.connection, &self.buffers.stream);
            self.buffers.stream.clear();
        }
        self.seal();
        self.peer.bytes_sent += used as u64;
        used
    }
}
