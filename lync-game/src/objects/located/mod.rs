//! A plain set whose records are in areas. Objects are such a set, and a protocol on top.

mod sight;

use super::areas::{Cell, Grid, Handle, Region, Regions, Zone};
use super::split::{self, OwnedView, Records};
use super::{Area, Place};
use foldhash::{HashMap, HashSet};
use lync_codec::{ClientId, Describer, Keying, Record};
use lync_runtime::{Config, Entry, Error, Server, ServerEntry, ServerParts};
use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// A set that only the server writes, whose records are seen by the clients that share an area with them. They can
/// have `#[lync(owner_only)]` fields.
///
/// The server gets a [`LocatedSet`], and each client an [`OwnedView`].
pub struct Located<T>(PhantomData<T>);

impl<T: Record> Entry for Located<T> {
    type Server = LocatedSet<T>;
    type Client = OwnedView<T>;

    fn describe(describer: &mut Describer) {
        describer.note("located set");
        split::describe::<T>(describer);
    }

    fn server(config: &Config) -> LocatedSet<T> {
        const { assert!(matches!(T::KEYING, Keying::Public), "areas decide who sees these records: drop the `key`") }
        let (atlas, regions, cells, followers, owned) = Default::default();
        LocatedSet {
            records: Records::new(config),
            atlas,
            regions,
            locator: None,
            cells,
            followers,
            owned,
            moved: None,
        }
    }

    fn client() -> OwnedView<T> {
        OwnedView::new()
    }
}

struct Locator<T> {
    grid: Grid,
    position: fn(&T) -> [f32; 2],
    /// Whether each record is a viewpoint of its owner.
    sees: bool,
}

/// The server's half of [`Located`]. It dereferences to [`Records`] for reading.
pub struct LocatedSet<T: Record> {
    records: Records<T>,
    pub(super) atlas: Handle,
    regions: Regions,
    locator: Option<Locator<T>>,
    /// The records that the grid places.
    cells: HashMap<i64, Cell>,
    followers: HashSet<i64>,
    owned: HashMap<ClientId, BTreeSet<i64>>,
    /// For objects, those that their owner may have lost sight of.
    pub(super) moved: Option<BTreeSet<i64>>,
}

impl<T: Record> LocatedSet<T> {
    /// Puts every record, now and later, in the cell of its `position`, and keeps it there through every write.
    pub fn on_grid(&mut self, grid: Grid, position: fn(&T) -> [f32; 2]) {
        self.locate(Locator { grid, position, sees: false });
    }

    /// As [`on_grid`](Self::on_grid), for the likes of avatars: each record is also a viewpoint of its owner.
    pub fn on_grid_as_viewers(&mut self, grid: Grid, position: fn(&T) -> [f32; 2]) {
        self.locate(Locator { grid, position, sees: true });
    }

    fn locate(&mut self, locator: Locator<T>) {
        self.locator = Some(locator);
        self.atlas.lock().divided = true;
        let ids: Vec<i64> = self.records.iter().map(|(id, _)| id).collect();
        ids.into_iter().for_each(|id| self.relocate(id, &Place::Usual));
    }

    /// Stores a record in its [usual place](Place::Usual), with no owner.
    pub fn add(&mut self, id: i64, record: T) -> Result<(), Error> {
        self.add_in(id, Place::Usual, record)
    }

    /// Stores a record in a place, such as an [`Area`], with no owner.
    pub fn add_in(&mut self, id: i64, place: impl Into<Place>, record: T) -> Result<(), Error> {
        self.insert(id, &place.into(), None, record)
    }

    /// `origin` is the client whose areas are the usual place.
    pub(super) fn insert(&mut self, id: i64, place: &Place, origin: Option<ClientId>, record: T) -> Result<(), Error> {
        let (cell, region) = self.find(place, origin, &record, None);
        let region = region.unwrap_or_default();
        self.records.insert(id, region.clone(), record)?;
        self.regions.count_in(&region);
        self.cells.extend(cell.map(|cell| (id, cell)));
        self.followers.extend((*place == Place::WithOwner).then_some(id));
        Ok(())
    }

    /// Where `place` puts a record. With no region, it stays where it is.
    fn find(
        &self,
        place: &Place,
        owner: Option<ClientId>,
        record: &T,
        before: Option<Cell>,
    ) -> (Option<Cell>, Option<Region>) {
        match (place, &self.locator) {
            (Place::Usual, Some(Locator { grid, position, .. })) => {
                let cell = grid.cell(before, position(record));
                (Some(cell), Some(Region::of([Zone::Cell(cell)])))
            }
            (Place::Within(areas), _) => (None, Some(Region::of(areas.iter().copied().map(Zone::Area)))),
            (Place::Usual | Place::WithOwner, _) => {
                let region = owner.map(|owner| self.atlas.lock().region(owner));
                (None, region.filter(|region| !region.zones().is_empty()))
            }
        }
    }

    /// Moves a record to another place. A client that shares an area with both never sees it vanish.
    pub fn move_to(&mut self, id: i64, place: impl Into<Place>) -> Result<(), Error> {
        self.records.record(id)?;
        self.relocate(id, &place.into());
        Ok(())
    }

    fn relocate(&mut self, id: i64, place: &Place) {
        let Some(record) = self.records.get(id) else { return };
        let owner = self.records.owner(id);
        let (cell, region) = self.find(place, owner, record, self.cells.get(&id).copied());
        self.cells.remove(&id);
        self.cells.extend(cell.map(|cell| (id, cell)));
        _ = if *place == Place::WithOwner { self.followers.insert(id) } else { self.followers.remove(&id) };
        if let (Some(before), Some(region)) = (self.records.shared.key(id), region) {
            self.regions.count_in(&region);
            self.regions.count_out(before);
            self.records.shared.route(id, region).expect("the record is there");
        }
        if let Some(owner) = owner {
            self.set_eye(owner, id, cell);
            self.moved.iter_mut().for_each(|moved| _ = moved.insert(id));
        }
    }

