//! A client's copy of a set.

mod copy;
mod local;
#[cfg(feature = "game")]
mod overlay;
mod replica;
mod staging;
mod tables;

pub use local::LocalView;
pub use replica::{Replica, Sample, SampleKind};

use super::Change;
use super::options::{AsReceived, ByServer, Draw, OwnerRole};
use crate::{Client, ClientEntry, ClientParts, Error, Tick};
use lync_codec::{Record, Reference};
use std::fmt;

/// A client's half of every set: the records that it may see.
///
/// The other parameters are the [options](crate::options) that the schema's spelling has chosen. Whichever they are,
/// `get` and `iter` give the records as they should be drawn in this frame, and [`latest`](Self::latest) and
/// [`changes`](Self::changes) tell what has arrived.
pub struct View<T: Record, C: OwnerRole<T> = ByServer, D: Draw<T> = AsReceived> {
    /// In a predicted set, the client's copy of the world, which each step gets.
    pub world: C::World,
    pub(crate) replica: Replica<T>,
    pub(crate) control: C::Client,
    pub(crate) drawing: D,
}

impl<T: Record, C: OwnerRole<T>, D: Draw<T>> View<T, C, D> {
    /// Whether some records are drawn as this client has them, and the rest in the past.
    const HAS_LOCAL: bool = C::HAS_ACTIVE_OWNERS && D::INTERPOLATES;

    pub(crate) fn new() -> Self {
        let mut replica = Replica::new::<C>();
        replica.tables.leaving = D::INTERPOLATES.then(Default::default);
        Self { world: C::World::default(), replica, control: C::client(), drawing: D::default() }
    }

    #[inline]
    pub(crate) fn local(&self, id: i64) -> Option<Option<&T>> {
        if Self::HAS_LOCAL { C::local(&self.control, &self.replica, id) } else { None }
    }

    /// What to draw of a record that is `plain` on its own timeline.
    #[inline]
    fn as_drawn<'a>(&'a self, id: i64, plain: &'a T) -> &'a T {
        if Self::HAS_LOCAL { self.drawing.in_handover(id).unwrap_or(plain) } else { plain }
    }

    /// Draws the records that have changed hands lately. Those that the client moves itself must be up to date.
    pub(crate) fn draw_handovers(&mut self, client: &mut Client) {
        let (control, replica) = (&self.control, &self.replica);
        self.drawing.draw_handovers(|id| C::local(control, replica, id).flatten(), replica, client);
    }

    /// The record with this id, as it should be drawn.
    #[inline]
    pub fn get(&self, id: i64) -> Option<&T> {
        let plain = self.local(id).unwrap_or_else(|| self.drawing.get(&self.replica, id))?;
        Some(self.as_drawn(id, plain))
    }

    /// Whether [`get`](Self::get) has a record with this id.
    pub fn contains(&self, id: i64) -> bool {
        self.get(id).is_some()
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        if Self::HAS_LOCAL { self.iter().count() } else { self.drawing.len(&self.replica) }
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every id and record, as they should be drawn. The order is arbitrary, but the same in every run that receives
    /// the same bytes in the same frames; in an interpolated set the client's own come last.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        let own = C::local_records(&self.control, &self.replica).take_while(|_| Self::HAS_LOCAL);
        self.remote().chain(own.map(|(id, local)| (id, self.as_drawn(id, local))))
    }

    /// The records that this client does not move itself.
    pub(crate) fn remote(&self) -> impl Iterator<Item = (i64, &T)> {
        let remote = self.drawing.iter(&self.replica).filter(|(id, _)| self.local(*id).is_none());
        remote.map(|(id, plain)| (id, self.as_drawn(id, plain)))
    }

    /// A reference to the record that has this id now, to compare with a field. It fails if the id is absent.
    pub fn reference(&self, id: i64) -> Result<Reference<T>, Error> {
        self.replica.reference(id)
    }

    /// The id of the record that a reference names, and that record as it should be drawn. It is `None` if the record
    /// is gone, hidden or in another set. In an interpolated set, one whose time to be drawn has not come yet has its
    /// latest values, and one that has been removed resolves for as long as it is drawn.
    pub fn resolve(&self, reference: Reference<T>) -> Option<(i64, &T)> {
        if let Some(id) = self.replica.resolve_spawning(reference).filter(|_| C::IS_IN_WORLD) {
            return Some((id, self.get(id)?));
        }
        if let Some(id) = self.replica.resolve_leaving(reference) {
            return Some((id, self.drawing.get(&self.replica, id).filter(|_| self.local(id).is_none())?));
        }
        let (id, latest) = self.replica.resolve(reference)?;
        Some((id, self.get(id).filter(|_| !self.drawing.is_leaving(id)).unwrap_or(latest)))
    }

    /// The latest values that have arrived, with no delay and no prediction.
    pub fn latest(&self) -> &Replica<T> {
        &self.replica
    }

    /// The same, to read its changes or samples.
    pub fn latest_mut(&mut self) -> &mut Replica<T> {
        &mut self.replica
    }

    /// As [`Replica::changes`]: what has arrived since the last call, merged per record, with the removals first.
    pub fn changes(&mut self) -> impl Iterator<Item = Change<'_, T>> {
        self.replica.changes()
    }

    /// As [`Replica::known_through`].
    pub fn known_through(&self, id: i64) -> Option<Tick> {
        self.replica.known_through(id)
    }
}

/// An interpolated view takes its samples for itself.
impl<T: Record, C: OwnerRole<T>> View<T, C> {
    /// As [`Replica::keep_samples`].
    pub fn keep_samples(&mut self) {
        self.replica.keep_samples();
    }

    /// As [`Replica::samples`].
    pub fn samples(&mut self) -> impl Iterator<Item = Sample<T>> {
        self.replica.samples()
    }
}

impl<T: Record, C: OwnerRole<T>, D: Draw<T>> ClientEntry for View<T, C, D> {
    #[inline]
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.replica.parts(parts);
        C::client_parts(&mut self.control, parts);
    }

    fn received(&mut self, client: &mut Client) {
        // What an owner has gained or lost changes the records that are then interpolated.
        C::client_received(self, client);
        self.drawing.update(&mut self.replica, client);
        if Self::HAS_LOCAL && !C::IS_IN_WORLD {
            self.draw_handovers(client);
        }
        if let Some(leaving) = self.replica.tables.leaving.as_mut().filter(|_| D::INTERPOLATES) {
            leaving.retain(|&id, _| self.drawing.is_leaving(id));
        }
    }

    fn leaving(&mut self, client: &mut Client) {
        C::client_leaving(self, client);
    }

    fn flushing(&mut self, client: &mut Client) {
        C::client_flushing(self, client);
    }
}

impl<T: Record + fmt::Debug, C: OwnerRole<T>, D: Draw<T>> fmt::Debug for View<T, C, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
