//! Sending a client's acknowledgements and messages.

use super::{Attachment, Client, Connection};
use crate::parts::Section;
use crate::pipe::SERVER;
use crate::schema::Hook;
use crate::wire::{Buffers, Control, Message, MessageQueue, Packer};
use crate::{ClientEntry, ClientParts, Fate, Reason, SendCapacity, Tick, Way};
use std::time::Duration;

/// The most bytes that a datagram has besides one message.
const DATAGRAM_OVERHEAD: usize = 32;

impl Client {
    /// The bytes of reliable messages that wait to go to the server, with 64 more for each. Once they would pass
    /// [`Limits::queued_bytes`](crate::Limits::queued_bytes), a message is refused.
    pub fn queued_bytes(&self) -> usize {
        self.queues.lock().waiting(SERVER)
    }

    /// What this flush can send, by the connection and by the server's rates, with the
    /// [`queued_bytes`](Self::queued_bytes) still to come out of it. An entry asks in its `flushing`, to merge what
    /// would only wait.
    pub fn send_capacity(&mut self) -> SendCapacity {
        let Some(connection) = self.connection.as_mut().filter(|connection| connection.welcome.is_some()) else {
            return SendCapacity { bytes: 0, datagram: 0 };
        };
        let capacity = connection.capacity();
        connection.pacer.start_flush(self.now);
        SendCapacity { bytes: capacity.bytes.min(connection.pacer.room(self.now)), ..capacity }
    }

    pub(crate) fn message_queue(&self) -> Option<&MessageQueue> {
        Some(&self.connection.as_ref()?.peer.messages)
    }

    /// Numbers the sets of a new client, and gives its pipes the counts that they share.
    pub(crate) fn adopt(&mut self, entries: &mut [&mut dyn ClientEntry]) {
        let mut parts = ClientParts::of(entries);
        parts.number_sets();
        for pipe in parts.pipes {
            pipe.queues = self.queues.clone();
        }
    }

    pub(crate) fn flush_from(&mut self, entries: &mut [&mut dyn ClientEntry]) {
        for entry in entries.iter_mut() {
            entry.run(Hook::Flushing, self);
        }
        let mut parts = ClientParts::of(entries);
        if !parts.pipes.is_empty()
            && let Err(reason) = self.queue_messages(&mut parts)
        {
            self.disconnect_with(reason);
        }
        let period = self.tick_period;
        let Some(connection) = &mut self.connection else { return };
        self.missing_call.flushed(period);
        if !connection.attached.has_clock() {
            self.now += period;
        }
        if connection.welcome.is_some() {
            if !parts.pipes.is_empty() {
                connection.settle_datagrams(self.now, period, &mut parts);
                connection.report_reading(&parts);
            }
            if connection.peer.has_unsent() {
                self.buffers.sections = parts.sections();
                connection.write(&mut self.buffers, self.tick, self.now, &mut parts);
            }
        } else if connection.open {
            connection.peer.send_control(&mut *connection.attached.transport);
        }
        connection.capacity = None;
        connection.attached.transport.flush();
        if !parts.pipes.is_empty() {
            match connection.peer.messages.unsent() {
                0 => self.queues.restart([]),
                unsent => self.queues.restart([(SERVER, unsent)]),
            }
        }
    }

    /// Disconnects, after what the entries have been holding back, and any other reliable messages that are in the
    /// pipes.
    pub(crate) fn leave_with(&mut self, entries: &mut [&mut dyn ClientEntry], reason: Reason) {
        // After a panic an entry may be half way through a change.
        if self.is_connected() && !std::thread::panicking() {
            for entry in entries.iter_mut() {
                entry.run(Hook::Leaving, self);
            }
            for (index, pipe) in (0..).zip(ClientParts::of(entries).pipes) {
                for message in pipe.outbox.extract_if(.., |message| message.way.is_reliable()) {
                    if let Some(connection) = &mut self.connection {
                        connection.peer.messages.push(Message { pipe: index, tick: self.tick, ..message });
                    }
                }
            }
        }
        self.disconnect_with(reason);
    }

