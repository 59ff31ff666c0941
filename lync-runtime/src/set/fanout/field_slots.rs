//! For each of a record's fields, some of a page's slots.

use crate::set::slots::{Slot, Slots};
use lync_codec::Fields;
use smallvec::SmallVec;

/// Lists only the fields that have had a slot, which are nearly always one or two.
#[derive(Default)]
pub(super) struct FieldSlots(SmallVec<[(usize, Slots); 1]>);

impl FieldSlots {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn insert(&mut self, field: usize, slots: Slots) {
        match self.0.iter_mut().find(|(listed, _)| *listed == field) {
            Some((_, listed)) => *listed |= slots,
            None => self.0.push((field, slots)),
        }
    }

    #[inline]
    pub fn insert_fields(&mut self, fields: Fields, slot: Slot) {
        for field in fields.iter() {
            self.insert(field, Slots::one(slot));
        }
    }

    pub fn remove(&mut self, fields: Fields, slots: Slots) {
        for (field, listed) in &mut self.0 {
            if fields.contains(*field) {
                *listed -= slots;
            }
        }
    }

    #[inline]
    pub fn fields_of(&self, slot: Slot) -> Fields {
        self.0.iter().fold(Fields::NONE, |all, &(field, slots)| all | Fields(u64::from(slots.contains(slot)) << field))
    }

    /// The slots that have any of these fields.
    pub fn slots_of(&self, fields: Fields) -> Slots {
        self.iter().filter(|&(field, _)| fields.contains(field)).fold(Slots::NONE, |all, (_, slots)| all | slots)
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, Slots)> {
        self.0.iter().copied()
    }
}
