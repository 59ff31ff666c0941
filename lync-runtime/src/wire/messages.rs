//! The messages that wait to go to one peer.

use super::FrameWriter;
use crate::pipe::{OVERHEAD, Receipt, Way};
use crate::{Limits, Reason, Tick};
use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::Arc;

/// The most room that a flush leaves free for the next ones while reliable messages are waiting.
const MAX_HEADROOM: usize = 64 << 10;

/// A message's bytes. A few are quicker to copy for each recipient than to count references to.
#[derive(Clone)]
pub(crate) enum Content {
    Short(u8, [u8; Self::SHORT]),
    Shared(Arc<[u8]>),
}

impl Content {
    const SHORT: usize = 30;
}

impl From<&[u8]> for Content {
    fn from(bytes: &[u8]) -> Self {
        let mut short = [0; Self::SHORT];
        let Some(start) = short.get_mut(..bytes.len()) else { return Self::Shared(bytes.into()) };
        start.copy_from_slice(bytes);
        Self::Short(bytes.len() as u8, short)
    }
}

impl Deref for Content {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Short(size, bytes) => &bytes[..usize::from(*size)],
            Self::Shared(bytes) => bytes,
        }
    }
}

/// A message on its way out.
#[derive(Clone)]
pub(crate) struct Message {
    pub pipe: u16,
    pub way: Way,
    pub receipt: Receipt,
    pub tick: Tick,
    pub bytes: Content,
}

#[derive(Default)]
pub(crate) struct MessageQueue {
    ordered: VecDeque<Message>,
    urgent: VecDeque<Message>,
    /// These leave in this flush or never.
    pub lossy: Vec<Message>,
    /// A reliable message that has begun to leave, and how many of its bytes have.
    pub started: Option<(Message, usize)>,
    bytes: usize,
}

impl MessageQueue {
    #[inline]
    pub fn push(&mut self, message: Message, limits: &Limits) -> Result<(), Reason> {
        self.bytes += message.bytes.len() + OVERHEAD;
        match message.way {
            Way::Reliable => self.ordered.push_back(message),
            Way::Urgent => self.urgent.push_back(message),
            Way::Lossy | Way::Tracked => {
                self.bytes -= message.bytes.len() + OVERHEAD;
                self.lossy.push(message);
            }
        }
        if self.bytes > limits.queued_bytes.saturating_add(OVERHEAD) {
            // The goodbye that tells the peer why must not wait behind all that it was too slow to take.
            *self = Self::default();
            return Err(Reason::Limit(format!("over {} bytes of messages wait to be sent", limits.queued_bytes)));
        }
        Ok(())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes == 0 && self.lossy.is_empty() && self.started.is_none()
    }

    /// About how many bytes could leave, if state has been sent through the tick `through`.
    pub fn ready_bytes(&self, through: Tick) -> usize {
        let ready = !self.urgent.is_empty() || self.ordered.front().is_some_and(|message| message.tick <= through);
        self.lossy_bytes() + self.started_bytes() + if ready { self.bytes } else { 0 }
    }

    /// How much of `room` to keep from state, when state has been crowding messages out. A message that will take
    /// many flushes anyway gets a quarter, so that newest fields keep their rate.
    pub fn claim(&self, through: Tick, room: usize) -> usize {
        match &self.started {
            Some((message, sent)) if message.bytes.len() - sent > room => self.lossy_bytes() + room / 4,
            _ => self.ready_bytes(through),
        }
    }

    /// How much of `room` reliable messages must leave free. Were they to fill the connection, newest fields and
    /// lossy messages would find no room until the acknowledgements came, a round trip later.
    #[inline]
    pub fn headroom(&self, room: usize) -> usize {
        if self.started_bytes() + self.bytes > room { (room / 3).min(MAX_HEADROOM) } else { 0 }
    }

    fn lossy_bytes(&self) -> usize {
        self.lossy.iter().map(|message| message.bytes.len() + OVERHEAD).sum()
    }

    #[inline]
    fn started_bytes(&self) -> usize {
        self.started.as_ref().map_or(0, |(message, sent)| message.bytes.len() - sent + OVERHEAD)
    }

    /// Whether all that waits is reliable, is whole, and fits in `room`.
    #[inline]
    pub fn is_light(&self, room: usize) -> bool {
        self.lossy.is_empty() && self.started.is_none() && self.bytes <= room.min(FrameWriter::MAX_PIECE)
    }

    /// Writes out a [light](Self::is_light) queue whose messages wait for no state. `wrote` gets each one's pipe and bytes.
    #[inline]
    pub fn write_all(&mut self, writer: &mut FrameWriter, out: &mut Vec<u8>, mut wrote: impl FnMut(u16, usize)) {
        for queue in [&mut self.urgent, &mut self.ordered] {
            while let Some(message) = queue.front() {
                let before = out.len();
                writer.message(out, message.pipe, message.tick, &message.bytes);
                wrote(message.pipe, out.len() - before);
                queue.pop_front();
            }
        }
        self.bytes = 0;
    }

    /// Takes the next reliable message that may leave, with how many of its bytes already have.
    #[inline]
    pub fn pop(&mut self, through: Tick) -> Option<(Message, usize)> {
        self.started.take().or_else(|| {
            let message = self.urgent.pop_front().or_else(|| self.ordered.pop_front_if(|next| next.tick <= through))?;
            self.bytes -= message.bytes.len() + OVERHEAD;
            Some((message, 0))
        })
    }
}
