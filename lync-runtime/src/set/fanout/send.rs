//! Putting one page's changes into one client's packets, as a copy of shared bits wherever that can be done.

use super::arena::{Arena, Span};
use super::cache::FrameCache;
use super::encoder::{Encoded, Encoder, Request};
use super::large::Transfer;
use super::page::Pages;
use super::queue::Turn;
use super::subscription::Subscription;
use super::viewer::SendTask;
use super::{AckState, RecordStore, Settings};
use crate::Tick;
use crate::ids::PageNumber;
use crate::parts::Section;
use crate::set::ops::Op;
use crate::set::slots::Slots;
use crate::wire::Packer;
use lync_codec::Fields;

/// What became of the newest values that a subscription lacked.
pub(super) enum ChunkSent {
    Yes,
    /// They do not fit in this flush, but will in a later one.
    NoRoom,
    /// No datagram of this connection can hold them, so they have joined the backlog, which the caller must queue.
    ToBacklog,
}

/// One subscription, with all that it takes to encode its page. It knows nothing of the client's other pages.
pub(super) struct PageSender<'a> {
    pub set: u16,
    pub number: PageNumber,
    pub acks: &'a AckState,
    pub subscription: &'a mut Subscription,
    pub settings: &'a Settings,
    pub pages: &'a mut Pages,
    pub cache: &'a mut FrameCache,
    pub store: &'a dyn RecordStore,
}

impl PageSender<'_> {
    /// Copies a delta's reliable changes, if no backlog is ahead of them and they all fit. Returns whether it did.
    #[inline]
    pub fn send_delta(&mut self, delta: u32, out: &mut Packer) -> bool {
        if self.subscription.backlog().is_some() {
            return false;
        }
        let Settings { layout, budget, .. } = self.settings;
        let encoder =
            || Encoder { page: &self.pages[self.subscription.page], layout, store: self.store, revealed: None };
        match self.cache.reliable(delta, *budget, encoder) {
            Some(span) if 1 + self.number.bits() + span.bits() <= out.state_room() => {
                self.write_records(span, out);
                true
            }
            _ => false,
        }
    }

    /// Sends what fits of the backlog's round, and begins no record after `enough` bytes. If it stops at a record that
    /// is too large, it parks that record and returns the transfer that the caller must start.
    pub fn send_backlog(&mut self, out: &mut Packer, enough: usize) -> (Turn, Option<Transfer>) {
        self.subscription.drop_empty_backlog();
        if self.subscription.backlog().is_none_or(|backlog| backlog.round().is_empty()) {
            return (Turn::Done, None);
        }
        let (number, round) = (self.number, self.subscription.backlog_mut().round());
        let Encoded { done, large, span, .. } = self.encode_slots(round, out, enough);
        let (page, backlog) = (&self.pages[self.subscription.page], self.subscription.backlog_mut());
        let large = large.map(|slot| Transfer { row: page.row(slot), number, slot, since: backlog.park(slot) });
        backlog.clear(done);
        let turn = match backlog.round() {
            left if left.is_empty() => Turn::Done,
            _ if done.is_empty() && large.is_none() => Turn::Blocked,
            left if (left & round).is_empty() => Turn::Again,
            _ => Turn::Partly,
        };
        if !done.is_empty() {
            self.write_records(span, out);
        }
        (turn, large)
    }

    /// Sends what fits of the adds that the client is waiting for, whichever round they are in. Returns whether any
    /// did.
    pub fn send_promised(&mut self, out: &mut Packer, enough: usize) -> bool {
        let slots = self.subscription.backlog().map_or(Slots::NONE, |backlog| backlog.promised() - backlog.parked());
        if slots.is_empty() {
            return false;
        }
        let Encoded { done, span, .. } = self.encode_slots(slots, out, enough);
        if !done.is_empty() {
            self.subscription.backlog_mut().clear(done);
            self.write_records(span, out);
        }
        !done.is_empty()
    }

    /// Encodes the changes of as many of the backlog's `slots` as fit. The caller must clear those, then write them.
    #[inline]
    fn encode_slots(&mut self, slots: Slots, out: &Packer, enough: usize) -> Encoded {
        let (index, revealed) = (self.subscription.page, self.subscription.revealed());
        let backlog = self.subscription.backlog().expect("the slots are a backlog's");
        let max_bits = out.state_room().saturating_sub(1 + self.number.bits());
        let request = Request { slots, max_bits, enough_bits: enough.saturating_mul(8) };

        let revealing = revealed.map_or(Slots::NONE, |revealed| revealed.slots_of(Fields::ANY));
        let is_shared = (request.slots - (backlog.changes().added - revealing)).is_empty();
        let delta = is_shared.then(|| self.cache.index_of(index, &mut self.pages[index]));
        let encoder = Encoder { page: &self.pages[index], layout: &self.settings.layout, store: self.store, revealed };
        let encoded = match delta {
            Some(delta) => self.cache.adds(delta, &encoder, backlog.changes(), request),
            None => encoder.encode(backlog.changes(), request, &mut self.cache.arena),
        };
        for slot in (encoded.done & revealing).iter() {
            let sent =
                if backlog.changes().added.contains(slot) { Fields::ANY } else { backlog.changes().fields_of(slot) };
            self.cache.named.extend(encoder.targets(slot, sent));
        }
        encoded
    }

    #[inline(always)]
    fn write_records(&mut self, span: Span, out: &mut Packer) {
        let writer = out.state(self.set);
        Op::Records(self.number).write(writer);
        self.cache.arena.copy(span, writer);
        self.subscription.frame_sent(self.acks.tick, &self.settings.layout);
    }

    /// Sends the newest values that the subscription lacks.
    #[inline]
    pub fn send_chunk(&mut self, out: &mut Packer) -> ChunkSent {
        let (Settings { layout, budget, tick_hz }, tick) = (self.settings, self.acks.tick);
        let page = &mut self.pages[self.subscription.page];
        let delta = self.cache.index_of(self.subscription.page, page);
        let mut window = self.subscription.window(*self.acks);
        let encoder = Encoder { page, layout, store: self.store, revealed: self.subscription.revealed() };
        // A loss whose values have all been replaced since adds nothing, and without it more clients share the chunk.
        window
            .lost
            .take_if(|&mut lost| page.columns.iter().all(|column| column.changed(Tick::NEVER, Some(lost)).is_empty()));

        let span = self.cache.chunk(delta, &encoder, window, tick, *tick_hz);
        let mut outcome = ChunkSent::Yes;
        if !write_chunk(self.set, self.number, span, &mut self.cache.arena, out) {
            if out.could_carry(self.number.bits() + span.bits(), *budget) {
                return ChunkSent::NoRoom;
            }
            for (slots, column) in Vec::from_iter(encoder.changed(window)).into_iter().zip(&layout.columns) {
                self.subscription.backlog_mut().change_field(column.field, slots, tick);
            }
            self.subscription.loss_mut(self.acks.resolved).stream();
            outcome = ChunkSent::ToBacklog;
        }
        self.subscription.chunk_sent(tick);
        outcome
    }
}

