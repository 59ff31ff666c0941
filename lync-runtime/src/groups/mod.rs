//! Groups of clients. A game makes some by hand; an area and a cell of a grid are groups too, named by what they are.

mod grid;
mod membership;
mod region;

pub use grid::Grid;
pub(crate) use grid::{Cell, GridShape, Point};
pub(crate) use membership::{Groups, Membership, Moves, Viewpoint, ViewpointId};
pub(crate) use region::Region;

use lync_derive::Codec;
use std::fmt;

/// A live group of clients: one from [`Server::new_group`](crate::Server::new_group), which is never handed out twice;
/// an [`Area`]; or a [cell](Grid::cell) of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupId(pub(crate) Group);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Group {
    Made(u64),
    Area(Area),
    Cell(Cell),
}

/// A room, a zone or a layer, under any number that the game likes. It is a group, so it can stand wherever one can.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[lync(crate = crate::api)]
pub struct Area(#[lync(varint)] pub u64);

impl GroupId {
    pub(crate) fn area(self) -> Option<Area> {
        if let Group::Area(area) = self.0 { Some(area) } else { None }
    }

    pub(crate) fn is_cell(self) -> bool {
        matches!(self.0, Group::Cell(_))
    }

    /// Whether it is an area or a cell, which exist without being made.
    pub(crate) fn is_place(self) -> bool {
        !matches!(self.0, Group::Made(_))
    }
}

impl From<Area> for GroupId {
    fn from(area: Area) -> Self {
        Self(Group::Area(area))
    }
}

impl From<Cell> for GroupId {
    fn from(cell: Cell) -> Self {
        Self(Group::Cell(cell))
    }
}

/// Shows `group 3`, `area 7` or `cell [2, -1]`.
impl fmt::Display for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Group::Made(number) => write!(f, "group {number}"),
            Group::Area(Area(number)) => write!(f, "area {number}"),
            Group::Cell(cell) => write!(f, "cell {:?}", cell.coordinates()),
        }
    }
}
