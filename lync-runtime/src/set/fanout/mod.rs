//! From one set's writes to the bytes for each of its viewers. Nothing here knows the record's type.
//!
//! The records under a key live in [pages](page). A flush [publishes](publish) what changed in each page, as
//! [news](news) that is encoded once, and [serving](serve) a client copies it. All that a client has for a page is a
//! [link](link), which is a few words while the client keeps up. Only when it falls behind does the link get a
//! [backlog](backlog) of reliable changes or a [lag](lag) of newest ones, and wait in a fair [queue](queue).

mod ages;
mod backlog;
mod chunk;
mod column;
mod keys;
mod lag;
mod link;
mod news;
mod page;
mod publish;
mod queue;
mod records;
mod send;
mod serve;
mod sight;
mod sighting;
mod stage;
mod survey;
mod tally;
mod writes;

pub(crate) use serve::{Cursors, Served};
pub(crate) use sighting::Sighting;
pub(crate) use tally::Spent;

use super::Cause;
use super::layout::{Lanes, Layout};
use crate::ids::{KeyIndex, PageIndex, Row, Seat};
use crate::slab::Slab;
use crate::{Config, Priority, Tick, To};
use keys::{Keys, Priorities};
use link::Viewers;
use lync_codec::{BitWriter, ClientId, Describer, FieldInfo, Fields, Keying, Numbers};
use news::Bulletin;
use page::Page;
use sighting::SetId;
use std::any::Any;
use writes::Writes;

/// The typed half of a server's set.
pub(crate) trait Source {
    fn id(&self, row: Row) -> i64;
    fn find_row(&self, id: i64) -> Option<Row>;
    fn find_key(&self, key: &dyn Any) -> Option<KeyIndex>;
    fn encode(&self, row: Row, out: &mut BitWriter);
    fn encode_fields(&self, row: Row, fields: Fields, out: &mut BitWriter);
    fn lanes(&self, row: Row, field: usize, lanes: &mut Lanes);
    /// Nothing refers to this removed record's row any more.
    fn release(&mut self, row: Row);
    fn forget(&mut self, key: KeyIndex);
    /// The record type's name, description and fields. This and the rest are for statistics alone.
    fn kind(&self) -> (&'static str, fn(&mut Describer), &'static [FieldInfo]);
    /// Where the set's keys come from. A routed set counts as public, since its keys cannot be shown.
    fn keying(&self) -> Keying;
    fn field_bits(&self, row: Row, field: usize) -> usize;
    fn numbers(&self, row: Row, field: usize) -> Option<&dyn Numbers>;
}

/// What the last flush published about one record.
pub(super) enum Event {
    Added(Row),
    Changed(Row, Fields, bool),
    Removed(i64, Cause),
}

/// The untyped half of a server's set.
pub(crate) struct Fanout {
    id: SetId,
    layout: Layout,
    budget: usize,
    tick_hz: u32,
    /// The tick of the next flush.
    tick: Tick,
    /// Whether the first key is to be seen by everyone.
    public: bool,
    writes: Writes,
    keys: Keys,
    pages: Slab<PageIndex, Page>,
    pages_made: u64,
    bulletin: Bulletin,
    viewers: Viewers,
    pub(super) priorities: Priorities,
}

impl Fanout {
    pub(super) fn new(mut layout: Layout, config: &Config) -> Self {
        layout.columns.iter_mut().for_each(|column| _ = column.hz.take_if(|hz| *hz >= config.tick_hz));
        Self {
            id: SetId::new(),
            layout,
            budget: config.budget,
            tick_hz: config.tick_hz,
            tick: config.first_tick,
            public: false,
            writes: Writes::default(),
            keys: Keys::default(),
            pages: Slab::default(),
            pages_made: 0,
            bulletin: Bulletin::default(),
            viewers: Viewers::default(),
            priorities: Priorities::default(),
        }
    }

    /// Makes no value wait for its turn any more, since there will be no later flush.
    pub fn lift_rates(&mut self) {
        self.layout.columns.iter_mut().for_each(|column| column.hz = None);
    }

    pub(super) fn make_public(&mut self) {
        self.public = true;
    }

    pub(super) fn tick(&self) -> Tick {
        self.tick
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    pub fn priority(&self, client: ClientId) -> Priority {
        self.priorities.get(client)
    }

    pub(super) fn keys(&mut self) -> &mut Keys {
        &mut self.keys
    }

    pub(super) fn new_key(&mut self) -> KeyIndex {
        let key = self.keys.create();
        if self.public {
            self.keys.set_audience(key, To::All);
            // Were it forgotten, an audience of nobody would turn back into everyone.
            self.keys.count_in(key);
        }
        key
    }

    pub(super) fn audience(&self, key: Option<KeyIndex>) -> &To {
        static DEFAULTS: [To; 2] = [To::Nobody, To::All];
        key.map_or(&DEFAULTS[usize::from(self.public)], |key| self.keys[key].audience())
    }

    /// Takes the clients that the last [`publish`](Self::publish) left something for. One may come up twice.
    pub fn woken(&mut self) -> impl Iterator<Item = Seat> {
        self.viewers.woken.drain(..)
    }

    pub(super) fn events(&self) -> impl Iterator<Item = Event> {
        let departures = self.bulletin.news().iter().flat_map(|news| &news.departures);
        let removed = departures.filter_map(|gone| Some(Event::Removed(gone.id, gone.cause()?)));
        removed.chain(self.bulletin.news().iter().flat_map(move |news| {
            let (page, delta) = (&self.pages[news.page], &news.delta);
            let columns = move || {
                page.columns
                    .iter()
                    .zip(&self.layout.columns)
                    .filter(move |(column, _)| column.latest.tick + 1 == self.tick)
            };
            columns().fold(delta.slots, |slots, (column, _)| slots | column.latest.slots).iter().map(move |slot| {
                let (row, jump) = (page.row(slot), delta.jumped.contains(slot));
                let mut fields = delta.fields_of(slot);
                if jump || news.moved_in.contains(slot) {
                    fields |= self.layout.newest;
                } else if delta.added.contains(slot) {
                    return Event::Added(row);
                }
                let newest = columns().filter(|(column, _)| column.latest.slots.contains(slot));
                Event::Changed(row, newest.fold(fields, |fields, (_, layout)| fields | Fields::one(layout.field)), jump)
            })
        }))
    }
}