/// Does a task that needs only a cached chunk, without touching the page's memory. Returns whether it was such a task
/// and the chunk fitted; if not, nothing has changed.
///
/// The window, the lookup and the writing are the same calls as in [`PageSender::send_chunk`], so the bits are the
/// same. What this leaves out concerns only reliable changes, backlogs, loss states and revealed fields.
#[inline(always)]
pub(super) fn copy_cached_chunk(
    task: SendTask,
    subscription: &mut Subscription,
    cache: &mut FrameCache,
    set: u16,
    acks: AckState,
    out: &mut Packer,
) -> bool {
    let Some(delta) = task.delta.map(|index| cache.delta(index)) else { return false };
    if delta.has_reliable() || !subscription.keeps_up() || !subscription.needs_chunk(acks.tick, delta.newest) {
        return false;
    }
    let Some(span) = delta.cached_chunk(subscription.window(acks)) else { return false };
    write_chunk(set, task.number, span, &mut cache.arena, out)
}

/// Puts a chunk in a datagram, unless it is empty. Returns false if there is no room for it.
#[inline(always)]
fn write_chunk(set: u16, number: PageNumber, span: Span, arena: &mut Arena, out: &mut Packer) -> bool {
    if span.bits() == 0 {
        return true;
    }
    let (section, token) = (Section::Set(set), Some(number.0));
    // Each write goes through memory, so the codes of the section and the page are written as one.
    let code = number.short_code();
    let rest = span.bits() + if code.is_some() { 0 } else { number.bits() };
    let Some(writer) = out.datagram_after(section, token, code.unwrap_or((0, 0)), rest) else { return false };
    if code.is_none() {
        number.write(writer);
    }
    arena.copy(span, writer);
    true
}
