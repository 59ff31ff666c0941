//! Sending what clients are owed, once every owner is final: first the notices of each, then the calls.

use super::authority::{HELD, Pending, PendingCall, TenureChange};
use crate::groups::Region;
use crate::objects::wire::{self, BLOCK, Notice, OwnerNotice};
use crate::objects::{Attempt, ByOwner, Call, Callee, Refusal, newest_fields};
use crate::options::{Keys, Rewind};
use crate::pipe::{OVERHEAD, Subject};
use crate::set::record_ids::{is_games_choice, of_clients::SERIALS};
use crate::{Reason, Recipients, Server, ServerSet, To};
use lync_codec::{ClientId, Codec, Fields, Patch, Record};

/// Notices are packed into messages of about this many bytes, since each message counts for more than a notice takes.
const PACKED_BYTES: usize = 1024;
/// A client for which more bytes of messages wait than this is behind, and its corrections merge.
const BEHIND_BYTES: usize = 4096;
/// How many times its size a call counts against its caller, if it goes to a client that has far too much waiting.
const CROWDED_COST: usize = 64;

impl<T: Record, C: Codec + Send + 'static, K: Keys<T>, H: Rewind<T>> ServerSet<T, K, ByOwner<C>, H> {
    pub(in crate::objects) fn send_notices(&mut self, server: &mut Server) {
        self.control.passes = Default::default();
        self.control.queued.start_flush(&mut self.control.pipe, server);
        self.release_corrections(server);
        self.send_pending(server);
        let mut crowded = None;
        self.control.relayed_bytes = 0;
        for call in std::mem::take(&mut self.control.relayed) {
            self.relay(call, &mut crowded, server);
        }
        self.send_pending(server);
        if self.control.pruned_at != Some(server.turnover()) {
            self.control.accounts.retain(|&client, _| server.is_connected(client));
            self.control.pruned_at = Some(server.turnover());
        }
    }

    /// Queues the corrections that have been merging, for each client that can take them now.
    fn release_corrections(&mut self, server: &Server) {
        for (client, ids) in std::mem::take(&mut self.control.held) {
            if self.is_behind(client, server) {
                self.control.held.insert(client, ids);
                continue;
            }
            for id in ids {
                let Some(tenure) = self.control.tenures.get_mut(&id).filter(|it| it.owner == client) else { continue };
                let (fields, jump) =
                    (tenure.corrected.fields(|stamp| stamp == HELD), std::mem::take(&mut tenure.holds_jump));
                tenure.corrected.forget(fields);
                self.control.correct(id, fields, jump);
            }
        }
    }

    fn is_behind(&mut self, client: ClientId, server: &Server) -> bool {
        unsent(server, client) > BEHIND_BYTES
            && !self.control.account(client).backlog.has_left(server.bytes_sent(client).unwrap_or(0))
    }

    fn send_pending(&mut self, server: &mut Server) {
        let mut pending = std::mem::take(&mut self.control.pending);
        pending.sort_by_key(Pending::client);
        let mut pending = pending.into_iter().peekable();
        let limit = PACKED_BYTES.min(self.control.limits.message_bytes);
        while let Some(client) = pending.peek().map(Pending::client) {
            let (is_behind, mut packed, mut bytes) = (self.is_behind(client, server), Vec::new(), 0);
            while let Some(next) = pending.next_if(|next| next.client() == client) {
                let Some(notice) = self.notice(next, is_behind) else { continue };
                let notice = match lync_codec::encode(&notice) {
                    Ok(notice) => notice,
                    Err(error) => {
                        server.disconnect(client, Reason::Limit(error.to_string()));
                        continue;
                    }
                };
                if !packed.is_empty() && packed.len() + notice.len() > limit {
                    wire::tell(&mut self.control.pipe, server, client, &std::mem::take(&mut packed));
                }
                bytes += notice.len();
                packed.extend(notice);
            }
            if !packed.is_empty() {
                wire::tell(&mut self.control.pipe, server, client, &packed);
            }
            if !is_behind {
                let (sent, queued) = (server.bytes_sent(client).unwrap_or(0), unsent(server, client));
                self.control.account(client).backlog.added(sent, queued + bytes);
            }
        }
    }

    fn notice(&mut self, pending: Pending, is_behind: bool) -> Option<Notice<T::Patch, C>> {
        Some(match pending {
            Pending::Ids(client) => {
                let account = self.control.account(client);
                account.granted = SERIALS.min(account.used + BLOCK);
                Notice::Ids(account.granted)
            }
            Pending::Own(client, stamp, id, change) => {
                self.control.account(client).flushed = stamp;
                let owned = self.get(id).filter(|_| self.control.writer(id) == Some(client));
                let notice = match (change, owned) {
                    (TenureChange::Spawned, _) => OwnerNotice::Spawned,
                    (_, None) => return None,
                    (TenureChange::Gained, Some(record)) => {
                        OwnerNotice::Gained(Patch::of(record, newest_fields::<T>()))
                    }
                    (TenureChange::Corrected { fields, jump }, Some(_)) if is_behind => {
                        self.hold_correction(client, id, fields, jump);
                        return None;
                    }
                    (TenureChange::Corrected { fields, jump }, Some(record)) => {
                        OwnerNotice::Corrected { patch: Patch::of(record, fields), jump }
                    }
                };
                if change == TenureChange::Gained {
                    let tick = self.tick();
                    self.control.queued.begin_tenure(client, id, &mut self.control.pipe, tick);
                }
                Notice::Own { stamp, id, notice }
            }
            Pending::Refused(_, id, attempt, refusal) => Notice::Refused(id, attempt, refusal),
            Pending::Landed(_, batch) => Notice::Landed(batch),
        })
    }

    fn hold_correction(&mut self, client: ClientId, id: i64, fields: Fields, jump: bool) {
        let tenure = self.control.tenures.get_mut(&id).expect("the client writes the object");
        tenure.corrected.mark(fields, HELD);
        tenure.holds_jump |= jump;
        self.control.held.entry(client).or_default().insert(id);
    }

    fn relay(&mut self, pending: PendingCall<C>, crowded: &mut Option<Vec<ClientId>>, server: &Server) {
        let PendingCall { to, call: call @ Call { id, from, .. }, on, size, writer } = pending;
        let (is_last, writer) = match self.target(id) {
            Ok(now) if now != on => return,
            Ok(_) => (false, self.control.writer(id)),
            Err(_) => (true, writer),
        };
        let (among, only) = match (to, from, writer) {
            // The object has come back to the server since the call was made.
            (Callee::Server, ..) | (Callee::Owner, _, None) => return self.control.dispatch(to, call, on, size),
            (Callee::Owner, _, Some(client)) | (Callee::Client(client), ..) => (To::from(client), Some(client)),
            (Callee::Neighbours | Callee::OtherNeighbours, Some(caller), _) => {
                match self.groups().lock().region(caller) {
                    Region::NOWHERE => (To::All, None),
                    region => (region.groups().into(), None),
                }
            }
            _ => (To::All, None),
        };
        if let Some(caller) = from
            && !self.has_room_for_call(caller, id, only, size, crowded, server)
        {
            return self.control.pending.push(Pending::Refused(caller, id, Attempt::Call, Refusal::Quota));
        }
        let among = match (to, from) {
            (Callee::Others | Callee::OtherNeighbours, Some(caller)) => among.without(caller),
            _ => among,
        };
        if is_games_choice(id) && !is_last {
            let viewers: Vec<_> = match only {
                Some(client) => Vec::from_iter(self.is_seen_by(id, client).then_some(client)),
                None => server.clients_in(self.audience_of_record(id).expect("the object is there")).collect(),
            };
            let recipients = viewers.into_iter().filter(|&client| server.reaches(&among, client));
            self.control.queued.name_in_call(recipients, on, server.tick());
        }
        let notice = Notice::<T::Patch, C>::Call { id, from, is_last, call: call.call };
        let recipients = Recipients { to: among, subject: Some(Subject::Record(on)) };
        wire::send(&mut self.control.pipe, recipients, &notice).expect("a call is checked before it is queued");
    }

    /// Keeps clients' calls from filling a recipient's queue, which would end its connection. `only` is the recipient,
    /// unless the call is for the object's viewers. `crowded` keeps the clients with long queues for the next call.
    ///
    /// Once a quarter of a recipient's queue is used, each caller is held to a trickle. A call for one client is
    /// refused outright at a half. One for many is not, or a viewer that stopped reading could silence all the others.
    fn has_room_for_call(
        &mut self,
        caller: ClientId,
        id: i64,
        only: Option<ClientId>,
        size: usize,
        crowded: &mut Option<Vec<ClientId>>,
        server: &Server,
    ) -> bool {
        let (limits, queued) = (self.control.limits, |client| server.queued_bytes(client).unwrap_or(0));
        let quarter = limits.queued_bytes / 4;
        let may_get_it = |client| !self.contains(id) || self.is_seen_by(id, client);
        let is_crowded = match only {
            Some(client) if !may_get_it(client) => return true,
            Some(client) => match queued(client) {
                bytes if bytes > 2 * quarter => return false,
                bytes => bytes > quarter,
            },
            None => {
                let find = || server.clients().filter(|&client| queued(client) > quarter).collect();
                // The caller's own count has this flush's calls to many, which the list may not.
                queued(caller) > quarter || crowded.get_or_insert_with(find).iter().any(|&client| may_get_it(client))
            }
        };
        let (cost, rate) = (CROWDED_COST * (size + OVERHEAD), limits.bytes_per_second.into());
        !is_crowded || self.control.account(caller).crowded_calls.admits(cost, server.now(), rate)
    }
}

/// What earlier flushes left waiting for a client. `queued_bytes` would also count this tick's messages to groups that
/// it is not in, which must make no difference to what it is sent.
fn unsent(server: &Server, client: ClientId) -> usize {
    server.message_queue(client).map_or(0, |queue| queue.unsent())
}
