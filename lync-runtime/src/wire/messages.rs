//! The messages that wait to go to one peer.

use super::FrameWriter;
use crate::pipe::{OVERHEAD, Receipt, Way};
use crate::{Limits, Reason, Tick};
use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::Arc;

/// The most bytes of capacity that a flush leaves unused while reliable messages are waiting.
const MAX_HEADROOM: usize = 64 << 10;

/// The most messages that an empty queue keeps memory for.
const MAX_IDLE_CAPACITY: usize = 1024;

/// A message's bytes. A short message is stored inline, since copying it for each recipient is quicker than counting
/// references.
#[derive(Clone)]
pub(crate) enum MessageBytes {
    Short(u8, [u8; Self::SHORT]),
    Shared(Arc<[u8]>),
}

impl MessageBytes {
    const SHORT: usize = 30;
}

impl From<&[u8]> for MessageBytes {
    fn from(bytes: &[u8]) -> Self {
        let mut short = [0; Self::SHORT];
        let Some(start) = short.get_mut(..bytes.len()) else { return Self::Shared(bytes.into()) };
        start.copy_from_slice(bytes);
        Self::Short(bytes.len() as u8, short)
    }
}

impl Deref for MessageBytes {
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
    pub bytes: MessageBytes,
}

/// A place in the line of a connection's ordered messages.
#[derive(Clone, Copy)]
pub(crate) struct QueueMark(u64);

#[derive(Default)]
pub(crate) struct MessageQueue {
    ordered: VecDeque<Message>,
    urgent: VecDeque<Message>,
    /// Unreliable messages. Those that do not fit in this flush are dropped.
    pub lossy: Vec<Message>,
    /// A reliable message that has begun to leave, and how many of its bytes have.
    pub started: Option<(Message, usize)>,
    /// The size of `ordered` and `urgent`, with `OVERHEAD` for each message.
    bytes: usize,
    /// The size of all the reliable messages that have been queued, counted in the same way.
    queued_in_all: u64,
    /// How much of that a client has said that its game has read.
    read: u64,
    ordered_in_all: u64,
}

impl MessageQueue {
    #[inline]
    pub fn push(&mut self, message: Message) {
        let size = message.bytes.len() + OVERHEAD;
        match message.way {
            Way::Reliable => {
                self.ordered_in_all += 1;
                self.ordered.push_back(message);
            }
            Way::Urgent => self.urgent.push_back(message),
            Way::Lossy | Way::Tracked => return self.lossy.push(message),
        }
        self.bytes += size;
        self.queued_in_all += size as u64;
    }

    /// On a server, whether it is worth working out how much waits, since that may be over the limit.
    #[inline]
    pub fn may_overflow(&self, limits: &Limits) -> bool {
        (self.queued_in_all - self.read).max(self.bytes as u64) > limits.queued_bytes as u64
    }

    /// Gives up on a peer for which far more waits than `send` accepts, as broadcasts can bring about.
    #[inline]
    pub fn check_overflow(&mut self, waiting: usize, limits: &Limits) -> Result<(), Reason> {
        let most = limits.queued_bytes.saturating_mul(2);
        if waiting.saturating_sub(2 * OVERHEAD) <= most {
            return Ok(());
        }
        // The queue is dropped, so that the goodbye does not wait behind all that the peer was too slow to take.
        *self = Self::default();
        Err(Reason::Limit(format!("over {most} bytes of messages wait to be sent or read")))
    }

    /// The size of the reliable messages that have not left.
    #[inline]
    pub fn unsent(&self) -> usize {
        self.bytes + self.started_bytes()
    }

    /// On a server, the size of the reliable messages that have not left or that the client's game has not read. Those
    /// that it may have read without saying so yet are left out.
    #[inline]
    pub fn unsent_or_unread(&self, limits: &Limits) -> usize {
        let unread = (self.queued_in_all - self.read).saturating_sub(limits.read_report_bytes());
        self.unsent().max(usize::try_from(unread).unwrap_or(usize::MAX))
    }

