//! A record of a world, and a list of them in the order of their ids.

use crate::Tick;
use crate::motion::attach::changes_parent;
use crate::set::record_ids::in_worlds;
use lync_codec::__private::Life;
use lync_codec::Record;
use std::ops::{Deref, DerefMut};

#[derive(Clone)]
pub(super) struct Body<T> {
    pub id: i64,
    pub record: T,
    pub life: Life,
    /// A removed record stays in the table until the removal is the server's, so that it hides the confirmed one.
    pub is_removed: bool,
    /// When a step last added or removed it, and last had it jump.
    pub came_or_went_at: Tick,
    pub jumped_at: Tick,
    /// On a client, the last tick in which there is a reason to predict it.
    pub wanted_until: Tick,
}

impl<T: Record> Body<T> {
    pub fn new(id: i64, record: T, life: Life) -> Self {
        let never = Tick::ZERO;
        Self { id, record, life, is_removed: false, came_or_went_at: never, jumped_at: never, wanted_until: never }
    }

    /// Whether there is no way to draw between an earlier state of the record and this one.
    #[inline]
    pub fn leaps_from(&self, earlier: &Self) -> bool {
        self.jumped_at != earlier.jumped_at || changes_parent(&earlier.record, &self.record)
    }

    /// Whether a client's step has added it under an id that the server's will not have.
    pub fn is_provisional(&self) -> bool {
        self.life == Life::SPAWNING && in_worlds::PROVISIONAL.contains(&self.id)
    }
}

/// Records by rising id. It is one block of memory, so saving a tick is a plain copy.
pub(super) struct BodyList<T>(Vec<Body<T>>);

impl<T> Default for BodyList<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> BodyList<T> {
    /// Where a record is, or where it would go.
    #[inline]
    pub fn place(&self, id: i64) -> Result<usize, usize> {
        self.binary_search_by_key(&id, |body| body.id)
    }

    /// Where a record is, which is often at `guess`: its index in another tick's list, or next to the last one found.
    #[inline]
    pub fn place_near(&self, id: i64, guess: usize) -> Option<usize> {
        if self.get(guess).is_some_and(|body| body.id == id) { Some(guess) } else { self.place(id).ok() }
    }

    /// The record with this id, removed or not.
    #[inline]
    pub fn find(&self, id: i64) -> Option<&Body<T>> {
        Some(&self[self.place(id).ok()?])
    }

    /// The same, with a guess as for [`place_near`](Self::place_near).
    #[inline]
    pub fn find_near(&self, id: i64, guess: usize) -> Option<&Body<T>> {
        Some(&self[self.place_near(id, guess)?])
    }

    /// Adds records that it does not have.
    pub fn merge(&mut self, bodies: impl IntoIterator<Item = Body<T>>) {
        let before = self.len();
        self.extend(bodies);
        if !self[before.saturating_sub(1)..].is_sorted_by_key(|body| body.id) {
            self.sort_by_key(|body| body.id);
        }
    }
}

impl<T> Deref for BodyList<T> {
    type Target = Vec<Body<T>>;

    #[inline]
    fn deref(&self) -> &Vec<Body<T>> {
        &self.0
    }
}

impl<T> DerefMut for BodyList<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<Body<T>> {
        &mut self.0
    }
}
