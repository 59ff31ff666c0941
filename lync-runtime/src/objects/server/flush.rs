//! The part of objects in a flush: the last verdicts at its start, and the notices once every owner is final.

use super::authority::{Pending, TenureChange};
use crate::groups::Region;
use crate::objects::wire::{self, BLOCK, Notice, OwnerNotice};
use crate::objects::{ByOwner, Call, Callee, Verdict, newest_fields};
use crate::options::{Keys, Rewind};
use crate::set::record_ids::of_clients::SERIALS;
use crate::{Recipients, Server, ServerSet, To};
use lync_codec::__private::Target;
use lync_codec::{Codec, Patch, Record};

impl<T: Record, C: Codec + Send + 'static, K: Keys<T>, H: Rewind<T>> ServerSet<T, K, ByOwner<C>, H> {
    pub(in crate::objects) fn finish_refereeing(&mut self, server: &mut Server) {
        if self.control.refereeing.falls_to_flush(server, T::NAME) {
            self.judge(|_| Verdict::Usual);
        }
        while let Some((client, reason)) = self.control.offenders.pop_first() {
            server.disconnect(client, reason);
        }
    }

    pub(in crate::objects) fn send_notices(&mut self, server: &mut Server) {
        self.control.passes = Default::default();
        for pending in std::mem::take(&mut self.control.pending) {
            self.send_notice(pending, server);
        }
        if self.control.pruned_at != Some(server.turnover()) {
            self.control.accounts.retain(|&client, _| server.is_connected(client));
            self.control.pruned_at = Some(server.turnover());
        }
    }

    fn send_notice(&mut self, pending: Pending<C>, server: &mut Server) {
        let (client, notice): (_, Notice<T::Patch, C>) = match pending {
            Pending::Ids(client) => {
                let account = self.control.account(client);
                account.granted = SERIALS.min(account.used + BLOCK);
                (client, Notice::Ids(account.granted))
            }
            Pending::Own(client, stamp, id, change) => {
                self.control.account(client).flushed = stamp;
                let owned = self.get(id).filter(|_| self.control.writer(id) == Some(client));
                let notice = match (change, owned) {
                    (TenureChange::Spawned, _) => OwnerNotice::Spawned,
                    (TenureChange::Gained, Some(record)) => {
                        OwnerNotice::Gained(Patch::of(record, newest_fields::<T>()))
                    }
                    (TenureChange::Corrected { fields, jump }, Some(record)) => {
                        OwnerNotice::Corrected { patch: Patch::of(record, fields), jump }
                    }
                    (_, None) => return,
                };
                (client, Notice::Own { stamp, id, notice })
            }
            Pending::Refused(client, id, attempt, refusal) => (client, Notice::Refused(id, attempt, refusal)),
            Pending::Landed(client, batch) => (client, Notice::Landed(batch)),
            Pending::Call { to, call, on, size } => return self.relay(to, call, on, size),
        };
        wire::tell(&mut self.control.pipe, server, client, &notice);
    }

    fn relay(&mut self, to: Callee, call: Call<C>, on: Target, size: usize) {
        let Call { id, from, .. } = call;
        let viewers = match self.viewers_of_record(id) {
            Ok(viewers) if self.target(id) == Ok(on) => viewers,
            _ => return,
        };
        let among = match (to, from, self.control.writer(id)) {
            // The object has come back to the server since the call was made.
            (Callee::Server, ..) | (Callee::Owner, _, None) => return self.control.dispatch(to, call, on, size),
            (Callee::Owner, _, Some(client)) | (Callee::Client(client), ..) => To::from(client),
            (Callee::Neighbours | Callee::OtherNeighbours, Some(caller), _) => {
                match self.groups().lock().region(caller) {
                    Region::NOWHERE => To::All,
                    region => region.groups().into(),
                }
            }
            _ => To::All,
        };
        let among = match (to, from) {
            (Callee::Others | Callee::OtherNeighbours, Some(caller)) => among.without(caller),
            _ => among,
        };
        let notice = Notice::<T::Patch, C>::Call(id, from, call.call);
        let recipients = Recipients { to: among, ..viewers };
        wire::send(&mut self.control.pipe, recipients, &notice).expect("a call is checked before it is queued");
    }
}
