//! The reliable changes of one page that a client has not been sent: a few bit masks, however long it waits.

use super::field_slots::FieldSlots;
use crate::Tick;
use crate::invariant::{Checked, ensure};
use crate::set::slots::{Slot, Slots};
use lync_codec::Fields;

/// Which slots have what kind of change. The values are read from the records when they are sent.
#[derive(Default)]
pub(super) struct SlotChanges {
    /// Every slot that has a change of any kind.
    pub slots: Slots,
    pub added: Slots,
    /// The slots whose records came from another page. The client holds them detached, and is yet to be told their
    /// slots.
    pub moved: Slots,
    pub jumped: Slots,
    fields: FieldSlots,
}

impl SlotChanges {
    pub fn reset(&mut self) {
        for mask in [&mut self.slots, &mut self.added, &mut self.moved, &mut self.jumped] {
            *mask = Slots::NONE;
        }
        self.fields.clear();
    }

    pub fn add(&mut self, slots: Slots) {
        self.slots |= slots;
        self.added |= slots;
    }

    #[inline]
    pub fn change(&mut self, slot: Slot, fields: Fields, jump: bool) {
        self.slots |= Slots::one(slot);
        if jump {
            self.jumped |= Slots::one(slot);
        }
        self.fields.insert_fields(fields, slot);
    }

    #[inline]
    fn change_field(&mut self, field: usize, slots: Slots) {
        self.slots |= slots;
        self.fields.insert(field, slots);
    }

    #[inline]
    pub fn fields_of(&self, slot: Slot) -> Fields {
        self.fields.fields_of(slot)
    }

    pub fn has_any_of(&self, fields: Fields) -> bool {
        !self.fields.slots_of(fields).is_empty()
    }

    /// The slots that have jumped and that the client already has a record in.
    pub fn jumps_in_place(&self) -> Slots {
        self.jumped - self.added - self.moved
    }

    fn clear(&mut self, slots: Slots) {
        for mask in [&mut self.slots, &mut self.added, &mut self.moved, &mut self.jumped] {
            *mask -= slots;
        }
        self.fields.remove(Fields::ANY, slots);
    }

    pub fn check(&self, occupied: Slots) -> Checked {
        let all = self.added | self.moved | self.jumped | self.fields.slots_of(Fields::ANY);
        ensure((all - self.slots).is_empty(), "every kind of change is included in `slots`")?;
        ensure((self.slots - occupied).is_empty(), "only an occupied slot has changes")?;
        ensure((self.added & self.moved).is_empty(), "no record is both added and moved")
    }
}

/// One slot's part of a backlog.
#[derive(Clone, Copy)]
pub(super) struct UnsentChange {
    pub added: bool,
    pub moved: bool,
    pub jumped: bool,
    pub parked: bool,
    pub promised: bool,
    pub fields: Fields,
    pub since: Tick,
}

impl UnsentChange {
    pub fn nothing(since: Tick) -> Self {
        Self { added: false, moved: false, jumped: false, parked: false, promised: false, fields: Fields::NONE, since }
    }
}

/// Slots are sent in *rounds*. The present round holds the slots with the oldest changes, and the others wait until it
/// is empty. So the tick through which everything is sent advances even if the backlog never empties.
pub(super) struct Backlog {
    changes: SlotChanges,
    /// The slots that are sent in pieces. They are in no round, and their transfers record how long they have waited.
    parked: Slots,
    /// The adds that the client is waiting for, since it has been sent a reference to them.
    promised: Slots,
    round: Slots,
    /// The oldest tick of which a slot of this round has unsent changes, and the same for the other slots.
    since: Tick,
    next_since: Tick,
}

impl Default for Backlog {
    fn default() -> Self {
        let (since, next_since) = (Tick::NEVER, Tick::NEVER);
        Self {
            changes: SlotChanges::default(),
            parked: Slots::NONE,
            promised: Slots::NONE,
            round: Slots::NONE,
            since,
            next_since,
        }
    }
}

impl Backlog {
    #[inline]
    pub fn changes(&self) -> &SlotChanges {
        &self.changes
    }

    /// The slots to send next. It is empty only if nothing is left that is not parked.
    pub fn round(&self) -> Slots {
        self.round
    }

    pub fn parked(&self) -> Slots {
        self.parked
    }

    pub fn promised(&self) -> Slots {
        self.promised
    }

    /// Notes that the client has been sent a reference to this slot's record, if it has still to be sent that.
    pub fn promise(&mut self, slot: Slot) {
        self.promised |= Slots::one(slot) & self.changes.added;
    }

