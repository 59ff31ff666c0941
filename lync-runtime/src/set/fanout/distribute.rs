//! Handing a flush's deltas to the subscribers of each page, as they gain and lose sight and records come and go.
//!
//! Departures are the only thing that is resolved for each client and record. What a client is told depends on the
//! pages that it sees, so that it never learns of a hidden page that a record went to.

use super::RecordStore;
use super::backlog::UnsentChange;
use super::cache::{Departure, Destination, FrameCache, PageDelta};
use super::keys::{Key, Keys, VisibilityChange};
use super::page::{Page, Pages};
use super::queue::Traffic;
use super::subscription::Visibility;
use super::viewer::{SendTask, Viewer, Viewers};
use crate::Tick;
use crate::ids::{PageNumber, Seat};
use crate::server::Roster;
use crate::set::Cause;
use crate::set::layout::Layout;
use crate::set::ops::Op;
use crate::set::slots::{Slot, Slots};
use crate::shrink::Shrink;
use crate::slab::Index;
use lync_codec::Fields;
use std::cmp::Reverse;

/// The lists that one step of [`run`](Self::run) leaves for a later one. They are kept between flushes for their
/// memory.
#[derive(Default)]
pub(super) struct Distributor {
    /// Who gained or lost sight of which key in the last flush, and the subscriptions that those gains made.
    pub changes: Vec<VisibilityChange>,
    pub gained: Vec<(Seat, PageNumber)>,
    closing: Vec<(Seat, PageNumber)>,
    /// What clients are owed about records that have moved to another page that they see, and what is revealed of them.
    carried: Vec<(Seat, PageNumber, Slot, UnsentChange, Fields)>,
    /// By seat, the client's number for the page that the record in hand has moved to.
    destinations: Vec<Option<PageNumber>>,
    /// The serial of each page that has a delta, and the index of that delta.
    order: Vec<(u64, u32)>,
}

impl Distributor {
    #[expect(clippy::too_many_arguments, reason = "it hands each step only the parts that the step needs")]
    pub fn run(
        &mut self,
        keys: &mut Keys,
        pages: &mut Pages,
        cache: &mut FrameCache,
        viewers: &mut Viewers,
        layout: &Layout,
        store: &dyn RecordStore,
        roster: &Roster,
        tick: Tick,
    ) {
        self.changes.clear();
        self.gained.clear();
        // Audiences come first: whether a record that changes key is moved or removed depends on what the client sees
        // after this flush. Those who lose sight are only marked, since they must still follow records that move away.
        let filled = cache.deltas().iter().filter(|delta| !delta.reliable.added.is_empty());
        let queue_of = |seat| Some(&viewers.get(seat)?.deferred.as_ref()?.queue);
        let loading = |seat| queue_of(seat).map_or(0, |queue| queue.flows_of(Traffic::Load));
        keys.update_viewers(roster, filled.map(|delta| pages[delta.page].key), loading, &mut self.changes);
        self.apply_visibility(keys, pages, viewers, roster, tick);
        for (seat, awaited) in keys.intakes.iter() {
            if let Some(viewer) = viewers.get_mut(seat) {
                viewer.note_intake(tick, awaited.is_empty());
            }
        }
        keys.drain_reranked(roster, |seat, key, priority| {
            if let Some(deferred) = viewers.get_mut(seat).and_then(|viewer| viewer.deferred.as_mut()) {
                deferred.queue.set_priority(key, priority);
            }
        });
        // Deltas were made in the order of the writes, which hidden records affect. The order of serials is not
        // affected.
        self.order.extend(cache.deltas().iter().zip(0..).map(|(delta, index)| (pages[delta.page].serial, index)));
        self.order.sort_unstable();
        // Every departure takes its slot's unsent change out of a backlog before `carried` puts one into the same slot.
        for at in 0..self.order.len() {
            let delta = cache.delta_mut(self.order[at].1);
            if !delta.departures.is_empty() {
                self.resolve_departures(delta, keys, pages, viewers, tick);
            }
        }
        // A page closes after its records have been detached, or the client would drop them with it.
        for (seat, number) in self.closing.drain(..) {
            close(seat, number, keys, pages, viewers, store, tick);
        }
        for (seat, number, slot, mut unsent, revealed) in self.carried.drain(..) {
            let viewer = &mut viewers[seat];
            // A move carries all the newest values, and those that only the owner gets must be listed for that.
            unsent.fields |= revealed & layout.newest;
            viewer.subscriptions[number].reveal(slot, revealed);
            viewer.subscriptions[number].backlog_mut().put(slot, unsent);
            if let Some(deferred) = &mut viewer.deferred {
                deferred.ages.note(number, unsent.since);
            }
        }
        // Tasks come last, so that none names a subscription that has closed.
        self.assign_tasks(pages, cache, viewers);
        viewers.prefetch_tasks();
    }

