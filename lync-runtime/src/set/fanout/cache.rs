//! What one flush changed in each page, and the encodings of those changes that clients share.
//!
//! A cached encoding is always the very bits that encoding afresh would give. What is in the cache depends on other
//! clients, and so on records that this one may not see, and must make no difference to its bytes.

use super::Event;
use super::arena::{Arena, Span};
use super::backlog::SlotChanges;
use super::chunk::ChunkWindow;
use super::encoder::{Encoded, Encoder, Request};
use super::page::{Page, Pages};
use crate::Tick;
use crate::ids::{PageIndex, Row};
use crate::invariant::{Checked, ensure};
use crate::set::Cause;
use crate::set::layout::Layout;
use crate::set::slots::{Slot, Slots};
use crate::shrink::Shrink;
use crate::slab::prefetch;
use foldhash::HashMap;
use lync_codec::__private::Target;
use lync_codec::Fields;
use smallvec::SmallVec;
use std::sync::Arc;

/// The most encodings of one kind that are kept for a page, since they are searched one by one.
const MAX_CACHED: usize = 32;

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
    /// Why the record was removed, or `None` if it has only moved.
    pub fn cause(&self) -> Option<Cause> {
        if let Destination::Gone(cause) = self.to { Some(cause) } else { None }
    }
}

/// What one flush changed in one page.
pub(super) struct PageDelta {
    pub page: PageIndex,
    /// Whether newest values that every viewer gets were published. The page's columns say which.
    pub newest: bool,
    /// The changes that go on the stream. A record that came from another page counts as added.
    pub reliable: SlotChanges,
    pub moved_in: Slots,
    pub departures: Vec<Departure>,
    /// The encoding of `reliable`, once it has been asked for; `Some(None)` if it is larger than the budget.
    encoded: Option<Option<Span>>,
    chunks: SmallVec<[(ChunkWindow, Span); 1]>,
    /// A copy of the page's `last_reset`, once there are chunks, so that finding one does not touch the page's memory.
    last_reset: Tick,
    /// Encodings of adds alone, for clients that catch up together.
    adds: Vec<Encoded>,
}

impl PageDelta {
    fn new(page: PageIndex) -> Self {
        Self {
            page,
            newest: false,
            reliable: SlotChanges::default(),
            moved_in: Slots::NONE,
            departures: Vec::new(),
            encoded: None,
            chunks: SmallVec::new(),
            last_reset: Tick::ZERO,
            adds: Vec::new(),
        }
    }

    /// Makes this an empty delta of `page`, and keeps its memory.
    fn reuse_for(&mut self, page: PageIndex) {
        (self.page, self.newest, self.moved_in, self.encoded) = (page, false, Slots::NONE, None);
        self.reliable.reset();
        self.departures.clear();
        self.chunks.clear();
        self.adds.clear();
    }

    #[inline]
    pub fn has_reliable(&self) -> bool {
        !self.reliable.slots.is_empty()
    }

    /// The chunk for this window, if another client has already had it.
    #[inline(always)]
    pub fn cached_chunk(&self, window: ChunkWindow) -> Option<Span> {
        let window = window.normalized(self.last_reset);
        self.chunks.iter().find(|(cached, _)| *cached == window).map(|&(_, span)| span)
    }
}

/// The deltas and encodings of one flush. They are kept until the next, so that `published()` can read them.
#[derive(Default)]
pub(super) struct FrameCache {
    /// Those past `live` are kept only for their memory.
    deltas: Vec<PageDelta>,
    live: usize,
    pub arena: Arena,
    /// Encodings of large records, whole or of some fields, for clients that start on them in the same flush.
    snapshots: HashMap<(Row, Option<Fields>), Arc<[u8]>>,
    /// The per-viewer fields that were written and go on the stream. No delta has them.
    pub per_viewer_writes: Vec<(Row, Fields)>,
    /// The records that were [repacked](super::repack), each with the newest fields of it that really changed.
    pub repacked: HashMap<Row, Fields>,
    /// The records named by the references that the client in hand has been sent.
    pub named: Vec<Target>,
    /// How many of them the scheduler has seen.
    pub named_seen: usize,
}

