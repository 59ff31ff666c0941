//! What a set keeps for each client: its subscriptions, its tasks in this flush, and what waits for a later one.

use super::ages::BacklogAges;
use super::keys::Keys;
use super::keys::intake::IntakeSpan;
use super::large::LargeTransfers;
use super::page::{Page, Pages};
use super::priority_ops::PriorityOps;
use super::queue::{Flow, SendQueue, Traffic};
use super::subscription::{Subscription, Subscriptions};
use crate::Tick;
use crate::ids::{KeyIndex, PageIndex, PageNumber, Seat};
use crate::invariant::{Checked, ensure};
use crate::server::Roster;
use crate::shrink::Shrink;
use crate::slab::{Slab, prefetch};
use foldhash::{HashMap, HashSet};
use lync_codec::ClientId;
use smallvec::SmallVec;
use std::collections::BTreeSet;

/// A subscription that this flush must look at.
#[derive(Clone, Copy)]
pub(super) struct SendTask {
    pub number: PageNumber,
    /// The index of the page's delta, or `None` if the task is only to send what the subscription is already owed.
    pub delta: Option<u32>,
}

/// One client's tasks in this flush, in the order in which they are done.
#[derive(Default)]
pub(super) struct SendTasks {
    tasks: SmallVec<[SendTask; 4]>,
    done: usize,
}

impl SendTasks {
    /// Takes the next task. At the end the list is emptied, and its memory is freed if one busy flush made it grow.
    #[inline]
    pub fn next(&mut self) -> Option<SendTask> {
        let next = self.tasks.get(self.done).copied();
        self.done += 1;
        if next.is_none() {
            self.done = 0;
            if self.tasks.len() > 256 {
                self.tasks = SmallVec::new();
            }
            self.tasks.clear();
        }
        next
    }

    #[inline]
    pub fn has_more(&self) -> bool {
        self.done < self.tasks.len()
    }

    /// Takes tasks for as long as `finish` returns that it has done them.
    #[inline(always)]
    pub fn finish_while(&mut self, mut finish: impl FnMut(SendTask) -> bool) {
        self.done += self.tasks[self.done..].iter().take_while(|&&task| finish(task)).count();
    }
}

/// What waits for room in a client's budget. It exists only while something does.
#[derive(Default)]
pub(super) struct Deferred {
    pub queue: SendQueue,
    pub large: LargeTransfers,
    pub ages: BacklogAges,
    /// The pages that may have adds which the client is waiting for.
    pub awaited: BTreeSet<PageNumber>,
    /// The client's numbers for the pages that references have named. One can be out of date.
    numbers: HashMap<PageIndex, PageNumber>,
}

/// One client, as one set knows it. It exists from the client's first sight of a key until it leaves.
pub(super) struct Viewer {
    pub client: ClientId,
    pub subscriptions: Subscriptions,
    pub tasks: SendTasks,
    pub priority_ops: PriorityOps,
    pub deferred: Option<Box<Deferred>>,
    pub intake: Option<Box<IntakeSpan>>,
    /// The keys that it sees, which must drop it when it leaves.
    keys: HashSet<KeyIndex>,
}

impl Viewer {
    fn new(client: ClientId) -> Self {
        Self {
            client,
            subscriptions: Subscriptions::default(),
            tasks: SendTasks::default(),
            priority_ops: PriorityOps::default(),
            deferred: None,
            intake: None,
            keys: HashSet::default(),
        }
    }

    pub fn deferred_mut(&mut self) -> &mut Deferred {
        self.deferred.get_or_insert_default()
    }

    /// This client's number for a page, while it is behind. A page can have thousands of subscribers, so it is
    /// remembered.
    pub fn find_subscription(&mut self, seat: Seat, index: PageIndex, page: &Page) -> Option<PageNumber> {
        let numbers = &mut self.deferred.as_mut()?.numbers;
        let is_right = |&number: &PageNumber| self.subscriptions.get(number).is_some_and(|found| found.page == index);
        if let Some(number) = numbers.get(&index).copied().filter(is_right) {
            return Some(number);
        }
        let &(_, number) = page.subscribers.iter().find(|(other, _)| *other == seat)?;
        numbers.insert(index, number);
        Some(number)
    }

    /// Notes that the chunk of `tick` was lost. If the page was opened since, the chunk was for the number's last page.
    pub fn chunk_lost(&mut self, number: PageNumber, tick: Tick) {
        if let Some(subscription) = self.subscriptions.get_mut(number)
            && subscription.opened() < tick
        {
            subscription.loss_mut(tick - 1).lose(tick);
            self.tasks.tasks.push(SendTask { number, delta: None });
        }
    }

