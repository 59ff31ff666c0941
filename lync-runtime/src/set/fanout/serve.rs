//! The order in which one set's pages are [sent](super::send) to one client.
//!
//! While nothing waits, the client's tasks are done in order, each by copying its page's shared bits. From the first
//! thing that does not fit, all the rest goes through the client's fair queue.

use super::cache::FrameCache;
use super::keys::Keys;
use super::page::Pages;
use super::queue::{Flow, Traffic, Turn};
use super::send::{ChunkSent, PageSender, copy_cached_chunk};
use super::viewer::{SendTask, Viewer};
use super::{AckState, RecordStore, Settings};
use crate::ids::PageNumber;
use crate::wire::Packer;
use crate::{Priority, Tick};

/// The bytes of reliable changes after which a turn ends, when other flows are waiting.
const TURN_BYTES: usize = 256;
/// Up to this many adds to a page that the client has are part of the play, and do not wait for a load.
const FEW_ADDS: usize = 8;

/// Why a set stopped sending to a client.
pub(crate) enum Served {
    All,
    /// It has nothing more for this flush, but must be served in the next.
    ForNow,
    /// The set has had the bytes of its turn, and may have more.
    Turn,
    /// Its next item does not fit in this flush.
    Blocked,
}

/// One client's part of one set's flush.
pub(super) struct ViewerFlush<'a> {
    pub acks: AckState,
    pub viewer: &'a mut Viewer,
    pub settings: &'a Settings,
    pub keys: &'a Keys,
    pub pages: &'a mut Pages,
    pub cache: &'a mut FrameCache,
}