    pub fn shrink(&mut self, pages: usize) {
        self.changes.shrink(pages);
        self.gained.shrink(pages);
        self.closing.shrink(pages);
        self.carried.shrink(pages);
        self.order.shrink(pages);
    }

    /// Subscribes those who gain sight of a key, and marks the subscriptions of those who lose it.
    fn apply_visibility(&mut self, keys: &Keys, pages: &mut Pages, viewers: &mut Viewers, roster: &Roster, tick: Tick) {
        let mut has_priorities = false;
        for changes in self.changes.chunk_by(|a, b| (a.key, a.gained) == (b.key, b.gained)) {
            let VisibilityChange { key, gained, .. } = changes[0];
            for change in changes {
                viewers.set_sees_key(change.seat, roster, key, gained);
            }
            if !gained {
                find_subscriptions(&keys[key], changes, pages, viewers, &mut self.closing);
                continue;
            }
            has_priorities |= keys[key].has_priorities();
            for &index in keys[key].pages() {
                let page = &mut pages[index];
                if page.occupied().is_empty() {
                    continue;
                }
                for &VisibilityChange { seat, .. } in changes {
                    let number = viewers.subscribe(seat, index, page, tick);
                    viewers[seat].subscriptions[number].visibility = Visibility::Gained;
                    self.gained.push((seat, number));
                }
            }
        }
        // A client's tasks are done in order until one does not fit, and only the rest take turns by priority.
        if has_priorities {
            self.gained.sort_by_cached_key(|&(seat, number)| {
                let viewer = &viewers[seat];
                Reverse(keys[pages[viewer.subscriptions[number].page].key].priority(viewer.client))
            });
        }
        for &(seat, number) in &self.closing {
            viewers[seat].subscriptions[number].visibility = Visibility::Lost;
        }
    }

    /// Tells a page's subscribers of the records that have left it, and lists them for closing if no record remains.
    fn resolve_departures(
        &mut self,
        delta: &mut PageDelta,
        keys: &mut Keys,
        pages: &mut Pages,
        viewers: &mut Viewers,
        tick: Tick,
    ) {
        delta.departures.sort_unstable_by_key(|departure| departure.slot);
        let page = &pages[delta.page];
        for cause in [Cause::Removed, Cause::Cleared] {
            remove_records(page, &delta.departures, cause, viewers, tick);
        }
        for departure in &delta.departures {
            if let Destination::Slot(to, slot) = departure.to {
                self.move_record(page, departure, &pages[to], slot, viewers, tick);
            }
        }
        if page.occupied().is_empty() {
            let subscribers = page.subscribers.iter();
            self.closing
                .extend(subscribers.filter(|&&(seat, number)| !viewers[seat].subscriptions[number].is_closing()));
            keys.remove_page(delta.page, pages);
        }
    }

