//! Encoding a page's reliable changes, as the content of an `Op::Records`.

use super::RecordStore;
use super::arena::{Arena, Span};
use super::backlog::SlotChanges;
use super::field_slots::FieldSlots;
use super::page::Page;
use crate::set::layout::Layout;
use crate::set::ops::{Action, Head, Heads, write_fields};
use crate::set::slots::{Slot, Slots};
use lync_codec::__private::Target;
use lync_codec::{BitWriter, Fields, Sink};
use std::sync::Arc;

/// An entry of more bits than this that does not fit in what is left of a flush goes in pieces.
pub(super) const LARGE_BITS: usize = 512 * 8;

/// What to encode, and how much of it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Request {
    pub slots: Slots,
    /// The encoding has at most this many bits.
    pub max_bits: usize,
    /// The bits after which no further entry is begun.
    pub enough_bits: usize,
}

/// As much of a request as fitted.
#[derive(Clone, Copy)]
pub(super) struct Encoded {
    pub request: Request,
    pub span: Span,
    /// The slots that the span holds.
    pub done: Slots,
    /// The slot at which it stopped, if that one is large.
    pub large: Option<Slot>,
}

impl Encoded {
    /// Whether encoding the same changes for `request` would give exactly these bits.
    pub fn answers(&self, request: Request) -> bool {
        request == self.request
            || (request.slots, self.done) == (self.request.slots, request.slots)
                && self.span.bits() <= request.max_bits.min(request.enough_bits)
    }
}

/// Reads one page's present values, for the stream or for a datagram.
pub(super) struct Encoder<'a> {
    pub page: &'a Page,
    pub layout: &'a Layout,
    pub store: &'a dyn RecordStore,
    /// The per-viewer fields that have their values. With `None` all are absent, and any client can share the bits.
    pub revealed: Option<&'a FieldSlots>,
}

impl Encoder<'_> {
    #[inline]
    pub fn revealed_of(&self, slot: Slot) -> Fields {
        self.revealed.map_or(Fields::NONE, |revealed| revealed.fields_of(slot))
    }

    /// The slots in which any of these fields is revealed.
    #[inline]
    pub fn revealing(&self, fields: Fields) -> Slots {
        self.revealed.map_or(Slots::NONE, |revealed| revealed.slots_of(fields))
    }

    pub fn encode(&self, changes: &SlotChanges, request: Request, arena: &mut Arena) -> Encoded {
        let (span, (done, large)) = arena.record(|out, mut tally| {
            let (start, mut heads, mut end, mut large) = (out.len(), Heads::default(), 0, None);
            for slot in request.slots.iter() {
                let (before, head) = (out.len(), self.head(changes, slot));
                heads.write(head, self.layout, out);
                match head.action {
                    Action::Add(_) => self.store.encode(self.page.row(slot), self.revealed_of(slot), out),
                    action => self.fields(slot, changes.fields_of(slot), action.implied(self.layout), out),
                }
                if out.len() - start >= request.max_bits {
                    large = (out.len() - before > LARGE_BITS).then_some(slot);
                    out.truncate(before);
                    break;
                }
                end = slot + 1;
                if let Some(tally) = &mut tally {
                    let changed = changes.fields_of(slot) | head.action.implied(self.layout);
                    let is_add = matches!(head.action, Action::Add(_));
                    tally.wrote_values(
                        self.store,
                        self.page.row(slot),
                        (!is_add).then_some(changed),
                        self.revealed_of(slot),
                    );
                }
                if out.len() - start >= request.enough_bits {
                    break;
                }
            }
            out.put_bool(false);
            (request.slots.below(end), large)
        });
        Encoded { request, span, done, large }
    }

    #[inline]
    pub fn head(&self, changes: &SlotChanges, slot: Slot) -> Head {
        let (id, jump) = (|| self.store.id(self.page.row(slot)), changes.jumped.contains(slot));
        let action = if changes.added.contains(slot) {
            Action::Add(id())
        } else if changes.moved.contains(slot) {
            Action::Move { id: id(), jump }
        } else {
            Action::Change { jump }
        };
        Head { slot, action }
    }

    /// Lists the `changed` fields, then writes their values and those of the `implied`.
    #[inline]
    pub fn fields(&self, slot: Slot, changed: Fields, implied: Fields, out: &mut BitWriter) {
        write_fields(changed.without(implied), self.layout, out);
        self.store.encode_fields(self.page.row(slot), changed | implied, self.revealed_of(slot), out);
    }

    /// The records named by those of a slot's `fields` that are revealed references.
    pub fn targets(&self, slot: Slot, fields: Fields) -> impl Iterator<Item = Target> {
        let references = fields & self.layout.references & self.revealed_of(slot);
        references.iter().filter_map(move |field| self.store.target(self.page.row(slot), field))
    }

    pub fn revealed_in_snapshot(&self, slot: Slot) -> Fields {
        self.revealed_of(slot).without(self.layout.references)
    }

    /// The bytes that a large transfer sends in pieces: these fields, or with `None` the whole record. Its
    /// references are absent, since what they name could be gone by the time that the last piece arrives.
    pub fn snapshot(&self, slot: Slot, fields: Option<Fields>) -> Arc<[u8]> {
        let mut out = BitWriter::default();
        match fields {
            Some(fields) => self.fields(slot, fields, Fields::NONE, &mut out),
            None => self.store.encode(self.page.row(slot), self.revealed_in_snapshot(slot), &mut out),
        }
        // The client starts a transfer when it gets the first piece, so even a record of no bits needs a byte.
        out.put_bool(false);
        out.into_bytes().into()
    }
}
