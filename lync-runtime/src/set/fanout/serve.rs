//! The second half of a flush: the order in which one set's news is [sent](super::send) to one client.
//!
//! While nothing waits, each due link gets a copy of its page's shared bits. From the first thing that does not fit,
//! all the rest goes through the client's queue.

use super::keys::Keys;
use super::link::{Due, Removal, Viewer};
use super::news::Bulletin;
use super::page::Page;
use super::queue::{Flow, Kind, Turn};
use super::{Fanout, Source};
use crate::ids::{PageIndex, PageNumber, Seat};
use crate::set::layout::Layout;
use crate::set::ops::Op;
use crate::slab::Slab;
use crate::wire::Packer;
use crate::{Priority, Tick};

/// The bytes of reliable changes after which a turn ends, when other flows are waiting.
const TURN_BYTES: usize = 256;

/// Where one client's connection stands, in one flush.
#[derive(Clone, Copy)]
pub(crate) struct Cursors {
    pub seat: Seat,
    pub tick: Tick,
    /// The tick through which every datagram is acknowledged or has been reported lost.
    pub resolved: Tick,
    /// The tick of the last state frame that the client is known to have applied.
    pub applied: Tick,
}

pub(crate) enum Served {
    All,
    /// The set has had the bytes of its turn, and may have more.
    Turn,
    /// Its next item does not fit in this flush.
    Blocked,
}

/// A set, as one client's part of a flush needs it.
pub(super) struct Service<'a> {
    pub at: Cursors,
    pub viewer: &'a mut Viewer,
    pub layout: &'a Layout,
    pub pages: &'a mut Slab<PageIndex, Page>,
    pub bulletin: &'a mut Bulletin,
    keys: &'a Keys,
    pub budget: usize,
    pub tick_hz: u32,
}

impl Fanout {
    #[inline]
    fn service(&mut self, at: Cursors) -> Option<Service<'_>> {
        let Self { layout, pages, bulletin, keys, budget, tick_hz, viewers, .. } = self;
        Some(Service {
            at,
            viewer: viewers.get_mut(at.seat)?,
            layout,
            pages,
            bulletin,
            keys,
            budget: *budget,
            tick_hz: *tick_hz,
        })
    }

    /// A datagram of `tick` that carried a chunk of this page was lost.
    pub fn lost(&mut self, seat: Seat, number: PageNumber, tick: Tick) {
        let Some(viewer) = self.viewers.get_mut(seat) else { return };
        if let Some(link) = viewer.links.get_mut(number).filter(|link| link.opened < tick) {
            link.lag(tick - 1).lose(tick);
            viewer.due.push(Due { number, entry: None });
        }
    }

    /// Sends what must go ahead of all else. Returns whether all of it fitted.
    #[inline]
    pub fn send_removals(&mut self, set: u16, at: Cursors, out: &mut Packer) -> bool {
        let Some(viewer) = self.viewers.get_mut(at.seat) else { return true };
        while let Some((_, number)) = viewer.quarantine.pop_front_if(|(closed, _)| *closed <= at.applied) {
            viewer.links.release(number);
        }
        while let Some(&Removal { op, tick }) = viewer.removals.front() {
            if !out.try_state(set, |out| op.write(out)) {
                return false;
            }
            viewer.removals.pop_front();
            if let Op::Close(number) = op {
                viewer.quarantine.push_back((at.tick, number));
            } else if let Op::Remove(number, ..) | Op::Detach(number, _) = op
                && let Some(link) = viewer.links.get_mut(number)
            {
                if tick < at.tick && !self.layout.columns.is_empty() {
                    link.lag(at.resolved).delay_birth(tick);
                }
                link.frame_sent(at.tick, &self.layout);
            }
        }
        true
    }

    /// Sends until nothing is left, nothing fits, or the flush has `stop` bytes.
    #[inline]
    pub fn serve(&mut self, set: u16, at: Cursors, source: &dyn Source, out: &mut Packer, stop: usize) -> Served {
        let Some(mut service) = self.service(at) else { return Served::All };
        while service.viewer.waiting.is_none() {
            if out.has_reached(stop) {
                return Served::Turn;
            }
            let Some(due) = service.next_due() else { return Served::All };
            service.send_due(due, set, source, out);
            service.copy_chunks(set, out, stop);
        }
        service.queue_dues();
        service.serve_queue(set, source, out, stop)
    }

    /// Queues all that was not sent. If anything waits, returns the oldest tick of which reliable state does, or `NEVER`.
    pub fn postpone(&mut self, at: Cursors) -> Option<Tick> {
        let mut service = self.service(at)?;
        service.queue_dues();
        let Viewer { links, removals, waiting, .. } = service.viewer;
        let removal = removals.front().map(|removal| removal.tick);
        let Some(waiting) = waiting else { return removal };
        let backlog = waiting.ages.oldest(links, &waiting.queue, at.tick);
        Some(backlog.min(waiting.stage.oldest()).min(removal.unwrap_or(Tick::NEVER)))
    }

    /// How many records a client is still to be given.
    pub fn records_owed(&self, seat: Seat) -> u64 {
        let links = self.viewers.get(seat).into_iter().flat_map(|viewer| viewer.links.iter());
        let owed = links.map(|(_, link)| {
            let news = self.pages[link.page].news.map(|entry| self.bulletin.entries[entry as usize].delta.added);
            (link.backlog.as_ref().map(|backlog| backlog.delta.added).unwrap_or_default() | news.unwrap_or_default())
                .len()
        });
        owed.sum::<usize>() as u64
    }
}

