//! The operations that a state frame holds for a set, as both sides write and read them.

use super::Cause;
use super::layout::Layout;
use super::record_ids;
use super::slots::{Slot, Slots};
use crate::ids::PageNumber;
use crate::wire::{ReadNumbers, WriteNumbers, gamma, gamma_bits};
use lync_codec::{BitReader, BitWriter, DecodeError, Fields, Sink, Source};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Op {
    /// A list of [`Head`]s follows, each with its values. The first for a page opens it.
    Records(PageNumber),
    Remove(PageNumber, Slots, Cause),
    /// These records have left their slots for another page that the client sees. The client keeps them, *detached*,
    /// until a `Move` places each or a `Forget` removes it.
    Detach(PageNumber, Slots),
    /// Removes a detached record. For one that the client was never sent, it voids the references that wait for it.
    Forget(i64, Cause),
    /// Removes all that the page holds, and frees its number.
    Close(PageNumber),
    /// This many bytes follow, of the values of a large record or change. A first piece discards any before it.
    Piece {
        first: bool,
        bytes: usize,
    },
    /// Applies the pieces. One [`Head`] follows, whose values they are, and then a list of the fields that have changed
    /// since, with their values. With an age there is no such list: the pieces are that many ticks old, and the client
    /// applies no datagram to the record until its next jump.
    Assemble {
        page: PageNumber,
        age: Option<u64>,
    },
}

impl Op {
    #[inline]
    pub fn write(self, out: &mut BitWriter) {
        let cleared = |cause| u64::from(cause == Cause::Cleared);
        let mut begin = |code: u64| out.put(code << 1 | 1, 4);
        match self {
            Self::Records(_) => out.put_bool(false),
            Self::Remove(_, _, cause) => begin(cleared(cause)),
            Self::Forget(_, cause) => begin(2 + cleared(cause)),
            Self::Detach(..) => begin(4),
            Self::Close(_) => begin(5),
            Self::Piece { .. } => begin(6),
            Self::Assemble { .. } => begin(7),
        }
        match self {
            Self::Records(page) | Self::Close(page) => page.write(out),
            Self::Assemble { page, age } => {
                page.write(out);
                out.put_gamma(age.map_or(0, |age| age + 1), 0);
            }
            Self::Remove(page, slots, _) | Self::Detach(page, slots) => {
                page.write(out);
                slots.write(out);
            }
            Self::Forget(id, _) => out.put_signed(id),
            Self::Piece { first, bytes } => {
                out.put_bool(first);
                out.put_gamma(bytes as u64, 8);
            }
        }
    }

    #[inline]
    pub fn read(input: &mut BitReader) -> Result<Self, DecodeError> {
        if !input.take_bool()? {
            return Ok(Self::Records(PageNumber::read(input)?));
        }
        let code = input.take(3)?;
        let cause = if code & 1 == 1 { Cause::Cleared } else { Cause::Removed };
        Ok(match code {
            0 | 1 => Self::Remove(PageNumber::read(input)?, Slots::read(input)?, cause),
            2 | 3 => Self::Forget(input.take_signed()?, cause),
            4 => Self::Detach(PageNumber::read(input)?, Slots::read(input)?),
            5 => Self::Close(PageNumber::read(input)?),
            6 => {
                let (first, most) = (input.take_bool()?, input.remaining() / 8);
                Self::Piece { first, bytes: input.take_at_most(8, most, "the size of a piece")? }
            }
            _ => Self::Assemble { page: PageNumber::read(input)?, age: input.take_gamma(0)?.checked_sub(1) },
        })
    }
}

impl PageNumber {
    #[inline]
    pub fn bits(self) -> usize {
        gamma_bits(self.0.into(), 2)
    }

    #[inline]
    pub fn write(self, out: &mut BitWriter) {
        out.put_gamma(self.0.into(), 2);
    }

    /// What [`write`](Self::write) writes and its size, if that is at most 32 bits.
    #[inline(always)]
    pub fn short_code(self) -> Option<(u64, u32)> {
        (self.0 < 1 << 16).then(|| crate::wire::gamma(self.0.into(), 2))
    }

    #[inline]
    pub fn read(input: &mut BitReader) -> Result<Self, DecodeError> {
        Ok(Self(input.take_at_most(2, u32::MAX as usize, "a page's number")? as u32))
    }
}

