//! Who sees a record, and who would if it were made or changed hands.

use super::LocatedSet;
use crate::objects::Place;
use crate::objects::areas::{Region, Zone};
use lync_codec::{ClientId, Record};
use lync_runtime::Server;
use std::collections::BTreeSet;

impl<T: Record> LocatedSet<T> {
    /// Whether a client shares an area with a record at present.
    pub fn is_seen_by(&self, id: i64, client: ClientId) -> bool {
        self.records.shared.key(id).is_some_and(|region| self.shares(client, region))
    }

    fn shares(&self, client: ClientId, region: &Region) -> bool {
        self.is_open() || self.atlas.lock().sees(client, region)
    }

    /// Whether nothing divides the world, so that everyone sees everything.
    pub(in crate::objects) fn is_open(&self) -> bool {
        !self.atlas.lock().divided
    }

    fn are_viewers(&self) -> bool {
        self.locator.as_ref().is_some_and(|locator| locator.sees)
    }

    /// Whether a client would see a record once it owned it.
    pub(in crate::objects) fn could_own(&self, id: i64, client: ClientId) -> bool {
        self.is_seen_by(id, client)
            || self.are_viewers() && self.cells.contains_key(&id)
            || self.followers.contains(&id) && self.atlas.lock().zones(client).next().is_some()
    }

    /// Whether a client would see a new record that it owned.
    pub(in crate::objects) fn could_own_new(&self, place: &Place, client: ClientId, record: &T) -> bool {
        let (cell, region) = self.find(place, Some(client), record, None);
        cell.is_some() && self.are_viewers() || self.shares(client, &region.unwrap_or_default())
    }

    /// Whether a new record would be in no area at all.
    pub(in crate::objects) fn is_nowhere(&self, place: &Place, client: ClientId, record: &T) -> bool {
        !self.is_open() && self.find(place, Some(client), record, None).1.unwrap_or_default().zones().is_empty()
    }

    /// Whether a client may put something in this place: in no area that it is outside of.
    pub(in crate::objects) fn may_name(&self, place: &Place, client: ClientId) -> bool {
        let Place::Within(areas) = place else { return true };
        self.is_open() || areas.iter().all(|&area| self.atlas.lock().is_in(client, Zone::Area(area)))
    }

    pub(in crate::objects) fn owned_count(&self, client: ClientId) -> usize {
        self.owned.get(&client).map_or(0, BTreeSet::len)
    }

    /// The connected clients that see a record.
    pub(in crate::objects) fn viewers(&self, id: i64, server: &Server) -> Vec<ClientId> {
        if self.is_open() {
            return server.clients().collect();
        }
        self.viewers_in_areas(id).filter(|&client| server.is_connected(client)).collect()
    }

    /// The viewers of a record that share an area with `client`.
    pub(in crate::objects) fn neighbours(&self, id: i64, client: ClientId) -> Vec<ClientId> {
        let (viewers, mut atlas) = (self.viewers_in_areas(id), self.atlas.lock());
        let around = atlas.region(client);
        viewers.filter(|&other| atlas.sees(other, &around)).collect()
    }

    fn viewers_in_areas(&self, id: i64) -> impl Iterator<Item = ClientId> + use<T> {
        self.records.shared.key(id).map(|region| self.atlas.lock().viewers(region)).into_iter().flatten()
    }
}