impl Service<'_> {
    #[inline]
    fn next_due(&mut self) -> Option<Due> {
        let Viewer { due, handled, .. } = self.viewer;
        let next = due.get(*handled).copied();
        *handled += 1;
        if next.is_none() {
            *handled = 0;
            if due.len() > 256 {
                *due = Default::default();
            }
            due.clear();
        }
        next
    }

    #[inline]
    fn send_due(&mut self, due: Due, set: u16, source: &dyn Source, out: &mut Packer) {
        let Due { number, entry } = due;
        let news = entry.map(|entry| &self.bulletin.entries[entry as usize]);
        let (reliable, newest) = news.map_or((false, false), |news| (!news.delta.slots.is_empty(), news.newest));
        if reliable && !self.send_shared(due, set, source, out) {
            self.merge(due);
        }
        if self.viewer.links[number].backlog.is_some()
            && self.send_backlog(number, set, source, out, usize::MAX) != Turn::Done
        {
            self.enqueue(number, Kind::Reliable);
        }
        if self.owes_newest(number, newest) && self.send_chunk(number, set, source, out) == Turn::Blocked {
            self.defer(number);
        }
    }

    fn queue_dues(&mut self) {
        while let Some(due) = self.next_due() {
            let news = due.entry.map(|entry| &self.bulletin.entries[entry as usize]);
            let newest = news.is_some_and(|news| news.newest);
            self.merge(due);
            if self.viewer.links[due.number].backlog.is_some() {
                self.enqueue(due.number, Kind::Reliable);
            }
            if self.owes_newest(due.number, newest) {
                self.defer(due.number);
            }
        }
    }

    fn serve_queue(&mut self, set: u16, source: &dyn Source, out: &mut Packer, stop: usize) -> Served {
        while let Some((flow, number)) = self.viewer.waiting().queue.next() {
            if out.has_reached(stop) {
                return Served::Turn;
            }
            let enough = if self.viewer.waiting().queue.flows() > 1 { TURN_BYTES } else { stop - out.used() };
            let turn = match flow.kind {
                Kind::Reliable => self.send_backlog(number, set, source, out, enough),
                Kind::Newest => self.send_chunk(number, set, source, out),
                Kind::Large => self.send_large(set, source, out, enough),
            };
            if turn == Turn::Blocked {
                return Served::Blocked;
            }
            let mut priority = Priority::NORMAL;
            if flow.kind != Kind::Large {
                self.viewer.links[number].queued[flow.kind as usize] = turn != Turn::Done;
                priority = self.flow_of(number, flow.kind).1;
            }
            self.viewer.waiting().queue.advance(flow, turn, priority);
        }
        self.viewer.waiting = None;
        Served::All
    }

    fn flow_of(&self, number: PageNumber, kind: Kind) -> (Flow, Priority) {
        let key = &self.keys[self.pages[self.viewer.links[number].page].key];
        (Flow { key: key.serial, kind }, key.priorities.get(self.viewer.client))
    }

    pub fn enqueue(&mut self, number: PageNumber, kind: Kind) {
        if !std::mem::replace(&mut self.viewer.links[number].queued[kind as usize], true) {
            let (flow, priority) = self.flow_of(number, kind);
            self.viewer.waiting().queue.push(flow, number, priority);
        }
    }

    /// Adds a page's reliable news to a link's backlog.
    fn merge(&mut self, Due { number, entry }: Due) {
        let news = entry.map(|entry| &self.bulletin.entries[entry as usize].delta);
        if let Some(delta) = news.filter(|delta| !delta.slots.is_empty()) {
            let link = &mut self.viewer.links[number];
            link.backlog().merge(delta, self.at.tick);
            let owed = &link.backlog().delta;
            if !(delta.jumped - owed.added - owed.moved).is_empty() {
                link.lag(self.at.resolved).delay_birth(self.at.tick);
            }
        }
    }

    /// A page that opens in this flush or later needs no chunk, since its adds carry the present values.
    #[inline]
    fn owes_newest(&self, number: PageNumber, published: bool) -> bool {
        let link = &self.viewer.links[number];
        link.opened < self.at.tick && (published || link.lag.as_ref().is_some_and(|lag| lag.owes()))
    }

    fn defer(&mut self, number: PageNumber) {
        self.viewer.links[number].lag(self.at.resolved).defer(self.at);
        self.enqueue(number, Kind::Newest);
    }
}