    fn set_eye(&self, client: ClientId, id: i64, cell: Option<Cell>) {
        if let Some(Locator { grid, sees, .. }) = self.locator {
            self.atlas.lock().set_eye(client, self.atlas.eye_of(id), cell.filter(|_| sees).map(|cell| (grid, cell)));
        }
    }

    /// Picks a record's owner: a client, or `None`. It gets the owner-only fields, and nobody else is told.
    pub fn give(&mut self, id: i64, owner: impl Into<Option<ClientId>>) -> Result<(), Error> {
        let owner = owner.into();
        if let Some(before) = self.records.assign(id, owner)? {
            if self.owned.get_mut(&before).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
                self.owned.remove(&before);
            }
            self.set_eye(before, id, None);
        }
        if let Some(owner) = owner {
            self.owned.entry(owner).or_default().insert(id);
            self.set_eye(owner, id, self.cells.get(&id).copied());
            self.moved.iter_mut().for_each(|moved| _ = moved.insert(id));
            if self.followers.contains(&id) {
                self.relocate(id, &Place::WithOwner);
            }
        }
        Ok(())
    }

    /// Changes the fields that `fields` names.
    #[inline]
    pub fn update(&mut self, id: i64, fields: impl FnOnce(T::Patch) -> T::Patch) -> Result<(), Error> {
        self.write(id, fields(T::Patch::default()), false)
    }

    /// As [`update`](Self::update), for a respawn or teleport.
    pub fn jump(&mut self, id: i64, fields: impl FnOnce(T::Patch) -> T::Patch) -> Result<(), Error> {
        self.write(id, fields(T::Patch::default()), true)
    }

    /// Lets `change` work on a copy of the record, and keeps the result if every field fits.
    pub fn edit<R>(&mut self, id: i64, change: impl FnOnce(&mut T) -> R) -> Result<(), Error> {
        self.write(id, split::difference(self.records.record(id)?, change), false)
    }

    #[inline]
    pub(super) fn write(&mut self, id: i64, patch: T::Patch, jump: bool) -> Result<(), Error> {
        self.records.write(id, patch, jump)?;
        if let Some(Locator { grid, position, .. }) = &self.locator
            && let Some(&cell) = self.cells.get(&id)
            && grid.cell(Some(cell), position(self.records.record(id)?)) != cell
        {
            self.relocate(id, &Place::Usual);
        }
        Ok(())
    }

    /// Removes a record and returns it.
    pub fn remove(&mut self, id: i64) -> Result<T, Error> {
        self.forget(id)?;
        self.records.take(id)
    }

    /// Removes every record. Clients stay in their areas.
    pub fn clear(&mut self) {
        let ids: Vec<i64> = self.records.iter().map(|(id, _)| id).collect();
        ids.into_iter().try_for_each(|id| self.forget(id)).expect("the records are there");
        self.records.take_all();
    }

    fn forget(&mut self, id: i64) -> Result<(), Error> {
        self.give(id, None)?;
        self.records.shared.key(id).inspect(|region| self.regions.count_out(region));
        self.cells.remove(&id);
        self.followers.remove(&id);
        Ok(())
    }

    /// The ids of a client's records, sorted.
    pub fn owned_by(&self, client: ClientId) -> impl Iterator<Item = i64> {
        self.owned.get(&client).into_iter().flatten().copied()
    }

    /// The areas that a record is in, sorted. The cells of grids are not among them.
    pub fn areas(&self, id: i64) -> impl Iterator<Item = Area> {
        let zones = self.records.shared.key(id).into_iter().flat_map(Region::zones);
        zones.map_while(|&zone| if let Zone::Area(area) = zone { Some(area) } else { None })
    }

    /// Follows the clients that have changed areas or left.
    pub(super) fn follow_clients(&mut self, server: &mut Server) {
        self.atlas.join(server);
        self.atlas.lock().sweep(server);
        let moves = self.atlas.moves();
        self.regions.follow(&mut self.records.shared, &self.atlas.lock(), &moves);
        let mut clients: Vec<ClientId> = moves.into_iter().map(|(client, _)| client).collect();
        clients.dedup();
        if self.regions.is_open() && !self.is_open() {
            clients.extend(server.clients());
        }
        let ids: Vec<i64> = clients.into_iter().flat_map(|client| self.owned_by(client)).collect();
        for id in ids {
            self.moved.iter_mut().for_each(|moved| _ = moved.insert(id));
            if self.followers.contains(&id) {
                self.relocate(id, &Place::WithOwner);
            }
        }
    }

    /// Makes the audiences ready for the flush.
    pub(super) fn settle(&mut self) {
        let open = self.is_open();
        self.regions.settle(&mut self.records.shared, &self.atlas.lock(), open);
    }
}

impl<T: Record> ServerEntry for LocatedSet<T> {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        self.records.list(parts);
    }

    fn received(&mut self, server: &mut Server) {
        self.atlas.join(server);
    }

    fn flushing(&mut self, server: &mut Server) {
        self.follow_clients(server);
        self.settle();
    }

    fn flushed(&mut self, server: &mut Server) {
        self.records.tick = server.tick() + 1;
    }
}

impl<T: Record> Deref for LocatedSet<T> {
    type Target = Records<T>;

    fn deref(&self) -> &Records<T> {
        &self.records
    }
}

impl<T: Record> DerefMut for LocatedSet<T> {
    fn deref_mut(&mut self) -> &mut Records<T> {
        &mut self.records
    }
}
