//! The bits that each field has taken. An encoding is measured once, when it is made, and its copies are counted.

use super::RecordStore;
use crate::ids::Row;
use lync_codec::Fields;
use std::ops::Range;

/// One field's bits, over all clients.
#[derive(Clone, Copy, Default)]
pub(crate) struct FieldBits {
    /// As whole values.
    pub whole: u64,
    /// As the low bits of its lanes.
    pub low: u64,
}

/// One field's bits within a span.
struct Part {
    span: u32,
    field: usize,
    bits: usize,
    low: bool,
}

pub(super) struct BitTally {
    pub spent: Vec<FieldBits>,
    /// How many times each span of this flush has been copied, by its number.
    copies: Vec<u32>,
    parts: Vec<Part>,
}

impl BitTally {
    pub fn new(fields: usize) -> Self {
        Self { spent: vec![FieldBits::default(); fields], copies: Vec::new(), parts: Vec::new() }
    }

    /// Notes a field's bits in the span that is being written.
    #[inline]
    pub fn wrote(&mut self, field: usize, bits: usize, low: bool) {
        let span = self.copies.len() as u32;
        match self.parts.iter_mut().rev().take_while(|part| part.span == span).find(|part| part.field == field) {
            Some(part) => part.bits += bits,
            None => self.parts.push(Part { span, field, bits, low }),
        }
    }

    /// Notes the whole values of these fields in the span that is being written. `None` is all the fields.
    pub fn wrote_values(&mut self, store: &dyn RecordStore, row: Row, fields: Option<Fields>, revealed: Fields) {
        for field in self.or_all(fields).iter() {
            self.wrote(field, store.field_bits(row, field, revealed), false);
        }
    }

    /// Ends the span that is being written, and gives it a number.
    #[inline]
    pub fn end_span(&mut self) -> u32 {
        self.copies.push(0);
        self.copies.len() as u32 - 1
    }

    #[inline(always)]
    pub fn copied(&mut self, span: u32) {
        self.copies[span as usize] += 1;
    }

    /// The size of each of these fields, in the order in which they are written.
    pub fn measure(
        &self,
        store: &dyn RecordStore,
        row: Row,
        fields: Option<Fields>,
        revealed: Fields,
    ) -> Vec<(usize, usize)> {
        self.or_all(fields).iter().map(|field| (field, store.field_bits(row, field, revealed))).collect()
    }

    /// Counts a range of the bits of the [measured](Self::measure) fields as sent to one client.
    pub fn sent(&mut self, sizes: &[(usize, usize)], bits: Range<usize>) {
        let mut start = 0;
        for &(field, size) in sizes {
            self.spent[field].whole += (start + size).min(bits.end).saturating_sub(start.max(bits.start)) as u64;
            start += size;
        }
    }

    /// Ends a flush: adds each span to the totals, as many times as it was copied.
    pub fn settle(&mut self) {
        for Part { span, field, bits, low } in self.parts.drain(..) {
            let spent = &mut self.spent[field];
            *if low { &mut spent.low } else { &mut spent.whole } += bits as u64 * u64::from(self.copies[span as usize]);
        }
        self.copies.clear();
    }

    fn or_all(&self, fields: Option<Fields>) -> Fields {
        fields.unwrap_or(Fields(lync_codec::low_bits(self.spent.len() as u32)))
    }
}
