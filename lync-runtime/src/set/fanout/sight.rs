//! Handing a flush's news to the viewers of each page, as they gain and lose sight and records come and go.
//!
//! Departures are the only thing that is resolved for each client and record. What a client is told depends on the
//! pages that it sees, so that it never learns where a record went.

use super::backlog::Owed;
use super::keys::{Key, SightChange};
use super::link::{Due, Removal, Viewer};
use super::news::{Departure, Destination};
use super::{Fanout, Source};
use crate::Tick;
use crate::ids::{KeyIndex, PageNumber, Seat};
use crate::server::Roster;
use crate::set::Cause;
use crate::set::ops::Op;
use crate::set::slots::{Slot, Slots};
use crate::slab::{Index, prefetch};
use std::mem::take;

/// Lists that one flush after another fills.
#[derive(Default)]
pub(super) struct Scratch {
    sights: Vec<SightChange>,
    gained: Vec<(Seat, PageNumber)>,
    closing: Vec<(Seat, PageNumber)>,
    /// What clients are owed about records that have moved to another page that they see.
    carried: Vec<(Seat, PageNumber, Slot, Owed)>,
    /// By seat, the link to the page that a record has moved to.
    destinations: Vec<Option<PageNumber>>,
    /// The bulletin's entries, in the order of their pages' serials.
    order: Vec<(u64, u32)>,
}

impl Fanout {
    pub(super) fn tell_viewers(&mut self, source: &dyn Source, roster: &Roster, tick: Tick) {
        let mut scratch = take(&mut self.viewers.scratch);
        self.keys.follow(roster, &mut scratch.sights);
        self.change_sights(&mut scratch, roster, tick);

        let entries = self.bulletin.news().iter().zip(0..);
        scratch.order.extend(entries.map(|(news, entry)| (self.pages[news.page].serial, entry)));
        scratch.order.sort_unstable();
        for at in 0..scratch.order.len() {
            let entry = scratch.order[at].1 as usize;
            if !self.bulletin.entries[entry].departures.is_empty() {
                self.depart(entry, &mut scratch, tick);
            }
        }
        for (seat, number) in scratch.closing.drain(..) {
            self.close(seat, number, source, tick);
        }
        for (seat, number, slot, owed) in scratch.carried.drain(..) {
            let Viewer { links, waiting, .. } = &mut self.viewers[seat];
            links[number].backlog().put(slot, owed);
            waiting.iter_mut().for_each(|waiting| waiting.ages.note(number, owed.since));
        }

        for (_, entry) in scratch.order.drain(..) {
            let news = &self.bulletin.entries[entry as usize];
            if news.newest || !news.delta.slots.is_empty() {
                for &(seat, number) in &self.pages[news.page].viewers {
                    self.viewers.remind(seat, Due { number, entry: Some(entry) });
                }
            }
        }
        // These come last: a link must take in its page's news before anything is sent on it.
        for (seat, number) in scratch.gained.drain(..) {
            self.viewers.remind(seat, Due { number, entry: None });
        }
        self.viewers.scratch = scratch;
        let woken = self.viewers.woken.iter().map(|&seat| &self.viewers[seat]);
        prefetch(woken.flat_map(|viewer| viewer.due.iter().step_by(4).map(|due| viewer.links[due.number].opened.0)));
    }

    /// Makes the links of those who gain sight, and marks the links of those who lose it.
    fn change_sights(&mut self, scratch: &mut Scratch, roster: &Roster, tick: Tick) {
        for sights in scratch.sights.chunk_by(|a, b| (a.key, a.gained) == (b.key, b.gained)) {
            let SightChange { key, gained, .. } = sights[0];
            sights.iter().for_each(|sight| self.viewers.note_sight(sight.seat, roster, key, gained));
            if !gained {
                self.find_links(key, sights, &mut scratch.closing);
                continue;
            }
            for &index in &self.keys[key].pages {
                let page = &mut self.pages[index];
                if !page.occupied.is_empty() {
                    let linked =
                        sights.iter().map(|sight| (sight.seat, self.viewers.link(sight.seat, index, page, tick)));
                    scratch.gained.extend(linked);
                }
            }
        }
        scratch.sights.clear();
        scratch.closing.iter().for_each(|&(seat, number)| self.viewers[seat].links[number].closing = true);
    }

    /// Lists the links of some clients to a key's pages, looking through the pages' viewers or the clients' links,
    /// whichever are fewer. That choice depends on what is hidden, so both give each client's links in the same order.
    fn find_links(&self, key: KeyIndex, clients: &[SightChange], found: &mut Vec<(Seat, PageNumber)>) {
        let Key { pages, viewers, .. } = &self.keys[key];
        let links: usize = clients.iter().map(|sight| self.viewers[sight.seat].links.places()).sum();
        if pages.len().saturating_mul(viewers.len()) <= links {
            let is_wanted = |seat| clients.binary_search_by_key(&seat, |sight| sight.seat).is_ok();
            let all = pages.iter().flat_map(|&index| &self.pages[index].viewers);
            return found.extend(all.filter(|(seat, _)| is_wanted(*seat)));
        }
        for &SightChange { seat, .. } in clients {
            let (links, start) = (&self.viewers[seat].links, found.len());
            let to_key = links.iter().filter(|(_, link)| self.pages[link.page].key == key);
            found.extend(to_key.map(|(number, _)| (seat, number)));
            found[start..].sort_unstable_by_key(|&(_, number)| self.pages[links[number].page].position);
        }
    }

