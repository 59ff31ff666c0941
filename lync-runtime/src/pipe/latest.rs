//! Sending only the latest message to a peer, at a rate, until it is known to have arrived.

use super::{Fate, Receipt, Way};
use crate::wire::{Message, ReadNumbers, WriteNumbers};
use crate::{Limits, Tick};
use lync_codec::{BitReader, BitWriter, DecodeError, Sink};
use std::num::NonZeroU32;

/// The most bytes that a [`Stamp`] takes.
pub(super) const MAX_STAMP: usize = 24;
/// After this many losses a message goes on the stream, for a path whose datagrams are too small for it.
const MAX_LOSSES: u8 = 4;

/// What comes before the content of a newest message.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    /// How many ticks before its datagram it was written.
    pub age: u64,
    /// Orders a client's messages within one tick. A server has at most one for each client and tick, so it needs none.
    pub serial: u64,
}

impl Stamp {
    pub fn read(input: &mut BitReader) -> Result<Self, DecodeError> {
        let stamp = Self { age: input.take_gamma(0)?, serial: input.take_gamma(0)? };
        input.skip(lync_codec::Source::remaining(input) % 8)?;
        Ok(stamp)
    }

    /// The message as it goes on the wire in the flush of `tick`.
    pub fn put_on(message: &Message, serial: u64, tick: Tick) -> Message {
        let mut out = BitWriter::default();
        out.put_gamma(tick.since(message.tick), 0);
        out.put_gamma(serial, 0);
        out.finish();
        out.put_bytes(&message.bytes);
        Message { tick, bytes: out.finish().into(), ..*message }
    }
}

/// The times that decide whether a rate allows another message: that of this flush, that of the flush before, and the
/// period between two messages. All are in one unit, which the caller chooses.
#[derive(Clone, Copy)]
pub(crate) struct SendWindow {
    pub now: u128,
    pub before: u128,
    pub period: u128,
}

impl SendWindow {
    /// The flush of `tick`, for a server that has `tick_hz` of them in a second.
    pub fn of_tick(tick: Tick, tick_hz: u32, hz: Option<NonZeroU32>) -> Self {
        let hz = u128::from(hz.map_or(tick_hz, NonZeroU32::get).min(tick_hz));
        Self { now: u128::from(tick.0) * hz, before: u128::from(tick.0 - 1) * hz, period: tick_hz.into() }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    /// It is sent as soon as the rate allows.
    New,
    InFlight,
    /// It leaves again at once, since a repair does not count against the rate.
    Lost,
    /// Its flush had no room for it, which says nothing of the path. It leaves as soon as one has.
    Postponed,
    /// It has arrived, or is on the stream and so is sure to.
    Delivered,
}

/// The latest message for one peer.
pub(crate) struct Latest {
    message: Message,
    status: Status,
    losses: u8,
    next_send: Option<u128>,
}

impl Latest {
    pub fn new(message: Message) -> Self {
        Self { message, status: Status::New, losses: 0, next_send: None }
    }

    pub fn replace(&mut self, message: Message) {
        (self.message, self.status, self.losses) = (message, Status::New, 0);
    }

    /// Takes in the fate of a message. That of one which has since been replaced is ignored.
    pub fn learn(&mut self, fate: Fate) {
        let (receipt, status): (Receipt, _) = match fate {
            Fate::Delivered(receipt) => (receipt, Status::Delivered),
            Fate::Lost(receipt) => (receipt, Status::Lost),
        };
        if self.status == Status::InFlight && receipt == self.message.receipt {
            self.status = status;
        }
    }

    /// Notes that a message did not leave after all.
    pub fn postpone(&mut self, receipt: Receipt) {
        if self.status == Status::InFlight && receipt == self.message.receipt {
            self.status = Status::Postponed;
        }
    }

    /// The message, if it is to leave in this flush.
    pub fn due(&mut self, window: SendWindow, limits: &Limits) -> Option<&Message> {
        match self.status {
            Status::Postponed => {}
            Status::Lost if self.losses + 1 < MAX_LOSSES => self.losses += 1,
            Status::Lost if self.message.bytes.len() + MAX_STAMP > limits.message_bytes => {}
            Status::Lost => {
                (self.message.way, self.status) = (Way::Urgent, Status::Delivered);
                return Some(&self.message);
            }
            Status::New if self.next_send.is_none_or(|turn| turn <= window.now) => {
                // The period is counted from when this message was due, if that was since the last flush. This keeps
                // the rate exact when it does not divide the rate of flushes.
                let from = self.next_send.filter(|&turn| turn > window.before).unwrap_or(window.now);
                self.next_send = Some(from + window.period);
            }
            Status::New | Status::InFlight | Status::Delivered => return None,
        }
        self.status = Status::InFlight;
        Some(&self.message)
    }

    /// Whether it has arrived and the next could leave at once, so that nothing need be remembered.
    pub fn is_at_rest(&self, window: SendWindow) -> bool {
        self.status == Status::Delivered && self.next_send.is_none_or(|turn| turn <= window.now)
    }
}
