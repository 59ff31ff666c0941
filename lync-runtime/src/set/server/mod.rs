//! The server's set: the calls that a game makes, each checked before it changes anything.
//!
//! This file reads it. [`writing`] changes its records, [`audiences`] and [`places`] say who sees them, [`owning`] says
//! whose they are, and [`hooks`] is its part in a flush.

mod audiences;
mod hooks;
mod owning;
mod places;
mod riding;
mod writing;

pub(crate) use hooks::AnySet;

use super::fanout::Fanout;
use super::interest::{Interest, Placement};
use super::journal::Journal;
use super::layout::Layout;
use super::options::{ByServer, Keys, NoHistory, OwnerRole, RecordKeys, Rewind};
use super::record_ids::IdAllocator;
use super::store::Store;
use super::{Change, Owner, Publication, Published, Records};
use crate::groups::Point;
use crate::ids::Row;
use crate::{Config, Error};
use lync_codec::__private::Target;
use lync_codec::{ClientId, Keying, Record, Reference};
use std::any::Any;
use std::collections::BTreeSet;
use std::fmt;

/// Finds a record's position on its set's grid.
type Locator<T> = Box<dyn Fn(&T) -> Point + Send>;

/// The server's half of every set: records of type `T` by id.
///
/// The other parameters are the [options](crate::options) that the schema's spelling has chosen. Writes between two
/// flushes merge, and a call that returns an error changes nothing.
pub struct ServerSet<T: Record, K: Keys<T> = RecordKeys, C: OwnerRole<T> = ByServer, H: Rewind<T> = NoHistory> {
    /// In a predicted set, the server's copy of the world, which each step gets.
    pub world: C::World,
    store: Store<T, K::Key>,
    interest: Interest,
    placement: Placement,
    locator: Option<Locator<T>>,
    riders: riding::Riders<T>,
    pub(crate) ids: IdAllocator,
    journal: Option<Journal<T>>,
    /// The copy that `edit` works on.
    draft: Option<T>,
    /// The records that were added or removed, or had a reference written, since the server last looked.
    repointed: Vec<i64>,
    /// The records whose owners may have left or lost sight of them, if owners act on them.
    owners_to_review: BTreeSet<i64>,
    /// Whether clients interpolate it, for which they need to hear the time.
    pub(crate) is_interpolated: bool,
    pub(crate) control: C::Server,
    pub(crate) history: H,
}

impl<T: Record, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>> ServerSet<T, K, C, H> {
    pub(crate) fn new(config: &Config, is_located: bool, is_interpolated: bool) -> Self {
        let layout = Layout::of::<T, C>();
        let needs_settling = C::HAS_ACTIVE_OWNERS || !layout.per_viewer.is_empty();
        let mut interest = Interest::new(Fanout::new(layout, K::KEYING == Some(Keying::Public), config));
        interest.needs_settling = needs_settling;
        let mut placement = Placement::default();
        placement.is_located = is_located;
        let mut set = Self {
            world: C::World::default(),
            store: Store::new(K::KEYING, C::OWNERS_WRITE),
            interest,
            placement,
            locator: None,
            riders: riding::Riders::default(),
            ids: IdAllocator::new(),
            journal: None,
            draft: None,
            repointed: Vec::new(),
            owners_to_review: BTreeSet::new(),
            is_interpolated,
            control: C::server(config),
            history: H::default(),
        };
        // Otherwise a hidden follower could be the first to make the one key that everyone sees.
        if T::FOLLOWS_AUDIENCE.is_some()
            && K::KEYING == Some(Keying::Public)
            && let Some(key) = <dyn Any>::downcast_ref::<K::Key>(&())
        {
            set.intern(key.clone());
        }
        set
    }

    /// The records and their owners, for code that works on sets with any options.
    #[inline]
    pub fn records(&self) -> &Records<T> {
        &self.store.records
    }

    /// The record with this id, exactly as it was written.
    #[inline]
    pub fn get(&self, id: i64) -> Option<&T> {
        self.records().get(id)
    }

    /// Whether there is a record with this id.
    #[inline]
    pub fn contains(&self, id: i64) -> bool {
        self.records().contains(id)
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.records().len()
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.records().is_empty()
    }

    /// Every id and record. The order is arbitrary, but the same in every run that makes the same calls.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        self.records().iter()
    }

    /// As [`Records::owner`].
    #[inline]
    pub fn owner(&self, id: i64) -> Option<ClientId> {
        self.records().owner(id)
    }

    /// As [`Records::given_to`].
    pub fn given_to(&self, id: i64) -> Owner {
        self.records().given_to(id)
    }

    /// As [`Records::owned_by`].
    pub fn owned_by(&self, owner: impl Into<Owner>) -> impl Iterator<Item = i64> {
        self.records().owned_by(owner)
    }

    /// A reference to the record that has this id now, to put in a field of any record. It fails if the id is absent.
    pub fn reference(&self, id: i64) -> Result<Reference<T>, Error> {
        Ok(Reference::to(Some(self.target(id)?)))
    }

    /// The id and the record that a reference names, unless that is gone or is in another set.
    pub fn resolve(&self, reference: Reference<T>) -> Option<(i64, &T)> {
        let target = reference.target().filter(|target| target.set == self.interest.fanout.number())?;
        let (id, record) = &self.store.records.table.rows[self.store.records.table.locate(target)?];
        Some((*id, record))
    }

    /// Starts to keep the writes from now on, for [`changes`](Self::changes).
    pub fn watch(&mut self) {
        self.journal.get_or_insert_with(Journal::new);
    }

    /// The writes since the last call, whoever made them, merged as a client's are. It is empty before
    /// [`watch`](Self::watch).
    pub fn changes(&mut self) -> impl Iterator<Item = Change<'_, T>> {
        self.journal.as_mut().map(|journal| journal.changes(&self.store.records.table)).into_iter().flatten()
    }

    /// What the last flush published, removals first. Read it before the next write, as in
    /// [`ServerEntry::flushed`](crate::ServerEntry::flushed). It costs nothing unless it is called.
    pub fn published(&self) -> impl Iterator<Item = Published<'_, T>> {
        self.publication().events()
    }

    pub(crate) fn publication(&self) -> Publication<'_, T> {
        Publication::new(&self.interest.fanout, &self.store.records)
    }

    #[cfg(feature = "game")]
    pub(crate) fn number(&self) -> lync_codec::__private::SetNumber {
        self.interest.fanout.number()
    }

    /// The tick of the next flush.
    #[cfg(feature = "game")]
    pub(crate) fn tick(&self) -> crate::Tick {
        self.interest.fanout.tick()
    }

    #[inline]
    pub(crate) fn record(&self, id: i64) -> Result<&T, Error> {
        Ok(&self.store.records.table.rows[self.row(id)?].1)
    }

    pub(crate) fn target(&self, id: i64) -> Result<Target, Error> {
        let life = self.store.records.table.life(id).ok_or(Error::IdAbsent { record: T::NAME, id })?;
        Ok(Target { set: self.interest.fanout.number(), id, life })
    }

    #[inline]
    fn row(&self, id: i64) -> Result<Row, Error> {
        match self.store.records.table.ids.get(id) {
            Some(row) => Ok(row),
            None => Err(Error::IdAbsent { record: T::NAME, id }),
        }
    }
}

impl<T: Record + fmt::Debug, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>> fmt::Debug for ServerSet<T, K, C, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
