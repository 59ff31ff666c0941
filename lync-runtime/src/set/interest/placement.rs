//! The records of a set that are in areas or on a grid, and those that are their owners' viewpoints.

use super::exact::ExactGrid;
use super::{Interest, Place};
use crate::groups::{Area, Cell, GridShape, Moves, Point, Region, Viewpoint, ViewpointId};
use crate::ids::Row;
use crate::shrink::Shrink;
use crate::slab::Slab;
use foldhash::{HashMap, HashSet};
use lync_codec::ClientId;

/// A [`Place`], worked out for one record at one moment.
pub(crate) enum Site {
    /// Under the key that the record would have in a set with no places.
    Key,
    Region(Region),
    Cell(Cell, Point),
    /// With its owner, whose region is [`Region::NOWHERE`] if there is no owner or that is in no area.
    WithOwner(Region),
}

#[derive(Default)]
pub(crate) struct Placement {
    /// Whether the schema has an `Areas` entry, so that a record in no area is meant for nobody.
    pub has_areas: bool,
    /// Whether the set was declared as `Located`, so that its records are in areas even where the game names none.
    pub is_located: bool,
    grid: Option<GridShape>,
    /// Whether the records on the grid are viewpoints of their owners.
    are_viewpoints: bool,
    cells: Slab<Row, Cell>,
    /// The records that go with their owners, and the region that each has from its owner.
    with_owner: HashMap<Row, Region>,
    /// The areas that a record is in beside its cell or its owner's areas.
    extra_areas: HashMap<Row, Vec<Area>>,
    exact: ExactGrid,
    /// These are measured once more in the flush, for the sake of a last message to their viewers.
    removed_from_exact: Vec<Row>,
    /// The client that sees from each record at present.
    viewpoints: HashMap<Row, ClientId>,
    /// The viewpoints that follow a record on a grid, and so see from where that is.
    passengers: HashMap<Row, (Cell, Point)>,
    /// The records that are never viewpoints, since a client made them and no referee has vouched for where.
    blind: HashSet<Row>,
}

impl Placement {
    pub fn shrink(&mut self, records: usize) {
        self.cells.shrink_for(records);
        self.with_owner.shrink(0);
        self.extra_areas.shrink(0);
        self.exact.shrink(records);
        self.removed_from_exact.shrink(records);
        self.blind.shrink(0);
    }

    pub fn set_grid(&mut self, grid: GridShape, are_viewpoints: bool) {
        (self.grid, self.are_viewpoints) = (Some(grid), are_viewpoints);
    }

    /// Whether a record that is added with no place is anywhere but under its key.
    #[inline]
    pub fn places_by_default(&self) -> bool {
        self.grid.is_some() || self.is_located && self.has_areas
    }

    /// Where `place` puts a record that has this owner, and this position if the set is on a grid.
    pub fn site(&self, place: &Place, owner: Option<ClientId>, position: Option<Point>, interest: &Interest) -> Site {
        let owners_region = || owner.map_or(Region::NOWHERE, |owner| interest.groups.lock().region(owner));
        match (place, self.grid.zip(position)) {
            (Place::Within(areas), _) => Site::Region(Region::of(areas.iter().map(|&area| area.into()))),
            (Place::WithOwner, _) => Site::WithOwner(owners_region()),
            (Place::Usual, Some((grid, position))) => Site::Cell(grid.cell(None, position), position),
            (Place::Usual, None) if !self.is_located => Site::Key,
            (Place::Usual, None) => match owners_region() {
                Region::NOWHERE if !self.has_areas => Site::Key,
                region => Site::Region(region),
            },
        }
    }

    /// Moves a record to a site, out of any areas that were added to it. For [`Site::Key`] the caller gives it that
    /// key.
    pub fn put(&mut self, row: Row, site: Site, interest: &mut Interest) {
        self.leave_site(row);
        match site {
            Site::Key => {}
            Site::Region(region) => self.file_under(row, region, interest),
            Site::Cell(cell, position) => self.put_in_cell(row, cell, position, interest),
            Site::WithOwner(region) => {
                // Until its owner has areas, a record keeps any that it has, or its key in a world without areas.
                let kept = interest.region_of(row).cloned().filter(|_| region == Region::NOWHERE);
                let keeps_key =
                    region == Region::NOWHERE && kept.is_none() && !self.has_areas && !interest.is_exact(row);
                let region = kept.unwrap_or(region);
                self.with_owner.insert(row, region.clone());
                if !keeps_key {
                    self.file_under(row, region, interest);
                }
            }
        }
    }