impl ViewerFlush<'_> {
    #[inline]
    pub fn serve(&mut self, set: u16, store: &dyn RecordStore, out: &mut Packer, stop: usize) -> Served {
        while self.viewer.deferred.is_none() {
            if out.has_reached(stop) {
                return Served::Turn;
            }
            let Some(task) = self.viewer.tasks.next() else { return self.finished() };
            self.send_task(task, set, store, out);
            if self.viewer.tasks.has_more() {
                self.copy_chunks(set, out, stop);
            }
        }
        self.queue_tasks();
        self.serve_queue(set, store, out, stop)
    }

    pub fn send_awaited(&mut self, set: u16, store: &dyn RecordStore, out: &mut Packer, stop: usize) -> bool {
        let mut has_sent = false;
        while let Some(&number) = self.viewer.deferred.as_ref().and_then(|deferred| deferred.awaited.first())
            && !out.has_reached(stop)
        {
            self.queue_tasks();
            let is_open = self.viewer.subscriptions.get(number).is_some();
            if is_open && self.sender(number, set, store).send_promised(out, stop - out.used()) {
                has_sent = true;
            } else {
                // Whatever is left there is too large for now, and goes in its turn.
                self.viewer.deferred_mut().awaited.remove(&number);
            }
        }
        has_sent
    }

    pub fn postpone(&mut self) -> Option<Tick> {
        self.queue_tasks();
        self.viewer.oldest_unsent(self.acks.tick)
    }

    #[inline(always)]
    fn sender<'s>(&'s mut self, number: PageNumber, set: u16, store: &'s dyn RecordStore) -> PageSender<'s> {
        let Self { acks, viewer, settings, pages, cache, .. } = self;
        PageSender { set, number, acks, subscription: &mut viewer.subscriptions[number], settings, pages, cache, store }
    }

    /// Sends a page's reliable changes and then its newest values, and queues whichever does not fit.
    #[inline]
    fn send_task(&mut self, task: SendTask, set: u16, store: &dyn RecordStore, out: &mut Packer) {
        let (number, (reliable, newest)) = (task.number, self.contents(task));
        if let Some(delta) = reliable
            && !self.sender(number, set, store).send_delta(delta, out)
        {
            self.merge(number, delta);
        }
        if self.viewer.subscriptions[number].backlog().is_some()
            && self.send_backlog(number, set, store, out, usize::MAX) != Turn::Done
        {
            self.enqueue_backlog(number);
        }
        if self.viewer.subscriptions[number].needs_chunk(self.acks.tick, newest)
            && self.send_chunk(number, set, store, out) == Turn::Blocked
        {
            self.defer_chunk(number);
        }
    }

    /// Does tasks in a tight loop for as long as each needs only a chunk that another client has already had, which
    /// is nearly all the work of a busy server. It stops wherever the loop in [`serve`](Self::serve) would.
    fn copy_chunks(&mut self, set: u16, out: &mut Packer, stop: usize) {
        let Viewer { tasks, subscriptions, deferred: None, .. } = self.viewer else { return };
        let (acks, cache) = (self.acks, &mut *self.cache);
        tasks.finish_while(|task| {
            !out.has_reached(stop) && copy_cached_chunk(task, &mut subscriptions[task.number], cache, set, acks, out)
        });
    }

    /// Turns the remaining tasks into entries of the queue.
    fn queue_tasks(&mut self) {
        while let Some(task) = self.viewer.tasks.next() {
            let (number, (reliable, newest)) = (task.number, self.contents(task));
            if let Some(delta) = reliable {
                self.merge(number, delta);
            }
            if self.viewer.subscriptions[number].backlog().is_some() {
                self.enqueue_backlog(number);
            }
            if self.viewer.subscriptions[number].needs_chunk(self.acks.tick, newest) {
                self.defer_chunk(number);
            }
        }
    }

    fn serve_queue(&mut self, set: u16, store: &dyn RecordStore, out: &mut Packer, stop: usize) -> Served {
        while let Some((flow, number)) = self.viewer.deferred_mut().queue.next() {
            if out.has_reached(stop) {
                return Served::Turn;
            }
            let enough = if self.viewer.deferred_mut().queue.flows() > 1 { TURN_BYTES } else { stop - out.used() };
            if self.take_turn(flow, number, set, store, out, enough) == Turn::Blocked {
                return Served::Blocked;
            }
        }
        self.viewer.deferred = None;
        self.finished()
    }

    #[inline]
    fn finished(&self) -> Served {
        let has_more = self.viewer.intake.is_some() || self.viewer.priority_ops.oldest().is_some();
        if has_more { Served::ForNow } else { Served::All }
    }

    /// Sends newest values alone until the flush has `stop` bytes, though priority operations are still unsent.
    pub fn serve_newest(&mut self, set: u16, store: &dyn RecordStore, out: &mut Packer, stop: usize) {
        self.queue_tasks();
        while let Some((flow, number)) = self.viewer.deferred.as_ref().and_then(|it| it.queue.next_of(Traffic::Newest))
            && !out.has_reached(stop)
        {
            // The client may still have a slot's last record, and must not give it the values of the next.
            let subscription = &mut self.viewer.subscriptions[number];
            if let Some(tick) = self.viewer.priority_ops.oldest().filter(|&tick| tick != Tick::NEVER)
                && subscription.backlog().is_some_and(|it| !(it.changes().added | it.changes().moved).is_empty())
            {
                subscription.loss_mut(self.acks.resolved).delay_reset(tick);
            }
            if self.take_turn(flow, number, set, store, out, 0) == Turn::Blocked {
                return;
            }
        }
    }

    fn take_turn(
        &mut self,
        flow: Flow,
        number: PageNumber,
        set: u16,
        store: &dyn RecordStore,
        out: &mut Packer,
        enough: usize,
    ) -> Turn {
        let before = out.used();
        let turn = match flow.traffic {
            Traffic::Reliable | Traffic::Load => self.send_backlog(number, set, store, out, enough),
            Traffic::Newest => self.send_chunk(number, set, store, out),
            Traffic::Large => self.send_large(set, store, out, enough),
        };
        if turn != Turn::Blocked {
            if flow.traffic != Traffic::Large {
                self.viewer.subscriptions[number].set_queued(flow.traffic, turn != Turn::Done);
            }
            self.viewer.deferred_mut().queue.advance(flow, turn, out.used().saturating_sub(before));
        }
        turn
    }

    fn send_backlog(
        &mut self,
        number: PageNumber,
        set: u16,
        store: &dyn RecordStore,
        out: &mut Packer,
        enough: usize,
    ) -> Turn {
        let (turn, large) = self.sender(number, set, store).send_backlog(out, enough);
        if let Some(transfer) = large {
            let deferred = self.viewer.deferred_mut();
            deferred.large.push(transfer);
            if !deferred.queue.contains(Flow::LARGE) {
                deferred.queue.push(Flow::LARGE, number, Priority::NORMAL);
            }
        }
        turn
    }

    #[inline]
    fn send_chunk(&mut self, number: PageNumber, set: u16, store: &dyn RecordStore, out: &mut Packer) -> Turn {
        match self.sender(number, set, store).send_chunk(out) {
            ChunkSent::Yes => {}
            ChunkSent::NoRoom => return Turn::Blocked,
            ChunkSent::ToBacklog => self.enqueue_backlog(number),
        }
        Turn::Done
    }

    /// Sends about `enough` bytes of the first large transfer, or ends it if all its pieces have left.
    fn send_large(&mut self, set: u16, store: &dyn RecordStore, out: &mut Packer, enough: usize) -> Turn {
        let Self { acks, viewer, settings, pages, cache, .. } = self;
        let deferred = viewer.deferred.as_mut().expect("the queue gave this turn");
        let Some(number) = deferred.large.first_page() else { return Turn::Done };
        let subscription = &mut viewer.subscriptions[number];
        let mut sender = PageSender { set, number, acks, subscription, settings, pages, cache, store };
        let (turn, rest_since) = deferred.large.send(&mut sender, out, enough);
        if let Some(since) = rest_since {
            deferred.ages.note(number, since);
            self.enqueue_backlog(number);
        }
        turn
    }

    /// A task's delta if that has reliable changes, and whether it has newest values.
    #[inline]
    fn contents(&self, task: SendTask) -> (Option<u32>, bool) {
        let Some(index) = task.delta else { return (None, false) };
        let delta = self.cache.delta(index);
        (delta.has_reliable().then_some(index), delta.newest)
    }

    fn merge(&mut self, number: PageNumber, delta: u32) {
        self.viewer.subscriptions[number].merge(&self.cache.delta(delta).reliable, self.acks);
    }

    fn defer_chunk(&mut self, number: PageNumber) {
        self.viewer.subscriptions[number].loss_mut(self.acks.resolved).defer(self.acks);
        self.enqueue(number, Traffic::Newest);
    }

    /// Queues a page's backlog. It waits with the load only while it has nothing but adds.
    fn enqueue_backlog(&mut self, number: PageNumber) {
        let subscription = &mut self.viewer.subscriptions[number];
        let Some(changes) = subscription.backlog().map(|backlog| backlog.changes()) else { return };
        let has_only_adds = changes.slots == changes.added;
        let is_load = has_only_adds && (subscription.opened() == Tick::NEVER || changes.added.len() > FEW_ADDS);
        if subscription.is_queued(Traffic::Load) {
            if has_only_adds {
                return;
            }
            subscription.set_queued(Traffic::Load, false);
            let (flow, _) = self.flow_of(number, Traffic::Load);
            self.viewer.deferred_mut().queue.remove(flow, number);
        } else if is_load && !subscription.is_queued(Traffic::Reliable) {
            return self.enqueue(number, Traffic::Load);
        }
        self.enqueue(number, Traffic::Reliable);
    }

    fn enqueue(&mut self, number: PageNumber, traffic: Traffic) {
        let subscription = &mut self.viewer.subscriptions[number];
        if !subscription.is_queued(traffic) {
            subscription.set_queued(traffic, true);
            let (flow, priority) = self.flow_of(number, traffic);
            self.viewer.deferred_mut().queue.push(flow, number, priority);
        }
    }

    fn flow_of(&self, number: PageNumber, traffic: Traffic) -> (Flow, Priority) {
        let key = &self.keys[self.pages[self.viewer.subscriptions[number].page].key];
        (Flow { key: key.order(), traffic }, key.priority(self.viewer.client))
    }
}