impl FrameCache {
    pub fn deltas(&self) -> &[PageDelta] {
        &self.deltas[..self.live]
    }

    pub fn deltas_mut(&mut self) -> &mut [PageDelta] {
        &mut self.deltas[..self.live]
    }

    #[inline(always)]
    pub fn delta(&self, index: u32) -> &PageDelta {
        &self.deltas[index as usize]
    }

    #[inline]
    pub fn delta_mut(&mut self, index: u32) -> &mut PageDelta {
        &mut self.deltas[index as usize]
    }

    /// Whether [`restart`](Self::restart) has nothing to do. Sending a backlog fills the arena even with no delta.
    pub fn is_empty(&self) -> bool {
        self.live == 0 && self.per_viewer_writes.is_empty() && self.snapshots.is_empty() && self.arena.is_empty()
    }

    /// The index of a page's delta. An empty one is made if there is none.
    #[inline]
    pub fn index_of(&mut self, index: PageIndex, page: &mut Page) -> u32 {
        match page.delta {
            Some(delta) => delta,
            None => self.open(index, page),
        }
    }

    #[inline]
    pub fn delta_of(&mut self, index: PageIndex, page: &mut Page) -> &mut PageDelta {
        let delta = self.index_of(index, page);
        self.delta_mut(delta)
    }

    fn open(&mut self, index: PageIndex, page: &mut Page) -> u32 {
        match self.deltas.get_mut(self.live) {
            Some(spare) => spare.reuse_for(index),
            None => self.deltas.push(PageDelta::new(index)),
        }
        self.live += 1;
        *page.delta.insert(self.live as u32 - 1)
    }

    #[inline]
    pub fn note_owner_only(&mut self, row: Row, fields: Fields) {
        if !fields.is_empty() {
            self.per_viewer_writes.push((row, fields));
        }
    }

    /// Starts a flush. The pages that the last one emptied are freed, and those with values that `hz` held back get a
    /// delta again, so that this flush looks at them.
    pub fn restart(&mut self, pages: &mut Pages) {
        let pending = |page: &Page| page.columns.first().is_some_and(|column| !column.pending().is_empty());
        let word = |page: &Page| u64::from(page.occupied().is_empty() ^ page.delta.is_some() ^ pending(page));
        prefetch(self.deltas().iter().map(|delta| word(&pages[delta.page])));
        let live = std::mem::take(&mut self.live);
        for old in 0..live {
            // `open` overwrites the delta at `self.live`, which is never past `old`.
            let index = self.deltas[old].page;
            let page = &mut pages[index];
            page.delta = None;
            if page.occupied().is_empty() {
                pages.remove(index);
            } else if page.columns.iter().any(|column| column.has_unpublished()) {
                self.open(index, page);
            }
        }
        self.deltas.truncate(2 * live.max(16));
        (self.snapshots, self.repacked) = (HashMap::default(), HashMap::default());
        self.per_viewer_writes.clear();
        self.arena.clear();
    }

    pub fn shrink(&mut self, records: usize) {
        self.deltas.truncate(2 * self.live.max(16));
        self.deltas.shrink(0);
        self.per_viewer_writes.shrink(records);
    }

