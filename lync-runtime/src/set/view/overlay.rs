//! Laying an owner's own values over the server's, in what a view holds and in what it draws.

use super::{Sample, View};
use crate::Tick;
use crate::set::options::{Draw, OwnerRole};
use lync_codec::Record;

impl<T: Record, C: OwnerRole<T>, D: Draw<T>> View<T, C, D> {
    /// From now on shows none of the server's values of a record, but for its references.
    pub(crate) fn begin_overlay(&mut self, id: i64) {
        if self.replica.contains(id) {
            self.drawing.gain(id);
        }
        self.replica.overlay(id);
    }

    /// Shows something that has happened to an overlaid record on this client.
    pub(crate) fn show_overlaid(&mut self, sample: Sample<T>) {
        let id = sample.id;
        self.replica.show(sample);
        self.redraw_local(id);
    }

    /// Shows a record as the server last sent it. If that has just teleported it, it is not drawn on its way there.
    pub(crate) fn end_overlay(&mut self, id: i64, tick: Tick) {
        if let Some(own) = self.replica.get(id).filter(|_| !self.replica.has_just_jumped(id, tick)) {
            self.drawing.lose(id, own);
        }
        self.replica.restore(id, tick);
    }

    /// Has what is drawn of a record follow a change that this client has made to it.
    pub(crate) fn redraw_local(&mut self, id: i64) {
        if Self::HAS_LOCAL && self.drawing.in_handover(id).is_some() {
            self.drawing.follow_local(id, C::local(&self.control, &self.replica, id).flatten());
        }
    }
}
