//! A view that its holder writes.

use super::{Sample, View};
use lync_codec::Record;
use std::ops::{Deref, DerefMut};

/// A [`View`] that no connection feeds. An entry fills one when the records that it shows to the game are not those
/// that it receives: several sets merged, say, or a set with local values laid over it.
pub struct LocalView<T: Record>(View<T>);

impl<T: Record> LocalView<T> {
    /// Makes something happen to a record. Adding one that is there replaces it, as a jump. Changing or removing one
    /// that is not there does nothing.
    pub fn apply(&mut self, sample: Sample<T>) {
        self.0.replica.tables.shown.apply(sample);
    }

    /// Makes [`View::known_through`] vouch for no tick of a record whose values may not be the server's, until
    /// [`resolve_doubts`](Self::resolve_doubts) says that they are.
    pub fn doubt(&mut self, id: i64) {
        self.0.replica.doubted.insert(id);
    }

    /// Ends the doubt about each record that `is_settled`. It is given `None` for one that is no longer there.
    pub fn resolve_doubts(&mut self, is_settled: impl Fn(i64, Option<&T>) -> bool) {
        let mut doubted = std::mem::take(&mut self.0.replica.doubted);
        doubted.retain(|&id| !is_settled(id, self.0.get(id)));
        self.0.replica.doubted = doubted;
    }

    /// Makes [`View::known_through`] as well informed as that of `source`.
    pub fn keep_time_with<S: Record>(&mut self, source: &View<S>) {
        let (own, source) = (&mut self.0.replica.tables.shown, source.replica.tables.received());
        (own.complete, own.slack) = (source.complete, source.slack);
    }

    /// After [`keep_time_with`](Self::keep_time_with), for a view that is merged from several: makes
    /// [`View::known_through`] vouch for nothing that this further `source` cannot.
    pub fn wait_for<S: Record>(&mut self, source: &View<S>) {
        let (own, source) = (&mut self.0.replica.tables.shown, source.replica.tables.received());
        (own.complete, own.slack) = (own.complete.min(source.complete), own.slack.max(source.slack));
    }
}

impl<T: Record> Default for LocalView<T> {
    fn default() -> Self {
        let mut view = View::new();
        view.replica.tables.staging = None;
        Self(view)
    }
}

impl<T: Record> Deref for LocalView<T> {
    type Target = View<T>;

    fn deref(&self) -> &View<T> {
        &self.0
    }
}

impl<T: Record> DerefMut for LocalView<T> {
    fn deref_mut(&mut self) -> &mut View<T> {
        &mut self.0
    }
}