    /// Takes a subscription that has ended out of the queue and the large transfers.
    pub fn dequeue(&mut self, number: PageNumber, subscription: &Subscription, page: &Page, key_order: u64) {
        let Some(deferred) = &mut self.deferred else { return };
        for traffic in Traffic::OF_PAGES {
            if subscription.is_queued(traffic) {
                deferred.queue.remove(Flow { key: key_order, traffic }, number);
            }
        }
        for slot in subscription.backlog().iter().flat_map(|backlog| backlog.parked().iter()) {
            deferred.large.remove(page.row(slot));
        }
    }

    /// Notes that the flush of `tick` has taken in some of the client's keys, or the last of them.
    pub fn note_intake(&mut self, tick: Tick, is_last: bool) {
        let intake = self.intake.get_or_insert_with(|| Box::new(IntakeSpan { since: tick, until: Tick::NEVER }));
        intake.until = if is_last { tick } else { Tick::NEVER };
    }

    /// Ends the flush of `tick`, with the result of [`Fanout::postpone`](super::Fanout::postpone).
    pub fn oldest_unsent(&mut self, tick: Tick) -> Option<Tick> {
        let mut oldest = self.priority_ops.oldest();
        if let Some(deferred) = &mut self.deferred {
            let backlog = deferred.ages.oldest(&self.subscriptions, &deferred.queue, tick);
            oldest = Some(backlog.min(deferred.large.oldest()).min(oldest.unwrap_or(Tick::NEVER)));
        }
        let Some(intake) = &self.intake else { return oldest };
        let others = oldest.unwrap_or(Tick::NEVER);
        if others <= intake.until {
            return Some(others.min(intake.since));
        }
        self.intake = None;
        oldest
    }

    fn check(&self, keys: &Keys, pages: &Pages) -> Checked {
        ensure(self.tasks.tasks.is_empty(), "a flush does or queues all of its tasks")?;
        self.priority_ops.check(&self.subscriptions)?;
        let (mut queued, mut parked) = (HashSet::default(), Vec::new());
        for (number, subscription) in self.subscriptions.iter() {
            let page = &pages[subscription.page];
            subscription.check(page.occupied())?;
            for traffic in Traffic::OF_PAGES {
                if subscription.is_queued(traffic) {
                    queued.insert((Flow { key: keys[page.key].order(), traffic }, number));
                }
            }
            let slots = subscription.backlog().into_iter().flat_map(|backlog| backlog.parked().iter());
            parked.extend(slots.map(|slot| (page.row(slot), number, slot)));
        }
        let Some(deferred) = &self.deferred else {
            return ensure(queued.is_empty() && parked.is_empty(), "what is queued or parked has a queue to be in");
        };
        deferred.queue.check(queued)?;
        deferred.large.check(&parked)?;
        ensure(parked.is_empty() || deferred.queue.contains(Flow::LARGE), "large transfers are queued")
    }
}

#[derive(Default)]
pub(super) struct Viewers {
    viewers: Slab<Seat, Viewer>,
    /// Those whom this flush has left something for.
    woken: Vec<Seat>,
}

impl Viewers {
    #[inline]
    pub fn get_mut(&mut self, seat: Seat) -> Option<&mut Viewer> {
        self.viewers.get_mut(seat)
    }

    #[inline]
    pub fn get(&self, seat: Seat) -> Option<&Viewer> {
        self.viewers.get(seat)
    }

    /// Notes that a client has gained or lost sight of a key, and makes it a viewer if it is not one yet.
    pub fn set_sees_key(&mut self, seat: Seat, roster: &Roster, key: KeyIndex, sees: bool) {
        if self.viewers.get(seat).is_none() {
            self.viewers.put(seat, Viewer::new(roster.client(seat)));
        }
        if sees {
            self.viewers[seat].keys.insert(key);
        } else {
            self.forget_key(seat, key);
        }
    }

    /// Notes that a key which a client saw has been dropped.
    pub fn forget_key(&mut self, seat: Seat, key: KeyIndex) {
        self.viewers[seat].keys.remove(&key);
        self.viewers[seat].keys.shrink(0);
    }

