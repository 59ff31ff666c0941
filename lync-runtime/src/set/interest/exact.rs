//! A grid that is exact to its radius. Cells find the pairs of record and client that are worth measuring, and each
//! record has a key of its own, whose audience names the clients that are near enough.

use super::Interest;
use super::viewpoints::{ViewpointFinder, viewpoints_on};
use crate::groups::{Area, Cell, GridShape, Group, Membership, Moves, Point, Viewpoint};
use crate::ids::{KeyIndex, Row};
use crate::shrink::Shrink;
use crate::slab::Slab;
use crate::{Party, Priority};
use foldhash::HashMap;
use lync_codec::ClientId;
use smallvec::SmallVec;

struct Resident {
    cell: Cell,
    /// Its index among the residents of its cell.
    index: usize,
    position: Point,
    key: KeyIndex,
    /// Sorted by client.
    viewers: SmallVec<[(ClientId, Priority); 2]>,
    /// Whether it is listed in [`ExactGrid::moved`], and in [`ExactGrid::readdressed`].
    has_moved: bool,
    is_readdressed: bool,
}

impl Resident {
    fn find(&self, client: ClientId) -> Result<usize, usize> {
        self.viewers.binary_search_by_key(&client, |&(viewer, _)| viewer)
    }

    /// Measures it from a client's viewpoints. Returns whether that changes its viewers or their priorities.
    #[inline]
    fn measure(&mut self, client: ClientId, viewpoints: &[Viewpoint], grid: &GridShape) -> bool {
        let found = self.find(client);
        match (found, priority(self.position, found.is_ok(), viewpoints, grid)) {
            (Ok(at), Some(priority)) => return std::mem::replace(&mut self.viewers[at].1, priority) != priority,
            (Ok(at), None) => _ = self.viewers.remove(at),
            (Err(at), Some(priority)) => self.viewers.insert(at, (client, priority)),
            (Err(_), None) => return false,
        }
        true
    }
}

/// The priority of something at `position` for the holder of these viewpoints, or `None` if it is out of their sight.
#[inline]
fn priority(position: Point, was_seen: bool, viewpoints: &[Viewpoint], grid: &GridShape) -> Option<Priority> {
    let from = |viewpoint: &Viewpoint| {
        let distance = viewpoint.position.distance(position);
        viewpoint.grid.priority_at(distance, was_seen).and(grid.priority_at(distance, was_seen))
    };
    viewpoints.iter().filter_map(from).max()
}

#[derive(Default)]
pub(super) struct ExactGrid {
    residents: Slab<Row, Resident>,
    cells: HashMap<Cell, Vec<Row>>,
    /// The records to measure again at the flush.
    moved: Vec<Row>,
    /// The records whose key must be given its audience again.
    readdressed: Vec<Row>,
}

impl ExactGrid {
    pub fn shrink(&mut self, records: usize) {
        self.residents.shrink_for(records);
        self.cells.shrink(0);
        self.moved.shrink(records);
        self.readdressed.shrink(records);
    }

    pub fn put(&mut self, row: Row, cell: Cell, position: Point, interest: &mut Interest) {
        match self.residents.get(row) {
            Some(resident) if resident.position == position && resident.cell == cell => return,
            Some(resident) if resident.cell == cell => {}
            Some(_) => {
                self.leave_cell(row);
                (self.residents[row].cell, self.residents[row].index) = (cell, self.enter_cell(row, cell));
            }
            None => {
                let (key, index, viewers) = (interest.exact_key(row), self.enter_cell(row, cell), SmallVec::new());
                let resident =
                    Resident { cell, index, position, key, viewers, has_moved: false, is_readdressed: false };
                self.residents.put(row, resident);
                self.readdress(row);
                interest.set_own_key(row, key);
            }
        }
        let resident = &mut self.residents[row];
        resident.position = position;
        if !std::mem::replace(&mut resident.has_moved, true) {
            self.moved.push(row);
        }
    }

    pub fn remove(&mut self, row: Row) {
        if self.contains(row) {
            self.leave_cell(row);
            self.residents.vacate(row);
        }
    }