    /// Moves a record for the clients that see both pages, and removes it for those that see only the first.
    fn move_record(
        &mut self,
        from: &Page,
        departure: &Departure,
        to: &Page,
        slot: Slot,
        viewers: &mut Viewers,
        tick: Tick,
    ) {
        for &(seat, number) in &to.subscribers {
            self.destinations.resize(self.destinations.len().max(seat.get() + 1), None);
            self.destinations[seat.get()] = Some(number);
        }
        for &(seat, old) in &from.subscribers {
            let Some(viewer) = wake_if_subscribed_before(viewers, seat, old) else { continue };
            let destination = self.destinations.get(seat.get()).copied().flatten();
            let revealed = viewer.subscriptions[old].revealed_of(departure.slot);
            viewer.subscriptions[old].conceal(Slots::one(departure.slot));
            if let Some(new) = destination.filter(|&new| !viewer.subscriptions[new].is_closing()) {
                self.carried.push((seat, new, slot, detach(viewer, old, departure, new, slot, tick), revealed));
            } else if cancel_unsent(viewer, old, departure, Cause::Removed, tick) {
                remove_slots(viewer, old, Slots::one(departure.slot), Cause::Removed, tick);
            }
        }
        for (seat, _) in &to.subscribers {
            self.destinations[seat.get()] = None;
        }
    }

    fn assign_tasks(&mut self, pages: &Pages, cache: &FrameCache, viewers: &mut Viewers) {
        // Where each page has a viewer of its own, as in a set of private records, none of them is in the cache.
        let first_subscriber = |delta: &PageDelta| pages[delta.page].subscribers.first().map(|&(seat, _)| seat);
        viewers.prefetch(cache.deltas().iter().filter_map(first_subscriber));
        for (_, index) in self.order.drain(..) {
            let delta = cache.delta(index);
            if delta.newest || delta.has_reliable() {
                for &(seat, number) in &pages[delta.page].subscribers {
                    viewers.assign(seat, SendTask { number, delta: Some(index) });
                }
            }
        }
        // A new subscription must merge its page's delta before it sends its backlog, or an add would go out twice.
        for &(seat, number) in &self.gained {
            viewers[seat].subscriptions[number].visibility = Visibility::Kept;
            viewers.assign(seat, SendTask { number, delta: None });
        }
    }
}

/// Lists the subscriptions of some clients to a key's pages. It searches the pages' subscribers or the clients'
/// subscriptions, whichever are fewer. That choice depends on what is hidden, so both give a client the same order.
fn find_subscriptions(
    key: &Key,
    clients: &[VisibilityChange],
    pages: &Pages,
    viewers: &Viewers,
    found: &mut Vec<(Seat, PageNumber)>,
) {
    let of_clients: usize = clients.iter().map(|change| viewers[change.seat].subscriptions.places()).sum();
    if key.pages().len().saturating_mul(key.viewers().len()) <= of_clients {
        let is_wanted = |seat| clients.binary_search_by_key(&seat, |change| change.seat).is_ok();
        let all = key.pages().iter().flat_map(|&index| &pages[index].subscribers);
        found.extend(all.filter(|(seat, _)| is_wanted(*seat)));
        return;
    }
    for &VisibilityChange { seat, key, .. } in clients {
        let (subscriptions, start) = (&viewers[seat].subscriptions, found.len());
        let to_key = subscriptions.iter().filter(|(_, subscription)| pages[subscription.page].key == key);
        found.extend(to_key.map(|(number, _)| (seat, number)));
        found[start..].sort_unstable_by_key(|&(_, number)| pages[subscriptions[number].page].position);
    }
}

/// A subscriber that must hear of departures. One that gains the page in this flush never saw the records that left.
#[inline]
fn wake_if_subscribed_before(viewers: &mut Viewers, seat: Seat, number: PageNumber) -> Option<&mut Viewer> {
    (viewers[seat].subscriptions[number].visibility != Visibility::Gained).then(|| viewers.wake(seat))
}

