//! From one set's writes to the bytes for each of its viewers. Nothing here knows the record's type.
//!
//! The records under a key live in [pages](page). A flush [publishes](Fanout::publish) what changed in each page as a
//! [`PageDelta`](cache::PageDelta), which is encoded once, and [serving](serve) a client copies those bits. A client
//! has a [subscription] to each page that it sees, which is a few words while the client keeps up. Only when it falls
//! behind does the subscription get a [backlog] of reliable changes or a [loss state](loss) for newest values, and
//! wait in a fair [queue].

mod ages;
mod arena;
mod backlog;
mod cache;
mod chunk;
mod column;
mod distribute;
mod encoder;
mod field_slots;
mod inspect;
mod keys;
mod large;
mod loss;
mod page;
mod per_client;
mod priorities;
mod priority_ops;
mod publish;
mod queue;
mod repack;
mod reveal;
mod rota;
mod send;
mod serve;
mod store;
mod subscription;
mod tally;
#[cfg(test)]
mod tests;
mod viewer;
mod writes;

#[cfg(feature = "game")]
pub(crate) use keys::KeySerial;
pub(crate) use reveal::{Access, Review};
pub(crate) use serve::Served;
pub(crate) use store::RecordStore;
pub(crate) use subscription::AckState;
pub(crate) use tally::FieldBits;

use super::Cause;
use super::layout::Layout;
use crate::ids::{KeyIndex, Row, Seat};
use crate::server::{Roster, RosterChange};
use crate::{Config, Priority, Tick, To};
use cache::FrameCache;
use distribute::Distributor;
use keys::{Keys, VisibilityChange};
use lync_codec::__private::SetNumber;
use lync_codec::{ClientId, Fields};
use page::Pages;
use priorities::Priorities;
use publish::Publisher;
use repack::SparseKeys;
use viewer::Viewers;
use writes::Writes;

/// How long a keyed set may go without any audience before that is taken for an oversight.
const UNADDRESSED_SECONDS: u32 = 3;

/// No record takes fewer bytes than this when it opens a page, so an intake of that pace stays ahead of the sending.
const BYTES_PER_KEY: usize = 4;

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
    number: SetNumber,
    settings: Settings,
    /// The tick of the next flush.
    tick: Tick,
    /// Whether the set has a single key, which everyone sees until it is given another audience.
    public: bool,
    writes: Writes,
    keys: Keys,
    pages: Pages,
    sparse: SparseKeys,
    cache: FrameCache,
    viewers: Viewers,
    distributor: Distributor,
    priorities: Priorities,
    /// The records that have changed hands since the last flush, if they have `owner_only` fields.
    new_owners: Vec<Row>,
    /// The flushes left until a warning that the set has never had an audience; `None` once none can be due.
    unaddressed: Option<u32>,
}

/// The game's calls, between flushes.
impl Fanout {
    pub(super) fn new(mut layout: Layout, public: bool, config: &Config) -> Self {
        for column in &mut layout.columns {
            column.hz = column.hz.filter(|&hz| hz < config.tick_hz);
        }
        Self {
            number: SetNumber::default(),
            settings: Settings { layout, budget: config.budget, tick_hz: config.tick_hz },
            tick: config.first_tick,
            public,
            writes: Writes::default(),
            keys: Keys::default(),
            pages: Pages::default(),
            sparse: SparseKeys::default(),
            cache: FrameCache::default(),
            viewers: Viewers::default(),
            distributor: Distributor::default(),
            priorities: Priorities::default(),
            new_owners: Vec::new(),
            unaddressed: (!public).then_some(UNADDRESSED_SECONDS * config.tick_hz),
        }
    }

    pub fn number(&self) -> SetNumber {
        self.number
    }

    pub(super) fn set_number(&mut self, number: SetNumber) {
        self.number = number;
    }

    /// Lets a client that gains very many keys at once [take them in](keys::intake) over several flushes.
    pub fn stage_joins(&mut self) {
        self.keys.intakes.batch = Some(self.settings.budget / BYTES_PER_KEY);
    }

    pub fn layout(&self) -> &Layout {
        &self.settings.layout
    }

    pub fn tick(&self) -> Tick {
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

    /// Notes that a record has another owner.
    pub(super) fn review_owner(&mut self, row: Row) {
        if !self.settings.layout.owner_only.is_empty() {
            self.new_owners.push(row);
        }
    }

    #[inline]
    pub fn key(&self, row: Row) -> KeyIndex {
        self.writes.key(row)
    }

    /// The key of a record that may have been removed since the last flush.
    pub fn last_key(&self, row: Row) -> Option<KeyIndex> {
        self.writes.last_key(row)
    }

    pub(super) fn keys(&mut self) -> &mut Keys {
        &mut self.keys
    }

    pub(super) fn new_key(&mut self) -> KeyIndex {
        if self.public { self.keys.create_public() } else { self.keys.create() }
    }

    /// Makes a key with no audience, which is dropped as soon as no record is under it.
    pub(super) fn new_transient_key(&mut self) -> KeyIndex {
        let key = self.keys.create();
        self.keys.make_transient(key);
        self.note_addressed();
        key
    }

    /// Notes that the game has thought of who sees this set.
    pub(super) fn note_addressed(&mut self) {
        self.unaddressed = None;
    }

    /// A key's audience. `None` stands for a key that has not been made yet.
    pub fn audience(&self, key: Option<KeyIndex>) -> &To {
        static DEFAULTS: [To; 2] = [To::Nobody, To::All];
        key.map_or(&DEFAULTS[usize::from(self.public)], |key| self.keys[key].audience())
    }

    pub(super) fn set_priority(&mut self, client: Option<ClientId>, priority: Priority) {
        self.priorities.set(client, priority);
    }
}

/// What the last flush did.
impl Fanout {
    /// Who gained or lost sight of which key.
    pub fn visibility_changes(&self) -> &[VisibilityChange] {
        &self.distributor.changes
    }

