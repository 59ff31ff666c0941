//! Moving a tick's messages from the pipes to the queue of each recipient.

use super::Server;
use super::session::JoinState;
use crate::ids::Seat;
use crate::pipe::{Latest, Newest, SendWindow, Stamp};
use crate::wire::{Message, MessageQueue};
use crate::{Fate, ServerParts};
use lync_codec::ClientId;

impl Server {
    /// The bytes of reliable messages that wait for this client, with 64 more for each. Once they would pass
    /// [`Limits::queued_bytes`](crate::Limits::queued_bytes), a message to it is refused.
    ///
    /// It counts what has not left, and what the client's game is far behind in reading. Until the next flush, a
    /// message to a group or to everyone counts for every client.
    pub fn queued_bytes(&self, client: ClientId) -> Option<usize> {
        self.is_connected(client).then(|| self.queues.lock().waiting(client))
    }

    pub(crate) fn message_queue(&self, client: ClientId) -> Option<&MessageQueue> {
        Some(&self.session(client)?.peer.messages)
    }

    pub(super) fn route_messages(&mut self, parts: &mut ServerParts) {
        for (_, pipe, mailbox) in &mut parts.mailboxes {
            mailbox.flushing(parts.pipes[*pipe], self);
        }
        let mut seats = std::mem::take(&mut self.recipients);
        for (index, pipe) in parts.pipes.iter_mut().enumerate() {
            for (to, mut message) in pipe.outbox.drain(..) {
                (message.pipe, message.tick) = (index as u16, self.tick);
                to.resolve(&parts.sets, &self.roster, &mut seats);
                for &seat in &seats {
                    match &mut pipe.newest {
                        None => self.enqueue(seat, &message),
                        Some(newest) if self.roster.has_joined(seat) => {
                            let latest = newest.latest.entry(self.roster.client(seat));
                            latest
                                .and_modify(|latest| latest.replace(message.clone()))
                                .or_insert_with(|| Latest::new(message.clone()));
                        }
                        Some(_) => {}
                    }
                }
            }
            if let Some(newest) = &mut pipe.newest {
                self.route_newest(newest, &mut pipe.fates);
            }
        }
        self.recipients = seats;
    }

    /// Queues each client's latest message of a newest-only pipe, if it is due to be sent or sent again.
    fn route_newest(&mut self, newest: &mut Newest, fates: &mut Vec<(ClientId, Fate)>) {
        for (client, fate) in fates.drain(..) {
            if let Some(latest) = newest.latest.get_mut(&client) {
                latest.learn(fate);
            }
        }
        let window = SendWindow::of_tick(self.tick, self.config.tick_hz, newest.hz);
        // Clients that get the same message one after another share one stamped copy of it.
        let mut stamped: Option<Message> = None;
        newest.latest.retain(|&client, latest| {
            let Some(seat) = self.roster.seat(client) else { return false };
            if let Some(message) = latest.due(window, &self.config.limits) {
                stamped.take_if(|stamped| (stamped.receipt, stamped.way) != (message.receipt, message.way));
                self.enqueue(seat, stamped.get_or_insert_with(|| Stamp::put_on(message, 0, self.tick)));
            }
            !latest.is_at_rest(window)
        });
    }

    #[inline]
    fn enqueue(&mut self, seat: Seat, message: &Message) {
        let session = &mut self.sessions[seat];
        if session.join_state == JoinState::Joined {
            session.wake(seat, &mut self.active);
            let (queue, limits) = (&mut session.peer.messages, &self.config.limits);
            queue.push(message.clone());
            if queue.may_overflow(limits)
                && let Err(reason) = queue.check_overflow(queue.unsent_or_unread(limits), limits)
            {
                self.dismiss(seat, reason);
            }
        }
    }
}