/// Tells a page's subscribers of the records that were removed for this cause.
fn remove_records(page: &Page, departures: &[Departure], cause: Cause, viewers: &mut Viewers, tick: Tick) {
    let removed = || departures.iter().filter(move |departure| departure.cause() == Some(cause));
    let slots = removed().fold(Slots::NONE, |slots, departure| slots | Slots::one(departure.slot));
    if slots.is_empty() {
        return;
    }
    for &(seat, number) in &page.subscribers {
        let Some(viewer) = wake_if_subscribed_before(viewers, seat, number) else { continue };
        let mut held = slots;
        viewer.subscriptions[number].conceal(slots);
        if viewer.subscriptions[number].backlog().is_some() {
            for departure in removed() {
                if !cancel_unsent(viewer, number, departure, cause, tick) {
                    held -= Slots::one(departure.slot);
                }
            }
        }
        remove_slots(viewer, number, held, cause, tick);
    }
}

/// Drops what a client is owed about a record that it no longer sees. Returns whether the client has the record in
/// its slot, from where the caller must remove it. One that the client holds detached, or is waiting for, is named
/// by its id here.
fn cancel_unsent(viewer: &mut Viewer, number: PageNumber, departure: &Departure, cause: Cause, tick: Tick) -> bool {
    let unsent = viewer.subscriptions[number].take_unsent(departure.slot, tick);
    if unsent.parked {
        viewer.deferred_mut().large.remove(departure.row);
    }
    if unsent.moved {
        let cause = if viewer.subscriptions[number].is_closing() { Cause::Removed } else { cause };
        viewer.priority_ops.push(Op::Forget(departure.id, cause), tick);
    } else if unsent.promised {
        viewer.priority_ops.push(Op::Forget(departure.id, Cause::Removed), tick);
    }
    !unsent.added && !unsent.moved
}

/// Removes records from their slots, unless the client is losing sight of the page. Closing it removes them too, and
/// does not reveal the cause.
fn remove_slots(viewer: &mut Viewer, number: PageNumber, slots: Slots, cause: Cause, tick: Tick) {
    if !slots.is_empty() && !viewer.subscriptions[number].is_closing() {
        viewer.priority_ops.push(Op::Remove(number, slots, cause), tick);
    }
}

/// Takes a record out of its slot on its way to another page that the client sees. Returns what it is owed there.
fn detach(
    viewer: &mut Viewer,
    from: PageNumber,
    departure: &Departure,
    to: PageNumber,
    slot: Slot,
    tick: Tick,
) -> UnsentChange {
    let unsent = viewer.subscriptions[from].take_unsent(departure.slot, tick);
    if unsent.parked {
        viewer.deferred_mut().large.follow(departure.row, to, slot);
    }
    if !unsent.added && !unsent.moved {
        viewer.priority_ops.push(Op::Detach(from, Slots::one(departure.slot)), tick);
    }
    UnsentChange { moved: !unsent.added, ..unsent }
}

/// Ends a subscription, and has the client drop the page and the detached records that were on their way to it.
fn close(
    seat: Seat,
    number: PageNumber,
    keys: &Keys,
    pages: &mut Pages,
    viewers: &mut Viewers,
    store: &dyn RecordStore,
    tick: Tick,
) {
    let subscription = viewers.unsubscribe(seat, number, pages);
    let (viewer, page) = (viewers.wake(seat), &pages[subscription.page]);
    viewer.dequeue(number, &subscription, page, keys[page.key].order());
    for slot in subscription.backlog().iter().flat_map(|backlog| (backlog.changes().moved | backlog.promised()).iter())
    {
        viewer.priority_ops.push(Op::Forget(store.id(page.row(slot)), Cause::Removed), tick);
    }
    if subscription.opened() == Tick::NEVER {
        viewer.subscriptions.release(number);
    } else {
        viewer.priority_ops.push(Op::Close(number), tick);
    }
}
