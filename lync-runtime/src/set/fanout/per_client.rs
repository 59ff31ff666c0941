//! The calls by which the server's scheduler sends one client its part of a set.

use super::queue::Traffic;
use super::serve::ViewerFlush;
use super::{AckState, Fanout, RecordStore, Served};
use crate::Tick;
use crate::ids::{PageNumber, Row, Seat};
use crate::server::Roster;
use crate::wire::Packer;
use lync_codec::__private::Target;

impl Fanout {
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
    /// In a predicted world any change counts, to a record that the client has, since a tick without it is not whole.
    pub fn owes_newest(&self, seat: Seat) -> bool {
        let Some(viewer) = self.viewers.get(seat) else { return false };
        let waits = |traffic| viewer.deferred.as_ref().is_some_and(|deferred| deferred.queue.has(traffic));
        waits(Traffic::Newest)
            || self.layout().is_in_world
                && (waits(Traffic::Reliable) || waits(Traffic::Large) || viewer.priority_ops.oldest().is_some())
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
}
