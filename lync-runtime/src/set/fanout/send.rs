//! Putting one page's news into one client's packets, as a copy of shared bits wherever that can be done.

use super::Source;
use super::link::{Due, Viewer};
use super::news::Bulletin;
use super::queue::{Flow, Kind, Turn};
use super::records::{Encoder, Request};
use super::serve::Service;
use super::stage::Large;
use crate::ids::PageNumber;
use crate::parts::Section;
use crate::set::ops::Op;
use crate::wire::Packer;
use crate::{Priority, Tick};

/// The most encodings of one page that are looked through for a match.
const MAX_CACHED: usize = 32;

impl Service<'_> {
    /// Copies a page's reliable news to a link that has no backlog, if all of it fits.
    #[inline]
    pub fn send_shared(&mut self, Due { number, entry }: Due, set: u16, source: &dyn Source, out: &mut Packer) -> bool {
        let link = &mut self.viewer.links[number];
        let (Some(entry), None) = (entry, &link.backlog) else { return false };
        let Bulletin { entries, arena, .. } = self.bulletin;
        let news = &mut entries[entry as usize];
        let shared = *news.shared.get_or_insert_with(|| {
            let request = Request { slots: news.delta.slots, room: 8 * self.budget, enough: usize::MAX };
            let encoded = Encoder { page: &self.pages[news.page], layout: self.layout, source }.encode(
                &news.delta,
                request,
                arena,
            );
            (encoded.done == request.slots).then_some(encoded.span)
        });
        let Some(span) = shared.filter(|span| 1 + number.bits() + span.bits() <= out.state_room()) else {
            return false;
        };
        let writer = out.state(set);
        Op::Records(number).write(writer);
        arena.copy(span, writer);
        link.frame_sent(self.at.tick, self.layout);
        true
    }

    /// Sends what fits of a backlog's round, and begins no entry after `enough` bytes.
    pub fn send_backlog(
        &mut self,
        number: PageNumber,
        set: u16,
        source: &dyn Source,
        out: &mut Packer,
        enough: usize,
    ) -> Turn {
        let link = &mut self.viewer.links[number];
        link.backlog.take_if(|backlog| backlog.delta.slots.is_empty());
        let Some(backlog) = link.backlog.as_mut().filter(|backlog| !backlog.round().is_empty()) else {
            return Turn::Done;
        };
        let room = out.state_room().saturating_sub(1 + number.bits());
        let request = Request { slots: backlog.round(), room, enough: enough.saturating_mul(8) };

        let entry = (request.slots - backlog.delta.added)
            .is_empty()
            .then(|| self.bulletin.entry(link.page, &mut self.pages[link.page]));
        let Bulletin { entries, arena, .. } = self.bulletin;
        let (page, cache) = (&self.pages[link.page], entry.map(|entry| &mut entries[entry].adds));
        let cached = cache.as_ref().and_then(|cache| cache.iter().find(|encoded| encoded.answers(request)).copied());
        let encoded = cached.unwrap_or_else(|| {
            let encoded = Encoder { page, layout: self.layout, source }.encode(&backlog.delta, request, arena);
            cache.filter(|cache| cache.len() < MAX_CACHED).into_iter().for_each(|cache| cache.push(encoded));
            encoded
        });

        let large = encoded.large.map(|slot| Large { row: page.row(slot), number, slot, since: backlog.park(slot) });
        backlog.clear(encoded.done);
        let turn = match backlog.round() {
            left if left.is_empty() => Turn::Done,
            _ if encoded.done.is_empty() && large.is_none() => Turn::Blocked,
            left if (left & request.slots).is_empty() => Turn::Again,
            _ => Turn::Partly,
        };
        if !encoded.done.is_empty() {
            let writer = out.state(set);
            Op::Records(number).write(writer);
            arena.copy(encoded.span, writer);
            link.frame_sent(self.at.tick, self.layout);
        }
        if let Some(large) = large {
            let (waiting, flow) = (self.viewer.waiting(), Flow { key: 0, kind: Kind::Large });
            waiting.stage.push(large);
            if !waiting.queue.contains(flow) {
                waiting.queue.push(flow, number, Priority::NORMAL);
            }
        }
        turn
    }

    /// Sends the newest values that a link lacks, in a datagram if one can hold them.
    #[inline]
    pub fn send_chunk(&mut self, number: PageNumber, set: u16, source: &dyn Source, out: &mut Packer) -> Turn {
        let (link, tick) = (&mut self.viewer.links[number], self.at.tick);
        let page = &mut self.pages[link.page];
        let mut window = link.window(self.at).settled_by(page.last_birth);
        let entry = self.bulletin.entry(link.page, page);
        let encoder = Encoder { page, layout: self.layout, source };
        // Windows that differ only in what cannot matter are made equal, so that their clients share a chunk.
        window
            .lost
            .take_if(|&mut lost| page.columns.iter().all(|column| column.changed(Tick::NEVER, Some(lost)).is_empty()));

        let Bulletin { entries, arena, .. } = self.bulletin;
        let news = &mut entries[entry];
        let span = news.chunk(window).unwrap_or_else(|| {
            let (span, ()) = arena.record(|out, tally| encoder.chunk(window, tick, self.tick_hz, out, tally));
            if news.chunks.len() < MAX_CACHED {
                news.chunks.push((window, span));
                news.last_birth = page.last_birth;
            }
            span
        });

        let bits = number.bits() + span.bits();
        let mut streamed = false;
        if span.bits() == 0 {
        } else if let Some(writer) = out.datagram(Section::Set(set), Some(number.0), bits) {
            number.write(writer);
            arena.copy(span, writer);
        } else if out.could_carry(bits, self.budget) {
            return Turn::Blocked;
        } else {
            // No datagram of this connection can hold the chunk, so its values go on the stream.
            for (slots, column) in encoder.changed(window).zip(&self.layout.columns) {
                link.backlog().delta.change_field(column.field, slots);
                link.backlog().age(slots, tick);
            }
            link.lag(self.at.resolved).stream();
            streamed = true;
        }
        if let Some(lag) = &mut link.lag {
            lag.sent(tick);
        }
        if streamed {
            self.enqueue(number, Kind::Reliable);
        }
        Turn::Done
    }

    /// Serves the due links in a tight loop, for as long as they keep up and need only a chunk that
    /// another client has already had. That is nearly all the work of a busy server.
    ///
    /// It must write just what the slow way would, and stop where that would: what other clients have had depends on
    /// records that this one may not see.
    pub fn copy_chunks(&mut self, set: u16, out: &mut Packer, stop: usize) {
        let Viewer { due, handled, links, waiting: None, .. } = self.viewer else { return };
        let Bulletin { entries, arena, .. } = self.bulletin;
        let at = self.at;
        let copied = due[*handled..].iter().take_while(|&&Due { number, entry }| {
            if out.has_reached(stop) {
                return false;
            }
            let (Some(entry), link) = (entry, &links[number]) else { return false };
            let news = &entries[entry as usize];
            if link.backlog.is_some() || link.lag.is_some() || link.opened >= at.tick || !news.delta.slots.is_empty() {
                return false;
            }
            let Some(span) = news.chunk(link.timely_window(at).settled_by(news.last_birth)) else { return false };
            let bits = number.bits() + span.bits();
            let Some(writer) = out.datagram(Section::Set(set), Some(number.0), bits) else { return false };
            number.write(writer);
            arena.copy(span, writer);
            true
        });
        *handled += copied.count();
    }
}
