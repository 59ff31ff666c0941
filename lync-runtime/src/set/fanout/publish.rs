//! The first half of a flush: moving the writes into the pages, once, whoever is watching.

use super::news::{Departure, Destination};
use super::page::Page;
use super::{Fanout, Source};
use crate::Tick;
use crate::ids::{KeyIndex, PageIndex, Row};
use crate::server::{Roster, RosterChange};
use crate::set::layout::Lanes;
use crate::set::slots::{Slot, Slots};
use crate::slab::prefetch;
use std::mem::take;

impl Fanout {
    pub fn publish(&mut self, source: &mut dyn Source, roster: &Roster, tick: Tick) {
        self.tick = tick + 1;
        if self.writes.is_empty() && self.bulletin.is_empty() && self.keys.is_settled() && roster.changes().is_empty() {
            return;
        }
        for &change in roster.changes() {
            if let RosterChange::Left(seat) = change {
                self.viewers.remove(seat, &mut self.pages, &mut self.keys);
            }
        }
        self.bulletin.restart(&mut self.pages);
        self.priorities.prune(roster);
        self.writes.drop_unchanged(source);
        self.place_records(source, tick);
        self.take_writes(source, tick);
        self.tell_viewers(source, roster, tick);
        self.writes.removed.drain(..).for_each(|row| source.release(row));
        self.keys.sweep(roster, |key| source.forget(key));
    }

    /// Empties the slots of the records that were removed or changed key, then finds slots for those that need one.
    fn place_records(&mut self, source: &dyn Source, tick: Tick) {
        let (mut departures, mut arrivals) = (take(&mut self.writes.departures), take(&mut self.writes.arrivals));
        for (index, departure) in departures.drain(..) {
            self.vacate(index, departure.slot);
            self.bulletin.of(index, &mut self.pages[index]).departures.push(departure);
        }
        let mut position = 0;
        arrivals.retain(|&row| {
            position += 1;
            let Some(place) = self.writes.places.get(row).filter(|place| place.arrival + 1 == position) else {
                return false;
            };
            match place.address {
                Some((index, _)) if self.pages[index].key == place.key => return false,
                Some((index, slot)) => self.vacate(index, slot),
                None => {}
            }
            true
        });
        for row in arrivals.drain(..) {
            self.place(row, source, tick);
        }
        (self.writes.departures, self.writes.arrivals) = (departures, arrivals);
    }

    fn vacate(&mut self, index: PageIndex, slot: Slot) {
        let page = &mut self.pages[index];
        if page.is_full(&self.layout) {
            self.keys[page.key].add_roomy(index, page);
        }
        page.vacate(slot);
    }

    fn place(&mut self, row: Row, source: &dyn Source, tick: Tick) {
        let key = self.writes.places[row].key;
        let index = self.keys[key].roomy.last().copied().unwrap_or_else(|| self.new_page(key, tick));
        let page = &mut self.pages[index];
        let slot = page.place(row, tick, &self.layout, source);
        if page.is_full(&self.layout) {
            self.keys[key].roomy.pop();
        }
        let (news, place) = (self.bulletin.of(index, page), &mut self.writes.places[row]);
        news.delta.add(Slots::one(slot));
        if let Some((from, old_slot)) = place.address.replace((index, slot)) {
            news.moved_in |= Slots::one(slot);
            news.delta.change(slot, take(&mut place.fields).without(self.layout.newest), take(&mut place.jump));
            let departure = Departure { slot: old_slot, row, id: source.id(row), to: Destination::Slot(index, slot) };
            self.bulletin.of(from, &mut self.pages[from]).departures.push(departure);
        }
    }

    fn new_page(&mut self, key: KeyIndex, tick: Tick) -> PageIndex {
        self.pages_made += 1;
        let index = self.pages.insert(Page::new(key, self.pages_made, &self.layout));
        let (page, key) = (&mut self.pages[index], &mut self.keys[key]);
        self.bulletin.entry(index, page);
        key.add_page(index, page);
        key.viewers.iter().for_each(|&seat| _ = self.viewers.link(seat, index, page, tick));
        index
    }

    fn take_writes(&mut self, source: &dyn Source, tick: Tick) {
        let (layout, mut lanes) = (&self.layout, Lanes::default());
        let places = self.writes.written.iter().filter_map(|&row| self.writes.places.get(row));
        prefetch(places.filter_map(|place| Some((place.address?, place.fields))).map(|((index, slot), fields)| {
            let page = &self.pages[index];
            let Some(field) = (fields & layout.laned).iter().next() else {
                return u64::from(page.news.is_some()) ^ page.viewers.len() as u64 ^ u64::from(page.row(slot).0);
            };
            let column = layout.column(field);
            page.columns[column].lanes(slot, layout.columns[column].widths.len())[0].into()
        }));
        for row in self.writes.written.drain(..) {
            let Some(place) = self.writes.places.get_mut(row) else { continue };
            let (fields, jump) = (take(&mut place.fields), take(&mut place.jump));
            let (index, slot) = place.address.expect("every record has been placed");
            let page = &mut self.pages[index];
            let entry = self.bulletin.entry(index, page);
            for field in (fields & layout.newest).iter() {
                if layout.laned.contains(field) {
                    source.lanes(row, field, &mut lanes);
                }
                let column = layout.column(field);
                page.columns[column].write(slot, &lanes, &layout.columns[column]);
            }
            let reliable = fields.without(layout.newest);
            if !reliable.is_empty() || jump && page.columns.iter().any(|column| column.pending.contains(slot)) {
                self.bulletin.entries[entry].delta.change(slot, reliable, jump);
                if jump {
                    page.restart(slot, tick, layout, source);
                }
            }
        }
        for entry in 0..self.bulletin.news().len() {
            let news = &mut self.bulletin.entries[entry];
            for (column, layout) in self.pages[news.page].columns.iter_mut().zip(&layout.columns) {
                news.newest |= !column.pending.is_empty() && column.publish(tick, self.tick_hz, layout);
            }
        }
    }
}
