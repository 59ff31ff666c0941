//! The messages that wait to go to one peer.

use crate::pipe::{OVERHEAD, Receipt, Way};
use crate::{Limits, Reason, Tick};
use std::collections::VecDeque;
use std::sync::Arc;

/// A message on its way out. Its bytes are shared by all who get it.
#[derive(Clone)]
pub(crate) struct Message {
    pub pipe: u16,
    pub way: Way,
    pub receipt: Receipt,
    pub tick: Tick,
    pub bytes: Arc<[u8]>,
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
        if self.bytes > limits.queued_bytes + OVERHEAD {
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
        let lossy: usize = self.lossy.iter().map(|message| message.bytes.len() + OVERHEAD).sum();
        let started = self.started.as_ref().map_or(0, |(message, sent)| message.bytes.len() - sent + OVERHEAD);
        let ready = !self.urgent.is_empty() || self.ordered.front().is_some_and(|message| message.tick <= through);
        lossy + started + if ready { self.bytes } else { 0 }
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
