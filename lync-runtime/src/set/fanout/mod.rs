//! From one set's writes to the bytes for each of its viewers. Nothing here knows the record's type.
//!
//! The records under a key live in [pages](page). A flush [publishes](Fanout::publish) what changed in each page as a
//! [`PageDelta`](cache::PageDelta), which is encoded once, and [serving](serve) a client copies those bits. A client
//! has a [subscription] to each page that it sees, which is a few words while the client keeps up. Only when it falls
//! behind does the subscription get a [backlog] of reliable changes or a [loss state](loss) for newest values, and
//! wait in a fair [queue].

mod ages;
mod arena;
mod audience_ref;
mod backlog;
mod cache;
mod chunk;
mod column;
mod distribute;
mod encoder;
mod inspect;
mod keys;
mod large;
mod loss;
mod page;
mod priority_ops;
mod publish;
mod queue;
mod send;
mod serve;
mod subscription;
mod tally;
#[cfg(test)]
mod tests;
mod viewer;
mod writes;

pub(crate) use audience_ref::AudienceRef;
pub(crate) use serve::Served;
pub(crate) use subscription::AckState;
pub(crate) use tally::FieldBits;

use super::Cause;
use super::layout::{Lanes, Layout};
use crate::ids::{KeyIndex, PageNumber, Row, Seat};
use crate::invariant::Checked;
use crate::server::{Roster, RosterChange};
use crate::wire::Packer;
use crate::{Config, Priority, Tick, To};
use audience_ref::SetId;
use cache::FrameCache;
use distribute::Distributor;
use inspect::Inspector;
use keys::{Keys, Priorities};
use lync_codec::{BitWriter, ClientId, Describer, FieldInfo, Fields, Keying, Numbers};
use page::Pages;
use publish::Publisher;
use serve::ViewerFlush;
use std::any::Any;
use tally::BitTally;
use viewer::Viewers;
use writes::Writes;

/// The typed half of a server's set, from which the fanout reads values when it sends them.
pub(crate) trait RecordStore {
    fn id(&self, row: Row) -> i64;
    fn find_row(&self, id: i64) -> Option<Row>;
    fn find_key(&self, key: &dyn Any) -> Option<KeyIndex>;
    fn encode(&self, row: Row, out: &mut BitWriter);
    fn encode_fields(&self, row: Row, fields: Fields, out: &mut BitWriter);
    fn lanes(&self, row: Row, field: usize, lanes: &mut Lanes);
    /// Frees the row of a removed record, once the fanout no longer refers to it.
    fn release(&mut self, row: Row);
    /// Frees a key that the fanout has dropped.
    fn forget(&mut self, key: KeyIndex);
    /// The record type's name, description and fields. This and the methods below serve only statistics.
    fn kind(&self) -> (&'static str, fn(&mut Describer), &'static [FieldInfo]);
    /// Where the set's keys come from. A routed set counts as public, since its keys cannot be shown.
    fn keying(&self) -> Keying;
    fn field_bits(&self, row: Row, field: usize) -> usize;
    fn numbers(&self, row: Row, field: usize) -> Option<&dyn Numbers>;
}

/// What the last flush published about one record.
pub(super) enum Event {
    Added(Row),
    /// The fields that went out, and whether the change was a jump.
    Changed(Row, Fields, bool),
    Removed(i64, Cause),
}

/// What the record's type and the server's [`Config`] decide about a set.
struct Settings {
    layout: Layout,
    budget: usize,
    tick_hz: u32,
}

/// The untyped half of a server's set. Each method hands the work to the parts that it concerns.
pub(crate) struct Fanout {
    id: SetId,
    settings: Settings,
    /// The tick of the next flush.
    tick: Tick,
    /// Whether the set has a single key, which everyone sees until it is given another audience.
    public: bool,
    writes: Writes,
    keys: Keys,
    pages: Pages,
    cache: FrameCache,
    viewers: Viewers,
    distributor: Distributor,
    pub(super) priorities: Priorities,
}