/// What a client does with one record's values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    /// The values are the whole record.
    Add(i64),
    /// The values are a list of fields and theirs. With a jump, the newest fields are all there without being listed.
    Change { jump: bool },
    /// Places a detached record in this slot. The values are as for a jump.
    Move { id: i64, jump: bool },
}

impl Action {
    /// The fields whose values come without being listed.
    pub fn implied(self, layout: &Layout) -> Fields {
        if self == (Self::Change { jump: false }) { Fields::NONE } else { layout.shared_newest }
    }
}

/// The start of one record's entry in an operation.
#[derive(Clone, Copy)]
pub(super) struct Head {
    pub slot: Slot,
    pub action: Action,
}

/// Writes or reads the heads of one operation, whose slots and ids are coded against the one before.
#[derive(Default)]
pub(super) struct Heads {
    slot: Option<Slot>,
    id: i64,
}

impl Heads {
    #[inline(always)]
    pub fn write(&mut self, head: Head, layout: &Layout, out: &mut BitWriter) {
        let (slot, slot_bits) = match self.slot.replace(head.slot) {
            None => (head.slot.into(), layout.slot_bits()),
            Some(before) => {
                let (gap, bits) = gamma((head.slot - before - 1).into(), 0);
                (gap << 1 | 1, 1 + bits)
            }
        };
        let (action, action_bits) = match head.action {
            Action::Change { jump: false } => (0b0, 1),
            Action::Add(_) => (0b01, 2),
            Action::Change { jump: true } => (0b011, 3),
            Action::Move { jump, .. } => (0b111 | u64::from(jump) << 3, 4),
        };
        out.put(slot | action << slot_bits, slot_bits + action_bits);
        if let Action::Add(id) | Action::Move { id, .. } = head.action {
            out.put_signed(id - std::mem::replace(&mut self.id, id));
        }
    }

    /// The next head, or `None` at the zero bit that ends the list.
    #[inline]
    pub fn read(&mut self, layout: &Layout, input: &mut BitReader) -> Result<Option<Head>, DecodeError> {
        let slot = match self.slot {
            None => input.take(layout.slot_bits())?,
            Some(before) if input.take_bool()? => u64::from(before) + 1 + input.take_gamma(0)?,
            Some(_) => return Ok(None),
        };
        if slot >= layout.page_slots as u64 {
            return Err(DecodeError::invalid("a slot is past its page"));
        }
        let slot = *self.slot.insert(slot as Slot);
        let action = if !input.take_bool()? {
            Action::Change { jump: false }
        } else if !input.take_bool()? {
            Action::Add(self.read_id(input)?)
        } else if !input.take_bool()? {
            Action::Change { jump: true }
        } else {
            Action::Move { jump: input.take_bool()?, id: self.read_id(input)? }
        };
        Ok(Some(Head { slot, action }))
    }

    fn read_id(&mut self, input: &mut BitReader) -> Result<i64, DecodeError> {
        self.id = self.id.wrapping_add(input.take_signed()?);
        if record_ids::is_valid(self.id) { Ok(self.id) } else { Err(DecodeError::invalid("an id is too large")) }
    }
}

/// Writes a list of fields: a single field as its index, an empty list in two bits, and any other as a bit mask.
#[inline]
pub(super) fn write_fields(fields: Fields, layout: &Layout, out: &mut BitWriter) {
    if fields.0.is_power_of_two() {
        out.put(u64::from(fields.0.ilog2()) << 1, 1 + layout.field_bits());
    } else if fields.is_empty() {
        out.put(0b01, 2);
    } else {
        out.put(0b11, 2);
        out.put(fields.0, layout.fields as u32);
    }
}

#[inline]
pub(super) fn read_fields(layout: &Layout, input: &mut BitReader) -> Result<Fields, DecodeError> {
    if input.take_bool()? {
        return Ok(Fields(if input.take_bool()? { input.take(layout.fields as u32)? } else { 0 }));
    }
    match input.take(layout.field_bits())? as usize {
        field if field < layout.fields => Ok(Fields::one(field)),
        field => Err(DecodeError::invalid(format_args!("the record has no field number {field}"))),
    }
}