    /// The encoding of all of a delta's reliable changes, unless it has more than `budget` bytes.
    #[inline]
    pub fn reliable<'a>(&mut self, delta: u32, budget: usize, encoder: impl FnOnce() -> Encoder<'a>) -> Option<Span> {
        let PageDelta { encoded, reliable, .. } = &mut self.deltas[delta as usize];
        *encoded.get_or_insert_with(|| {
            let request = Request { slots: reliable.slots, max_bits: 8 * budget, enough_bits: usize::MAX };
            let encoded = encoder().encode(reliable, request, &mut self.arena);
            (encoded.done == request.slots).then_some(encoded.span)
        })
    }

    /// Encodes part of a backlog. The slots of the request must all be adds, with no field revealed, since only
    /// those are the same for every client.
    pub fn adds(&mut self, delta: u32, encoder: &Encoder, changes: &SlotChanges, request: Request) -> Encoded {
        let cached = &mut self.deltas[delta as usize].adds;
        if let Some(&encoded) = cached.iter().find(|encoded| encoded.answers(request)) {
            return encoded;
        }
        let encoded = encoder.encode(changes, request, &mut self.arena);
        if cached.len() < MAX_CACHED {
            cached.push(encoded);
        }
        encoded
    }

    /// The chunk of the flush of `tick` for this window.
    #[inline]
    pub fn chunk(&mut self, delta: u32, encoder: &Encoder, window: ChunkWindow, tick: Tick, tick_hz: u32) -> Span {
        let (delta, is_shared) =
            (&mut self.deltas[delta as usize], encoder.revealing(encoder.layout.newest).is_empty());
        if is_shared && let Some(span) = delta.cached_chunk(window) {
            return span;
        }
        delta.last_reset = encoder.page.last_reset();
        let window = window.normalized(delta.last_reset);
        let (span, ()) = self.arena.record(|out, tally| encoder.chunk(window, tick, tick_hz, out, tally));
        if is_shared && delta.chunks.len() < MAX_CACHED {
            delta.chunks.push((window, span));
        }
        span
    }

    /// The encoding of some fields of a large record, or with `None` of all of it.
    pub fn snapshot(&mut self, encoder: &Encoder, slot: Slot, fields: Option<Fields>) -> Arc<[u8]> {
        if !encoder.revealed_in_snapshot(slot).is_empty() {
            return encoder.snapshot(slot, fields);
        }
        let cached = self.snapshots.entry((encoder.page.row(slot), fields));
        cached.or_insert_with(|| encoder.snapshot(slot, fields)).clone()
    }

    /// What the flush of `tick`, which must be the last, published about each record. Removals come first.
    pub fn events(&self, pages: &Pages, layout: &Layout, tick: Tick) -> impl Iterator<Item = Event> {
        let departures = self.deltas().iter().flat_map(|delta| &delta.departures);
        let removed = departures.filter_map(|gone| Some(Event::Removed(gone.id, gone.cause()?)));
        let shared = removed.chain(self.deltas().iter().flat_map(move |delta| {
            let (page, reliable) = (&pages[delta.page], &delta.reliable);
            let slots = page.columns.iter().fold(reliable.slots, |slots, column| slots | column.published_at(tick));
            slots.iter().filter_map(move |slot| {
                let (row, jump) = (page.row(slot), reliable.jumped.contains(slot));
                let mut fields = reliable.fields_of(slot);
                let is_moved = delta.moved_in.contains(slot);
                if let Some(&changed) = (is_moved && !jump).then(|| self.repacked.get(&row)).flatten() {
                    fields |= changed;
                    return (!fields.is_empty()).then_some(Event::Changed(row, fields, false));
                } else if jump || is_moved {
                    fields |= layout.newest;
                } else if reliable.added.contains(slot) {
                    return Some(Event::Added(row));
                }
                for (column, layout) in page.columns.iter().zip(&layout.columns) {
                    if column.published_at(tick).contains(slot) {
                        fields |= Fields::one(layout.field);
                    }
                }
                Some(Event::Changed(row, fields, jump))
            })
        }));
        shared.chain(self.per_viewer_writes.iter().map(|&(row, fields)| Event::Changed(row, fields, false)))
    }

    pub fn check(&self, pages: &Pages) -> Checked {
        for (index, delta) in (0..).zip(self.deltas()) {
            let page = pages.get(delta.page).filter(|page| page.delta == Some(index));
            delta.reliable.check(page.ok_or("a delta's page points back to it")?.occupied())?;
        }
        for (index, page) in pages.iter() {
            if let Some(delta) = page.delta {
                let delta = self.deltas().get(delta as usize);
                ensure(delta.is_some_and(|delta| delta.page == index), "a page's delta is live and its own")?;
            } else {
                let waits = page.occupied().is_empty() || page.columns.iter().any(|column| column.has_unpublished());
                ensure(!waits, "a page that is empty or has unpublished values has a delta")?;
            }
        }
        Ok(())
    }
}