    pub fn since(&self) -> Tick {
        self.since
    }

    pub fn add(&mut self, slots: Slots, tick: Tick) {
        self.changes.add(slots);
        self.schedule(slots, tick);
    }

    pub fn change_field(&mut self, field: usize, slots: Slots, tick: Tick) {
        self.changes.change_field(field, slots);
        self.schedule(slots, tick);
    }

    /// Adds the changes of the flush of `tick`. A record that the client holds detached stays a move, not an add.
    pub fn merge(&mut self, new: &SlotChanges, tick: Tick) {
        self.changes.slots |= new.slots;
        self.changes.added |= new.added - self.changes.moved;
        self.changes.jumped |= new.jumped;
        for (field, slots) in new.fields.iter() {
            self.changes.change_field(field, slots);
        }
        self.schedule(new.slots, tick);
    }

    /// Puts slots whose oldest change is from the tick `since` into this round or the next.
    fn schedule(&mut self, slots: Slots, since: Tick) {
        let slots = slots - self.parked - self.round;
        if slots.is_empty() {
            return;
        }
        if since < self.since {
            // A record has moved in with changes older than this round's. It gets a round to itself, and the present
            // round joins the next. If the whole round took on the older tick, its records could carry that tick to
            // other pages as they move, and the oldest unsent tick might never advance.
            (self.round, self.next_since, self.since) = (slots, self.next_since.min(self.since), since);
        } else if since == self.since {
            self.round |= slots;
        } else {
            self.next_since = self.next_since.min(since);
        }
    }

    /// Forgets all that is unsent for these slots.
    pub fn clear(&mut self, slots: Slots) {
        self.changes.clear(slots);
        self.parked -= slots;
        self.promised -= slots;
        self.leave_round(slots);
    }

    /// Sets a slot of the round aside, and returns since when it has waited.
    pub fn park(&mut self, slot: Slot) -> Tick {
        let since = self.since;
        self.parked |= Slots::one(slot);
        self.leave_round(Slots::one(slot));
        since
    }

    /// Forgets some fields of a parked slot, which its transfer has taken over.
    pub fn clear_parked_fields(&mut self, slot: Slot, fields: Fields) {
        self.changes.fields.remove(fields, Slots::one(slot));
    }

    fn leave_round(&mut self, slots: Slots) {
        self.round -= slots;
        if self.round.is_empty() {
            self.round = self.changes.slots - self.parked;
            self.since = if self.round.is_empty() { Tick::NEVER } else { self.next_since };
            self.next_since = Tick::NEVER;
        }
    }

    pub fn take(&mut self, slot: Slot) -> Option<UnsentChange> {
        let SlotChanges { slots, added, moved, jumped, .. } = self.changes;
        let unsent = slots.contains(slot).then(|| UnsentChange {
            added: added.contains(slot),
            moved: moved.contains(slot),
            jumped: jumped.contains(slot),
            parked: self.parked.contains(slot),
            promised: self.promised.contains(slot),
            fields: self.changes.fields_of(slot),
            since: if self.round.contains(slot) { self.since } else { self.next_since },
        })?;
        self.clear(Slots::one(slot));
        Some(unsent)
    }

    /// Replaces what is unsent for a slot.
    pub fn put(&mut self, slot: Slot, unsent: UnsentChange) {
        let only = |wanted| Slots::one_if(wanted, slot);
        self.clear(Slots::one(slot));
        self.changes.change(slot, unsent.fields, unsent.jumped);
        self.changes.added |= only(unsent.added);
        self.changes.moved |= only(unsent.moved);
        self.parked |= only(unsent.parked);
        self.promised |= only(unsent.promised);
        self.schedule(Slots::one(slot), unsent.since);
    }

    pub fn check(&self, occupied: Slots) -> Checked {
        self.changes.check(occupied)?;
        let waiting = self.changes.slots - self.parked;
        ensure((self.parked - self.changes.slots).is_empty(), "a parked slot has changes")?;
        ensure((self.promised - self.changes.added).is_empty(), "only an add is promised")?;
        ensure((self.round - waiting).is_empty(), "a round's slots have changes and are not parked")?;
        ensure(self.round.is_empty() == waiting.is_empty(), "there is a round while any slot waits")?;
        ensure(self.round.is_empty() == (self.since == Tick::NEVER), "a round has a tick")?;
        let next_is_later = self.since <= self.next_since && self.next_since != Tick::NEVER;
        ensure(waiting == self.round || next_is_later, "the next round has a tick, no older than this round's")
    }
}
