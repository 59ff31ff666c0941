//! A set's part in a `receive` and a `flush`.

use super::ServerSet;
use crate::groups::{Groups, Moves, Point};
use crate::ids::Row;
#[cfg(feature = "game")]
use crate::motion::attach::settle::RidingSet;
use crate::set::interest::{Interest, Touched};
use crate::set::options::{Keys, OwnerRole, Rewind};
use crate::set::owners::Owners;
use crate::set::{Owner, Publication, RecordStore};
use crate::{Server, ServerEntry, ServerParts};
use lync_codec::__private::{SetNumber, Target};
use lync_codec::Record;
use std::collections::BTreeSet;

/// A whole set of any type, for the phases of a flush in which sets depend on each other.
pub(crate) trait AnySet {
    /// Makes it one of a server's sets.
    fn attach(&mut self, number: SetNumber, groups: &Groups, has_areas: bool);
    fn interest(&self) -> &Interest;
    fn interest_mut(&mut self) -> &mut Interest;
    fn store(&self) -> &dyn RecordStore;
    fn owners(&self) -> &Owners;
    #[cfg(feature = "game")]
    fn riding(&self) -> &dyn RidingSet;
    #[cfg(feature = "game")]
    fn riding_mut(&mut self) -> &mut dyn RidingSet;
    /// Follows the clients that have moved, connected or left.
    fn follow_clients(&mut self, moves: &Moves);
    /// Takes the ids of the records whose references may have changed.
    fn take_repointed(&mut self) -> Vec<i64>;
    fn take_touched(&mut self) -> Touched;
    /// The viewpoints that follow another record's viewers, or did at the last flush.
    fn passengers(&self) -> Vec<Row>;
    /// The record whose viewers this one has.
    fn leader(&self, row: Row) -> Option<Target>;
    /// Where a record is on its set's grid, and how many axes that has.
    fn position_on_grid(&self, row: Row) -> Option<(Point, u8)>;
    /// Has a passenger see from a position on a grid like its own, or else from where it is itself.
    fn carry(&mut self, row: Row, to: Option<(Point, u8)>);
    /// Gives a record the owner of the one that it follows.
    fn inherit(&mut self, id: i64, owner: Owner);
    /// Deals with the records whose owners may have left or lost sight of them. Returns whether there were any.
    fn review_owners(&mut self, server: &Server) -> bool;
    /// Every audience and owner is final for this flush.
    fn settled(&mut self, server: &mut Server);
    /// The fanout has published, and may have forgotten keys.
    fn published(&mut self);
    /// [Gives back](crate::shrink) the memory of records that are gone.
    fn shrink(&mut self);
}

impl<T: Record, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>> AnySet for ServerSet<T, K, C, H> {
    fn attach(&mut self, number: SetNumber, groups: &Groups, has_areas: bool) {
        self.interest.fanout.set_number(number);
        (self.interest.groups, self.store.records.owners.groups) = (groups.clone(), groups.clone());
        self.placement.has_areas = has_areas;
    }

    fn interest(&self) -> &Interest {
        &self.interest
    }

    fn interest_mut(&mut self) -> &mut Interest {
        &mut self.interest
    }

    fn store(&self) -> &dyn RecordStore {
        &self.store
    }

    fn owners(&self) -> &Owners {
        &self.store.records.owners
    }

    #[cfg(feature = "game")]
    fn riding(&self) -> &dyn RidingSet {
        self
    }

    #[cfg(feature = "game")]
    fn riding_mut(&mut self) -> &mut dyn RidingSet {
        self
    }

    fn follow_clients(&mut self, moves: &Moves) {
        if !self.owners().is_empty() {
            let of_players = moves.players.iter().flat_map(|&player| self.owned_by(player));
            for id in BTreeSet::from_iter(of_players) {
                self.follow_owner(id, self.given_to(id));
            }
        }
        if !self.owners().is_empty() && (C::HAS_ACTIVE_OWNERS || self.placement.has_any_with_owner()) {
            let movers = moves
                .groups
                .iter()
                .map(|&(_, client, _)| client)
                .chain(moves.joined.iter().chain(&moves.left).copied());
            for client in BTreeSet::from_iter(movers) {
                for id in Vec::from_iter(self.owned_by(client)) {
                    let row = self.row(id).expect("a record that has an owner is there");
                    self.placement.follow_owner(row, client, &mut self.interest);
                    if C::HAS_ACTIVE_OWNERS {
                        self.owners_to_review.insert(id);
                    }
                }
            }
        }
        self.placement.settle(moves, &mut self.interest);
    }

    fn take_repointed(&mut self) -> Vec<i64> {
        std::mem::take(&mut self.repointed)
    }

    fn take_touched(&mut self) -> Touched {
        let touched = self.interest.watchlist.take_touched();
        if C::HAS_ACTIVE_OWNERS {
            self.owners_to_review.extend(touched.all().map(|target| target.id));
        }
        touched
    }

    fn passengers(&self) -> Vec<Row> {
        if T::FOLLOWS_AUDIENCE.is_some() { self.placement.passengers(&self.interest) } else { Vec::new() }
    }

    fn leader(&self, row: Row) -> Option<Target> {
        self.store.target(row, T::FOLLOWS_AUDIENCE?)
    }

    fn position_on_grid(&self, row: Row) -> Option<(Point, u8)> {
        self.position(row).zip(self.placement.axes_of(row))
    }

    fn carry(&mut self, row: Row, to: Option<(Point, u8)>) {
        let to = to.filter(|&(_, axes)| self.placement.axes_of(row) == Some(axes));
        if self.placement.carry(row, to.map(|(position, _)| position)) {
            self.update_viewpoint(row, self.store.id(row));
        }
    }

    fn inherit(&mut self, id: i64, owner: Owner) {
        self.transfer(id, owner);
    }

    fn review_owners(&mut self, server: &Server) -> bool {
        let ids = std::mem::take(&mut self.owners_to_review);
        for &id in &ids {
            C::review_owner(self, id, server);
        }
        !ids.is_empty()
    }

    fn settled(&mut self, server: &mut Server) {
        self.interest.settled();
        C::settled(self, server);
    }

    fn published(&mut self) {
        self.placement.published();
        if let Some(removed) = &mut self.riders.removed_parents {
            *removed = Default::default();
        }
        for key in self.store.forgotten_scopes.drain(..) {
            self.interest.forget(key);
        }
    }

    fn shrink(&mut self) {
        let records = self.store.records.len();
        self.store.shrink();
        self.interest.shrink(records);
        self.placement.shrink(records);
        if let Some(journal) = &mut self.journal {
            journal.shrink(&self.store.records.table);
        }
    }
}

impl<T: Record, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>> ServerEntry for ServerSet<T, K, C, H> {
    #[inline]
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        if let Some(whole_sets) = &mut parts.whole_sets {
            return whole_sets.push(self);
        }
        parts.needs_settling |= self.interest.needs_settling;
        parts.timed |= self.is_interpolated;
        parts.sets.push((&mut self.interest.fanout, &mut self.store));
        C::server_parts(&mut self.control, parts);
    }

    fn received(&mut self, server: &mut Server) {
        C::received(self, server);
    }

    fn flushing(&mut self, server: &mut Server) {
        C::flushing(self, server);
    }

    fn flushed(&mut self, server: &mut Server) {
        self.history.flushed(Publication::new(&self.interest.fanout, &self.store.records), server);
        C::flushed(&mut self.control, server);
    }
}
