//! The reliable changes of one page that a client has not been sent: a few bit masks, however long it waits.

use crate::Tick;
use crate::set::slots::{Slot, Slots};
use lync_codec::Fields;
use smallvec::SmallVec;

/// Which slots have what kind of change. The values are read from the records when they are sent.
#[derive(Default)]
pub(super) struct Delta {
    /// Every slot that has any.
    pub slots: Slots,
    pub added: Slots,
    /// The slots whose records the client holds, but has not been told are here.
    pub moved: Slots,
    pub jumped: Slots,
    fields: SmallVec<[(usize, Slots); 1]>,
}

impl Delta {
    pub fn reset(&mut self) {
        (self.slots, self.added, self.moved, self.jumped) = Default::default();
        self.fields.clear();
    }

    pub fn add(&mut self, slots: Slots) {
        self.slots |= slots;
        self.added |= slots;
    }

    #[inline]
    pub fn change(&mut self, slot: Slot, fields: Fields, jump: bool) {
        let slot = Slots::one(slot);
        self.slots |= slot;
        if jump {
            self.jumped |= slot;
        }
        fields.iter().for_each(|field| self.change_field(field, slot));
    }

    #[inline]
    pub fn change_field(&mut self, field: usize, slots: Slots) {
        self.slots |= slots;
        match self.fields.iter_mut().find(|(listed, _)| *listed == field) {
            Some((_, changed)) => *changed |= slots,
            None => self.fields.push((field, slots)),
        }
    }

    #[inline]
    pub fn fields_of(&self, slot: Slot) -> Fields {
        self.fields
            .iter()
            .fold(Fields::NONE, |all, &(field, slots)| all | Fields(u64::from(slots.contains(slot)) << field))
    }

    pub fn has_any_of(&self, fields: Fields) -> bool {
        self.fields.iter().any(|&(field, slots)| fields.contains(field) && !slots.is_empty())
    }

    pub fn clear_fields(&mut self, slots: Slots, fields: Fields) {
        self.fields.iter_mut().filter(|(field, _)| fields.contains(*field)).for_each(|(_, changed)| *changed -= slots);
    }

    fn clear(&mut self, slots: Slots) {
        for mask in [&mut self.slots, &mut self.added, &mut self.moved, &mut self.jumped] {
            *mask -= slots;
        }
        self.clear_fields(slots, Fields(u64::MAX));
    }
}

/// One slot's part of a backlog.
#[derive(Clone, Copy)]
pub(super) struct Owed {
    pub added: bool,
    pub moved: bool,
    pub jumped: bool,
    pub parked: bool,
    pub fields: Fields,
    pub since: Tick,
}

impl Owed {
    pub fn nothing(since: Tick) -> Self {
        Self { added: false, moved: false, jumped: false, parked: false, fields: Fields::NONE, since }
    }
}

/// Slots are sent in rounds, the oldest first, so that the tick through which all is sent advances even if the
/// backlog never empties.
pub(super) struct Backlog {
    pub delta: Delta,
    /// The slots that are too large for a turn and wait for the stage, which knows since when.
    parked: Slots,
    round: Slots,
    /// The oldest tick of which a slot of this round has unsent changes, and the same for the other slots.
    since: Tick,
    next_since: Tick,
}

impl Default for Backlog {
    fn default() -> Self {
        let (since, next_since) = (Tick::NEVER, Tick::NEVER);
        Self { delta: Delta::default(), parked: Slots::NONE, round: Slots::NONE, since, next_since }
    }
}

impl Backlog {
    /// The slots to send next. It is empty only if nothing is left that is not parked.
    pub fn round(&self) -> Slots {
        self.round
    }

    pub fn parked(&self) -> Slots {
        self.parked
    }

    pub fn since(&self) -> Tick {
        self.since
    }

    pub fn merge(&mut self, news: &Delta, tick: Tick) {
        self.delta.slots |= news.slots;
        self.delta.added |= news.added - self.delta.moved;
        self.delta.jumped |= news.jumped;
        news.fields.iter().for_each(|&(field, slots)| self.delta.change_field(field, slots));
        self.age(news.slots, tick);
    }

    /// Notes that these slots, which are in the delta, have changes from the tick `since`.
    pub fn age(&mut self, slots: Slots, since: Tick) {
        let slots = slots - self.parked - self.round;
        if slots.is_empty() {
        } else if since < self.since {
            // The round makes way instead of taking on the older tick, which moves could otherwise spread for ever.
            (self.round, self.next_since, self.since) = (slots, self.next_since.min(self.since), since);
        } else if since == self.since {
            self.round |= slots;
        } else {
            self.next_since = self.next_since.min(since);
        }
    }

    /// Forgets all that is owed for these slots.
    pub fn clear(&mut self, slots: Slots) {
        self.delta.clear(slots);
        self.parked -= slots;
        self.leave_round(slots);
    }

    /// Sets a slot of the round aside, and returns since when it has waited.
    pub fn park(&mut self, slot: Slot) -> Tick {
        let since = self.since;
        self.parked |= Slots::one(slot);
        self.leave_round(Slots::one(slot));
        since
    }

    fn leave_round(&mut self, slots: Slots) {
        self.round -= slots;
        if self.round.is_empty() {
            self.round = self.delta.slots - self.parked;
            self.since = if self.round.is_empty() { Tick::NEVER } else { self.next_since };
            self.next_since = Tick::NEVER;
        }
    }

    pub fn take(&mut self, slot: Slot) -> Option<Owed> {
        let Delta { slots, added, moved, jumped, .. } = self.delta;
        let owed = slots.contains(slot).then(|| Owed {
            added: added.contains(slot),
            moved: moved.contains(slot),
            jumped: jumped.contains(slot),
            parked: self.parked.contains(slot),
            fields: self.delta.fields_of(slot),
            since: if self.round.contains(slot) { self.since } else { self.next_since },
        })?;
        self.clear(Slots::one(slot));
        Some(owed)
    }

    /// Replaces what is owed for a slot.
    pub fn put(&mut self, slot: Slot, owed: Owed) {
        let only = |wanted| Slots::one_if(wanted, slot);
        self.clear(Slots::one(slot));
        self.delta.change(slot, owed.fields, owed.jumped);
        self.delta.added |= only(owed.added);
        self.delta.moved |= only(owed.moved);
        self.parked |= only(owed.parked);
        self.age(Slots::one(slot), owed.since);
    }
}
