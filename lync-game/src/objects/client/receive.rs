//! Taking in the server's word on who owns what.
//!
//! A notice comes after the state of its flush, so the state is never behind it. A tenure thus begins with a notice,
//! and ends as soon as the state shows another owner or no object.

use super::outbox::Outbox;
use super::{ClientObjects, Holding, OwnerEvent};
use crate::objects::wire::{self, BLOCK, News, Notice};
use crate::objects::{Attempt, Call, Refusal};
use lync_codec::{Codec, Patch, Record};
use lync_runtime::{Client, ClientEntry, ClientParts, Reason, SampleKind};

impl<T: Record, C: Codec + Send + 'static> ClientEntry for ClientObjects<T, C> {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.view.parts(parts);
        self.pipe.parts(parts);
    }

    fn received(&mut self, client: &mut Client) {
        (self.me, self.tick) = (self.me.or(client.id()), client.tick());
        let mut suspects = Vec::new();
        self.view.merge(|id, may_change_hands| {
            let is_held = self.holdings.contains_key(&id);
            suspects.extend((is_held && may_change_hands).then_some(id));
            is_held
        });
        suspects.into_iter().for_each(|id| self.check_tenure(id));
        // Only calls that the game has had the chance to read give way. The pipe has limited those that come now.
        self.calls.trim();
        let decode = |bytes: &[u8]| lync_codec::decode(bytes).map(|notice| (notice, bytes.len()));
        let notices: Vec<_> = self.pipe.messages().map(|message| decode(message.bytes)).collect();
        if let Err(error) = notices.into_iter().try_for_each(|read| read.map(|(notice, size)| self.take(notice, size)))
        {
            client.disconnect_with(error.into());
        }
        self.follow_connection(client);
        self.view.resolve_doubts(|id| self.holdings.contains_key(&id));
    }

    fn flushing(&mut self, client: &mut Client) {
        self.follow_connection(client);
        if !client.is_connected() && !client.is_connecting() {
            self.outbox.keep_only_places();
        }
        if let Some(Err(error)) = self.me.map(|_| self.send_all(client)) {
            client.disconnect_with(Reason::Limit(error.to_string()));
        }
    }
}

impl<T: Record, C: Codec> ClientObjects<T, C> {
    /// Nothing that the client owned or was about to send outlives its connection.
    fn follow_connection(&mut self, client: &Client) {
        if self.me.is_some() && client.id() != self.me {
            while let Some((&id, _)) = self.holdings.first_key_value() {
                self.lose(id);
            }
            (self.me, self.outbox) = (None, Outbox::default());
            self.written.clear();
        }
        if self.me.is_none() {
            self.serials = 0..0;
        } else if client.is_synced() {
            self.serials.end = self.serials.end.max(BLOCK);
        }
    }

    fn is_announced_mine(&self, id: i64) -> bool {
        self.me.is_some() && self.view.announced_owner(id) == self.me
    }

    fn check_tenure(&mut self, id: i64) {
        if self.holdings.get(&id).is_some_and(|holding| holding.confirmed) && !self.is_announced_mine(id) {
            self.lose(id);
        }
    }

    fn lose(&mut self, id: i64) {
        let Some(holding) = self.holdings.remove(&id) else { return };
        self.view.restore(id, self.tick);
        if holding.destroyed.is_none() || self.view.contains(id) {
            self.events.push(OwnerEvent::Lost { id });
        }
    }

    fn take(&mut self, notice: Notice<T::Patch, C>, size: usize) {
        match notice {
            Notice::Ids(granted) => self.serials.end = granted,
            Notice::Own { stamp, id, news } => {
                self.outbox.hear(stamp);
                self.hear(id, news);
            }
            Notice::Refused(id, attempt, refusal) => {
                let holding = self.holdings.get_mut(&id);
                match attempt {
                    Attempt::Spawn => {
                        self.holdings.remove(&id);
                        self.view.restore(id, self.tick);
                    }
                    // `NotOwner` is about an earlier tenure, which has been undone as a whole.
                    Attempt::Destroy if refusal != Refusal::NotOwner => {
                        let record = holding.and_then(|holding| holding.destroyed.take());
                        record.into_iter().for_each(|record| self.show(id, SampleKind::Added(*record)));
                    }
                    _ => {}
                }
                self.events.push(OwnerEvent::Refused { id, attempt, refusal });
            }
            Notice::Call(id, from, call) => self.calls.append(Call { id, from, call }, wire::weight(size)),
            Notice::Landed(batch) => self.outbox.landed = batch,
        }
    }

    fn hear(&mut self, id: i64, news: News<T::Patch>) {
        let changed = |patch, jump| SampleKind::Changed { patch, jump, rested_through: None };
        match news {
            News::Spawned => {
                let Some(holding) = self.holdings.get_mut(&id) else { return };
                holding.confirmed = true;
                if holding.destroyed.is_none() {
                    self.events.push(OwnerEvent::Gained { id });
                }
                self.check_tenure(id);
            }
            News::Gained(newest) => {
                self.lose(id);
                if self.is_announced_mine(id) {
                    self.holdings.insert(id, Holding::new(true));
                    self.show(id, changed(newest, false));
                    self.events.push(OwnerEvent::Gained { id });
                }
            }
            News::Corrected { patch, jump } => {
                let Some(holding) = self.holdings.get_mut(&id) else { return };
                holding.unsent = holding.unsent.without(patch.fields());
                holding.jump &= !holding.unsent.is_empty();
                holding.in_flight.forget(patch.fields());
                match &mut holding.destroyed {
                    Some(record) => patch.apply(record),
                    None => self.show(id, changed(patch, jump)),
                }
            }
        }
    }
}