    /// Whether a record was there at the last flush.
    pub fn is_published(&self, row: Row) -> bool {
        self.writes.address(row).is_some()
    }

    /// The clients that saw a record at the last flush, or if it is new, the key that it is under.
    #[cfg(feature = "game")]
    pub fn last_viewers(&self, row: Row) -> &[Seat] {
        let published = self.writes.address(row).map(|(page, _)| self.pages[page].key);
        self.keys[published.unwrap_or(self.key(row))].viewers()
    }

    /// The clients that see a record, sorted.
    pub fn viewers_of_row(&self, row: Row) -> &[Seat] {
        self.keys[self.key(row)].viewers()
    }

    #[cfg(feature = "game")]
    pub fn client_in(&self, seat: Seat) -> ClientId {
        self.viewers[seat].client
    }

    #[cfg(feature = "game")]
    pub(super) fn key_serial(&self, row: Row) -> KeySerial {
        self.keys[self.key(row)].serial()
    }

    /// The records that changed key.
    #[cfg(feature = "game")]
    pub(super) fn moved_rows(&self) -> impl Iterator<Item = Row> {
        let deltas = self.cache.deltas().iter();
        let moved = deltas.flat_map(|delta| delta.moved_in.iter().map(|slot| self.pages[delta.page].row(slot)));
        moved.filter(|row| !self.cache.repacked.contains_key(row))
    }

    /// What the last flush published, removals first.
    pub(super) fn events(&self) -> impl Iterator<Item = Event> {
        self.cache.events(&self.pages, &self.settings.layout, self.tick - 1)
    }
}

/// The steps of a flush, in the order in which the server takes them.
impl Fanout {
    /// Removes every field's `hz` and the pace of intakes, for the last flush, after which nothing would be sent.
    pub fn lift_limits(&mut self) {
        self.keys.intakes.batch = None;
        for column in &mut self.settings.layout.columns {
            column.hz = None;
        }
    }

    /// Turns the writes since the last flush into a delta for each page, and gives each viewer its tasks.
    pub fn publish(&mut self, store: &mut dyn RecordStore, roster: &Roster, tick: Tick) {
        self.tick = tick + 1;
        if self.unaddressed.is_some() {
            self.count_unaddressed(store, roster);
        }
        let Self { settings, writes, keys, pages, sparse, cache, viewers, distributor, priorities, .. } = self;
        let is_idle = writes.is_empty() && cache.is_empty() && distributor.changes.is_empty() && keys.is_settled();
        if is_idle && sparse.is_empty() && roster.changes().is_empty() {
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
        // This follows placing, so that it knows how many slots stay free.
        publisher.repack(sparse, writes);
        // Every record now has its slot, which is where a write is recorded.
        publisher.apply_writes(writes);
        publisher.publish_columns();

        // The deltas are complete, so a client that gains sight of a page here is owed just what the page now holds.
        distributor.run(keys, pages, cache, viewers, &settings.layout, store, roster, tick);
        // Rows and keys are freed last, because the departures and closing subscriptions above refer to them.
        writes.release_removed(store);
        keys.sweep(roster, |key, serial, seats| {
            store.forget(key);
            sparse.forget(key);
            for &seat in seats {
                viewers.forget_key(seat, key);
                distributor.changes.push(VisibilityChange { order: serial.0, serial, gained: false, seat, key });
            }
        });
    }

    /// [Gives back](crate::shrink) the memory of records that are gone.
    pub fn shrink(&mut self, records: usize) {
        self.writes.shrink(records);
        self.keys.shrink();
        self.pages.shrink();
        self.cache.shrink(records);
        self.distributor.shrink(self.pages.in_use());
    }

    #[cold]
    fn count_unaddressed(&mut self, store: &dyn RecordStore, roster: &Roster) {
        if store.len() > 0 && roster.joined_count() > 0 {
            self.unaddressed = self.unaddressed.and_then(|left| left.checked_sub(1));
            if self.unaddressed.is_none() {
                tracing::warn!(
                    record = store.kind().0,
                    "no client sees this keyed set: call `audience(key, to)` on it"
                );
            }
        }
    }

    /// Takes the clients that the last [`publish`](Self::publish) left something for. One may come up twice.
    pub fn woken(&mut self) -> impl Iterator<Item = Seat> {
        self.viewers.drain_woken()
    }

    pub fn budget(&self) -> usize {
        self.settings.budget
    }

    pub fn priority(&self, client: ClientId) -> Priority {
        self.priorities.get(client)
    }
}
