//! What one flush has to say about each page, and the encodings of it that clients share.

use super::backlog::Delta;
use super::chunk::Window;
use super::page::Page;
use super::records::Encoded;
use super::tally::Tally;
use crate::Tick;
use crate::ids::{PageIndex, Row};
use crate::set::Cause;
use crate::set::slots::{Slot, Slots};
use crate::slab::Slab;
use foldhash::HashMap;
use lync_codec::{BitReader, BitWriter, Fields, Sink};
use smallvec::SmallVec;
use std::sync::Arc;

/// Where a record that left its slot has gone.
#[derive(Clone, Copy)]
pub(super) enum Destination {
    Gone(Cause),
    Slot(PageIndex, Slot),
}

/// A record that has left a slot.
#[derive(Clone, Copy)]
pub(super) struct Departure {
    pub slot: Slot,
    pub row: Row,
    pub id: i64,
    pub to: Destination,
}

impl Departure {
    pub fn cause(&self) -> Option<Cause> {
        if let Destination::Gone(cause) = self.to { Some(cause) } else { None }
    }
}

/// Bits in the bulletin's arena.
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

/// Holds every encoding that this flush has made.
#[derive(Default)]
pub(super) struct Arena {
    bits: BitWriter,
    pub tally: Option<Box<Tally>>,
}

impl Arena {
    #[inline]
    pub fn record<R>(&mut self, write: impl FnOnce(&mut BitWriter, Option<&mut Tally>) -> R) -> (Span, R) {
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

/// One page's entry in the bulletin.
pub(super) struct News {
    pub page: PageIndex,
    /// Whether newest values were published.
    pub newest: bool,
    /// The reliable changes, where a record that came from another page counts as added.
    pub delta: Delta,
    pub moved_in: Slots,
    pub departures: Vec<Departure>,
    /// How many of the page's viewers had it before this flush. They come first in its list.
    pub old_viewers: usize,
    /// The encoding of `delta`, once it is asked for; `None` within if it is too large to send in one go.
    pub shared: Option<Option<Span>>,
    pub chunks: SmallVec<[(Window, Span); 1]>,
    /// The page's, once there are chunks, so that finding one need not touch the page.
    pub last_birth: Tick,
    /// Encodings of adds alone, for clients that catch up together.
    pub adds: Vec<Encoded>,
}

impl News {
    #[inline(always)]
    pub fn chunk(&self, window: Window) -> Option<Span> {
        self.chunks.iter().find(|(cached, _)| *cached == window).map(|&(_, span)| span)
    }
}

/// The news of the last flush. It stands until the next, so that `published()` can read it.
#[derive(Default)]
pub(super) struct Bulletin {
    /// Entries past `live` are kept for their memory.
    pub entries: Vec<News>,
    live: usize,
    pub arena: Arena,
    /// Encodings of large records, for clients that start on them together.
    pub snapshots: HashMap<(Row, Option<Fields>), Arc<[u8]>>,
}

impl Bulletin {
    pub fn news(&self) -> &[News] {
        &self.entries[..self.live]
    }

    /// Whether there is nothing for [`restart`](Self::restart) to do. Sending a backlog fills the arena even with no news.
    pub fn is_empty(&self) -> bool {
        self.live == 0 && self.snapshots.is_empty() && self.arena.bits.is_empty()
    }

    /// The index of a page's entry, which is made if there is none.
    #[inline]
    pub fn entry(&mut self, index: PageIndex, page: &mut Page) -> usize {
        match page.news {
            Some(entry) => entry as usize,
            None => self.open(index, page),
        }
    }

    #[inline]
    pub fn of(&mut self, index: PageIndex, page: &mut Page) -> &mut News {
        let entry = self.entry(index, page);
        &mut self.entries[entry]
    }

    fn open(&mut self, index: PageIndex, page: &mut Page) -> usize {
        if self.live == self.entries.len() {
            let (delta, departures, chunks, adds) = Default::default();
            let (newest, moved_in) = (false, Slots::NONE);
            self.entries.push(News {
                page: index,
                newest,
                delta,
                moved_in,
                departures,
                old_viewers: 0,
                shared: None,
                chunks,
                last_birth: Tick::ZERO,
                adds,
            });
        }
        let news = &mut self.entries[self.live];
        (news.page, news.newest, news.moved_in, news.shared) = (index, false, Slots::NONE, None);
        news.old_viewers = page.viewers.len();
        news.delta.reset();
        news.departures.clear();
        news.chunks.clear();
        news.adds.clear();
        page.news = Some(self.live as u32);
        self.live += 1;
        self.live - 1
    }

    /// Starts a flush. The pages that the last one emptied are freed, and those with values waiting for their turn
    /// get an entry again.
    pub fn restart(&mut self, pages: &mut Slab<PageIndex, Page>) {
        let live = std::mem::take(&mut self.live);
        for entry in 0..live {
            let index = self.entries[entry].page;
            let page = &mut pages[index];
            page.news = None;
            if page.occupied.is_empty() {
                pages.remove(index);
            } else if page.columns.iter().any(|column| !column.pending.is_empty()) {
                self.open(index, page);
            }
        }
        self.entries.truncate(2 * live.max(16));
        self.snapshots = HashMap::default();
        recycle(&mut self.arena.bits);
    }
}