/// The game's calls, between flushes.
impl Fanout {
    pub(super) fn new(mut layout: Layout, config: &Config) -> Self {
        for column in &mut layout.columns {
            column.hz = column.hz.filter(|&hz| hz < config.tick_hz);
        }
        Self {
            id: SetId::new(),
            settings: Settings { layout, budget: config.budget, tick_hz: config.tick_hz },
            tick: config.first_tick,
            public: false,
            writes: Writes::default(),
            keys: Keys::default(),
            pages: Pages::default(),
            cache: FrameCache::default(),
            viewers: Viewers::default(),
            distributor: Distributor::default(),
            priorities: Priorities::default(),
        }
    }

    pub(super) fn make_public(&mut self) {
        self.public = true;
    }

    pub(super) fn tick(&self) -> Tick {
        self.tick
    }

    pub(super) fn add(&mut self, row: Row, key: KeyIndex) {
        self.writes.add(row, key);
        self.keys.count_in(key);
    }

    /// Notes that `fields` are about to be written.
    #[inline]
    pub(super) fn write(&mut self, row: Row, fields: Fields, jump: bool, store: &dyn RecordStore) {
        self.writes.write(row, fields, jump, &self.settings.layout, store);
    }

    /// Moves a record to `key` at the next flush.
    pub(super) fn route(&mut self, row: Row, key: KeyIndex) {
        if let Some(old) = self.writes.route(row, key) {
            self.keys.count_out(old);
            self.keys.count_in(key);
        }
    }

    pub(super) fn remove(&mut self, row: Row, id: i64, cause: Cause) {
        self.keys.count_out(self.writes.remove(row, id, cause));
    }

    pub(super) fn key(&self, row: Row) -> KeyIndex {
        self.writes.key(row)
    }

    pub(super) fn keys(&mut self) -> &mut Keys {
        &mut self.keys
    }

    pub(super) fn new_key(&mut self) -> KeyIndex {
        if self.public { self.keys.create_public() } else { self.keys.create() }
    }

    /// A key's audience. `None` stands for a key that has not been made yet.
    pub(super) fn audience(&self, key: Option<KeyIndex>) -> &To {
        static DEFAULTS: [To; 2] = [To::Nobody, To::All];
        key.map_or(&DEFAULTS[usize::from(self.public)], |key| self.keys[key].audience())
    }

    pub(super) fn sighting_of_key(&self, key: impl Any + Send + Sync) -> AudienceRef {
        AudienceRef::of_key(self.id, key)
    }

    pub(super) fn sighting_of_record(&self, id: i64, row: Row) -> AudienceRef {
        AudienceRef::of_record(self.id, id, row, self.tick)
    }

    /// What the last flush published, removals first.
    pub(super) fn events(&self) -> impl Iterator<Item = Event> {
        self.cache.events(&self.pages, &self.settings.layout, self.tick - 1)
    }
}

/// The steps of a flush, in the order in which the server takes them.
impl Fanout {
    /// The audience that the coming `publish` will give a key or record, or `None` if it is not in this set.
    pub fn viewers_of(&self, subject: &AudienceRef, store: &dyn RecordStore) -> Option<&To> {
        Some(self.audience(subject.key(self.id, self.tick, &self.writes, store)?))
    }

    /// Removes every field's `hz`, for the last flush, after which a value that waited would never be sent.
    pub fn lift_rates(&mut self) {
        for column in &mut self.settings.layout.columns {
            column.hz = None;
        }
    }

    /// Turns the writes since the last flush into a delta for each page, and gives each viewer its tasks.
    pub fn publish(&mut self, store: &mut dyn RecordStore, roster: &Roster, tick: Tick) {
        self.tick = tick + 1;
        let Self { settings, writes, keys, pages, cache, viewers, distributor, priorities, .. } = self;
        if writes.is_empty() && cache.is_empty() && keys.is_settled() && roster.changes().is_empty() {
            return;
        }
        // Clients that have left go first, so that no later phase subscribes them or gives them work.
        for &change in roster.changes() {
            if let RosterChange::Left(seat) = change {
                viewers.remove(seat, pages, keys);
            }
        }
        priorities.prune(roster);
        // The last flush's deltas have been kept for `events`. They must go before this flush makes any.
        cache.restart(pages);
        // This precedes placing, since a record that changes key takes its list of written fields along.
        writes.drop_unchanged(store);

        let mut publisher = Publisher { settings, store, tick, keys, pages, cache, viewers };
        // Slots are freed before any is filled, so that a record can take one that was freed in the same tick.
        publisher.vacate_slots(writes);
        publisher.place_arrivals(writes);
        // Every record now has its slot, which is where a write is recorded.
        publisher.apply_writes(writes);
        publisher.publish_columns();

        // The deltas are complete, so a client that gains sight of a page here is owed just what the page now holds.
        distributor.run(keys, pages, cache, viewers, store, roster, tick);
        // Rows and keys are freed last, because the departures and closing subscriptions above refer to them.
        writes.release_removed(store);
        keys.sweep(roster, |key| store.forget(key));
    }

