//! Putting records in areas and on a grid.

use super::ServerSet;
use crate::Error;
use crate::groups::{Area, Grid, Point};
use crate::ids::Row;
use crate::set::Place;
use crate::set::interest::Site;
use crate::set::options::{Keys, OwnerRole, Rewind, Unkeyed};
use lync_codec::{ClientId, Keying, Record};

const KEYED: Error = Error::NotNow("keys decide who sees this set's records, so they cannot be put in areas");

impl<T: Record, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>> ServerSet<T, K, C, H> {
    /// Puts every record, now and later, in the cell of its `position`, and keeps it there through every write.
    pub fn on_grid<const AXES: usize>(&mut self, grid: Grid<AXES>, position: fn(&T) -> [f32; AXES])
    where
        K: Unkeyed<T>,
    {
        self.use_grid(grid, position, false);
    }

    /// As [`on_grid`](Self::on_grid), for the likes of avatars: each record is also a viewpoint of its owner, on every
    /// set whose grid has the same cells. An object that a client spawns is one only if a referee has allowed the
    /// spawn.
    pub fn on_grid_as_viewers<const AXES: usize>(&mut self, grid: Grid<AXES>, position: fn(&T) -> [f32; AXES])
    where
        K: Unkeyed<T>,
    {
        self.use_grid(grid, position, true);
    }

    fn use_grid<const AXES: usize>(&mut self, grid: Grid<AXES>, position: fn(&T) -> [f32; AXES], are_viewpoints: bool) {
        self.locator = Some(Box::new(move |record| position(record).into()));
        self.placement.set_grid(grid.0, are_viewpoints);
        let mut ids = Vec::from_iter(self.iter().map(|(id, _)| id));
        ids.sort_unstable();
        for id in ids {
            self.relocate(id, &Place::Usual, None).expect("the record is there, and its set has no keys");
        }
    }

    /// Stores a record in a place, such as an [`Area`]. It fails as `add` does.
    pub fn add_in(&mut self, id: i64, place: impl Into<Place>, record: T) -> Result<(), Error>
    where
        K: Unkeyed<T>,
    {
        self.add_at(id, &place.into(), None, record)
    }

    /// Moves a record to another place. A client that shares an area with both never sees it vanish.
    pub fn move_to(&mut self, id: i64, place: impl Into<Place>) -> Result<(), Error>
    where
        K: Unkeyed<T>,
    {
        self.relocate(id, &place.into(), self.owner(id))
    }

    /// Puts a record in one more area, beside those that it is in and beside its cell.
    pub fn add_to_area(&mut self, id: i64, area: Area) -> Result<(), Error>
    where
        K: Unkeyed<T>,
    {
        self.set_area(id, area, true)
    }

    /// Takes a record out of one area, unless it is there only because it goes with its owner.
    pub fn remove_from_area(&mut self, id: i64, area: Area) -> Result<(), Error>
    where
        K: Unkeyed<T>,
    {
        self.set_area(id, area, false)
    }

    /// The areas that a record is in, sorted. The cells of grids are not among them.
    pub fn areas(&self, id: i64) -> impl Iterator<Item = Area> + use<T, K, C, H> {
        self.row(id).map(|row| self.placement.areas(row, &self.interest)).unwrap_or_default().into_iter()
    }

    pub(crate) fn set_area(&mut self, id: i64, area: Area, is_in: bool) -> Result<(), Error> {
        let row = self.row(id)?;
        if is_in || self.placement.areas(row, &self.interest).contains(&area) {
            self.interest.needs_settling = true;
            self.placement.set_area(row, area, is_in, &mut self.interest);
        }
        Ok(())
    }

    fn check_place(&self, place: &Place) -> Result<(), Error> {
        if K::KEYING == Some(Keying::Public) || *place == Place::Usual { Ok(()) } else { Err(KEYED) }
    }