    fn leave_site(&mut self, row: Row) {
        self.cells.vacate(row);
        self.with_owner.remove(&row);
        self.extra_areas.remove(&row);
        self.exact.remove(row);
    }

    fn extra_areas(&self, row: Row) -> &[Area] {
        self.extra_areas.get(&row).map_or(&[], Vec::as_slice)
    }

    fn file_under(&self, row: Row, mut region: Region, interest: &mut Interest) {
        if let extra @ [_, ..] = self.extra_areas(row) {
            region = Region::of(region.groups().iter().copied().chain(extra.iter().map(|&area| area.into())));
        }
        let key = interest.key_of_region(region);
        interest.set_own_key(row, key);
    }

    fn put_in_cell(&mut self, row: Row, cell: Cell, position: Point, interest: &mut Interest) {
        self.cells.put(row, cell);
        if self.grid.is_some_and(|grid| grid.is_exact) {
            self.exact.put(row, cell, position, interest);
        } else {
            self.file_under(row, Region::of([cell.into()]), interest);
        }
    }

    /// Follows a write to a record on the grid. Returns whether it may be a viewpoint, which must then follow too.
    #[inline]
    pub fn move_on_grid(&mut self, row: Row, position: Point, interest: &mut Interest) -> bool {
        let (Some(grid), Some(&before)) = (&self.grid, self.cells.get(row)) else { return false };
        let cell = grid.cell(Some(before), position);
        if cell != before || grid.is_exact {
            self.put_in_cell(row, cell, position, interest);
        }
        self.viewpoints.contains_key(&row)
    }

    /// Moves a record that is [with its owner](Place::WithOwner) to that client's areas.
    pub fn follow_owner(&mut self, row: Row, owner: ClientId, interest: &mut Interest) {
        let Some(of_owner) = self.with_owner.get_mut(&row) else { return };
        let region = interest.groups.lock().region(owner);
        if region != Region::NOWHERE {
            of_owner.clone_from(&region);
            self.file_under(row, region, interest);
        }
    }

    pub fn has_any_with_owner(&self) -> bool {
        !self.with_owner.is_empty()
    }

    /// Puts a record in one more area, or takes it out of one.
    pub fn set_area(&mut self, row: Row, area: Area, is_in: bool, interest: &mut Interest) {
        let of_cell = self.cells.get(row).map(|&cell| Region::of([cell.into()]));
        let Some(base) = of_cell.or_else(|| self.with_owner.get(&row).cloned()) else {
            let before = interest.region_of(row).map_or(&[][..], Region::groups).iter().copied();
            let others = before.filter(|&group| group != area.into());
            let region = Region::of(others.chain(is_in.then(|| area.into())));
            return self.file_under(row, region, interest);
        };
        let extra = self.extra_areas.entry(row).or_default();
        extra.retain(|&other| other != area);
        if is_in {
            extra.push(area);
        }
        if !self.exact.readdress(row) {
            self.file_under(row, base, interest);
        }
    }

    /// The areas that a record is in, sorted.
    pub fn areas(&self, row: Row, interest: &Interest) -> Vec<Area> {
        let mut areas = match interest.region_of(row) {
            Some(region) => region.groups().iter().map_while(|group| group.area()).collect(),
            None => self.extra_areas(row).to_vec(),
        };
        areas.sort_unstable();
        areas
    }

    #[cfg(feature = "game")]
    pub fn make_blind(&mut self, row: Row) {
        self.blind.insert(row);
    }

    /// Whether a record on this set's grid shows its surroundings to whoever owns it.
    #[cfg(feature = "game")]
    pub fn are_viewpoints(&self) -> bool {
        self.are_viewpoints
    }

    fn is_viewpoint(&self, row: Row) -> bool {
        self.are_viewpoints && self.cells.get(row).is_some() && !self.blind.contains(&row)
    }

    /// Lets `owner` see from a record if it is a viewpoint, in place of whoever did.
    pub fn update_viewpoint(&mut self, row: Row, id: i64, owner: Option<(ClientId, Point)>, interest: &Interest) {
        let (name, owner) =
            (ViewpointId::Record(interest.fanout.number(), id), owner.filter(|_| self.is_viewpoint(row)));
        let before = match owner {
            Some((client, _)) => self.viewpoints.insert(row, client),
            None => self.viewpoints.remove(&row),
        };
        if let (Some((client, position)), Some(grid)) = (owner, self.grid) {
            let (cell, position) = self.passengers.get(&row).copied().unwrap_or((self.cells[row], position));
            let viewpoint = Viewpoint { grid, cell, position };
            interest.groups.lock().set_viewpoint(client, name, Some(viewpoint));
        }
        if let Some(before) = before.filter(|&before| owner.is_none_or(|(client, _)| client != before)) {
            interest.groups.lock().set_viewpoint(before, name, None);
        }
    }

