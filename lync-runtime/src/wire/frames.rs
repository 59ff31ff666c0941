//! The frames of the reliable stream: a tag, a length and that many bytes.

use super::numbers::{unzigzag, zigzag};
use crate::{Reason, Tick};

// A tag's low bits give the kind of frame, and the rest is its argument. An odd tag is a message's last piece.
const STATE: u64 = 0;
const TICK: u64 = 2;
/// With an argument it is no piece, but a whole message that comes between two pieces of another.
const PIECE: u64 = 4;
const CONTROL: u64 = 6;

pub(crate) enum Frame<'a> {
    Control(&'a [u8]),
    /// All the reliable set state that one flush sent.
    State(Tick, &'a [u8]),
    Message {
        pipe: usize,
        tick: Tick,
        bytes: &'a [u8],
    },
}

/// Writes frames. Ticks are sent as differences, so it remembers the last.
#[derive(Default)]
pub(crate) struct FrameWriter {
    pub tick: Tick,
}

impl FrameWriter {
    /// The most bytes that a piece of a message takes besides its content.
    pub const MESSAGE_OVERHEAD: usize = 16;
    pub const MAX_PIECE: usize = 16 << 10;

    pub fn control(out: &mut Vec<u8>, bytes: &[u8]) {
        frame(out, CONTROL, bytes);
    }

    /// The most bytes that a state frame of `size` bytes takes besides its content.
    #[inline]
    pub fn state_overhead(&self, tick: Tick, size: usize) -> usize {
        let bytes = |value: u64| (value | 1).ilog2() as usize / 7 + 1;
        bytes(self.step(tick) << 3) + bytes(size as u64)
    }

    pub fn state(&mut self, out: &mut Vec<u8>, tick: Tick, bytes: &[u8]) {
        frame(out, self.step(tick) << 3 | STATE, bytes);
        self.tick = tick;
    }

    /// A piece of a message that is not its last.
    pub fn piece(out: &mut Vec<u8>, bytes: &[u8]) {
        frame(out, PIECE, bytes);
    }

    #[inline(always)]
    pub fn message(&mut self, out: &mut Vec<u8>, pipe: u16, tick: Tick, bytes: &[u8]) {
        self.set_tick(out, tick);
        frame(out, u64::from(pipe) << 1 | 1, bytes);
    }

    /// A whole message that leaves the pieces so far of another as they are.
    pub fn message_between(&mut self, out: &mut Vec<u8>, pipe: u16, tick: Tick, bytes: &[u8]) {
        self.set_tick(out, tick);
        frame(out, (u64::from(pipe) + 1) << 3 | PIECE, bytes);
    }

    #[inline]
    fn set_tick(&mut self, out: &mut Vec<u8>, tick: Tick) {
        if tick != self.tick {
            put_varint(out, self.step(tick) << 3 | TICK);
            self.tick = tick;
        }
    }

    #[inline]
    fn step(&self, tick: Tick) -> u64 {
        zigzag(tick.0.wrapping_sub(self.tick.0) as i64)
    }
}

#[inline]
fn frame(out: &mut Vec<u8>, tag: u64, bytes: &[u8]) {
    put_varint(out, tag);
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

#[inline]
fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Finds frames in a stream that arrives cut anywhere.
#[derive(Default)]
pub(crate) struct FrameReader {
    pub tick: Tick,
    unread: Vec<u8>,
    start: usize,
    /// The pieces so far of a message, or the whole of one that was just handed out.
    message: Vec<u8>,
    message_is_whole: bool,
}

impl FrameReader {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.unread.drain(..std::mem::take(&mut self.start));
        self.unread.extend_from_slice(bytes);
    }

    /// The bytes that have been fed and are in no frame that was handed out.
    pub fn unread(&self) -> usize {
        self.unread.len() - self.start
    }

    /// The next whole frame. A length over a limit is refused as soon as it is read.
    pub fn next(&mut self, max_frame: usize, max_message: usize) -> Result<Option<Frame<'_>>, Reason> {
        if std::mem::take(&mut self.message_is_whole) {
            self.message = Vec::new();
        }
        loop {
            let mut at = self.start;
            let Some(tag) = take_varint(&self.unread, &mut at)? else { break };
            if tag & 7 == TICK {
                (self.tick, self.start) = (self.stepped(tag)?, at);
                continue;
            }
            let Some(size) = take_varint(&self.unread, &mut at)? else { break };
            let of_message = tag & 1 == 1 || tag & 7 == PIECE;
            let is_between = tag & 7 == PIECE && tag != PIECE;
            let before = if is_between { 0 } else { self.message.len() };
            if of_message && size > max_message.saturating_sub(before) as u64 {
                return Err(Reason::Limit(format!("a message is larger than {max_message} bytes")));
            }
            if size > max_frame as u64 {
                return Err(Reason::Protocol(format!("a frame of {size} bytes is over the limit of {max_frame}")));
            }
            let content = at..at + size as usize;
            if content.end > self.unread.len() {
                break;
            }
            self.start = content.end;
            match tag & 7 {
                CONTROL => return Ok(Some(Frame::Control(&self.unread[content]))),
                PIECE if is_between => {
                    let pipe = usize::try_from((tag >> 3) - 1).unwrap_or(usize::MAX);
                    return Ok(Some(Frame::Message { pipe, tick: self.tick, bytes: &self.unread[content] }));
                }
                PIECE => self.message.extend_from_slice(&self.unread[content]),
                STATE => {
                    self.tick = self.stepped(tag)?;
                    return Ok(Some(Frame::State(self.tick, &self.unread[content])));
                }
                _ => {
                    let mut bytes = &self.unread[content];
                    if !self.message.is_empty() {
                        self.message.extend_from_slice(bytes);
                        (bytes, self.message_is_whole) = (&self.message, true);
                    }
                    let pipe = usize::try_from(tag >> 1).unwrap_or(usize::MAX);
                    return Ok(Some(Frame::Message { pipe, tick: self.tick, bytes }));
                }
            }
        }
        if self.start == self.unread.len() {
            self.feed(&[]);
            self.unread.shrink_to(256);
        }
        Ok(None)
    }

    fn stepped(&self, tag: u64) -> Result<Tick, Reason> {
        let tick = self.tick.0.checked_add_signed(unzigzag(tag >> 3)).map(Tick);
        tick.filter(|&tick| tick <= Tick::LAST).ok_or_else(|| Reason::Protocol("a frame's tick is out of range".into()))
    }
}

fn take_varint(bytes: &[u8], at: &mut usize) -> Result<Option<u64>, Reason> {
    let mut value = 0;
    for shift in (0..63).step_by(7) {
        let Some(&byte) = bytes.get(*at) else { return Ok(None) };
        *at += 1;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(Some(value));
        }
    }
    Err(Reason::Protocol("a frame's header is too long".into()))
}
