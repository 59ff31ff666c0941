//! The buffer that holds every encoding of one flush, from which clients' packets are filled by copying.

use super::tally::BitTally;
use lync_codec::{BitReader, BitWriter, Sink};

/// One encoding in the arena. It is valid until the next flush.
#[derive(Clone, Copy)]
pub(super) struct Span {
    /// The bits themselves if they fit, or else the byte at which they start.
    content: u64,
    bits: u32,
    /// Its number in the tally, if there is one.
    number: u32,
}

impl Span {
    #[inline(always)]
    pub fn bits(self) -> usize {
        self.bits as usize
    }
}

#[derive(Default)]
pub(super) struct Arena {
    bits: BitWriter,
    pub tally: Option<Box<BitTally>>,
}

impl Arena {
    pub fn is_empty(&self) -> bool {
        self.bits.is_empty()
    }

    pub fn clear(&mut self) {
        recycle(&mut self.bits);
    }

    /// Keeps what `write` writes.
    #[inline]
    pub fn record<R>(&mut self, write: impl FnOnce(&mut BitWriter, Option<&mut BitTally>) -> R) -> (Span, R) {
        let start = self.bits.len();
        let result = write(&mut self.bits, self.tally.as_deref_mut());
        let (bits, start) = (self.bits.len() - start, start / 8);
        let bytes = &self.bits.finish()[start..];
        let content = if bits <= BitReader::PEEK_BITS as usize { BitReader::new(bytes).peek() } else { start as u64 };
        let number = self.tally.as_mut().map_or(0, |tally| tally.end_span());
        (Span { content, bits: bits as u32, number }, result)
    }

    #[inline(always)]
    pub fn copy(&mut self, span: Span, out: &mut BitWriter) {
        if let Some(tally) = &mut self.tally {
            tally.copied(span.number);
        }
        if span.bits <= BitReader::PEEK_BITS {
            out.put(span.content, span.bits);
        } else {
            out.put_bits(&self.bits.finish()[span.content as usize..], span.bits());
        }
    }
}

/// Empties a writer, and frees its memory if one large job made it grow.
pub(super) fn recycle(writer: &mut BitWriter) {
    if writer.len() > 8 << 16 {
        *writer = BitWriter::default();
    }
    writer.clear();
}