    pub fn contains(&self, row: Row) -> bool {
        self.residents.get(row).is_some()
    }

    fn enter_cell(&mut self, row: Row, cell: Cell) -> usize {
        let rows = self.cells.entry(cell).or_default();
        rows.push(row);
        rows.len() - 1
    }

    fn leave_cell(&mut self, row: Row) {
        let Resident { cell, index, .. } = self.residents[row];
        let rows = self.cells.get_mut(&cell).expect("a resident is listed in its cell");
        rows.swap_remove(index);
        if let Some(&moved) = rows.get(index) {
            self.residents[moved].index = index;
        } else if rows.is_empty() {
            self.cells.remove(&cell);
        }
    }

    /// Has a record's audience made again at the flush. Returns whether it is on this grid.
    pub fn readdress(&mut self, row: Row) -> bool {
        let Some(resident) = self.residents.get_mut(row) else { return false };
        if !std::mem::replace(&mut resident.is_readdressed, true) {
            self.readdressed.push(row);
        }
        true
    }

    pub fn is_seen_by(&self, row: Row, client: ClientId, grid: &GridShape, membership: &Membership) -> bool {
        let resident = &self.residents[row];
        let viewpoints = viewpoints_on(resident.cell, client, membership);
        priority(resident.position, resident.find(client).is_ok(), &viewpoints, grid).is_some()
    }

    #[cfg(feature = "game")]
    pub fn would_see(cell: Cell, position: Point, client: ClientId, grid: &GridShape, membership: &Membership) -> bool {
        priority(position, false, &viewpoints_on(cell, client, membership), grid).is_some()
    }

    pub fn settle(
        &mut self,
        grid: &GridShape,
        moves: &Moves,
        areas: &HashMap<Row, Vec<Area>>,
        interest: &mut Interest,
    ) {
        self.measure(grid, moves, &mut interest.groups.lock());
        for row in self.readdressed.drain(..) {
            let Some(resident) = self.residents.get_mut(row) else { continue };
            resident.is_readdressed = false;
            let near = resident.viewers.iter().map(|&(client, _)| Party::from(client));
            let areas = areas.get(&row).into_iter().flatten().map(|&area| area.into());
            interest.assign(resident.key, near.chain(areas).collect());
            for &(client, priority) in &resident.viewers {
                interest.fanout.keys().set_priority(resident.key, Some(client), priority);
            }
        }
    }

    /// Measures each record that has moved from every client around it, and all around each client that has moved.
    fn measure(&mut self, grid: &GridShape, moves: &Moves, membership: &mut Membership) {
        let mut finder = ViewpointFinder::default();
        for row in std::mem::take(&mut self.moved) {
            let Some(resident) = self.residents.get_mut(row) else { continue };
            let (cell, viewers) = (resident.cell, resident.viewers.len());
            resident.has_moved = false;
            resident.viewers.retain(|(client, _)| membership.is_member(cell.into(), *client));
            let mut has_changed = resident.viewers.len() != viewers;
            for (client, _) in membership.members_of(cell.into()) {
                has_changed |= resident.measure(client, &finder.viewpoints_on(cell, client, membership), grid);
            }
            if has_changed {
                self.readdress(row);
            }
        }

        let mut walkers = moves.viewpoints.clone();
        walkers.sort_unstable();
        walkers.dedup();
        let mut pairs = Vec::from_iter(moves.groups.iter().map(|&(group, client, _)| (group, client)));
        for client in walkers {
            pairs.extend(membership.region(client).groups().iter().map(|&group| (group, client)));
        }
        let mut changed = Vec::new();
        for (group, client) in pairs {
            let Group::Cell(cell) = group.0 else { continue };
            let Some(rows) = self.cells.get(&cell) else { continue };
            let viewpoints = finder.viewpoints_on(cell, client, membership);
            changed.extend(rows.iter().filter(|&&row| self.residents[row].measure(client, &viewpoints, grid)));
        }
        for row in changed {
            self.readdress(row);
        }
    }
}
