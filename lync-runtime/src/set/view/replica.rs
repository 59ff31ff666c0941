//! The latest values of a client's records.

use super::tables::Tables;
use crate::set::layout::Layout;
use crate::set::mirror::Mirror;
use crate::set::options::OwnerRole;
use crate::set::{Cause, Change};
use crate::{ClientParts, Error, Tick};
use lync_codec::__private::{Life, Target};
use lync_codec::{Record, Reference};

/// One thing that happened to a record, as it was applied. See [`Replica::keep_samples`].
#[derive(Clone)]
pub struct Sample<T: Record> {
    /// The record's id.
    pub id: i64,
    /// The server tick at which the values held.
    pub tick: Tick,
    /// What happened.
    pub kind: SampleKind<T>,
}

/// What a [`Sample`] says.
#[derive(Clone)]
pub enum SampleKind<T: Record> {
    /// The record came into sight. After a reconnection this comes again for each record that stayed.
    Added(T),
    /// Some fields got values. Each newest field of a datagram is a sample of its own.
    Changed {
        /// The fields and their values.
        patch: T::Patch,
        /// Whether the write was a jump.
        jump: bool,
        /// What [`Replica::known_through`] said just before: a tick through which all the old values are proven to have
        /// held.
        rested_through: Option<Tick>,
    },
    /// The record is gone.
    Removed(Cause),
}

/// The latest values of the records that a client may see, with no interpolation or prediction. An object that the
/// client owns has its own writes. [`View::latest`](super::View::latest) gives this.
pub struct Replica<T: Record> {
    mirror: Mirror,
    pub(super) tables: Tables<T>,
    /// In a [`LocalView`](super::LocalView), the records whose values may not be the server's.
    pub(super) doubted: foldhash::HashSet<i64>,
}

impl<T: Record> Replica<T> {
    pub(super) fn new<C: OwnerRole<T>>() -> Self {
        let (mirror, tables) = (Mirror::new(Layout::of::<T, C>()), Tables::new(C::OWNERS_WRITE));
        Self { mirror, tables, doubted: foldhash::HashSet::default() }
    }

    /// The record with this id.
    #[inline]
    pub fn get(&self, id: i64) -> Option<&T> {
        self.tables.shown.table.get(id)
    }

    /// Whether there is a record with this id.
    pub fn contains(&self, id: i64) -> bool {
        self.get(id).is_some()
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.tables.shown.table.ids.len()
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every id and record. The order is arbitrary, but the same in every run that receives the same bytes.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        self.tables.shown.table.iter()
    }

    /// A reference to the record that has this id now, to compare with a field. It fails if the id is absent.
    pub fn reference(&self, id: i64) -> Result<Reference<T>, Error> {
        self.get(id).ok_or(Error::IdAbsent { record: T::NAME, id })?;
        let life = self.tables.received().table.life(id).unwrap_or(Life::SPAWNING);
        Ok(Reference::to(Some(Target { set: self.mirror.number, id, life })))
    }

    /// The id and the record that a reference names, unless that is gone, hidden or in another set.
    pub fn resolve(&self, reference: Reference<T>) -> Option<(i64, &T)> {
        let Target { id, life, .. } = reference.target().filter(|target| target.set == self.mirror.number)?;
        let is_same = life == Life::SPAWNING || self.tables.received().table.life(id) == Some(life);
        Some((id, self.get(id).filter(|_| is_same)?))
    }

    /// The id of the record that a reference names, if this client has spawned that.
    pub(super) fn resolve_spawning(&self, reference: Reference<T>) -> Option<i64> {
        let target = reference.target().filter(|target| target.set == self.mirror.number)?;
        (target.life == Life::SPAWNING).then_some(target.id)
    }

    /// The id of the record that a reference names, if that has been removed and may still be drawn.
    pub(super) fn resolve_leaving(&self, reference: Reference<T>) -> Option<i64> {
        let Target { id, life, .. } = reference.target().filter(|target| target.set == self.mirror.number)?;
        (*self.tables.leaving.as_ref()?.get(&id)? == Some(life)).then_some(id)
    }

