//! The client's side of a set with owners.

use super::halves::{Secret, Shared};
use lync_codec::{ClientId, Patch, Record};
use lync_runtime::{Cause, Client, ClientEntry, ClientParts, Entry, LocalView, Sample, SampleKind, Set, Tick, View};
use std::ops::{Deref, DerefMut};

/// A client's copy of an [`Owned`](crate::objects::Owned) or [`Located`](crate::objects::Located) entry. It
/// dereferences to a [`View`], in which owner-only fields are `None` but in this client's own records.
pub struct OwnedView<T: Record> {
    shared: View<Shared<T>>,
    secrets: View<Secret<T>>,
    pub(in crate::objects) merged: LocalView<T>,
}

impl<T: Record> OwnedView<T> {
    pub(in crate::objects) fn new() -> Self {
        let (mut shared, mut secrets) = (Set::<Shared<T>>::client(), Set::<Secret<T>>::client());
        shared.keep_samples();
        secrets.keep_samples();
        Self { shared, secrets, merged: LocalView::default() }
    }

    /// Brings what has arrived into the merged view, but for the records that `is_overlaid`. That is also told
    /// whether the news could be of another owner.
    pub(in crate::objects) fn merge(&mut self, mut is_overlaid: impl FnMut(i64, bool) -> bool) {
        let is_split = !T::OWNER_ONLY.is_empty();
        for Sample { id, tick, kind } in self.shared.samples() {
            let is_mere_write = matches!(&kind, SampleKind::Changed { patch, .. } if patch.owner.is_none());
            let kind = match kind {
                _ if is_overlaid(id, !is_mere_write) => {
                    self.merged.doubt(id);
                    continue;
                }
                SampleKind::Added(Shared { record, .. }) => SampleKind::Added(whole(record, self.secrets.get(id))),
                SampleKind::Changed { patch, .. } if patch.patch.fields().is_empty() => continue,
                SampleKind::Changed { patch, jump, rested_through } => {
                    // One half's rest says nothing of the other's.
                    let rested_through = if is_split { self.merged.known_through(id) } else { rested_through };
                    SampleKind::Changed { patch: patch.patch, jump, rested_through }
                }
                SampleKind::Removed(cause) => SampleKind::Removed(cause),
            };
            self.merged.apply(Sample { id, tick, kind });
        }
        for Sample { id, tick, kind } in self.secrets.samples() {
            let Some(shared) = self.shared.get(id) else { continue };
            if is_overlaid(id, false) {
                self.merged.doubt(id);
                continue;
            }
            let (patch, jump) = match kind {
                SampleKind::Added(secret) => (secret.values, false),
                SampleKind::Changed { patch, jump, .. } => (patch.values, jump),
                SampleKind::Removed(_) => (Patch::of(&shared.record, T::OWNER_ONLY), false),
            };
            let rested_through = self.merged.known_through(id);
            self.merged.apply(Sample { id, tick, kind: SampleKind::Changed { patch, jump, rested_through } });
        }
        self.merged.keep_time_with(&self.shared);
        if is_split {
            self.merged.wait_for(&self.secrets);
        }
    }

    /// Lets the merged view vouch again for each record that is no longer overlaid, or is proven to be as the server's.
    pub(in crate::objects) fn resolve_doubts(&mut self, is_overlaid: impl Fn(i64) -> bool) {
        let Self { shared, secrets, merged } = self;
        let is_proven = |id, local: &T| {
            let is_known =
                shared.known_through(id).is_some() && (T::OWNER_ONLY.is_empty() || secrets.known_through(id).is_some());
            shared.get(id).filter(|_| is_known).is_some_and(|shared| {
                let theirs = whole(shared.record.clone(), secrets.get(id));
                let is_same =
                    |field| local.same_field(&theirs, field) || local.field_bytes(field) == theirs.field_bytes(field);
                (0..T::FIELDS.len()).all(is_same)
            })
        };
        merged.resolve_doubts(|id, local| local.is_none_or(|local| is_proven(id, local) || !is_overlaid(id)));
    }

    /// Makes the merged view show a record as the server last sent it.
    pub(in crate::objects) fn restore(&mut self, id: i64, tick: Tick) {
        let record = self.shared.get(id).map(|shared| whole(shared.record.clone(), self.secrets.get(id)));
        let kind = record.map_or(SampleKind::Removed(Cause::Removed), SampleKind::Added);
        self.merged.apply(Sample { id, tick, kind });
    }

    pub(in crate::objects) fn announced_owner(&self, id: i64) -> Option<ClientId> {
        self.shared.get(id)?.owner
    }
}

fn whole<T: Record>(mut record: T, secret: Option<&Secret<T>>) -> T {
    secret.inspect(|secret| secret.values.clone().apply(&mut record));
    record
}

impl<T: Record> ClientEntry for OwnedView<T> {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.shared.parts(parts);
        if !T::OWNER_ONLY.is_empty() {
            self.secrets.parts(parts);
        }
    }

    fn received(&mut self, _: &mut Client) {
        self.merge(|_, _| false);
    }
}

impl<T: Record> Deref for OwnedView<T> {
    type Target = View<T>;

    fn deref(&self) -> &View<T> {
        &self.merged
    }
}

impl<T: Record> DerefMut for OwnedView<T> {
    fn deref_mut(&mut self) -> &mut View<T> {
        &mut self.merged
    }
}
