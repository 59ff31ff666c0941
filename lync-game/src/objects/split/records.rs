//! The server's side of a set with owners.

use super::halves::{Secret, Shared, SharedPatch};
use lync_codec::{BitCounter, ClientId, Patch, Record};
use lync_runtime::{Cause, Change, Config, Entry, Error, LocalView, Priority, Routed, RoutedSet};
use lync_runtime::{Sample, SampleKind, ServerEntry, ServerParts, Tick, To};
use std::hash::Hash;

/// The records and owners of an [`Objects`](crate::objects::Objects), [`Located`](crate::objects::Located) or
/// [`Owned`](crate::objects::Owned) entry. The server's half of each dereferences to this.
pub struct Records<T: Record, K = crate::objects::Region> {
    pub(in crate::objects) shared: RoutedSet<Shared<T>, K>,
    /// Has a record for each that a client owns, if `T` has owner-only fields.
    secrets: RoutedSet<Secret<T>, ClientId>,
    owners: foldhash::HashMap<i64, ClientId>,
    /// A copy whose only use is its journal, once the game watches.
    watched: Option<LocalView<T>>,
    /// The tick of the next flush.
    pub(in crate::objects) tick: Tick,
}

impl<T: Record, K: Clone + Eq + Hash + Send + 'static> Records<T, K> {
    /// The record with this id, owner-only fields and all.
    #[inline]
    pub fn get(&self, id: i64) -> Option<&T> {
        self.shared.get(id).map(|shared| &shared.record)
    }

    /// Whether there is a record with this id.
    pub fn contains(&self, id: i64) -> bool {
        self.shared.contains(id)
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.shared.len()
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.shared.is_empty()
    }

    /// Every id and record. The order is arbitrary, but the same in every run that makes the same calls.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        self.shared.iter().map(|(id, shared)| (id, &shared.record))
    }

    /// The client that owns a record. `None` if the server does, or if there is no such record.
    #[inline]
    pub fn owner(&self, id: i64) -> Option<ClientId> {
        self.owners.get(&id).copied()
    }

    /// Those who see a record, for sending a message to. Areas show in it from the next flush on.
    pub fn audience_of_record(&self, id: i64) -> Result<&To, Error> {
        self.shared.audience_of_record(id)
    }

    /// Sets this entry's share of a budget that binds, beside the other sets.
    pub fn priority(&mut self, priority: Priority) {
        self.shared.priority(priority);
        self.secrets.priority(priority);
    }

    /// Sets this entry's share of one client's budget.
    pub fn priority_for(&mut self, client: ClientId, priority: Priority) {
        self.shared.priority_for(client, priority);
        self.secrets.priority_for(client, priority);
    }

    /// Starts to keep the writes from now on, for [`changes`](Self::changes). It costs a copy of each record.
    pub fn watch(&mut self) {
        if self.watched.is_none() {
            let (mut view, tick) = (LocalView::default(), self.tick);
            self.iter()
                .for_each(|(id, record)| view.apply(Sample { id, tick, kind: SampleKind::Added(record.clone()) }));
            drop(view.changes());
            self.watched = Some(view);
        }
    }

    /// The writes since the last call, whoever made them, merged as a client's are. It is empty before
    /// [`watch`](Self::watch).
    pub fn changes(&mut self) -> impl Iterator<Item = Change<'_, T>> {
        self.watched.iter_mut().flat_map(|view| view.changes())
    }

    pub(in crate::objects) fn new(config: &Config) -> Self {
        let (shared, secrets) = (Routed::server(config), Routed::server(config));
        Self { shared, secrets, owners: Default::default(), watched: None, tick: config.first_tick }
    }

    #[inline]
    pub(in crate::objects) fn record(&self, id: i64) -> Result<&T, Error> {
        self.get(id).ok_or(Error::IdAbsent { record: T::NAME, id })
    }

    pub(in crate::objects) fn insert(&mut self, id: i64, key: K, record: T) -> Result<(), Error> {
        if !T::OWNER_ONLY.is_empty() {
            record.encode(&mut BitCounter(0))?;
        }
        let copy = self.watched.as_ref().map(|_| record.clone());
        self.shared.add(id, key, Shared { record, owner: None })?;
        self.tell_watcher(id, copy.map(SampleKind::Added));
        Ok(())
    }

    #[inline]
    pub(in crate::objects) fn write(&mut self, id: i64, patch: T::Patch, jump: bool) -> Result<(), Error> {
        let fields = patch.fields();
        let copy =
            self.watched.as_ref().map(|_| SampleKind::Changed { patch: patch.clone(), jump, rested_through: None });
        let patch = |_| SharedPatch { patch, owner: None };
        // The mark of a jump would show on whatever else is written to the record in this tick.
        let is_secret = !fields.is_empty() && fields.without(T::OWNER_ONLY).is_empty();
        if jump && !is_secret { self.shared.jump(id, patch) } else { self.shared.update(id, patch) }?;
        if !(fields & T::OWNER_ONLY).is_empty() && self.secrets.contains(id) {
            let secret = Secret::new(self.record(id)?, fields);
            if jump { self.secrets.jump(id, |_| secret) } else { self.secrets.update(id, |_| secret) }?;
        }
        self.tell_watcher(id, copy);
        Ok(())
    }

    /// Returns the owner before.
    pub(in crate::objects) fn assign(&mut self, id: i64, owner: Option<ClientId>) -> Result<Option<ClientId>, Error> {
        let secret = Secret::new(self.record(id)?, T::OWNER_ONLY);
        let before = self.owners.remove(&id);
        self.owners.extend(owner.map(|owner| (id, owner)));
        match (before, owner) {
            _ if T::OWNER_ONLY.is_empty() => {}
            (None, None) => {}
            (Some(_), None) => _ = self.secrets.remove(id)?,
            (None, Some(owner)) => self.secrets.add(id, owner, secret)?,
            (Some(_), Some(owner)) => self.secrets.route(id, owner)?,
        }
        owner.filter(|_| !T::OWNER_ONLY.is_empty()).inspect(|&owner| self.secrets.audience(owner, owner));
        Ok(before)
    }

    /// Tells a record's viewers who owns it.
    pub(in crate::objects) fn announce_owner(&mut self, id: i64) -> Result<(), Error> {
        let owner = Some(self.owner(id));
        self.shared.update(id, |nothing| SharedPatch { owner, ..nothing })
    }

    pub(in crate::objects) fn take(&mut self, id: i64) -> Result<T, Error> {
        self.assign(id, None)?;
        self.tell_watcher(id, Some(SampleKind::Removed(Cause::Removed)));
        Ok(self.shared.remove(id)?.record)
    }

    pub(in crate::objects) fn take_all(&mut self) {
        let ids: Vec<i64> = self.watched.iter().flat_map(|view| view.iter()).map(|(id, _)| id).collect();
        ids.into_iter().for_each(|id| self.tell_watcher(id, Some(SampleKind::Removed(Cause::Cleared))));
        self.shared.clear();
        self.secrets.clear();
        self.owners.clear();
    }

    #[inline]
    fn tell_watcher(&mut self, id: i64, kind: Option<SampleKind<T>>) {
        if let (Some(view), Some(kind)) = (&mut self.watched, kind) {
            view.apply(Sample { id, tick: self.tick, kind });
        }
    }

    pub(in crate::objects) fn list<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        self.shared.parts(parts);
        if !T::OWNER_ONLY.is_empty() {
            self.secrets.parts(parts);
        }
    }
}
