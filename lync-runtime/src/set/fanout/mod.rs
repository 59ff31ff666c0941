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
mod intake;
mod keys;
mod large;
mod loss;
mod page;
mod priority_ops;
mod publish;
mod queue;
mod repack;
mod reveal;
mod rota;
mod send;
mod serve;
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
pub(crate) use subscription::AckState;
pub(crate) use tally::FieldBits;

use super::Cause;
use super::layout::{Lanes, Layout};
use super::slots::Slots;
use crate::ids::{KeyIndex, PageNumber, Row, Seat};
use crate::invariant::Checked;
use crate::server::{Roster, RosterChange};
use crate::wire::Packer;
use crate::{Config, Priority, Tick, To};
use cache::FrameCache;
use distribute::Distributor;
use inspect::Inspector;
use keys::{Keys, Priorities, VisibilityChange};
use lync_codec::__private::{SetNumber, Target};
use lync_codec::{BitWriter, ClientId, Describer, FieldInfo, Fields, Keying, Numbers};
use page::Pages;
use publish::Publisher;
use repack::SparseKeys;
use reveal::Disclosure;
use serve::ViewerFlush;
use std::any::Any;
use tally::BitTally;
use viewer::Viewers;
use writes::Writes;

/// How long a keyed set may go without any audience before that is taken for an oversight.
const UNADDRESSED_SECONDS: u32 = 3;

/// No record takes fewer bytes than this when it opens a page, so an intake of that pace stays ahead of the sending.
const BYTES_PER_KEY: usize = 4;

/// The typed half of a server's set, from which the fanout reads values when it sends them.
pub(crate) trait RecordStore {
    fn len(&self) -> usize;
    fn id(&self, row: Row) -> i64;
    fn find_row(&self, id: i64) -> Option<Row>;
    fn find_key(&self, key: &dyn Any) -> Option<KeyIndex>;
    /// The same, or else the key that had this name earlier in the tick.
    fn find_last_key(&self, key: &dyn Any) -> Option<KeyIndex>;
    /// The row of the record that a reference into this set names, unless that is gone.
    fn locate(&self, target: Target) -> Option<Row>;
    /// The same, or the row that it was the last to have.
    fn last_row(&self, target: Target) -> Option<Row>;
    /// The record that one of a record's references names.
    fn target(&self, row: Row, field: usize) -> Option<Target>;
    /// Encodes a record, with its per-viewer fields absent unless they are among the `revealed`.
    fn encode(&self, row: Row, revealed: Fields, out: &mut BitWriter);
    fn encode_fields(&self, row: Row, fields: Fields, revealed: Fields, out: &mut BitWriter);
    fn lanes(&self, row: Row, field: usize, lanes: &mut Lanes);
    /// Frees the row of a removed record, once the fanout no longer refers to it.
    fn release(&mut self, row: Row);
    /// Frees a key that the fanout has dropped.
    fn forget(&mut self, key: KeyIndex);
    /// The record type's name, description and fields. This and the methods below serve only statistics.
    fn kind(&self) -> (&'static str, fn(&mut Describer), &'static [FieldInfo]);
    /// Where the set's keys come from. A routed set counts as public, since its keys cannot be shown.
    fn keying(&self) -> Keying;
    fn field_bits(&self, row: Row, field: usize, revealed: Fields) -> usize;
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

    /// Lets a client that gains very many keys at once [take them in](intake) over several flushes.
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

    /// Lists the [per-viewer fields](reveal) that this set's own writes and viewers may have changed for someone.
    pub fn start_review(&self, owner_of: impl Fn(Row) -> Option<Seat>) -> Review {
        let (mut review, Self { settings, writes, pages, cache, viewers, .. }) = (Review::default(), self);
        if settings.layout.per_viewer.is_empty() {
            return review;
        }
        for delta in cache.deltas() {
            let page = &pages[delta.page];
            if !delta.reliable.added.is_empty() {
                review.add(delta.page, delta.reliable.added, None, pages);
            }
            let owner_only = page.columns.iter().zip(&settings.layout.columns).filter(|(_, it)| it.is_owner_only);
            for slot in owner_only.flat_map(|(column, _)| column.published_at(self.tick - 1).iter()) {
                if let Some(owner) = owner_of(page.row(slot)) {
                    review.add(delta.page, Slots::one(slot), Some(owner), pages);
                }
            }
        }
        for &(seat, number) in &self.distributor.gained {
            let page = viewers[seat].subscriptions[number].page;
            review.add(page, pages[page].occupied(), Some(seat), pages);
        }
        for &row in &self.new_owners {
            review.add_record(row, Fields::NONE, None, writes, pages);
        }
        for &(row, fields) in &cache.per_viewer_writes {
            if let Some(owner) = owner_of(row) {
                review.add_record(row, fields, Some(owner), writes, pages);
            }
        }
        review
    }