    /// Takes the clients that the last [`publish`](Self::publish) left something for. One may come up twice.
    pub fn woken(&mut self) -> impl Iterator<Item = Seat> {
        self.viewers.drain_woken()
    }

    /// Notes the loss of a datagram of `tick` that carried a chunk of this page.
    pub fn lost(&mut self, seat: Seat, number: PageNumber, tick: Tick) {
        if let Some(viewer) = self.viewers.get_mut(seat) {
            viewer.chunk_lost(number, tick);
        }
    }

    /// How many records a client is still to be given. It is right only before the client is served in this flush.
    pub fn records_owed(&self, seat: Seat) -> u64 {
        self.inspect().records_owed(seat)
    }

    /// Sends the operations that go ahead of every set's other traffic. Returns whether all of them fitted.
    #[inline]
    pub fn send_priority_ops(&mut self, set: u16, acks: AckState, out: &mut Packer) -> bool {
        let Some(viewer) = self.viewers.get_mut(acks.seat) else { return true };
        viewer.priority_ops.send(&mut viewer.subscriptions, &self.settings.layout, set, acks, out)
    }

    /// Sends until nothing is left, nothing fits, or the flush has `stop` bytes.
    #[inline]
    pub fn serve(
        &mut self,
        set: u16,
        acks: AckState,
        store: &dyn RecordStore,
        out: &mut Packer,
        stop: usize,
    ) -> Served {
        match self.viewer_flush(acks) {
            Some(mut flush) => flush.serve(set, store, out, stop),
            None => Served::All,
        }
    }

    /// Queues all that was not sent. If anything waits, returns the oldest tick of which reliable state is unsent,
    /// which is `NEVER` if only newest values wait.
    pub fn postpone(&mut self, acks: AckState) -> Option<Tick> {
        self.viewer_flush(acks)?.postpone()
    }

    #[inline]
    fn viewer_flush(&mut self, acks: AckState) -> Option<ViewerFlush<'_>> {
        let Self { settings, keys, pages, cache, viewers, .. } = self;
        Some(ViewerFlush { acks, viewer: viewers.get_mut(acks.seat)?, settings, keys, pages, cache })
    }

    pub fn budget(&self) -> usize {
        self.settings.budget
    }

    pub fn priority(&self, client: ClientId) -> Priority {
        self.priorities.get(client)
    }
}

/// Statistics and checks.
impl Fanout {
    pub fn inspect(&self) -> Inspector<'_> {
        let Self { settings, writes, keys, pages, cache, viewers, .. } = self;
        Inspector { layout: &settings.layout, writes, keys, pages, cache, viewers }
    }

    /// Starts to count each field's bits, from zero.
    pub fn start_tally(&mut self) {
        self.cache.arena.tally = Some(Box::new(BitTally::new(self.settings.layout.fields)));
    }

    /// Adds this flush's bits to the counts.
    pub fn settle_tally(&mut self) {
        if let Some(tally) = &mut self.cache.arena.tally {
            tally.settle();
        }
    }

    /// Checks the invariants of every part. They hold at any time between two flushes.
    pub fn check(&self, roster: &Roster) -> Checked {
        let (pages, layout) = (&self.pages, &self.settings.layout);
        for (_, page) in pages.iter() {
            page.check(layout)?;
        }
        self.writes.check(pages)?;
        self.keys.check(self.writes.keys(), pages, layout, roster)?;
        self.cache.check(pages)?;
        self.viewers.check(&self.keys, pages, roster)
    }
}
