//! Sending a client's acknowledgements and messages.

use super::{Client, Connection};
use crate::parts::Section;
use crate::schema::Hook;
use crate::wire::{Message, Packer};
use crate::{ClientEntry, ClientParts, Fate, Reason, Tick, Way};
use std::time::Duration;

impl Client {
    pub(crate) fn flush_from(&mut self, entries: &mut [&mut dyn ClientEntry]) {
        for entry in entries.iter_mut() {
            entry.run(Hook::Flushing, self);
        }
        let mut parts = ClientParts::of(entries);
        if let Err(reason) = self.queue_messages(&mut parts) {
            self.disconnect_with(reason);
        }
        let period = Duration::from_secs(1) / self.tick_hz;
        let Some(Connection { attached, peer, open, welcome, .. }) = &mut self.connection else { return };
        self.missing_call.flushed(period);
        if !attached.has_clock() {
            self.now += period;
        }
        let (transport, connection) = (&mut *attached.transport, peer.connection);
        if welcome.is_some() {
            peer.flight.settle(
                self.now,
                period,
                || transport.round_trip(connection),
                |token, _, delivered| {
                    if let Section::Pipe(pipe) = token.section {
                        parts.pipes[usize::from(pipe)].fates.push(Fate::new(token.value, delivered));
                    }
                },
            );
            if peer.has_unsent() {
                let capacity = transport.send_capacity(connection);
                self.buffers.sections = parts.sections();
                let mut out = Packer::new(peer, transport, &mut self.buffers, capacity, self.tick, self.now);
                out.lossy_messages(|message| drop_unsent(message, &mut parts));
                out.reliable_messages(Tick::NEVER);
                out.finish();
            }
        } else if *open {
            peer.send_control(transport);
        }
        transport.flush();
    }

    /// Moves the pipes' messages to the connection's queue.
    fn queue_messages(&mut self, parts: &mut ClientParts) -> Result<(), Reason> {
        for (pipe, mailbox) in &mut parts.mailboxes {
            mailbox.flushing(parts.pipes[*pipe], self);
        }
        // A client that leaves before its welcome sends the messages through tick zero. Those that wait for the welcome
        // must not be among them, so they get a later tick.
        let tick = if self.is_connected() { self.tick } else { self.tick.max(Tick(1)) };
        let mut outcome = Ok(());
        for pipe in 0..parts.pipes.len() {
            parts.pipes[pipe].select_newest(self);
            let mut outbox = std::mem::take(&mut parts.pipes[pipe].outbox);
            for message in outbox.drain(..) {
                let message = Message { pipe: pipe as u16, tick, ..message };
                match &mut self.connection {
                    Some(Connection { peer, welcome, .. }) if welcome.is_some() || message.way.is_reliable() => {
                        // A client's messages never wait for state, so there is nothing for an urgent one to skip.
                        let way = if message.way == Way::Urgent { Way::Reliable } else { message.way };
                        let limits = &parts.pipes[pipe].limits;
                        outcome = outcome.and_then(|()| peer.messages.push(Message { way, ..message }, limits));
                    }
                    _ => drop_unsent(&message, parts),
                }
            }
            parts.pipes[pipe].outbox = outbox;
        }
        outcome
    }
}

fn drop_unsent(message: &Message, parts: &mut ClientParts) {
    if message.way.is_reliable() {
        tracing::warn!("a reliable message was not sent, since the client has no connection");
    } else if message.way == Way::Tracked {
        parts.pipes[usize::from(message.pipe)].fates.push(Fate::Lost(message.receipt));
    }
}