    pub fn remove(&mut self, row: Row, id: i64, interest: &Interest) {
        self.update_viewpoint(row, id, None, interest);
        self.blind.remove(&row);
        self.passengers.remove(&row);
        if self.exact.contains(row) { self.removed_from_exact.push(row) } else { self.leave_site(row) }
    }

    /// Forgets the records that the flush has removed.
    pub fn published(&mut self) {
        while let Some(row) = self.removed_from_exact.pop() {
            self.leave_site(row);
        }
    }

    /// The number of axes of the grid that a record is on.
    pub fn axes_of(&self, row: Row) -> Option<u8> {
        self.cells.get(row).and(self.grid).map(|grid| grid.axes)
    }

    /// The viewpoints that follow another record, or did at the last flush; sorted.
    pub fn passengers(&self, interest: &Interest) -> Vec<Row> {
        let followers = self.viewpoints.keys().filter(|row| interest.own_keys.contains_key(row));
        let mut rows = Vec::from_iter(followers.chain(self.passengers.keys()).copied());
        rows.sort_unstable();
        rows.dedup();
        rows
    }

    /// Has a viewpoint see from its vehicle's position, or with `None` from its own. Returns whether that moves it.
    pub fn carry(&mut self, row: Row, to: Option<Point>) -> bool {
        let before = self.passengers.remove(&row);
        if let (Some(position), Some(grid)) = (to, self.grid) {
            self.passengers.insert(row, (grid.cell(before.map(|(cell, _)| cell), position), position));
        }
        before.map(|(_, position)| position) != to
    }

    /// Whether a client sees a record at present, though on an exact grid its audience will say so only at the flush.
    pub fn is_seen_by(&self, row: Row, client: ClientId, interest: &Interest) -> bool {
        let (key, membership) = (interest.fanout.key(row), interest.groups.lock());
        match self.grid.filter(|_| interest.is_exact(row) && interest.own_key(row) == Some(key)) {
            Some(grid) => {
                let is_in = |&area: &Area| membership.is_member(area.into(), client);
                self.exact.is_seen_by(row, client, &grid, &membership) || self.extra_areas(row).iter().any(is_in)
            }
            None => interest.fanout.audience(Some(key)).admits(client, &membership),
        }
    }

    /// Whether a client would see a record once it owned it.
    #[cfg(feature = "game")]
    pub fn would_be_seen_by_owner(&self, row: Row, client: ClientId, interest: &Interest) -> bool {
        let has_areas = || interest.groups.lock().region(client) != Region::NOWHERE;
        self.is_viewpoint(row)
            || self.with_owner.contains_key(&row) && has_areas()
            || self.is_seen_by(row, client, interest)
    }

    /// Whether a client would see a new record at a site. `of_key` is the audience of the key that it would have.
    #[cfg(feature = "game")]
    pub fn would_see(&self, site: &Site, of_key: &crate::To, client: ClientId, interest: &Interest) -> bool {
        let membership = interest.groups.lock();
        let is_in = |&group: &crate::GroupId| membership.is_member(group, client);
        match (site, &self.grid) {
            (&Site::Cell(cell, position), Some(grid)) if grid.is_exact => {
                ExactGrid::would_see(cell, position, client, grid, &membership)
            }
            (&Site::Cell(cell, _), _) => is_in(&cell.into()),
            (Site::WithOwner(Region::NOWHERE), _) if !self.has_areas => of_key.admits(client, &membership),
            (Site::Region(region) | Site::WithOwner(region), _) => region.groups().iter().any(is_in),
            (Site::Key, _) => of_key.admits(client, &membership),
        }
    }

    /// Brings the audiences on an exact grid up to date with the records and viewpoints that have moved.
    pub fn settle(&mut self, moves: &Moves, interest: &mut Interest) {
        if let Some(grid) = self.grid.filter(|grid| grid.is_exact) {
            self.exact.settle(&grid, moves, &self.extra_areas, interest);
        }
    }
}
