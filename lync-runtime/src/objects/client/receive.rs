//! Taking in the server's word on who owns what.
//!
//! A notice comes after the state of its flush, so the state is never behind it. A tenure thus begins with a notice,
//! and ends as soon as the state shows another owner or no object.

use super::outbox::Outbox;
use super::{OwnedObject, OwnerEvent, Ownership};
use crate::objects::wire::{self, BLOCK, Notice, OwnerNotice};
use crate::objects::{Attempt, ByOwner, Call, Refusal};
use crate::options::Draw;
use crate::relayed::Relayed;
use crate::{Client, Reason, Sample, SampleKind, Tick, View};
use lync_codec::{BitReader, Codec, DecodeError, Patch, Record, Source};

/// For how many ticks an [`Outdated`](Notice::Outdated) is remembered, which is far longer than a message waits.
const OUTDATED_MEMORY: u64 = 1 << 14;

impl<T: Record, C: Codec + Send + 'static, D: Draw<T>> View<T, ByOwner<C>, D> {
    pub(in crate::objects) fn take_notices(&mut self, client: &mut Client) {
        (self.control.me, self.control.tick) = (self.control.me.or(client.id()), client.tick());
        (self.control.now, self.control.tick_hz) = (client.now(), client.tick_hz());
        self.control.changed.swap(0, 1);
        self.control.changed[0].clear();
        // Only what the game has had the chance to read gives way. The pipe has limited what comes now.
        self.control.events.trim();
        self.control.calls.trim();
        for id in self.replica.take_contested() {
            // The server can remove only an object that it has had, so a spawn that it removes was agreed to.
            if !self.replica.is_overlaid(id) {
                self.confirm(id);
            }
            self.check_tenure(id);
            self.note_changed(id);
        }
        let mut notices = Vec::new();
        let outcome = self.control.pipe.messages().try_for_each(|message| {
            let mut input = BitReader::new(message.bytes);
            while let before @ 1.. = input.remaining() {
                let notice = Notice::decode(&mut input)?;
                input.skip(input.remaining() % 8)?;
                notices.push((notice, (before - input.remaining()) / 8, message.tick));
            }
            Ok::<(), DecodeError>(())
        });
        for (notice, size, tick) in notices {
            self.take_notice(notice, size, tick);
        }
        if let Err(error) = outcome {
            client.disconnect_with(error.into());
        }
        self.follow_connection(client);
    }

    pub(in crate::objects) fn send_commands(&mut self, client: &mut Client) {
        self.follow_connection(client);
        if !client.is_connected() && !client.is_connecting() {
            self.control.outbox.keep_only_places();
        }
        if self.control.me.is_some()
            && let Err(error) = self.send_all(client)
        {
            client.disconnect_with(Reason::Limit(error.to_string()));
        }
    }

    /// Nothing that the client owned or was about to send outlives its connection.
    fn follow_connection(&mut self, client: &Client) {
        if self.control.me.is_some() && client.id() != self.control.me {
            while let Some((&id, _)) = self.control.owned.first_key_value() {
                self.lose(id);
            }
            (self.control.me, self.control.outbox) = (None, Outbox::default());
            self.control.call_rate = Relayed::default();
            self.control.schedule.restart();
            self.control.outdated_notices.clear();
            self.control.outdated_calls.clear();
        }
        if self.control.me.is_none() {
            self.control.serials = 0..0;
        } else if client.is_synced() {
            self.control.serials.end = self.control.serials.end.max(BLOCK);
        }
    }

    fn is_announced_mine(&self, id: i64) -> bool {
        self.control.me.is_some() && self.replica.announced_owner(id) == self.control.me
    }

    fn confirm(&mut self, id: i64) {
        let Some(object) = self.control.owned.get_mut(&id) else { return };
        if !std::mem::replace(&mut object.confirmed, true) && object.destroyed.is_none() {
            self.control.events.append(OwnerEvent::Gained { id }, 1);
        }
    }

    fn check_tenure(&mut self, id: i64) {
        let is_confirmed = self.control.owned.get(&id).is_some_and(|object| object.confirmed);
        if is_confirmed && !(self.is_announced_mine(id) && self.replica.is_overlaid(id)) {
            self.lose(id);
        }
    }

    /// Goes back to the server's values of an object, and returns what was kept for it.
    fn let_go(&mut self, id: i64) -> Option<OwnedObject<T>> {
        let object = self.control.owned.remove(&id)?;
        self.note_changed(id);
        self.end_overlay(id, self.control.tick);
        // It was drawn in the present, and must not come back from the past to vanish a second time.
        if !self.replica.contains(id) {
            self.drawing.withdraw(id);
        }
        Some(object)
    }

    fn lose(&mut self, id: i64) {
        if self.let_go(id).is_some_and(|object| object.destroyed.is_none() || self.replica.contains(id)) {
            self.control.events.append(OwnerEvent::Lost { id }, 1);
        }
    }

    fn take_notice(&mut self, notice: Notice<T::Patch, C>, size: usize, tick: Tick) {
        match notice {
            Notice::Ids(granted) => self.control.serials.end = granted,
            Notice::Own { stamp, id, notice } => {
                self.control.outbox.hear(stamp);
                if self.control.outdated_notices.get(&id).is_none_or(|&before| tick >= before) {
                    self.take_owner_notice(id, notice, tick);
                }
            }
            Notice::Refused(id, attempt, refusal) => {
                match attempt {
                    Attempt::Spawn => drop(self.let_go(id)),
                    // `NotOwner` is about an earlier tenure, which has been undone as a whole.
                    Attempt::Destroy if refusal != Refusal::NotOwner => {
                        if let Some(record) = self.control.owned.get_mut(&id).and_then(|object| object.destroyed.take())
                        {
                            self.show(id, SampleKind::Added(*record));
                        }
                    }
                    _ => {}
                }
                self.control.events.append(OwnerEvent::Refused { id, attempt, refusal }, 1);
            }
            Notice::Call { id, from, is_last, call } => {
                let is_last = is_last || self.control.outdated_calls.get(&id).is_some_and(|&before| tick < before);
                self.control.calls.append((Call { id, from, tick, call }, is_last), wire::weight(size))
            }
            Notice::Outdated { id, is_removed } => {
                let Ownership { outdated_calls, outdated_notices, .. } = &mut self.control;
                let outdated = if is_removed { outdated_calls } else { outdated_notices };
                if outdated.len() == outdated.capacity() {
                    outdated.retain(|_, before| tick.since(*before) < OUTDATED_MEMORY);
                    outdated.reserve(outdated.len());
                }
                outdated.insert(id, tick);
            }
            Notice::Landed(batch) => self.control.outbox.landed = batch,
        }
    }

    fn take_owner_notice(&mut self, id: i64, notice: OwnerNotice<T::Patch>, tick: Tick) {
        // Values from before the id was last removed are another object's, or are older than those that came with this
        // one.
        let is_current = self.replica.has_held_since(id, tick);
        let changed = |patch, jump| SampleKind::Changed { patch, jump, rested_through: None };
        match notice {
            OwnerNotice::Spawned => {
                self.confirm(id);
                self.check_tenure(id);
            }
            OwnerNotice::Gained(newest) => {
                self.lose(id);
                if self.is_announced_mine(id) {
                    self.control.owned.insert(id, OwnedObject::new(true));
                    self.begin_overlay(id);
                    self.note_changed(id);
                    if is_current {
                        self.show_overlaid(Sample { id, tick, kind: changed(newest, false) });
                    }
                    self.control.events.append(OwnerEvent::Gained { id }, 1);
                }
            }
            OwnerNotice::Corrected { patch, jump } => {
                let Some(object) = self.control.owned.get_mut(&id) else { return };
                object.unsent = object.unsent.without(patch.fields());
                object.jump &= !object.unsent.is_empty();
                object.in_flight.forget(patch.fields());
                match &mut object.destroyed {
                    Some(record) => patch.apply(record),
                    None if is_current => self.show(id, changed(patch, jump)),
                    None => {}
                }
            }
        }
    }
}
