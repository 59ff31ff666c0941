//! The end of a tick: no object is left with an owner that cannot see it, and the notices go out.

use super::world::{Pending, Topic, World};
use super::{ObjectEvent, ServerObjects};
use crate::objects::wire::{self, BLOCK, News, Notice, SERIALS};
use crate::objects::{Call, Callee, Orphan, Verdict, split};
use lync_codec::{ClientId, Codec, Patch, Record};
use lync_runtime::{Server, ServerEntry, ServerParts, ServerPipe, To};

impl<T: Record, C: Codec + Send + 'static> ServerEntry for ServerObjects<T, C> {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        self.world.set.parts(parts);
        self.pipe.parts(parts);
    }

    fn received(&mut self, server: &mut Server) {
        self.world.now = server.now();
        self.world.set.received(server);
    }

    fn flushing(&mut self, server: &mut Server) {
        if self.duty.falls_to_flush(server, T::NAME) {
            self.judge(|_| Verdict::Usual);
        }
        let world = &mut self.world;
        let mut offenders: Vec<_> = world.offenders.drain().collect();
        offenders.sort_unstable_by_key(|&(client, _)| client);
        offenders.into_iter().for_each(|(client, reason)| server.disconnect(client, reason));
        world.look_over_peers(server);
        world.find_orphans(server);
        world.set.settle();
        for pending in std::mem::take(&mut world.pending) {
            world.send(pending, &mut self.pipe, server);
        }
    }

    fn flushed(&mut self, server: &mut Server) {
        self.world.set.flushed(server);
    }
}

impl<T: Record, C: Codec> World<T, C> {
    /// Notes newcomers, and forgets those who have left.
    fn look_over_peers(&mut self, server: &Server) {
        if self.checked == Some(server.turnover()) {
            return;
        }
        server.clients().for_each(|client| _ = self.peer(client));
        let gone: Vec<_> = self.peers.extract_if(|&client, _| !server.is_connected(client)).collect();
        let orphans: Vec<i64> = gone.iter().flat_map(|&(client, _)| self.set.owned_by(client)).collect();
        self.set.moved.get_or_insert_default().extend(orphans);
        self.checked = Some(server.turnover());
    }

    /// An orphan may have been its owner's viewpoint, and so leave more orphans.
    fn find_orphans(&mut self, server: &mut Server) {
        loop {
            self.set.follow_clients(server);
            let suspects = self.set.moved.replace(Default::default()).unwrap_or_default();
            let mut found = false;
            for id in suspects {
                let is_lost = |&owner: &ClientId| !server.is_connected(owner) || !self.set.is_seen_by(id, owner);
                if let Some(owner) = self.set.owner(id).filter(is_lost) {
                    self.rehome(id, owner, server);
                    found = true;
                }
            }
            if !found {
                return;
            }
        }
    }

    fn rehome(&mut self, id: i64, owner: ClientId, server: &Server) {
        match self.origins[&id].0 {
            Orphan::Pass => {
                let viewers = self.set.viewers(id, server).into_iter();
                self.pass(id, viewers.min_by_key(|&client| (self.set.owned_count(client), client)));
            }
            Orphan::Destroy if !wire::is_level(id) => {
                let record = self.destroy(id).expect("an object with an owner exists");
                self.events.push(ObjectEvent::Destroyed { id, record, owner });
            }
            Orphan::Return | Orphan::Destroy => self.pass(id, None),
        }
    }

    /// Changes an object's owner, and tells the game.
    pub(super) fn pass(&mut self, id: i64, to: Option<ClientId>) {
        let from = self.set.owner(id);
        self.transfer(id, to, Topic::Gained).expect("an object that changes hands exists");
        self.events.push(ObjectEvent::OwnerChanged { id, from, to });
    }

    fn send(&mut self, pending: Pending<C>, pipe: &mut ServerPipe, server: &mut Server) {
        let (client, notice): (_, Notice<T::Patch, C>) = match pending {
            Pending::Ids(client) => {
                let Some(peer) = self.peers.get_mut(&client) else { return };
                peer.granted = SERIALS.min(peer.used + BLOCK);
                (client, Notice::Ids(peer.granted))
            }
            Pending::Own(client, stamp, id, topic) => {
                self.peers.entry(client).and_modify(|peer| peer.flushed = stamp);
                let owned = self.set.get(id).filter(|_| self.set.owner(id) == Some(client));
                let news = match (topic, owned) {
                    (Topic::Spawned, _) => News::Spawned,
                    (Topic::Gained, Some(record)) => News::Gained(Patch::of(record, split::newest::<T>())),
                    (Topic::Corrected(fields, jump), Some(record)) => {
                        News::Corrected { patch: Patch::of(record, fields), jump }
                    }
                    (_, None) => return,
                };
                (client, Notice::Own { stamp, id, news })
            }
            Pending::Refused(client, id, attempt, refusal) => (client, Notice::Refused(id, attempt, refusal)),
            Pending::Landed(client, batch) => (client, Notice::Landed(batch)),
            Pending::Call(to, call, size) => return self.relay(to, call, size, pipe),
        };
        wire::tell(pipe, server, client, &notice);
    }

    fn relay(&mut self, to: Callee, call: Call<C>, size: usize, pipe: &mut ServerPipe) {
        let Ok(viewers) = self.set.audience_of_record(call.id) else { return };
        let Call { id, from, .. } = call;
        let one = |client| if self.set.is_seen_by(id, client) { To::from(client) } else { To::Nobody };
        let recipients = match (to, from, self.set.owner(id)) {
            // The object has come back to the server since the call was made.
            (Callee::Server, ..) | (Callee::Owner, _, None) => return self.calls.append(call, wire::weight(size)),
            (Callee::Owner, _, Some(client)) | (Callee::Client(client), ..) => one(client),
            (Callee::Neighbours | Callee::OtherNeighbours, Some(caller), _) if !self.set.is_open() => {
                self.set.neighbours(id, caller).into()
            }
            _ => viewers.clone(),
        };
        let recipients = match (to, from) {
            (Callee::Others | Callee::OtherNeighbours, Some(caller)) => recipients.without(caller),
            _ => recipients,
        };
        let notice = Notice::<T::Patch, C>::Call(id, from, call.call);
        wire::send(pipe, recipients, &notice).expect("a call is checked before it is queued");
    }
}