    /// Stores a record in a place. `origin` is the client whose areas are the usual one.
    pub(crate) fn add_at(&mut self, id: i64, place: &Place, origin: Option<ClientId>, record: T) -> Result<(), Error> {
        self.check_place(place)?;
        let key =
            K::key_of(&record, id).ok_or(Error::NotNow("a routed record needs a key, which only `add` can give"))?;
        self.store_record(id, key, record)?;
        self.relocate(id, place, origin)
    }

    pub(crate) fn relocate(&mut self, id: i64, place: &Place, owner: Option<ClientId>) -> Result<(), Error> {
        let (row, site) = (self.row(id)?, self.site(place, owner, self.record(id)?));
        if let Site::Key = site {
            self.file_under_own_key(row);
        }
        self.interest.needs_settling = true;
        self.placement.put(row, site, &mut self.interest);
        // A rider's own position says nothing of its cell, which the flush will find.
        if let Some(position) = self.riders.positions.get_mut(&id) {
            *position = None;
        }
        self.update_viewpoint(row, id);
        Ok(())
    }

    fn site(&self, place: &Place, owner: Option<ClientId>, record: &T) -> Site {
        self.placement.site(place, owner, self.locator.as_ref().map(|locate| locate(record)), &self.interest)
    }

    pub(super) fn position(&self, row: Row) -> Option<Point> {
        let (id, record) = &self.store.records.table.rows[row];
        match record.ridden() {
            Some(_) => *self.riders.positions.get(id)?,
            None => Some(self.locator.as_ref()?(record)),
        }
    }

    pub(super) fn move_on_grid(&mut self, row: Row, id: i64) {
        if let Some(position) = self.position(row)
            && self.placement.move_on_grid(row, position, &mut self.interest)
        {
            self.update_viewpoint(row, id);
        }
    }

    pub(super) fn update_viewpoint(&mut self, row: Row, id: i64) {
        if let Some(position) = self.position(row) {
            let owner = self.owner(id).map(|client| (client, position));
            self.placement.update_viewpoint(row, id, owner, &self.interest);
        }
    }
}

/// What the objects layer must know of places before it lets a client have a record.
#[cfg(feature = "game")]
impl<T: Record, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>> ServerSet<T, K, C, H> {
    /// Whether a client would see a new record that it put in a place, without seeing from that record.
    pub(crate) fn would_see(&self, client: ClientId, id: i64, place: &Place, record: &T) -> bool {
        let Some(key) = K::key_of(record, id).filter(|_| self.check_place(place).is_ok()) else { return false };
        let site = self.site(place, Some(client), record);
        self.placement.would_see(&site, self.audience_of(&key), client, &self.interest)
    }

    /// Whether a new record in this place is a viewpoint of its owner.
    pub(crate) fn would_be_viewpoint(&self, place: &Place) -> bool {
        *place == Place::Usual && self.placement.are_viewpoints()
    }

    /// Whether a new record would be in no area at all, in a world where nobody sees such a one.
    pub(crate) fn would_be_nowhere(&self, client: ClientId, place: &Place, record: &T) -> bool {
        match self.site(place, Some(client), record) {
            Site::Region(region) => region.groups().is_empty(),
            Site::WithOwner(region) => region.groups().is_empty() && self.placement.has_areas,
            Site::Key | Site::Cell(..) => false,
        }
    }

    /// Whether a client would see a record once it owned it.
    pub(crate) fn would_be_seen_by_owner(&self, id: i64, client: ClientId) -> bool {
        self.row(id).is_ok_and(|row| self.placement.would_be_seen_by_owner(row, client, &self.interest))
    }

    /// Keeps a record from ever being a viewpoint.
    pub(crate) fn make_blind(&mut self, id: i64) {
        if let Ok(row) = self.row(id) {
            self.placement.make_blind(row);
        }
    }

    pub(crate) fn groups(&self) -> &crate::groups::Groups {
        &self.interest.groups
    }
}