    /// Takes a client's word for how much it has read. A false one can only overfill that client.
    pub fn note_read(&mut self, bytes: u64) {
        self.read = bytes.clamp(self.read, self.queued_in_all);
    }

    /// The place behind every ordered message so far.
    pub fn end(&self) -> QueueMark {
        QueueMark(self.ordered_in_all)
    }

    /// Whether all the ordered messages ahead of this place have left.
    pub fn has_sent(&self, QueueMark(place): QueueMark) -> bool {
        let unsent = self.ordered.len() + usize::from(self.has_started_ordered());
        place + unsent as u64 <= self.ordered_in_all
    }

    #[inline]
    fn has_started_ordered(&self) -> bool {
        self.started.as_ref().is_some_and(|(message, _)| message.way == Way::Reliable)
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

    /// How many bytes of `capacity` to reserve for messages, after a flush in which state crowded them out. A message
    /// that will take many flushes anyway gets a quarter, so that newest fields keep their rate.
    pub fn claim(&self, through: Tick, capacity: usize) -> usize {
        match &self.started {
            Some((message, sent)) if message.bytes.len() - sent > capacity => self.lossy_bytes() + capacity / 4,
            _ => self.ready_bytes(through),
        }
    }

    /// How many bytes of `capacity` reliable messages must leave free. If they filled the connection, newest fields and
    /// lossy messages could not be sent until the acknowledgements came, a round trip later.
    #[inline]
    pub fn headroom(&self, capacity: usize) -> usize {
        if self.started_bytes() + self.bytes > capacity { (capacity / 3).min(MAX_HEADROOM) } else { 0 }
    }

    pub fn lossy_bytes(&self) -> usize {
        self.lossy.iter().map(|message| message.bytes.len() + OVERHEAD).sum()
    }

    #[inline]
    fn started_bytes(&self) -> usize {
        self.started.as_ref().map_or(0, |(message, sent)| message.bytes.len() - sent + OVERHEAD)
    }

    /// Whether only reliable messages wait, none has been partly sent, and together they fit in `capacity`.
    #[inline]
    pub fn can_leave_at_once(&self, capacity: usize) -> bool {
        self.lossy.is_empty() && self.started.is_none() && self.bytes <= capacity.min(FrameWriter::MAX_PIECE)
    }

    /// Writes every message of a queue that [can leave at once](Self::can_leave_at_once). No state may be unsent.
    /// `wrote` gets each message's pipe and size.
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

    /// Takes the next reliable message that may leave, with how many of its bytes already have. `admit` is asked once
    /// for each message, with its size, and can hold it back.
    #[inline]
    pub fn pop(&mut self, through: Tick, admit: impl FnOnce(usize) -> bool) -> Option<(Message, usize)> {
        self.started.take().or_else(|| {
            let message = if self.urgent.is_empty() {
                self.ordered.pop_front_if(|next| next.tick <= through && admit(next.bytes.len()))
            } else {
                self.urgent.pop_front_if(|next| admit(next.bytes.len()))
            }?;
            self.bytes -= message.bytes.len() + OVERHEAD;
            Some((message, 0))
        })
    }

    /// Takes an urgent message that can go between the pieces of an ordered one, if `admit` accepts its size.
    #[inline]
    pub fn pop_overtaking(&mut self, admit: impl FnOnce(usize) -> bool) -> Option<Message> {
        let may_overtake = self.has_started_ordered();
        let message = self.urgent.pop_front_if(|next| may_overtake && admit(next.bytes.len()))?;
        self.bytes -= message.bytes.len() + OVERHEAD;
        Some(message)
    }

    /// Frees the memory of a burst that has left.
    pub fn shrink(&mut self) {
        for queue in [&mut self.ordered, &mut self.urgent] {
            if queue.is_empty() && queue.capacity() > MAX_IDLE_CAPACITY {
                *queue = VecDeque::new();
            }
        }
    }
}