    /// Subscribes a client to a page, and owes it all that the page holds.
    pub fn subscribe(&mut self, seat: Seat, index: PageIndex, page: &mut Page, tick: Tick) -> PageNumber {
        let subscription = Subscription::new(index, page.subscribers.len() as u32, page.occupied(), tick);
        let number = self.viewers[seat].subscriptions.insert(subscription);
        page.subscribers.push((seat, number));
        number
    }

    /// Ends a subscription. Its number is not used again until it is released.
    pub fn unsubscribe(&mut self, seat: Seat, number: PageNumber, pages: &mut Pages) -> Subscription {
        let ended = self.viewers[seat].subscriptions.take(number);
        let subscribers = &mut pages[ended.page].subscribers;
        subscribers.swap_remove(ended.position as usize);
        if let Some(&(seat, number)) = subscribers.get(ended.position as usize) {
            self.viewers[seat].subscriptions[number].position = ended.position;
        }
        ended
    }

    /// Forgets a client that has left.
    pub fn remove(&mut self, seat: Seat, pages: &mut Pages, keys: &mut Keys) {
        keys.intakes.remove(seat);
        let Some(viewer) = self.viewers.get(seat) else { return };
        let numbers: Vec<PageNumber> = viewer.subscriptions.iter().map(|(number, _)| number).collect();
        for number in numbers {
            self.unsubscribe(seat, number, pages);
        }
        for key in self.viewers.take(seat).keys {
            keys.drop_viewer(key, seat);
        }
    }

    /// A viewer that is about to be given work, which the server must then serve. One that has work is already listed,
    /// or is being served because that work has waited since an earlier flush.
    #[inline]
    pub fn wake(&mut self, seat: Seat) -> &mut Viewer {
        let viewer = &mut self.viewers[seat];
        if viewer.tasks.tasks.is_empty() && viewer.priority_ops.is_empty() {
            self.woken.push(seat);
        }
        viewer
    }

    #[inline]
    pub fn assign(&mut self, seat: Seat, task: SendTask) {
        self.wake(seat).tasks.tasks.push(task);
    }

    /// Starts to load what [`assign`](Self::assign) reads of these viewers.
    #[inline]
    pub fn prefetch(&self, seats: impl Iterator<Item = Seat>) {
        let word = |viewer: &Viewer| viewer.tasks.tasks.len() as u64 ^ u64::from(viewer.priority_ops.is_empty());
        prefetch(seats.map(|seat| word(&self.viewers[seat])));
    }

    /// Starts to load the subscriptions that this flush's tasks will read.
    pub fn prefetch_tasks(&self) {
        prefetch(self.woken.iter().map(|&seat| &self.viewers[seat]).flat_map(|viewer| {
            let others = u64::from(viewer.priority_ops.is_idle()) ^ u64::from(viewer.deferred.is_some());
            viewer.tasks.tasks.iter().step_by(4).map(move |task| others ^ viewer.subscriptions[task.number].opened().0)
        }));
    }

    pub fn drain_woken(&mut self) -> impl Iterator<Item = Seat> {
        self.woken.drain(..)
    }

    pub fn check(&self, keys: &Keys, pages: &Pages, roster: &Roster) -> Checked {
        let mut subscriptions = 0;
        for (seat, viewer) in self.viewers.iter() {
            for (number, subscription) in viewer.subscriptions.iter() {
                let page = pages.get(subscription.page).ok_or("a subscription's page exists")?;
                let listed = page.subscribers.get(subscription.position as usize);
                ensure(listed == Some(&(seat, number)), "a subscription is at its position in its page's list")?;
                ensure(viewer.keys.contains(&page.key), "a client sees the key of each page that it subscribes to")?;
                subscriptions += 1;
            }
            ensure(viewer.keys.iter().all(|&key| keys.is_seen_by(key, seat)), "a viewer's keys list it")?;
            // A client that left during the flush was not served, and is removed by the next.
            if roster.is_taken(seat) {
                viewer.check(keys, pages)?;
            }
        }
        let listed: usize = pages.iter().map(|(_, page)| page.subscribers.len()).sum();
        ensure(subscriptions == listed, "every subscriber of a page has a subscription")
    }
}

impl std::ops::Index<Seat> for Viewers {
    type Output = Viewer;

    #[inline]
    fn index(&self, seat: Seat) -> &Viewer {
        &self.viewers[seat]
    }
}

impl std::ops::IndexMut<Seat> for Viewers {
    #[inline]
    fn index_mut(&mut self, seat: Seat) -> &mut Viewer {
        &mut self.viewers[seat]
    }
}