    /// Adds a record to the review, for one viewer or with `None` for all of them.
    pub fn review_record(&self, review: &mut Review, row: Row, written: Fields, seat: Option<Seat>) {
        review.add_record(row, written, seat, &self.writes, &self.pages);
    }

    /// Adds a reference that names another record than at the last flush.
    pub fn review_reference(&mut self, review: &mut Review, row: Row, field: usize) {
        self.review_record(review, row, Fields::one(field), None);
        let Some((page, slot)) = self.writes.address(row) else { return };
        let delta = self.pages[page].delta.map(|delta| self.cache.delta(delta));
        if delta.is_none_or(|delta| !(delta.reliable.added - delta.moved_in).contains(slot)) {
            self.cache.per_viewer_writes.push((row, Fields::one(field)));
        }
    }

    pub fn judge<'a>(&self, review: Review, access: impl Fn(Row) -> Access<'a>) -> Vec<Disclosure> {
        review.judge(&self.settings.layout, &self.pages, &self.viewers, self.tick - 1, access)
    }

    pub fn disclose(&mut self, disclosures: &[Disclosure]) {
        self.new_owners.clear();
        reveal::disclose(disclosures, &mut self.viewers, self.tick - 1);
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
    pub fn records_owed(&self, seat: Seat, roster: &Roster) -> u64 {
        self.inspect().records_owed(seat, roster)
    }

    /// Whether [`send_priority_ops`](Self::send_priority_ops) may have anything to do.
    #[inline]
    pub fn has_priority_ops(&self, seat: Seat) -> bool {
        self.viewers.get(seat).is_some_and(|viewer| !viewer.priority_ops.is_idle())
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

    /// Sends newest values alone until the flush has `stop` bytes. Priority operations need not have been sent.
    pub fn serve_newest(&mut self, set: u16, acks: AckState, store: &dyn RecordStore, out: &mut Packer, stop: usize) {
        if let Some(mut flush) = self.viewer_flush(acks) {
            flush.serve_newest(set, store, out, stop);
        }
    }

    /// Queues all that was not sent. If anything waits, returns the oldest tick of which reliable state is unsent,
    /// which is `NEVER` if only newest values wait.
    pub fn postpone(&mut self, acks: AckState) -> Option<Tick> {
        self.viewer_flush(acks)?.postpone()
    }

    /// After [`postpone`](Self::postpone), whether newest values of records that a client holds are waiting.
    pub fn owes_newest(&self, seat: Seat) -> bool {
        let deferred = self.viewers.get(seat).and_then(|viewer| viewer.deferred.as_ref());
        deferred.is_some_and(|deferred| deferred.queue.has(queue::Traffic::Newest))
    }

    /// Takes the records named by the references that have been sent since the last call.
    pub fn take_named(&mut self) -> Vec<Target> {
        self.cache.named_seen = 0;
        std::mem::take(&mut self.cache.named)
    }

    /// Each of those records once, as soon as its reference has been sent, and without taking it.
    #[inline]
    pub fn next_named(&mut self) -> Option<Target> {
        let target = *self.cache.named.get(self.cache.named_seen)?;
        self.cache.named_seen += 1;
        Some(target)
    }

    /// Sends, ahead of their turn, records that the client has been sent a reference to, until the flush has `stop`
    /// bytes. Returns whether it sent any.
    pub fn send_awaited(
        &mut self,
        set: u16,
        acks: AckState,
        store: &dyn RecordStore,
        out: &mut Packer,
        stop: usize,
    ) -> bool {
        self.viewer_flush(acks).is_some_and(|mut flush| flush.send_awaited(set, store, out, stop))
    }

    /// Notes that a client has been sent a reference to a record. If it is never sent the record, it must be told so,
    /// or it would take the next record with that id for the one that it is waiting for.
    pub fn promise(&mut self, seat: Seat, row: Row) {
        let Some(viewer) = self.viewers.get_mut(seat).filter(|viewer| viewer.deferred.is_some()) else { return };
        let Some((page, slot)) = self.writes.address(row) else { return };
        if let Some(number) = viewer.find_subscription(seat, page, &self.pages[page])
            && viewer.subscriptions[number].backlog().is_some()
        {
            viewer.subscriptions[number].backlog_mut().promise(slot);
            viewer.deferred_mut().awaited.insert(number);
        }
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