    /// Moves the pipes' messages to the connection's queue.
    fn queue_messages(&mut self, parts: &mut ClientParts) -> Result<(), Reason> {
        for (pipe, mailbox) in &mut parts.mailboxes {
            mailbox.flushing(parts.pipes[*pipe], self);
        }
        let is_new = self.attachment == Attachment::default();
        let mut outcome = Ok(());
        for (index, pipe) in (0..).zip(&mut parts.pipes) {
            pipe.select_newest(self);
            if pipe.outbox.is_empty() {
                continue;
            }
            // What a client sends reliably before its first connection waits for that.
            let leaving = pipe.outbox.extract_if(.., |message| !(is_new && message.way.is_reliable()));
            for message in leaving {
                match self.connection.as_deref_mut() {
                    // The queue has been dropped, and a later message would arrive after a gap.
                    _ if outcome.is_err() => {}
                    Some(Connection { peer, welcome, pacer, .. }) if welcome.is_some() || message.way.is_reliable() => {
                        peer.messages.push(Message { pipe: index, tick: self.tick, ..message });
                        let waiting = peer.messages.unsent().saturating_sub(pacer.excess());
                        outcome = peer.messages.check_overflow(waiting, &pipe.limits);
                    }
                    _ if message.way.is_reliable() => {
                        tracing::warn!("a reliable message was not sent, since the client has no connection");
                    }
                    _ if message.way == Way::Tracked => pipe.fates.push(Fate::Lost(message.receipt)),
                    _ => {}
                }
            }
        }
        if self.connection.is_none() && !is_new {
            self.queues.restart([]);
        }
        outcome
    }
}

impl Connection {
    /// The transport's capacity, which is asked for once in a flush.
    fn capacity(&mut self) -> SendCapacity {
        *self.capacity.get_or_insert_with(|| self.attached.transport.send_capacity(self.peer.connection))
    }

    fn settle_datagrams(&mut self, now: Duration, period: Duration, parts: &mut ClientParts) {
        let (transport, connection) = (&self.attached.transport, self.peer.connection);
        self.peer.flight.settle(
            now,
            period,
            || transport.round_trip(connection),
            |token, _, delivered| {
                if let Section::Pipe(pipe) = token.section {
                    parts.pipes[usize::from(pipe)].fates.push(Fate::new(token.value, delivered));
                }
            },
        );
    }

    /// Tells the server now and then how much the game has read, so that it refuses to send what would pile up here.
    fn report_reading(&mut self, parts: &ClientParts) {
        let Some(welcome) = &self.welcome else { return };
        let due = self.reported + welcome.limits.read_report_bytes();
        if self.delivered < due {
            return;
        }
        let in_pipes: usize = parts.pipes.iter().map(|pipe| pipe.unread_reliable()).sum();
        let in_mailboxes: usize = parts.mailboxes.iter().map(|(_, mailbox)| mailbox.unread_reliable()).sum();
        let read = self.delivered.saturating_sub((in_pipes + in_mailboxes) as u64);
        if read >= due {
            self.reported = read;
            self.peer.say(&Control::Read(read).to_bytes());
        }
    }

    /// Fills and sends this flush's packets: lossy messages first, since they are worthless late.
    fn write(&mut self, buffers: &mut Buffers, tick: Tick, now: Duration, parts: &mut ClientParts) {
        let capacity = self.capacity();
        let Self { attached, peer, pacer, .. } = self;
        let mut note_unsent = |message: &Message| {
            let pipe = &mut parts.pipes[usize::from(message.pipe)];
            match message.way {
                Way::Tracked if message.bytes.len() + DATAGRAM_OVERHEAD <= capacity.datagram => {
                    pipe.crowded_out(message.receipt);
                }
                Way::Tracked => pipe.fates.push(Fate::Lost(message.receipt)),
                _ => {}
            }
        };
        // A flush with nothing but an acknowledgement is the usual one for a client that only watches.
        if peer.messages.is_empty() {
            Packer::new(peer, &mut *attached.transport, buffers, capacity, tick, now).finish();
            return;
        }
        pacer.start_flush(now);
        let reserve = pacer.reserve(peer.messages.lossy_bytes(), now);
        let (unsent, is_overdue) = (peer.messages.unsent(), pacer.is_reliable_overdue(now));
        let mut out = Packer::new(peer, &mut *attached.transport, buffers, capacity, tick, now);
        if is_overdue {
            out.reliable_messages(Tick::NEVER, |size| pacer.admit_reliable(size, now));
            out.limit(capacity.bytes);
        }
        out.lossy_messages(|message| pacer.admit_lossy(message.pipe, message.bytes.len(), now), &mut note_unsent);
        if !is_overdue {
            if out.used() + unsent > capacity.bytes {
                out.limit(capacity.bytes.saturating_sub(reserve));
            }
            out.reliable_messages(Tick::NEVER, |size| pacer.admit_reliable(size, now));
        }
        out.finish();
        pacer.end_flush(unsent, peer.messages.unsent(), now);
    }
}