    /// Tells a page's viewers of the records that have left it, and closes it if none remain.
    fn depart(&mut self, entry: usize, scratch: &mut Scratch, tick: Tick) {
        let news = &mut self.bulletin.entries[entry];
        news.departures.sort_unstable_by_key(|departure| departure.slot);
        let (page, departures) = (&self.pages[news.page], &news.departures[..]);
        let viewers = &page.viewers[..news.old_viewers];

        for cause in [Cause::Removed, Cause::Cleared] {
            let gone = || departures.iter().filter(move |departure| departure.cause() == Some(cause));
            let slots = gone().fold(Slots::NONE, |slots, departure| slots | Slots::one(departure.slot));
            for &(seat, number) in viewers.iter().filter(|_| !slots.is_empty()) {
                let viewer = self.viewers.wake(seat);
                let mut held = slots;
                if viewer.links[number].backlog.is_some() {
                    gone()
                        .filter(|gone| !viewer.lose(number, gone, cause, tick))
                        .for_each(|gone| held -= Slots::one(gone.slot));
                }
                viewer.remove(number, held, cause, tick);
            }
        }

        for departure in departures {
            let Destination::Slot(to, slot) = departure.to else { continue };
            let onlookers = &self.pages[to].viewers;
            for &(seat, number) in onlookers {
                scratch.destinations.resize(scratch.destinations.len().max(seat.get() + 1), None);
                scratch.destinations[seat.get()] = Some(number);
            }
            for &(seat, from) in viewers {
                let viewer = self.viewers.wake(seat);
                match scratch.destinations.get(seat.get()).copied().flatten().filter(|&to| !viewer.links[to].closing) {
                    Some(to) => scratch.carried.push((seat, to, slot, viewer.carry(from, departure, to, slot, tick))),
                    None if viewer.lose(from, departure, Cause::Removed, tick) => {
                        viewer.remove(from, Slots::one(departure.slot), Cause::Removed, tick);
                    }
                    None => {}
                }
            }
            onlookers.iter().for_each(|(seat, _)| scratch.destinations[seat.get()] = None);
        }

        if page.occupied.is_empty() {
            let index = news.page;
            scratch
                .closing
                .extend(page.viewers.iter().filter(|&&(seat, number)| !self.viewers[seat].links[number].closing));
            self.keys[page.key].remove_page(index, &mut self.pages);
        }
    }

    fn close(&mut self, seat: Seat, number: PageNumber, source: &dyn Source, tick: Tick) {
        let link = self.viewers.unlink(seat, number, &mut self.pages);
        let (viewer, page) = (self.viewers.wake(seat), &self.pages[link.page]);
        viewer.dequeue(number, &link, page, self.keys[page.key].serial);
        for slot in link.backlog.iter().flat_map(|backlog| backlog.delta.moved.iter()) {
            viewer.removals.push_back(Removal { op: Op::Forget(source.id(page.row(slot)), Cause::Removed), tick });
        }
        if link.is_open() {
            viewer.removals.push_back(Removal { op: Op::Close(number), tick });
        } else {
            viewer.links.release(number);
        }
    }
}

impl Viewer {
    /// Takes what the client is owed about a record that is leaving its slot.
    fn take_owed(&mut self, number: PageNumber, slot: Slot, tick: Tick) -> Owed {
        self.links[number].backlog.as_mut().and_then(|backlog| backlog.take(slot)).unwrap_or(Owed::nothing(tick))
    }

    /// Ends the client's sight of a record. Returns whether it has it in its slot, from where it must be removed.
    fn lose(&mut self, number: PageNumber, departure: &Departure, cause: Cause, tick: Tick) -> bool {
        let owed = self.take_owed(number, departure.slot, tick);
        if owed.parked {
            self.waiting().stage.remove(departure.row);
        }
        if owed.moved {
            let cause = if self.links[number].closing { Cause::Removed } else { cause };
            self.removals.push_back(Removal { op: Op::Forget(departure.id, cause), tick });
        }
        !owed.added && !owed.moved
    }

    /// Removes records from their slots, unless the page is about to close, which does that without telling why.
    fn remove(&mut self, number: PageNumber, slots: Slots, cause: Cause, tick: Tick) {
        if !slots.is_empty() && !self.links[number].closing {
            self.push_removal(Op::Remove(number, slots, cause), tick);
        }
    }

    /// Follows a record to another page that the client sees. Returns what it is owed there.
    fn carry(&mut self, from: PageNumber, departure: &Departure, to: PageNumber, slot: Slot, tick: Tick) -> Owed {
        let owed = self.take_owed(from, departure.slot, tick);
        if owed.parked {
            self.waiting().stage.follow(departure.row, to, slot);
        }
        if !owed.added && !owed.moved {
            self.push_removal(Op::Detach(from, Slots::one(departure.slot)), tick);
        }
        Owed { moved: !owed.added, ..owed }
    }

    /// Queues a removal, as part of one of the last two if they are alike.
    fn push_removal(&mut self, op: Op, tick: Tick) {
        for last in self.removals.iter_mut().rev().take(2).take_while(|last| last.tick == tick) {
            match (&mut last.op, op) {
                (Op::Remove(page, all, why), Op::Remove(number, slots, cause)) if (*page, *why) == (number, cause) => {
                    *all |= slots
                }
                (Op::Detach(page, all), Op::Detach(number, slots)) if *page == number => *all |= slots,
                _ => continue,
            }
            return;
        }
        self.removals.push_back(Removal { op, tick });
    }
}
