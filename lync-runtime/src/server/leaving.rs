//! Clients that have left with messages still waiting.
//!
//! Such a client cannot pace them, since its process may be about to end, so it says that it is leaving and sends them
//! all. The server paces them instead: it reads them at the client's rates, even after the connection has closed, and
//! only then reports that the client has left.

use super::Server;
use super::transports::Transports;
use crate::ids::Seat;
use crate::pipe::OVERHEAD;
use crate::{Limits, Reason, ServerParts};
use lync_codec::ClientId;
use std::time::Duration;

/// A session that is in [`JoinState::Leaving`](super::session::JoinState::Leaving).
pub(super) struct Leaver {
    client: ClientId,
    /// The bytes that were left in its reader after the last `receive`.
    unread: usize,
    /// When the server last had anything of it to read.
    heard_at: Duration,
    /// When even the largest backlog of an honest client would have been read.
    deadline: Duration,
    /// Why its connection closed, once it has.
    closed_by: Option<Reason>,
}

impl Server {
    pub(super) fn start_leaving(&mut self, seat: Seat) {
        let client = self.sessions[seat].client;
        let deadline =
            self.now.saturating_add(longest_backlog(&self.config.limits)).saturating_add(self.config.timeout);
        self.leavers.push(Leaver { client, unread: 0, heard_at: self.now, deadline, closed_by: None });
    }

    /// Takes a leaving session off its closed connection, whose number the transport may give to a new one.
    pub(super) fn outlast_connection(&mut self, seat: Seat, reason: Reason) {
        let session = &mut self.sessions[seat];
        let transport = std::mem::replace(&mut session.transport, Transports::NONE);
        self.transports.set_seat(transport, session.peer.connection, None);
        if let Some(leaver) = self.leavers.iter_mut().find(|leaver| leaver.client == session.client) {
            leaver.closed_by = Some(reason);
        }
    }

    /// Reads what the rates now allow of each leaver's messages, and dismisses those who have no more.
    pub(super) fn read_leavers(&mut self, parts: &mut ServerParts) {
        for mut leaver in std::mem::take(&mut self.leavers) {
            let Some(seat) = self.roster.seat(leaver.client) else { continue };
            match self.read_leaver(seat, &mut leaver, parts) {
                Ok(()) => self.leavers.push(leaver),
                Err(reason) => self.dismiss(seat, reason),
            }
        }
    }

    fn read_leaver(&mut self, seat: Seat, leaver: &mut Leaver, parts: &mut ServerParts) -> Result<(), Reason> {
        let arrived = self.sessions[seat].peer.reader.unread();
        self.read_stream(seat, parts)?;
        let session = &self.sessions[seat];
        let is_held_back = !session.allowance.has_room(self.now, &self.config);
        if is_held_back || arrived > leaver.unread {
            leaver.heard_at = self.now;
        }
        leaver.unread = session.peer.reader.unread();
        if let Some(reason) = leaver.closed_by.take_if(|_| !is_held_back) {
            return Err(reason);
        }
        let deadline = leaver.deadline.min(leaver.heard_at.saturating_add(self.config.timeout));
        if self.now > deadline { Err(Reason::TimedOut) } else { Ok(()) }
    }
}

/// How long it takes to read all that Lync's own client lets wait, in messages of any size.
fn longest_backlog(limits: &Limits) -> Duration {
    // Before its welcome, a client has accepted messages by the default limit.
    let bytes = 2.0 * limits.queued_bytes.max(Limits::default().queued_bytes) as f64;
    let messages = bytes / OVERHEAD as f64;
    let seconds = messages / f64::from(limits.messages_per_second) + bytes / limits.bytes_per_second as f64;
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}