    /// What has happened since the last call, merged per record, with the removals first. The call takes it all,
    /// however much of the iterator is read. A client that never calls this uses no more memory for it.
    ///
    /// The order is not that of references, so take in all the changes of a frame before you resolve any.
    pub fn changes(&mut self) -> impl Iterator<Item = Change<'_, T>> {
        self.tables.shown.journal.changes(&self.tables.shown.table)
    }

    /// Starts to keep every add, value and removal as it is applied, unmerged. Whoever asks for this must take the
    /// [`samples`](Self::samples) regularly, as in [`ClientEntry::received`](crate::ClientEntry::received).
    pub fn keep_samples(&mut self) {
        self.tables.shown.samples.get_or_insert_default();
    }

    /// Takes the samples since the last call, in the order in which they were applied.
    pub fn samples(&mut self) -> impl Iterator<Item = Sample<T>> {
        self.tables.shown.samples.iter_mut().flat_map(|samples| samples.drain(..))
    }

    /// The latest tick at which the server's record is proven to have had the values that it has here, in every field.
    ///
    /// It is `None` if there is no such record, or no proof: news of one field says nothing of another, whose datagram
    /// may be lost. Proof needs an entry that calls [`ServerParts::keep_time`](crate::ServerParts::keep_time), and a
    /// budget that does not bind.
    pub fn known_through(&self, id: i64) -> Option<Tick> {
        let (shown, received) = (self.get(id)?, self.tables.received());
        let tick = received.known_through(received.table.ids.get(id)?)?;
        let is_as_received = self.tables.staging.as_ref().is_none_or(|staging| staging.is_shown_as_received(id, shown));
        (is_as_received && !self.doubted.contains(&id)).then_some(tick)
    }

    pub(super) fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        parts.has_staging |= self.tables.staging.is_some();
        parts.sets.push((&mut self.mirror, &mut self.tables));
    }
}

/// Laying an owner's own values over the server's.
#[cfg(feature = "game")]
impl<T: Record> Replica<T> {
    /// From now on shows none of the server's values of a record, but for its references.
    pub(crate) fn overlay(&mut self, id: i64) {
        if let Some(staging) = &mut self.tables.staging {
            staging.release_record(id, &mut self.tables.shown);
            staging.overlaid.insert(id);
        }
    }

    /// Shows something that has happened to an overlaid record on this client.
    pub(crate) fn show(&mut self, mut sample: Sample<T>) {
        if let (SampleKind::Added(record), Some(received)) =
            (&mut sample.kind, self.tables.received().table.get(sample.id))
        {
            for field in T::REFERENCES.iter() {
                record.copy_field(received, field);
            }
        }
        self.tables.shown.apply(sample);
    }

    /// Ends an overlay, and shows the record as the server last sent it.
    pub(crate) fn restore(&mut self, id: i64, tick: Tick) {
        if let Some(staging) = &mut self.tables.staging {
            staging.restore(id, tick, &mut self.tables.shown);
        }
    }

    /// Whether the server has teleported an overlaid record in the few ticks before `tick`, which can all arrive in one
    /// frame.
    pub(crate) fn has_just_jumped(&self, id: i64, tick: Tick) -> bool {
        const FEW_TICKS: u64 = 16;
        let jumped_at = self.tables.staging.as_ref().and_then(|staging| staging.jumped_at.get(&id));
        jumped_at.is_some_and(|&jumped| tick.since(jumped) < FEW_TICKS)
    }

    /// Whether a record is overlaid. The server's removing it ends that.
    pub(crate) fn is_overlaid(&self, id: i64) -> bool {
        self.tables.staging.as_ref().is_some_and(|staging| staging.overlaid.contains(&id))
    }

    /// Takes the ids of the overlaid records that may have changed hands.
    pub(crate) fn take_contested(&mut self) -> Vec<i64> {
        self.tables.staging.as_mut().map(|staging| std::mem::take(&mut staging.contested)).unwrap_or_default()
    }

    pub(crate) fn announced_owner(&self, id: i64) -> Option<lync_codec::ClientId> {
        self.tables.staging.as_ref()?.owners.get(&id).copied()
    }

    /// Whether the object with this id has been in sight since `tick`.
    pub(crate) fn has_held_since(&self, id: i64, tick: Tick) -> bool {
        let removed_at = self.tables.staging.as_ref().and_then(|staging| staging.removed_at.get(&id));
        self.contains(id) && removed_at.is_none_or(|&removed| removed <= tick)
    }

    /// The samples that have not been taken yet.
    pub(crate) fn untaken_samples(&self) -> &[Sample<T>] {
        self.tables.shown.samples.as_deref().unwrap_or_default()
    }

    /// The tick through which everything that the server published has arrived, or zero.
    pub(crate) fn complete_through(&self) -> Tick {
        self.tables.received().complete
    }

    /// The earliest tick for which the samples tell all that has arrived. Withholding merges changes and delays them.
    pub(crate) fn unmerged_from(&self) -> Tick {
        self.tables.staging.as_ref().map_or(Tick::ZERO, |staging| staging.unmerged_from())
    }

    pub(crate) fn number(&self) -> lync_codec::__private::SetNumber {
        self.mirror.number
    }

    /// The tick of the server's last word about a record.
    pub(crate) fn heard_of(&self, id: i64) -> Option<Tick> {
        let received = self.tables.received();
        Some(received.journal.tick(received.table.ids.get(id)?))
    }
}
